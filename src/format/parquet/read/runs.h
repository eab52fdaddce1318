/* Decoding bit-packed numbers, and the hybrid of those and repeated ones that the format calls RLE.
 * Inputs and outputs both need BUFFER_SLACK. A result of false means damage. */
#ifndef LOCHAN_FORMAT_PARQUET_READ_RUNS_H
#define LOCHAN_FORMAT_PARQUET_READ_RUNS_H

#include "base/bytes.h"

/* Whether the runs begin with `count` repeats of `level`. */
bool runs_repeat_level(struct bytes runs, uint8_t level, size_t count);
/* Both fail on a number above `greatest`. Levels take the bits that `greatest` needs. */
bool runs_decode_levels(struct bytes runs, uint8_t greatest, size_t count, uint8_t *out);
bool runs_decode_indices(struct bytes runs, unsigned width, uint32_t greatest, size_t count,
                         uint32_t *out);

/* Each bit, least significant first, as a byte. */
void bits_to_bytes(const uint8_t *bits, size_t count, uint8_t *out);

static inline unsigned level_width(uint8_t greatest) {
    return greatest ? 32 - (unsigned)__builtin_clz(greatest) : 0;
}

#endif
