#include "format/parquet/read/delta.h"

#include "base/cursor.h"

/* The widest number that one eight-byte load holds at any bit offset. */
enum { MAX_LOADED_BITS = 57 };

struct miniblock {
    const uint8_t *packed;
    unsigned bits;
    size_t count;
    uint64_t least_delta;
};

/* Returns the last value. Sums wrap, as the format intends. Inlined for each width. */
static inline uint64_t add_deltas(struct miniblock block, uint64_t value, size_t width,
                                  uint8_t *out) {
    uint64_t mask = block.bits ? UINT64_MAX >> (64 - block.bits) : 0;
    for (size_t i = 0, bit = 0; i < block.count; i++, bit += block.bits) {
        uint64_t delta = load_le64(block.packed + bit / 8) >> bit % 8;
        if (block.bits > MAX_LOADED_BITS && bit % 8)
            delta |= (uint64_t)block.packed[bit / 8 + 8] << (64 - bit % 8);
        value += (delta & mask) + block.least_delta;
        memcpy(out + i * width, &value, width);
    }
    return value;
}

/* Leaves `in` after the last miniblock that holds a value. */
static bool take_integers(struct cursor *in, size_t width, size_t count, struct buffer *out) {
    uint64_t block_size = cursor_varint(in), miniblocks = cursor_varint(in);
    uint64_t stored_count = cursor_varint(in), value = (uint64_t)cursor_zigzag(in);
    if (in->failed || stored_count != count || miniblocks == 0 || miniblocks > block_size ||
        block_size > INT32_MAX || block_size % (miniblocks * 8))
        return false;
    size_t miniblock_size = (size_t)(block_size / miniblocks);
    uint8_t *to = buffer_extend(out, count * width);
    if (!to) return false;
    memcpy(to, &value, width);
    for (size_t done = 1; done < count;) {
        struct miniblock block = {.least_delta = (uint64_t)cursor_zigzag(in)};
        struct bytes bit_widths = cursor_take(in, miniblocks);
        if (in->failed) return false;
        for (size_t i = 0; i < miniblocks && done < count; i++, done += block.count) {
            block.bits = bit_widths.data[i];
            block.count = MIN(miniblock_size, count - done);
            /* The page may end without the last miniblock's padding. */
            if (block.bits > 64 || (block.count * block.bits + 7) / 8 > in->left) return false;
            block.packed = cursor_take(in, MIN(miniblock_size / 8 * block.bits, in->left)).data;
            value = width == 4 ? add_deltas(block, value, 4, to + done * 4)
                               : add_deltas(block, value, 8, to + done * 8);
        }
    }
    return true;
}

bool delta_decode_integers(struct bytes data, size_t width, size_t count, struct buffer *out) {
    struct cursor in = cursor_over(data);
    return take_integers(&in, width, count, out);
}

struct pieces {
    size_t count;
    const uint32_t *prefixes; /* the bytes shared with the value before; NULL for none */
    const uint32_t *suffixes; /* the bytes that follow, which are stored */
    struct bytes stored;
};

/* The bytes of the values together, or UINT64_MAX if the lengths cannot be right. */
static uint64_t measure(struct pieces pieces, size_t width) {
    uint64_t total = 0, stored = 0, size = 0;
    bool sound = true;
    for (size_t i = 0; i < pieces.count; i++) {
        uint64_t prefix = pieces.prefixes ? pieces.prefixes[i] : 0;
        sound &= prefix <= size;
        size = prefix + pieces.suffixes[i];
        sound &= width == 0 || size == width;
        total += size;
        stored += pieces.suffixes[i];
    }
    return sound && stored <= pieces.stored.size ? total : UINT64_MAX;
}

/* The start of the value before stays in registers: loading it back from the overlapping stores
 * that wrote it would stall on every value. */
typedef int8_t lanes __attribute__((vector_size(16)));
enum { HEAD_VECTORS = 3, HEAD_BYTES = HEAD_VECTORS * sizeof(lanes) };

/* Keeps the first `kept` bytes of `head`, follows them with those at `suffix`, and stores it. It
 * reads, and drops, the `kept` bytes before `suffix`. */
static inline void extend_head(lanes *head, size_t kept, const uint8_t *suffix, uint8_t *to) {
    const lanes first_places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#pragma GCC unroll 3
    for (size_t i = 0; i < HEAD_VECTORS; i++) {
        lanes keep = first_places + (int8_t)(i * sizeof keep) < (int8_t)kept, fresh;
        memcpy(&fresh, suffix - kept + i * sizeof fresh, sizeof fresh);
        fresh = head[i] = (head[i] & keep) | (fresh & ~keep);
        memcpy(to + i * sizeof fresh, &fresh, sizeof fresh);
    }
}

/* No prefix is longer than the suffixes before it together, so extend_head stays within them. */
static void join(struct pieces pieces, size_t length_bytes, uint8_t *to) {
    const uint8_t *from = pieces.stored.data, *previous = to;
    lanes head[HEAD_VECTORS] = {0};
    for (size_t i = 0; i < pieces.count; i++) {
        size_t prefix = pieces.prefixes ? pieces.prefixes[i] : 0;
        size_t size = prefix + pieces.suffixes[i], rest = MAX(prefix, HEAD_BYTES);
        if (length_bytes) store_le32(to, (uint32_t)size);
        to += length_bytes;
        extend_head(head, MIN(prefix, HEAD_BYTES), from, to);
        if (prefix > HEAD_BYTES)
            memcpy(to + HEAD_BYTES, previous + HEAD_BYTES, prefix - HEAD_BYTES);
        if (size > rest) memcpy(to + rest, from + (rest - prefix), size - rest);
        previous = to;
        to += size;
        from += size - prefix;
    }
}

bool delta_decode_bytes(struct bytes data, bool with_prefixes, size_t width, size_t count,
                        uint64_t most_bytes, struct buffer *scratch, struct buffer *out) {
    struct cursor in = cursor_over(data);
    buffer_clear(scratch);
    if (with_prefixes && !take_integers(&in, 4, count, scratch)) return false;
    if (!take_integers(&in, 4, count, scratch)) return false;
    const uint32_t *lengths = BUFFER_ITEMS(scratch, uint32_t);
    struct pieces pieces = {
        .count = count,
        .prefixes = with_prefixes ? lengths : NULL,
        .suffixes = with_prefixes ? lengths + count : lengths,
        .stored = cursor_take(&in, in.left),
    };
    uint64_t total = measure(pieces, width);
    size_t length_bytes = width ? 0 : 4;
    uint8_t *to = total > MIN(most_bytes, INT32_MAX)
                      ? NULL
                      : buffer_extend(out, total + count * length_bytes);
    if (to) join(pieces, length_bytes, to);
    return to != NULL;
}
