#include "format/parquet/write/encoding.h"

#define BLOCK 128
#define MINIBLOCKS 4
#define MINIBLOCK (BLOCK / MINIBLOCKS)

static inline int64_t integer_at(const struct parquet_values *values, size_t i) {
    const uint8_t *at = values->plain.data + i * values->width;
    return values->width == 4 ? (int32_t)load_le32(at) : (int64_t)load_le64(at);
}

static void pack_miniblock(const uint64_t *values, unsigned bits, struct buffer *out) {
    uint8_t *to = buffer_extend(out, (size_t)bits * MINIBLOCK / 8);
    if (!to) return;
    uint64_t pending = 0;
    for (unsigned i = 0, filled = 0; i < MINIBLOCK; i++) {
        pending |= values[i] << filled;
        filled += bits;
        if (filled < 64) continue;
        store_le64(to, pending);
        to += 8;
        filled -= 64;
        pending = filled ? values[i] >> (bits - filled) : 0;
    }
    store_le64(to, pending);
}

/* Differences wrap around at the width of the values. */
static void encode_block(const struct parquet_values *values, size_t first, size_t count,
                         struct buffer *out) {
    uint64_t deltas[BLOCK] = {0};
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        uint64_t delta =
            (uint64_t)integer_at(values, first + i) - (uint64_t)integer_at(values, first + i - 1);
        deltas[i] = values->width == 4 ? (uint64_t)(int32_t)delta : delta;
        least = MIN(least, (int64_t)deltas[i]);
    }
    for (size_t i = 0; i < count; i++) deltas[i] -= (uint64_t)least;

    uint8_t bits[MINIBLOCKS];
    for (size_t m = 0; m < MINIBLOCKS; m++) {
        uint64_t all = 0;
        for (size_t i = 0; i < MINIBLOCK; i++) all |= deltas[m * MINIBLOCK + i];
        bits[m] = (uint8_t)bits_to_hold(all);
    }
    buffer_append_zigzag(out, least);
    buffer_append(out, bits, sizeof bits);
    for (size_t m = 0; m < MINIBLOCKS; m++) pack_miniblock(deltas + m * MINIBLOCK, bits[m], out);
}

void encode_delta_integers(const struct parquet_values *values, struct buffer *out) {
    buffer_append_varint(out, BLOCK);
    buffer_append_varint(out, MINIBLOCKS);
    buffer_append_varint(out, values->count);
    buffer_append_zigzag(out, values->count ? integer_at(values, 0) : 0);
    for (size_t first = 1; first < values->count; first += BLOCK)
        encode_block(values, first, MIN(BLOCK, values->count - first), out);
}

static size_t shared_prefix(struct bytes a, struct bytes b) {
    size_t limit = MIN(a.size, b.size);
    for (size_t at = 0; at < limit; at += 8) {
        uint64_t difference = load_le64(a.data + at) ^ load_le64(b.data + at);
        if (difference) return MIN(limit, at + (size_t)__builtin_ctzll(difference) / 8);
    }
    return limit;
}

static void encode_lengths(const uint32_t *lengths, size_t count, struct buffer *out) {
    struct parquet_values values = {
        .count = count, .width = 4, .plain = {(const uint8_t *)lengths, count * 4}};
    encode_delta_integers(&values, out);
}

void encode_delta_bytes(const struct parquet_values *values, struct buffer *scratch,
                        struct buffer *out) {
    size_t count = values->count;
    buffer_clear(scratch);
    uint32_t *prefixes = buffer_extend(scratch, count * 8 + values->plain.size);
    if (!prefixes) {
        out->failed = true;
        return;
    }
    uint32_t *suffixes = prefixes + count;
    uint8_t *text = (uint8_t *)(suffixes + count);
    size_t text_size = 0;
    struct bytes previous = {0};
    const uint8_t *at = values->plain.data;
    for (size_t i = 0; i < count; i++) {
        struct bytes value = {at + 4, load_le32(at)};
        prefixes[i] = (uint32_t)shared_prefix(previous, value);
        suffixes[i] = (uint32_t)value.size - prefixes[i];
        copy_with_slack(text + text_size, value.data + prefixes[i], suffixes[i]);
        text_size += suffixes[i];
        at = value.data + value.size;
        previous = value;
    }
    encode_lengths(prefixes, count, out);
    encode_lengths(suffixes, count, out);
    buffer_append(out, text, text_size);
}
