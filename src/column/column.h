/* A column of values in Arrow's layout, but for booleans, which take a byte each. It owns its
 * buffers and is its own builder. Appends do not report failure: call column_status after them,
 * and read nothing from a column that has failed.
 *
 *   validity  a bit a row, 1 for a value; empty while null_count is 0
 *   offsets   string, binary, list, map: int32[length + 1], from 0; a null row spans nothing
 *   values    fixed-width types: a slot a row, zero where null; decimals are unscaled int128.
 *             string, binary: the bytes
 *   children  struct: a row for each of the parent's, null where it is null, also in a member that
 *             is not nullable. list, map: the elements */
#ifndef LOCHAN_COLUMN_COLUMN_H
#define LOCHAN_COLUMN_COLUMN_H

#include "base/buffer.h"
#include "column/field.h"

struct column {
    const struct field *field; /* borrowed */
    size_t length;
    size_t null_count;
    struct buffer validity;
    struct buffer offsets;
    struct buffer values;
    struct column *children;
    bool too_large; /* an offset passed LIMIT_COLUMN_OFFSET */
};

/* Releasing is safe after a failure, and on a zeroed column. */
lochan_status column_init(struct column *column, const struct field *field, lochan_error *err);
void column_release(struct column *column);
/* Drops the rows and keeps the memory. */
void column_clear(struct column *column);
lochan_status column_status(const struct column *column, lochan_error *err);
/* The bytes that the rows occupy. */
size_t column_size_bytes(const struct column *column);
/* Exchanges the rows of two columns of the same type. Each keeps its field. */
void column_swap(struct column *a, struct column *b);

/* ---- Reading ---- */

#define COLUMN_VALUES(column, type) BUFFER_ITEMS(&(column)->values, type)

static inline bool column_is_null(const struct column *column, size_t row) {
    return column->null_count && !bit_get(column->validity.data, row);
}

static inline int32_t *column_offsets(const struct column *column) {
    return BUFFER_ITEMS(&column->offsets, int32_t);
}

/* A string or binary value. BUFFER_SLACK bytes after it may be read. */
static inline struct bytes column_bytes(const struct column *column, size_t row) {
    const int32_t *offsets = column_offsets(column);
    return (struct bytes){column->values.data + offsets[row],
                          (size_t)(offsets[row + 1] - offsets[row])};
}

/* A boolean, integer, date or timestamp. */
static inline int64_t column_integer(const struct column *column, size_t row) {
    size_t width = type_width(column->field->type);
    return width == 8   ? COLUMN_VALUES(column, int64_t)[row]
           : width == 4 ? COLUMN_VALUES(column, int32_t)[row]
                        : column->values.data[row];
}

/* A float or double. */
static inline double column_real(const struct column *column, size_t row) {
    return column->field->type == TYPE_FLOAT ? COLUMN_VALUES(column, float)[row]
                                             : COLUMN_VALUES(column, double)[row];
}

/* Orders two values of one type, neither null nor nested. Text goes by its UTF-8 bytes. Floats go
 * as in Java: -0 before 0, and NaN last and equal to itself. */
int column_compare(const struct column *a, size_t a_row, const struct column *b, size_t b_row);

/* ---- Appending ---- */

/* The low-level step: counts `count` rows whose values, offsets or children the caller has already
 * appended. */
void column_add_rows(struct column *column, size_t count, bool valid);

/* The same for as many rows as `like` has, null where it is null. */
void column_add_rows_like(struct column *column, const struct column *like);

static inline void column_add_row(struct column *column) {
    if (column->null_count)
        column_add_rows(column, 1, true);
    else
        column->length++;
}

/* `value` points at type_width() bytes. */
static inline void column_append_fixed(struct column *column, const void *value, size_t width) {
    buffer_append(&column->values, value, width);
    column_add_row(column);
}

/* Ends a string, binary, list or map value whose bytes or elements are already appended, or a
 * struct whose members are. */
void column_end_value(struct column *column);
void column_append_bytes(struct column *column, struct bytes value);
void column_append_nulls(struct column *column, size_t count);

/* Both copy rows from another column of the same type. */
void column_append_range(struct column *to, const struct column *from, size_t begin, size_t count);
void column_append_rows(struct column *to, const struct column *from, const uint32_t *rows,
                        size_t count);

#endif
