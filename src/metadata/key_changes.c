/* Two rounds keep the removals ahead of the additions. The first reads the groups that existed
 * before, passes their removals on and puts their additions aside. The second passes those on, with
 * the keys of the new groups. */
#include "metadata/key_changes.h"

#include "column/store.h"
#include "format/avro/schema.h"
#include "metadata/group_changes.h"
#include "metadata/key_diff.h"

/* Shares of the memory setting: for all threads' groups, and for the additions put aside. */
enum { GROUPS_MEMORY_DIVISOR = 8, ASIDE_MEMORY_DIVISOR = 16 };

static const struct field keys_schema = {
    .name = "", .type = TYPE_STRUCT, .child_count = 1, .children = &key_text_field};

struct changes_run {
    struct key_reading reading;
    const struct key_listener *listener;
    const char *instant; /* NULL for a snapshot */
    struct group_changes groups;
    struct batch_store *store;
    struct buffer *aside; /* struct stored_batch, for each group */
    struct arena arena;
};

struct group_run {
    struct changes_run *run;
    size_t index;
};

static lochan_status pass_on(void *argument, enum key_change change, const struct column *keys,
                             lochan_error *err) {
    const struct group_run *own = argument;
    const struct changes_run *run = own->run;
    const struct group_change *group = &run->groups.items[own->index];
    if (!keys->length) return LOCHAN_OK;
    struct changed_keys changed = {change, group->id,
                                   run->instant ? run->instant : group->after->instant, keys};
    return run->listener->take(run->listener->argument, &changed, err);
}

static lochan_status pass_on_removals(void *argument, enum key_change change,
                                      const struct column *keys, lochan_error *err) {
    if (change == KEYS_REMOVED || !keys->length) return pass_on(argument, change, keys, err);
    const struct group_run *own = argument;
    struct buffer *aside = &own->run->aside[own->index], scratch = {0};
    struct column lent = *keys;
    struct batch batch = {.schema = &keys_schema, .row_count = keys->length, .columns = &lent};
    struct stored_batch stored;
    lochan_status status = batch_store_put(own->run->store, &batch, &scratch, &stored, err);
    buffer_release(&scratch);
    TRY(status);
    buffer_append(aside, &stored, sizeof stored);
    return buffer_status(aside, err);
}

/* A slice's logs are in the order of their instants. */
static struct file_slice logs_of(const struct file_slice *slice, const char *instant) {
    struct file_slice own = {.partition = slice->partition,
                             .file_id = slice->file_id,
                             .instant = instant,
                             .logs = slice->logs};
    for (size_t i = 0; i < slice->log_count; i++)
        if (strcmp(slice->logs[i].instant, instant) == 0 && !own.log_count++) own.logs += i;
    return own;
}

static lochan_status first_round(void *argument, size_t index, lochan_error *err) {
    struct changes_run *run = argument;
    const struct group_change *group = &run->groups.items[index];
    struct key_outlet outlet = {pass_on_removals, &(struct group_run){run, index}};
    if (!group->before) return LOCHAN_OK;
    if (!group->after) return key_diff_all(&run->reading, group->before, KEYS_REMOVED, outlet, err);
    if (!group->is_logged || !run->reading.table->layout.has_meta_fields)
        return key_diff_slices(&run->reading, group->before, group->after, outlet, err);
    struct logged_change change = {group->before, group->after, logs_of(group->after, run->instant),
                                   group->adds_no_keys, group->deletes_all_win};
    return key_diff_logs(&run->reading, &change, outlet, err);
}

static lochan_status second_round(void *argument, size_t index, lochan_error *err) {
    struct changes_run *run = argument;
    const struct group_change *group = &run->groups.items[index];
    struct group_run own = {run, index};
    if (!group->before)
        return key_diff_all(&run->reading, group->after, KEYS_ADDED,
                            (struct key_outlet){pass_on, &own}, err);
    const struct buffer *aside = &run->aside[index];
    struct batch_view view = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < BUFFER_COUNT(aside, struct stored_batch); i++) {
        TRY_OR_DONE(batch_store_get(run->store, BUFFER_ITEMS(aside, struct stored_batch) + i,
                                    &keys_schema, &view, err));
        TRY_OR_DONE(pass_on(&own, KEYS_ADDED, view.batch.columns, err));
    }
done:
    batch_view_release(&view);
    return status;
}

static lochan_status begin_reading(struct changes_run *run, const struct table *table,
                                   const struct field *schema, lochan_error *err) {
    const struct watched_column *watched = run->listener->watched;
    struct key_reading *reading = &run->reading;
    *reading =
        (struct key_reading){.table = table,
                             .watched = watched,
                             .columns = {META_RECORD_KEY},
                             .memory_bytes = table->settings.memory_bytes / GROUPS_MEMORY_DIVISOR /
                                             pool_thread_count(table->context->pool)};
    if (!schema)
        return error_set(err, LOCHAN_CORRUPT, "the table has data files but records no schema");
    TRY(schema_with_meta_columns(schema, &run->arena, &reading->schema, err));
    if (!watched) return LOCHAN_OK;
    if (!field_path_find(schema, watched->name, &reading->path))
        return error_set(err, LOCHAN_REFUSED, "the table has no column %s", watched->name);
    reading->columns[1] = META_COLUMN_COUNT + reading->path.steps[0];
    return LOCHAN_OK;
}

static lochan_status run_rounds(struct changes_run *run, const struct table *table,
                                const struct field *schema, lochan_error *err) {
    if (!run->groups.count) return LOCHAN_OK;
    TRY(begin_reading(run, table, schema, err));
    run->aside = arena_alloc(&run->arena, run->groups.count, sizeof *run->aside);
    if (!run->aside) return error_no_memory(err);
    TRY(batch_store_open(table->settings.memory_bytes / ASIDE_MEMORY_DIVISOR, &run->store, err));
    TRY(pool_run(table->context->pool, run->groups.count, first_round, run, err));
    return pool_run(table->context->pool, run->groups.count, second_round, run, err);
}

static void run_release(struct changes_run *run) {
    for (size_t i = 0; run->aside && i < run->groups.count; i++) buffer_release(&run->aside[i]);
    batch_store_close(run->store);
    arena_release(&run->arena);
}

/* ---- Commits ---- */

static bool is_operation(const struct commit_metadata *commit, const char *name) {
    return strcmp(commit->operation, name) == 0;
}

/* A log's counts prove nothing, since a writer that has not looked calls every row an update. Nor
 * do those of a base file that may take the place of logs. */
static bool may_change_keys(const struct table *table, const struct write_stat *stat) {
    if (stat->deletes) return true;
    if (write_stat_is_log(stat)) return !stat->adds_no_keys;
    return stat->inserts || !stat->previous_instant ||
           table->layout.table_type == TABLE_MERGE_ON_READ;
}

lochan_status key_changes_narrow(const struct table *table, bool watches_column,
                                 struct arena *arena, struct commit_metadata *commit,
                                 lochan_error *err) {
    struct write_stat *kept = arena_alloc(arena, commit->stat_count, sizeof *kept);
    if (!kept) return error_no_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < commit->stat_count; i++) {
        const struct write_stat *stat = &commit->stats[i];
        if (*stat->file_name && (watches_column || may_change_keys(table, stat)))
            kept[count++] = *stat;
    }
    commit->stats = kept;
    commit->stat_count = count;
    return LOCHAN_OK;
}

lochan_status key_changes_of_commit(const struct table *table, const char *instant,
                                    const char *completion, const struct commit_metadata *commit,
                                    const struct key_listener *listener, lochan_error *err) {
    if (is_operation(commit, "COMPACT") || is_operation(commit, "LOG_COMPACT")) return LOCHAN_OK;
    struct changes_run run = {.listener = listener, .instant = instant};
    struct commit_metadata narrowed = *commit;
    const struct field *schema = table->schema;
    lochan_status status;
    TRY_OR_DONE(key_changes_narrow(table, listener->watched != NULL, &run.arena, &narrowed, err));
    if (is_operation(commit, "CLUSTER")) narrowed.replaced_count = 0;
    TRY_OR_DONE(
        group_changes_find(table, instant, completion, &narrowed, &run.arena, &run.groups, err));
    /* A pending commit may add and widen columns. */
    if (!completion && commit->schema && run.groups.count && !is_operation(commit, "CLUSTER"))
        TRY_OR_DONE(avro_schema_parse(bytes_of(commit->schema), &run.arena, &schema, NULL, err));
    status = run_rounds(&run, table, schema, err);
done:
    run_release(&run);
    return status;
}

/* ---- Snapshots ---- */

lochan_status key_changes_of_slices(const struct table *table, struct slice_list slices,
                                    const struct key_listener *listener, lochan_error *err) {
    struct changes_run run = {.listener = listener};
    struct group_change *groups = arena_alloc(&run.arena, slices.count, sizeof *groups);
    if (!groups) return error_no_memory(err);
    for (size_t i = 0; i < slices.count; i++) {
        const struct file_slice *slice = &slices.files[i];
        groups[i] = (struct group_change){.id = {slice->partition, slice->file_id}, .after = slice};
    }
    run.groups = (struct group_changes){groups, slices.count};
    lochan_status status = run_rounds(&run, table, table->schema, err);
    run_release(&run);
    return status;
}

lochan_status key_changes_of_snapshot(const struct table *table,
                                      const struct key_listener *listener, lochan_error *err) {
    struct arena arena = {0};
    struct slice_list slices;
    lochan_status status = view_all_slices(table, &arena, &slices, err);
    if (status == LOCHAN_OK) status = key_changes_of_slices(table, slices, listener, err);
    arena_release(&arena);
    return status;
}
