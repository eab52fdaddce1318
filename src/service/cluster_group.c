#include "service/cluster_group.h"

#include "base/limits.h"
#include "column/scatter.h"
#include "column/sorter.h"
#include "slice/slice_reader.h"

/* Takes the rows of a group's slices, a batch at a time. */
typedef lochan_status row_taker(void *argument, const struct batch *rows, lochan_error *err);

static const struct file_slice *slices_of(const struct plan_run *run,
                                          const struct cluster_group *group) {
    return BUFFER_ITEMS(&run->inputs, struct file_slice) + group->first_input;
}

static lochan_status read_group(struct plan_run *run, const struct cluster_group *group,
                                row_taker *take, void *argument, lochan_error *err) {
    const struct field *schema = run->format.schema;
    struct arena scratch = {0};
    struct batch rows = {0};
    struct slice_reader *reader = NULL;
    size_t *columns = arena_alloc(&scratch, schema->child_count, sizeof *columns);
    if (!columns) return error_no_memory(err);
    for (size_t i = 0; i < schema->child_count; i++) columns[i] = i;
    struct slice_projection all_columns = {.columns = columns, .column_count = schema->child_count};
    lochan_status status;
    TRY_OR_DONE(batch_init(&rows, schema, err));
    for (size_t i = 0; i < group->input_count; i++) {
        struct slice_source source = {.table = run->table,
                                      .slice = &slices_of(run, group)[i],
                                      .schema = schema,
                                      .memory_bytes = plan_run_task_memory(run)};
        TRY_OR_DONE(slice_reader_open(&source, &all_columns, &reader, err));
        do {
            TRY_OR_DONE(slice_reader_next(reader, &rows, err));
            if (rows.row_count) TRY_OR_DONE(take(argument, &rows, err));
        } while (rows.row_count);
        slice_reader_close(reader);
        reader = NULL;
        TRY_OR_DONE(plan_run_advance(run, err));
    }
done:
    slice_reader_close(reader);
    batch_release(&rows);
    arena_release(&scratch);
    return status;
}

/* ---- Writing files ---- */

struct group_writer {
    struct plan_run *run;
    struct row_counter counter;
    struct batch sorted_rows, some_rows;
    struct sorter *sorter; /* NULL if the rows keep their order */
    struct base_writer *file;
    struct write_stat stat;
    bool fills_bucket; /* `stat` names the one file, which is announced and takes every row */
};

static lochan_status start_file(struct group_writer *writer, lochan_error *err) {
    struct plan_run *run = writer->run;
    struct write_stat *stat = &writer->stat;
    if (!writer->fills_bucket) {
        TRY(plan_run_name_file(run, stat->partition, NULL, writer->counter.task, stat, err));
        TRY(transaction_announce(run->transaction, stat, 1, err));
    }
    return base_writer_open(&run->format, stat->partition, stat->file_name, NULL, &writer->counter,
                            &writer->file, err);
}

static lochan_status finish_file(struct group_writer *writer, lochan_error *err) {
    TRY(base_writer_finish(writer->file, &writer->stat, err));
    base_writer_close(writer->file);
    writer->file = NULL;
    return plan_run_add_stat(writer->run, &writer->stat, err);
}

/* Takes no more rows at a time than fit the file even if they do not compress. */
static lochan_status write_rows(struct group_writer *writer, const struct batch *rows,
                                lochan_error *err) {
    uint64_t target_bytes =
        writer->fills_bucket ? UINT64_MAX : clustered_file_bytes(&writer->run->table->settings);
    uint64_t row_bytes = 1 + batch_size_bytes(rows) / rows->row_count;
    for (size_t done = 0, count; done < rows->row_count; done += count) {
        if (!writer->file) TRY(start_file(writer, err));
        uint64_t room = target_bytes - MIN(base_writer_size_bytes(writer->file), target_bytes);
        count = (size_t)MIN(MAX(room / row_bytes, 1), rows->row_count - done);
        batch_clear(&writer->some_rows);
        if (count < rows->row_count) batch_append_range(&writer->some_rows, rows, done, count);
        TRY(batch_status(&writer->some_rows, err));
        TRY(base_writer_append_stored(writer->file,
                                      count < rows->row_count ? &writer->some_rows : rows, err));
        if (base_writer_size_bytes(writer->file) >= full_file_bytes(target_bytes))
            TRY(finish_file(writer, err));
    }
    return LOCHAN_OK;
}

static lochan_status writer_start(struct group_writer *writer, const struct cluster_group *group,
                                  lochan_error *err) {
    const struct field *schema = writer->run->format.schema;
    TRY(batch_init(&writer->sorted_rows, schema, err));
    TRY(batch_init(&writer->some_rows, schema, err));
    if (!group->sort_column_count) return LOCHAN_OK;
    return sorter_open(schema, group->sort_columns, group->sort_column_count,
                       plan_run_task_memory(writer->run), &writer->sorter, err);
}

static lochan_status writer_take(void *argument, const struct batch *rows, lochan_error *err) {
    struct group_writer *writer = argument;
    return writer->sorter ? sorter_add(writer->sorter, rows, err) : write_rows(writer, rows, err);
}

static lochan_status writer_finish(struct group_writer *writer, lochan_error *err) {
    while (writer->sorter) {
        TRY(sorter_next(writer->sorter, &writer->sorted_rows, err));
        if (writer->sorted_rows.row_count == 0) break;
        TRY(write_rows(writer, &writer->sorted_rows, err));
    }
    return writer->file ? finish_file(writer, err) : LOCHAN_OK;
}

static void writer_release(struct group_writer *writer) {
    base_writer_close(writer->file);
    sorter_close(writer->sorter);
    batch_release(&writer->sorted_rows);
    batch_release(&writer->some_rows);
}

static lochan_status write_by_size(struct plan_run *run, const struct cluster_group *group,
                                   size_t task, lochan_error *err) {
    struct group_writer writer = {.run = run,
                                  .counter.task = (unsigned)task,
                                  .stat.partition = slices_of(run, group)->partition};
    lochan_status status;
    TRY_OR_DONE(writer_start(&writer, group, err));
    TRY_OR_DONE(read_group(run, group, writer_take, &writer, err));
    status = writer_finish(&writer, err);
done:
    writer_release(&writer);
    return status;
}

/* ---- Into buckets ---- */

/* The share of a task's memory for the rows being dealt, and again for those that have been. */
enum { DEALING_MEMORY_DIVISOR = 4 };

struct dealer {
    struct plan_run *run;
    const struct cluster_group *group;
    size_t task;
    struct scatter scatter;
    struct buffer buckets; /* uint32_t: of each row of a batch; in the end, of each file */
    struct buffer files;   /* struct write_stat */
};

static lochan_status deal_rows(void *argument, const struct batch *rows, lochan_error *err) {
    struct dealer *dealer = argument;
    const struct bucket_map *map = dealer->group->buckets;
    buffer_clear(&dealer->buckets);
    uint32_t *buckets = buffer_extend(&dealer->buckets, rows->row_count * sizeof *buckets);
    if (!buckets) return error_no_memory(err);
    for (size_t row = 0; row < rows->row_count; row++) {
        struct bytes key = column_bytes(&rows->columns[META_RECORD_KEY], row);
        buckets[row] = bucket_of_key(map, key);
        if (map->file_of[buckets[row]] != dealer->task)
            return error_set(err, LOCHAN_REFUSED,
                             "the key '%.*s' is not stored in its bucket; run `lochan reindex`",
                             BYTES_QUOTED(key));
    }
    TRY(scatter_add(&dealer->scatter, rows, buckets, err));
    uint64_t budget_bytes = plan_run_task_memory(dealer->run) / DEALING_MEMORY_DIVISOR;
    if (dealer->scatter.held_bytes < MIN(budget_bytes, LIMIT_COLUMN_OFFSET / 2)) return LOCHAN_OK;
    return scatter_flush(&dealer->scatter, err);
}

static lochan_status announce_buckets(struct dealer *dealer, lochan_error *err) {
    struct plan_run *run = dealer->run;
    const struct bucket_map *map = dealer->group->buckets;
    buffer_clear(&dealer->buckets);
    for (uint32_t bucket = 0; bucket < map->count; bucket++) {
        if (!dealer->scatter.bins[bucket].chunks.size) continue;
        const char *file_id;
        pthread_mutex_lock(&run->mutex);
        lochan_status status = bucket_new_file_id(map, bucket, &run->arena, &file_id, err);
        pthread_mutex_unlock(&run->mutex);
        TRY(status);
        struct write_stat *file = buffer_extend(&dealer->files, sizeof *file);
        buffer_append(&dealer->buckets, &bucket, sizeof bucket);
        if (!file || dealer->buckets.failed) return error_no_memory(err);
        TRY(plan_run_name_file(run, slices_of(run, dealer->group)->partition, file_id, dealer->task,
                               file, err));
    }
    return transaction_announce(run->transaction, BUFFER_ITEMS(&dealer->files, struct write_stat),
                                BUFFER_COUNT(&dealer->files, struct write_stat), err);
}

static lochan_status write_bucket(void *argument, size_t file, lochan_error *err) {
    const struct dealer *dealer = argument;
    const struct scatter *scatter = &dealer->scatter;
    const struct buffer *chunks =
        &scatter->bins[BUFFER_ITEMS(&dealer->buckets, uint32_t)[file]].chunks;
    struct group_writer writer = {.run = dealer->run,
                                  .stat = BUFFER_ITEMS(&dealer->files, struct write_stat)[file],
                                  .fills_bucket = true};
    struct batch_view view = {0};
    lochan_status status;
    TRY_OR_DONE(writer_start(&writer, dealer->group, err));
    for (size_t i = 0; i < BUFFER_COUNT(chunks, struct stored_batch); i++) {
        TRY_OR_DONE(batch_store_get(scatter->store, &BUFFER_ITEMS(chunks, struct stored_batch)[i],
                                    scatter->schema, &view, err));
        TRY_OR_DONE(writer_take(&writer, &view.batch, err));
    }
    status = writer_finish(&writer, err);
done:
    writer_release(&writer);
    batch_view_release(&view);
    return status;
}

static lochan_status write_by_bucket(struct plan_run *run, const struct cluster_group *group,
                                     size_t task, lochan_error *err) {
    struct dealer dealer = {.run = run, .group = group, .task = task};
    struct batch_store *store = NULL;
    lochan_status status;
    TRY_OR_DONE(batch_store_open(plan_run_task_memory(run) / DEALING_MEMORY_DIVISOR, &store, err));
    TRY_OR_DONE(
        scatter_init(&dealer.scatter, run->format.schema, group->buckets->count, store, err));
    TRY_OR_DONE(read_group(run, group, deal_rows, &dealer, err));
    TRY_OR_DONE(scatter_flush(&dealer.scatter, err));
    TRY_OR_DONE(announce_buckets(&dealer, err));
    status = pool_run(run->table->context->pool, BUFFER_COUNT(&dealer.files, struct write_stat),
                      write_bucket, &dealer, err);
done:
    scatter_release(&dealer.scatter);
    batch_store_close(store);
    buffer_release(&dealer.buckets);
    buffer_release(&dealer.files);
    return status;
}

struct group_tasks {
    struct plan_run *run;
    const struct cluster_group *groups;
};

static lochan_status write_group(void *argument, size_t task, lochan_error *err) {
    const struct group_tasks *tasks = argument;
    const struct cluster_group *group = &tasks->groups[task];
    if (!group->input_count) return LOCHAN_OK;
    return (group->buckets ? write_by_bucket : write_by_size)(tasks->run, group, task, err);
}

static uint64_t weigh_group(void *argument, size_t task) {
    enum { DECODING_GROWTH = 8 };
    const struct group_tasks *tasks = argument;
    const struct cluster_group *group = &tasks->groups[task];
    uint64_t weight = 0;
    for (size_t i = 0; i < group->input_count; i++)
        weight += slices_of(tasks->run, group)[i].size_bytes * DECODING_GROWTH +
                  budget_weigh_slice(&slices_of(tasks->run, group)[i]);
    return weight;
}

lochan_status cluster_groups_write(struct plan_run *run, const struct cluster_group *groups,
                                   size_t count, lochan_error *err) {
    return budget_run(run->table, count, write_group, weigh_group,
                      &(struct group_tasks){run, groups}, err);
}
