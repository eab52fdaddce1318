#include "slice/base_writer.h"

#include <stdio.h>

#include "base/digits.h"
#include "base/memory.h"
#include "column/store.h"
#include "format/parquet/codec.h"
#include "slice/base_reader.h"
#include "slice/key_summary.h"
#include "slice/plain_merge.h"
#include "table/budget.h"

struct base_writer {
    const struct base_format *format;
    const struct settings *settings;
    struct row_counter *counter;
    struct arena arena;
    struct storage_writer *file;
    struct parquet_writer *parquet;
    struct parquet_input *inputs;
    enum parquet_rule *rules;
    struct column sequence_numbers;

    struct parquet_reader *previous;
    bool splices;
    struct plain_merge *plain_merge; /* NULL until it is needed */
    struct buffer deleted;           /* a bit for each row of the previous file, up to the last */
    uint64_t update_count, insert_count, delete_count;

    /* The filter is sized by the final count of keys, so the new ones wait here. */
    struct field key_schema;
    struct batch_store *key_store;
    struct buffer new_keys; /* struct stored_batch */
    struct buffer scratch;
};

/* A rewritten file keeps its codec, so that its pages can be copied. */
static struct parquet_write_options options_for(const struct base_writer *writer) {
    struct parquet_write_options options = writer->settings->parquet;
    const struct parquet_footer *footer =
        writer->previous ? parquet_footer(writer->previous) : NULL;
    if (writer->settings->codec_chosen || !footer || footer->row_group_count == 0) return options;
    enum parquet_codec codec = footer->row_groups[0].chunks[0].codec;
    if (codec != options.codec && parquet_codec_is_writable(codec)) {
        options.codec = codec;
        options.codec_level = 0;
    }
    return options;
}

static lochan_status describe_columns(struct base_writer *writer, const char *partition,
                                      const char *file_name, lochan_error *err) {
    const struct field *schema = writer->format->schema;
    writer->inputs = arena_alloc(&writer->arena, schema->child_count, sizeof *writer->inputs);
    writer->rules = arena_alloc(&writer->arena, schema->child_count, sizeof *writer->rules);
    if (!writer->inputs || !writer->rules) return error_no_memory(err);
    writer->inputs[META_COMMIT_TIME].constant = bytes_of(writer->format->instant);
    writer->inputs[META_PARTITION_PATH].constant = bytes_of(partition);
    writer->inputs[META_FILE_NAME].constant = bytes_of(file_name);
    writer->rules[META_RECORD_KEY] = writer->rules[META_PARTITION_PATH] = PARQUET_RULE_KEEP;
    writer->rules[META_FILE_NAME] = PARQUET_RULE_CONSTANT;
    for (size_t i = META_COLUMN_COUNT; writer->format->kept && i < schema->child_count; i++)
        if (writer->format->kept[i - META_COLUMN_COUNT]) writer->rules[i] = PARQUET_RULE_KEEP;
    writer->key_schema = (struct field){.name = "",
                                        .type = TYPE_STRUCT,
                                        .child_count = 1,
                                        .children = &schema->children[META_RECORD_KEY]};
    return column_init(&writer->sequence_numbers, &schema->children[META_COMMIT_SEQNO], err);
}

/* A splice holds a whole row group of the old file, whoever chose its size. */
static bool can_hold_row_groups(const struct base_writer *writer) {
    const struct parquet_footer *footer = parquet_footer(writer->previous);
    uint64_t room = MAX(writer->settings->memory_bytes / 4,
                        2 * (uint64_t)writer->settings->parquet.row_group_bytes);
    room = MAX(room, budget_row_group_bytes(0));
    for (size_t group = 0; group < footer->row_group_count; group++) {
        uint64_t size = 0;
        for (size_t leaf = 0; leaf < footer->leaf_count; leaf++)
            size += footer->row_groups[group].chunks[leaf].pages.size;
        if (size > room) return false;
    }
    return true;
}

lochan_status base_format_init(struct base_format *format, const struct table *table,
                               const struct field *schema, const char *instant, struct arena *arena,
                               lochan_error *err) {
    *format = (struct base_format){.table = table, .instant = instant};
    TRY(schema_with_meta_columns(schema, arena, &format->schema, err));
    return table_schema_json(table, schema, true, arena, &format->schema_json, err);
}

lochan_status base_writer_open(const struct base_format *format, const char *partition,
                               const char *file_name, const struct file_slice *previous,
                               struct row_counter *counter, struct base_writer **out,
                               lochan_error *err) {
    const struct table *table = format->table;
    struct base_writer *writer = *out = mem_alloc(sizeof *writer);
    if (!writer) return error_no_memory(err);
    *writer =
        (struct base_writer){.format = format, .settings = &table->settings, .counter = counter};
    TRY(describe_columns(writer, partition, file_name, err));
    TRY(batch_store_open(budget_of_thread(table, SHARE_NEW_KEYS), &writer->key_store, err));
    if (previous) TRY(base_open(table, previous, &writer->previous, err));
    if (previous) storage_reader_expect(parquet_file(writer->previous), 0, UINT64_MAX);

    const char *path = base_format_path(format, partition, file_name, &writer->arena);
    if (!path) return error_no_memory(err);
    TRY(storage_create(table->storage, path, &writer->file, err));
    struct parquet_write_options options = options_for(writer);
    TRY(parquet_writer_open(writer->file, format->schema, &options, table->context->pool,
                            &writer->parquet, err));
    writer->splices = previous && table->settings.splice && can_hold_row_groups(writer) &&
                      parquet_writer_can_splice(writer->parquet, writer->previous);
    return LOCHAN_OK;
}

void base_writer_close(struct base_writer *writer) {
    if (!writer) return;
    parquet_writer_close(writer->parquet);
    storage_writer_close(writer->file);
    plain_merge_close(writer->plain_merge);
    parquet_close(writer->previous);
    batch_store_close(writer->key_store);
    column_release(&writer->sequence_numbers);
    buffer_release(&writer->deleted);
    buffer_release(&writer->new_keys);
    buffer_release(&writer->scratch);
    arena_release(&writer->arena);
    mem_free(writer);
}

const struct parquet_footer *base_writer_previous(const struct base_writer *writer) {
    return parquet_footer(writer->previous);
}

lochan_status row_counter_take(struct row_counter *counter, const char *instant, size_t count,
                               struct column *numbers, lochan_error *err) {
    char prefix[INSTANT_TEXT_BYTES + 32] = "";
    size_t prefix_size = (size_t)snprintf(prefix, sizeof prefix, "%s_%u_", instant, counter->task);
    column_clear(numbers);
    int32_t *offsets = buffer_extend(&numbers->offsets, count * sizeof *offsets);
    if (!offsets || !buffer_reserve(&numbers->values, count * (prefix_size + 20)))
        return error_no_memory(err);
    uint8_t *text = numbers->values.data;
    uint64_t first = counter->next;
    size_t end = 0;
    for (size_t i = 0; i < count; i++) {
        copy_with_slack(text + end, (const uint8_t *)prefix, prefix_size);
        end += prefix_size + digits_write(text + end + prefix_size, (int64_t)(first + i));
        offsets[i] = (int32_t)end;
    }
    numbers->values.size = end;
    numbers->too_large = end > INT32_MAX;
    column_add_rows(numbers, count, true);
    counter->next += count;
    return column_status(numbers, err);
}

/* Makes `rows` the input, each with the next sequence number. */
static lochan_status take_rows(struct base_writer *writer, const struct batch *rows,
                               lochan_error *err) {
    for (size_t i = 0; i < rows->schema->child_count; i++)
        writer->inputs[META_COLUMN_COUNT + i].column = &rows->columns[i];
    writer->inputs[META_COMMIT_TIME].column = NULL;
    writer->inputs[META_COMMIT_SEQNO].column = &writer->sequence_numbers;
    return row_counter_take(writer->counter, writer->format->instant, rows->row_count,
                            &writer->sequence_numbers, err);
}

static void take_stored_rows(struct base_writer *writer, const struct batch *rows) {
    for (size_t i = 0; i < rows->schema->child_count; i++)
        if (i != META_PARTITION_PATH && i != META_FILE_NAME)
            writer->inputs[i].column = &rows->columns[i];
}

static lochan_status take_edits(struct base_writer *writer, const struct row_edits *edits,
                                struct parquet_edits *out, lochan_error *err) {
    for (size_t i = 0; i < edits->count; i++) {
        if (edits->sources[i] != PARQUET_DELETE_ROW) {
            writer->update_count++;
            continue;
        }
        size_t size = edits->positions[i] / 8 + 1;
        if (size > writer->deleted.size)
            buffer_fill(&writer->deleted, 0, size - writer->deleted.size);
        TRY(buffer_status(&writer->deleted, err));
        bit_set(writer->deleted.data, edits->positions[i]);
        writer->delete_count++;
    }
    *out = (struct parquet_edits){edits->count, edits->positions, edits->sources, writer->inputs,
                                  writer->rules};
    if (!edits->are_stored) return take_rows(writer, edits->rows, err);
    take_stored_rows(writer, edits->rows);
    return LOCHAN_OK;
}

lochan_status base_writer_merge_until(struct base_writer *writer, uint64_t end,
                                      const struct row_edits *edits, lochan_error *err) {
    if (!writer->plain_merge)
        TRY(plain_merge_open(writer->previous, writer->format->schema, &writer->plain_merge, err));
    struct parquet_edits changes;
    TRY(take_edits(writer, edits, &changes, err));
    return plain_merge_until(writer->plain_merge, end, &changes, writer->parquet, err);
}

lochan_status base_writer_merge(struct base_writer *writer, size_t row_group,
                                const struct row_edits *edits, lochan_error *err) {
    const struct parquet_row_group *group =
        &parquet_footer(writer->previous)->row_groups[row_group];
    if (!writer->splices) return base_writer_merge_until(writer, row_group_end(group), edits, err);
    struct parquet_edits changes;
    TRY(take_edits(writer, edits, &changes, err));
    return parquet_writer_splice(writer->parquet, writer->previous, row_group, &changes, err);
}

static lochan_status append_inputs(struct base_writer *writer, size_t count, lochan_error *err) {
    struct column keys = *writer->inputs[META_RECORD_KEY].column;
    struct stored_batch *stored = buffer_extend(&writer->new_keys, sizeof *stored);
    if (!stored) return error_no_memory(err);
    struct batch key_batch = {.schema = &writer->key_schema, .row_count = count, .columns = &keys};
    TRY(batch_store_put(writer->key_store, &key_batch, &writer->scratch, stored, err));
    writer->insert_count += count;
    return parquet_writer_append(writer->parquet, writer->inputs, 0, count, err);
}

lochan_status base_writer_append(struct base_writer *writer, const struct batch *rows,
                                 const struct column *keys, lochan_error *err) {
    TRY(take_rows(writer, rows, err));
    /* Hudi's generated keys have the form of its sequence numbers. */
    writer->inputs[META_RECORD_KEY].column = keys ? keys : &writer->sequence_numbers;
    return append_inputs(writer, rows->row_count, err);
}

lochan_status base_writer_append_stored(struct base_writer *writer, const struct batch *rows,
                                        lochan_error *err) {
    take_stored_rows(writer, rows);
    return append_inputs(writer, rows->row_count, err);
}

static uint64_t row_count(const struct base_writer *writer) {
    return (writer->previous ? parquet_footer(writer->previous)->row_count : 0) -
           writer->delete_count + writer->insert_count;
}

uint64_t base_writer_size_bytes(const struct base_writer *writer) {
    /* Base64 takes a byte for every six bits. */
    uint64_t filter_bytes =
        key_summary_shape(&writer->settings->bloom, row_count(writer)).bit_count / 6;
    return parquet_writer_size_bytes(writer->parquet) + filter_bytes +
           strlen(writer->format->schema_json);
}

struct surviving_keys {
    struct key_summary_builder *builder;
    struct bytes deleted;
};

static lochan_status add_surviving_keys(void *argument, const struct column *keys, uint64_t first,
                                        lochan_error *err) {
    (void)err;
    struct surviving_keys *state = argument;
    size_t next = 0;
    for (size_t row = 0; row < keys->length && (first + row) / 8 < state->deleted.size; row++) {
        if (!bit_get(state->deleted.data, first + row)) continue;
        key_summary_builder_add(state->builder, keys, next, row - next);
        next = row + 1;
    }
    key_summary_builder_add(state->builder, keys, next, keys->length - next);
    return LOCHAN_OK;
}

static lochan_status build_summary(struct base_writer *writer, struct key_summary_builder *builder,
                                   struct key_summary *out, lochan_error *err) {
    TRY(key_summary_builder_init(builder, &writer->settings->bloom, row_count(writer), err));
    if (writer->previous) {
        struct surviving_keys state = {builder, buffer_bytes(&writer->deleted)};
        struct row_range all = {0, parquet_footer(writer->previous)->row_count};
        TRY(base_visit_keys(writer->previous, &all, 1, add_surviving_keys, &state, err));
    }
    struct batch_view view = {0};
    lochan_status status;
    for (size_t i = 0; i < BUFFER_COUNT(&writer->new_keys, struct stored_batch); i++) {
        TRY_OR_DONE(batch_store_get(writer->key_store,
                                    &BUFFER_ITEMS(&writer->new_keys, struct stored_batch)[i],
                                    &writer->key_schema, &view, err));
        key_summary_builder_add(builder, &view.batch.columns[0], 0, view.batch.row_count);
    }
    status = key_summary_builder_finish(builder, out, err);
done:
    batch_view_release(&view);
    return status;
}

/* Only a summary that is verified and the one that would be built anyway; another writer's filter
 * may be overfull or far too large. */
static bool carry_summary_over(const struct base_writer *writer, struct key_summary *out) {
    if (!writer->previous || writer->insert_count || writer->delete_count) return false;
    *out = key_summary_read(writer->previous);
    return out->has_checksum && out->has_filter &&
           bloom_same_shape(out->filter.shape,
                            key_summary_shape(&writer->settings->bloom, row_count(writer)));
}

static lochan_status write_footer(struct base_writer *writer, const struct key_summary *summary,
                                  lochan_error *err) {
    enum { OWN_ENTRIES = 2 };
    struct parquet_key_value entries[OWN_ENTRIES + KEY_SUMMARY_MOST_ENTRIES] = {
        {bytes_of("parquet.avro.schema"), bytes_of(writer->format->schema_json)},
        {bytes_of("writer.model.name"), bytes_of("avro")},
    };
    struct key_summary_entries keys;
    key_summary_write(summary, &keys);
    memcpy(entries + OWN_ENTRIES, keys.entries, keys.count * sizeof *entries);
    return parquet_writer_finish(writer->parquet, entries, OWN_ENTRIES + keys.count, err);
}

lochan_status base_writer_finish(struct base_writer *writer, struct write_stat *stat,
                                 lochan_error *err) {
    struct key_summary_builder builder = {0};
    struct key_summary summary;
    lochan_status status;
    if (!carry_summary_over(writer, &summary))
        TRY_OR_DONE(build_summary(writer, &builder, &summary, err));
    TRY_OR_DONE(write_footer(writer, &summary, err));
    stat->rows = row_count(writer);
    stat->inserts = writer->insert_count;
    stat->updates = writer->update_count;
    stat->deletes = writer->delete_count;
    stat->size_bytes = storage_writer_size(writer->file);
    TRY_OR_DONE(errand_wait(writer->format->announcing, err));
    status = storage_finish(writer->file, err);
done:
    key_summary_builder_release(&builder);
    return status;
}
