/* Planning a partition by its keys: precombine, look the keys up, and let each compete with the
 * stored row that it meets. */
#ifndef LOCHAN_WRITE_LOCATE_H
#define LOCHAN_WRITE_LOCATE_H

#include "write/plan.h"

/* Fills in the edits, inserts and counts of `plan`. `files` are those that its file plans describe,
 * or none if the stored rows do not matter. */
lochan_status locate_rows(const struct table *table, const struct staged_rows *staged,
                          struct slice_list files, struct partition_plan *plan, lochan_error *err);

#endif
