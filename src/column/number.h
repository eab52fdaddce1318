/* Decimal numbers of any scale: the common ground on which numeric types meet exactly. */
#ifndef LOCHAN_COLUMN_NUMBER_H
#define LOCHAN_COLUMN_NUMBER_H

#include "column/column.h"

/* digits times ten to the `exponent`. */
struct number {
    uint128 digits; /* at most 38 of them */
    int exponent;
    bool negative;
    bool has_more; /* digits after the 38th were dropped, and not all were zero */
};

/* `exponent` is at most 38. */
uint128 power_of_ten(unsigned exponent);

/* Such as "-12.50", ".5" or "1e3"; takes the whole text. */
bool number_parse(struct bytes text, struct number *out);
struct number number_from_scaled(int128 unscaled, unsigned scale);
/* An integer, a decimal, or a float by its shortest digits. False for NaN and the infinities. */
bool number_from_column(const struct column *column, size_t row, struct number *out);

/* The greatest integer that is at most `number` times ten to the `scale`, kept within 10^38 either
 * way. Returns whether that changed nothing. */
bool number_floor(struct number number, unsigned scale, int128 *out);
/* False unless the number is a decimal of this type. */
bool number_to_decimal(struct number number, unsigned precision, unsigned scale, int128 *out);
/* Both round to the nearest, and give false beyond the type's range. */
bool number_to_double(struct number number, double *out);
bool number_to_float(struct number number, float *out);
int number_compare(struct number a, struct number b);

/* The digits of the largest uint128. */
#define NUMBER_MAX_DIGITS 39
/* Returns the length; writes no NUL. */
size_t number_write_digits(char to[NUMBER_MAX_DIGITS], uint128 value);

#endif
