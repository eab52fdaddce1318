/* Reading a log file of a merge-on-read table. A reader may be shared by threads. */
#ifndef LOCHAN_FORMAT_LOG_READER_H
#define LOCHAN_FORMAT_LOG_READER_H

#include "column/source.h"
#include "storage/storage.h"

/* The numbers are those in the file. */
enum log_block_type {
    LOG_BLOCK_ROLLBACK = 0,
    LOG_BLOCK_DELETE = 1,
    /* Bytes that are no whole block, up to the next block. Only its extent is known. */
    LOG_BLOCK_DAMAGED = 2,
    LOG_BLOCK_AVRO = 3,
    LOG_BLOCK_HFILE = 4,
    LOG_BLOCK_PARQUET = 5,
    LOG_BLOCK_CHANGES = 6, /* change capture */
};

/* The texts are the block's headers: NULL if absent, and owned by the reader. */
struct log_block {
    enum log_block_type type;
    uint64_t offset, size_bytes;
    uint64_t content_offset, content_bytes;
    const char *instant;            /* never NULL, unless the block is damaged */
    const char *target_instant;     /* never NULL in a rollback */
    const char *schema;             /* Avro JSON, never NULL in a block of rows */
    const char *compacted_instants; /* with commas between */
    const char *positions;          /* a Roaring bitmap in base64 */
    bool partial;                   /* columns that the schema lacks keep their values */
    bool has_checksum;              /* as in the blocks that lochan writes */
    uint64_t checksum;              /* of the content; it is verified as that is read */
};

struct log_reader;

/* Lists the blocks without reading their content. Moves `file`, also on failure. An unknown format
 * version, block type, header or command is LOCHAN_UNSUPPORTED. Errors from here on name the file.
 */
lochan_status log_open(struct storage_reader *file, struct log_reader **out, lochan_error *err);
/* After the sources made from it are closed. */
void log_close(struct log_reader *reader);

const char *log_name(const struct log_reader *reader);
size_t log_block_count(const struct log_reader *reader);
/* Blocks are in file order, and cover the file. */
const struct log_block *log_block_at(const struct log_reader *reader, size_t index);
/* Such as "avro" or "delete". */
const char *log_block_type_name(enum log_block_type type);

static inline bool log_block_has_rows(const struct log_block *block) {
    return block->type >= LOG_BLOCK_AVRO && block->type <= LOG_BLOCK_PARQUET;
}

/* The schemas met so far, compiled, so that the blocks and files that share one pay for it once.
 * Thread-safe. Close it after the sources that were made with it. */
struct log_schemas;

lochan_status log_schemas_open(struct log_schemas **out, lochan_error *err);
void log_schemas_close(struct log_schemas *schemas);

/* The rows of a data block, in its own types and order. The source has those top-level columns of
 * the block that match (as by field_match) a child of `wanted`, of which only the names count; NULL
 * wants all. A wanted column that the block lacks is left out: batch_conform with CONFORM_STORED
 * makes it null. An origin's `first_row` counts from the start of the block. The content is read a
 * piece at a time, so only a source that is read to its end has passed its checksum. A damaged
 * block is LOCHAN_CORRUPT and an HFile block LOCHAN_UNSUPPORTED. */
lochan_status log_block_rows(struct log_reader *reader, const struct log_block *block,
                             struct log_schemas *schemas, const struct field *wanted,
                             struct row_source **out, lochan_error *err);

/* The content of an HFile block, which verifies itself as it is read. Close it before the log. */
struct hfile_reader;
lochan_status log_block_hfile(struct log_reader *reader, const struct log_block *block,
                              struct hfile_reader **out, lochan_error *err);

/* The records of a delete block. Column 0 is the record key, a string that is never null. Then
 * comes a nullable column for each child of `ordering`, with its name and type. In a delete that
 * holds whatever the row's ordering value, all of those are null. With a NULL `ordering` the values
 * are passed over. A value that the column's type cannot hold is LOCHAN_UNSUPPORTED. */
lochan_status log_block_deletes(struct log_reader *reader, const struct log_block *block,
                                const struct field *ordering, struct row_source **out,
                                lochan_error *err);

#endif
