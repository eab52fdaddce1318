#include "index/hbase/follow.h"

#include "base/system.h"
#include "index/hbase/doubt.h"
#include "index/hbase/entries.h"
#include "table/history.h"
#include "table/index_change.h"
#include "table/lock.h"

#define FOLLOWER_GUARD ".hoodie/.locks/lochan-hbase"
enum { GUARD_POLL_MS = 10 };

/* The write that completed next after `applied`, or first if that is NULL. */
static const struct instant *next_commit(const struct timeline *timeline,
                                         const struct instant *applied) {
    const struct instant *next = NULL;
    for (size_t i = 0; i < timeline->count; i++) {
        const struct instant *each = &timeline->instants[i];
        if (instant_is_commit(each) &&
            (!applied || strcmp(each->completion, applied->completion) > 0) &&
            (!next || strcmp(each->completion, next->completion) < 0))
            next = each;
    }
    return next;
}

/* Whether something that completed after `applied` is no longer on the active timeline. */
static lochan_status has_missed(const struct table *table, const struct instant *applied, bool *out,
                                lochan_error *err) {
    struct arena scratch = {0};
    struct instant_list archived = {0};
    struct time_range since = {.after = applied ? applied->completion : NULL};
    lochan_status status = history_list(table->storage, &table->timeline, (struct time_range){0},
                                        since, &scratch, &archived, err);
    for (size_t i = 0; status == LOCHAN_OK && i < archived.count; i++)
        *out |= instant_is_write(&archived.instants[i]) || instant_undoes(&archived.instants[i]);
    arena_release(&scratch);
    return status;
}

struct assessment {
    bool needs_rebuild;
    const struct instant *applied; /* otherwise, the last commit that needs nothing; or NULL */
    const char *doubt;
};

static lochan_status assess(const struct table *table, const struct hbase_control *control,
                            struct assessment *out, lochan_error *err) {
    const struct hbase_position *position = &control->position;
    *out = (struct assessment){.applied = timeline_find_write(&table->timeline, position->commit)};
    TRY(doubt_find(table, &out->doubt, err));
    /* Under an earlier index a key may have had several places, so those commits cannot be
     * replayed. */
    const char *reindexed = properties_get(&table->properties, PROPERTY_INDEX_SINCE);
    out->needs_rebuild =
        !position->is_known || (reindexed && strcmp(reindexed, position->commit) > 0) ||
        strcmp(out->doubt, position->doubt) > 0 ||
        (*position->commit && (!out->applied || instant_is_pending(out->applied))) ||
        (*control->step && !timeline_is_committed(&table->timeline, control->step));
    return out->needs_rebuild ? LOCHAN_OK
                              : has_missed(table, out->applied, &out->needs_rebuild, err);
}

lochan_status hbase_is_current(const struct table *table, const struct hbase_control *control,
                               bool *out, lochan_error *err) {
    struct assessment found;
    TRY(assess(table, control, &found, err));
    *out = !found.needs_rebuild && !next_commit(&table->timeline, found.applied);
    return LOCHAN_OK;
}

static lochan_status advance(const struct gateway *gateway, const char *commit,
                             struct hbase_position *position, lochan_error *err) {
    position->is_known = hbase_copy_time(bytes_of(commit), position->commit);
    return control_store_position(gateway, position, err);
}

static lochan_status replay(const struct gateway *gateway, const struct table *table,
                            const struct instant *applied, struct hbase_control *control,
                            lochan_error *err) {
    while ((applied = next_commit(&table->timeline, applied))) {
        TRY(entries_apply(gateway, table, applied, control, err));
        TRY(advance(gateway, applied->time, &control->position, err));
    }
    return LOCHAN_OK;
}

static lochan_status catch_up(const struct gateway *gateway, const struct table *table,
                              lochan_error *err) {
    struct hbase_control control;
    struct assessment found;
    TRY(control_read(gateway, table, &control, err));
    TRY(assess(table, &control, &found, err));
    if (!found.needs_rebuild) {
        lochan_status status = replay(gateway, table, found.applied, &control, err);
        if (status != LOCHAN_NOT_FOUND) return status;
    }
    const struct instant *newest = timeline_last_completed(&table->timeline);
    const char *last = newest ? newest->time : "";
    TRY(entries_rebuild(gateway, table, last, &control, err));
    (void)hbase_copy_time(bytes_of(found.doubt), control.position.doubt);
    return advance(gateway, last, &control.position, err);
}

static lochan_status hold_guard(const struct table *table, struct storage_hold **out,
                                lochan_error *err) {
    double deadline = system_seconds() + (double)table->settings.lock_wait_ms / 1000;
    for (;; system_sleep_ms(GUARD_POLL_MS)) {
        lochan_status status = lock_hold_guard(table->storage, FOLLOWER_GUARD, out, err);
        if (status != LOCHAN_CONFLICT) return status;
        if (system_seconds() > deadline)
            return error_set(err, LOCHAN_CONFLICT, "another lochan process is still updating it");
    }
}

lochan_status hbase_follow(const struct gateway *gateway, const struct table *table,
                           lochan_error *err) {
    struct storage_hold *guard = NULL;
    struct table *present = NULL;
    lochan_status status;
    TRY_OR_DONE(hold_guard(table, &guard, err));
    TRY_OR_DONE(table_open(table->context, table->storage, NULL, OPERATION_READ, &present, err));
    present->settings.memory_bytes = table->settings.memory_bytes;
    status = catch_up(gateway, present, err);
done:
    table_close(present);
    storage_hold_release(guard);
    return error_wrap(err, status, "bringing the hbase index up to date");
}
