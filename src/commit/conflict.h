/* Whether a write, planned on its table's snapshot, may still commit. */
#ifndef LOCHAN_COMMIT_CONFLICT_H
#define LOCHAN_COMMIT_CONFLICT_H

#include "commit/locked_table.h"
#include "commit/transaction.h"

/* LOCHAN_CONFLICT if the write of `time` has been rolled back, or if what happened since its
 * snapshot could have changed what it wrote. Sets `shares_groups` as a table_event has it. */
lochan_status conflict_check(const struct locked_table *locked, const char *time,
                             const struct commit_metadata *metadata, const struct read_set *reads,
                             bool *shares_groups, lochan_error *err);

/* Compares two commits' Avro JSON. */
bool conflict_is_same_schema(const char *a, const char *b);

/* Refuses a table that is being restored. */
lochan_status conflict_check_restore(const struct timeline *timeline, lochan_error *err);

#endif
