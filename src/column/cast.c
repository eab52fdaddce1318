/* A cast has two passes: one brings the values into the new layout, and one checks what the layout
 * cannot, such as nulls and UTF-8. Where the layouts agree the first is a swap or a copy. */
#include "column/cast.h"

#include "base/limits.h"
#include "base/memory.h"
#include "column/cast_scalar.h"
#include "column/schema.h"

struct cast {
    enum conform_mode mode;
    bool may_swap;  /* the target starts empty, and the source may be spoiled */
    size_t bad_row; /* in the column at hand; each level on the way up makes it its own */
    lochan_error *err;
};

static bool same_layout(const struct cast *cast, const struct field *from, const struct field *to) {
    if (type_is_bytes(from->type)) return type_is_bytes(to->type);
    if (from->type != to->type) return false;
    if (from->type == TYPE_DECIMAL)
        return from->scale == to->scale && from->precision <= to->precision;
    if (from->type == TYPE_TIMESTAMP)
        return from->unit == to->unit &&
               (cast->mode == CONFORM_STORED || !cast_drops_zone(from, to));
    if (from->type == TYPE_STRUCT && !schema_same_names(from, to)) return false;
    for (size_t i = 0; i < from->child_count; i++)
        if (!same_layout(cast, &from->children[i], &to->children[i])) return false;
    return true;
}

/* Carries a failure in a child up to its parent. */
static lochan_status blame_child(struct cast *cast, const struct column *parent, size_t child,
                                 lochan_status status) {
    if (status != LOCHAN_REFUSED) return status;
    const struct field *field = parent->field;
    if (field->type == TYPE_STRUCT)
        return error_wrap(cast->err, status, "member %s", field->children[child].name);
    size_t row = 0;
    while (row + 1 < parent->length && (size_t)column_offsets(parent)[row + 1] <= cast->bad_row)
        row++;
    size_t position = cast->bad_row - (size_t)column_offsets(parent)[row] + 1;
    cast->bad_row = row;
    const char *part = field->type == TYPE_LIST ? "element" : child == 0 ? "key" : "value";
    return error_wrap(cast->err, status, "%s %zu", part, position);
}

/* ---- Converting ---- */

static lochan_status convert(struct cast *cast, struct column *from, struct column *to);

static lochan_status convert_members(struct cast *cast, struct column *from, struct column *to,
                                     size_t *sources) {
    TRY(schema_sources(from->field, to->field, sources, cast->err));
    for (size_t i = 0; i < to->field->child_count; i++) {
        if (sources[i] == FIELD_ABSENT)
            column_append_nulls(&to->children[i], from->length);
        else
            TRY(blame_child(cast, from, sources[i],
                            convert(cast, &from->children[sources[i]], &to->children[i])));
    }
    column_add_rows_like(to, from);
    return LOCHAN_OK;
}

static lochan_status convert_struct(struct cast *cast, struct column *from, struct column *to) {
    size_t *sources = mem_calloc(to->field->child_count, sizeof *sources);
    if (!sources) return error_no_memory(cast->err);
    lochan_status status = convert_members(cast, from, to, sources);
    mem_free(sources);
    return status;
}

static lochan_status convert_elements(struct cast *cast, struct column *from, struct column *to) {
    size_t start = to->children[0].length;
    to->too_large |= start + from->children[0].length > LIMIT_COLUMN_OFFSET;
    int32_t *offsets = buffer_extend(&to->offsets, from->length * sizeof *offsets);
    if (!offsets || to->too_large) return column_status(to, cast->err);
    for (size_t row = 0; row < from->length; row++)
        offsets[row] = (int32_t)start + column_offsets(from)[row + 1];
    for (size_t i = 0; i < to->field->child_count; i++)
        TRY(blame_child(cast, from, i, convert(cast, &from->children[i], &to->children[i])));
    column_add_rows_like(to, from);
    return LOCHAN_OK;
}

static lochan_status convert(struct cast *cast, struct column *from, struct column *to) {
    enum type type = from->field->type;
    cast->bad_row = 0;
    if (type == TYPE_NULL || from->null_count == from->length)
        column_append_nulls(to, from->length);
    else if (!same_layout(cast, from->field, to->field))
        return type != to->field->type || !type_is_nested(type)
                   ? cast_scalars(from, to, cast->mode, &cast->bad_row, cast->err)
               : type == TYPE_STRUCT ? convert_struct(cast, from, to)
                                     : convert_elements(cast, from, to);
    else if (cast->may_swap)
        column_swap(from, to);
    else
        column_append_range(to, from, 0, from->length);
    return LOCHAN_OK;
}

/* ---- Checking ---- */

/* `parent` is the struct that the column is a member of, or NULL. */
static lochan_status check_nulls(struct cast *cast, const struct column *column,
                                 const struct column *parent, size_t begin) {
    if (column->field->nullable || column->field->type == TYPE_NULL) return LOCHAN_OK;
    if (column->null_count == (parent ? parent->null_count : 0)) return LOCHAN_OK;
    for (size_t row = begin; row < column->length; row++) {
        if (!column_is_null(column, row) || (parent && column_is_null(parent, row))) continue;
        cast->bad_row = row;
        return error_set(cast->err, LOCHAN_REFUSED, "a value is required, but it is null");
    }
    return LOCHAN_OK;
}

static lochan_status check(struct cast *cast, const struct column *column,
                           const struct column *parent, size_t begin) {
    TRY(check_nulls(cast, column, parent, begin));
    enum type type = column->field->type;
    if (!type_is_nested(type)) return cast_check_scalars(column, begin, &cast->bad_row, cast->err);
    bool is_struct = type == TYPE_STRUCT;
    size_t child_begin = is_struct ? begin : (size_t)column_offsets(column)[begin];
    for (size_t i = 0; i < column->field->child_count; i++)
        TRY(blame_child(cast, column, i,
                        check(cast, &column->children[i], is_struct ? column : NULL, child_begin)));
    return LOCHAN_OK;
}

/* `from` NULL stands for `count` nulls. */
static lochan_status run(struct cast *cast, struct column *from, size_t count, struct column *to) {
    size_t begin = to->length;
    if (from)
        TRY(convert(cast, from, to));
    else
        column_append_nulls(to, count);
    cast->bad_row = 0;
    TRY(column_status(to, cast->err));
    if (cast->mode == CONFORM_STORED) return LOCHAN_OK;
    lochan_status status = check(cast, to, NULL, begin);
    if (status != LOCHAN_OK) cast->bad_row -= begin;
    return status;
}

lochan_status column_cast(const struct column *from, struct column *to, size_t *bad_row,
                          lochan_error *err) {
    struct cast cast = {.mode = CONFORM_INPUT, .err = err};
    struct column unchanged = *from;
    lochan_status status = run(&cast, &unchanged, from->length, to);
    if (bad_row) *bad_row = cast.bad_row;
    return status;
}

static lochan_status conform_columns(struct cast *cast, struct batch *from, struct batch *to,
                                     size_t *sources) {
    TRY(schema_sources(from->schema, to->schema, sources, cast->err));
    for (size_t i = 0; i < to->schema->child_count; i++) {
        struct column *source = sources[i] == FIELD_ABSENT ? NULL : &from->columns[sources[i]];
        lochan_status status = run(cast, source, from->row_count, &to->columns[i]);
        if (status == LOCHAN_REFUSED)
            return origin_wrap(&from->origin, cast->bad_row, to->schema->children[i].name, status,
                               cast->err);
        TRY(status);
    }
    return LOCHAN_OK;
}

lochan_status batch_conform(struct batch *from, struct batch *to, enum conform_mode mode,
                            lochan_error *err) {
    struct cast cast = {.mode = mode, .may_swap = true, .err = err};
    batch_clear(to);
    size_t *sources = mem_calloc(to->schema->child_count, sizeof *sources);
    if (!sources) return error_no_memory(err);
    lochan_status status = conform_columns(&cast, from, to, sources);
    mem_free(sources);
    TRY(status);
    struct row_origin unused = to->origin;
    to->origin = from->origin;
    from->origin.lines = unused.lines;
    to->row_count = from->row_count;
    return LOCHAN_OK;
}
