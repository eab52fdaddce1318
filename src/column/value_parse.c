/* Text to values. */
#include "base/ascii.h"
#include "base/base64.h"
#include "base/calendar.h"
#include "base/utf8.h"
#include "column/number.h"
#include "column/value_text.h"

bool parse_bool(struct bytes text, bool *out) {
    *out = bytes_is_word(text, "true");
    return *out || bytes_is_word(text, "false");
}

bool parse_int64(struct bytes text, int64_t *out) {
    enum { MAX_DIGITS = 19 };
    if (text.size == 0) return false;
    bool negative = text.data[0] == '-';
    size_t at = negative || text.data[0] == '+';
    if (at == text.size) return false;
    while (text.size - at > MAX_DIGITS && text.data[at] == '0') at++;
    if (text.size - at > MAX_DIGITS) return false;
    uint64_t value = 0;
    for (; at < text.size; at++) {
        unsigned digit = (unsigned)text.data[at] - '0';
        if (digit > 9) return false;
        value = value * 10 + digit;
    }
    if (value > (uint64_t)INT64_MAX + negative) return false;
    *out = (int64_t)(negative ? 0 - value : value);
    return true;
}

bool parse_double(struct bytes text, double *out) {
    return double_from_text((const char *)text.data, text.size, out);
}

bool parse_float(struct bytes text, float *out) {
    return float_from_text((const char *)text.data, text.size, out);
}

bool parse_decimal(struct bytes text, unsigned precision, unsigned scale, int128 *out) {
    struct number number;
    return number_parse(text, &number) && number_to_decimal(number, precision, scale, out);
}

/* ---- Dates and times. Each `take` consumes from `text`, perhaps also if it fails. ---- */

static bool take(struct bytes *text, char character) {
    if (text->size == 0 || text->data[0] != (uint8_t)character) return false;
    *text = (struct bytes){text->data + 1, text->size - 1};
    return true;
}

/* Returns how many digits it took. */
static size_t take_digits(struct bytes *text, size_t most, int *out) {
    size_t count = 0;
    int value = 0;
    for (; count < MIN(most, text->size) && (unsigned)text->data[count] - '0' <= 9; count++)
        value = value * 10 + (text->data[count] - '0');
    if (count) *text = (struct bytes){text->data + count, text->size - count};
    *out = value;
    return count;
}

static inline bool take_pair(struct bytes *text, int greatest, int *out) {
    if (text->size < 2) return false;
    unsigned tens = (unsigned)text->data[0] - '0', units = (unsigned)text->data[1] - '0';
    *text = (struct bytes){text->data + 2, text->size - 2};
    *out = (int)(tens * 10 + units);
    return tens <= 9 && units <= 9 && *out <= greatest;
}

/* Without a sign a long year is more likely part of an id, such as 12345-01-02. */
static inline bool take_year(struct bytes *text, int *year) {
    bool negative = take(text, '-');
    if (negative || take(text, '+')) {
        size_t count = take_digits(text, 9, year);
        if (negative) *year = -*year;
        return count >= 4;
    }
    int century;
    if (!take_pair(text, 99, &century) || !take_pair(text, 99, year)) return false;
    *year += century * 100;
    return true;
}

static inline bool take_date(struct bytes *text, int64_t *days) {
    int year, month, day;
    if (!take_year(text, &year) || !take(text, '-') || !take_pair(text, 12, &month) ||
        !take(text, '-') || !take_pair(text, 31, &day))
        return false;
    struct civil_date date = {year, month, day};
    if (!calendar_is_valid(date)) return false;
    *days = calendar_to_days(date);
    return true;
}

static bool take_time(struct bytes *text, int *seconds, int *nanoseconds) {
    int hour, minute, second = 0;
    if (!take_pair(text, 23, &hour) || !take(text, ':') || !take_pair(text, 59, &minute))
        return false;
    bool has_second = take(text, ':');
    if (has_second && !take_pair(text, 59, &second)) return false;
    *seconds = hour * 3600 + minute * 60 + second;
    if (!has_second || !(take(text, '.') || take(text, ','))) return true;
    size_t count = take_digits(text, 9, nanoseconds);
    *nanoseconds *= (int)power_of_ten((unsigned)(9 - count));
    while (take(text, '0')) continue;
    return count > 0;
}

static bool parse_offset(struct bytes text, int *seconds) {
    take(&text, ' ');
    bool negative = take(&text, '-');
    if (!negative && !take(&text, '+'))
        return bytes_is_word(text, "z") || bytes_is_word(text, "utc");
    int hour, minute = 0, second = 0;
    if (!take_pair(&text, 18, &hour)) return false;
    bool has_colons = take(&text, ':');
    if ((has_colons || text.size) && !take_pair(&text, 59, &minute)) return false;
    if (has_colons && take(&text, ':') && !take_pair(&text, 59, &second)) return false;
    *seconds = (negative ? -1 : 1) * (hour * 3600 + minute * 60 + second);
    return text.size == 0;
}

bool parse_date(struct bytes text, int32_t *days) {
    int64_t wide;
    if (!take_date(&text, &wide) || text.size || wide < INT32_MIN || wide > INT32_MAX) return false;
    *days = (int32_t)wide;
    return true;
}

struct moment {
    int64_t seconds;
    int nanoseconds; /* after those */
};

static bool parse_moment(struct bytes text, struct moment *out, bool *has_offset) {
    int64_t days;
    int seconds = 0, fraction = 0, offset = 0;
    if (!take_date(&text, &days)) return false;
    if (text.size && !((take(&text, 'T') || take(&text, ' ') || take(&text, 't')) &&
                       take_time(&text, &seconds, &fraction)))
        return false;
    if (text.size && !parse_offset(text, &offset)) return false;
    if (has_offset) *has_offset = text.size > 0;
    *out = (struct moment){days * SECONDS_PER_DAY + seconds - offset, fraction};
    return true;
}

bool parse_instant(struct bytes text, int128 *nanoseconds, bool *has_offset) {
    struct moment moment;
    if (!parse_moment(text, &moment, has_offset)) return false;
    *nanoseconds = (int128)moment.seconds * NANOS_PER_SECOND + moment.nanoseconds;
    return true;
}

bool parse_timestamp(struct bytes text, enum time_unit unit, int64_t *out, bool *has_offset) {
    struct moment moment;
    if (!parse_moment(text, &moment, has_offset)) return false;
    int64_t per_second = time_unit_per_second(unit), fraction = moment.nanoseconds * per_second;
    int128 ticks = (int128)moment.seconds * per_second + fraction / NANOS_PER_SECOND;
    *out = (int64_t)ticks;
    return fraction % NANOS_PER_SECOND == 0 && *out == ticks;
}

/* ---- Into columns ---- */

static bool parse_any_bool(struct bytes text, bool *out) {
    if (parse_bool(text, out)) return true;
    *out = bytes_is(text, "1") || bytes_is_word(text, "t") || bytes_is_word(text, "yes");
    return *out || bytes_is(text, "0") || bytes_is_word(text, "f") || bytes_is_word(text, "no");
}

static bool parse_whole_number(struct bytes text, int64_t *out) {
    int128 wide;
    if (parse_int64(text, out)) return true;
    if (!parse_decimal(text, 19, 0, &wide)) return false;
    *out = (int64_t)wide;
    return *out == wide;
}

static bool parse_day(struct bytes text, int32_t *days) {
    const int64_t millis_per_day = SECONDS_PER_DAY * 1000;
    int64_t millis;
    if (parse_date(text, days)) return true;
    bool has_offset;
    if (!parse_timestamp(text, UNIT_MILLIS, &millis, &has_offset) || has_offset) return false;
    *days = (int32_t)(millis / millis_per_day);
    return *days * millis_per_day == millis;
}

static bool append_fixed(struct column *column, struct bytes text) {
    const struct field *field = column->field;
    union {
        bool boolean;
        int32_t date;
        int64_t integer;
        float narrow;
        double wide;
        int128 decimal;
    } value = {.decimal = 0};
    bool valid = false, has_offset = false;
    switch (field->type) {
    case TYPE_BOOL: valid = parse_any_bool(text, &value.boolean); break;
    case TYPE_INT32:
        valid = parse_whole_number(text, &value.integer) && value.integer == (int32_t)value.integer;
        break;
    case TYPE_INT64: valid = parse_whole_number(text, &value.integer); break;
    case TYPE_FLOAT: valid = parse_float(text, &value.narrow); break;
    case TYPE_DOUBLE: valid = parse_double(text, &value.wide); break;
    case TYPE_DECIMAL:
        valid = parse_decimal(text, field->precision, field->scale, &value.decimal);
        break;
    case TYPE_DATE: valid = parse_day(text, &value.date); break;
    case TYPE_TIMESTAMP:
        valid = parse_timestamp(text, field->unit, &value.integer, &has_offset) &&
                !(has_offset && field->local);
        break;
    default: break;
    }
    if (!valid) return false;
    /* The excess falls in the buffer's slack, and a copy of a known size needs no call. */
    _Static_assert(sizeof value <= BUFFER_SLACK, "a value must fit the slack");
    void *to = buffer_extend(&column->values, type_width(field->type));
    if (to) memcpy(to, &value, sizeof value);
    column_add_row(column);
    return true;
}

static bool append_binary(struct column *column, struct bytes text) {
    size_t start = column->values.size, fixed_bytes = column->field->fixed_bytes;
    if (!base64_decode(text, &column->values) ||
        (fixed_bytes && column->values.size - start != fixed_bytes)) {
        column->values.size = start;
        return false;
    }
    column_end_value(column);
    return true;
}

lochan_status value_parse(struct column *column, struct bytes text, lochan_error *err) {
    enum type type = column->field->type;
    if (type == TYPE_STRING) {
        if (!utf8_is_valid(text))
            return error_set(err, LOCHAN_REFUSED, "'%.*s' is not UTF-8 text", BYTES_QUOTED(text));
        column_append_bytes(column, text);
        return LOCHAN_OK;
    }
    if (type == TYPE_BINARY ? append_binary(column, text) : append_fixed(column, text))
        return LOCHAN_OK;
    TRY(buffer_status(&column->values, err));
    return error_set(err, LOCHAN_REFUSED, "'%.*s' is not a value of type %s%s", BYTES_QUOTED(text),
                     field_type_name(column->field).text, type == TYPE_BINARY ? " in base64" : "");
}
