#include "table/date_pattern.h"

#include <stdlib.h>
#include <strings.h>

#include "base/calendar.h"
#include "base/cursor.h"

enum { DAY_MS = 86400000, MAX_DIGITS = 9 };

/* `width` repeats of a letter or, where `width` is 0, one byte that stands for itself. */
struct date_token {
    uint8_t letter;
    int width;
};

static const char *const month_names[] = {"January",   "February", "March",    "April",
                                          "May",       "June",     "July",     "August",
                                          "September", "October",  "November", "December"};

static bool is_year(struct date_token token) { return (token.letter | 0x20) == 'y'; }
static bool is_month_name(struct date_token token) {
    return token.letter == 'M' && token.width > 2;
}

static bool is_numeric(struct date_token token) {
    return token.width && token.letter != 'a' && token.letter != 'Z' && !is_month_name(token);
}

static bool is_supported(struct date_token token, bool for_parsing) {
    if (!strchr("yYMdDHhamsSZ", token.letter) || token.width > MAX_DIGITS) return false;
    if (token.letter == 'Z') return token.width <= 2;
    return !(for_parsing && is_year(token) && token.width == 2);
}

lochan_status date_pattern_compile(struct bytes text, bool for_parsing, struct arena *arena,
                                   struct date_pattern *out, lochan_error *err) {
    struct date_token *tokens = arena_alloc(arena, text.size, sizeof *tokens);
    if (!tokens) return error_no_memory(err);
    *out = (struct date_pattern){tokens, 0};
    bool quoted = false;
    for (size_t at = 0; at < text.size;) {
        struct date_token token = {.letter = text.data[at++]};
        if (token.letter == '\'') {
            if (at == text.size || text.data[at] != '\'') {
                quoted = !quoted;
                continue;
            }
            at++;
        } else if (!quoted && (token.letter | 0x20) >= 'a' && (token.letter | 0x20) <= 'z') {
            for (token.width = 1; at < text.size && text.data[at] == token.letter; at++)
                token.width++;
            if (!is_supported(token, for_parsing))
                return error_set(err, LOCHAN_UNSUPPORTED,
                                 "'%.*s' is not supported in the pattern %.*s", token.width,
                                 (const char *)text.data + at - token.width, BYTES_QUOTED(text));
        }
        tokens[out->count++] = token;
    }
    return LOCHAN_OK;
}

/* ---- Formatting ---- */

static void append_padded(struct buffer *out, int64_t value, int width) {
    int digits = 1;
    for (int64_t rest = value; rest >= 10; rest /= 10) digits++;
    if (digits < width) buffer_fill(out, '0', (size_t)(width - digits));
    buffer_append_decimal_digits(out, value);
}

static void append_fraction(struct buffer *out, int64_t millis, int width) {
    for (int64_t i = 0, place = 100; i < width; i++, place /= 10)
        buffer_append_byte(out, (uint8_t)('0' + (place ? millis / place % 10 : 0)));
}

static void append_offset(struct buffer *out, int32_t offset, bool with_colon) {
    buffer_append_byte(out, offset < 0 ? '-' : '+');
    append_padded(out, abs(offset) / 3600, 2);
    if (with_colon) buffer_append_byte(out, ':');
    append_padded(out, abs(offset) / 60 % 60, 2);
}

static int64_t number_for(struct date_token token, struct civil_date date, int64_t ms_of_day) {
    int64_t hour = ms_of_day / 3600000;
    switch (token.letter) {
    case 'M': return date.month;
    case 'd': return date.day;
    case 'D':
        return calendar_to_days(date) - calendar_to_days((struct civil_date){date.year, 1, 1}) + 1;
    case 'H': return hour;
    case 'h': return (hour + 11) % 12 + 1;
    case 'm': return ms_of_day / 60000 % 60;
    case 's': return ms_of_day / 1000 % 60;
    default: return token.width == 2 ? date.year % 100 : date.year;
    }
}

void date_pattern_format(struct date_pattern pattern, struct clock_time time, struct buffer *out) {
    struct civil_date date = calendar_from_days(floor_divide(time.local_ms, DAY_MS));
    int64_t ms_of_day = floor_remainder(time.local_ms, DAY_MS);
    const char *month = month_names[date.month - 1];
    for (size_t i = 0; i < pattern.count; i++) {
        struct date_token token = pattern.tokens[i];
        if (!token.width)
            buffer_append_byte(out, token.letter);
        else if (is_month_name(token))
            buffer_append(out, month, token.width == 3 ? 3 : strlen(month));
        else if (token.letter == 'a')
            buffer_append_text(out, ms_of_day < DAY_MS / 2 ? "AM" : "PM");
        else if (token.letter == 'S')
            append_fraction(out, ms_of_day % 1000, token.width);
        else if (token.letter == 'Z')
            append_offset(out, time.offset, token.width == 2);
        else
            append_padded(out, number_for(token, date, ms_of_day), token.width);
    }
}

/* ---- Parsing ---- */

struct parsed_time {
    struct civil_date date;
    int day_of_year; /* 0 if not given */
    int hour, afternoon_hours, minute, second, millis;
    int32_t offset;
    bool has_offset;
};

static bool take_word(struct cursor *in, const char *word, size_t size) {
    if (in->left < size || strncasecmp((const char *)in->at, word, size) != 0) return false;
    cursor_take(in, size);
    return true;
}

static bool at_digit(const struct cursor *in) {
    return !in->failed && in->left && *in->at >= '0' && *in->at <= '9';
}

static int take_number(struct cursor *in, int max_digits, int least, int most) {
    int value = 0;
    if (!at_digit(in)) in->failed = true;
    for (int i = 0; i < max_digits && at_digit(in); i++) value = value * 10 + cursor_byte(in) - '0';
    if (value < least || value > most) in->failed = true;
    return value;
}

static int take_fraction(struct cursor *in, int max_digits) {
    int millis = 0;
    if (!at_digit(in)) in->failed = true;
    for (int i = 0, place = 100; i < max_digits && at_digit(in); i++, place /= 10)
        millis += (cursor_byte(in) - '0') * place;
    return millis;
}

static int take_month_name(struct cursor *in) {
    for (int month = 0; month < 12; month++)
        if (take_word(in, month_names[month], strlen(month_names[month])) ||
            take_word(in, month_names[month], 3))
            return month + 1;
    in->failed = true;
    return 1;
}

static int take_two_digits(struct cursor *in, int most) {
    size_t before = in->left;
    int value = take_number(in, 2, 0, most);
    if (before - in->left != 2) in->failed = true;
    return value;
}

static int32_t take_offset(struct cursor *in) {
    if (take_word(in, "Z", 1)) return 0;
    int sign = take_word(in, "-", 1) ? -1 : take_word(in, "+", 1);
    if (!sign) in->failed = true;
    int minutes = take_two_digits(in, 23) * 60;
    if (take_word(in, ":", 1) || at_digit(in)) minutes += take_two_digits(in, 59);
    return sign * minutes * 60;
}

/* A year takes all the digits that there are, unless another number follows at once. */
static void take_field(struct cursor *in, struct date_token token, bool number_follows,
                       struct parsed_time *time) {
    switch (token.letter) {
    case 'M':
        time->date.month = is_month_name(token) ? take_month_name(in) : take_number(in, 2, 1, 12);
        break;
    case 'd': time->date.day = take_number(in, 2, 1, 31); break;
    case 'D': time->day_of_year = take_number(in, 3, 1, 366); break;
    case 'H': time->hour = take_number(in, 2, 0, 23); break;
    case 'h': time->hour = take_number(in, 2, 1, 12) % 12; break;
    case 'm': time->minute = take_number(in, 2, 0, 59); break;
    case 's': time->second = take_number(in, 2, 0, 59); break;
    case 'S': time->millis = take_fraction(in, token.width); break;
    case 'a':
        time->afternoon_hours = take_word(in, "PM", 2) ? 12 : 0;
        if (!time->afternoon_hours && !take_word(in, "AM", 2)) in->failed = true;
        break;
    case 'Z':
        time->offset = take_offset(in);
        time->has_offset = true;
        break;
    default: time->date.year = take_number(in, number_follows ? token.width : MAX_DIGITS, 0, 9999);
    }
}

bool date_pattern_parse(struct date_pattern pattern, struct bytes text, struct clock_time *out) {
    struct cursor in = cursor_over(text);
    struct parsed_time time = {.date = {1970, 1, 1}};
    for (size_t i = 0; i < pattern.count && !in.failed; i++) {
        struct date_token token = pattern.tokens[i];
        if (token.width)
            take_field(&in, token, i + 1 < pattern.count && is_numeric(pattern.tokens[i + 1]),
                       &time);
        else if (!take_word(&in, (const char *)&token.letter, 1))
            return false;
    }
    if (in.failed || in.left || !calendar_is_valid(time.date)) return false;
    int64_t days = calendar_to_days(time.date);
    if (time.day_of_year) {
        days = calendar_to_days((struct civil_date){time.date.year, 1, 1}) + time.day_of_year - 1;
        if (calendar_from_days(days).year != time.date.year) return false;
    }
    int64_t hour = time.hour < 12 ? time.hour + time.afternoon_hours : time.hour;
    *out = (struct clock_time){
        .local_ms =
            days * DAY_MS + ((hour * 60 + time.minute) * 60 + time.second) * 1000 + time.millis,
        .offset = time.offset,
        .has_offset = time.has_offset,
    };
    return true;
}
