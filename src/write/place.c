/* Cutting a plan into tasks. */
#include <stdlib.h>

#include "base/memory.h"
#include "table/budget.h"
#include "write/task.h"

static struct write_task *add_task(struct write_tasks *tasks,
                                   const struct partition_plan *partition, size_t most_files) {
    struct write_task *task = &tasks->tasks[tasks->count++];
    task->partition = partition;
    task->files = mem_calloc(most_files, sizeof(const struct file_plan *));
    return task->files ? task : NULL;
}

static void add_file(struct write_task *task, const struct file_plan *file) {
    task->files[task->file_count++] = file;
    task->cost += file->file.size_bytes;
}

/* Files that change anyway cost least to fill; after them, the smallest. */
static int compare_for_filling(const void *left, const void *right) {
    const struct file_plan *a = *(const struct file_plan *const *)left,
                           *b = *(const struct file_plan *const *)right;
    if (plan_changes_file(a) != plan_changes_file(b)) return plan_changes_file(a) ? -1 : 1;
    return a->file.size_bytes != b->file.size_bytes
               ? ORDER_OF(a->file.size_bytes, b->file.size_bytes)
               : ORDER_OF(a, b);
}

size_t place_choose_small_files(const struct table *table, const struct partition_plan *partition,
                                uint64_t new_bytes, const struct file_plan **out) {
    size_t small_count = 0, count = 0;
    for (const struct file_plan *file = partition->files;
         file < partition->files + partition->file_count; file++)
        if (plan_can_fill(table, file, plan_changes_file(file) && !file->needs_base))
            out[small_count++] = file;
    qsort((void *)out, small_count, sizeof(const struct file_plan *), compare_for_filling);
    for (uint64_t room = 0; room < new_bytes && count < small_count; count++)
        room += full_file_bytes(table->settings.target_file_bytes) - out[count]->file.size_bytes;
    return count;
}

static void choose_small_files(const struct table *table, struct write_task *task) {
    uint64_t new_bytes = staged_bytes(task->partition->staged, task->inserts.row_count);
    size_t count = place_choose_small_files(table, task->partition, new_bytes, task->files);
    for (size_t i = 0; i < count; i++) add_file(task, task->files[i]);
}

static bool has_file(const struct write_task *task, const struct file_plan *file) {
    for (size_t i = 0; task && i < task->file_count; i++)
        if (task->files[i] == file) return true;
    return false;
}

static lochan_status place_edits(const struct table *table, const struct partition_plan *partition,
                                 const struct file_plan *file, struct write_tasks *tasks,
                                 lochan_error *err) {
    if (file->edits.count == 0) return LOCHAN_OK;
    struct write_task *task = add_task(tasks, partition, 1);
    if (!task) return error_no_memory(err);
    task->writes_log = table->layout.table_type == TABLE_MERGE_ON_READ && !file->needs_base;
    add_file(task, file);
    return LOCHAN_OK;
}

/* One task keeps only some of the threads busy, so a load of few partitions is shared out. But each
 * share ends in a file that is not full, so it must be large. */
static size_t count_shares(const struct table *table, const struct write_plan *plan,
                           const struct partition_plan *partition) {
    if (!partition->new_row_count) return 0;
    uint64_t least_bytes =
        MAX(table->settings.memory_bytes, LEAST_SHARE_FILES * table->settings.target_file_bytes);
    uint64_t most = staged_bytes(partition->staged, partition->new_row_count) / least_bytes;
    return (size_t)MAX(MIN(most, budget_lanes(table) / plan->staged->partition_count), 1);
}

/* Takes from the front of `rest` whole pieces with about `wanted` new rows. */
static struct insert_share split_share(const struct partition_plan *partition,
                                       struct insert_share *rest, uint64_t wanted) {
    struct insert_share share = {.first = rest->first};
    for (; share.row_count < wanted; rest->first++)
        for (size_t row = 0; row < rest->first->row_count; row++)
            share.row_count += bit_get(partition->inserts, rest->first->first_row + row);
    rest->row_count -= share.row_count;
    return share;
}

static lochan_status place_partition(const struct table *table, size_t share_count,
                                     const struct partition_plan *partition,
                                     struct write_tasks *tasks, lochan_error *err) {
    struct write_task *inserting = NULL;
    struct insert_share rest = {share_count ? partition->staged->pieces : NULL,
                                partition->new_row_count};
    for (; rest.row_count; share_count--) {
        struct write_task *task = add_task(tasks, partition, partition->file_count);
        if (!task) return error_no_memory(err);
        task->inserts = rest;
        if (share_count > 1)
            task->inserts = split_share(partition, &rest, MAX(rest.row_count / share_count, 1));
        else
            rest.row_count = 0;
        task->cost = staged_bytes(partition->staged, task->inserts.row_count);
        if (!inserting) choose_small_files(table, inserting = task);
    }
    for (const struct file_plan *file = partition->files;
         file < partition->files + partition->file_count; file++)
        if (!has_file(inserting, file)) TRY(place_edits(table, partition, file, tasks, err));
    return LOCHAN_OK;
}

/* ---- Buckets ---- */

/* `file` has no logs: on a merge-on-read table, the new keys of a group are among its edits. */
static lochan_status place_bucket(const struct bucket_rows *rows, uint32_t bucket,
                                  const struct file_plan *file, struct write_tasks *tasks,
                                  lochan_error *err) {
    const struct staged_partition *staged = rows->partition->staged;
    struct write_task *task = add_task(tasks, rows->partition, 1);
    if (!task) return error_no_memory(err);
    task->buckets = rows;
    task->bucket = bucket;
    task->cost = staged->row_bytes / staged->row_count * rows->counts[bucket];
    if (file) add_file(task, file);
    return LOCHAN_OK;
}

static lochan_status place_buckets(const struct table *table, const struct bucket_rows *rows,
                                   struct write_tasks *tasks, lochan_error *err) {
    for (uint32_t bucket = 0; bucket < rows->map.count; bucket++) {
        uint32_t number = rows->map.file_of[bucket];
        const struct file_plan *file =
            number == BUCKET_EMPTY ? NULL : &rows->partition->files[number];
        if (rows->counts[bucket])
            TRY(place_bucket(rows, bucket, file, tasks, err));
        else if (file)
            TRY(place_edits(table, rows->partition, file, tasks, err));
    }
    return LOCHAN_OK;
}

struct sorting {
    const struct table *table;
    const struct write_plan *plan;
    struct bucket_rows *buckets;
};

static lochan_status sort_partition(void *argument, size_t index, lochan_error *err) {
    const struct sorting *sorting = argument;
    return bucket_rows_sort(sorting->table, sorting->plan, &sorting->plan->partitions[index],
                            &sorting->buckets[index], err);
}

static uint64_t weigh_partition(void *argument, size_t index) {
    const struct sorting *sorting = argument;
    const struct partition_plan *partition = &sorting->plan->partitions[index];
    return partition->new_row_count
               ? budget_weigh_rows(staged_bytes(partition->staged, partition->new_row_count))
               : 0;
}

static lochan_status sort_into_buckets(const struct table *table, const struct write_plan *plan,
                                       struct write_tasks *out, lochan_error *err) {
    out->buckets = mem_calloc(plan->partition_count, sizeof *out->buckets);
    if (!out->buckets) return error_no_memory(err);
    out->partition_count = plan->partition_count;
    return budget_run(table, plan->partition_count, sort_partition, weigh_partition,
                      &(struct sorting){table, plan, out->buckets}, err);
}

/* ---- All partitions ---- */

static int compare_costs(const void *a, const void *b) {
    return ORDER_OF(((const struct write_task *)b)->cost, ((const struct write_task *)a)->cost);
}

lochan_status tasks_place(const struct table *table, const struct write_plan *plan,
                          struct write_tasks *out, lochan_error *err) {
    if (index_kind_has_buckets(table->settings.index))
        TRY(sort_into_buckets(table, plan, out, err));
    size_t most_tasks = 0;
    for (size_t i = 0; i < plan->partition_count; i++) {
        const struct partition_plan *partition = &plan->partitions[i];
        most_tasks +=
            partition->file_count +
            MIN(partition->new_row_count,
                out->buckets ? out->buckets[i].map.count : count_shares(table, plan, partition));
    }
    out->tasks = mem_calloc(most_tasks, sizeof *out->tasks);
    if (!out->tasks) return error_no_memory(err);
    for (size_t i = 0; i < plan->partition_count; i++)
        TRY(out->buckets && out->buckets[i].map.count
                ? place_buckets(table, &out->buckets[i], out, err)
                : place_partition(table, count_shares(table, plan, &plan->partitions[i]),
                                  &plan->partitions[i], out, err));
    for (size_t i = 0; i < out->count; i++) out->tasks[i].number = (unsigned)i;
    qsort(out->tasks, out->count, sizeof *out->tasks, compare_costs);
    return LOCHAN_OK;
}

void write_tasks_release(struct write_tasks *tasks) {
    for (size_t i = 0; i < tasks->count; i++) {
        mem_free((void *)tasks->tasks[i].files);
        arena_release(&tasks->tasks[i].arena);
        buffer_release(&tasks->tasks[i].stats);
    }
    mem_free(tasks->tasks);
    for (size_t i = 0; i < tasks->partition_count; i++) bucket_rows_release(&tasks->buckets[i]);
    mem_free(tasks->buckets);
}
