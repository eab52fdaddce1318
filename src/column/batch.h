/* Some rows, as columns of equal length, and where they came from. */
#ifndef LOCHAN_COLUMN_BATCH_H
#define LOCHAN_COLUMN_BATCH_H

#include "column/column.h"

struct row_origin {
    const char *source;  /* a file's name, borrowed; NULL if there is none */
    uint64_t first_row;  /* how many rows of the source come before the batch */
    struct buffer lines; /* uint64_t a row: the line of a text file that it starts on; else empty */
};

struct batch {
    const struct field *schema; /* borrowed */
    size_t row_count;
    struct column *columns; /* one for each child of the schema */
    struct row_origin origin;
};

/* Releasing is safe after a failure, and on a zeroed batch. */
lochan_status batch_init(struct batch *batch, const struct field *schema, lochan_error *err);
void batch_release(struct batch *batch);
/* Drops the rows and their origin, and keeps the memory. */
void batch_clear(struct batch *batch);
lochan_status batch_status(const struct batch *batch, lochan_error *err);
size_t batch_size_bytes(const struct batch *batch);

/* Both copy rows, without their origin, from a batch with the same column types. */
void batch_append_range(struct batch *to, const struct batch *from, size_t begin, size_t count);
void batch_append_rows(struct batch *to, const struct batch *from, const uint32_t *rows,
                       size_t count);

/* Puts "orders.csv, row 3 (line 4), column ts: " before the message, and returns `status`. `row`
 * counts from 0 in the batch. `column` may be NULL. */
lochan_status origin_wrap(const struct row_origin *origin, size_t row, const char *column,
                          lochan_status status, lochan_error *err);

#endif
