#include "service/cluster_group.h"

#include "column/sorter.h"
#include "slice/slice_reader.h"

struct group_writer {
    struct plan_run *run;
    const char *partition;
    struct row_counter counter;
    struct arena arena;
    struct batch rows, some_rows;
    struct sorter *sorter; /* NULL if the rows keep their order */
    struct base_writer *file;
    struct write_stat stat;
};

static lochan_status start_file(struct group_writer *writer, lochan_error *err) {
    struct plan_run *run = writer->run;
    TRY(plan_run_name_file(run, writer->partition, NULL, writer->counter.task, &writer->stat, err));
    TRY(transaction_announce(run->transaction, &writer->stat, 1, err));
    return base_writer_open(&run->format, writer->partition, writer->stat.file_name, NULL,
                            &writer->counter, &writer->file, err);
}

static lochan_status finish_file(struct group_writer *writer, lochan_error *err) {
    TRY(base_writer_finish(writer->file, &writer->stat, err));
    base_writer_close(writer->file);
    writer->file = NULL;
    return plan_run_add_stat(writer->run, &writer->stat, err);
}

/* Takes no more rows at a time than fit the file even if they do not compress. */
static lochan_status write_rows(struct group_writer *writer, lochan_error *err) {
    const struct batch *rows = &writer->rows;
    uint64_t target_bytes = clustered_file_bytes(&writer->run->table->settings);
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

static lochan_status read_slice(struct group_writer *writer, const struct file_slice *slice,
                                const struct slice_projection *all_columns, lochan_error *err) {
    struct plan_run *run = writer->run;
    struct slice_source source = {.table = run->table,
                                  .slice = slice,
                                  .schema = run->format.schema,
                                  .memory_bytes = plan_run_task_memory(run)};
    struct slice_reader *reader = NULL;
    lochan_status status;
    TRY_OR_DONE(slice_reader_open(&source, all_columns, &reader, err));
    for (;;) {
        TRY_OR_DONE(slice_reader_next(reader, &writer->rows, err));
        if (writer->rows.row_count == 0) break;
        TRY_OR_DONE(writer->sorter ? sorter_add(writer->sorter, &writer->rows, err)
                                   : write_rows(writer, err));
    }
    status = plan_run_advance(run, err);
done:
    slice_reader_close(reader);
    return status;
}

static lochan_status write_group(struct group_writer *writer, const struct cluster_group *group,
                                 const struct file_slice *slices, lochan_error *err) {
    const struct field *schema = writer->run->format.schema;
    size_t *columns = arena_alloc(&writer->arena, schema->child_count, sizeof *columns);
    if (!columns) return error_no_memory(err);
    for (size_t i = 0; i < schema->child_count; i++) columns[i] = i;
    TRY(batch_init(&writer->rows, schema, err));
    TRY(batch_init(&writer->some_rows, schema, err));
    if (group->sort_column_count)
        TRY(sorter_open(schema, group->sort_columns, group->sort_column_count,
                        plan_run_task_memory(writer->run), &writer->sorter, err));

    struct slice_projection all_columns = {.columns = columns, .column_count = schema->child_count};
    for (size_t i = 0; i < group->input_count; i++)
        TRY(read_slice(writer, &slices[i], &all_columns, err));
    while (writer->sorter) {
        TRY(sorter_next(writer->sorter, &writer->rows, err));
        if (writer->rows.row_count == 0) break;
        TRY(write_rows(writer, err));
    }
    return writer->file ? finish_file(writer, err) : LOCHAN_OK;
}

lochan_status cluster_group_write(struct plan_run *run, const struct cluster_group *group,
                                  size_t task, lochan_error *err) {
    const struct file_slice *slices =
        BUFFER_ITEMS(&run->inputs, struct file_slice) + group->first_input;
    struct group_writer writer = {
        .run = run, .partition = slices->partition, .counter.task = (unsigned)task};
    lochan_status status = write_group(&writer, group, slices, err);
    base_writer_close(writer.file);
    sorter_close(writer.sorter);
    batch_release(&writer.rows);
    batch_release(&writer.some_rows);
    arena_release(&writer.arena);
    return status;
}
