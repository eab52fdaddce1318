#include "commit/archive_file.h"

#include "base/memory.h"
#include "format/avro/schema.h"
#include "table/instant_file.h"

enum {
    BATCH_BYTES = 1 << 20,
    /* Reading one instant costs a page. */
    PAGE_BYTES = 256 << 10,
    ROW_GROUP_BYTES = 16 << 20,
    ROW_VERSION = 1,
};

struct archive_file {
    const struct table *table;
    const struct manifest *manifest;
    struct arena arena;
    struct history_file entry;
    char last_completion[INSTANT_TEXT_BYTES];
    struct storage_writer *output;
    struct parquet_writer *parquet;
    struct batch rows; /* yet to be written */
    struct buffer digests;
    bool lacks_digests; /* it has rows of a file that Hudi wrote */
};

static lochan_status open_output(struct archive_file *file, const char *name, lochan_error *err) {
    const struct table *table = file->table;
    const struct manifest *manifest = file->manifest;
    const char *path = name ? storage_join(&file->arena, manifest->folder, name) : NULL;
    if (!path) return error_no_memory(err);
    bool is_usable = history_file_parse_name(name, &file->entry);
    for (size_t i = 0; i < manifest->count; i++)
        is_usable &= strcmp(manifest->files[i].name, name) != 0;
    if (!is_usable) return error_set(err, LOCHAN_CORRUPT, "the history cannot take a new %s", path);

    const struct parquet_write_options options = {
        .codec = table->settings.parquet.codec,
        .codec_level = table->settings.parquet.codec_level,
        .page_bytes = PAGE_BYTES,
        .row_group_bytes = ROW_GROUP_BYTES,
        .no_dictionaries = true,
        .root_name = history_schema.name,
    };
    TRY(batch_init(&file->rows, &history_schema, err));
    TRY(storage_discard(table->storage, path, err));
    TRY(storage_create(table->storage, path, &file->output, err));
    return parquet_writer_open(file->output, &history_schema, &options, NULL, &file->parquet, err);
}

lochan_status archive_file_create(const struct table *table, const struct manifest *manifest,
                                  const char *first, const char *last, unsigned level,
                                  struct archive_file **out, lochan_error *err) {
    *out = NULL;
    struct archive_file *file = mem_alloc(sizeof *file);
    if (!file) return error_no_memory(err);
    *file = (struct archive_file){.table = table, .manifest = manifest};
    lochan_status status =
        open_output(file, arena_printf(&file->arena, "%s_%s_%u.parquet", first, last, level), err);
    if (status == LOCHAN_OK)
        *out = file;
    else
        archive_file_close(file);
    return status;
}

void archive_file_close(struct archive_file *file) {
    if (!file) return;
    parquet_writer_close(file->parquet);
    storage_writer_close(file->output);
    batch_release(&file->rows);
    buffer_release(&file->digests);
    arena_release(&file->arena);
    mem_free(file);
}

static lochan_status flush_rows(struct archive_file *file, lochan_error *err) {
    struct batch *rows = &file->rows;
    TRY(batch_status(rows, err));
    const struct column *completions = &rows->columns[HISTORY_COMPLETION];
    for (size_t i = 0; i < completions->length; i++) {
        struct bytes time = column_bytes(completions, i);
        if (!time.size) time = column_bytes(&rows->columns[HISTORY_TIME], i);
        if (bytes_compare(time, bytes_of(file->last_completion)) <= 0) continue;
        memset(file->last_completion, 0, INSTANT_TEXT_BYTES);
        memcpy(file->last_completion, time.data, MIN(time.size, INSTANT_TEXT_BYTES - 1));
    }
    struct parquet_input inputs[HISTORY_COLUMN_COUNT];
    for (size_t i = 0; i < HISTORY_COLUMN_COUNT; i++)
        inputs[i] = (struct parquet_input){.column = &rows->columns[i]};
    if (completions->length)
        TRY(parquet_writer_append(file->parquet, inputs, 0, completions->length, err));
    batch_clear(rows);
    return LOCHAN_OK;
}

static void append_unless_empty(struct column *column, struct bytes value) {
    if (value.size)
        column_append_bytes(column, value);
    else
        column_append_nulls(column, 1);
}

/* A commit that cannot be read is archived as it is: it would otherwise stay for ever. */
static lochan_status note_batch_id(struct archive_file *file, struct bytes commit,
                                   lochan_error *err) {
    const char *batch_id;
    lochan_status status = commit_read_batch_id(commit, &file->arena, &batch_id, err);
    if (status != LOCHAN_CORRUPT) TRY(status);
    if (!batch_id) return LOCHAN_OK;
    char digest[BATCH_DIGEST_BYTES + 1];
    history_batch_digest(batch_id, digest);
    buffer_append_text(&file->digests, digest);
    return LOCHAN_OK;
}

lochan_status archive_file_add(struct archive_file *file, const struct instant *instant,
                               struct bytes metadata, struct bytes plan, lochan_error *err) {
    if (instant_is_write(instant)) TRY(note_batch_id(file, metadata, err));
    struct column *columns = file->rows.columns;
    column_append_bytes(&columns[HISTORY_TIME], bytes_of(instant->time));
    column_append_bytes(&columns[HISTORY_COMPLETION], bytes_of(instant->completion));
    column_append_bytes(&columns[HISTORY_ACTION], bytes_of(instant->action));
    append_unless_empty(&columns[HISTORY_METADATA], metadata);
    append_unless_empty(&columns[HISTORY_PLAN], plan);
    column_append_fixed(&columns[HISTORY_ROW_VERSION], &(int32_t){ROW_VERSION}, sizeof(int32_t));
    return batch_size_bytes(&file->rows) >= BATCH_BYTES ? flush_rows(file, err) : LOCHAN_OK;
}

static lochan_status copy_rows(struct archive_file *file, struct parquet_column *const *columns,
                               uint64_t count, lochan_error *err) {
    for (struct row_range rows = {0, count}; rows.begin < count;
         rows = (struct row_range){rows.end, count}) {
        for (size_t i = 0; i < HISTORY_COLUMN_COUNT; i++)
            TRY(parquet_column_fit(columns[i], BATCH_BYTES, &rows, err));
        for (size_t i = 0; i < HISTORY_COLUMN_COUNT; i++)
            TRY(parquet_column_read(columns[i], rows, &file->rows.columns[i], err));
        TRY(flush_rows(file, err));
    }
    return LOCHAN_OK;
}

lochan_status archive_file_add_all(struct archive_file *file, const struct history_file *from,
                                   lochan_error *err) {
    struct parquet_reader *reader;
    TRY(history_file_open(file->table->storage, file->manifest, from, &reader, err));
    struct bytes digests = parquet_find_key_value(reader, HISTORY_BATCH_DIGESTS);
    if (digests.data)
        buffer_append_bytes(&file->digests, digests);
    else
        file->lacks_digests = true;
    struct parquet_column *columns[HISTORY_COLUMN_COUNT] = {0};
    lochan_status status;
    for (enum history_column i = 0; i < HISTORY_COLUMN_COUNT; i++)
        TRY_OR_DONE(history_column_open(reader, i, &columns[i], err));
    status = copy_rows(file, columns, parquet_footer(reader)->row_count, err);
done:
    for (size_t i = 0; i < HISTORY_COLUMN_COUNT; i++) parquet_column_close(columns[i]);
    parquet_close(reader);
    return status;
}

lochan_status archive_file_finish(struct archive_file *file, struct history_file *out,
                                  lochan_error *err) {
    const char *schema, *digests = buffer_text(&file->digests);
    if (!digests) return error_no_memory(err);
    digests += file->digests.size -
               MIN(file->digests.size, (size_t)HISTORY_BATCH_WINDOW * BATCH_DIGEST_BYTES);
    TRY(avro_schema_format(&history_schema, history_schema.name, &file->arena, &schema, err));
    const struct parquet_key_value notes[] = {
        {bytes_of("parquet.avro.schema"), bytes_of(schema)},
        {bytes_of(HISTORY_BATCH_DIGESTS), bytes_of(digests)},
    };
    TRY(flush_rows(file, err));
    TRY(parquet_writer_finish(file->parquet, notes, COUNT_OF(notes) - file->lacks_digests, err));
    TRY(storage_finish(file->output, err));
    *out = file->entry;
    out->size_bytes = storage_writer_size(file->output);
    out->last_completion = file->last_completion;
    return storage_sync(file->table->storage, err);
}
