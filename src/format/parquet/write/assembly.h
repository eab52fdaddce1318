/* The file itself: row groups as they are finished, then page indexes and the footer. */
#ifndef LOCHAN_FORMAT_PARQUET_WRITE_ASSEMBLY_H
#define LOCHAN_FORMAT_PARQUET_WRITE_ASSEMBLY_H

#include "format/parquet/write/chunk.h"

struct assembly {
    struct storage_writer *file;
    uint64_t size;
    struct arena arena;
    struct parquet_footer footer; /* its row groups are set at the end */
    struct buffer row_groups;     /* struct parquet_row_group */
    /* Encoded. Until the end, the chunks' extents of them are offsets in these. */
    struct buffer column_indexes, offset_indexes;
};

lochan_status assembly_begin(struct assembly *assembly, lochan_error *err);
/* Each chunk is carried or finished. */
lochan_status assembly_row_group(struct assembly *assembly, const struct chunk *chunks,
                                 uint64_t row_count, lochan_error *err);
lochan_status assembly_end(struct assembly *assembly, const struct parquet_key_value *key_values,
                           size_t key_value_count, lochan_error *err);
void assembly_release(struct assembly *assembly);

#endif
