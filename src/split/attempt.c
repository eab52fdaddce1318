/* The rounds of a write from `locate` to its commit, which a conflict makes it repeat. */
#include <stdio.h>

#include "base/system.h"
#include "metadata/metadata_table.h"
#include "scan/state.h"
#include "split/write_state.h"
#include "write/execute.h"
#include "write/steps.h"

void attempt_end(struct split_write *write) {
    struct attempt *attempt = &write->attempt;
    transaction_close(attempt->transaction);
    if (attempt->transaction) drafts_sweep(write->split.table);
    struct writer *writers = BUFFER_ITEMS(&attempt->writers, struct writer);
    for (size_t i = 0; i < BUFFER_COUNT(&attempt->writers, struct writer); i++) {
        buffer_release(&writers[i].files);
        buffer_release(&writers[i].parcels);
    }
    buffer_release(&attempt->writers);
    buffer_release(&attempt->sections);
    buffer_release(&attempt->located);
    drafted_release(&attempt->files);
    drafted_release(&attempt->index_logs.files);
    write_plan_release(&attempt->plan);
    *attempt = (struct attempt){0};
}

/* Reading and shuffling take a while, so even the first attempt looks at the table again. */
lochan_status attempt_start(struct split_write *write, lochan_error *err) {
    attempt_end(write);
    TRY(table_refresh(write->split.table, err));
    TRY(write_find_earlier(write->split.table, write->result, err));
    write->split.is_finished = write->result->repeated;
    if (write->split.is_finished) return LOCHAN_OK;
    write->attempt = (struct attempt){.started = system_seconds(), .plan.shape = &write->shape};
    split_keep_parcels(&write->split, write->routed_parcel_count);
    return locate_start(write, err);
}

static lochan_status act_on_plan(struct split_write *write, lochan_error *err) {
    struct table *table = write->split.table;
    struct attempt *attempt = &write->attempt;
    struct write_result *result = write->result;
    if (write->may_append && plan_is_too_blind(&attempt->plan)) {
        write->may_append = false;
        return attempt_start(write, err);
    }
    TRY(state_check_snapshot(table, err));
    write_plan_count(table, &attempt->plan, result);
    result->index_seconds = MIN(result->index_seconds, system_seconds() - attempt->started);
    result->index.counts_false_positives = index_of_kind(table->settings.index)->has_filters;
    if (!table->settings.dry_run && write_needs_commit(table, &write->shape, result)) {
        TRY(place_sections(write, err));
        return deal_start(write, err);
    }
    if (!table->settings.dry_run && (!table->exists || table->has_unsaved_properties))
        TRY(commit_save_table(table, err));
    write->split.is_finished = true;
    return LOCHAN_OK;
}

static lochan_status begin_writing(struct split_write *write, lochan_error *err) {
    TRY(execute_note_strays(write->split.table, &write->attempt.plan, err));
    TRY(transaction_begin(write->split.table, false, &write->attempt.transaction, err));
    return write_groups_start(write, err);
}

static lochan_status publish_files(struct split_write *write, lochan_error *err) {
    const struct table *table = write->split.table;
    struct attempt *attempt = &write->attempt;
    TRY(table_schema_json(table, write->shape.table_schema, false, &attempt->files.arena,
                          &attempt->schema_json, err));
    TRY(drafted_publish(&attempt->files, table, attempt->transaction, err));
    return collect_start(write, err);
}

static lochan_status commit(struct split_write *write, lochan_error *err) {
    const struct table *table = write->split.table;
    struct attempt *attempt = &write->attempt;
    (void)snprintf(write->result->instant, sizeof write->result->instant, "%s",
                   transaction_instant(attempt->transaction));
    metadata_offer_drafts(table, index_logs_drafted(&attempt->index_logs));
    lochan_status status =
        execute_commit(table, &attempt->plan, &attempt->files.stats, attempt->schema_json,
                       attempt->transaction, write->result, err);
    metadata_offer_drafts(table, NULL);
    TRY(status);
    write->split.is_finished = true;
    attempt_end(write);
    return LOCHAN_OK;
}

static lochan_status follow_round(struct split_write *write, lochan_error *err) {
    const struct split *split = &write->split;
    if (split->conflict.status != LOCHAN_OK)
        return error_set(err, LOCHAN_CONFLICT, "%s", split->conflict.message);
    switch (split->kind) {
    case TASK_LOCATE: return act_on_plan(write, err);
    case TASK_DEAL: return begin_writing(write, err);
    case TASK_WRITE: return publish_files(write, err);
    case TASK_COLLECT: return index_logs_start(write, err);
    default: return commit(write, err);
    }
}

lochan_status attempt_advance(struct split_write *write, lochan_error *err) {
    const struct table *table = write->split.table;
    lochan_status status = write_blame_snapshot(table, follow_round(write, err), err);
    if (status == LOCHAN_OK) return LOCHAN_OK;
    double seconds = system_seconds() - write->attempt.started;
    attempt_end(write);
    if (!write_may_retry(table, status, write->retry)) return status;
    TRY(write_back_off(table, write->retry++, seconds, err));
    return attempt_start(write, err);
}
