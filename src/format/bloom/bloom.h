/* Hudi's bloom filters over record keys, in the base64 form that a base file's footer holds.
 *
 *   header     = i32 -1, i32 hashes, u8 1, i32 bits            (big-endian)
 *   SIMPLE     = header, the bits
 *   DYNAMIC_V0 = header, i32 keys a row, i32 keys in the last row, i32 rows, a SIMPLE for each row
 */
#ifndef LOCHAN_FORMAT_BLOOM_BLOOM_H
#define LOCHAN_FORMAT_BLOOM_BLOOM_H

#include "column/column.h"

struct bloom_shape {
    uint32_t bit_count, hash_count;
    uint32_t row_count;
    bool dynamic;
};

/* One row that holds `key_count` keys at this rate of false positives. */
struct bloom_shape bloom_shape_for(uint64_t key_count, double false_positive_rate, bool dynamic);

static inline bool bloom_same_shape(struct bloom_shape a, struct bloom_shape b) {
    return a.bit_count == b.bit_count && a.hash_count == b.hash_count &&
           a.row_count == b.row_count && a.dynamic == b.dynamic;
}

/* ---- Building ---- */

struct bloom_builder {
    struct bloom_shape shape;
    struct buffer raw;
};

/* Releasing is safe after a failure, and on a zeroed builder. */
lochan_status bloom_builder_init(struct bloom_builder *builder, uint64_t key_count,
                                 double false_positive_rate, bool dynamic, lochan_error *err);
/* Adds rows `begin` to `begin + count` of a string column. */
void bloom_builder_add(struct bloom_builder *builder, const struct column *keys, size_t begin,
                       size_t count);
void bloom_builder_encode(const struct bloom_builder *builder, struct buffer *text);
void bloom_builder_release(struct bloom_builder *builder);

/* ---- Probing ---- */

/* Bits are read straight from the text: a lookup of a few keys would spend longer decoding a large
 * filter than on all the rest. */
struct bloom_filter {
    struct bloom_shape shape;
    struct bytes text; /* borrowed */
};

/* Returns false if `text` is not such a filter. */
bool bloom_filter_open(struct bytes text, bool dynamic, struct bloom_filter *out);
bool bloom_filter_may_hold(const struct bloom_filter *filter, struct bytes key);

#endif
