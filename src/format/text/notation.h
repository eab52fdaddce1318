/* Numbers and dates as people write them, and their way into a column. */
#ifndef LOCHAN_FORMAT_TEXT_NOTATION_H
#define LOCHAN_FORMAT_TEXT_NOTATION_H

#include "column/column.h"

/* How one column of one file is written. Zeroed: a decimal point, and the day before the month. */
struct notation {
    bool decimal_comma;
    bool month_first;
};

static inline bool is_digit(uint8_t byte) { return byte >= '0' && byte <= '9'; }
static inline bool are_eight_digits(uint64_t bytes) {
    const uint64_t ones = 0x0101010101010101;
    return (((bytes + (0x7f - '9') * ones) | (bytes - '0' * ones)) & 0x80 * ones) == 0;
}

/* The length of the run of digits that starts at `at`. */
static inline size_t count_digits(struct bytes text, size_t at) {
    size_t end = at;
    while (end + 8 <= text.size && are_eight_digits(load_le64(text.data + end))) end += 8;
    while (end < text.size && is_digit(text.data[end])) end++;
    return end - at;
}

static inline bool is_padding(uint8_t byte) { return byte == ' ' || byte == '\t'; }

static inline struct bytes without_padding(struct bytes text) {
    while (text.size && is_padding(text.data[text.size - 1])) text.size--;
    while (text.size && is_padding(text.data[0]))
        text = (struct bytes){text.data + 1, text.size - 1};
    return text;
}

/* A value in the spelling of column/value_text.h. */
struct plain_text {
    uint8_t data[128];
    size_t size;
};

static inline struct bytes plain_bytes(const struct plain_text *plain) {
    return (struct bytes){plain->data, plain->size};
}

struct number_form {
    int64_t whole_digits; /* after applying the exponent; 0 or less for a number below 1 */
    int64_t scale;        /* likewise the digits after the mark, trailing zeros included */
    size_t significant;   /* from the first digit that is not 0 to the last */
    bool fractional;      /* has a decimal mark or an exponent */
    uint8_t grouping;     /* a bit for each kind of separator between thousands that it has */
    bool code;            /* starts with `+` or a needless 0, as phone numbers and postcodes do */
};

/* Whether `text` is a number when `mark` is the decimal mark. */
bool number_scan(struct bytes text, uint8_t mark, struct number_form *out);
/* Respells what number_scan accepted. Returns false if it is too long. */
bool number_respell(struct bytes text, uint8_t mark, struct plain_text *out);

enum date_form {
    NOT_A_DATE,
    DATE_CERTAIN,  /* 2025/4/3, 3.4.2025 or 3 Apr 2025 */
    DATE_BY_ORDER, /* 3/4/2025 or 3-4-2025 */
};

/* Respells a date, and the time after it if there is one, as ISO 8601. It may still be invalid. */
enum date_form date_respell(struct bytes text, bool month_first, struct plain_text *out);

/* Appends a value to a column that is not nested. Blank text is null unless the column holds text
 * or bytes. `text` must be followed by 32 readable bytes. */
lochan_status notation_append(struct column *column, struct bytes text, struct notation notation,
                              lochan_error *err);

#endif
