/* Reading what a write needs from a base file. */
#ifndef LOCHAN_SLICE_BASE_READER_H
#define LOCHAN_SLICE_BASE_READER_H

#include "column/key_set.h"
#include "format/parquet/reader.h"
#include "table/file_view.h"

lochan_status base_open(const struct table *table, const struct file_slice *file,
                        struct parquet_reader **out, lochan_error *err);

/* The index of the record key column. */
lochan_status base_key_column(const struct parquet_reader *reader, size_t *out, lochan_error *err);

/* `first` is the position of the first of `keys`. */
typedef lochan_status (*key_visitor)(void *argument, const struct column *keys, uint64_t first,
                                     lochan_error *err);

/* Passes on the record keys of ascending ranges of rows, a batch at a time. A row without a key is
 * refused, because no index could find it. */
lochan_status base_visit_keys(struct parquet_reader *reader, const struct row_range *ranges,
                              size_t range_count, key_visitor visit, void *argument,
                              lochan_error *err);

/* A base row that has one of the keys. */
struct base_match {
    uint64_t position;
    uint32_t key; /* its number in the key set */
};

struct key_search {
    const struct key_set *keys;
    struct buffer *matches; /* struct base_match */
    struct key_sieve sieve; /* of `keys`; may be zeroed */
};

/* A key_visitor, whose argument is a struct key_search. */
lochan_status base_match_keys(void *argument, const struct column *stored, uint64_t first,
                              lochan_error *err);

/* Replaces the rows of `out`, whose schema has one of the table's top-level columns, with that
 * column's values at ascending positions. They are null if the file is older than the column. */
lochan_status base_take(struct parquet_reader *reader, const uint64_t *positions, size_t count,
                        struct batch *out, lochan_error *err);

#endif
