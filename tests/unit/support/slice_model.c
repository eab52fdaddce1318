#include "support/slice_model.h"

#include "base/system.h"
#include "format/avro/schema.h"
#include "format/log/writer.h"

#define OK(call) assert_int_equal(call, LOCHAN_OK)

static const struct field *schema_of(struct slice_model *model, const char *later_columns) {
    const struct field *schema;
    const char *text =
        arena_printf(&model->arena,
                     "struct<id: string, major: int64, rank: struct<minor: int32>, "
                     "name: string, tags: list<int32>, %s, _hoodie_is_deleted: %s>",
                     later_columns, field_type_name(&(struct field){.type = TYPE_BOOL}).text);
    OK(schema_with_meta_columns(literal_type(&model->arena, text), &model->arena, &schema, NULL));
    return schema;
}

void model_init(struct slice_model *model, struct storage *storage, const char *partition,
                int key_count, size_t ordering_count) {
    static const char *key_fields[] = {"id"}, *ordering_fields[] = {"major", "rank.minor"};
    *model = (struct slice_model){.context = CONTEXT_INIT, .key_count = key_count};
    model->table = (struct table){
        .context = &model->context,
        .storage = storage,
        .layout = {.version = 8,
                   .key_fields = {key_fields, 1},
                   .ordering_fields = {ordering_fields, ordering_count},
                   .merge_mode = ordering_count ? MERGE_EVENT_TIME : MERGE_COMMIT_TIME,
                   .has_meta_fields = true}};
    OK(settings_without_table(&model->context, &(struct properties){0}, OPERATION_UPSERT,
                              &model->arena, &model->table.settings, NULL));
    model->slice = (struct file_slice){
        .partition = arena_strdup(&model->arena, partition), .file_id = "group", .instant = "100"};
    model->source =
        (struct slice_source){.table = &model->table,
                              .slice = &model->slice,
                              .schema = schema_of(model, "count: int64, extra: double")};
    model->old_schema = schema_of(model, "count: int32");
    model->logs = arena_alloc(&model->arena, (size_t)key_count, sizeof *model->logs);
}

void model_release(struct slice_model *model) {
    buffer_release(&model->base);
    buffer_release(&model->log_files);
    buffer_release(&model->open_log);
    arena_release(&model->arena);
}

/* ---- Values ---- */

const struct model_version *model_stamp(struct slice_model *model, struct model_version version,
                                        const char *instant) {
    version.serial = model->next_serial++;
    version.instant = instant;
    if (!version.columns) version.columns = MODEL_ALL_COLUMNS;
    return arena_copy(&model->arena, &version, 1, sizeof version);
}

struct model_row model_row_of(const struct model_version *version) {
    struct model_row row = {.winner = version};
    for (size_t i = 0; i < MODEL_COLUMN_COUNT; i++)
        row.cells[i] = version->columns >> i & 1 ? version : NULL;
    return row;
}

static bool is_null(const struct model_version *version, size_t column) {
    if (!version) return true;
    switch (column) {
    case META_PARTITION_PATH:
    case META_FILE_NAME: return true;
    case MODEL_MAJOR: return version->major == MODEL_NULL;
    case MODEL_RANK: return version->minor == MODEL_NULL;
    case MODEL_NAME: return version->serial % 7 == 0;
    case MODEL_TAGS: return version->serial % 5 == 0;
    case MODEL_EXTRA: return version->is_old;
    case MODEL_MARKER: return !version->is_delete && version->serial % 2;
    default: return false;
    }
}

static void spell_cell(const struct model_version *version, size_t column, struct buffer *out) {
    int serial = version->serial;
    switch (column) {
    case META_COMMIT_TIME: buffer_append_text(out, version->instant); break;
    case META_COMMIT_SEQNO: buffer_printf(out, "%s_0_%d", version->instant, serial); break;
    case META_RECORD_KEY:
    case MODEL_ID: buffer_printf(out, "key%d", version->key); break;
    case MODEL_MAJOR: buffer_printf(out, "%d", version->major); break;
    case MODEL_RANK: buffer_printf(out, "{%d}", version->minor); break;
    case MODEL_NAME: buffer_printf(out, "n%0*d", serial % 11, serial); break;
    case MODEL_TAGS: buffer_printf(out, "[%d%s]", serial, serial % 3 ? ",7" : ""); break;
    case MODEL_MARKER: buffer_append_text(out, version->is_delete ? "true" : "false"); break;
    default: buffer_printf(out, "%d", serial);
    }
}

/* These columns of the current schema, in the types that `from` gives them. */
static void make_batch(struct slice_model *model, const struct field *from,
                       const struct model_row *rows, size_t row_count, const size_t *columns,
                       size_t column_count, unsigned null_columns, struct batch *out) {
    struct field *schema = arena_alloc(&model->arena, 1 + column_count, sizeof *schema);
    *schema = (struct field){
        .name = "", .type = TYPE_STRUCT, .child_count = column_count, .children = schema + 1};
    for (size_t i = 0; i < column_count; i++)
        schema[1 + i] =
            from->children[field_find(from, model->source.schema->children[columns[i]].name)];
    OK(batch_init(out, schema, NULL));
    out->row_count = row_count;
    struct buffer text = {0};
    for (size_t i = 0; row_count && i < column_count; i++) {
        buffer_clear(&text);
        for (size_t row = 0; row < row_count; row++) {
            const struct model_version *version = rows[row].cells[columns[i]];
            if (row) buffer_append_byte(&text, ',');
            if (is_null(version, columns[i]) || null_columns >> columns[i] & 1)
                buffer_append_text(&text, "null");
            else
                spell_cell(version, columns[i], &text);
        }
        column_release(&out->columns[i]);
        literal_column(&out->columns[i], &schema[1 + i], buffer_text(&text));
    }
    buffer_release(&text);
}

static unsigned unstored_columns(const struct slice_model *model) {
    return model->table.layout.has_meta_fields ? 0 : (1U << META_COLUMN_COUNT) - 1;
}

void model_batch(struct slice_model *model, const struct model_row *rows, size_t row_count,
                 const size_t *columns, size_t column_count, struct batch *out) {
    make_batch(model, model->source.schema, rows, row_count, columns, column_count,
               unstored_columns(model) & ~(1U << META_RECORD_KEY), out);
}

/* ---- The merge ---- */

static bool is_unconditional(const struct slice_model *model, const struct model_version *version) {
    return version->is_delete && version->major == MODEL_NULL &&
           (model->table.layout.ordering_fields.count < 2 || version->minor == MODEL_NULL);
}

bool model_newer_wins(const struct slice_model *model, const struct model_version *newer,
                      const struct model_version *older) {
    size_t count = model->table.layout.ordering_fields.count;
    if (count == 0 || is_unconditional(model, newer)) return true;
    if (is_unconditional(model, older)) return !newer->is_delete;
    if (newer->major != older->major) return newer->major > older->major;
    return count == 1 || newer->minor >= older->minor;
}

static struct model_row combine(const struct slice_model *model, struct model_row newer,
                                struct model_row older) {
    if (!newer.winner || !older.winner) return newer.winner ? newer : older;
    bool wins = model_newer_wins(model, newer.winner, older.winner);
    struct model_row winner = wins ? newer : older, loser = wins ? older : newer;
    for (size_t i = 0; !loser.winner->is_delete && i < MODEL_COLUMN_COUNT; i++)
        if (!winner.cells[i]) winner.cells[i] = loser.cells[i];
    return winner;
}

static void keep_if_live(struct model_row row, struct buffer *rows) {
    if (row.winner && !row.winner->is_delete) buffer_append(rows, &row, sizeof row);
}

void model_merge(const struct slice_model *model, struct buffer *rows) {
    bool *in_base = test_calloc((size_t)model->key_count, sizeof *in_base);
    for (size_t i = 0; i < BUFFER_COUNT(&model->base, struct model_row); i++) {
        struct model_row row = BUFFER_ITEMS(&model->base, struct model_row)[i];
        in_base[row.winner->key] = true;
        keep_if_live(combine(model, model->logs[row.winner->key], row), rows);
    }
    for (int key = 0; key < model->key_count; key++)
        if (!in_base[key]) keep_if_live(model->logs[key], rows);
    test_free(in_base);
}

/* ---- Files ---- */

struct stored_rows {
    struct model_row *rows;
    struct batch batch;
    struct parquet_input inputs[MODEL_COLUMN_COUNT];
};

static void store_rows(struct slice_model *model, struct model_block block,
                       const struct model_version *versions, size_t count,
                       struct stored_rows *out) {
    unsigned mask = block.partial_columns ? block.partial_columns : MODEL_ALL_COLUMNS;
    bool lacks_extra = block.is_old && block.partial_columns;
    out->rows = arena_alloc(&model->arena, count, sizeof *out->rows);
    for (size_t i = 0; i < count; i++) {
        struct model_version version = versions[i];
        version.is_old = block.is_old;
        version.columns = lacks_extra ? mask & ~(1U << MODEL_EXTRA) : mask;
        out->rows[i] = model_row_of(model_stamp(model, version, block.instant));
    }
    size_t columns[MODEL_COLUMN_COUNT], column_count = 0;
    for (size_t i = 0; i < MODEL_COLUMN_COUNT; i++)
        if (mask >> i & 1 && !(block.is_old && i == MODEL_EXTRA)) columns[column_count++] = i;
    make_batch(model, block.is_old ? model->old_schema : model->source.schema, out->rows, count,
               columns, column_count, unstored_columns(model), &out->batch);
    for (size_t i = 0; i < column_count; i++)
        out->inputs[i] = (struct parquet_input){.column = &out->batch.columns[i]};
}

void model_write_base(struct slice_model *model, const struct model_version *versions, size_t count,
                      bool is_old) {
    enum { ROWS_AN_APPEND = 40 };
    struct stored_rows stored;
    store_rows(model, (struct model_block){.instant = model->slice.instant, .is_old = is_old},
               versions, count, &stored);
    buffer_append(&model->base, stored.rows, count * sizeof *stored.rows);
    model->slice.name = "base.parquet";
    model->slice.path = storage_join(&model->arena, model->slice.partition, model->slice.name);
    struct storage_writer *file;
    struct parquet_writer *writer;
    struct parquet_write_options options = model->table.settings.parquet;
    options.page_rows = 16 + count / 50;
    options.row_group_bytes = 8 * count + 1;
    OK(storage_create(model->table.storage, model->slice.path, &file, NULL));
    OK(parquet_writer_open(file, stored.batch.schema, &options, NULL, &writer, NULL));
    for (size_t row = 0; row < count; row += ROWS_AN_APPEND)
        OK(parquet_writer_append(writer, stored.inputs, row, MIN(ROWS_AN_APPEND, count - row),
                                 NULL));
    OK(parquet_writer_finish(writer, NULL, 0, NULL));
    OK(storage_finish(file, NULL));
    parquet_writer_close(writer);
    storage_writer_close(file);
    batch_release(&stored.batch);
}

/* The content of the one block that the log writer makes of the rows. */
static struct bytes encode_content(struct slice_model *model, struct model_block block,
                                   const struct stored_rows *stored, const char *schema) {
    int descriptor;
    struct storage_writer *file;
    struct log_schemas *schemas;
    struct log_writer *writer;
    struct log_write_options options = {.instant = "1", .schema = schema, .partition_path = ""};
    OK(log_schemas_open(&schemas, NULL));
    OK(system_scratch_file(&descriptor, NULL));
    OK(storage_writer_from_descriptor(descriptor, "block", &file, NULL));
    OK(log_writer_open(file, &options, schemas, &writer, NULL));
    const struct column *columns = stored->batch.columns;
    if (block.as_delete_block) {
        const struct column *ordering[] = {&columns[MODEL_MAJOR], columns[MODEL_RANK].children};
        struct log_deletes deletes = {&columns[MODEL_ID], ordering,
                                      model->table.layout.ordering_fields.count};
        OK(log_writer_delete(writer, &deletes, NULL, stored->batch.row_count, NULL));
    } else {
        OK(log_writer_append(writer, stored->inputs, NULL, stored->batch.row_count, NULL));
    }
    OK(log_writer_finish(writer, NULL));
    OK(storage_finish(file, NULL));
    log_writer_close(writer);
    storage_writer_close(file);
    log_schemas_close(schemas);

    struct storage_reader *bytes;
    struct log_reader *reader;
    OK(storage_reader_from_descriptor(descriptor, "block", &bytes, NULL));
    OK(log_open(bytes, &reader, NULL));
    assert_int_equal(log_block_count(reader), 1);
    const struct log_block *written = log_block_at(reader, 0);
    size_t size = written->content_bytes;
    uint8_t *content = arena_alloc(&model->arena, size, 1);
    OK(storage_read_at(bytes, written->content_offset, content, size, NULL));
    log_close(reader);
    return (struct bytes){content, size};
}

static void append_number(struct buffer *out, uint64_t number, size_t size) {
    while (size--) buffer_append_byte(out, (uint8_t)(number >> 8 * size));
}

/* Frames a block by hand, since the log writer has no use for most headers. */
static size_t frame_block(struct model_block block, const char *schema, struct bytes content,
                          struct buffer *out) {
    const char *headers[] = {[0] = block.instant,
                             [1] = block.rollback_of,
                             [2] = schema,
                             [3] = block.rollback_of ? "0" : NULL,
                             [4] = block.compacted_instants,
                             [7] = block.partial_columns ? "true" : NULL};
    struct buffer map = {0};
    size_t header_count = 0, start = out->size;
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        if (!headers[i]) continue;
        header_count++;
        append_number(&map, i, 4);
        append_number(&map, strlen(headers[i]), 4);
        buffer_append_text(&map, headers[i]);
    }
    size_t length = 4 + map.size + content.size + 28;
    buffer_append_text(out, "#HUDI#");
    append_number(out, length, 8);
    append_number(out, 1, 4);
    append_number(out,
                  block.rollback_of       ? LOG_BLOCK_ROLLBACK
                  : block.as_delete_block ? LOG_BLOCK_DELETE
                                          : LOG_BLOCK_AVRO,
                  4);
    append_number(out, header_count, 4);
    buffer_append_bytes(out, buffer_bytes(&map));
    append_number(out, content.size, 8);
    buffer_append_bytes(out, content);
    append_number(out, 0, 4);
    append_number(out, length + 6, 8);
    out->size -= block.torn_bytes;
    buffer_release(&map);
    return out->size - start;
}

size_t model_add_block(struct slice_model *model, struct model_block block,
                       const struct model_version *versions, size_t count) {
    if (block.rollback_of) return frame_block(block, NULL, (struct bytes){0}, &model->open_log);
    struct stored_rows stored;
    const char *schema;
    store_rows(model, block, versions, count, &stored);
    OK(avro_schema_format(stored.batch.schema, "row", &model->arena, &schema, NULL));
    struct bytes content = encode_content(model, block, &stored, schema);
    batch_release(&stored.batch);
    for (size_t i = 0; !block.is_void && i < count; i++)
        model->logs[versions[i].key] = combine(model, stored.rows[i], model->logs[versions[i].key]);
    return frame_block(block, schema, content, &model->open_log);
}

const char *model_end_log(struct slice_model *model, const char *instant) {
    struct log_file file = {.instant = instant, .size_bytes = model->open_log.size};
    file.name = arena_printf(&model->arena, "log.%zu", model->slice.log_count++);
    file.path = storage_join(&model->arena, model->slice.partition, file.name);
    OK(storage_put(model->table.storage, file.path, buffer_bytes(&model->open_log),
                   STORAGE_PUBLISH_FLEETING, NULL));
    buffer_clear(&model->open_log);
    buffer_append(&model->log_files, &file, sizeof file);
    model->slice.logs = BUFFER_ITEMS(&model->log_files, struct log_file);
    return file.path;
}
