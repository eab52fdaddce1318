/* Integers as decimal text, fast enough to spell a key for every row. */
#ifndef LOCHAN_BASE_DIGITS_H
#define LOCHAN_BASE_DIGITS_H

#include "base/bytes.h"

/* The room that digits_write needs, which is more than it fills. */
#define DIGITS_MAX_BYTES 32

/* The eight digits of a value below 10^8, one a byte, the first in the lowest. Each step splits
 * every lane of the word in two. */
static inline uint64_t digits_spread(uint64_t value) {
    uint64_t fours = value / 10000 | (value % 10000) << 32;
    uint64_t high = (fours * 10486 >> 20) & 0x0000007f0000007f;
    uint64_t twos = high | (fours - high * 100) << 16;
    high = (twos * 103 >> 10) & 0x000f000f000f000f;
    return high | (twos - high * 10) << 8;
}

/* Returns the length; writes no NUL. */
static inline size_t digits_write(uint8_t *to, int64_t value) {
    const uint64_t group = 100000000, zeros = 0x3030303030303030;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    uint64_t later_groups[2];
    size_t later_count = 0, size = value < 0;
    to[0] = '-';
    for (; rest >= group; rest /= group) later_groups[later_count++] = rest % group;
    uint64_t first = digits_spread(rest);
    size_t leading_zeros = first ? (size_t)__builtin_ctzll(first) / 8 : 7;
    store_le64(to + size, (first | zeros) >> (8 * leading_zeros));
    size += 8 - leading_zeros;
    for (; later_count; size += 8)
        store_le64(to + size, digits_spread(later_groups[--later_count]) | zeros);
    return size;
}

#endif
