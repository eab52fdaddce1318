/* From values in leaf form to a column of their natural type. */
#ifndef LOCHAN_FORMAT_PARQUET_READ_CONVERT_H
#define LOCHAN_FORMAT_PARQUET_READ_CONVERT_H

#include "column/column.h"
#include "format/parquet/page.h"

/* Some of a page's or a dictionary's values, which are indexed. */
struct value_span {
    const struct parquet_values *values;
    const uint32_t *picks; /* their numbers; if NULL, those from `begin` on */
    size_t begin, count;
};

/* Whether the leaf can store a value that its natural type cannot hold. */
bool convert_may_refuse(const struct parquet_leaf *leaf);

/* Appends the values and their offsets, but counts no rows. On LOCHAN_REFUSED, `refused` is the
 * value's place in the span. */
lochan_status convert_values(const struct parquet_leaf *leaf, struct value_span span,
                             struct column *out, size_t *refused, lochan_error *err);

#endif
