/* From the rows of a top-level column to the entries of one of its leaves. */
#ifndef LOCHAN_FORMAT_PARQUET_WRITE_SHRED_H
#define LOCHAN_FORMAT_PARQUET_WRITE_SHRED_H

#include "format/parquet/write/entries.h"
#include "format/parquet/writer.h"

/* The other functions need an input that has passed this. It must have at least `rows` rows. */
lochan_status shred_check_input(const struct parquet_leaf *leaf, const struct parquet_input *input,
                                size_t rows, lochan_error *err);

/* About what the rows would add to a list's mark_weight, without a look at each. */
size_t shred_weight(const struct parquet_leaf *leaf, const struct parquet_input *input,
                    size_t begin, size_t count);

/* Appends rows to `list`. Values that the leaf cannot hold are LOCHAN_REFUSED. */
lochan_status shred(const struct parquet_leaf *leaf, const struct parquet_input *input,
                    size_t begin, size_t count, struct entry_list *list, lochan_error *err);

#endif
