#include "write/task.h"

#include <stdatomic.h>

#include "base/system.h"
#include "slice/delta_writer.h"
#include "table/budget.h"
#include "write/apply.h"
#include "write/delta.h"

struct task_runner {
    struct write_tasks *tasks;
    const struct write_plan *plan;
    const struct base_format *format;
    struct transaction *transaction;
    struct buffer likely_files; /* struct write_stat */
    uint64_t total_rows;
    _Atomic uint64_t done_rows;
};

/* The state of one running task. */
struct task_run {
    struct task_runner *runner;
    struct write_task *task;
    struct row_counter counter;
    struct insert_feed feed;
};

/* Adds the name of the next version of `file`, or if that is NULL of a new file group. */
static lochan_status name_file(struct write_task *task, const char *instant,
                               const struct file_plan *file, lochan_error *err) {
    const struct file_slice *previous = file ? &file->file : NULL;
    struct write_stat stat = {.partition = task->partition->path};
    if (previous) {
        stat.file_id = previous->file_id;
        /* For a log Hudi gives the commit itself. */
        if (!plan_file_is_vacant(file))
            stat.previous_instant = task->writes_log ? instant : previous->instant;
        stat.previous_file_name = task->writes_log ? NULL : previous->name;
    } else if (task->buckets) {
        TRY(bucket_new_file_id(&task->buckets->map, task->bucket, &task->arena, &stat.file_id,
                               err));
    } else {
        char uuid[UUID_TEXT_BYTES];
        TRY(system_uuid(uuid, err));
        stat.file_id = arena_printf(&task->arena, "%s-0", uuid);
        if (!stat.file_id) return error_no_memory(err);
    }
    stat.file_name = file && task->writes_log ? delta_file_name(&task->arena, stat.file_id, instant,
                                                                task->number, plan_delta_kind(file))
                                              : arena_printf(&task->arena, "%s_%u-0-0_%s.parquet",
                                                             stat.file_id, task->number, instant);
    if (!stat.file_name) return error_no_memory(err);
    buffer_append(&task->stats, &stat, sizeof stat);
    return buffer_status(&task->stats, err);
}

static lochan_status name_likely_files(struct task_runner *runner, lochan_error *err) {
    struct buffer *all = &runner->likely_files;
    for (size_t i = 0; i < runner->tasks->count; i++) {
        struct write_task *task = &runner->tasks->tasks[i];
        for (size_t file = 0; file < task->file_count; file++)
            TRY(name_file(task, runner->format->instant, task->files[file], err));
        if (task->file_count == 0) TRY(name_file(task, runner->format->instant, NULL, err));
        if (task->stats.data) buffer_append_bytes(all, buffer_bytes(&task->stats));
    }
    return buffer_status(all, err);
}

/* One announcement for all tasks costs one sync; only a task that overflows makes more. */
static lochan_status announce(void *argument, size_t unused, lochan_error *err) {
    (void)unused;
    const struct task_runner *runner = argument;
    const struct base_format *format = runner->format;
    const struct buffer *files = &runner->likely_files;
    if (runner->transaction) TRY(transaction_establish(runner->transaction, err));
    for (size_t i = 0; i < runner->tasks->partition_count; i++)
        TRY(bucket_map_save(&runner->tasks->buckets[i].map, format->table->storage, format->instant,
                            err));
    if (!files->size || !runner->transaction) return LOCHAN_OK;
    return transaction_announce(runner->transaction, BUFFER_ITEMS(files, struct write_stat),
                                BUFFER_COUNT(files, struct write_stat), err);
}

static lochan_status report_progress(struct task_runner *runner, uint64_t rows, lochan_error *err) {
    uint64_t done = atomic_fetch_add(&runner->done_rows, rows) + rows;
    return context_progress(runner->format->table->context, "writing", done, runner->total_rows,
                            err);
}

static uint64_t bucket_row_count(const struct write_task *task) {
    return task->buckets ? task->buckets->counts[task->bucket] : 0;
}

static lochan_status fill_bucket(struct task_run *run, struct base_writer *writer,
                                 lochan_error *err) {
    TRY(bucket_rows_write(run->task->buckets, run->task->bucket, writer, err));
    return report_progress(run->runner, bucket_row_count(run->task), err);
}

static lochan_status fill_file(struct task_run *run, struct base_writer *writer, bool is_new,
                               lochan_error *err) {
    uint64_t full_bytes = full_file_bytes(run->runner->format->table->settings.target_file_bytes);
    uint64_t target_bytes = run->runner->format->table->settings.target_file_bytes;
    /* A new file takes a row however small the target is, or the task would never end. */
    for (bool must_take = is_new; run->feed.rows_left; must_take = false) {
        uint64_t size = base_writer_size_bytes(writer), rows_before = run->feed.rows_left;
        if (size >= full_bytes && !must_take) break;
        TRY(insert_feed_step(&run->feed, target_bytes - MIN(size, target_bytes), writer, err));
        TRY(report_progress(run->runner, rows_before - run->feed.rows_left, err));
    }
    return LOCHAN_OK;
}

static lochan_status write_by_position(struct task_run *run, const struct file_plan *file,
                                       struct write_stat *stat, lochan_error *err) {
    struct task_runner *runner = run->runner;
    struct base_writer *writer = NULL;
    lochan_status status;
    TRY_OR_DONE(base_writer_open(runner->format, stat->partition, stat->file_name,
                                 file ? &file->file : NULL, &run->counter, &writer, err));
    if (file)
        TRY_OR_DONE(apply_edits(runner->plan, run->task->partition, file,
                                budget_of_lane(runner->format->table, SHARE_REPLACEMENTS), writer,
                                err));
    TRY_OR_DONE(run->task->buckets ? fill_bucket(run, writer, err)
                                   : fill_file(run, writer, !file, err));
    status = base_writer_finish(writer, stat, err);
done:
    base_writer_close(writer);
    return status;
}

/* `file` is NULL for a new file group. */
static lochan_status write_file(struct task_run *run, const struct file_plan *file,
                                struct write_stat *stat, lochan_error *err) {
    struct task_runner *runner = run->runner;
    struct delta delta = {runner->plan,   run->task->partition, file,
                          runner->format, &run->counter,        stat};
    double start = system_seconds();
    if (file && run->task->writes_log)
        TRY(delta_write_log(&delta, err));
    else if (file && (file->file.log_count || file->by_key))
        TRY(delta_write_base(&delta, err));
    else
        TRY(write_by_position(run, file, stat, err));
    stat->milliseconds = (uint64_t)((system_seconds() - start) * 1000);
    return file ? report_progress(runner, file->edits.count, err) : LOCHAN_OK;
}

static lochan_status write_files(struct task_run *run, lochan_error *err) {
    struct write_task *task = run->task;
    if (task->buckets)
        return write_file(run, task->file_count ? *task->files : NULL,
                          BUFFER_ITEMS(&task->stats, struct write_stat), err);
    size_t written = 0;
    for (size_t i = 0; i < task->file_count || run->feed.rows_left; i++) {
        const struct file_plan *file = i < task->file_count ? task->files[i] : NULL;
        if (file && file->edits.count == 0 && run->feed.rows_left == 0) continue;
        bool announced = i < BUFFER_COUNT(&task->stats, struct write_stat);
        if (!announced) TRY(name_file(task, run->runner->format->instant, NULL, err));
        struct write_stat *stats = BUFFER_ITEMS(&task->stats, struct write_stat);
        if (!announced && run->runner->transaction) {
            TRY(errand_wait(run->runner->format->announcing, err));
            TRY(transaction_announce(run->runner->transaction, &stats[i], 1, err));
        }
        TRY(write_file(run, file, &stats[i], err));
        stats[written++] = stats[i];
    }
    task->stats.size = written * sizeof(struct write_stat);
    return LOCHAN_OK;
}

static lochan_status run_task(void *argument, size_t index, lochan_error *err) {
    struct task_runner *runner = argument;
    struct write_task *task = &runner->tasks->tasks[index];
    struct task_run run = {.runner = runner, .task = task, .counter = {.task = task->number}};
    lochan_status status =
        task->inserts.row_count
            ? insert_feed_init(&run.feed, runner->plan->staged, task->partition, task->inserts, err)
            : LOCHAN_OK;
    if (status == LOCHAN_OK) status = write_files(&run, err);
    insert_feed_release(&run.feed);
    return status;
}

static uint64_t weigh_task(void *argument, size_t index) {
    const struct task_runner *runner = argument;
    const struct write_task *task = &runner->tasks->tasks[index];
    uint64_t heaviest = 0;
    for (size_t i = 0; i < task->file_count; i++) {
        const struct file_plan *file = task->files[i];
        uint64_t weight =
            budget_weigh_rows(staged_bytes(task->partition->edited, file->edits.count)) +
            (task->writes_log ? 0 : budget_weigh_slice(&file->file));
        heaviest = MAX(heaviest, weight);
    }
    uint64_t new_rows = task->inserts.row_count + bucket_row_count(task);
    return heaviest +
           (new_rows ? budget_weigh_rows(0) + staged_bytes(task->partition->staged, new_rows) : 0);
}

/* Remote storage shows no file before it is finished, so there the tasks need not wait to start. */
static lochan_status announce_and_run(struct task_runner *runner, lochan_error *err) {
    const struct table *table = runner->format->table;
    struct errand *announcing = runner->format->announcing;
    bool overlaps = storage_is_remote(table->storage);
    errand_start(announcing, announce, runner, overlaps);
    if (!overlaps) TRY(errand_wait(announcing, err));
    lochan_status status =
        budget_run(table, runner->tasks->count, run_task, weigh_task, runner, err);
    TRY(errand_wait(announcing, err));
    return status;
}

lochan_status tasks_run(struct write_tasks *tasks, const struct write_plan *plan,
                        const struct base_format *format, struct transaction *transaction,
                        lochan_error *err) {
    struct errand announcing;
    struct base_format announced = *format;
    announced.announcing = &announcing;
    struct task_runner runner = {
        .tasks = tasks, .plan = plan, .format = &announced, .transaction = transaction};
    for (const struct write_task *task = tasks->tasks; task < tasks->tasks + tasks->count; task++) {
        runner.total_rows += task->inserts.row_count;
        runner.total_rows += bucket_row_count(task);
        for (size_t i = 0; i < task->file_count; i++)
            runner.total_rows += task->files[i]->edits.count;
    }
    lochan_status status = name_likely_files(&runner, err);
    if (status == LOCHAN_OK) status = announce_and_run(&runner, err);
    buffer_release(&runner.likely_files);
    return status;
}

lochan_status tasks_gather_stats(const struct write_tasks *tasks, struct buffer *out,
                                 lochan_error *err) {
    for (size_t i = 0; i < tasks->count; i++)
        buffer_append_bytes(out, buffer_bytes(&tasks->tasks[i].stats));
    return buffer_status(out, err);
}
