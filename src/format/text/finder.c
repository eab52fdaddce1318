#include "format/text/finder.h"

#include "base/cpu.h"

#ifdef CPU_X86
#include <immintrin.h>

TARGET_AVX2 static uint64_t match_avx2(const uint8_t *at, uint32_t wanted) {
    uint64_t found = 0;
    for (size_t half = 0; half < FINDER_WINDOW; half += 32) {
        __m256i bytes = _mm256_loadu_si256((const void *)(at + half));
        __m256i equal = _mm256_setzero_si256();
        for (size_t i = 0; i < 4; i++)
            equal = _mm256_or_si256(
                equal, _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8((char)(wanted >> 8 * i))));
        found |= (uint64_t)(uint32_t)_mm256_movemask_epi8(equal) << half;
    }
    return found;
}
#endif

static uint64_t match_portably(const uint8_t *at, uint32_t wanted) {
    const uint64_t ones = 0x0101010101010101, low_bits = 0x7f * ones;
    const uint64_t gather = 0x0102040810204080; /* moves bit 0 of each byte to the top byte */
    uint64_t found = 0;
    for (size_t word = 0; word < FINDER_WINDOW; word += 8) {
        uint64_t differs = UINT64_MAX; /* in the top bit of each byte */
        for (size_t i = 0; i < 4; i++) {
            uint64_t difference = load_le64(at + word) ^ ((wanted >> 8 * i & 0xff) * ones);
            differs &= ((difference & low_bits) + low_bits) | difference;
        }
        found |= ((~differs >> 7 & ones) * gather >> 56) << word;
    }
    return found;
}

uint64_t finder_match(const uint8_t *at, size_t left, uint32_t wanted, bool vectors) {
    uint64_t in_text = left < FINDER_WINDOW ? (UINT64_C(1) << left) - 1 : UINT64_MAX;
#ifdef CPU_X86
    if (vectors) return match_avx2(at, wanted) & in_text;
#else
    (void)vectors;
#endif
    return match_portably(at, wanted) & in_text;
}

struct finder finder_over(struct bytes text, const char wanted[4]) {
    struct finder finder = {.text = text, .wanted = load_le32(wanted), .vectors = cpu_has_avx2()};
    if (text.size)
        finder.pending = finder_match(text.data, text.size, finder.wanted, finder.vectors);
    return finder;
}
