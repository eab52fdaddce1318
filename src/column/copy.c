/* Copying rows between columns. */
#include "base/limits.h"
#include "column/column.h"

/* Counts the copied rows, a run of equal validity at a time. `rows` NULL means from `begin` on. */
static void copy_validity(struct column *to, const struct column *from, const uint32_t *rows,
                          size_t begin, size_t count) {
    if (from->null_count == 0) {
        column_add_rows(to, count, true);
        return;
    }
    for (size_t run = 0, end = 0; run < count; run = end) {
        bool valid = bit_get(from->validity.data, rows ? rows[run] : begin + run);
        while (end < count && bit_get(from->validity.data, rows ? rows[end] : begin + end) == valid)
            end++;
        column_add_rows(to, end - run, valid);
    }
}

void column_add_rows_like(struct column *column, const struct column *like) {
    copy_validity(column, like, NULL, 0, like->length);
}

static void copy_spans(struct column *to, const struct column *from, size_t begin, size_t count) {
    const int32_t *source = column_offsets(from) + begin;
    size_t first = (size_t)source[0], size = (size_t)source[count] - first;
    bool is_bytes = type_is_bytes(to->field->type);
    size_t start = is_bytes ? to->values.size : to->children[0].length;
    to->too_large |= start + size > LIMIT_COLUMN_OFFSET;
    int32_t *offsets = to->too_large ? NULL : buffer_extend(&to->offsets, count * sizeof *offsets);
    if (!offsets) return;
    int32_t shift = (int32_t)start - source[0];
    for (size_t i = 0; i < count; i++) offsets[i] = source[i + 1] + shift;
    if (is_bytes) buffer_append(&to->values, from->values.data + first, size);
    for (size_t i = 0; i < to->field->child_count; i++)
        column_append_range(&to->children[i], &from->children[i], first, size);
}

void column_append_range(struct column *to, const struct column *from, size_t begin, size_t count) {
    if (count == 0) return;
    enum type type = to->field->type;
    size_t width = type_width(type);
    if (width) {
        buffer_append(&to->values, from->values.data + begin * width, count * width);
    } else if (type == TYPE_STRUCT) {
        for (size_t i = 0; i < to->field->child_count; i++)
            column_append_range(&to->children[i], &from->children[i], begin, count);
    } else if (type != TYPE_NULL) {
        copy_spans(to, from, begin, count);
    }
    copy_validity(to, from, NULL, begin, count);
}

/* Inlined with each constant width, so that the copy becomes one move. */
static inline void gather(uint8_t *to, const uint8_t *from, const uint32_t *rows, size_t count,
                          size_t width) {
    for (size_t i = 0; i < count; i++) memcpy(to + i * width, from + rows[i] * width, width);
}

static void gather_fixed(struct column *to, const struct column *from, const uint32_t *rows,
                         size_t count) {
    size_t width = type_width(to->field->type);
    uint8_t *values = buffer_extend(&to->values, count * width);
    if (!values) return;
    if (width == 8)
        gather(values, from->values.data, rows, count, 8);
    else if (width == 4)
        gather(values, from->values.data, rows, count, 4);
    else
        gather(values, from->values.data, rows, count, width);
}

static void gather_bytes(struct column *to, const struct column *from, const uint32_t *rows,
                         size_t count) {
    size_t size = 0, end = to->values.size;
    for (size_t i = 0; i < count; i++) size += column_bytes(from, rows[i]).size;
    to->too_large |= end + size > LIMIT_COLUMN_OFFSET;
    int32_t *offsets = to->too_large ? NULL : buffer_extend(&to->offsets, count * sizeof *offsets);
    if (!offsets || !buffer_extend(&to->values, size)) return;
    uint8_t *values = to->values.data;
    for (size_t i = 0; i < count; i++) {
        struct bytes value = column_bytes(from, rows[i]);
        copy_with_slack(values + end, value.data, value.size);
        end += value.size;
        offsets[i] = (int32_t)end;
    }
}

void column_append_rows(struct column *to, const struct column *from, const uint32_t *rows,
                        size_t count) {
    if (count == 0) return;
    enum type type = to->field->type;
    if (type_width(type)) {
        gather_fixed(to, from, rows, count);
    } else if (type_is_bytes(type)) {
        gather_bytes(to, from, rows, count);
    } else if (type == TYPE_STRUCT) {
        for (size_t i = 0; i < to->field->child_count; i++)
            column_append_rows(&to->children[i], &from->children[i], rows, count);
    } else if (type != TYPE_NULL) {
        for (size_t i = 0; i < count; i++) copy_spans(to, from, rows[i], 1);
    }
    copy_validity(to, from, rows, 0, count);
}
