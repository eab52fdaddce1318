/* Undoing writes that did not commit. */
#ifndef LOCHAN_COMMIT_ROLLBACK_H
#define LOCHAN_COMMIT_ROLLBACK_H

#include "commit/locked_table.h"
#include "table/instant_file.h"

/* Data files that are deleted, or would be. A zeroed one is empty. */
struct removal {
    struct name_set paths;
    uint64_t bytes;
};

/* Passes over a file that is missing or already counted. */
lochan_status removal_add(struct removal *removal, struct storage *storage, const char *path,
                          lochan_error *err);
static inline void removal_release(struct removal *removal) { name_set_release(&removal->paths); }

/* Adds the data files that were written at these times. */
lochan_status rollback_survey(struct storage *storage, const struct name_set *times,
                              struct removal *removal, lochan_error *err);

/* Rolls back `failed` with a new rollback instant, or finishes `resumed` if that is not NULL. */
lochan_status rollback_run(const struct locked_table *locked, const struct instant *failed,
                           const struct instant *resumed, lochan_error *err);

/* Removes a pending plan and its files, and leaves no record. */
lochan_status rollback_withdraw(const struct locked_table *locked, const struct instant *plan,
                                lochan_error *err);

/* For `restore`: removes all that makes files and was requested after `time`, none of which is
 * completed. Adds to the map `records` what it did to each, and lists the timeline again. */
lochan_status rollback_all_after(struct locked_table *locked, const char *time,
                                 const struct instant *restore, json_t *records, lochan_error *err);

/* How Hudi's records name an instant. NULL if there is no memory. */
json_t *rollback_instant_info(const struct instant *instant);

/* Removes the data files of a write that is not on the timeline. */
lochan_status rollback_orphans(const struct locked_table *locked, const char *time,
                               lochan_error *err);

/* The write that a pending rollback is aimed at; its `time` is NULL if the plan cannot be read. */
lochan_status rollback_read_target(const struct locked_table *locked,
                                   const struct instant *rollback, struct arena *arena,
                                   struct instant *target, lochan_error *err);

/* Removes those of the partitions that hold nothing, unless a write other than that of `time` is
 * pending and may be about to use them. */
lochan_status rollback_empty_partitions(const struct locked_table *locked, const char *time,
                                        struct name_list partitions, lochan_error *err);

/* Takes a write whose data files have been removed off the timeline. Both steps become durable, and
 * in that order: a file with no instant would count as committed once the timeline starts later. */
lochan_status rollback_erase_instant(const struct table *table, const struct instant *instant,
                                     lochan_error *err);

/* Removes the markers, then the heartbeat, of a write that is no longer pending. */
lochan_status rollback_forget_writer(struct storage *storage, const char *time, lochan_error *err);

#endif
