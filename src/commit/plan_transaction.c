/* Whoever runs a plan holds the heartbeat of its time, from before the plan or its inflight file
 * exists. So no two lochan processes run one plan, and the next one knows when a runner has died.
 */
#include "commit/plan_transaction.h"

#include <stdio.h>

#include "base/system.h"
#include "commit/conflict.h"
#include "commit/maintenance.h"
#include "commit/markers.h"
#include "commit/rollback.h"
#include "commit/transaction_state.h"

enum { UNWATCHED_RUN_MS = 60 * 60 * 1000 };

static bool is_compaction(const struct transaction *transaction) {
    return instant_is(&transaction->instant, "compaction");
}

static lochan_status write_inflight(struct transaction *transaction, lochan_error *err) {
    const struct table *table = transaction->table;
    transaction->instant.state = INSTANT_INFLIGHT;
    return instant_file_write(table->storage, table->layout.timeline_folder, &transaction->instant,
                              RECORD_NONE, NULL, err);
}

/* The time is chosen after the reload and under the same lock, so the plan covers exactly the
 * writes that completed before it. */
static lochan_status make_plan(struct transaction *transaction, const struct locked_table *locked,
                               struct plan_hooks hooks, json_t **record, lochan_error *err) {
    const struct table *table = transaction->table;
    TRY(hooks.propose(hooks.argument, record, err));
    if (!*record) return LOCHAN_OK;
    TRY(instant_clock_next(locked->clock, &table->timeline, transaction->time, err));
    TRY(heartbeat_start(table, transaction->time, &transaction->heartbeat, err));
    TRY(instant_file_write(table->storage, table->layout.timeline_folder, &transaction->instant,
                           is_compaction(transaction) ? RECORD_COMPACTION_PLAN
                                                      : RECORD_REQUESTED_REPLACE,
                           json_incref(*record), err));
    return write_inflight(transaction, err);
}

static lochan_status is_abandoned(struct transaction *transaction, const struct instant *plan,
                                  bool insist, bool *abandoned, lochan_error *err) {
    const struct table *table = transaction->table;
    enum liveness liveness;
    TRY(heartbeat_probe(table, plan->time, &liveness, err));
    *abandoned = liveness != WRITER_ALIVE;
    if (liveness != WRITER_UNKNOWN || plan->state == INSTANT_REQUESTED || insist) return LOCHAN_OK;
    const char *path =
        instant_path(&transaction->arena, table->layout.timeline_folder, plan, INSTANT_INFLIGHT);
    if (!path) return error_no_memory(err);
    struct storage_entry inflight = {0};
    lochan_status status = storage_stat(table->storage, path, &inflight, err);
    *abandoned = status == LOCHAN_OK && system_clock_ms() - inflight.modified_ms > UNWATCHED_RUN_MS;
    return status == LOCHAN_NOT_FOUND ? LOCHAN_OK : status;
}

static lochan_status take_over(struct transaction *transaction, const struct locked_table *locked,
                               const struct instant *plan, json_t **record, lochan_error *err) {
    const struct table *table = transaction->table;
    TRY(instant_file_read(table->storage, table->layout.timeline_folder, plan, INSTANT_REQUESTED,
                          record, err));
    if (!*record)
        return error_set(err, LOCHAN_CORRUPT,
                         "the plan of the pending %s %s is empty; remove it with `lochan rollback`",
                         plan->action, plan->time);
    if (plan->state == INSTANT_INFLIGHT) TRY(rollback_orphans(locked, plan->time, err));
    TRY(rollback_forget_writer(table->storage, plan->time, err));
    (void)snprintf(transaction->time, sizeof transaction->time, "%s", plan->time);
    transaction->keeps_plan = true;
    TRY(heartbeat_start(table, transaction->time, &transaction->heartbeat, err));
    lochan_status status = write_inflight(transaction, err);
    return status == LOCHAN_EXISTS ? LOCHAN_OK : status;
}

static lochan_status resume_oldest(struct transaction *transaction,
                                   const struct locked_table *locked, bool insist, json_t **record,
                                   lochan_error *err) {
    for (const struct instant *plan = locked->timeline.instants;
         plan < locked->timeline.instants + locked->timeline.count; plan++) {
        if (!instant_is_pending(plan) || !instant_is(plan, transaction->instant.action)) continue;
        bool abandoned;
        TRY(is_abandoned(transaction, plan, insist, &abandoned, err));
        if (abandoned) return take_over(transaction, locked, plan, record, err);
    }
    return LOCHAN_OK;
}

/* Resumes a plan if `hooks` has none to propose. */
static lochan_status start(struct table *table, const char *action, struct plan_hooks hooks,
                           bool insist, json_t **record, struct transaction **out,
                           lochan_error *err) {
    struct transaction *transaction = NULL;
    struct section section = {0};
    lochan_status status;
    *record = NULL;
    *out = NULL;
    TRY_OR_DONE(transaction_new(table, action, &transaction, err));
    TRY_OR_DONE(transaction_enter(transaction, table->settings.lock_wait_ms, &section, err));
    TRY_OR_DONE(maintenance_prepare(table, &section.locked, err));
    status = hooks.propose ? make_plan(transaction, &section.locked, hooks, record, err)
                           : resume_oldest(transaction, &section.locked, insist, record, err);
done:
    transaction_leave(&section);
    if (status == LOCHAN_OK && *record) {
        *out = transaction;
    } else {
        transaction_close(transaction);
        json_decref(*record);
        *record = NULL;
    }
    return status;
}

lochan_status plan_begin(struct table *table, const char *action, struct plan_hooks hooks,
                         json_t **record, struct transaction **out, lochan_error *err) {
    return start(table, action, hooks, false, record, out, err);
}

lochan_status plan_resume(struct table *table, const char *action, bool insist, json_t **record,
                          struct transaction **out, lochan_error *err) {
    return start(table, action, (struct plan_hooks){0}, insist, record, out, err);
}

void plan_keep(struct transaction *transaction) { transaction->keeps_plan = true; }

/* If another engine has finished the plan meanwhile, its files are the ones that count, and the
 * plan's timeline files must stay. */
static lochan_status check_still_ours(struct transaction *transaction,
                                      const struct locked_table *locked, lochan_error *err) {
    const struct instant *now = timeline_find_write(&locked->timeline, transaction->time);
    if (now && now->state == INSTANT_INFLIGHT)
        return conflict_check_restore(&locked->timeline, err);
    transaction->is_superseded = now != NULL;
    return error_set(err, LOCHAN_CONFLICT, "another writer has %s the %s %s",
                     now && !instant_is_pending(now) ? "finished" : "rolled back",
                     transaction->instant.action, transaction->time);
}

lochan_status plan_commit(struct transaction *transaction, struct commit_metadata metadata,
                          struct plan_hooks hooks, char completion[INSTANT_TEXT_BYTES],
                          lochan_error *err) {
    struct table *table = transaction->table;
    bool compacts = is_compaction(transaction);
    struct table_event event = {compacts ? EVENT_COMPACTION : EVENT_CLUSTERING, transaction->time,
                                .commit = &metadata};
    struct buffer body = {0};
    struct section section = {0};
    lochan_status status;
    metadata.schema = table->schema_json;
    TRY_OR_DONE(transaction_settle_files(transaction, &event, err));
    TRY_OR_DONE(transaction_enter(transaction, table->settings.lock_wait_ms, &section, err));
    TRY_OR_DONE(check_still_ours(transaction, &section.locked, err));
    TRY_OR_DONE(table_reload(table, err));
    TRY_OR_DONE(hooks.verify(hooks.argument, err));
    TRY_OR_DONE(
        table_schema_json(table, table->schema, false, &transaction->arena, &metadata.schema, err));
    TRY_OR_DONE(instant_file_encode(compacts ? RECORD_COMMIT : RECORD_REPLACE_COMMIT,
                                    commit_to_record(&metadata), &body, err));
    status =
        transaction_complete(transaction, &section, &event, compacts ? "commit" : "replacecommit",
                             buffer_bytes(&body), completion, err);
done:
    transaction_leave(&section);
    buffer_release(&body);
    event.completion = completion;
    if (status == LOCHAN_OK) companions_committed(table, &event);
    return status;
}
