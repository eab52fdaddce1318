/* Drives the log reader and writer for tests/e2e/test_logs.py, and times them.
 *
 *   log_copy FOLDER LOG BLOCK_BYTES [COLUMN...]
 *
 * Writes the records of block N of LOG to FOLDER/N.parquet. With no COLUMN it also writes them all
 * to the log FOLDER/copy, in blocks of BLOCK_BYTES, with deletes made unconditional. It prints the
 * processor seconds that decoding and encoding took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "format/log/writer.h"

static lochan_error error;

struct job {
    struct arena arena;
    struct storage *folder;
    struct log_reader *reader;
    struct log_schemas *schemas;
    struct field wanted;
    struct storage_writer *copy;
    size_t block_bytes;
    clock_t decoding, encoding;
};

static lochan_status copy_batch(const struct log_block *block, const struct batch *batch,
                                const struct parquet_input *inputs, struct log_writer *log) {
    if (block->type != LOG_BLOCK_DELETE)
        return log_writer_append(log, inputs, NULL, batch->row_count, &error);
    struct log_deletes deletes = {.keys = batch->columns};
    return log_writer_delete(log, &deletes, NULL, batch->row_count, &error);
}

static lochan_status copy_rows(struct job *job, const struct log_block *block,
                               struct row_source *source, struct parquet_writer *parquet,
                               struct log_writer *log) {
    struct row_cursor cursor = {.source = source};
    struct batch batch;
    size_t count = source->schema->child_count;
    struct parquet_input *inputs = arena_alloc(&job->arena, count, sizeof *inputs);
    if (!inputs) return error_no_memory(&error);
    lochan_status status;
    TRY_OR_DONE(batch_init(&batch, source->schema, &error));
    for (size_t i = 0; i < count; i++) inputs[i].column = &batch.columns[i];
    do {
        clock_t start = clock();
        TRY_OR_DONE(row_cursor_next(&cursor, &batch, &error));
        clock_t decoded = clock();
        if (log) TRY_OR_DONE(copy_batch(block, &batch, inputs, log));
        job->decoding += decoded - start;
        job->encoding += clock() - decoded;
        TRY_OR_DONE(parquet_writer_append(parquet, inputs, 0, batch.row_count, &error));
    } while (batch.row_count);
done:
    row_part_close(cursor.part);
    batch_release(&batch);
    return status;
}

static lochan_status copy_block(struct job *job, size_t index) {
    const struct log_block *block = log_block_at(job->reader, index);
    struct row_source *source = NULL;
    struct storage_writer *file = NULL;
    struct parquet_writer *parquet = NULL;
    struct log_writer *log = NULL;
    struct log_write_options options = {block->instant, block->schema, "", job->block_bytes};
    char name[32];
    (void)snprintf(name, sizeof name, "%zu.parquet", index);
    lochan_status status;
    TRY_OR_DONE(block->type == LOG_BLOCK_DELETE
                    ? log_block_deletes(job->reader, block, NULL, &source, &error)
                    : log_block_rows(job->reader, block, job->schemas,
                                     job->copy ? NULL : &job->wanted, &source, &error));
    TRY_OR_DONE(storage_create(job->folder, name, &file, &error));
    TRY_OR_DONE(parquet_writer_open(file, source->schema, &(struct parquet_write_options){0}, NULL,
                                    &parquet, &error));
    if (job->copy && block->type != LOG_BLOCK_PARQUET)
        TRY_OR_DONE(log_writer_open(job->copy, &options, job->schemas, &log, &error));
    TRY_OR_DONE(copy_rows(job, block, source, parquet, log));
    if (log) TRY_OR_DONE(log_writer_finish(log, &error));
    TRY_OR_DONE(parquet_writer_finish(parquet, NULL, 0, &error));
    status = storage_finish(file, &error);
done:
    log_writer_close(log);
    parquet_writer_close(parquet);
    storage_writer_close(file);
    row_source_close(source);
    return status;
}

static lochan_status run(struct job *job, char **arguments, size_t column_count) {
    struct field *columns = arena_alloc(&job->arena, column_count, sizeof *columns);
    if (!columns) return error_no_memory(&error);
    for (size_t i = 0; i < column_count; i++) columns[i].name = arguments[3 + i];
    job->wanted = (struct field){.child_count = column_count, .children = columns};
    job->block_bytes = strtoull(arguments[2], NULL, 10);
    struct storage_reader *file;
    TRY(storage_open(arguments[0], &job->folder, &error));
    TRY(storage_open_local_reader(arguments[1], &file, &error));
    TRY(log_open(file, &job->reader, &error));
    TRY(log_schemas_open(&job->schemas, &error));
    if (column_count == 0) TRY(storage_create(job->folder, "copy", &job->copy, &error));
    for (size_t i = 0; i < log_block_count(job->reader); i++)
        if (log_block_at(job->reader, i)->type != LOG_BLOCK_ROLLBACK) TRY(copy_block(job, i));
    printf("%.4f %.4f\n", (double)job->decoding / CLOCKS_PER_SEC,
           (double)job->encoding / CLOCKS_PER_SEC);
    return job->copy ? storage_finish(job->copy, &error) : LOCHAN_OK;
}

int main(int count, char **arguments) {
    if (count < 4) return 2;
    struct job job = {0};
    lochan_status status = run(&job, arguments + 1, (size_t)count - 4);
    if (status != LOCHAN_OK) (void)fprintf(stderr, "%s\n", error.message);
    storage_writer_close(job.copy);
    log_schemas_close(job.schemas);
    log_close(job.reader);
    storage_close(job.folder);
    arena_release(&job.arena);
    return status != LOCHAN_OK;
}
