/* The least and greatest values of pages and chunks. Values are in leaf form, without lengths. */
#ifndef LOCHAN_FORMAT_PARQUET_WRITE_BOUNDS_H
#define LOCHAN_FORMAT_PARQUET_WRITE_BOUNDS_H

#include "format/parquet/reader.h"
#include "format/parquet/write/entries.h"
#include "format/parquet/write/thrift.h"

/* Zeroed bounds are those of no values. Once there is a NaN, nothing else counts: engines order it
 * above every number, so bounds that left it out would make them skip rows that match. */
struct bounds {
    bool has_values, has_nan;
    struct bytes min, max; /* borrowed */
};

/* Neither is a NaN. The two zeros are equal. */
int leaf_compare(const struct parquet_leaf *leaf, struct bytes a, struct bytes b);

void bounds_include(const struct parquet_leaf *leaf, struct bounds *bounds, struct bytes value);
/* Widens `bounds` to take in the values of `entries`. Returns false if memory runs out. */
bool bounds_measure(const struct parquet_leaf *leaf, const struct entries *entries,
                    struct buffer *scratch, struct bounds *bounds);

/* Whether the bounds of a chunk or page of another file can be compared and written again. */
bool bounds_are_usable(const struct parquet_reader *from, size_t leaf_index,
                       const struct parquet_statistics *statistics);

/* Copies the bounds into `arena` as a file stores them: long ones shortened, and a zero given the
 * sign that takes in both. */
lochan_status bounds_store(const struct parquet_leaf *leaf, const struct bounds *bounds,
                           size_t null_count, struct arena *arena, struct parquet_statistics *out,
                           lochan_error *err);

/* Sums up the stored statistics of a chunk's pages; `out` points into them. Returns false if a page
 * has values but no bounds, which a column index cannot express. */
bool bounds_of_chunk(const struct parquet_leaf *leaf, const struct parquet_page_index *index,
                     struct parquet_statistics *out, enum boundary_order *order);

#endif
