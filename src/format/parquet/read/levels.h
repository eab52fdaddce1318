/* Counting and searching decoded levels. */
#ifndef LOCHAN_FORMAT_PARQUET_READ_LEVELS_H
#define LOCHAN_FORMAT_PARQUET_READ_LEVELS_H

#include "base/bytes.h"

/* How many of `count` levels equal `level`. A block's sum fits a byte, so that the compiler can
 * keep sixteen sums in a vector. */
static inline size_t levels_count(const uint8_t *levels, size_t count, uint8_t level) {
    size_t total = 0;
    for (size_t done = 0, block; done < count; done += block) {
        uint8_t sum = 0;
        block = MIN(count - done, 240);
        for (size_t i = 0; i < block; i++) sum += levels[done + i] == level;
        total += sum;
    }
    return total;
}

/* The place of the level that equals `level` after `skipped` others that do. It must exist. */
static inline size_t levels_find(const uint8_t *levels, uint8_t level, size_t skipped) {
    size_t at = 0;
    /* So many levels cannot hold more matches than there are to skip. */
    while (skipped >= 16) {
        size_t block = skipped;
        skipped -= levels_count(levels + at, block, level);
        at += block;
    }
    for (; (levels[at] != level) | (skipped > 0); at++) skipped -= levels[at] == level;
    return at;
}

#endif
