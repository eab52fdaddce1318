/* Floats to and from decimal digits, correctly rounded and free of the locale. */
#ifndef LOCHAN_COLUMN_FLOAT_TEXT_H
#define LOCHAN_COLUMN_FLOAT_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The fewest digits that read back as a value: d.ddd times ten to the `exponent`. Zero is "0". */
struct shortest_digits {
    char digits[20]; /* NUL-terminated, with no trailing zeros */
    int count;
    int exponent;
    bool negative;
};

/* Both take finite values only. */
struct shortest_digits double_shortest_digits(double value);
struct shortest_digits float_shortest_digits(float value);

/* Both take the whole text. A number beyond the type's range, at either end, gives false. */
bool double_from_text(const char *text, size_t size, double *out);
bool float_from_text(const char *text, size_t size, float *out);

#ifdef __cplusplus
}
#endif

#endif
