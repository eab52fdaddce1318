/* Where a table's schema comes from, and its Avro JSON. */
#include "format/avro/schema.h"
#include "table/file_view.h"
#include "table/history.h"
#include "table/keys.h"
#include "table/layout.h"

const char *const meta_column_names[META_COLUMN_COUNT] = {
    "_hoodie_commit_time",    "_hoodie_commit_seqno", "_hoodie_record_key",
    "_hoodie_partition_path", "_hoodie_file_name",
};

static bool is_meta_column(const char *name) {
    for (size_t i = 0; i < META_COLUMN_COUNT; i++)
        if (!strcmp(name, meta_column_names[i])) return true;
    return false;
}

/* The columns of `schema` but for any meta columns, after `meta_count` of those. */
static lochan_status rebuild(const struct field *schema, size_t meta_count, struct arena *arena,
                             const struct field **out, lochan_error *err) {
    struct field *root = arena_copy(arena, schema, 1, sizeof *root);
    struct field *columns = arena_alloc(arena, meta_count + schema->child_count, sizeof *columns);
    if (!root || !columns) return error_no_memory(err);
    root->children = columns;
    root->child_count = meta_count;
    for (size_t i = 0; i < meta_count; i++)
        columns[i] =
            (struct field){.name = meta_column_names[i], .type = TYPE_STRING, .nullable = true};
    for (size_t i = 0; i < schema->child_count; i++)
        if (!is_meta_column(schema->children[i].name))
            columns[root->child_count++] = schema->children[i];
    *out = root;
    return LOCHAN_OK;
}

lochan_status schema_with_meta_columns(const struct field *schema, struct arena *arena,
                                       const struct field **out, lochan_error *err) {
    return rebuild(schema, META_COLUMN_COUNT, arena, out, err);
}

lochan_status table_schema_json(const struct table *table, const struct field *schema,
                                bool with_meta_columns, struct arena *arena, const char **out,
                                lochan_error *err) {
    if (with_meta_columns) TRY(schema_with_meta_columns(schema, arena, &schema, err));
    return avro_schema_revise(table->schema_json, schema, arena, out, err);
}

/* Takes a copy of `schema`, as the record that Spark would name after the table. */
static lochan_status set_from_fields(struct table *table, const struct field *schema,
                                     lochan_error *err) {
    struct buffer name = {0};
    field_avro_name(table->layout.name, &name);
    const char *text = buffer_text(&name);
    const char *record =
        text ? arena_printf(&table->arena, "hoodie.%s.%s_record", text, text) : NULL;
    buffer_release(&name);
    if (!record) return error_no_memory(err);
    struct field copy;
    TRY(field_copy(schema, &table->arena, &copy, err));
    copy.name = record;
    TRY(rebuild(&copy, 0, &table->arena, &table->schema, err));
    table->settings.parquet.root_name = record;
    return avro_schema_format(table->schema, record, &table->arena, &table->schema_json, err);
}

/* Hudi's deletes can record an empty text, or a record with no fields, which settles nothing. */
static lochan_status set_from_json(struct table *table, const char *json, bool *found,
                                   lochan_error *err) {
    if (!json || !*json || !strcmp(json, "\"null\"") || !strcmp(json, "null")) return LOCHAN_OK;
    const struct field *parsed, *schema;
    const char *read_only;
    TRY(error_wrap(err, avro_schema_parse(bytes_of(json), &table->arena, &parsed, &read_only, err),
                   "the table's schema"));
    TRY(rebuild(parsed, 0, &table->arena, &schema, err));
    if (!schema->child_count) return LOCHAN_OK;
    if (field_find(schema, "_hoodie_operation") != FIELD_ABSENT)
        read_only = "column _hoodie_operation holds a changelog";
    if (read_only && table_is_for_writing(table))
        return error_set(err, LOCHAN_UNSUPPORTED, "lochan cannot write to this table: %s",
                         read_only);
    *found = true;
    table->schema = schema;
    if (schema->child_count != parsed->child_count)
        return avro_schema_revise(json, schema, &table->arena, &table->schema_json, err);
    table->schema_json = arena_strdup(&table->arena, json);
    return table->schema_json ? LOCHAN_OK : error_no_memory(err);
}

/* The write that completed last before `later`, or last of all if that is NULL. */
static const struct instant *completed_before(struct instant_list list,
                                              const struct instant *later) {
    const struct instant *best = NULL;
    for (size_t i = 0; i < list.count; i++) {
        const struct instant *instant = &list.instants[i];
        if (instant->state != INSTANT_COMPLETED || !instant_is_write(instant)) continue;
        int order = later ? strcmp(instant->completion, later->completion) : -1;
        if (order > 0 || (order == 0 && instant >= later)) continue;
        if (!best || strcmp(instant->completion, best->completion) >= 0) best = instant;
    }
    return best;
}

static lochan_status set_from_commit(struct table *table, const struct instant *instant,
                                     struct arena *scratch, bool *found, lochan_error *err) {
    struct commit_metadata commit;
    if (instant == table->timeline.latest_write)
        commit = *table->timeline.latest_commit;
    else
        TRY(timeline_read_commit(table->storage, &table->timeline, instant, scratch, &commit, err));
    if (commit.has_internal_schema)
        return error_set(err, LOCHAN_UNSUPPORTED,
                         "lochan cannot use a table with schema-on-read (commit %s)",
                         instant->time);
    return commit_is_service(&commit) ? LOCHAN_OK : set_from_json(table, commit.schema, found, err);
}

static lochan_status set_from_newest_file(struct table *table, struct arena *scratch,
                                          lochan_error *err) {
    struct slice_list list;
    TRY(view_all_slices(table, scratch, &list, err));
    const struct file_slice *newest = NULL;
    for (size_t i = 0; i < list.count; i++)
        if (list.files[i].path && (!newest || strcmp(list.files[i].instant, newest->instant) > 0))
            newest = &list.files[i];
    if (!newest) return LOCHAN_OK;
    struct storage_reader *file;
    struct parquet_reader *reader;
    TRY(storage_open_reader(table->storage, newest->path, &file, err));
    TRY(parquet_open(file, &reader, err));
    const char *json = arena_text(scratch, parquet_find_key_value(reader, "parquet.avro.schema"));
    bool found = false;
    lochan_status status = json ? set_from_json(table, json, &found, err) : error_no_memory(err);
    if (status == LOCHAN_OK && !found) status = set_from_fields(table, parquet_schema(reader), err);
    parquet_close(reader);
    return status;
}

static lochan_status set_from_commits(struct table *table, struct instant_list list, bool *found,
                                      lochan_error *err) {
    for (const struct instant *instant = NULL;
         !*found && (instant = completed_before(list, instant)) != NULL;) {
        struct arena scratch = {0};
        lochan_status status = set_from_commit(table, instant, &scratch, found, err);
        arena_release(&scratch);
        TRY(status);
    }
    return LOCHAN_OK;
}

lochan_status table_load_schema(struct table *table, lochan_error *err) {
    struct instant_list list = {table->timeline.instants, table->timeline.count};
    const struct instant *newest = completed_before(list, NULL);
    bool found = false;
    TRY(set_from_commits(table, list, &found, err));
    if (found) return LOCHAN_OK;
    struct arena scratch = {0};
    lochan_status status;
    TRY_OR_DONE(history_list(table->storage, &table->timeline, (struct time_range){0},
                             (struct time_range){0}, &scratch, &list, err));
    TRY_OR_DONE(set_from_commits(table, list, &found, err));
    if (found) goto done;
    /* A file comes before the properties, whose schema is never updated. */
    if (newest && !table->schema) {
        TRY_OR_DONE(set_from_newest_file(table, &scratch, err));
        if (table->schema) goto done;
    }
    if (!newest || !table->schema)
        status = set_from_json(table, properties_get(&table->properties, PROPERTY_CREATE_SCHEMA),
                               &found, err);
done:
    arena_release(&scratch);
    return status;
}

lochan_status table_adopt_schema(struct table *table, const struct field *schema,
                                 lochan_error *err) {
    TRY(set_from_fields(table, schema, err));
    if (!table->schema->child_count || field_find(schema, "_hoodie_operation") != FIELD_ABSENT)
        return error_set(err, LOCHAN_REFUSED,
                         "a table needs columns, and none may be _hoodie_operation");
    TRY(layout_bind(table, err));
    struct keygen *checked;
    TRY(keygen_open(table, table->schema, &checked, err));
    keygen_close(checked);
    return table->exists ? LOCHAN_OK : new_table_complete(table, err);
}
