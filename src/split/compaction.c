#include "split/compaction.h"

#include "service/compact.h"
#include "service/trigger.h"
#include "split/drafted.h"

struct split_compaction {
    struct split split;
    struct service_result *result;
    struct plan_run run;
    struct drafted files;
    bool is_past_pending; /* the run's plan is a new one, and the last */
};

static struct plan_run new_run(struct table *table) {
    return (struct plan_run){.table = table,
                             .kind = &compaction_kind,
                             .is_automatic = table->settings.only_if_due,
                             .mutex = PTHREAD_MUTEX_INITIALIZER};
}

/* ---- The coordinator ---- */

static lochan_status take_plan(struct split_compaction *self, lochan_error *err) {
    struct table *table = self->split.table;
    bool is_wanted = true;
    if (table->settings.only_if_due) TRY(compaction_window_is_open(table, &is_wanted, err));
    if (!is_wanted) return LOCHAN_OK;
    TRY(plan_run_take(&self->run, true, err));
    if (self->run.transaction) return LOCHAN_OK;
    self->is_past_pending = true;
    if (table->settings.only_if_due) TRY(compaction_is_due(table, &is_wanted, err));
    return is_wanted ? plan_run_take(&self->run, false, err) : LOCHAN_OK;
}

static lochan_status start_round(struct split_compaction *self, lochan_error *err) {
    struct plan_run *run = &self->run;
    TRY(plan_run_prepare(run, err));
    TRY(compaction_name_files(run, err));
    struct slice_list slices = {BUFFER_ITEMS(&run->inputs, struct file_slice),
                                BUFFER_COUNT(&run->inputs, struct file_slice)};
    split_start_round(&self->split, TASK_COMPACT);
    message_put_text(&self->split.brief, run->format.instant);
    for (size_t next = 0; next < slices.count;) {
        struct split_task *task = split_add_task(&self->split);
        if (!task) return error_no_memory(err);
        size_t end = split_slices_end(&self->split, slices, next);
        message_put_number(&task->body, end - next);
        for (; next < end; next++) {
            message_put_slice(&task->body, &slices.files[next]);
            message_put_stat(&task->body, &BUFFER_ITEMS(&run->stats, struct write_stat)[next]);
        }
    }
    return LOCHAN_OK;
}

static lochan_status commit_plan(struct split_compaction *self, lochan_error *err) {
    struct plan_run *run = &self->run;
    if (self->split.conflict.status != LOCHAN_OK)
        return error_set(err, LOCHAN_CONFLICT, "%s", self->split.conflict.message);
    TRY(drafted_publish(&self->files, run->table, run->transaction, err));
    buffer_clear(&run->stats);
    buffer_append_bytes(&run->stats, buffer_bytes(&self->files.stats));
    TRY(buffer_status(&run->stats, err));
    TRY(plan_run_commit(run, self->result, err));
    plan_run_count(run, !self->is_past_pending, self->result);
    return LOCHAN_OK;
}

static void end_plan(struct split *split) {
    struct split_compaction *self = (struct split_compaction *)split;
    bool had_plan = self->run.transaction != NULL;
    plan_run_release(&self->run);
    drafted_release(&self->files);
    if (had_plan) drafts_sweep(split->table);
}

static lochan_status advance(struct split *split, lochan_error *err) {
    struct split_compaction *self = (struct split_compaction *)split;
    struct table *table = split->table;
    /* These leave nothing for a task to do. */
    if (table->layout.table_type != TABLE_MERGE_ON_READ || !table->schema ||
        table->settings.dry_run || table->settings.schedule_only) {
        split->is_finished = true;
        return compact_table(table, self->result, err);
    }
    if (self->run.transaction)
        TRY(error_wrap(err, commit_plan(self, err), "compaction %s", self->run.format.instant));
    end_plan(split);
    self->run = new_run(table);
    if (!self->is_past_pending) TRY(take_plan(self, err));
    split->is_finished = !self->run.transaction;
    return split->is_finished ? LOCHAN_OK : start_round(self, err);
}

static lochan_status accept_result(struct split *split, size_t task, struct cursor *body,
                                   lochan_error *err) {
    (void)task;
    return drafted_accept(&((struct split_compaction *)split)->files, body, err);
}

lochan_status split_compaction_begin(struct table *table, const struct properties *options,
                                     struct service_result *result, struct split **out,
                                     lochan_error *err) {
    static const struct split_ops ops = {advance, accept_result, end_plan};
    TRY(split_open(table, options, &ops, sizeof(struct split_compaction), out, err));
    ((struct split_compaction *)*out)->result = result;
    return LOCHAN_OK;
}

/* ---- A task ---- */

static lochan_status write_files(struct worker *worker, struct plan_run *run, lochan_error *err) {
    const char *instant = message_take_text(&worker->in);
    TRY(base_format_init(&run->format, run->table, run->table->schema, instant, &run->arena, err));
    size_t count = message_take_count(&worker->in);
    for (size_t i = 0; i < count; i++) {
        struct file_slice slice;
        TRY(message_take_slice(&worker->in, &run->arena, &slice, err));
        struct write_stat stat = message_take_stat(&worker->in);
        buffer_append(&run->inputs, &slice, sizeof slice);
        TRY(plan_run_add_stat(run, &stat, err));
    }
    TRY(buffer_status(&run->inputs, err));
    TRY(message_status(&worker->in, err));
    TRY(drafts_name_folder(instant, &run->arena, &run->format.draft_folder, err));
    return compaction_write_files(run, err);
}

lochan_status compaction_run(struct worker *worker, lochan_error *err) {
    struct plan_run run = new_run(worker->table);
    lochan_status status = write_files(worker, &run, err);
    status = drafted_report(worker, status, run.format.draft_folder, &run.stats, err);
    plan_run_release(&run);
    return status;
}
