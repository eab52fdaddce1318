#include "table/key_text.h"

#include <math.h>

#include "base/calendar.h"
#include "column/number.h"
#include "column/value_text.h"

/* BigDecimal's form: every digit of the scale, and an exponent below a millionth. */
static void append_decimal(int128 unscaled, unsigned scale, struct buffer *out) {
    char digits[NUMBER_MAX_DIGITS];
    size_t count = number_write_digits(digits, number_from_scaled(unscaled, 0).digits);
    if (scale <= count + 5)
        format_decimal(unscaled, scale, out);
    else
        buffer_printf(out, "%s%c%s%.*sE-%zu", unscaled < 0 ? "-" : "", *digits,
                      count > 1 ? "." : "", (int)count - 1, digits + 1, scale + 1 - count);
}

/* Before release 19, Java prints more digits than are needed for some large numbers, some tiny ones
 * and some powers of two. */
static lochan_status append_real(double value, bool is_float, struct buffer *out,
                                 lochan_error *err) {
    double size = fabs(value);
    int exponent;
    bool small_power_of_two = frexp(size, &exponent) == 0.5 && size < 1e-3;
    if (isfinite(size) && size != 0 &&
        (size >= (is_float ? 1e7 : 1e15) || size < 1e-30 || small_power_of_two))
        return error_set(
            err, LOCHAN_REFUSED,
            "Java's releases print %g in different ways, so it cannot be part of a key "
            "or a folder's name",
            value);
    format_real_as_java(value, is_float, out);
    return LOCHAN_OK;
}

/* java.sql.Timestamp's form. Its calendar and zones are not ours before 1900. */
static lochan_status append_timestamp_text(int64_t millis, const struct time_zone *zone,
                                           struct buffer *out, lochan_error *err) {
    int64_t seconds = floor_divide(millis, 1000), fraction = floor_remainder(millis, 1000);
    seconds += time_zone_offset(zone, seconds);
    struct civil_date date = calendar_from_days(floor_divide(seconds, 86400));
    if (date.year < 1901 || date.year > 9999)
        return error_set(err, LOCHAN_REFUSED,
                         "a timestamp that is spelled as text must lie between 1901 and 9999");
    int time = (int)floor_remainder(seconds, 86400), digits = 3;
    for (; digits > 1 && fraction % 10 == 0; digits--) fraction /= 10;
    buffer_printf(out, "%d-%02d-%02d %02d:%02d:%02d.%0*d", (int)date.year, date.month, date.day,
                  time / 3600, time / 60 % 60, time % 60, digits, (int)fraction);
    return LOCHAN_OK;
}

static lochan_status append_timestamp(struct key_style style, int64_t ticks, enum time_unit unit,
                                      struct buffer *out, lochan_error *err) {
    int64_t per_milli = time_unit_per_second(unit) / 1000;
    if (style.timestamps == TIMESTAMPS_TEXT)
        return append_timestamp_text(ticks / per_milli, style.zone, out, err);
    buffer_append_decimal_digits(
        out, style.timestamps == TIMESTAMPS_MILLIS ? floor_divide(ticks, per_milli) : ticks);
    return LOCHAN_OK;
}

lochan_status key_text_append(struct key_style style, const struct column *column, size_t row,
                              struct buffer *out, lochan_error *err) {
    const struct field *field = column->field;
    switch (field->type) {
    case TYPE_STRING: buffer_append_bytes(out, column_bytes(column, row)); break;
    case TYPE_INT32:
    case TYPE_INT64: buffer_append_decimal_digits(out, column_integer(column, row)); break;
    case TYPE_DECIMAL: append_decimal(COLUMN_VALUES(column, int128)[row], field->scale, out); break;
    case TYPE_FLOAT: return append_real(COLUMN_VALUES(column, float)[row], true, out, err);
    case TYPE_DOUBLE: return append_real(COLUMN_VALUES(column, double)[row], false, out, err);
    case TYPE_TIMESTAMP:
        return append_timestamp(style, column_integer(column, row), field->unit, out, err);
    default: value_format(column, row, out); /* booleans and dates look the same in Java */
    }
    return LOCHAN_OK;
}

static bool needs_escape(uint8_t byte) {
    switch (byte) {
    case '"':
    case '#':
    case '%':
    case '\'':
    case '*':
    case '/':
    case ':':
    case '=':
    case '?':
    case '\\':
    case '{':
    case '[':
    case ']':
    case '^':
    case 0x7F: return true;
    default: return byte < ' ';
    }
}

void key_text_escape(struct buffer *out, size_t begin) {
    static const char hex[] = "0123456789ABCDEF";
    size_t from = out->size, growth = 0;
    for (size_t i = begin; i < from; i++) growth += needs_escape(out->data[i]) ? 2 : 0;
    if (!growth || !buffer_extend(out, growth)) return;
    for (uint8_t *to = out->data + out->size; from > begin;) {
        uint8_t byte = out->data[--from];
        if (needs_escape(byte)) {
            *--to = (uint8_t)hex[byte & 15];
            *--to = (uint8_t)hex[byte >> 4];
            byte = '%';
        }
        *--to = byte;
    }
}
