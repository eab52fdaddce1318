/* A borrowed run of bytes, and loads and stores that need no alignment. */
#ifndef LOCHAN_BASE_BYTES_H
#define LOCHAN_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "columns are copied as little-endian");

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, as a comparison function answers. */
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

/* The arguments of "%.*s", cut short enough to quote in a message. */
#define BYTES_QUOTED(b) (int)MIN((b).size, 120), (b).data ? (const char *)(b).data : ""

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

struct bytes {
    const uint8_t *data; /* may be NULL if size is 0 */
    size_t size;
};

static inline struct bytes bytes_of(const char *text) {
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool bytes_equal(struct bytes a, struct bytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_is(struct bytes a, const char *text) {
    return bytes_equal(a, bytes_of(text));
}

static inline int bytes_compare(struct bytes a, struct bytes b) {
    size_t shared = MIN(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline uint32_t load_le32(const void *from) {
    uint32_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline uint64_t load_le64(const void *from) {
    uint64_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline uint32_t load_be32(const void *from) { return __builtin_bswap32(load_le32(from)); }
static inline void store_le32(void *to, uint32_t value) { memcpy(to, &value, sizeof value); }
static inline void store_le64(void *to, uint64_t value) { memcpy(to, &value, sizeof value); }
static inline void store_be32(void *to, uint32_t value) {
    store_le32(to, __builtin_bswap32(value));
}

/* Bit i of a bitmap is in byte i / 8, least significant first. */
static inline bool bit_get(const uint8_t *bits, size_t i) { return (bits[i / 8] >> (i % 8)) & 1; }
static inline void bit_set(uint8_t *bits, size_t i) { bits[i / 8] |= (uint8_t)(1U << (i % 8)); }
static inline void bit_clear(uint8_t *bits, size_t i) { bits[i / 8] &= (uint8_t) ~(1U << (i % 8)); }

#endif
