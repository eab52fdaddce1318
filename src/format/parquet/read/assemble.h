/* From a leaf's levels to the rows of its column and of the columns above it. The leaves under one
 * field have the same levels as far as that field, so the first of them makes its rows. */
#ifndef LOCHAN_FORMAT_PARQUET_READ_ASSEMBLE_H
#define LOCHAN_FORMAT_PARQUET_READ_ASSEMBLE_H

#include "column/column.h"
#include "format/parquet/leaf.h"

/* Consecutive entries. The levels may be NULL, as in parquet_decoded. */
struct entries {
    size_t count, value_count;
    const uint8_t *repetition, *definition;
};

/* The column under `top` that takes the leaf's values. */
struct column *assemble_leaf_column(const struct parquet_leaf *leaf, struct column *top);

/* The entries' values are already at the end of the leaf's column, side by side. This makes room
 * for the nulls between them. The first entry may continue the last row of `top`. */
lochan_status assemble_rows(const struct parquet_leaf *leaf, struct entries entries,
                            struct column *top, struct buffer *scratch, lochan_error *err);

/* Checks, after each leaf has added the same rows, that they agreed. */
lochan_status assemble_check(const struct column *column, lochan_error *err);

#endif
