/* The checked reader that every binary parser goes through. Failure sticks and later reads yield
 * zero: test `failed` in each loop and before using a result. */
#ifndef LOCHAN_BASE_CURSOR_H
#define LOCHAN_BASE_CURSOR_H

#include "base/bytes.h"

struct cursor {
    const uint8_t *at; /* never NULL */
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(struct bytes bytes) {
    return (struct cursor){.at = bytes.data ? bytes.data : (const uint8_t *)"", .left = bytes.size};
}

static inline struct bytes cursor_take(struct cursor *cursor, uint64_t count) {
    if (count > cursor->left) cursor->failed = true;
    if (cursor->failed) return (struct bytes){0};
    struct bytes taken = {cursor->at, (size_t)count};
    cursor->at += taken.size;
    cursor->left -= taken.size;
    return taken;
}

static inline uint8_t cursor_byte(struct cursor *cursor) {
    struct bytes taken = cursor_take(cursor, 1);
    return taken.data ? taken.data[0] : 0;
}

static inline uint32_t cursor_le32(struct cursor *cursor) {
    struct bytes taken = cursor_take(cursor, 4);
    return taken.data ? load_le32(taken.data) : 0;
}

static inline uint64_t cursor_le64(struct cursor *cursor) {
    struct bytes taken = cursor_take(cursor, 8);
    return taken.data ? load_le64(taken.data) : 0;
}

static inline uint32_t cursor_be32(struct cursor *cursor) {
    return __builtin_bswap32(cursor_le32(cursor));
}

static inline uint64_t cursor_be64(struct cursor *cursor) {
    return __builtin_bswap64(cursor_le64(cursor));
}

static inline uint64_t cursor_varint(struct cursor *cursor) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return cursor->failed ? 0 : value;
    }
    cursor->failed = true;
    return 0;
}

static inline int64_t cursor_zigzag(struct cursor *cursor) {
    uint64_t value = cursor_varint(cursor);
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

#endif
