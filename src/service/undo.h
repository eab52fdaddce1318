/* Savepoints, and going back: by a restore to one, or by the rollback of one instant. */
#ifndef LOCHAN_SERVICE_UNDO_H
#define LOCHAN_SERVICE_UNDO_H

#include "commit/maintenance.h"
#include "commit/rollback.h"
#include "table/file_view.h"

/* Starts out zeroed. */
struct undo_result {
    /* Of the instant that records the change; empty if there is none. */
    char instant[INSTANT_TEXT_BYTES], completion[INSTANT_TEXT_BYTES];
    struct name_set undone; /* times, the newest first */
    struct removal removal;
    uint64_t saved_files;
};

void undo_result_release(struct undo_result *result);

/* `time` is an instant's requested time. Each follows the setting `dry_run`. */
typedef lochan_status undo_function(struct table *table, const char *time,
                                    struct undo_result *result, lochan_error *err);
undo_function savepoint_create, savepoint_delete, restore_table, rollback_instant;

/* ---- What they share ---- */

struct undo_request {
    const char *time;
    struct undo_result *result;
};

/* Checks `time`, then runs `step` with an undo_request. */
lochan_status undo_run(struct table *table, maintenance_step *step, const char *time,
                       struct undo_result *result, lochan_error *err);

static inline const struct instant *savepoint_find(const struct timeline *timeline,
                                                   const char *time) {
    return timeline_find(timeline, &(struct instant){.time = time, .action = "savepoint"});
}

/* The slices of the table without the writes requested after `time`. Refused if cleaning has taken
 * one of their files, or is about to. */
lochan_status undo_list_state(const struct table *table, const char *time, struct arena *arena,
                              struct slice_list *out, lochan_error *err);

#endif
