#include "format/parquet/read/runs.h"

#include "base/cpu.h"
#include "base/cursor.h"

#ifdef CPU_X86
#include <immintrin.h>
#endif

/* Numbers are packed in groups of eight, so a group takes as many bytes as a number takes bits. */
enum { GROUP = 8, MAX_VECTOR_WIDTH = 25 };

struct run {
    size_t count;
    const uint8_t *packed; /* NULL if the run repeats `value` */
    uint32_t value;
};

/* Takes no more than `wanted` numbers: writers pad the last run, or cut its padding off. */
static inline bool take_run(struct cursor *in, unsigned width, size_t wanted, struct run *run) {
    uint64_t head = cursor_varint(in), length = MIN(head >> 1, wanted);
    if (head & 1) {
        run->count = MIN(length * GROUP, wanted);
        run->packed = cursor_take(in, (run->count * width + 7) / 8).data;
        run->value = 0;
    } else {
        struct bytes value = cursor_take(in, (width + 7) / 8);
        run->count = length;
        run->packed = NULL;
        run->value = in->failed ? 0 : load_le32(value.data) & ((1ULL << 8 * value.size) - 1);
    }
    return !in->failed;
}

bool runs_repeat_level(struct bytes runs, uint8_t level, size_t count) {
    struct cursor in = cursor_over(runs);
    struct run run;
    return take_run(&in, level_width(level), count, &run) && !run.packed && run.value == level &&
           run.count == count;
}

void bits_to_bytes(const uint8_t *bits, size_t count, uint8_t *out) {
    const uint64_t ones = 0x0101010101010101, diagonal = 0x8040201008040201;
    for (size_t i = 0; i < count; i += GROUP) {
        uint64_t apart = bits[i / GROUP] * ones & diagonal;
        store_le64(out + i, (apart + 0x7f * ones) >> 7 & ones);
    }
}

static void unpack_levels(const uint8_t *packed, unsigned width, size_t count, uint8_t *out) {
    for (size_t i = 0; i < count; i += GROUP, packed += width) {
        uint64_t group = load_le64(packed);
        for (unsigned j = 0; j < GROUP; j++, group >>= width)
            out[i + j] = (uint8_t)(group & ((1U << width) - 1));
    }
}

bool runs_decode_levels(struct bytes runs, uint8_t greatest, size_t count, uint8_t *out) {
    struct cursor in = cursor_over(runs);
    unsigned width = level_width(greatest);
    struct run run;
    for (size_t done = 0; done < count; done += run.count) {
        if (!take_run(&in, width, count - done, &run)) return false;
        if (!run.packed)
            memset(out + done, (int)run.value, run.count);
        else if (width == 1)
            bits_to_bytes(run.packed, run.count, out + done);
        else
            unpack_levels(run.packed, width, run.count, out + done);
    }
    uint8_t found = 0;
    for (size_t i = 0; i < count; i++) found = MAX(found, out[i]);
    return found <= greatest;
}

/* Returns the greatest number. */
static inline uint32_t unpack(const uint8_t *packed, unsigned width, size_t count, uint32_t *out) {
    uint64_t mask = (1ULL << width) - 1;
    uint32_t greatest = 0;
    for (size_t i = 0, bit = 0; i < count; i++, bit += width) {
        out[i] = (uint32_t)(load_le64(packed + bit / 8) >> bit % 8 & mask);
        greatest = MAX(greatest, out[i]);
    }
    return greatest;
}

static inline void repeat(uint32_t value, size_t count, uint32_t *out) {
    for (size_t i = 0; i < count; i += GROUP)
        for (size_t j = 0; j < GROUP; j++) out[i + j] = value;
}

#ifdef CPU_X86
/* Each half of a vector loads the bytes of four numbers. A shuffle then gives each number's lane
 * the four bytes that hold it, and a shift and a mask leave the number. */
TARGET_AVX2 static bool decode_indices_avx2(struct cursor in, unsigned width, uint32_t greatest,
                                            size_t count, uint32_t *out) {
    uint32_t lane_bytes[GROUP], lane_shifts[GROUP];
    for (unsigned i = 0; i < GROUP; i++) {
        unsigned first_byte = i * width / 8 - (i < GROUP / 2 ? 0 : width / 2);
        lane_bytes[i] = first_byte * 0x01010101U + 0x03020100U;
        lane_shifts[i] = i * width % 8;
    }
    const __m256i shuffle = _mm256_loadu_si256((const void *)lane_bytes);
    const __m256i shifts = _mm256_loadu_si256((const void *)lane_shifts);
    const __m256i mask = _mm256_set1_epi32((int)((1U << width) - 1));
    const __m256i limit = _mm256_set1_epi32((int)greatest);
    __m256i found = limit;
    struct run run;
    for (; count; count -= run.count, out += run.count) {
        if (!take_run(&in, width, count, &run) || run.value > greatest) return false;
        if (!run.packed) {
            __m256i value = _mm256_set1_epi32((int)run.value);
            for (size_t i = 0; i < run.count; i += GROUP)
                _mm256_storeu_si256((void *)(out + i), value);
            continue;
        }
        size_t i = 0;
        for (; i + GROUP <= run.count; i += GROUP, run.packed += width) {
            __m256i group = _mm256_loadu2_m128i((const void *)(run.packed + width / 2),
                                                (const void *)run.packed);
            group = _mm256_srlv_epi32(_mm256_shuffle_epi8(group, shuffle), shifts);
            group = _mm256_and_si256(group, mask);
            found = _mm256_max_epu32(found, group);
            _mm256_storeu_si256((void *)(out + i), group);
        }
        if (unpack(run.packed, width, run.count - i, out + i) > greatest) return false;
    }
    return _mm256_movemask_epi8(_mm256_cmpeq_epi32(found, limit)) == -1;
}
#endif

bool runs_decode_indices(struct bytes runs, unsigned width, uint32_t greatest, size_t count,
                         uint32_t *out) {
    struct cursor in = cursor_over(runs);
    if (width > 32) return false;
    if (width == 0) {
        memset(out, 0, count * sizeof *out);
        return true;
    }
#ifdef CPU_X86
    if (width <= MAX_VECTOR_WIDTH && cpu_has_avx2())
        return decode_indices_avx2(in, width, greatest, count, out);
#endif
    struct run run;
    for (; count; count -= run.count, out += run.count) {
        if (!take_run(&in, width, count, &run) || run.value > greatest) return false;
        if (!run.packed)
            repeat(run.value, run.count, out);
        else if (unpack(run.packed, width, run.count, out) > greatest)
            return false;
    }
    return true;
}
