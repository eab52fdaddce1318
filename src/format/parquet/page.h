/* The pages of a column chunk: finding them, and decoding them to leaf form. Every structure here
 * starts zeroed and keeps its memory from page to page. Errors do not name the file or column:
 * parquet_wrap_error does. */
#ifndef LOCHAN_FORMAT_PARQUET_PAGE_H
#define LOCHAN_FORMAT_PARQUET_PAGE_H

#include "format/parquet/codec.h"
#include "format/parquet/leaf.h"
#include "storage/storage.h"

/* ---- Finding pages ---- */

struct parquet_page {
    struct parquet_page_header header;
    struct parquet_extent extent; /* of header and body */
    /* Set by parquet_walk_load, and valid until the walk moves on. `body` is the end of `raw`. */
    struct bytes raw, body;
};

struct parquet_walk {
    struct storage_reader *file;
    const struct parquet_chunk *chunk;
    uint64_t offset; /* of the next page; set it to jump to a page whose place is known */
    uint64_t window_offset;
    struct buffer window; /* the bytes last read */
};

/* Goes to the first page of a chunk, which is its dictionary if it has one. */
void parquet_walk_start(struct parquet_walk *walk, struct storage_reader *file,
                        const struct parquet_chunk *chunk);
static inline bool parquet_walk_is_done(const struct parquet_walk *walk) {
    return walk->offset >= walk->chunk->pages.offset + walk->chunk->pages.size;
}
/* Reads the next page's header and steps over its body. The page may be of any type. */
lochan_status parquet_walk_next(struct parquet_walk *walk, struct parquet_page *out,
                                lochan_error *err);
/* Reads the bytes of a page of this chunk, and checks its CRC if it has one. */
lochan_status parquet_walk_load(struct parquet_walk *walk, struct parquet_page *page,
                                lochan_error *err);
void parquet_walk_release(struct parquet_walk *walk);

static inline bool parquet_page_holds_data(const struct parquet_page_header *header) {
    return header->type == PARQUET_DATA_PAGE || header->type == PARQUET_DATA_PAGE_V2;
}
static inline bool parquet_encoding_is_dictionary(enum parquet_encoding encoding) {
    return encoding == PARQUET_PLAIN_DICTIONARY || encoding == PARQUET_RLE_DICTIONARY;
}

/* Reads the OffsetIndex, and the ColumnIndex too if `with_statistics` is set. Locations are checked
 * to ascend within the chunk and the row group, starting at row 0. */
lochan_status parquet_load_page_index(struct storage_reader *file,
                                      const struct parquet_chunk *chunk, uint64_t row_count,
                                      bool with_statistics, struct arena *arena,
                                      struct parquet_page_index *out, lochan_error *err);

/* Gives `refusal` for a page that is past the limits. The writer asks too, so that it makes no page
 * that cannot be read. `plain_bytes` is the size of its values in leaf form, or 0 if unknown. */
lochan_status parquet_check_page_size(const struct parquet_page_header *header,
                                      uint64_t plain_bytes, lochan_status refusal,
                                      lochan_error *err);

/* ---- Leaf form ---- */

/* Values that are not null, as PLAIN stores them, except that a boolean takes a byte.
 * BUFFER_SLACK bytes after them may be read. */
struct parquet_values {
    size_t count;
    size_t width; /* 0 for BYTE_ARRAY: a length of four bytes, then that many bytes */
    struct bytes plain;
    /* BYTE_ARRAY, once indexed: where each value's length is in `plain`, then the end. */
    const uint32_t *starts;
    size_t longest; /* BYTE_ARRAY, once indexed */
};

/* A value without its length. Byte arrays must have been indexed. */
static inline struct bytes parquet_value_at(const struct parquet_values *values, size_t i) {
    if (values->width) return (struct bytes){values->plain.data + i * values->width, values->width};
    return (struct bytes){values->plain.data + values->starts[i] + 4,
                          values->starts[i + 1] - values->starts[i] - 4};
}

/* Sets `starts`, in `storage`, and ends `plain` at the last value. The lengths of byte arrays are
 * unchecked until then. Does nothing to values of a fixed width. */
lochan_status parquet_values_index(struct parquet_values *values, struct buffer *storage,
                                   lochan_error *err);

struct parquet_dictionary {
    struct parquet_values values; /* indexed */
    struct buffer plain, starts;
};

/* `page` is loaded. The result does not point into it. */
lochan_status parquet_decode_dictionary(enum parquet_codec codec, const struct parquet_leaf *leaf,
                                        const struct parquet_page *page,
                                        struct parquet_dictionary *out, lochan_error *err);
void parquet_dictionary_release(struct parquet_dictionary *dictionary);

/* A data page. An entry is a value, a null or an empty list. */
struct parquet_decoded {
    size_t entry_count;
    size_t row_count;          /* the entries that start a row */
    const uint8_t *repetition; /* a level an entry; NULL if the leaf does not repeat */
    const uint8_t *definition; /* a level an entry; NULL if every entry is a value */
    /* If not NULL, each of the `values.count` values is this entry of the dictionary, and
     * `values.plain` is empty. */
    const uint32_t *indices;
    struct parquet_values values; /* not indexed */
    struct buffer inflated, repetition_storage, definition_storage, value_storage, lengths;
};

/* `page` is loaded, and the result may point into it. Levels are checked against the leaf, and
 * indices against `dictionary_count`. */
lochan_status parquet_decode_page(enum parquet_codec codec, const struct parquet_leaf *leaf,
                                  const struct parquet_page *page, size_t dictionary_count,
                                  struct parquet_decoded *out, lochan_error *err);
void parquet_decoded_release(struct parquet_decoded *decoded);

#endif
