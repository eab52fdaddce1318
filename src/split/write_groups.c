/* The round that writes data files. A writer's sections and files make a plan of their own, which
 * is cut into tasks and run on its threads just as a whole write's is. */
#include <stdlib.h>

#include "split/plan_message.h"
#include "split/sections.h"
#include "split/write_state.h"
#include "write/task.h"

/* ---- The coordinator ---- */

static int compare_files(const void *left, const void *right) {
    const struct file_slice *a = &(*(const struct file_plan *const *)left)->file,
                            *b = &(*(const struct file_plan *const *)right)->file;
    int order = strcmp(a->partition, b->partition);
    return order ? order : strcmp(a->file_id, b->file_id);
}

static void put_files(struct buffer *out, struct buffer *files) {
    buffer_sort(files, sizeof(const struct file_plan *), compare_files);
    message_put_number(out, BUFFER_COUNT(files, const struct file_plan *));
    for (size_t i = 0; i < BUFFER_COUNT(files, const struct file_plan *); i++) {
        const struct file_plan *file = BUFFER_ITEMS(files, const struct file_plan *)[i];
        message_put_slice(out, &file->file);
        file_marks_put(out, file);
    }
}

lochan_status write_groups_start(struct split_write *write, lochan_error *err) {
    struct split *split = &write->split;
    struct writer *writers = BUFFER_ITEMS(&write->attempt.writers, struct writer);
    size_t count = BUFFER_COUNT(&write->attempt.writers, struct writer);
    split_write_start_round(write, TASK_WRITE);
    message_put_text(&split->brief, transaction_instant(write->attempt.transaction));
    message_put_number(&split->brief, count);
    for (size_t i = 0; i < count; i++) {
        struct split_task *task = split_add_task(split);
        if (!task) return error_no_memory(err);
        split_add_inputs(split, task, &writers[i].parcels);
        put_files(&task->body, &writers[i].files);
    }
    return LOCHAN_OK;
}

/* ---- A task ---- */

static lochan_status take_files(struct worker *worker, struct write_plan *plan, lochan_error *err) {
    size_t count = message_take_count(&worker->in);
    struct file_plan *files = arena_alloc(worker->arena, count, sizeof *files);
    if (!files) return error_no_memory(err);
    for (struct file_plan *file = files; file < files + count; file++) {
        size_t number;
        TRY(message_take_slice(&worker->in, worker->arena, &file->file, err));
        file_marks_take(&worker->in, file);
        TRY(plan_want_partition(plan, file->file.partition, &number, err));
        if (plan->partitions[number].file_count++ == 0) plan->partitions[number].files = file;
    }
    return message_status(&worker->in, err);
}

/* A task's number is in its files' names and its rows' sequence numbers and generated keys. */
static void renumber(struct write_tasks *tasks, uint64_t writer, uint64_t writer_count) {
    for (size_t i = 0; i < tasks->count; i++)
        tasks->tasks[i].number = (unsigned)(tasks->tasks[i].number * writer_count + writer);
}

lochan_status write_groups_run(struct worker *worker, lochan_error *err) {
    const struct table *table = worker->table;
    struct write_shape shape;
    struct unpacked rows = {.plan.shape = &shape};
    struct base_format format = {0};
    struct write_tasks tasks = {0};
    struct buffer stats = {0};
    lochan_status status;
    TRY_OR_DONE(columns_take_shape(worker, &shape, err));
    const char *instant = message_take_text(&worker->in);
    uint64_t writer_count = message_take_number(&worker->in);
    /* A bucket's new group must not get the id of one that was replaced. */
    if (table->exists && table->settings.is_non_blocking)
        TRY_OR_DONE(timeline_note_groups(table->storage, &worker->table->timeline, err));
    TRY_OR_DONE(take_files(worker, &rows.plan, err));
    TRY_OR_DONE(sections_unpack(worker, &rows, err));
    TRY_OR_DONE(tasks_place(table, &rows.plan, &tasks, err));
    renumber(&tasks, worker->number, writer_count);

    TRY_OR_DONE(base_format_init(&format, table, shape.table_schema, instant, worker->arena, err));
    format.kept = shape.kept;
    TRY_OR_DONE(drafts_name_folder(instant, worker->arena, &format.draft_folder, err));
    TRY_OR_DONE(tasks_run(&tasks, &rows.plan, &format, NULL, err));
    status = tasks_gather_stats(&tasks, &stats, err);
done:
    status = drafted_report(worker, status, format.draft_folder, &stats, err);
    buffer_release(&stats);
    write_tasks_release(&tasks);
    unpacked_release(&rows);
    return status;
}
