/* IEEE 754's 16-bit floats, which Arrow and Parquet have and a table has not. */
#ifndef LOCHAN_COLUMN_HALF_H
#define LOCHAN_COLUMN_HALF_H

#include <math.h>
#include <stdint.h>

static inline float float_from_half(const uint8_t at[2]) {
    int exponent = at[1] >> 2 & 31, fraction = (at[1] & 3) << 8 | at[0];
    float magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                      : exponent     ? ldexpf((float)(1024 + fraction), exponent - 25)
                                     : ldexpf((float)fraction, -24);
    return at[1] & 0x80 ? -magnitude : magnitude;
}

#endif
