/* The rows of one partition whose keys were there at the start of a range and are gone at its end.
 */
#ifndef LOCHAN_SCAN_DELETED_ROWS_H
#define LOCHAN_SCAN_DELETED_ROWS_H

#include "scan/plan.h"

struct deleted_rows;

/* `first` and `end` span the partition's slices in the plan's old state. */
lochan_status deleted_rows_open(const struct scan_plan *plan, size_t first, size_t end,
                                struct deleted_rows **out, lochan_error *err);
/* Fills `out`, an empty batch of the plan's output, with at most `most` rows; none means the end.
 */
lochan_status deleted_rows_next(struct deleted_rows *deleted, uint64_t most, struct batch *out,
                                lochan_error *err);
void deleted_rows_close(struct deleted_rows *deleted);

#endif
