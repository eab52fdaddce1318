/* Parquet's encodings of levels and values. Each function appends to `out`. */
#ifndef LOCHAN_FORMAT_PARQUET_WRITE_ENCODING_H
#define LOCHAN_FORMAT_PARQUET_WRITE_ENCODING_H

#include "format/parquet/page.h"

static inline unsigned bits_to_hold(uint64_t value) {
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

/* The hybrid of runs and bit packing. `bits` is from 1 to 32. */
void encode_hybrid(const uint32_t *values, size_t count, unsigned bits, struct buffer *out);
void encode_hybrid_run(uint32_t value, size_t count, unsigned bits, struct buffer *out);
/* With their length before them. NULL `levels` are all `max`. */
void encode_levels(const uint8_t *levels, size_t count, uint8_t max, struct buffer *scratch,
                   struct buffer *out);
/* From a byte each to a bit each. */
void encode_booleans(struct bytes values, struct buffer *out);

/* DELTA_BINARY_PACKED, of integers of 4 or 8 bytes. */
void encode_delta_integers(const struct parquet_values *values, struct buffer *out);
/* DELTA_BYTE_ARRAY. */
void encode_delta_bytes(const struct parquet_values *values, struct buffer *scratch,
                        struct buffer *out);

#endif
