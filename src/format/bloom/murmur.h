/* The hash of Hudi's bloom filters. It is MurmurHash2 but for the last one to three bytes, which go
 * in the opposite order and are sign-extended. Each of a key's hashes is the seed of its next. */
#ifndef LOCHAN_FORMAT_BLOOM_MURMUR_H
#define LOCHAN_FORMAT_BLOOM_MURMUR_H

#include "base/cpu.h"
#include "format/bloom/bloom.h"

#define MURMUR_FACTOR 0x5bd1e995U

static inline uint32_t murmur_tail(struct bytes key) {
    uint32_t tail = 0;
    for (size_t i = key.size & ~(size_t)3; i < key.size; i++)
        tail = tail << 8 ^ (uint32_t)(int8_t)key.data[i];
    return tail;
}

static inline uint32_t murmur_hash(struct bytes key, uint32_t seed) {
    uint32_t hash = seed ^ (uint32_t)key.size;
    for (size_t i = 0; i + 4 <= key.size; i += 4) {
        uint32_t word = load_le32(key.data + i) * MURMUR_FACTOR;
        hash = hash * MURMUR_FACTOR ^ (word ^ word >> 24) * MURMUR_FACTOR;
    }
    if (key.size % 4) hash = (hash ^ murmur_tail(key)) * MURMUR_FACTOR;
    hash = (hash ^ hash >> 13) * MURMUR_FACTOR;
    return hash ^ hash >> 15;
}

/* Java's abs(hash % bit_count), the hash being signed. */
static inline uint32_t murmur_position(uint32_t hash, uint32_t bit_count) {
    return (hash >> 31 ? 0 - hash : hash) % bit_count;
}

#ifdef CPU_X86
#define MURMUR_LANES 32
#define MURMUR_LANE_KEY_BYTES 256
/* Sets the bits of MURMUR_LANES keys from `begin` on, none longer than MURMUR_LANE_KEY_BYTES. */
void murmur_set_bits_avx2(const struct column *keys, size_t begin, struct bloom_shape shape,
                          uint8_t *bits);
#endif

#endif
