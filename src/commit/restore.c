/* A restore takes effect as its plan is published: from then on lochan reads the table without the
 * instants that the plan lists, and refuses to write. The rest can be repeated after a crash:
 *
 *   1. Their completed files go, the newest first, so that Hudi's readers ignore them too.
 *   2. Their data files go, then their other timeline files.
 *   3. The restore completes. */
#include "commit/restore.h"

#include "base/system.h"
#include "commit/companion.h"
#include "commit/maintenance.h"
#include "commit/rollback.h"
#include "table/heartbeat.h"
#include "table/undone.h"

static bool is_undone(const struct instant *instant, const char *savepoint) {
    return instant_makes_files(instant) && strcmp(instant->time, savepoint) > 0;
}

lochan_status restore_uncommit(struct locked_table *locked, const struct instant *write,
                               lochan_error *err) {
    const struct table *table = locked->table;
    struct heartbeat *heartbeat;
    char now[INSTANT_TEXT_BYTES];
    TRY(companions_retract(locked, write->time, false, err));
    TRY(instant_clock_next(locked->clock, &locked->timeline, now, err));
    TRY(undone_note(table->storage, write, now, err));
    /* What is left of its markers need not be all of them. */
    TRY(rollback_forget_writer(table->storage, write->time, err));
    TRY(heartbeat_start(table, write->time, &heartbeat, err));
    heartbeat_stop(heartbeat);
    TRY(instant_file_remove(table->storage, locked->timeline.folder, write, INSTANT_COMPLETED,
                            err));
    TRY(storage_sync(table->storage, err));
    return locked_table_relist(locked, err);
}

/* NULL if there is no memory. */
static json_t *plan_record(const struct timeline *timeline, const char *savepoint) {
    json_t *instants = json_array();
    for (size_t i = timeline->count; i--;) {
        const struct instant *instant = &timeline->instants[i];
        if (!is_undone(instant, savepoint) ||
            json_array_append_new(instants, rollback_instant_info(instant)) == 0)
            continue;
        json_decref(instants);
        return NULL;
    }
    return json_pack("{s:o,s:s}", "instantsToRollback", instants, "savepointToRestoreTimestamp",
                     savepoint);
}

static lochan_status retract_all(const struct locked_table *locked, const char *savepoint,
                                 lochan_error *err) {
    for (size_t i = 0; i < locked->timeline.count; i++)
        if (is_undone(&locked->timeline.instants[i], savepoint))
            return companions_retract(locked, locked->timeline.instants[i].time, true, err);
    return LOCHAN_OK;
}

static lochan_status begin(const struct locked_table *locked, const char *savepoint,
                           char time[INSTANT_TEXT_BYTES], json_t **plan, lochan_error *err) {
    struct storage *storage = locked->table->storage;
    const char *folder = locked->timeline.folder;
    struct instant restore = {.time = time, .action = "restore"};
    TRY(retract_all(locked, savepoint, err));
    if (!*time) {
        TRY(instant_clock_next(locked->clock, &locked->timeline, time, err));
        TRY(instant_file_write(storage, folder, &restore, RECORD_RESTORE_PLAN,
                               plan_record(&locked->timeline, savepoint), err));
    }
    TRY(instant_file_read(storage, folder, &restore, INSTANT_REQUESTED, plan, err));
    restore.state = INSTANT_INFLIGHT;
    lochan_status status = instant_file_write(storage, folder, &restore, RECORD_NONE, NULL, err);
    return status == LOCHAN_EXISTS ? LOCHAN_OK : status;
}

static lochan_status remove_completions(struct locked_table *locked, const char *savepoint,
                                        lochan_error *err) {
    struct storage *storage = locked->table->storage;
    for (size_t i = locked->timeline.count; i--;) {
        const struct instant *instant = &locked->timeline.instants[i];
        if (is_undone(instant, savepoint) && !instant_is_pending(instant))
            TRY(instant_file_remove(storage, locked->timeline.folder, instant, INSTANT_COMPLETED,
                                    err));
    }
    TRY(storage_sync(storage, err));
    return locked_table_relist(locked, err);
}

/* Hudi's own restore leaves these when it is cut short. Their writes are gone now. */
static lochan_status remove_rollbacks(const struct locked_table *locked, const char *savepoint,
                                      lochan_error *err) {
    struct arena scratch = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < locked->timeline.count; i++) {
        const struct instant *rollback = &locked->timeline.instants[i];
        if (!instant_is(rollback, "rollback") || !instant_is_pending(rollback)) continue;
        struct instant target;
        TRY_OR_DONE(rollback_read_target(locked, rollback, &scratch, &target, err));
        if (target.time && is_undone(&target, savepoint))
            TRY_OR_DONE(rollback_erase_instant(locked->table, rollback, err));
    }
done:
    arena_release(&scratch);
    return status;
}

static json_t *outcome_record(const char *time, const json_t *plan, json_t *rollbacks,
                              double started) {
    json_t *instants = json_object_get(plan, "instantsToRollback"), *times = json_array();
    for (size_t i = 0; i < json_array_size(instants); i++) {
        if (json_array_append(times, json_object_get(json_array_get(instants, i), "commitTime")) ==
            0)
            continue;
        json_decref(times);
        return NULL;
    }
    return json_pack("{s:s,s:I,s:o,s:O,s:O}", "startRestoreTime", time, "timeTakenInMillis",
                     (json_int_t)((system_seconds() - started) * 1000), "instantsToRollback", times,
                     "hoodieRestoreMetadata", rollbacks, "restoreInstantInfo", instants);
}

lochan_status restore_run(struct locked_table *locked, const char *savepoint,
                          char time[INSTANT_TEXT_BYTES], char completion[INSTANT_TEXT_BYTES],
                          lochan_error *err) {
    double started = system_seconds();
    struct instant restore = {.time = time, .action = "restore"};
    json_t *plan = NULL, *rollbacks = json_object();
    lochan_status status;
    TRY_OR_DONE(rollbacks ? begin(locked, savepoint, time, &plan, err) : error_no_memory(err));
    TRY_OR_DONE(remove_completions(locked, savepoint, err));
    TRY_OR_DONE(rollback_all_after(locked, savepoint, &restore, rollbacks, err));
    TRY_OR_DONE(remove_rollbacks(locked, savepoint, err));
    TRY_OR_DONE(companions_restore(locked, savepoint, time, err));
    status = maintenance_complete(locked, restore, RECORD_RESTORE,
                                  outcome_record(time, plan, rollbacks, started), completion, err);
done:
    json_decref(rollbacks);
    json_decref(plan);
    return status;
}
