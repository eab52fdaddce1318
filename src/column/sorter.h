/* Sorts any number of rows within a budget of memory. The sort is stable, and nulls come first. */
#ifndef LOCHAN_COLUMN_SORTER_H
#define LOCHAN_COLUMN_SORTER_H

#include "column/batch.h"

struct sorter;

/* `keys` are top-level columns that are not nested. It and `schema` are borrowed. Close the sorter
 * also after a failure. */
lochan_status sorter_open(const struct field *schema, const size_t *keys, size_t key_count,
                          uint64_t budget_bytes, struct sorter **out, lochan_error *err);
void sorter_close(struct sorter *sorter);

lochan_status sorter_add(struct sorter *sorter, const struct batch *rows, lochan_error *err);
/* After the last add: replaces the rows of `out` with the next ones; none means the end. */
lochan_status sorter_next(struct sorter *sorter, struct batch *out, lochan_error *err);

#endif
