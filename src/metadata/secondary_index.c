#include "metadata/secondary_index.h"

#include "format/avro/schema.h"
#include "metadata/key_changes.h"
#include "metadata/record_index.h"
#include "table/field_path.h"
#include "table/key_text.h"

/* ---- Spelling ---- */

static void append_escaped(enum secondary_spelling spelling, struct bytes text,
                           struct buffer *out) {
    if (!buffer_reserve(out, 2 * text.size)) return;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte == '\\' || byte == '$' || (byte == '\0' && spelling == SPELLING_OF_VERSION_9))
            out->data[out->size++] = '\\';
        out->data[out->size++] = byte;
    }
}

void secondary_key_unescape(struct bytes escaped, struct buffer *out) {
    for (size_t i = 0; i < escaped.size; i++) {
        i += escaped.data[i] == '\\' && i + 1 < escaped.size;
        buffer_append_byte(out, escaped.data[i]);
    }
}

lochan_status secondary_prefix_append(enum secondary_spelling spelling, const struct column *values,
                                      size_t row, struct buffer *out, lochan_error *err) {
    enum type type = values->field->type;
    if (column_is_null(values, row))
        buffer_append_byte(out, '\0');
    else if (type == TYPE_STRING)
        append_escaped(spelling, column_bytes(values, row), out);
    else if (type == TYPE_DATE && spelling == SPELLING_OF_VERSION_9)
        buffer_append_decimal_digits(out, column_integer(values, row));
    else if (key_text_append((struct key_style){TIMESTAMPS_RAW, NULL}, values, row, out, NULL))
        return error_set(err, LOCHAN_REFUSED,
                         "Java's releases print %g in different ways, so the secondary index on "
                         "column %s cannot hold it",
                         column_real(values, row), values->field->name);
    buffer_append_byte(out, '$');
    return LOCHAN_OK;
}

static enum secondary_spelling spelling_of(const struct table *table) {
    return table->layout.version >= 9 ? SPELLING_OF_VERSION_9 : SPELLING_OF_VERSION_8;
}

static lochan_status spell_entries(const void *table, const struct column *keys,
                                   const struct column *values, struct column *out,
                                   lochan_error *err) {
    enum secondary_spelling spelling = spelling_of(table);
    for (size_t row = 0; row < keys->length; row++) {
        if (column_is_null(values, row) && spelling == SPELLING_OF_VERSION_8) continue;
        TRY(secondary_prefix_append(spelling, values, row, &out->values, err));
        append_escaped(spelling, column_bytes(keys, row), &out->values);
        column_end_value(out);
    }
    return column_status(out, err);
}

/* ---- The column ---- */

/* Why an index on such a column cannot be kept, or be made if it `is_new`; or NULL. */
static const char *objection_to(const struct field *field, enum secondary_spelling spelling,
                                bool is_new) {
    bool is_9 = spelling == SPELLING_OF_VERSION_9;
    const char *const unsupported = "Hudi 1.1 has no such index on that type";
    switch (field->type) {
    case TYPE_STRING:
    case TYPE_INT32:
    case TYPE_INT64:
    case TYPE_DOUBLE:
    case TYPE_TIMESTAMP: return NULL;
    case TYPE_BOOL:
    case TYPE_FLOAT: return is_9 && is_new ? unsupported : NULL;
    case TYPE_DECIMAL: return is_9 ? unsupported : NULL;
    case TYPE_DATE:
        return !is_9 && is_new
                   ? "Hudi 1.0 stores a date in one spelling and looks for it in "
                     "another, so its queries would miss rows. Table version 9 allows it"
                   : NULL;
    default: return "Hudi has no text for such a value";
    }
}

static lochan_status find_column(const struct table *table, const struct field *schema,
                                 const struct index_definition *index, bool is_new,
                                 struct field_path *out, lochan_error *err) {
    if (index->source_fields.count != 1)
        return error_set(err, LOCHAN_UNSUPPORTED, "%s is not on exactly one column", index->name);
    const char *name = index->source_fields.names[0];
    if (!schema || !field_path_find(schema, name, out))
        return error_set(err, LOCHAN_REFUSED, "%s: the table has no column %s", index->name, name);
    const char *objection = objection_to(out->field, spelling_of(table), is_new);
    if (!objection) return LOCHAN_OK;
    return error_set(err, LOCHAN_REFUSED,
                     "the column %s of type %s cannot have a secondary index: %s", name,
                     field_type_name(out->field).text, objection);
}

static lochan_status define(const struct metadata_job *job, struct index_definition *definition,
                            size_t *group_count, lochan_error *err) {
    const struct table *table = job->table;
    if (definitions_find(job->definitions, RECORD_INDEX_PARTITION).is_partitioned)
        return error_set(
            err, LOCHAN_REFUSED,
            "a secondary index needs the global record index, not the partitioned one");
    struct field_path path;
    TRY(find_column(table, table->schema, definition, true, &path, err));
    definition->type = "secondary_index";
    definition->function = "identity";
    definition->version = table->layout.version >= 9 ? 2 : 1;
    struct slice_list slices;
    TRY(view_all_slices(table, job->arena, &slices, err));
    return record_index_group_count(table, slices, false, group_count, err);
}

/* ---- Entries ---- */

static lochan_status record_entries(void *sink, const struct changed_keys *changed,
                                    lochan_error *err) {
    static const struct metadata_record record = {.type = METADATA_SECONDARY_KEY};
    return sink_put_column(sink, (struct shard_range){0}, changed->keys,
                           changed->change == KEYS_ADDED ? &record : NULL, err);
}

static struct watched_column watch(const struct table *table,
                                   const struct index_definition *index) {
    return (struct watched_column){index->source_fields.names[0], spell_entries, table};
}

lochan_status secondary_entries_of(const struct table *table, const struct index_definition *index,
                                   struct slice_list slices, struct key_listener listener,
                                   lochan_error *err) {
    struct watched_column column = watch(table, index);
    listener.watched = &column;
    return key_changes_of_slices(table, slices, &listener, err);
}

static lochan_status build(struct metadata_job *job, lochan_error *err) {
    struct watched_column column = watch(job->table, job->definition);
    return key_changes_of_snapshot(job->table,
                                   &(struct key_listener){record_entries, job->sink, &column}, err);
}

/* A float that widens is printed with more digits, so the entries that exist would go stale. */
static lochan_status check_column(const struct metadata_job *job,
                                  const struct commit_metadata *commit, lochan_error *err) {
    const struct field *schema = job->table->schema;
    struct field_path before, after;
    if (commit->schema)
        TRY(avro_schema_parse(bytes_of(commit->schema), job->arena, &schema, NULL, err));
    TRY(find_column(job->table, schema, job->definition, false, &after, err));
    const char *name = job->definition->source_fields.names[0];
    if (job->table->schema && field_path_find(job->table->schema, name, &before) &&
        type_is_real(after.field->type) && before.field->type != after.field->type)
        return error_set(err, LOCHAN_REFUSED,
                         "the column %s cannot widen to %s while it has a secondary index", name,
                         field_type_name(after.field).text);
    return LOCHAN_OK;
}

static lochan_status follow_write(struct metadata_job *job, const struct table_event *event,
                                  lochan_error *err) {
    TRY(check_column(job, event->commit, err));
    if (job->skips_rows) return LOCHAN_OK;
    struct watched_column column = watch(job->table, job->definition);
    return key_changes_of_commit(job->table, event->time, NULL, event->commit,
                                 &(struct key_listener){record_entries, job->sink, &column}, err);
}

static lochan_status follow_commit(struct metadata_job *job, const struct table_event *event,
                                   lochan_error *err) {
    if (event->kind != EVENT_WRITE) return LOCHAN_OK;
    lochan_status status = follow_write(job, event, err);
    if (status != LOCHAN_REFUSED && status != LOCHAN_UNSUPPORTED) return status;
    return error_wrap(err, status,
                      "keeping the index that hoodie.metadata.index.drop=%s would drop",
                      job->definition->name);
}

const struct partition_ops secondary_index_ops = {
    .name = SECONDARY_PREFIX,
    .needs = RECORD_INDEX_PARTITION,
    .follows_rows = true,
    .define = define,
    .build = build,
    .commit = follow_commit,
};
