#include "format/text/notation.h"

#include <strings.h>

#include "column/value_text.h"
#include "format/text/encoding.h"

/* A position in a value. Reading past its end yields 0. */
struct reading {
    struct bytes text;
    size_t at;
};

static uint8_t peek(const struct reading *in) {
    return in->at < in->text.size ? in->text.data[in->at] : 0;
}

static struct bytes rest_of(const struct reading *in) {
    return (struct bytes){in->text.data + in->at, in->text.size - in->at};
}

static bool accept(struct reading *in, uint8_t byte) {
    bool found = peek(in) == byte;
    in->at += found;
    return found;
}

/* Returns how many digits there are; `value` stops growing at a million. */
static size_t read_digits(struct reading *in, int *value) {
    size_t start = in->at;
    for (*value = 0; is_digit(peek(in)); in->at++)
        *value = MIN(*value * 10 + peek(in) - '0', 1000000);
    return in->at - start;
}

/* ---- Numbers ---- */

struct digit_tally {
    size_t count, leading_zeros, up_to_last_nonzero;
};

static inline size_t tally_digits(struct reading *in, struct digit_tally *tally) {
    size_t start = in->at;
    for (uint8_t digit; is_digit(digit = peek(in)); in->at++) {
        tally->count++;
        tally->up_to_last_nonzero = digit == '0' ? tally->up_to_last_nonzero : tally->count;
        tally->leading_zeros += tally->up_to_last_nonzero == 0;
    }
    return in->at - start;
}

static bool accept_text(struct reading *in, const char *text) {
    bool found = peek(in) == (uint8_t)text[0] && starts_with(rest_of(in), text);
    in->at += found ? strlen(text) : 0;
    return found;
}

#define MINUS_SIGN "\u2212"

/* Returns the separator's bit, or 0. */
static uint8_t accept_group_separator(struct reading *in, uint8_t mark) {
    static const char *const separators[] = {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
    if (in->at == in->text.size || peek(in) == mark) return 0;
    for (size_t i = 0; i < COUNT_OF(separators); i++)
        if (accept_text(in, separators[i])) return (uint8_t)(1U << i);
    return 0;
}

static bool read_exponent(struct reading *in, int *exponent) {
    bool negative = accept(in, '-');
    if (!negative) accept(in, '+');
    if (!read_digits(in, exponent)) return false;
    if (negative) *exponent = -*exponent;
    return true;
}

bool number_scan(struct bytes text, uint8_t mark, struct number_form *out) {
    struct reading in = {text, 0};
    struct digit_tally tally = {0};
    bool negative = accept(&in, '-') || accept_text(&in, MINUS_SIGN);
    *out = (struct number_form){.code = !negative && accept(&in, '+')};
    size_t first_group = tally_digits(&in, &tally);
    out->code |= first_group > 1 && tally.leading_zeros;
    if (first_group >= 1 && first_group <= 3 && !tally.leading_zeros)
        for (uint8_t bit; (bit = accept_group_separator(&in, mark)); out->grouping |= bit)
            if (tally_digits(&in, &tally) != 3) return false;
    size_t whole = tally.count;
    out->fractional = accept(&in, mark);
    if (out->fractional ? !tally_digits(&in, &tally) : !whole) return false;
    int exponent = 0;
    if (accept(&in, 'e') || accept(&in, 'E')) {
        if (!read_exponent(&in, &exponent)) return false;
        out->fractional = true;
    }
    if (tally.up_to_last_nonzero) {
        out->significant = tally.up_to_last_nonzero - tally.leading_zeros;
        out->whole_digits = (int64_t)whole - (int64_t)tally.leading_zeros + exponent;
    }
    out->scale = (int64_t)(tally.count - whole) - exponent;
    return in.at == text.size;
}

bool number_respell(struct bytes text, uint8_t mark, struct plain_text *out) {
    out->size = 0;
    if (text.size > sizeof out->data) return false;
    if (starts_with(text, MINUS_SIGN)) out->data[out->size++] = '-';
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte == mark)
            out->data[out->size++] = '.';
        else if (is_digit(byte) || byte == '-' || byte == '+' || byte == 'e' || byte == 'E')
            out->data[out->size++] = byte;
    }
    return true;
}

/* ---- Dates ---- */

static bool accept_word(struct reading *in, const char *word, size_t size) {
    struct bytes rest = rest_of(in);
    bool found = rest.size >= size && strncasecmp((const char *)rest.data, word, size) == 0;
    in->at += found ? size : 0;
    return found;
}

static bool read_month_name(struct reading *in, int *month) {
    static const char *const names[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        *month = (int)i + 1;
        if (accept_word(in, names[i], strlen(names[i])) || accept_word(in, names[i], 3))
            return true;
    }
    return false;
}

static bool read_short(struct reading *in, int *value) {
    size_t digits = read_digits(in, value);
    return digits == 1 || digits == 2;
}

struct date_parts {
    int year, month, day;
};

/* April 3, 2025 */
static bool read_named_month_first(struct reading *in, struct date_parts *date) {
    if (!read_month_name(in, &date->month) || !accept(in, ' ') || !read_short(in, &date->day))
        return false;
    accept(in, ',');
    return accept(in, ' ') && read_digits(in, &date->year) == 4;
}

static enum date_form read_date(struct reading *in, bool month_first, struct date_parts *date) {
    int first;
    size_t digits = read_digits(in, &first);
    if (digits == 0) return read_named_month_first(in, date) ? DATE_CERTAIN : NOT_A_DATE;
    uint8_t separator = peek(in);
    if (!separator || !strchr("/-. ", separator)) return NOT_A_DATE;
    in->at++;
    bool named = !is_digit(peek(in));
    if (named ? !read_month_name(in, &date->month)
              : separator == ' ' || !read_short(in, &date->month))
        return NOT_A_DATE;
    if (!accept(in, separator)) return NOT_A_DATE;
    if (digits == 4) {
        date->year = first;
        return read_short(in, &date->day) ? DATE_CERTAIN : NOT_A_DATE;
    }
    if (digits > 2 || read_digits(in, &date->year) != 4) return NOT_A_DATE;
    date->day = first;
    if (named || (separator == '.' && !month_first)) return DATE_CERTAIN;
    if (month_first) *date = (struct date_parts){date->year, first, date->month};
    return DATE_BY_ORDER;
}

static void put_byte(struct plain_text *out, uint8_t byte) { out->data[out->size++] = byte; }

static void put_pair(struct plain_text *out, int value) {
    put_byte(out, (uint8_t)('0' + value / 10));
    put_byte(out, (uint8_t)('0' + value % 10));
}

static void put_span(struct plain_text *out, const struct reading *in, size_t begin, size_t end) {
    memcpy(out->data + out->size, in->text.data + begin, end - begin);
    out->size += end - begin;
}

/* 9:05, 09:05:30.25 or 9:05 PM, and then perhaps a zone. */
static bool respell_time(struct reading *in, struct plain_text *out) {
    int hour;
    if (!read_short(in, &hour) || peek(in) != ':') return false;
    size_t begin = in->at;
    while (is_digit(peek(in)) || peek(in) == ':' || peek(in) == '.') in->at++;
    size_t end = in->at;
    accept(in, ' ');
    bool afternoon = accept_word(in, "pm", 2);
    if (afternoon || accept_word(in, "am", 2)) {
        if (hour < 1 || hour > 12) return false;
        hour = hour % 12 + (afternoon ? 12 : 0);
        accept(in, ' ');
    }
    put_byte(out, 'T');
    put_pair(out, hour);
    put_span(out, in, begin, end);
    if (end - begin == strlen(":05")) {
        put_byte(out, ':');
        put_pair(out, 0);
    }
    if (accept_word(in, "utc", 3) || accept_word(in, "gmt", 3)) return in->at == in->text.size;
    put_span(out, in, in->at, in->text.size);
    return in->at == in->text.size || strchr("Zz+-", peek(in));
}

enum date_form date_respell(struct bytes text, bool month_first, struct plain_text *out) {
    struct reading in = {text, 0};
    struct date_parts date;
    enum date_form form = read_date(&in, month_first, &date);
    if (form == NOT_A_DATE || text.size > sizeof out->data / 2) return NOT_A_DATE;
    out->size = 0;
    put_pair(out, date.year / 100);
    put_pair(out, date.year % 100);
    put_byte(out, '-');
    put_pair(out, date.month);
    put_byte(out, '-');
    put_pair(out, date.day);
    if (in.at == text.size) return form;
    accept(&in, ',');
    return (accept(&in, ' ') || accept(&in, 'T')) && respell_time(&in, out) ? form : NOT_A_DATE;
}

/* ---- Into columns ---- */

static void append_string(struct column *column, struct bytes text) {
    uint8_t *to = buffer_extend(&column->values, text.size);
    if (to) copy_with_slack(to, text.data, text.size);
    int32_t end = (int32_t)column->values.size; /* a block is far smaller than 2 GiB */
    buffer_append(&column->offsets, &end, sizeof end);
    column_add_row(column);
}

static bool append_plain(struct column *column, struct bytes text) {
    return value_parse(column, text, NULL) == LOCHAN_OK;
}

static bool respell(enum type type, struct bytes text, struct notation notation,
                    struct plain_text *out) {
    if (type == TYPE_DATE || type == TYPE_TIMESTAMP)
        return date_respell(text, notation.month_first, out) != NOT_A_DATE;
    struct number_form form;
    uint8_t mark = notation.decimal_comma ? ',' : '.';
    return type_is_number(type) && number_scan(text, mark, &form) &&
           number_respell(text, mark, out);
}

static lochan_status append_respelled(struct column *column, struct bytes text,
                                      struct notation notation, lochan_error *err) {
    enum type type = column->field->type;
    text = without_padding(text);
    if (text.size == 0 && type != TYPE_BINARY) {
        column_append_nulls(column, 1);
        return LOCHAN_OK;
    }
    struct plain_text plain;
    if (respell(type, text, notation, &plain) && append_plain(column, plain_bytes(&plain)))
        return LOCHAN_OK;
    if (notation.decimal_comma && type_is_number(type) && memchr(text.data, '.', text.size))
        return error_set(err, LOCHAN_REFUSED,
                         "'%.*s' is not a value of type %s with a decimal comma",
                         BYTES_QUOTED(text), field_type_name(column->field).text);
    return value_parse(column, text, err);
}

/* Each multiplication joins neighbouring lanes. */
static inline uint32_t value_of_eight_digits(uint64_t lanes) {
    lanes &= 0x0f0f0f0f0f0f0f0f;
    lanes = (lanes * 10 + (lanes >> 8)) & 0x00ff00ff00ff00ff;
    lanes = (lanes * 100 + (lanes >> 16)) & 0x0000ffff0000ffff;
    return (uint32_t)(lanes * 10000 + (lanes >> 32));
}

/* Up to 19 digits with no sign, eight at a step. Zeros fill up the first step, which reads into
 * the slack: a loop over single digits would mispredict whenever the length changes. */
static inline bool parse_digits(struct bytes text, int64_t *out) {
    if (text.size == 0 || text.size > 19) return false;
    size_t at = (text.size - 1) % 8 + 1, filled_bits = 64 - 8 * at;
    uint64_t zeros = 0x3030303030303030 & ~(UINT64_MAX << filled_bits);
    uint64_t lanes = load_le64(text.data) << filled_bits | zeros;
    if (!are_eight_digits(lanes)) return false;
    uint64_t value = value_of_eight_digits(lanes);
    for (; at < text.size; at += 8) {
        lanes = load_le64(text.data + at);
        if (!are_eight_digits(lanes)) return false;
        value = value * 100000000 + value_of_eight_digits(lanes);
    }
    *out = (int64_t)value;
    return value <= INT64_MAX;
}

lochan_status notation_append(struct column *column, struct bytes text, struct notation notation,
                              lochan_error *err) {
    enum type type = column->field->type;
    int64_t integer;
    if (type == TYPE_STRING)
        append_string(column, text);
    else if (type == TYPE_INT64 && parse_digits(text, &integer))
        column_append_fixed(column, &integer, sizeof integer);
    else if (notation.decimal_comma || !append_plain(column, text))
        return append_respelled(column, text, notation, err);
    return LOCHAN_OK;
}
