/* A source for a caller with one thread, whose rows are read on many. */
#ifndef LOCHAN_COLUMN_READ_AHEAD_H
#define LOCHAN_COLUMN_READ_AHEAD_H

#include "base/pool.h"
#include "column/source.h"

/* The rows of `source` as one part. From its first use until it is closed, the pool's threads read
 * about `ahead_bytes` ahead of the caller. Moves `source`, also on failure, and borrows `pool`
 * until it closes `source`. */
lochan_status source_read_ahead(struct row_source *source, struct pool *pool, size_t ahead_bytes,
                                struct row_source **out, lochan_error *err);

#endif
