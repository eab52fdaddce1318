#include "column/column.h"

#include <math.h>

#include "base/limits.h"
#include "base/memory.h"

static bool has_offsets(enum type type) {
    return type_is_bytes(type) || type == TYPE_LIST || type == TYPE_MAP;
}

lochan_status column_init(struct column *column, const struct field *field, lochan_error *err) {
    *column = (struct column){.field = field};
    if (has_offsets(field->type)) buffer_fill(&column->offsets, 0, sizeof(int32_t));
    if (type_is_bytes(field->type)) buffer_reserve(&column->values, 0);
    if (column->offsets.failed || column->values.failed) return error_no_memory(err);
    if (field->child_count == 0) return LOCHAN_OK;
    column->children = mem_calloc(field->child_count, sizeof *column->children);
    if (!column->children) return error_no_memory(err);
    for (size_t i = 0; i < field->child_count; i++)
        TRY(column_init(&column->children[i], &field->children[i], err));
    return LOCHAN_OK;
}

void column_release(struct column *column) {
    for (size_t i = 0; column->children && i < column->field->child_count; i++)
        column_release(&column->children[i]);
    mem_free(column->children);
    buffer_release(&column->validity);
    buffer_release(&column->offsets);
    buffer_release(&column->values);
    *column = (struct column){0};
}

void column_clear(struct column *column) {
    column->length = column->null_count = 0;
    column->too_large = false;
    buffer_clear(&column->validity);
    buffer_clear(&column->offsets);
    buffer_clear(&column->values);
    if (has_offsets(column->field->type)) buffer_fill(&column->offsets, 0, sizeof(int32_t));
    for (size_t i = 0; i < column->field->child_count; i++) column_clear(&column->children[i]);
}

lochan_status column_status(const struct column *column, lochan_error *err) {
    if (column->validity.failed || column->offsets.failed || column->values.failed)
        return error_no_memory(err);
    if (column->too_large)
        return error_set(err, LOCHAN_REFUSED, "column %s holds over 2 GiB in one batch of rows",
                         column->field->name);
    for (size_t i = 0; i < column->field->child_count; i++)
        TRY(column_status(&column->children[i], err));
    return LOCHAN_OK;
}

size_t column_size_bytes(const struct column *column) {
    size_t size = column->validity.size + column->offsets.size + column->values.size;
    for (size_t i = 0; i < column->field->child_count; i++)
        size += column_size_bytes(&column->children[i]);
    return size;
}

static void bind_field(struct column *column, const struct field *field) {
    column->field = field;
    for (size_t i = 0; i < field->child_count; i++)
        bind_field(&column->children[i], &field->children[i]);
}

void column_swap(struct column *a, struct column *b) {
    struct column first = *a, second = *b;
    *a = second;
    *b = first;
    bind_field(a, first.field);
    bind_field(b, second.field);
}

static int compare_floats(double x, double y) {
    if (isnan(x) || isnan(y)) return ORDER_OF(isnan(x) != 0, isnan(y) != 0);
    return x == y ? ORDER_OF(!signbit(x), !signbit(y)) : ORDER_OF(x, y);
}

int column_compare(const struct column *a, size_t a_row, const struct column *b, size_t b_row) {
    switch (a->field->type) {
    case TYPE_STRING:
    case TYPE_BINARY: return bytes_compare(column_bytes(a, a_row), column_bytes(b, b_row));
    case TYPE_FLOAT:
        return compare_floats(COLUMN_VALUES(a, float)[a_row], COLUMN_VALUES(b, float)[b_row]);
    case TYPE_DOUBLE:
        return compare_floats(COLUMN_VALUES(a, double)[a_row], COLUMN_VALUES(b, double)[b_row]);
    case TYPE_DECIMAL:
        return ORDER_OF(COLUMN_VALUES(a, int128)[a_row], COLUMN_VALUES(b, int128)[b_row]);
    default: return ORDER_OF(column_integer(a, a_row), column_integer(b, b_row));
    }
}

static void assign_bits(uint8_t *bits, size_t begin, size_t end, bool value) {
    while (begin < end) {
        size_t whole_bytes = begin % 8 ? 0 : (end - begin) / 8;
        if (whole_bytes)
            memset(bits + begin / 8, value ? 0xff : 0, whole_bytes);
        else if (value)
            bit_set(bits, begin);
        else
            bit_clear(bits, begin);
        begin += whole_bytes ? whole_bytes * 8 : 1;
    }
}

void column_add_rows(struct column *column, size_t count, bool valid) {
    size_t begin = column->length;
    column->length += count;
    if (count == 0 || (valid && column->null_count == 0)) return;
    struct buffer *validity = &column->validity;
    size_t needed = (column->length + 7) / 8;
    if (needed > validity->size) buffer_fill(validity, 0, needed - validity->size);
    if (validity->failed) return;
    if (column->null_count == 0) assign_bits(validity->data, 0, begin, true);
    assign_bits(validity->data, begin, column->length, valid);
    if (!valid) column->null_count += count;
}

/* Where the next string, binary, list or map value starts. */
static size_t next_offset(const struct column *column) {
    return type_is_bytes(column->field->type) ? column->values.size : column->children[0].length;
}

static void repeat_offset(struct column *column, size_t count) {
    size_t offset = next_offset(column);
    column->too_large |= offset > LIMIT_COLUMN_OFFSET;
    int32_t *offsets = buffer_extend(&column->offsets, count * sizeof *offsets);
    for (size_t i = 0; offsets && i < count; i++) offsets[i] = (int32_t)offset;
}

void column_end_value(struct column *column) {
    if (column->field->type != TYPE_STRUCT) repeat_offset(column, 1);
    column_add_row(column);
}

void column_append_bytes(struct column *column, struct bytes value) {
    buffer_append_bytes(&column->values, value);
    column_end_value(column);
}

void column_append_nulls(struct column *column, size_t count) {
    enum type type = column->field->type;
    if (has_offsets(type))
        repeat_offset(column, count);
    else if (type_width(type))
        buffer_fill(&column->values, 0, count * type_width(type));
    for (size_t i = 0; type == TYPE_STRUCT && i < column->field->child_count; i++)
        column_append_nulls(&column->children[i], count);
    column_add_rows(column, count, false);
}
