/* Where no stored row can have one of the keys, as in a load, a plan only needs to know that no key
 * is repeated. Their hashes show that in a fraction of the memory, and on all threads. */
#ifndef LOCHAN_WRITE_DISTINCT_H
#define LOCHAN_WRITE_DISTINCT_H

#include "write/stage.h"

/* Sets `out` if no row is a delete and no two keys have one hash. It takes about `budget_bytes`. */
lochan_status rows_are_distinct(struct pool *pool, const struct staged_rows *staged,
                                const struct staged_partition *rows, uint64_t budget_bytes,
                                bool *out, lochan_error *err);

#endif
