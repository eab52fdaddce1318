/* Reading a Parquet file. A reader may be shared by threads; a column reader may not.
 *
 * Columns take their natural type: 8- and 16-bit integers become int32, uint32 int64, uint64
 * decimal(20,0), float16 float, INT96 a UTC timestamp in microseconds. A column that Hudi cannot
 * hold is refused with the name of its type. */
#ifndef LOCHAN_FORMAT_PARQUET_READER_H
#define LOCHAN_FORMAT_PARQUET_READER_H

#include "column/source.h"
#include "column/zone.h"
#include "format/parquet/page.h"

struct parquet_reader;
struct parquet_column;

/* Reads the footer. Moves `file`, also on failure. Errors from here on name the file. */
lochan_status parquet_open(struct storage_reader *file, struct parquet_reader **out,
                           lochan_error *err);
void parquet_close(struct parquet_reader *reader);

const struct field *parquet_schema(const struct parquet_reader *reader);
const struct parquet_footer *parquet_footer(const struct parquet_reader *reader);
/* From the file so far, the footer included. */
uint64_t parquet_bytes_read(const struct parquet_reader *reader);
const struct parquet_layout *parquet_layout(const struct parquet_reader *reader);
/* Puts the names of the file and of a leaf before the message, unless `status` is LOCHAN_OK. */
lochan_status parquet_wrap_error(const struct parquet_reader *reader, size_t leaf,
                                 lochan_status status, lochan_error *err);
struct storage_reader *parquet_file(const struct parquet_reader *reader);
/* `data` is NULL if the footer has no such key. */
struct bytes parquet_find_key_value(const struct parquet_reader *reader, const char *key);
/* Whether the file has a list, and if so whether in the two-level shape of Hudi's Avro writer. */
bool parquet_has_lists(const struct parquet_reader *reader, bool *two_level);

/* `column` is the index of a top-level column, here and below. */
lochan_status parquet_check_column(const struct parquet_reader *reader, size_t column,
                                   lochan_error *err);
lochan_status parquet_column_open(struct parquet_reader *reader, size_t column,
                                  struct parquet_column **out, lochan_error *err);
/* Appends these rows, which lie after any read before, to `out`, a column of the file's type. Pages
 * in between are not read, except a list's or map's in a file without a page index. After a failure
 * both columns are good only for closing. */
lochan_status parquet_column_read(struct parquet_column *column, struct row_range rows,
                                  struct column *out, lochan_error *err);
/* Shortens `rows`, which are to be read next, so that they take about `bytes` at most, or are one
 * row. It may leave fewer than would fit. */
lochan_status parquet_column_fit(struct parquet_column *column, size_t bytes,
                                 struct row_range *rows, lochan_error *err);
void parquet_column_close(struct parquet_column *column);

/* Says that most of the column is about to be read: see storage_reader_expect. */
void parquet_expect_column(const struct parquet_reader *reader, size_t column);

/* Appends the values at strictly ascending positions. */
lochan_status parquet_take(struct parquet_reader *reader, size_t column, const uint64_t *positions,
                           size_t count, struct column *out, lochan_error *err);

/* A zone for each page where `by_page` is set and the file has a page index, else for each row
 * group. Nothing is known of nested columns. `out` is zeroed on entry; release it in any case. */
lochan_status parquet_zones(struct parquet_reader *reader, size_t column, bool by_page,
                            struct zone_map *out, lochan_error *err);

/* Both arrays are copied. */
struct parquet_selection {
    const size_t *columns; /* NULL for all; a count of 0 gives batches that only count rows */
    size_t column_count;
    const struct row_range *rows; /* ascending; NULL for all */
    size_t range_count;
    bool borrows_reader; /* instead of moving it */
};

/* A part for each row group. No batch spans two ranges, and its origin's `first_row` is its
 * position in the file. Moves `reader`, also on failure. `selection` may be NULL. */
lochan_status parquet_source(struct parquet_reader *reader,
                             const struct parquet_selection *selection, struct row_source **out,
                             lochan_error *err);

#endif
