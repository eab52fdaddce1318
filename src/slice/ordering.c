#include "slice/ordering.h"

lochan_status ordering_init(struct ordering *ordering, const struct slice_source *source,
                            lochan_error *err) {
    const struct layout *layout = &source->table->layout;
    size_t count = layout->merge_mode == MERGE_EVENT_TIME ? layout->ordering_fields.count : 0;
    *ordering = (struct ordering){.source = source, .field_count = count};
    ordering->paths = arena_alloc(&ordering->arena, count, sizeof *ordering->paths);
    struct field *schema = arena_alloc(&ordering->arena, 1 + count, sizeof *schema);
    if (!ordering->paths || !schema) return error_no_memory(err);
    struct field *fields = schema + 1;
    *schema =
        (struct field){.name = "", .type = TYPE_STRUCT, .child_count = count, .children = fields};
    for (size_t i = 0; i < count; i++) {
        const char *name = layout->ordering_fields.names[i];
        struct field_path *path = &ordering->paths[i];
        if (!field_path_find(source->schema, name, path) || type_is_nested(path->field->type))
            return error_set(err, LOCHAN_UNSUPPORTED,
                             "the ordering field %s is not a single value of the table's rows",
                             name);
        fields[i] = *path->field;
        fields[i].nullable = true;
    }
    return batch_init(&ordering->values, schema, err);
}

void ordering_release(struct ordering *ordering) {
    batch_release(&ordering->values);
    arena_release(&ordering->arena);
}

lochan_status ordering_project(struct ordering *ordering, const size_t *others, size_t other_count,
                               struct projector *out, lochan_error *err) {
    size_t count = other_count + ordering->field_count;
    size_t *columns = arena_alloc(&ordering->arena, count, sizeof *columns);
    if (!columns) return error_no_memory(err);
    for (size_t i = 0; i < count; i++)
        columns[i] = i < other_count ? others[i] : ordering->paths[i - other_count].steps[0];
    return projector_init(out, ordering->source, columns, count, err);
}

lochan_status ordering_add(struct ordering *ordering, const struct projector *projector,
                           const struct batch *rows, uint32_t *first, lochan_error *err) {
    *first = (uint32_t)ordering->values.row_count;
    for (size_t i = 0; i < ordering->field_count; i++) {
        struct field_path path = {.depth = 1, .steps = {(uint32_t)i + 1}};
        if (projector) {
            path = ordering->paths[i];
            path.steps[0] = (uint32_t)projector_find(projector, path.steps[0]);
        }
        column_append_range(&ordering->values.columns[i], field_path_column(&path, rows), 0,
                            rows->row_count);
    }
    if (ordering->field_count) ordering->values.row_count += rows->row_count;
    return batch_status(&ordering->values, err);
}

lochan_status ordering_add_base_rows(struct ordering *ordering, struct parquet_reader *base,
                                     const uint64_t *positions, size_t count, uint32_t *first,
                                     lochan_error *err) {
    struct projector projector = {0};
    struct batch rows = {0};
    lochan_status status;
    TRY_OR_DONE(ordering_project(ordering, NULL, 0, &projector, err));
    TRY_OR_DONE(batch_init(&rows, &projector.schema, err));
    TRY_OR_DONE(projector_take(&projector, base, positions, count, &rows, err));
    status = ordering_add(ordering, &projector, &rows, first, err);
done:
    batch_release(&rows);
    projector_release(&projector);
    return status;
}

lochan_status ordering_keep(struct ordering *ordering, const uint32_t *rows, size_t count,
                            lochan_error *err) {
    struct batch all = ordering->values;
    lochan_status status = batch_init(&ordering->values, all.schema, err);
    if (status == LOCHAN_OK) batch_append_rows(&ordering->values, &all, rows, count);
    batch_release(&all);
    TRY(status);
    return batch_status(&ordering->values, err);
}

bool ordering_newer_wins(const struct ordering *ordering, uint32_t newer, uint32_t older) {
    if (newer == NO_ORDERING || older == NO_ORDERING) return true;
    for (size_t i = 0; i < ordering->field_count; i++) {
        const struct column *values = &ordering->values.columns[i];
        bool has_newer = !column_is_null(values, newer), has_older = !column_is_null(values, older);
        int order = has_newer && has_older ? column_compare(values, newer, values, older)
                                           : ORDER_OF(has_newer, has_older);
        if (order) return order > 0;
    }
    return true;
}

/* Hudi spells "no ordering value" as the 32-bit integer 0, and cannot tell a real one from it. A
 * null's slot is 0 too. */
bool ordering_is_unconditional(const struct ordering *ordering, uint32_t row) {
    const struct column *values = ordering->values.columns;
    if (ordering->field_count == 1 &&
        (values->field->type == TYPE_INT32 || values->field->type == TYPE_DATE))
        return column_integer(values, row) == 0;
    for (size_t i = 0; i < ordering->field_count; i++)
        if (!column_is_null(&values[i], row)) return false;
    return true;
}

/* Bounds say nothing of NaN, which is the greatest float. */
lochan_status ordering_read_bounds(const struct ordering *ordering, struct parquet_reader *base,
                                   struct base_bounds *out, lochan_error *err) {
    const struct field *field = ordering->paths->field, *stored = parquet_schema(base);
    size_t column = ordering->paths->depth == 1 ? field_find(stored, field->name) : FIELD_ABSENT;
    if (column == FIELD_ABSENT || type_is_real(field->type) ||
        !field_same_type(&stored->children[column], field))
        return LOCHAN_OK;
    return parquet_zones(base, column, true, &out->map, err);
}

bool ordering_surely_wins(const struct ordering *ordering, uint32_t newer,
                          struct base_bounds *bounds, uint64_t position) {
    if (newer == NO_ORDERING) return true;
    const struct zone *zones = BUFFER_ITEMS(&bounds->map.zones, struct zone);
    size_t count = BUFFER_COUNT(&bounds->map.zones, struct zone);
    while (bounds->zone < count && zones[bounds->zone].rows.end <= position) bounds->zone++;
    const struct column *values = ordering->values.columns, *greatest = &bounds->map.greatest;
    if (bounds->zone == count || column_is_null(values, newer) ||
        column_is_null(greatest, bounds->zone))
        return false;
    int order = column_compare(values, newer, greatest, bounds->zone);
    return order > 0 || (order == 0 && ordering->field_count == 1);
}
