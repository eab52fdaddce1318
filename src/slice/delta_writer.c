#include "slice/delta_writer.h"

#include "base/memory.h"

/* A write token is three numbers: Spark's partition, stage and task attempt, or Flink's task,
 * parallelism and attempt. Neither can end one like this: Spark's first attempt is in its first
 * stage, and Flink's parallelism is at most 32768. */
static const char *const token_endings[DELTA_FOREIGN] = {
    [DELTA_OF_STORED_KEYS] = "-562426-0",
    [DELTA_OF_ANY_KEYS] = "-562427-0",
    [DELTA_ALL_ORDERED] = "-562428-0",
};

struct delta_writer {
    const struct base_format *format;
    struct write_stat *stat;
    struct row_counter *counter;
    struct arena arena;
    struct storage_writer *file;
    struct log_schemas *schemas;
    struct log_writer *log;
    struct parquet_input *inputs;
    struct column sequence_numbers;
};

const char *delta_file_name(struct arena *arena, const char *file_id, const char *instant,
                            unsigned task, enum delta_kind kind) {
    return arena_printf(arena, ".%s_%s.log.1_%u%s", file_id, instant, task, token_endings[kind]);
}

enum delta_kind delta_kind_of(const struct log_file *log) {
    size_t size = strlen(log->name), ending = strlen(token_endings[0]);
    for (enum delta_kind kind = 0; size > ending && kind < DELTA_FOREIGN; kind++)
        if (strcmp(log->name + size - ending, token_endings[kind]) == 0) return kind;
    return DELTA_FOREIGN;
}

lochan_status delta_writer_open(const struct base_format *format, struct write_stat *stat,
                                struct row_counter *counter, struct delta_writer **out,
                                lochan_error *err) {
    struct delta_writer *writer = *out = mem_alloc(sizeof *writer);
    if (!writer) return error_no_memory(err);
    *writer = (struct delta_writer){.format = format, .stat = stat, .counter = counter};
    const struct field *schema = format->schema;
    const char *path = base_format_path(format, stat->partition, stat->file_name, &writer->arena);
    writer->inputs = arena_alloc(&writer->arena, schema->child_count, sizeof *writer->inputs);
    if (!path || !writer->inputs) return error_no_memory(err);
    writer->inputs[META_COMMIT_TIME].constant = bytes_of(format->instant);
    writer->inputs[META_COMMIT_SEQNO].column = &writer->sequence_numbers;
    writer->inputs[META_PARTITION_PATH].constant = bytes_of(stat->partition);
    writer->inputs[META_FILE_NAME].constant = bytes_of(stat->file_id);
    TRY(column_init(&writer->sequence_numbers, &schema->children[META_COMMIT_SEQNO], err));

    struct log_write_options options = {.instant = format->instant,
                                        .schema = format->schema_json,
                                        .partition_path = stat->partition};
    TRY(log_schemas_open(&writer->schemas, err));
    TRY(storage_create(format->table->storage, path, &writer->file, err));
    return log_writer_open(writer->file, &options, writer->schemas, &writer->log, err);
}

void delta_writer_close(struct delta_writer *writer) {
    if (!writer) return;
    log_writer_close(writer->log);
    log_schemas_close(writer->schemas);
    storage_writer_close(writer->file);
    column_release(&writer->sequence_numbers);
    arena_release(&writer->arena);
    mem_free(writer);
}

lochan_status delta_writer_update(struct delta_writer *writer, const struct batch *rows,
                                  const struct column *keys, lochan_error *err) {
    TRY(row_counter_take(writer->counter, writer->format->instant, rows->row_count,
                         &writer->sequence_numbers, err));
    writer->inputs[META_RECORD_KEY].column = keys;
    for (size_t i = 0; i < rows->schema->child_count; i++)
        writer->inputs[META_COLUMN_COUNT + i].column = &rows->columns[i];
    writer->stat->updates += rows->row_count;
    return log_writer_append(writer->log, writer->inputs, NULL, rows->row_count, err);
}

lochan_status delta_writer_delete(struct delta_writer *writer, const struct column *keys,
                                  const struct column *ordering, lochan_error *err) {
    struct log_deletes deletes = {keys, &ordering, ordering != NULL};
    writer->stat->deletes += keys->length;
    /* hudi-rs refuses a block that has both ordered and unconditional deletes. */
    TRY(log_writer_finish(writer->log, err));
    return log_writer_delete(writer->log, &deletes, NULL, keys->length, err);
}

lochan_status delta_writer_finish(struct delta_writer *writer, lochan_error *err) {
    TRY(log_writer_finish(writer->log, err));
    writer->stat->rows = writer->stat->updates;
    writer->stat->size_bytes = storage_writer_size(writer->file);
    TRY(errand_wait(writer->format->announcing, err));
    return storage_finish(writer->file, err);
}
