#include "slice/projector.h"

#include "base/memory.h"
#include "column/cast.h"
#include "column/schema.h"
#include "table/field_path.h"
#include "table/keys.h"

size_t projector_find(const struct projector *projector, size_t column) {
    for (size_t i = 0; i < projector->read.child_count; i++)
        if (projector->columns[i] == column) return i;
    return FIELD_ABSENT;
}

static void add_column(struct projector *projector, struct field *fields, size_t column) {
    if (projector_find(projector, column) != FIELD_ABSENT) return;
    fields[projector->read.child_count] = projector->whole->children[column];
    projector->columns[projector->read.child_count++] = column;
}

/* keygen_open reports a name that the schema lacks. */
static void add_named(struct projector *projector, struct field *fields, struct name_list names) {
    struct field_path path;
    for (size_t i = 0; i < names.count; i++)
        if (field_path_find(projector->whole, names.names[i], &path))
            add_column(projector, fields, path.steps[0]);
}

lochan_status projector_init(struct projector *projector, const struct slice_source *source,
                             const size_t *columns, size_t count, lochan_error *err) {
    *projector = (struct projector){.whole = source->schema};
    size_t most = source->schema->child_count;
    struct field *fields = arena_alloc(&projector->arena, most, sizeof *fields);
    projector->columns = arena_alloc(&projector->arena, most, sizeof *projector->columns);
    if (!fields || !projector->columns) return error_no_memory(err);
    projector->read = (struct field){.name = "", .type = TYPE_STRUCT, .children = fields};
    for (size_t i = 0; i < count; i++) add_column(projector, fields, columns[i]);
    projector->schema = projector->read;

    const struct layout *layout = &source->table->layout;
    if (layout->has_meta_fields || projector_find(projector, META_RECORD_KEY) == FIELD_ABSENT)
        return LOCHAN_OK;
    if (layout->key_fields.count == 0)
        return error_set(err, LOCHAN_UNSUPPORTED,
                         "the table has neither key fields nor stored record keys "
                         "(hoodie.populate.meta.fields=false)");
    add_named(projector, fields, layout->key_fields);
    add_named(projector, fields, layout->partition_fields);
    TRY(keygen_open(source->table, &projector->read, &projector->keygen, err));
    return batch_init(&projector->conformed, &projector->read, err);
}

void projector_release(struct projector *projector) {
    batch_release(&projector->conformed);
    keygen_close(projector->keygen);
    arena_release(&projector->arena);
    *projector = (struct projector){0};
}

/* Spoils `stored`. */
static lochan_status project(struct projector *projector, struct batch *stored, struct batch *out,
                             lochan_error *err) {
    if (!projector->keygen) return batch_conform(stored, out, CONFORM_STORED, err);
    struct batch *conformed = &projector->conformed;
    TRY(batch_conform(stored, conformed, CONFORM_STORED, err));
    struct column *keys = &conformed->columns[projector_find(projector, META_RECORD_KEY)];
    column_clear(keys);
    TRY(keygen_keys(projector->keygen, conformed, keys, err));
    return batch_conform(conformed, out, CONFORM_STORED, err);
}

/* Names are matched against the whole schema, so that a column cannot pass for an unread
 * look-alike. */
lochan_status projector_sources(const struct projector *projector,
                                const struct parquet_reader *base, size_t *sources,
                                lochan_error *err) {
    size_t *all = mem_calloc(projector->whole->child_count, sizeof *all);
    if (!all) return error_no_memory(err);
    lochan_status status = schema_sources(parquet_schema(base), projector->whole, all, err);
    for (size_t i = 0; i < projector->read.child_count; i++)
        sources[i] = all[projector->columns[i]];
    mem_free(all);
    return status;
}

/* Selects those of the columns that the file has. */
static lochan_status select_columns(const struct projector *projector,
                                    const struct parquet_reader *base, struct arena *arena,
                                    struct parquet_selection *selection, lochan_error *err) {
    size_t *sources = arena_alloc(arena, projector->read.child_count, sizeof *sources);
    if (!sources) return error_no_memory(err);
    TRY(projector_sources(projector, base, sources, err));
    selection->columns = sources;
    for (size_t i = 0; i < projector->read.child_count; i++)
        if (sources[i] != FIELD_ABSENT) sources[selection->column_count++] = sources[i];
    return LOCHAN_OK;
}

lochan_status projector_take(struct projector *projector, struct parquet_reader *base,
                             const uint64_t *positions, size_t count, struct batch *out,
                             lochan_error *err) {
    struct arena arena = {0};
    struct parquet_selection selection = {0};
    struct batch stored = {0};
    struct field schema = {.name = "", .type = TYPE_STRUCT};
    lochan_status status;
    TRY_OR_DONE(select_columns(projector, base, &arena, &selection, err));
    struct field *fields = arena_alloc(&arena, selection.column_count, sizeof *fields);
    if (!fields) TRY_OR_DONE(error_no_memory(err));
    for (size_t i = 0; i < selection.column_count; i++)
        fields[i] = parquet_schema(base)->children[selection.columns[i]];
    schema.children = fields;
    schema.child_count = selection.column_count;
    TRY_OR_DONE(batch_init(&stored, &schema, err));
    for (size_t i = 0; i < selection.column_count; i++)
        TRY_OR_DONE(
            parquet_take(base, selection.columns[i], positions, count, &stored.columns[i], err));
    stored.row_count = count;
    stored.origin.source = storage_reader_name(parquet_file(base));
    status = project(projector, &stored, out, err);
done:
    batch_release(&stored);
    arena_release(&arena);
    return status;
}

lochan_status projected_rows_open(struct projected_rows *rows, struct projector *projector,
                                  struct row_source *source, lochan_error *err) {
    *rows = (struct projected_rows){.projector = projector, .cursor.source = source};
    return batch_init(&rows->stored, source->schema, err);
}

lochan_status projected_rows_of_base(struct projected_rows *rows, struct projector *projector,
                                     struct parquet_reader *base, const struct buffer *ranges,
                                     lochan_error *err) {
    struct parquet_selection selection = {.borrows_reader = true};
    if (ranges) {
        selection.rows = BUFFER_ITEMS(ranges, struct row_range);
        selection.range_count = BUFFER_COUNT(ranges, struct row_range);
    }
    struct arena arena = {0};
    struct row_source *source = NULL;
    lochan_status status = select_columns(projector, base, &arena, &selection, err);
    if (status == LOCHAN_OK) status = parquet_source(base, &selection, &source, err);
    arena_release(&arena);
    TRY(status);
    return projected_rows_open(rows, projector, source, err);
}

lochan_status projected_rows_next(struct projected_rows *rows, struct batch *out,
                                  lochan_error *err) {
    TRY(row_cursor_next(&rows->cursor, &rows->stored, err));
    if (rows->stored.row_count) return project(rows->projector, &rows->stored, out, err);
    batch_clear(out);
    return LOCHAN_OK;
}

void projected_rows_close(struct projected_rows *rows) {
    batch_release(&rows->stored);
    row_part_close(rows->cursor.part);
    row_source_close(rows->cursor.source);
    *rows = (struct projected_rows){0};
}
