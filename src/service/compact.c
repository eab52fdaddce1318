/* Compaction: each slice that has logs becomes the next base file of its group. */
#include "service/compact.h"

#include "base/system.h"
#include "service/trigger.h"
#include "slice/slice_rewrite.h"

static lochan_status propose(struct plan_run *run, json_t **record, lochan_error *err) {
    struct slice_list all;
    TRY(view_all_slices(run->table, &run->arena, &all, err));
    for (const struct file_slice *slice = all.files; slice < all.files + all.count; slice++)
        if (slice->log_count && !slice->pending_compaction && !slice->pending_clustering)
            buffer_append(&run->inputs, slice, sizeof *slice);
    TRY(buffer_status(&run->inputs, err));
    if (run->inputs.size == 0) return LOCHAN_OK;
    *record = compaction_plan_record(BUFFER_ITEMS(&run->inputs, struct file_slice),
                                     BUFFER_COUNT(&run->inputs, struct file_slice));
    return *record ? LOCHAN_OK : error_no_memory(err);
}

static const char *name_in(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The new base file stands for all that its group had completed by the plan's time, so that is what
 * is merged. The plan's own list only shows whether something is missing. */
static lochan_status check_operation(const json_t *operation, const struct file_slice *slice,
                                     lochan_error *err) {
    const char *base = record_text(operation, "dataFilePath"), *missing = NULL;
    if (base && *base && (!slice->name || strcmp(name_in(base), slice->name) != 0)) missing = base;
    const json_t *logs = json_object_get(operation, "deltaFilePaths");
    for (size_t i = 0; i < json_array_size(logs) && !missing; i++) {
        const char *path = json_string_value(json_array_get(logs, i));
        struct log_file_name parts;
        if (!path || !log_file_parse_name(name_in(path), &parts) || parts.is_change_capture)
            continue;
        /* A task that ran twice leaves a second log of the same instant. */
        size_t at = 0;
        while (at < slice->log_count && strcmp(slice->logs[at].instant, parts.instant) != 0) at++;
        if (at == slice->log_count) missing = path;
    }
    if (!missing) return LOCHAN_OK;
    return error_set(err, LOCHAN_CORRUPT,
                     "its plan has %s, which is not in the file group's slice in partition '%s'",
                     name_in(missing), slice->partition);
}

static lochan_status find_inputs(struct plan_run *run, lochan_error *err) {
    struct slice_finder then = {.time.completed = run->format.instant}, now = {0};
    const json_t *operations = json_object_get(run->record, "operations");
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < json_array_size(operations); i++) {
        struct file_group_id group;
        const struct file_slice *slice, *live;
        TRY_OR_DONE(plan_entry_group(json_array_get(operations, i), &group, err));
        TRY_OR_DONE(slice_finder_find(&now, run, group, &live, err));
        if (!live) continue;
        TRY_OR_DONE(slice_finder_find(&then, run, group, &slice, err));
        if (!slice)
            TRY_OR_DONE(error_set(err, LOCHAN_CORRUPT, "the file group %s has no slice of its time",
                                  group.file_id));
        TRY_OR_DONE(check_operation(json_array_get(operations, i), slice, err));
        buffer_append(&run->inputs, slice, sizeof *slice);
    }
    status = buffer_status(&run->inputs, err);
done:
    slice_finder_release(&then);
    slice_finder_release(&now);
    return status;
}

static lochan_status write_file(void *argument, size_t index, lochan_error *err) {
    struct plan_run *run = argument;
    struct write_stat *stat = &BUFFER_ITEMS(&run->stats, struct write_stat)[index];
    struct slice_rewrite rewrite = {
        .format = &run->format,
        .slice = &BUFFER_ITEMS(&run->inputs, struct file_slice)[index],
        .file_name = stat->file_name,
        .memory_bytes = plan_run_task_memory(run),
        .counter = &(struct row_counter){.task = (unsigned)index},
    };
    double start = system_seconds();
    TRY(slice_rewrite(&rewrite, stat, NULL, err));
    stat->milliseconds = (uint64_t)((system_seconds() - start) * 1000);
    return plan_run_advance(run, err);
}

static uint64_t weigh_file(void *argument, size_t index) {
    const struct plan_run *run = argument;
    return budget_weigh_slice(&BUFFER_ITEMS(&run->inputs, struct file_slice)[index]);
}

lochan_status compaction_write_files(struct plan_run *run, lochan_error *err) {
    return budget_run(run->table, BUFFER_COUNT(&run->stats, struct write_stat), write_file,
                      weigh_file, run, err);
}

lochan_status compaction_name_files(struct plan_run *run, lochan_error *err) {
    if (!run->inputs.size) TRY(find_inputs(run, err));
    size_t count = BUFFER_COUNT(&run->inputs, struct file_slice);
    for (size_t i = 0; i < count; i++) {
        const struct file_slice *slice = &BUFFER_ITEMS(&run->inputs, struct file_slice)[i];
        struct write_stat stat;
        TRY(plan_run_name_file(run, slice->partition, slice->file_id, i, &stat, err));
        stat.previous_instant = slice->name ? slice->instant : NULL;
        stat.previous_file_name = slice->name;
        TRY(plan_run_add_stat(run, &stat, err));
    }
    return LOCHAN_OK;
}

static lochan_status execute(struct plan_run *run, lochan_error *err) {
    TRY(compaction_name_files(run, err));
    size_t count = BUFFER_COUNT(&run->stats, struct write_stat);
    TRY(transaction_announce(run->transaction, BUFFER_ITEMS(&run->stats, struct write_stat), count,
                             err));
    return compaction_write_files(run, err);
}

const struct reorganizer compaction_kind = {.name = "compaction",
                                            .action = "compaction",
                                            .operation = "COMPACT",
                                            .propose = propose,
                                            .execute = execute};

static lochan_status compact_when_due(struct table *table, struct reorganize_steps steps,
                                      struct service_result *result, lochan_error *err) {
    bool open;
    TRY(compaction_window_is_open(table, &open, err));
    steps.resume = steps.execute = steps.execute && open;
    steps.is_automatic = true;
    /* A plan that is finished now counts for the trigger. */
    TRY(reorganize(table, &compaction_kind, steps, result, err));
    if (result->resumed) TRY(table_reload(table, err));
    if (open) TRY(compaction_is_due(table, &steps.plan, err));
    steps.resume = false;
    return reorganize(table, &compaction_kind, steps, result, err);
}

lochan_status compact_table(struct table *table, struct service_result *result, lochan_error *err) {
    if (table->layout.table_type != TABLE_MERGE_ON_READ)
        return error_set(
            err, LOCHAN_REFUSED,
            "a copy-on-write table has no logs to compact; `cluster` merges small files");
    bool executes = !table->settings.schedule_only;
    if (table->settings.only_if_due)
        return compact_when_due(table, (struct reorganize_steps){.execute = executes}, result, err);
    return reorganize(
        table, &compaction_kind,
        (struct reorganize_steps){.resume = executes, .plan = true, .execute = executes}, result,
        err);
}

bool compaction_follows_writes(const struct table *table) {
    const struct compaction_settings *settings = &table->settings.compaction;
    return settings->inline_is_chosen ? settings->runs_inline
                                      : !table->layout.is_foreign && !settings->schedules_inline;
}

lochan_status compact_if_due(struct table *table, struct service_result *result,
                             lochan_error *err) {
    const struct compaction_settings *settings = &table->settings.compaction;
    bool runs = compaction_follows_writes(table);
    if (table->layout.table_type != TABLE_MERGE_ON_READ || !(runs || settings->schedules_inline))
        return LOCHAN_OK;
    return compact_when_due(table, (struct reorganize_steps){.execute = runs}, result, err);
}
