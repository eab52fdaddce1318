/* Bringing a partition's new rows to a base file's writer. */
#ifndef LOCHAN_WRITE_INSERT_FEED_H
#define LOCHAN_WRITE_INSERT_FEED_H

#include "slice/base_writer.h"
#include "write/fetch.h"
#include "write/plan.h"

/* The new rows in a run of a partition's pieces. */
struct insert_share {
    const struct piece *first;
    uint64_t row_count;
};

/* Those rows, in the order of the input. */
struct insert_feed {
    struct fetcher fetcher;
    const struct partition_plan *partition;
    const struct piece *first;
    uint64_t rows_left;
    const struct piece *piece; /* the one in the views, or NULL */
    size_t next_row;           /* in the piece */
    struct batch_view rows, keys;
    struct buffer selection; /* uint32_t */
    struct batch selected_rows;
    struct column selected_keys;
};

/* Releasing is safe after a failure, and on a zeroed feed. */
lochan_status insert_feed_init(struct insert_feed *feed, const struct staged_rows *staged,
                               const struct partition_plan *partition, struct insert_share share,
                               lochan_error *err);
void insert_feed_release(struct insert_feed *feed);

/* Appends at least one row and at most those of a piece; no more than fit `room_bytes`, even if
 * they do not compress. Rows must be left. */
lochan_status insert_feed_step(struct insert_feed *feed, uint64_t room_bytes,
                               struct base_writer *writer, lochan_error *err);

#endif
