#include "column/cast_scalar.h"

#include <math.h>

#include "base/utf8.h"
#include "column/number.h"
#include "column/value_text.h"

static lochan_status refuse_value(const struct column *column, size_t row, const struct field *type,
                                  lochan_error *err) {
    struct buffer text = {0};
    value_format(column, row, &text);
    lochan_status status =
        error_set(err, LOCHAN_REFUSED, "the value %.*s of type %s does not fit type %s",
                  BYTES_QUOTED(buffer_bytes(&text)), field_type_name(column->field).text,
                  field_type_name(type).text);
    buffer_release(&text);
    return status;
}

/* ---- Between types of fixed width. Each converter fills the slot at `out`. ---- */

typedef bool converter(const struct column *from, size_t row, const struct field *to, void *out);

static bool store_integer(int64_t value, const struct field *to, void *out) {
    if (type_width(to->type) == 8) {
        store_le64(out, (uint64_t)value);
        return true;
    }
    store_le32(out, (uint32_t)value);
    return value >= INT32_MIN && value <= INT32_MAX;
}

static bool integer_to_integer(const struct column *from, size_t row, const struct field *to,
                               void *out) {
    return store_integer(column_integer(from, row), to, out);
}

static bool real_to_integer(const struct column *from, size_t row, const struct field *to,
                            void *out) {
    double value = column_real(from, row);
    return value >= -0x1p63 && value < 0x1p63 && value == trunc(value) &&
           store_integer((int64_t)value, to, out);
}

static bool decimal_to_integer(const struct column *from, size_t row, const struct field *to,
                               void *out) {
    int128 value;
    return number_floor(number_from_scaled(COLUMN_VALUES(from, int128)[row], from->field->scale), 0,
                        &value) &&
           value == (int64_t)value && store_integer((int64_t)value, to, out);
}

static bool number_to_decimal_slot(const struct column *from, size_t row, const struct field *to,
                                   void *out) {
    struct number number;
    return number_from_column(from, row, &number) &&
           number_to_decimal(number, to->precision, to->scale, out);
}

/* Returns what was stored. */
static double store_real(double value, const struct field *to, void *out) {
    if (to->type == TYPE_FLOAT) return *(float *)out = (float)value;
    return *(double *)out = value;
}

static bool integer_to_real(const struct column *from, size_t row, const struct field *to,
                            void *out) {
    int64_t value = column_integer(from, row);
    return (int128)store_real((double)value, to, out) == value;
}

static bool integer_to_nearest_real(const struct column *from, size_t row, const struct field *to,
                                    void *out) {
    int64_t value = column_integer(from, row);
    store_real(to->type == TYPE_FLOAT ? (double)(float)value : (double)value, to, out);
    return true;
}

/* The value survives if the result prints as the same digits, as 19.99 does. */
static bool digits_to_real(const struct column *from, size_t row, const struct field *to,
                           void *out) {
    const struct column slot = {.field = to, .length = 1, .values = {.data = out}};
    struct number before, after;
    if (!number_from_column(from, row, &before))
        return !isfinite(store_real(column_real(from, row), to, out));
    return (to->type == TYPE_FLOAT ? number_to_float(before, out)
                                   : number_to_double(before, out)) &&
           number_from_column(&slot, 0, &after) && number_compare(before, after) == 0;
}

static bool decimal_to_real(const struct column *from, size_t row, const struct field *to,
                            void *out) {
    int128 value;
    struct number number = number_from_scaled(COLUMN_VALUES(from, int128)[row], from->field->scale);
    if (number_floor(number, 0, &value) && (int128)store_real((double)value, to, out) == value)
        return true;
    return digits_to_real(from, row, to, out);
}

static bool real_to_real(const struct column *from, size_t row, const struct field *to, void *out) {
    double value = column_real(from, row);
    return store_real(value, to, out) == value || digits_to_real(from, row, to, out);
}

static bool time_to_time(const struct column *from, size_t row, const struct field *to, void *out) {
    int64_t value = column_integer(from, row);
    int64_t before = field_tick_nanoseconds(from->field), after = field_tick_nanoseconds(to);
    if (before >= after)
        return !__builtin_mul_overflow(value, before / after, &value) &&
               store_integer(value, to, out);
    return value % (after / before) == 0 && store_integer(value / (after / before), to, out);
}

static bool never(const struct column *from, size_t row, const struct field *to, void *out) {
    (void)from, (void)row, (void)to, (void)out;
    return false;
}

static converter *number_converter(enum type from, enum type to, enum conform_mode mode) {
    if (to == TYPE_DECIMAL) return number_to_decimal_slot;
    if (from == TYPE_DECIMAL) return type_is_real(to) ? decimal_to_real : decimal_to_integer;
    if (!type_is_real(to)) return type_is_real(from) ? real_to_integer : integer_to_integer;
    if (mode == CONFORM_INPUT) return type_is_real(from) ? real_to_real : integer_to_real;
    /* Hudi widens a float through its text, so that 0.1 stays 0.1. */
    return from == TYPE_FLOAT    ? digits_to_real
           : from == TYPE_DOUBLE ? real_to_real
                                 : integer_to_nearest_real;
}

static converter *find_converter(const struct field *from, const struct field *to,
                                 enum conform_mode mode) {
    if (type_is_number(from->type) && type_is_number(to->type))
        return number_converter(from->type, to->type, mode);
    if (type_is_time(from->type) && type_is_time(to->type))
        return mode == CONFORM_INPUT && cast_drops_zone(from, to) ? never : time_to_time;
    /* Hudi on Spark takes a local timestamp for a plain long, and writes it back as one. */
    bool is_relabelled = (from->type == TYPE_INT64 && to->type == TYPE_TIMESTAMP && to->local) ||
                         (to->type == TYPE_INT64 && from->type == TYPE_TIMESTAMP && from->local);
    return mode == CONFORM_STORED && is_relabelled ? integer_to_integer : never;
}

static lochan_status cast_fixed(const struct column *from, struct column *to, converter *convert,
                                size_t *bad_row, lochan_error *err) {
    size_t width = type_width(to->field->type), start = to->values.size;
    buffer_fill(&to->values, 0, from->length * width);
    TRY(buffer_status(&to->values, err));
    for (size_t row = 0; row < from->length; row++) {
        if (column_is_null(from, row)) continue;
        if (convert(from, row, to->field, to->values.data + start + row * width)) continue;
        *bad_row = row;
        return refuse_value(from, row, to->field, err);
    }
    column_add_rows_like(to, from);
    return LOCHAN_OK;
}

/* ---- To and from text ---- */

static void append_as_text(const struct column *from, size_t row, struct column *to,
                           enum conform_mode mode) {
    enum type type = from->field->type;
    if (mode == CONFORM_STORED && type_is_real(type))
        format_real_as_java(column_real(from, row), type == TYPE_FLOAT, &to->values);
    else
        value_format(from, row, &to->values);
    column_end_value(to);
}

lochan_status cast_scalars(const struct column *from, struct column *to, enum conform_mode mode,
                           size_t *bad_row, lochan_error *err) {
    enum type before = from->field->type, after = to->field->type;
    if (type_width(before) && type_width(after))
        return cast_fixed(from, to, find_converter(from->field, to->field, mode), bad_row, err);
    for (size_t row = 0; row < from->length; row++) {
        *bad_row = row;
        if (column_is_null(from, row))
            column_append_nulls(to, 1);
        else if (before == TYPE_STRING && type_width(after))
            TRY(value_parse(to, column_bytes(from, row), err));
        else if (after == TYPE_STRING && type_width(before))
            append_as_text(from, row, to, mode);
        else
            return refuse_value(from, row, to->field, err);
    }
    return LOCHAN_OK;
}

/* ---- Checking ---- */

static bool is_ascii(struct bytes text) {
    uint8_t seen = 0;
    for (size_t i = 0; i < text.size; i++) seen |= text.data[i];
    return seen < 0x80;
}

/* Values are valid by themselves if they are valid end to end and none starts in a character. */
static bool all_are_utf8(const struct column *column, size_t begin) {
    const int32_t *offsets = column_offsets(column);
    size_t start = (size_t)offsets[begin], end = (size_t)offsets[column->length];
    struct bytes all = {column->values.data + start, end - start};
    if (is_ascii(all)) return true;
    for (size_t row = begin; (size_t)offsets[row] < end; row++)
        if ((column->values.data[offsets[row]] & 0xc0) == 0x80) return false;
    return utf8_is_valid(all);
}

static size_t first_bad_row(const struct column *column, size_t row) {
    const struct field *field = column->field;
    if (field->type == TYPE_STRING && !all_are_utf8(column, row)) {
        while (row < column->length && utf8_is_valid(column_bytes(column, row))) row++;
    } else if (field->type == TYPE_BINARY && field->fixed_bytes) {
        while (row < column->length && (column_is_null(column, row) ||
                                        column_bytes(column, row).size == field->fixed_bytes))
            row++;
    } else if (field->type == TYPE_DECIMAL) {
        const int128 bound = (int128)power_of_ten(field->precision);
        const int128 *values = COLUMN_VALUES(column, int128);
        while (row < column->length && values[row] < bound && values[row] > -bound) row++;
    } else {
        row = column->length;
    }
    return row;
}

lochan_status cast_check_scalars(const struct column *column, size_t begin, size_t *bad_row,
                                 lochan_error *err) {
    size_t row = first_bad_row(column, begin);
    if (row == column->length) return LOCHAN_OK;
    *bad_row = row;
    struct buffer text = {0};
    value_format(column, row, &text);
    lochan_status status =
        column->field->type == TYPE_STRING
            ? error_set(err, LOCHAN_REFUSED, "'%.*s' is not UTF-8 text",
                        BYTES_QUOTED(buffer_bytes(&text)))
            : error_set(err, LOCHAN_REFUSED, "the value %.*s does not fit type %s",
                        BYTES_QUOTED(buffer_bytes(&text)), field_type_name(column->field).text);
    buffer_release(&text);
    return status;
}
