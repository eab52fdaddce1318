/* The metadata table's folders and timeline. All is reached through the data table's storage, so
 * that one sync serves both tables, and `table` is always the data table. */
#ifndef LOCHAN_METADATA_STORE_H
#define LOCHAN_METADATA_STORE_H

#include "commit/locked_table.h"
#include "metadata/keys.h"
#include "table/instant_file.h"

#define FILES_PARTITION "files"
/* What lochan adds to a partition's marker. Whoever builds the partition again replaces that file,
 * so the count cannot be out of date. */
#define STORE_GROUP_COUNT "lochan.file.groups"

/* The metadata table, for code that works on any table's timeline or files. Its partitions are
 * paths from the data table's root, its lock is the data table's, and its timeline is empty. */
struct table store_as_table(const struct table *table);

static inline lochan_status store_list(const struct table *table, struct timeline *out,
                                       lochan_error *err) {
    return timeline_list(table->storage, METADATA_TIMELINE_FOLDER, out, err);
}

/* The right to build, drop or compact partitions, which outlasts the table's lock. It is taken
 * first, or else without waiting. LOCHAN_CONFLICT if it is not free within `wait_ms`. */
lochan_status store_hold(const struct table *table, int64_t wait_ms, struct storage_hold **out,
                         lochan_error *err);

/* Whether the table lists partitions although the metadata table is not there. */
lochan_status store_is_lost(const struct table *table, bool *out, lochan_error *err);

/* Each removes what was there first. Durable after storage_sync. `group_count` is 0 where groups
 * are added later. */
lochan_status store_create(const struct table *table, lochan_error *err);
lochan_status store_create_partition(const struct table *table, const char *partition,
                                     const char *time, size_t group_count, lochan_error *err);
lochan_status store_remove_partition(const struct table *table, const char *partition,
                                     lochan_error *err);

/* Puts a deltacommit on the timeline, or with a plan, which is moved, a compaction. Durable after
 * storage_sync. */
lochan_status store_begin(const struct table *table, const char *time, json_t *plan,
                          lochan_error *err);

/* Completes the instant, whose files are durable. `own` is the metadata table's timeline, and
 * `stats` has a struct write_stat for each file. The operation COMPACT ends a compaction. */
lochan_status store_complete(const struct locked_table *locked, const struct timeline *own,
                             const char *time, const char *operation, const struct buffer *stats,
                             lochan_error *err);

/* Both are durable after storage_sync. A NULL partition stands for all. */
lochan_status store_remove_files(const struct table *table, const char *partition, const char *time,
                                 lochan_error *err);
lochan_status store_remove_listed(const struct table *table, const struct buffer *stats,
                                  lochan_error *err);

/* Removes an instant in any state, and its files, durably. */
lochan_status store_erase(const struct table *table, const struct instant *instant,
                          lochan_error *err);

/* Removes all that there is of the data table's pending instant of this time. */
lochan_status store_undo(const struct table *table, const char *time, lochan_error *err);

/* For the holder of both the lock and the hold: removes what dead processes left, and lists the
 * metadata table's timeline. */
lochan_status store_sweep(const struct locked_table *locked, struct timeline *own,
                          lochan_error *err);

/* The data table's write, service or clean of this time, in any state, or NULL. */
const struct instant *store_find_source(const struct timeline *timeline, const char *time);

/* The latest completion of a commit on either table's timeline, or "". */
const char *store_last_completion(const struct timeline *timeline);

/* The completed compaction with `age` later ones, or NULL. */
const struct instant *store_compaction(const struct timeline *own, size_t age);

#endif
