/* Decoding the three DELTA encodings to PLAIN. Each function appends `count` values, at least one,
 * to `out`, and returns false on damage or if a buffer has failed. `data` needs BUFFER_SLACK. */
#ifndef LOCHAN_FORMAT_PARQUET_READ_DELTA_H
#define LOCHAN_FORMAT_PARQUET_READ_DELTA_H

#include "base/buffer.h"

/* DELTA_BINARY_PACKED. `width` is 4 or 8. */
bool delta_decode_integers(struct bytes data, size_t width, size_t count, struct buffer *out);

/* DELTA_BYTE_ARRAY if `with_prefixes` is set, else DELTA_LENGTH_BYTE_ARRAY. `width` is the fixed
 * length, or 0. It also fails if the values together take over `most_bytes`. */
bool delta_decode_bytes(struct bytes data, bool with_prefixes, size_t width, size_t count,
                        uint64_t most_bytes, struct buffer *scratch, struct buffer *out);

#endif
