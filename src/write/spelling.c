#include "write/spelling.h"

#include <limits.h>

#include "column/cast.h"
#include "slice/delta_writer.h"
#include "table/field_path.h"
#include "table/file_view.h"
#include "table/keys.h"
#include "table/layout.h"

enum { SAMPLE_FILES = 8, SAMPLE_ROWS_PER_FILE = 64, MAX_RECENT_WRITES = 32 };

/* Stored rows: their keys, their partition paths, and the columns that those are made from. */
struct sample {
    struct arena arena;
    struct field schema;
    struct batch rows;
};

enum { STORED_KEY, STORED_PARTITION, STORED_COLUMNS };

static void add_columns(struct sample *sample, const struct field *schema, struct name_list names,
                        struct field *columns) {
    struct field_path path;
    for (size_t i = 0; i < names.count; i++) {
        if (!field_path_find(schema, names.names[i], &path)) continue;
        const struct field *column = &schema->children[path.steps[0]];
        if (field_find(&sample->schema, column->name) == FIELD_ABSENT)
            columns[sample->schema.child_count++] = *column;
    }
}

static lochan_status sample_init(struct sample *sample, const struct table *table,
                                 lochan_error *err) {
    struct field *columns =
        arena_alloc(&sample->arena, STORED_COLUMNS + table->schema->child_count, sizeof *columns);
    if (!columns) return error_no_memory(err);
    for (size_t i = 0; i < STORED_COLUMNS; i++)
        columns[i] = (struct field){
            .name = meta_column_names[META_RECORD_KEY + i], .type = TYPE_STRING, .nullable = true};
    sample->schema = (struct field){
        .name = "", .type = TYPE_STRUCT, .child_count = STORED_COLUMNS, .children = columns};
    add_columns(sample, table->schema, table->layout.key_fields, columns);
    add_columns(sample, table->schema, table->layout.partition_fields, columns);
    return batch_init(&sample->rows, &sample->schema, err);
}

static lochan_status take_column(struct parquet_reader *reader, const uint64_t *positions,
                                 size_t count, struct column *to, lochan_error *err) {
    size_t index = field_match(parquet_schema(reader), to->field->name), bad_row;
    if (index == FIELD_ABSENT)
        return error_set(err, LOCHAN_REFUSED, "%s has no column %s",
                         storage_reader_name(parquet_file(reader)), to->field->name);
    struct column stored;
    lochan_status status = column_init(&stored, &parquet_schema(reader)->children[index], err);
    if (status == LOCHAN_OK) status = parquet_take(reader, index, positions, count, &stored, err);
    if (status == LOCHAN_OK) status = column_cast(&stored, to, &bad_row, err);
    column_release(&stored);
    return status;
}

/* Takes the file's first and last rows, which cost few pages and are likely to come from different
 * writes. */
static lochan_status sample_rows(struct sample *sample, struct parquet_reader *reader,
                                 lochan_error *err) {
    uint64_t total = parquet_footer(reader)->row_count, positions[SAMPLE_ROWS_PER_FILE];
    size_t count = MIN(total, SAMPLE_ROWS_PER_FILE);
    for (size_t i = 0; i < count; i++) positions[i] = i < count / 2 ? i : total - (count - i);
    for (size_t i = 0; count && i < sample->schema.child_count; i++)
        TRY(take_column(reader, positions, count, &sample->rows.columns[i], err));
    sample->rows.row_count += count;
    return LOCHAN_OK;
}

static lochan_status open_file(const struct table *table, const char *path,
                               struct parquet_reader **out, lochan_error *err) {
    struct storage_reader *file;
    TRY(storage_open_reader(table->storage, path, &file, err));
    return parquet_open(file, out, err);
}

static lochan_status sample_base(struct sample *sample, const struct table *table, const char *path,
                                 lochan_error *err) {
    struct parquet_reader *reader;
    TRY(open_file(table, path, &reader, err));
    lochan_status status = sample_rows(sample, reader, err);
    parquet_close(reader);
    return status;
}

static lochan_status sample_block(struct sample *sample, struct log_reader *log,
                                  const struct log_block *block, lochan_error *err) {
    struct log_schemas *schemas = NULL;
    struct row_cursor cursor = {0};
    struct batch stored = {0}, rows = {0};
    lochan_status status;
    TRY_OR_DONE(log_schemas_open(&schemas, err));
    TRY_OR_DONE(log_block_rows(log, block, schemas, &sample->schema, &cursor.source, err));
    TRY_OR_DONE(batch_init(&stored, cursor.source->schema, err));
    TRY_OR_DONE(batch_init(&rows, &sample->schema, err));
    TRY_OR_DONE(row_cursor_next(&cursor, &stored, err));
    TRY_OR_DONE(batch_conform(&stored, &rows, CONFORM_STORED, err));
    batch_append_range(&sample->rows, &rows, 0, MIN(rows.row_count, SAMPLE_ROWS_PER_FILE));
    status = batch_status(&sample->rows, err);
done:
    batch_release(&rows);
    batch_release(&stored);
    row_part_close(cursor.part);
    row_source_close(cursor.source);
    log_schemas_close(schemas);
    return status;
}

/* Takes the first whole rows of a log, if it has any. */
static lochan_status sample_log(struct sample *sample, const struct table *table, const char *path,
                                lochan_error *err) {
    struct storage_reader *file;
    struct log_reader *log;
    TRY(storage_open_reader(table->storage, path, &file, err));
    TRY(log_open(file, &log, err));
    const struct log_block *chosen = NULL;
    for (size_t i = 0; !chosen && i < log_block_count(log); i++) {
        const struct log_block *block = log_block_at(log, i);
        if (log_block_has_rows(block) && !block->partial) chosen = block;
    }
    lochan_status status = chosen ? sample_block(sample, log, chosen, err) : LOCHAN_OK;
    log_close(log);
    return status;
}

static lochan_status sample_whole_table(struct sample *sample, const struct table *table,
                                        lochan_error *err) {
    struct slice_list list;
    TRY(view_all_slices(table, &sample->arena, &list, err));
    size_t stride = list.count / SAMPLE_FILES + 1;
    for (size_t i = 0; i < list.count;) {
        const struct file_slice *slice = &list.files[i];
        size_t before = sample->rows.row_count;
        if (slice->path)
            TRY(sample_base(sample, table, slice->path, err));
        else if (slice->log_count)
            TRY(sample_log(sample, table, slice->logs->path, err));
        i += sample->rows.row_count > before ? stride : 1;
    }
    return LOCHAN_OK;
}

/* Sets `out` to the live file of the group that gained most rows in a write, or to NULL. */
static lochan_status find_main_file(const struct table *table, const struct commit_metadata *commit,
                                    struct arena *arena, const struct file_slice **out,
                                    lochan_error *err) {
    *out = NULL;
    if (!commit->stat_count) return LOCHAN_OK;
    const struct write_stat *stat = commit->stats;
    for (size_t i = 1; i < commit->stat_count; i++)
        if (commit->stats[i].inserts > stat->inserts) stat = &commit->stats[i];
    struct slice_list list;
    TRY(view_slices(table, stat->partition, arena, &list, err));
    for (size_t i = 0; i < list.count; i++)
        if (!strcmp(list.files[i].file_id, stat->file_id)) *out = &list.files[i];
    return LOCHAN_OK;
}

/* Sets `ours`, and samples nothing, if lochan made the write and so has checked what came before.
 * A delete by a condition checks nothing, nor does a service. */
static lochan_status sample_write(struct sample *sample, const struct table *table,
                                  const struct instant *instant, bool *ours, lochan_error *err) {
    struct commit_metadata commit;
    const struct file_slice *file;
    TRY(timeline_read_commit(table->storage, &table->timeline, instant, &sample->arena, &commit,
                             err));
    if (!strcmp(commit.operation, "DELETE") || commit_is_service(&commit)) return LOCHAN_OK;
    TRY(find_main_file(table, &commit, &sample->arena, &file, err));
    if (!file) return LOCHAN_OK;
    for (size_t i = 0; i < file->log_count; i++) {
        const struct log_file *log = &file->logs[i];
        if (strcmp(log->instant, instant->time) != 0) continue;
        *ours = delta_kind_of(log) != DELTA_FOREIGN;
        return *ours ? LOCHAN_OK : sample_log(sample, table, log->path, err);
    }
    if (!file->path) return LOCHAN_OK;
    struct parquet_reader *reader;
    TRY(open_file(table, file->path, &reader, err));
    *ours = !strcmp(file->instant, instant->time) &&
            parquet_written_before(parquet_footer(reader), "lochan", INT_MAX, 0, 0);
    lochan_status status = *ours ? LOCHAN_OK : sample_rows(sample, reader, err);
    parquet_close(reader);
    return status;
}

static lochan_status sample_recent_writes(struct sample *sample, const struct table *table,
                                          lochan_error *err) {
    bool ours = false;
    for (size_t i = table->timeline.count, seen = 0; i-- && !ours && seen < MAX_RECENT_WRITES;) {
        const struct instant *instant = &table->timeline.instants[i];
        if (instant->state != INSTANT_COMPLETED || !instant_is_write(instant)) continue;
        TRY(sample_write(sample, table, instant, &ours, err));
        seen++;
    }
    return LOCHAN_OK;
}

static lochan_status compare(const struct batch *rows, size_t column, size_t row, struct bytes ours,
                             lochan_error *err) {
    struct bytes stored = column_bytes(&rows->columns[column], row);
    if (bytes_equal(stored, ours)) return LOCHAN_OK;
    return error_set(err, LOCHAN_REFUSED, "a row is stored with the %s '%.*s', not '%.*s'",
                     column == STORED_KEY ? "key" : "partition path", BYTES_QUOTED(stored),
                     BYTES_QUOTED(ours));
}

/* How many rows must lie in the folder that their values call for. A global index that does not
 * move rows leaves some elsewhere. */
enum folders_needed { FOLDERS_OF_ALL, FOLDERS_OF_SOME, FOLDERS_OF_NONE };

static enum folders_needed least_folders_needed(const struct table *table) {
    const struct index_settings *indexing = &table->settings.indexing;
    enum index_kind kind = table->settings.index;
    if (!index_kind_is_global(kind, indexing)) return FOLDERS_OF_ALL;
    bool has_strays = index_settings_show_strays(indexing);
    return has_strays || !indexing->moves_rows[kind] ? FOLDERS_OF_NONE : FOLDERS_OF_SOME;
}

/* LOCHAN_REFUSED unless `spelling` gives the rows of the sample their stored keys and paths. */
static lochan_status try_spelling(const struct table *table, struct key_spelling spelling,
                                  enum folders_needed needed, const struct batch *rows,
                                  lochan_error *err) {
    struct table trial = *table;
    trial.layout.spelling = spelling;
    bool has_keys = table->layout.key_fields.count;
    struct keygen *keygen = NULL;
    struct column keys = {0};
    struct buffer path = {0};
    lochan_status status;
    TRY_OR_DONE(keygen_open(&trial, rows->schema, &keygen, err));
    TRY_OR_DONE(column_init(&keys, rows->columns[STORED_KEY].field, err));
    if (has_keys) TRY_OR_DONE(keygen_keys(keygen, rows, &keys, err));
    for (size_t row = 0; has_keys && row < rows->row_count; row++)
        TRY_OR_DONE(compare(rows, STORED_KEY, row, column_bytes(&keys, row), err));
    for (size_t row = 0; needed != FOLDERS_OF_NONE && row < rows->row_count; row++) {
        buffer_clear(&path);
        TRY_OR_DONE(keygen_partition_of(keygen, rows, row, &path, err));
        status = compare(rows, STORED_PARTITION, row, buffer_bytes(&path), err);
        if ((status == LOCHAN_OK) == (needed == FOLDERS_OF_SOME)) break;
    }
done:
    buffer_release(&path);
    column_release(&keys);
    keygen_close(keygen);
    return status;
}

static bool is_open(const struct table *table, enum option_id id) {
    bool applies =
        id == OPTION_BARE_KEY ? table->layout.key_fields.count == 1 : layout_uses(table, id);
    return applies && table->layout.is_foreign && !option_stored(&table->properties, id);
}

static lochan_status follow(struct table *table, struct key_spelling spelling, lochan_error *err) {
    table->layout.spelling = spelling;
    if (is_open(table, OPTION_BARE_KEY) && layout_uses(table, OPTION_BARE_KEY))
        TRY(table_set_property(table, option_key(OPTION_BARE_KEY).text,
                               spelling.names_single_field ? "false" : "true", err));
    if (is_open(table, OPTION_KEY_TIMESTAMPS))
        TRY(table_set_property(
            table, option_key(OPTION_KEY_TIMESTAMPS).text,
            option_catalogue[OPTION_KEY_TIMESTAMPS].choices[spelling.timestamps].value, err));
    return table->layout.is_foreign ? table_set_property(table, PROPERTY_KEYS_CHECKED, "true", err)
                                    : LOCHAN_OK;
}

/* Tries the spellings that the properties leave open, Spark's default first. */
static lochan_status choose(struct table *table, const struct batch *rows, lochan_error *err) {
    struct key_spelling known = table->layout.spelling;
    int key_forms = is_open(table, OPTION_BARE_KEY) ? 2 : 1;
    int time_forms = is_open(table, OPTION_KEY_TIMESTAMPS) ? TIMESTAMPS_MILLIS + 1 : 1;
    int forms = key_forms * time_forms;
    for (int i = 0; i < forms * ((int)least_folders_needed(table) + 1); i++) {
        struct key_spelling spelling = {
            .names_single_field = key_forms > 1 ? i % 2 : known.names_single_field,
            .timestamps = time_forms > 1 ? (enum timestamp_spelling)(i % forms / key_forms)
                                         : known.timestamps,
        };
        lochan_status status =
            try_spelling(table, spelling, (enum folders_needed)(i / forms), rows, i ? NULL : err);
        if (status == LOCHAN_OK) return follow(table, spelling, err);
        if (status != LOCHAN_REFUSED) return i ? error_no_memory(err) : status;
    }
    return error_wrap(err, LOCHAN_REFUSED,
                      "the table's keys or folders are not all spelled in one way that lochan "
                      "knows, or a global index has left rows in old folders, so updates would "
                      "become duplicates");
}

static lochan_status refuse_unknown_form(const struct table *table, lochan_error *err) {
    const char *key = table->layout.key_fields.names[0];
    return error_set(err, LOCHAN_REFUSED,
                     "the table has no row that shows whether its writer spells a key as '7' (Hudi "
                     "0.14.1 to 1.0.2) or as '%s:7': set %s to true or to false",
                     key, option_catalogue[OPTION_BARE_KEY].name);
}

lochan_status spelling_settle(struct table *table, lochan_error *err) {
    if (!table->exists || !table->schema) return LOCHAN_OK;
    bool unchecked =
        table->layout.is_foreign && !properties_get(&table->properties, PROPERTY_KEYS_CHECKED);
    bool disputed =
        layout_uses(table, OPTION_BARE_KEY) || layout_uses(table, OPTION_KEY_TIMESTAMPS);
    /* Replacing every row is the way out of a table whose spellings are mixed. */
    bool replaces_all = table->operation == OPERATION_OVERWRITE && table->settings.overwrite_all;
    if (!unchecked && (!disputed || replaces_all)) return LOCHAN_OK;

    struct sample sample = {0};
    lochan_status status;
    TRY_OR_DONE(sample_init(&sample, table, err));
    if (unchecked) TRY_OR_DONE(sample_whole_table(&sample, table, err));
    if (disputed) TRY_OR_DONE(sample_recent_writes(&sample, table, err));
    if (sample.rows.row_count)
        status = choose(table, &sample.rows, err);
    else if (table->layout.version == 8 && is_open(table, OPTION_BARE_KEY) &&
             layout_uses(table, OPTION_BARE_KEY))
        status = refuse_unknown_form(table, err);
done:
    batch_release(&sample.rows);
    arena_release(&sample.arena);
    return status;
}
