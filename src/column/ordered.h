/* Reading a source's parts on several threads, and passing their rows on in order. */
#ifndef LOCHAN_COLUMN_ORDERED_H
#define LOCHAN_COLUMN_ORDERED_H

#include "base/pool.h"
#include "column/source.h"

/* Rows that one thread has read ahead, in the form that the sink gives them. */
struct held_rows {
    struct buffer data, scratch;
    size_t row_count, size_bytes;
};

/* An implementation puts this first in its own struct. */
struct ordered_sink {
    size_t ahead_bytes; /* what all waiting threads may hold together */
    /* Adds `rows` to `held->data`, and sets `held->size_bytes`. It may move the batch's memory, and
     * leave a new batch in its place. Called from several threads at once. */
    lochan_status (*hold)(struct ordered_sink *sink, struct batch *rows, struct held_rows *held,
                          lochan_error *err);
    /* Passes on all that is held. Called in the order of the rows, by one thread at a time. After
     * success the data is cleared. */
    lochan_status (*deliver)(struct ordered_sink *sink, struct held_rows *held, lochan_error *err);
    /* Frees what data that was never delivered points to; may be NULL. */
    void (*discard)(struct buffer *data);
};

lochan_status ordered_read(struct pool *pool, struct row_source *source, struct ordered_sink *sink,
                           lochan_error *err);

#endif
