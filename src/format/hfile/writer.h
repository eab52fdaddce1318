/* Writing an HFile in HBase's dialect, which every reader of Hudi 1.0 and 1.1 takes. It holds one
 * block, one leaf of the index and the filter. After a failure a writer can only be closed. */
#ifndef LOCHAN_FORMAT_HFILE_WRITER_H
#define LOCHAN_FORMAT_HFILE_WRITER_H

#include "storage/storage.h"

struct hfile_writer;

struct hfile_write_options {
    const char *schema; /* Avro JSON of the values, or NULL; borrowed until the writer is closed */
    /* Hudi's base files have a bloom filter, and its log blocks none. */
    bool has_filter;
    uint64_t expected_cells; /* sizes the filter */
    bool is_uncompressed;
    size_t block_bytes, leaf_bytes; /* each ends once it is this large; 0 for the default */
};

/* `file` is borrowed until the writer is closed. If it is NULL, the bytes are kept in memory. */
lochan_status hfile_writer_open(struct storage_writer *file,
                                const struct hfile_write_options *options,
                                struct hfile_writer **out, lochan_error *err);
void hfile_writer_close(struct hfile_writer *writer);

/* Each key must be above the last in the order of its bytes. */
lochan_status hfile_writer_add(struct hfile_writer *writer, struct bytes key, struct bytes value,
                               lochan_error *err);
/* The size of the blocks that are complete. */
uint64_t hfile_writer_size_bytes(const struct hfile_writer *writer);

/* The caller then finishes the storage writer. */
lochan_status hfile_writer_finish(struct hfile_writer *writer, lochan_error *err);
/* The finished file of a writer without a storage writer, until it is closed. */
struct bytes hfile_writer_content(const struct hfile_writer *writer);

#endif
