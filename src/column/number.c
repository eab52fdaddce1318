#include "column/number.h"

#include <math.h>

#include "base/digits.h"
#include "base/limits.h"
#include "column/float_text.h"

#define MAX_DIGITS LIMIT_DECIMAL_PRECISION
/* Far beyond any type, and far from overflow. */
#define MAX_EXPONENT 100000000

uint128 power_of_ten(unsigned exponent) {
    static const uint64_t powers[] = {1U,
                                      10U,
                                      100U,
                                      1000U,
                                      10000U,
                                      100000U,
                                      1000000U,
                                      10000000U,
                                      100000000U,
                                      1000000000U,
                                      10000000000U,
                                      100000000000U,
                                      1000000000000U,
                                      10000000000000U,
                                      100000000000000U,
                                      1000000000000000U,
                                      10000000000000000U,
                                      100000000000000000U,
                                      1000000000000000000U,
                                      10000000000000000000U};
    return exponent <= 19 ? powers[exponent] : (uint128)powers[19] * powers[exponent - 19];
}

static bool parse_exponent(const uint8_t *at, const uint8_t *end, int64_t *out) {
    bool negative = at < end && *at == '-';
    if (at < end && (*at == '-' || *at == '+')) at++;
    if (at == end) return false;
    int64_t value = 0;
    for (; at < end; at++) {
        if (*at < '0' || *at > '9') return false;
        value = MIN(value * 10 + (*at - '0'), INT64_MAX / 100);
    }
    *out = negative ? -value : value;
    return true;
}

bool number_parse(struct bytes text, struct number *out) {
    if (text.size == 0) return false;
    const uint8_t *at = text.data, *end = at + text.size;
    struct number number = {.negative = *at == '-'};
    if (*at == '-' || *at == '+') at++;
    const uint128 full = power_of_ten(MAX_DIGITS - 1);
    int64_t exponent = 0, written = 0;
    bool has_point = false, has_digit = false;
    for (; at < end; at++) {
        unsigned digit = (unsigned)*at - '0';
        if (digit > 9) {
            if (*at != '.' || has_point) break;
            has_point = true;
            continue;
        }
        has_digit = true;
        exponent -= has_point;
        if (number.digits < full) {
            number.digits = number.digits * 10 + digit;
        } else {
            number.has_more |= digit != 0;
            exponent++;
        }
    }
    if (!has_digit) return false;
    if (at < end && ((*at | 0x20) != 'e' || !parse_exponent(at + 1, end, &written))) return false;
    number.exponent = (int)MAX(MIN(exponent + written, MAX_EXPONENT), -MAX_EXPONENT);
    *out = number;
    return true;
}

struct number number_from_scaled(int128 unscaled, unsigned scale) {
    return (struct number){.digits = unscaled < 0 ? 0 - (uint128)unscaled : (uint128)unscaled,
                           .exponent = -(int)scale,
                           .negative = unscaled < 0};
}

bool number_from_column(const struct column *column, size_t row, struct number *out) {
    enum type type = column->field->type;
    if (type != TYPE_FLOAT && type != TYPE_DOUBLE) {
        *out = type == TYPE_DECIMAL
                   ? number_from_scaled(COLUMN_VALUES(column, int128)[row], column->field->scale)
                   : number_from_scaled(column_integer(column, row), 0);
        return true;
    }
    double value = column_real(column, row);
    if (!isfinite(value)) return false;
    struct shortest_digits shortest =
        type == TYPE_FLOAT ? float_shortest_digits((float)value) : double_shortest_digits(value);
    uint64_t digits = 0;
    for (int i = 0; i < shortest.count; i++)
        digits = digits * 10 + (uint64_t)(shortest.digits[i] - '0');
    *out = (struct number){.digits = digits,
                           .exponent = shortest.exponent - shortest.count + 1,
                           .negative = shortest.negative};
    return true;
}

bool number_floor(struct number number, unsigned scale, int128 *out) {
    const uint128 bound = power_of_ten(MAX_DIGITS);
    int shift = number.digits ? number.exponent + (int)scale : 0;
    uint128 whole = 0;
    bool exact = !number.has_more;
    if (shift < -MAX_DIGITS) {
        exact = false;
    } else if (shift < 0) {
        whole = number.digits / power_of_ten((unsigned)-shift);
        exact &= whole * power_of_ten((unsigned)-shift) == number.digits;
    } else if (shift <= MAX_DIGITS &&
               number.digits < power_of_ten((unsigned)(MAX_DIGITS - shift))) {
        whole = number.digits * power_of_ten((unsigned)shift);
    } else {
        *out = number.negative ? -(int128)bound : (int128)bound;
        return false;
    }
    *out = number.negative ? -(int128)whole - !exact : (int128)whole;
    return exact;
}

bool number_to_decimal(struct number number, unsigned precision, unsigned scale, int128 *out) {
    int128 bound = (int128)power_of_ten(MIN(precision, MAX_DIGITS));
    return number_floor(number, scale, out) && *out<bound && * out> - bound;
}

size_t number_write_digits(char to[NUMBER_MAX_DIGITS], uint128 value) {
    enum { GROUP = 18 };
    uint8_t digits[DIGITS_MAX_BYTES];
    if (value <= INT64_MAX) {
        size_t size = digits_write(digits, (int64_t)value);
        memcpy(to, digits, size);
        return size;
    }
    const uint128 group = power_of_ten(GROUP);
    size_t size = number_write_digits(to, value / group);
    /* A leading 1 keeps the group's zeros. */
    digits_write(digits, (int64_t)(value % group + group));
    memcpy(to + size, digits + 1, GROUP);
    return size + GROUP;
}

#define SCIENTIFIC_MAX_BYTES (2 + NUMBER_MAX_DIGITS + DIGITS_MAX_BYTES)

static size_t write_scientific(char to[SCIENTIFIC_MAX_BYTES], struct number number) {
    to[0] = '-';
    size_t size = number.negative;
    size += number_write_digits(to + size, number.digits);
    to[size++] = 'e';
    return size + digits_write((uint8_t *)to + size, number.exponent);
}

bool number_to_double(struct number number, double *out) {
    char text[SCIENTIFIC_MAX_BYTES];
    return double_from_text(text, write_scientific(text, number), out);
}

bool number_to_float(struct number number, float *out) {
    char text[SCIENTIFIC_MAX_BYTES];
    return float_from_text(text, write_scientific(text, number), out);
}

static int sign_of(struct number number) { return !number.digits ? 0 : number.negative ? -1 : 1; }

int number_compare(struct number a, struct number b) {
    int sign = sign_of(a);
    if (sign != sign_of(b) || sign == 0) return (sign > sign_of(b)) - (sign < sign_of(b));
    if (a.exponent < b.exponent) return -number_compare(b, a);
    /* `a` in units of the last digit of `b`. */
    a.exponent -= b.exponent;
    a.negative = false;
    int128 scaled;
    number_floor(a, 0, &scaled);
    if ((uint128)scaled != b.digits) return (uint128)scaled > b.digits ? sign : -sign;
    return sign * (a.has_more - b.has_more);
}
