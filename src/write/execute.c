#include "write/execute.h"

#include <stdio.h>

#include "scan/state.h"
#include "table/layout.h"
#include "write/task.h"

/* What a commit says that it replaced and read. */
struct commit_lists {
    struct buffer replaced, consulted, uncompacted; /* struct file_group_id */
    struct buffer absent_from, overwritten;         /* const char * */
};

static const char *operation_name(const struct settings *settings, enum operation operation) {
    switch (operation) {
    case OPERATION_INSERT: return settings->bulk ? "BULK_INSERT" : "INSERT";
    case OPERATION_OVERWRITE:
        return settings->overwrite_all ? "INSERT_OVERWRITE_TABLE" : "INSERT_OVERWRITE";
    case OPERATION_DELETE: return "DELETE";
    default: return "UPSERT";
    }
}

static lochan_status gather_lists(const struct write_plan *plan, struct commit_lists *lists,
                                  lochan_error *err) {
    for (const struct partition_plan *partition = plan->partitions;
         partition < plan->partitions + plan->partition_count; partition++) {
        const void *path = (const void *)&partition->path;
        if (partition->is_overwritten)
            buffer_append(&lists->overwritten, path, sizeof partition->path);
        else if (partition->assumes_absence)
            buffer_append(&lists->absent_from, path, sizeof partition->path);
        for (const struct file_plan *file = partition->files;
             file < partition->files + partition->file_count; file++) {
            struct file_group_id group = {partition->path, file->file.file_id};
            if (file->replaced) buffer_append(&lists->replaced, &group, sizeof group);
            if (file->holds_keys) buffer_append(&lists->consulted, &group, sizeof group);
            if (file->revives) buffer_append(&lists->uncompacted, &group, sizeof group);
        }
    }
    bool failed = lists->replaced.failed || lists->consulted.failed || lists->uncompacted.failed ||
                  lists->absent_from.failed || lists->overwritten.failed;
    return failed ? error_no_memory(err) : LOCHAN_OK;
}

static struct name_list names_in(const struct buffer *buffer) {
    return (struct name_list){BUFFER_ITEMS(buffer, const char *),
                              BUFFER_COUNT(buffer, const char *)};
}

lochan_status execute_commit(const struct table *table, const struct write_plan *plan,
                             const struct buffer *stats, const char *schema_json,
                             struct transaction *transaction, struct write_result *result,
                             lochan_error *err) {
    struct commit_lists lists = {0};
    lochan_status status;
    TRY_OR_DONE(gather_lists(plan, &lists, err));
    struct commit_metadata metadata = {
        .operation = operation_name(&table->settings, plan->shape->operation),
        .schema = schema_json,
        .batch_id = table->settings.batch_id,
        .checkpoint = table->checkpoint,
        .stats = BUFFER_ITEMS(stats, struct write_stat),
        .stat_count = BUFFER_COUNT(stats, struct write_stat),
        .replaced = BUFFER_ITEMS(&lists.replaced, struct file_group_id),
        .replaced_count = BUFFER_COUNT(&lists.replaced, struct file_group_id),
    };
    struct read_set reads = {
        .groups = BUFFER_ITEMS(&lists.consulted, struct file_group_id),
        .group_count = BUFFER_COUNT(&lists.consulted, struct file_group_id),
        .uncompacted = BUFFER_ITEMS(&lists.uncompacted, struct file_group_id),
        .uncompacted_count = BUFFER_COUNT(&lists.uncompacted, struct file_group_id),
        .absent_from = names_in(&lists.absent_from),
        .whole_partitions = names_in(&lists.overwritten),
        .absent_from_table = plan->assumes_absence,
        .whole_table = plan->reads_whole_table,
        .append_schema = table->settings.is_non_blocking ? plan->shape->stored_schema : NULL,
    };
    result->files_written = metadata.stat_count;
    for (size_t i = 0; i < metadata.stat_count; i++)
        result->bytes_written += metadata.stats[i].size_bytes;
    status = transaction_commit(transaction, &metadata, &reads, result->completion, err);
done:;
    struct buffer *buffers[] = {&lists.replaced, &lists.consulted, &lists.uncompacted,
                                &lists.absent_from, &lists.overwritten};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_release(buffers[i]);
    return status;
}

/* From its first stray row on, a table's folders no longer prove what is in them. Another writer's
 * global index may have left some already. */
lochan_status execute_note_strays(struct table *table, const struct write_plan *plan,
                                  lochan_error *err) {
    bool may_have_some = plan->shape->is_global && table->layout.is_foreign &&
                         table->layout.partition_fields.count &&
                         !option_stored(&table->properties, OPTION_PRUNE_FOLDERS);
    if (!plan->leaves_strays && !may_have_some) return LOCHAN_OK;
    return table_set_property(table, option_key(OPTION_PRUNE_FOLDERS).text, "false", err);
}

/* The files to rewrite can travel while the write waits for its instant. They must leave room in
 * the cache, or the last would push out the first. */
static void foresee_rewrites(const struct table *table, const struct write_tasks *tasks) {
    enum { SHARE_OF_MEMORY = 8 };
    uint64_t room = table->settings.memory_bytes / SHARE_OF_MEMORY;
    for (size_t i = 0; i < MIN(tasks->count, STORAGE_FORESIGHT); i++) {
        const struct write_task *task = &tasks->tasks[i];
        if (task->writes_log || !task->file_count) continue;
        const struct file_slice *file = &task->files[0]->file;
        if (file->size_bytes > room) return;
        room -= file->size_bytes;
        storage_foresee_reader(table->storage, file->path);
    }
}

lochan_status execute_plan(struct table *table, const struct write_plan *plan,
                           struct write_result *result, lochan_error *err) {
    const struct field *schema = plan->shape->table_schema;
    struct base_format format = {
        .table = table, .schema = plan->shape->stored_schema, .kept = plan->shape->kept};
    struct arena arena = {0};
    struct write_tasks tasks = {0};
    struct buffer stats = {0};
    struct transaction *transaction = NULL;
    const char *schema_json;
    lochan_status status;
    TRY_OR_DONE(table_schema_json(table, schema, true, &arena, &format.schema_json, err));
    TRY_OR_DONE(table_schema_json(table, schema, false, &arena, &schema_json, err));
    TRY_OR_DONE(execute_note_strays(table, plan, err));
    TRY_OR_DONE(tasks_place(table, plan, &tasks, err));
    foresee_rewrites(table, &tasks);

    TRY_OR_DONE(transaction_reserve(table, plan->shape->operation == OPERATION_OVERWRITE,
                                    &transaction, err));
    TRY_OR_DONE(state_check_snapshot_by(table, transaction_listing(transaction), err));
    format.instant = transaction_instant(transaction);
    (void)snprintf(result->instant, sizeof result->instant, "%s", format.instant);
    TRY_OR_DONE(tasks_run(&tasks, plan, &format, transaction, err));
    TRY_OR_DONE(tasks_gather_stats(&tasks, &stats, err));
    TRY_OR_DONE(execute_commit(table, plan, &stats, schema_json, transaction, result, err));
    table_note_commit(table, transaction_listing(transaction), result->instant, result->completion);
done:
    transaction_close(transaction);
    buffer_release(&stats);
    write_tasks_release(&tasks);
    arena_release(&arena);
    return status;
}
