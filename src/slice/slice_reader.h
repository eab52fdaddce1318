/* Reading a file slice as it stands: the base rows with the logs merged in. */
#ifndef LOCHAN_SLICE_SLICE_READER_H
#define LOCHAN_SLICE_SLICE_READER_H

#include "format/parquet/reader.h"
#include "slice/slice_source.h"

/* Replaces `ranges`, an array of struct row_range, with the base rows that may be wanted.
 * `sources` holds the file's column for each column of the projection, or FIELD_ABSENT. */
typedef lochan_status (*base_row_chooser)(void *argument, struct parquet_reader *base,
                                          const size_t *sources, struct buffer *ranges,
                                          lochan_error *err);

struct slice_projection {
    const size_t *columns; /* distinct children of the source's schema; there may be none */
    size_t column_count;
    /* NULL for all rows. A base row that it rules out is left out only if no log changes it, so the
     * caller must still filter what it gets. */
    base_row_chooser choose_rows;
    void *argument;
};

struct slice_reader;

/* The slice may lack logs or a base file. Both structs are copied, but not what they point to.
 * Close the reader also after a failure. */
lochan_status slice_reader_open(const struct slice_source *source,
                                const struct slice_projection *projection,
                                struct slice_reader **out, lochan_error *err);
void slice_reader_close(struct slice_reader *reader);

/* Replaces the content of `out`, whose columns are those of the projection; no rows means the end.
 * Rows come in no particular order, but for a slice without logs, where the origin's `first_row` is
 * the position in the base file. Where a table stores no meta columns, the record key is computed
 * and the others are null. */
lochan_status slice_reader_next(struct slice_reader *reader, struct batch *out, lochan_error *err);

#endif
