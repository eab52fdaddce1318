/* Values to text. */
#include <math.h>

#include "base/base64.h"
#include "base/calendar.h"
#include "base/digits.h"
#include "base/utf8.h"
#include "column/number.h"
#include "column/value_text.h"

/* `digits` with a point before the last `scale` of them. */
static void append_with_point(const char *digits, size_t count, size_t scale, struct buffer *out) {
    size_t whole = count > scale ? count - scale : 0;
    buffer_append(out, whole ? digits : "0", MAX(whole, 1));
    if (scale == 0) return;
    buffer_append_byte(out, '.');
    if (scale > count) buffer_fill(out, '0', scale - count);
    buffer_append(out, digits + whole, count - whole);
}

void format_decimal(int128 unscaled, unsigned scale, struct buffer *out) {
    char digits[NUMBER_MAX_DIGITS];
    size_t count = number_write_digits(digits, number_from_scaled(unscaled, 0).digits);
    if (unscaled < 0) buffer_append_byte(out, '-');
    append_with_point(digits, count, scale, out);
}

struct real_style {
    int least_plain_exponent, greatest_plain_exponent;
    const char *after_one_digit, *before_exponent;
};

/* Always with a point or an exponent, so that a reader which infers types sees a float. */
static void format_styled(double value, bool is_float, struct real_style style,
                          struct buffer *out) {
    if (!isfinite(value)) {
        buffer_append_text(out, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        return;
    }
    struct shortest_digits shortest =
        is_float ? float_shortest_digits((float)value) : double_shortest_digits(value);
    size_t count = (size_t)shortest.count;
    int scale = shortest.count - 1 - shortest.exponent;
    if (shortest.negative) buffer_append_byte(out, '-');
    if (shortest.exponent < style.least_plain_exponent ||
        shortest.exponent > style.greatest_plain_exponent) {
        append_with_point(shortest.digits, count, count - 1, out);
        if (count == 1) buffer_append_text(out, style.after_one_digit);
        buffer_append_text(out, style.before_exponent);
        buffer_append_decimal_digits(out, shortest.exponent);
    } else if (scale > 0) {
        append_with_point(shortest.digits, count, (size_t)scale, out);
    } else {
        buffer_append(out, shortest.digits, count);
        buffer_fill(out, '0', (size_t)-scale);
        buffer_append_text(out, ".0");
    }
}

static void format_real(double value, bool is_float, struct buffer *out) {
    format_styled(value, is_float, (struct real_style){-4, 15, "", "e"}, out);
}

void format_real_as_java(double value, bool is_float, struct buffer *out) {
    format_styled(value, is_float, (struct real_style){-3, 6, ".0", "E"}, out);
}

/* `separator`, unless it is 0, then the last `count` digits of a value below 10^8. */
static void append_padded(struct buffer *out, char separator, int64_t value, size_t count) {
    if (separator) buffer_append_byte(out, (uint8_t)separator);
    uint8_t *to = buffer_extend(out, count);
    uint64_t digits = digits_spread((uint64_t)value) | 0x3030303030303030;
    if (to) store_le64(to, digits >> (8 * (8 - count)));
}

void format_date(int64_t days, struct buffer *out) {
    struct civil_date date = calendar_from_days(days);
    int64_t year = date.year < 0 ? -date.year : date.year;
    if (date.year < 0 || date.year > 9999) buffer_append_byte(out, date.year < 0 ? '-' : '+');
    if (year > 9999)
        buffer_append_decimal_digits(out, year);
    else
        append_padded(out, 0, year, 4);
    append_padded(out, '-', date.month, 2);
    append_padded(out, '-', date.day, 2);
}

static void format_timestamp(int64_t ticks, const struct field *field, struct buffer *out) {
    int64_t per_second = time_unit_per_second(field->unit);
    int64_t seconds = floor_divide(ticks, per_second);
    int64_t second_of_day = floor_remainder(seconds, SECONDS_PER_DAY);
    format_date(floor_divide(seconds, SECONDS_PER_DAY), out);
    append_padded(out, 'T', second_of_day / 3600, 2);
    append_padded(out, ':', second_of_day / 60 % 60, 2);
    append_padded(out, ':', second_of_day % 60, 2);
    int64_t nanos = floor_remainder(ticks, per_second) * (NANOS_PER_SECOND / per_second);
    if (nanos) append_padded(out, '.', nanos / 1000000, 3);
    if (nanos % 1000000) append_padded(out, 0, nanos / 1000 % 1000, 3);
    if (nanos % 1000) append_padded(out, 0, nanos % 1000, 3);
    if (!field->local) buffer_append_byte(out, 'Z');
}

void value_format(const struct column *column, size_t row, struct buffer *out) {
    const struct field *field = column->field;
    switch (field->type) {
    case TYPE_BOOL: buffer_append_text(out, column->values.data[row] ? "true" : "false"); break;
    case TYPE_INT32:
    case TYPE_INT64: buffer_append_decimal_digits(out, column_integer(column, row)); break;
    case TYPE_FLOAT:
    case TYPE_DOUBLE: format_real(column_real(column, row), field->type == TYPE_FLOAT, out); break;
    case TYPE_DECIMAL: format_decimal(COLUMN_VALUES(column, int128)[row], field->scale, out); break;
    case TYPE_DATE: format_date(column_integer(column, row), out); break;
    case TYPE_TIMESTAMP: format_timestamp(column_integer(column, row), field, out); break;
    case TYPE_STRING: buffer_append_bytes(out, column_bytes(column, row)); break;
    case TYPE_BINARY: base64_encode(column_bytes(column, row), out); break;
    default: value_format_json(column, row, out);
    }
}

/* ---- JSON ---- */

static void append_escape(uint32_t code_point, struct buffer *out) {
    static const char plain[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    const char *found = code_point < 0x80 ? memchr(plain, (int)code_point, sizeof plain - 1) : NULL;
    buffer_append_byte(out, '\\');
    if (found)
        buffer_append_byte(out, (uint8_t)letters[found - plain]);
    else
        buffer_printf(out, "u%04x", code_point);
}

void format_json_string(struct bytes text, struct buffer *out) {
    buffer_append_byte(out, '"');
    size_t copied = 0, size;
    for (size_t at = 0; at < text.size; at += size) {
        uint32_t character = text.data[at];
        size = 1;
        if (character >= 0x80)
            size = utf8_decode((struct bytes){text.data + at, text.size - at}, &character);
        /* All control characters, since the text may reach a terminal. */
        bool is_control = character < 0x20 || (character >= 0x7f && character < 0xa0);
        if (size && !is_control && character != '"' && character != '\\') continue;
        buffer_append(out, text.data + copied, at - copied);
        append_escape(size ? character : 0xfffd, out);
        size = MAX(size, 1);
        copied = at + size;
    }
    if (copied < text.size) buffer_append(out, text.data + copied, text.size - copied);
    buffer_append_byte(out, '"');
}

static void format_quoted(const struct column *column, size_t row, struct buffer *out) {
    enum type type = column->field->type;
    if (type == TYPE_STRING) {
        format_json_string(column_bytes(column, row), out);
    } else if (type_is_nested(type)) {
        struct buffer text = {0};
        value_format_json(column, row, &text);
        format_json_string(buffer_bytes(&text), out);
        out->failed |= text.failed;
        buffer_release(&text);
    } else {
        buffer_append_byte(out, '"');
        value_format(column, row, out);
        buffer_append_byte(out, '"');
    }
}

static void format_struct(const struct column *column, size_t row, struct buffer *out) {
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < column->field->child_count; i++) {
        if (i) buffer_append_byte(out, ',');
        format_json_string(bytes_of(column->field->children[i].name), out);
        buffer_append_byte(out, ':');
        value_format_json(&column->children[i], row, out);
    }
    buffer_append_byte(out, '}');
}

static void format_elements(const struct column *column, size_t row, struct buffer *out) {
    bool is_map = column->field->type == TYPE_MAP;
    size_t begin = (size_t)column_offsets(column)[row];
    buffer_append_byte(out, is_map ? '{' : '[');
    for (size_t i = begin; i < (size_t)column_offsets(column)[row + 1]; i++) {
        if (i > begin) buffer_append_byte(out, ',');
        if (is_map) {
            format_quoted(&column->children[0], i, out);
            buffer_append_byte(out, ':');
        }
        value_format_json(&column->children[is_map], i, out);
    }
    buffer_append_byte(out, is_map ? '}' : ']');
}

static bool is_bare_in_json(const struct column *column, size_t row) {
    enum type type = column->field->type;
    if (type == TYPE_FLOAT || type == TYPE_DOUBLE) return isfinite(column_real(column, row));
    return type == TYPE_BOOL || type == TYPE_INT32 || type == TYPE_INT64 || type == TYPE_DECIMAL;
}

void value_format_json(const struct column *column, size_t row, struct buffer *out) {
    enum type type = column->field->type;
    if (type == TYPE_NULL || column_is_null(column, row))
        buffer_append_text(out, "null");
    else if (type == TYPE_STRUCT)
        format_struct(column, row, out);
    else if (type_is_nested(type))
        format_elements(column, row, out);
    else if (is_bare_in_json(column, row))
        value_format(column, row, out);
    else
        format_quoted(column, row, out);
}
