/* Removing a few rows from a batch, without a second copy of the others. */
#ifndef LOCHAN_COLUMN_DROP_H
#define LOCHAN_COLUMN_DROP_H

#include "column/batch.h"

/* `rows` ascend strictly. The other rows keep their order. */
lochan_status batch_drop_rows(struct batch *batch, const uint32_t *rows, size_t count,
                              lochan_error *err);

#endif
