#include "format/bloom/bloom.h"

#include <math.h>

#include "base/base64.h"
#include "base/cursor.h"
#include "base/limits.h"
#include "format/bloom/murmur.h"

enum {
    HEADER_BYTES = 13,
    DYNAMIC_PREFIX_BYTES = HEADER_BYTES + 12,
    MURMUR_HASH_TYPE = 1,
    /* Keeps the text well within what a JVM accepts as a Thrift string. */
    MOST_BITS = 1 << 29,
};

struct bloom_shape bloom_shape_for(uint64_t key_count, double false_positive_rate, bool dynamic) {
    double keys = (double)MAX(key_count, 1);
    double bits =
        fmax(fmin(ceil(keys * (-log(false_positive_rate) / (M_LN2 * M_LN2))), MOST_BITS), 2);
    double hashes = fmin(ceil(M_LN2 * bits / keys), LIMIT_BLOOM_HASHES);
    return (struct bloom_shape){(uint32_t)bits, (uint32_t)hashes, 1, dynamic};
}

static uint64_t row_bytes(struct bloom_shape shape) {
    return HEADER_BYTES + ((uint64_t)shape.bit_count + 7) / 8;
}

static uint64_t row_offset(struct bloom_shape shape, uint32_t row) {
    return (shape.dynamic ? DYNAMIC_PREFIX_BYTES : 0) + row * row_bytes(shape);
}

static void append_header(struct buffer *out, struct bloom_shape shape) {
    buffer_append_big_endian(out, 4, UINT32_MAX);
    buffer_append_big_endian(out, 4, shape.hash_count);
    buffer_append_byte(out, MURMUR_HASH_TYPE);
    buffer_append_big_endian(out, 4, shape.bit_count);
}

lochan_status bloom_builder_init(struct bloom_builder *builder, uint64_t key_count,
                                 double false_positive_rate, bool dynamic, lochan_error *err) {
    *builder =
        (struct bloom_builder){.shape = bloom_shape_for(key_count, false_positive_rate, dynamic)};
    if (dynamic) {
        uint32_t keys = (uint32_t)MIN(key_count, INT32_MAX);
        append_header(&builder->raw, builder->shape);
        buffer_append_big_endian(&builder->raw, 4, MAX(keys, 1));
        buffer_append_big_endian(&builder->raw, 4, keys);
        buffer_append_big_endian(&builder->raw, 4, 1);
    }
    append_header(&builder->raw, builder->shape);
    buffer_fill(&builder->raw, 0, row_bytes(builder->shape) - HEADER_BYTES);
    return buffer_status(&builder->raw, err);
}

static void set_bits(const struct column *keys, size_t begin, size_t end, struct bloom_shape shape,
                     uint8_t *bits) {
    for (size_t row = begin; row < end; row++) {
        uint32_t hash = 0;
        for (uint32_t round = 0; round < shape.hash_count; round++) {
            hash = murmur_hash(column_bytes(keys, row), hash);
            bit_set(bits, murmur_position(hash, shape.bit_count));
        }
    }
}

void bloom_builder_add(struct bloom_builder *builder, const struct column *keys, size_t begin,
                       size_t count) {
    uint8_t *bits = builder->raw.data + row_offset(builder->shape, 0) + HEADER_BYTES;
    size_t end = begin + count;
#ifdef CPU_X86
    for (bool vectors = cpu_has_avx2(); vectors && end - begin >= MURMUR_LANES;
         begin += MURMUR_LANES) {
        size_t longest = 0;
        for (size_t lane = 0; lane < MURMUR_LANES; lane++)
            longest = MAX(longest, column_bytes(keys, begin + lane).size);
        if (longest <= MURMUR_LANE_KEY_BYTES)
            murmur_set_bits_avx2(keys, begin, builder->shape, bits);
        else
            set_bits(keys, begin, begin + MURMUR_LANES, builder->shape, bits);
    }
#endif
    set_bits(keys, begin, end, builder->shape, bits);
}

void bloom_builder_encode(const struct bloom_builder *builder, struct buffer *text) {
    base64_encode(buffer_bytes(&builder->raw), text);
}

void bloom_builder_release(struct bloom_builder *builder) { buffer_release(&builder->raw); }

/* Bit `index` of the decoded bytes, counted from the most significant of the first. A character
 * that is not base64 reads as ones, so that damage can only cause a false positive. */
static bool text_bit(struct bytes text, uint64_t index) {
    return (base64_values[text.data[index / 6]] >> (5 - index % 6)) & 1;
}

/* Decodes `size` bytes from `offset`; the cursor has failed if the text is too short. */
static struct cursor decode_span(struct bytes text, uint64_t offset, uint8_t *raw, size_t size) {
    if (offset + size > text.size / 4 * 3) return (struct cursor){.at = raw, .failed = true};
    memset(raw, 0, size);
    for (size_t bit = 0; bit < 8 * size; bit++)
        raw[bit / 8] |= (uint8_t)(text_bit(text, 8 * offset + bit) << (7 - bit % 8));
    return cursor_over((struct bytes){raw, size});
}

static bool read_header(struct cursor *cursor, struct bloom_shape *shape) {
    uint32_t version = cursor_be32(cursor);
    shape->hash_count = cursor_be32(cursor);
    uint8_t hash_type = cursor_byte(cursor);
    shape->bit_count = cursor_be32(cursor);
    return version == UINT32_MAX && hash_type == MURMUR_HASH_TYPE && shape->hash_count >= 1 &&
           shape->hash_count <= LIMIT_BLOOM_HASHES && shape->bit_count >= 1 &&
           shape->bit_count <= INT32_MAX;
}

bool bloom_filter_open(struct bytes text, bool dynamic, struct bloom_filter *out) {
    uint8_t raw[DYNAMIC_PREFIX_BYTES] = {0};
    struct bloom_shape shape = {.row_count = 1, .dynamic = dynamic};
    struct cursor cursor = decode_span(text, 0, raw, dynamic ? DYNAMIC_PREFIX_BYTES : HEADER_BYTES);
    if (!read_header(&cursor, &shape)) return false;
    if (dynamic) {
        cursor_take(&cursor, 8);
        shape.row_count = cursor_be32(&cursor);
    }
    if (shape.row_count == 0 || text.size != (row_offset(shape, shape.row_count) + 2) / 3 * 4)
        return false;
    for (uint32_t row = 0; dynamic && row < shape.row_count; row++) {
        struct bloom_shape of_row = shape;
        cursor = decode_span(text, row_offset(shape, row), raw, HEADER_BYTES);
        if (!read_header(&cursor, &of_row) || !bloom_same_shape(of_row, shape)) return false;
    }
    *out = (struct bloom_filter){shape, text};
    return true;
}

static bool row_may_hold(const struct bloom_filter *filter, uint32_t row, struct bytes key) {
    uint64_t first_bit = 8 * (row_offset(filter->shape, row) + HEADER_BYTES);
    uint32_t hash = 0;
    for (uint32_t round = 0; round < filter->shape.hash_count; round++) {
        hash = murmur_hash(key, hash);
        /* A filter counts from the other end of each byte. */
        if (!text_bit(filter->text,
                      first_bit + (murmur_position(hash, filter->shape.bit_count) ^ 7)))
            return false;
    }
    return true;
}

bool bloom_filter_may_hold(const struct bloom_filter *filter, struct bytes key) {
    for (uint32_t row = 0; row < filter->shape.row_count; row++)
        if (row_may_hold(filter, row, key)) return true;
    return false;
}
