#include "commit/recovery.h"

#include "commit/conflict.h"
#include "commit/rollback.h"
#include "table/heartbeat.h"

/* Each step sees the timeline as it was listed before the step's pass, and says if it changed it.
 */
struct recovery {
    struct locked_table *locked;
    struct arena scratch;
    bool changed;
    lochan_error *err;
};

static lochan_status resume_rollback(struct recovery *recovery, const struct instant *rollback) {
    const struct locked_table *locked = recovery->locked;
    if (!instant_is(rollback, "rollback")) return LOCHAN_OK;
    struct instant target;
    TRY(rollback_read_target(locked, rollback, &recovery->scratch, &target, recovery->err));
    if (!target.time) {
        context_warn(locked->table->context,
                     "the pending rollback %s has no readable plan and is left alone",
                     rollback->time);
        return LOCHAN_OK;
    }
    const struct instant *write = timeline_find_write(&locked->timeline, target.time);
    if (write && !instant_is_pending(write))
        return error_set(recovery->err, LOCHAN_REFUSED,
                         "the pending rollback %s is undoing the completed commit %s; let Hudi "
                         "finish it first",
                         rollback->time, target.time);
    /* A table service's rollback keeps the plan, and is the service's own business. */
    struct name_set planned = {0};
    lochan_status status = write
                               ? timeline_planned_groups(locked->table->storage, &locked->timeline,
                                                         write, &planned, recovery->err)
                               : LOCHAN_OK;
    bool is_service = name_set_count(&planned) || !instant_is_write(write ? write : &target);
    name_set_release(&planned);
    if (status != LOCHAN_OK || is_service) return status;

    enum liveness liveness;
    TRY(heartbeat_probe(locked->table, target.time, &liveness, recovery->err));
    if (liveness == WRITER_ALIVE) return LOCHAN_OK;
    recovery->changed = true;
    TRY(rollback_run(locked, write ? write : &target, rollback, recovery->err));
    context_warn(locked->table->context, "finished rolling back the failed write %s", target.time);
    return LOCHAN_OK;
}

/* An aborting writer takes no lock, so its instant may have gone since the listing. */
static lochan_status warn_of_unknown_writer(struct recovery *recovery,
                                            const struct instant *write) {
    const struct table *table = recovery->locked->table;
    const char *path =
        instant_path(&recovery->scratch, table->layout.timeline_folder, write, write->state);
    if (!path) return error_no_memory(recovery->err);
    struct storage_entry entry;
    if (storage_stat(table->storage, path, &entry, NULL) != LOCHAN_NOT_FOUND)
        context_warn(table->context,
                     "another writer's %s %s is pending and has no heartbeat, so it is left alone; "
                     "if that writer is running, it does not take the lock and may undo this write",
                     write->action, write->time);
    return LOCHAN_OK;
}

static lochan_status roll_back_if_dead(struct recovery *recovery, const struct instant *write) {
    const struct locked_table *locked = recovery->locked;
    if (!instant_is_write(write)) return LOCHAN_OK;
    enum liveness liveness;
    TRY(heartbeat_probe(locked->table, write->time, &liveness, recovery->err));
    if (liveness == WRITER_ALIVE) return LOCHAN_OK;

    /* Older releases name a clustering plan as they name an overwrite. */
    struct name_set planned = {0};
    lochan_status status = timeline_planned_groups(locked->table->storage, &locked->timeline, write,
                                                   &planned, recovery->err);
    bool is_plan = name_set_count(&planned);
    name_set_release(&planned);
    if (status != LOCHAN_OK || is_plan) return status;
    if (liveness == WRITER_UNKNOWN) return warn_of_unknown_writer(recovery, write);

    recovery->changed = true;
    TRY(rollback_run(locked, write, NULL, recovery->err));
    context_warn(locked->table->context, "rolled back the write %s, whose %s", write->time,
                 liveness == WRITER_DEAD ? "process has ended" : "heartbeat has expired");
    return LOCHAN_OK;
}

/* A pending clustering shuts writers out of its file groups, so one whose runner has died goes. A
 * compaction is in nobody's way, and is finished by the next one. */
static lochan_status withdraw_if_dead(struct recovery *recovery, const struct instant *plan) {
    const struct locked_table *locked = recovery->locked;
    if (!instant_is(plan, "clustering")) return LOCHAN_OK;
    enum liveness liveness;
    TRY(heartbeat_probe(locked->table, plan->time, &liveness, recovery->err));
    if (liveness != WRITER_DEAD) return LOCHAN_OK;
    recovery->changed = true;
    TRY(rollback_withdraw(locked, plan, recovery->err));
    context_warn(locked->table->context, "withdrew the clustering %s, whose process has ended",
                 plan->time);
    return LOCHAN_OK;
}

static lochan_status for_each_pending(struct recovery *recovery,
                                      lochan_status (*step)(struct recovery *,
                                                            const struct instant *)) {
    struct timeline *timeline = &recovery->locked->timeline;
    recovery->changed = false;
    for (size_t i = 0; i < timeline->count; i++)
        if (instant_is_pending(&timeline->instants[i])) TRY(step(recovery, &timeline->instants[i]));
    return recovery->changed ? locked_table_relist(recovery->locked, recovery->err) : LOCHAN_OK;
}

/* A writer may die before its instant exists, after it has committed, or after Hudi has rolled it
 * back while it went on writing files. */
static lochan_status forget_dead_writers(struct recovery *recovery) {
    const struct locked_table *locked = recovery->locked;
    struct storage *storage = locked->table->storage;
    struct storage_listing beats;
    TRY(storage_list_names(storage, HEARTBEAT_FOLDER, &recovery->scratch, &beats, recovery->err));
    for (size_t i = 0; i < beats.count; i++) {
        const char *time = beats.entries[i].name;
        if (time[strspn(time, "0123456789")] || strlen(time) >= INSTANT_TEXT_BYTES) continue;
        const struct instant *write = timeline_find_write(&locked->timeline, time);
        if (write && instant_is_pending(write)) continue;
        enum liveness liveness;
        TRY(heartbeat_probe(locked->table, time, &liveness, recovery->err));
        if (liveness != WRITER_DEAD) continue;
        if (!timeline_is_committed(&locked->timeline, time))
            TRY(rollback_orphans(locked, time, recovery->err));
        TRY(rollback_forget_writer(storage, time, recovery->err));
    }
    return LOCHAN_OK;
}

/* lochan makes temporary files only under the lock, so any that is found now is abandoned. */
static lochan_status remove_temporaries(struct recovery *recovery, const char *folder) {
    struct storage *storage = recovery->locked->table->storage;
    struct storage_listing listing;
    TRY(storage_list_names(storage, folder, &recovery->scratch, &listing, recovery->err));
    for (size_t i = 0; i < listing.count; i++) {
        if (!storage_is_temporary_name(listing.entries[i].name)) continue;
        const char *path = storage_join(&recovery->scratch, folder, listing.entries[i].name);
        TRY(path ? storage_discard(storage, path, recovery->err) : error_no_memory(recovery->err));
    }
    return LOCHAN_OK;
}

static lochan_status run_steps(struct recovery *recovery) {
    static const char *const small_folders[] = {".hoodie", ".hoodie/.aux", HEARTBEAT_FOLDER};
    bool has_temporaries = storage_has_temporaries(recovery->locked->table->storage);
    for (size_t i = 0; has_temporaries && i < COUNT_OF(small_folders); i++)
        TRY(remove_temporaries(recovery, small_folders[i]));
    const struct timeline *timeline = &recovery->locked->timeline;
    if (timeline->has_temporaries) TRY(remove_temporaries(recovery, timeline->folder));
    TRY(for_each_pending(recovery, resume_rollback));
    TRY(for_each_pending(recovery, roll_back_if_dead));
    TRY(for_each_pending(recovery, withdraw_if_dead));
    return forget_dead_writers(recovery);
}

lochan_status recovery_run(struct locked_table *locked, lochan_error *err) {
    struct recovery recovery = {.locked = locked, .err = err};
    lochan_status status = run_steps(&recovery);
    arena_release(&recovery.scratch);
    return status;
}
