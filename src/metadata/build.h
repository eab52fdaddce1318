/* Giving the metadata table partitions, and taking them away. */
#ifndef LOCHAN_METADATA_BUILD_H
#define LOCHAN_METADATA_BUILD_H

#include "commit/locked_table.h"

/* Refuses options of a write or service that the metadata table cannot honour, and warns of those
 * that would have Hudi drop it. */
lochan_status build_check_options(const struct table *table, lochan_error *err);

/* Refuses a table on which Hudi is building an index beside its writers. */
lochan_status build_check_no_indexer(const struct timeline *timeline, lochan_error *err);

/* Builds the missing partitions of a table that has no commit, which takes no time. */
lochan_status build_if_empty(struct table *table, const struct locked_table *locked,
                             lochan_error *err);

/* For the holder of the lock, with the table's lists just read: drops the whole metadata table, and
 * notes its partitions for metadata_build_missing. */
lochan_status build_suspend(struct table *table, lochan_error *err);

#endif
