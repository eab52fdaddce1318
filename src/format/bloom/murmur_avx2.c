/* One key's hashes form a chain of multiplications, each waiting for the last. So the vectors run
 * across keys, and several vectors run at once to fill the multiplier's pipeline. What a word adds
 * to a hash does not depend on the seed, and is worked out once for all of a key's hashes. */
#include "format/bloom/murmur.h"

#ifdef CPU_X86
#include <immintrin.h>

enum { VECTORS = MURMUR_LANES / 8, MOST_WORDS = MURMUR_LANE_KEY_BYTES / 4 };

struct lanes {
    __m256i words[MOST_WORDS][VECTORS];
    __m256i size[VECTORS], word_count[VECTORS];
    __m256i tail[VECTORS], tail_factor[VECTORS]; /* 0 and 1 for a key without a tail */
    int least_words, most_words;
};

TARGET_AVX2 static inline __m256i times_factor(__m256i value) {
    return _mm256_mullo_epi32(value, _mm256_set1_epi32((int)MURMUR_FACTOR));
}

TARGET_AVX2 static inline __m256i fold(__m256i value, int shift) {
    return _mm256_xor_si256(value, _mm256_srli_epi32(value, shift));
}

TARGET_AVX2 static void load_lanes(struct lanes *lanes, const struct column *keys, size_t begin) {
    uint32_t words[MOST_WORDS][MURMUR_LANES], sizes[MURMUR_LANES], tails[MURMUR_LANES];
    uint32_t least = UINT32_MAX, most = 0;
    for (size_t lane = 0; lane < MURMUR_LANES; lane++) {
        sizes[lane] = (uint32_t)column_bytes(keys, begin + lane).size;
        least = MIN(least, sizes[lane] / 4);
        most = MAX(most, sizes[lane] / 4);
    }
    for (size_t lane = 0; lane < MURMUR_LANES; lane++) {
        struct bytes key = column_bytes(keys, begin + lane);
        for (size_t w = 0; w < most; w++)
            words[w][lane] = w < key.size / 4 ? load_le32(key.data + 4 * w) : 0;
        tails[lane] = murmur_tail(key);
    }
    lanes->least_words = (int)least;
    lanes->most_words = (int)most;
    for (size_t v = 0; v < VECTORS; v++) {
        for (size_t w = 0; w < most; w++)
            lanes->words[w][v] = times_factor(
                fold(times_factor(_mm256_loadu_si256((const void *)&words[w][8 * v])), 24));
        __m256i size = _mm256_loadu_si256((const void *)&sizes[8 * v]);
        __m256i no_tail = _mm256_cmpeq_epi32(_mm256_slli_epi32(size, 30), _mm256_setzero_si256());
        lanes->size[v] = size;
        lanes->word_count[v] = _mm256_srli_epi32(size, 2);
        lanes->tail[v] = _mm256_loadu_si256((const void *)&tails[8 * v]);
        lanes->tail_factor[v] = _mm256_blendv_epi8(_mm256_set1_epi32((int)MURMUR_FACTOR),
                                                   _mm256_set1_epi32(1), no_tail);
    }
}

TARGET_AVX2 static inline void next_hashes(const struct lanes *lanes, __m256i hashes[VECTORS]) {
    for (size_t v = 0; v < VECTORS; v++) hashes[v] = _mm256_xor_si256(hashes[v], lanes->size[v]);
    for (int w = 0; w < lanes->least_words; w++)
        for (size_t v = 0; v < VECTORS; v++)
            hashes[v] = _mm256_xor_si256(times_factor(hashes[v]), lanes->words[w][v]);
    for (int w = lanes->least_words; w < lanes->most_words; w++) {
        for (size_t v = 0; v < VECTORS; v++) {
            __m256i mixed = _mm256_xor_si256(times_factor(hashes[v]), lanes->words[w][v]);
            hashes[v] = _mm256_blendv_epi8(
                hashes[v], mixed, _mm256_cmpgt_epi32(lanes->word_count[v], _mm256_set1_epi32(w)));
        }
    }
    for (size_t v = 0; v < VECTORS; v++) {
        __m256i hash =
            _mm256_mullo_epi32(_mm256_xor_si256(hashes[v], lanes->tail[v]), lanes->tail_factor[v]);
        hashes[v] = fold(times_factor(fold(hash, 13)), 15);
    }
}

/* murmur_position without a division. With `inverse` = floor(2^32 / modulus) the quotient comes out
 * at most one short, so one conditional subtraction finishes the remainder. */
TARGET_AVX2 static inline __m256i positions_of(__m256i hash, __m256i modulus, __m256i inverse) {
    __m256i value = _mm256_abs_epi32(hash);
    __m256i even = _mm256_srli_epi64(_mm256_mul_epu32(value, inverse), 32);
    __m256i odd = _mm256_mul_epu32(_mm256_srli_epi64(value, 32), inverse);
    __m256i rest =
        _mm256_sub_epi32(value, _mm256_mullo_epi32(_mm256_blend_epi32(even, odd, 0xaa), modulus));
    return _mm256_min_epu32(rest, _mm256_sub_epi32(rest, modulus));
}

TARGET_AVX2 void murmur_set_bits_avx2(const struct column *keys, size_t begin,
                                      struct bloom_shape shape, uint8_t *bits) {
    struct lanes lanes;
    load_lanes(&lanes, keys, begin);
    __m256i modulus = _mm256_set1_epi32((int)shape.bit_count);
    __m256i inverse = _mm256_set1_epi32((int)(((uint64_t)1 << 32) / shape.bit_count));
    __m256i hashes[VECTORS] = {0};
    for (uint32_t round = 0; round < shape.hash_count; round++) {
        uint32_t bytes[MURMUR_LANES], masks[MURMUR_LANES];
        next_hashes(&lanes, hashes);
        for (size_t v = 0; v < VECTORS; v++) {
            __m256i positions = positions_of(hashes[v], modulus, inverse);
            __m256i shifts = _mm256_and_si256(positions, _mm256_set1_epi32(7));
            _mm256_storeu_si256((void *)&bytes[8 * v], _mm256_srli_epi32(positions, 3));
            _mm256_storeu_si256((void *)&masks[8 * v],
                                _mm256_sllv_epi32(_mm256_set1_epi32(1), shifts));
        }
        for (size_t lane = 0; lane < MURMUR_LANES; lane++)
            bits[bytes[lane]] |= (uint8_t)masks[lane];
    }
}
#endif
