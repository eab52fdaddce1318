#include "format/parquet/write/encoding.h"

#define GROUP 8
/* A run that would pack into less saves less than the headers that it needs. */
#define SHORTEST_RUN_BITS 48

/* Eight values fill `bits` bytes. Up to 16 more are overwritten. */
static inline void pack_group(const uint32_t *values, unsigned bits, uint8_t *to) {
    if (bits <= 16) {
        uint64_t low = 0, high = 0;
        for (unsigned i = 0; i < 4; i++) {
            low |= (uint64_t)values[i] << (i * bits);
            high |= (uint64_t)values[i + 4] << (i * bits);
        }
        /* With an odd width the halves meet in the middle of a byte. */
        unsigned shared_bits = bits % 2 * 4;
        store_le64(to, low);
        store_le64(to + bits / 2, high << shared_bits | (shared_bits ? low >> (bits / 2 * 8) : 0));
        return;
    }
    uint64_t pending = 0;
    for (unsigned i = 0, filled = 0; i < GROUP; i++) {
        pending |= (uint64_t)values[i] << filled;
        store_le64(to, pending);
        filled += bits;
        to += filled / 8;
        pending >>= filled / 8 * 8;
        filled %= 8;
    }
}

/* Only the last values of a stream may fall short of a whole group. */
static void append_packed(const uint32_t *values, size_t count, unsigned bits, struct buffer *out) {
    if (!count) return;
    size_t groups = (count + GROUP - 1) / GROUP;
    buffer_append_varint(out, groups << 1 | 1);
    uint8_t *to = buffer_extend(out, groups * bits);
    if (!to) return;
    for (; count >= GROUP; count -= GROUP, values += GROUP, to += bits)
        pack_group(values, bits, to);
    if (!count) return;
    uint32_t last[GROUP] = {0};
    memcpy(last, values, count * sizeof *values);
    pack_group(last, bits, to);
}

void encode_hybrid_run(uint32_t value, size_t count, unsigned bits, struct buffer *out) {
    buffer_append_varint(out, (uint64_t)count << 1);
    buffer_append(out, &value, (bits + 7) / 8);
}

static inline bool group_is_all(const uint32_t *values, uint32_t value) {
    uint64_t pair = (uint64_t)value << 32 | value, difference = 0;
    for (size_t i = 0; i < GROUP; i += 2) difference |= load_le64(values + i) ^ pair;
    return !difference;
}

void encode_hybrid(const uint32_t *values, size_t count, unsigned bits, struct buffer *out) {
    size_t written = 0;
    for (size_t at = 0; at + GROUP <= count;) {
        size_t end = at;
        while (end + GROUP <= count && group_is_all(values + end, values[at])) end += GROUP;
        if ((end - at) * bits < SHORTEST_RUN_BITS) {
            at = MAX(end, at + GROUP);
            continue;
        }
        while (end < count && values[end] == values[at]) end++;
        append_packed(values + written, at - written, bits, out);
        encode_hybrid_run(values[at], end - at, bits, out);
        written = at = end;
    }
    append_packed(values + written, count - written, bits, out);
}

void encode_levels(const uint8_t *levels, size_t count, uint8_t max, struct buffer *scratch,
                   struct buffer *out) {
    size_t start = out->size;
    buffer_clear(scratch);
    uint32_t *widened = buffer_extend(scratch, levels ? count * sizeof *widened : 0);
    if (!widened || !buffer_extend(out, 4)) {
        out->failed = true;
        return;
    }
    if (levels) {
        for (size_t i = 0; i < count; i++) widened[i] = levels[i];
        encode_hybrid(widened, count, bits_to_hold(max), out);
    } else {
        encode_hybrid_run(max, count, bits_to_hold(max), out);
    }
    store_le32(out->data + start, (uint32_t)(out->size - start - 4));
}

void encode_booleans(struct bytes values, struct buffer *out) {
    size_t start = out->size;
    buffer_fill(out, 0, (values.size + 7) / 8);
    if (out->failed) return;
    uint8_t *to = out->data + start;
    size_t i = 0;
    /* The product gathers the lowest bit of each byte in its top byte. */
    for (; i + 8 <= values.size; i += 8)
        to[i / 8] = (uint8_t)(load_le64(values.data + i) * 0x0102040810204080 >> 56);
    for (; i < values.size; i++)
        if (values.data[i]) bit_set(to, i);
}
