#include "write/row_checks.h"

#include <math.h>

#include "column/value_text.h"

#define NO_ROW SIZE_MAX

static const struct column *ordering_of(const struct write_shape *shape, const struct batch *rows) {
    return shape->ordering.depth
               ? column_path_follow(&shape->ordering, &rows->columns[shape->ordering.steps[0]])
               : NULL;
}

/* The first row of `column` with a null list element at any depth below it. */
static size_t first_null_element(const struct column *column) {
    size_t first = NO_ROW;
    for (size_t i = 0; i < column->field->child_count; i++) {
        size_t below = first_null_element(&column->children[i]);
        first = MIN(first, below);
    }
    const struct column *elements = column->children;
    for (size_t i = 0; column->field->type == TYPE_LIST && elements->null_count &&
                       i < MIN(first, elements->length);
         i++)
        if (column_is_null(elements, i)) first = i;
    if (first == NO_ROW || column->field->type == TYPE_STRUCT) return first;
    size_t row = 0;
    while ((size_t)column_offsets(column)[row + 1] <= first) row++;
    return row;
}

/* NaN orders above every number, so no later row could replace one that has it. */
static size_t first_nan(const struct column *column) {
    enum type type = column->field->type;
    for (size_t row = 0; (type == TYPE_FLOAT || type == TYPE_DOUBLE) && row < column->length;
         row++) {
        double value = type == TYPE_FLOAT ? (double)COLUMN_VALUES(column, float)[row]
                                          : COLUMN_VALUES(column, double)[row];
        if (isnan(value) && !column_is_null(column, row)) return row;
    }
    return NO_ROW;
}

static lochan_status refuse_row(const struct batch *rows, size_t row, const char *column,
                                const char *reason, lochan_error *err) {
    return origin_wrap(&rows->origin, row, column, error_set(err, LOCHAN_REFUSED, "%s", reason),
                       err);
}

lochan_status check_list_elements(const struct table *table, const struct batch *rows,
                                  lochan_error *err) {
    for (size_t i = 0; table->settings.parquet.two_level_lists && i < rows->schema->child_count;
         i++) {
        size_t row = first_null_element(&rows->columns[i]);
        if (row != NO_ROW)
            return refuse_row(rows, row, rows->schema->children[i].name,
                              "a list has a null element, which only a table created with --set "
                              "parquet.avro.write-old-list-structure=false can hold",
                              err);
    }
    return LOCHAN_OK;
}

lochan_status check_rows(const struct table *table, const struct write_shape *shape,
                         const struct batch *rows, lochan_error *err) {
    if (shape->operation == OPERATION_DELETE) return LOCHAN_OK;

    const struct column *ordering = ordering_of(shape, rows);
    for (size_t row = 0; ordering && ordering->null_count && row < rows->row_count; row++)
        if (column_is_null(ordering, row) && !row_is_delete(shape, rows, row))
            return refuse_row(rows, row, table->layout.ordering_field, "the ordering value is null",
                              err);

    size_t nan_row = ordering ? first_nan(ordering) : NO_ROW;
    if (nan_row != NO_ROW)
        return refuse_row(rows, nan_row, table->layout.ordering_field,
                          "the ordering value is NaN, which would win over every later row", err);

    const uint8_t *markers = rows->columns[shape->marker_column].values.data;
    const uint8_t *marked =
        shape->operation == OPERATION_INSERT || table->layout.key_fields.count == 0
            ? memchr(markers, 1, rows->row_count)
            : NULL;
    if (marked)
        return refuse_row(rows, (size_t)(marked - markers), DELETE_MARKER_COLUMN,
                          "only an upsert by key can delete a row", err);

    return check_list_elements(table, rows, err);
}

bool ordering_looks_numeric(const struct write_shape *shape, const struct batch *rows) {
    const struct column *ordering = ordering_of(shape, rows);
    if (!shape->ranks_rows || !ordering || ordering->field->type != TYPE_STRING ||
        ordering->null_count == ordering->length)
        return false;
    for (size_t row = 0; row < ordering->length; row++) {
        double number;
        if (!column_is_null(ordering, row) && !parse_double(column_bytes(ordering, row), &number))
            return false;
    }
    return true;
}
