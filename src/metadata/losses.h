/* Noticing that a partition of the metadata table has lost files, without reading its entries. What
 * is left would pass for all of it: stored keys would look new, and listed files absent. */
#ifndef LOCHAN_METADATA_LOSSES_H
#define LOCHAN_METADATA_LOSSES_H

#include "table/file_view.h"

#define METADATA_REPAIR_ADVICE "`lochan check --repair` builds it afresh"

/* `metadata` is the metadata table, on a storage of its own folder. The first starts the request
 * that the second needs. That is LOCHAN_CORRUPT if `slices` lack a base file, or are fewer than the
 * file groups that lochan gave an index of keys. */
void losses_foresee(const struct table *metadata, const char *partition);
lochan_status losses_check(const struct table *metadata, const char *partition,
                           struct slice_list slices, lochan_error *err);

/* The error for a partition that has too few file groups. */
lochan_status losses_of_groups(const char *partition, lochan_error *err);

#endif
