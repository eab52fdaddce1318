/* What the reader and the writer of HFiles share. Numbers are big-endian.
 *
 *   file    = data and leaf blocks, meta blocks, data root, meta root, file info, trailer
 *   block   = header, payload as the trailer's codec stores it, a checksum for each 16 KiB of both
 *   cell    = i32 key bytes, i32 value bytes, key, value, a zero
 *   key     = i16 row bytes, row, 10 bytes that mean nothing to Hudi
 *   root    = for each block below: i64 offset, i32 size, Hadoop vint key bytes, key
 *   leaf    = i32 n, n + 1 i32 starts, n times (i64 offset, i32 size, key); inner blocks too
 *   trailer = magic, a protobuf message with its length, zeros, i32 version */
#ifndef LOCHAN_FORMAT_HFILE_LAYOUT_H
#define LOCHAN_FORMAT_HFILE_LAYOUT_H

#include <libdeflate.h>

#include "base/cursor.h"
#include "format/hfile/reader.h"

#define HFILE_DATA_MAGIC "DATABLK*"
#define HFILE_LEAF_MAGIC "IDXLEAF2"
#define HFILE_INNER_MAGIC "IDXINTE2"
#define HFILE_ROOT_MAGIC "IDXROOT2"
#define HFILE_META_MAGIC "METABLKc"
#define HFILE_INFO_MAGIC "FILEINF2"
#define HFILE_TRAILER_MAGIC "TRABLK\"$"
#define HFILE_INFO_LEAD "PBUF"

enum {
    HFILE_MAGIC_BYTES = 8,
    HFILE_HEADER_BYTES = 33,
    HFILE_TRAILER_BYTES = 4096,
    HFILE_KEY_TAIL_BYTES = 10,
    HFILE_MIDDLE_KEY_BYTES = 16, /* after the entries of a root that has levels below it */
    HFILE_VERSION = 3,
};

enum hfile_codec { HFILE_GZIP = 1, HFILE_PLAIN = 2 };

/* The numbers of the trailer's fields. */
enum hfile_trailer_field {
    TRAILER_INFO_OFFSET = 1,
    TRAILER_ROOT_OFFSET,
    TRAILER_INDEX_BYTES,
    TRAILER_UNCOMPRESSED_BYTES,
    TRAILER_ROOT_COUNT,
    TRAILER_META_COUNT,
    TRAILER_CELL_COUNT,
    TRAILER_LEVELS,
    TRAILER_FIRST_DATA_OFFSET,
    TRAILER_LAST_DATA_OFFSET,
    TRAILER_COMPARATOR,
    TRAILER_CODEC,
    TRAILER_ENCRYPTION_KEY,
    TRAILER_FIELD_COUNT,
};

/* ---- block.c ---- */

/* Free it with mem_free. NULL if there is no memory. */
struct hfile_compressor *hfile_compressor_open(void);

/* Appends a whole block. `compressor` is NULL in a plain file. */
lochan_status hfile_block_pack(const char *magic, struct bytes payload, uint64_t previous_offset,
                               struct hfile_compressor *compressor, struct buffer *out,
                               lochan_error *err);

/* Takes a block and verifies it. `payload` points into `room`, or if `decompressor` is NULL into
 * what the cursor reads. */
lochan_status hfile_block_unpack(struct cursor *from, const char *magic,
                                 struct libdeflate_decompressor *decompressor, struct buffer *room,
                                 struct bytes *payload, lochan_error *err);

/* ---- index.c ---- */

/* A block, and a row that is above all before the block and not above any in it. */
struct hfile_pointer {
    uint64_t offset;
    uint32_t size_bytes;
    struct bytes row;
};

/* Both append a struct hfile_pointer for each entry, and return false if the payload is damaged. */
bool hfile_parse_root(struct bytes payload, uint64_t count, bool has_levels, struct buffer *out);
bool hfile_parse_leaf(struct bytes payload, struct buffer *out);

/* The row of a key, with or without its last 10 bytes. */
static inline struct bytes hfile_take_row(struct cursor *key) {
    uint64_t high = cursor_byte(key);
    return cursor_take(key, high << 8 | cursor_byte(key));
}

/* ---- reader.c ---- */

struct hfile_reader {
    struct storage_reader *file;
    struct hfile_summary summary;
    struct arena arena;
    struct buffer root;  /* struct hfile_pointer */
    uint64_t blocks_end; /* where the root begins */
};

#endif
