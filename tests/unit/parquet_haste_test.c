/* zstd's haste, and the trial that decides how much of it a chunk gets. */
#include "format/parquet/codec.h"
#include "format/parquet/write/compressor.h"
#include "support/literal.h"

enum { PAGE_BYTES = 256 << 10, WORD_NUMBERS = 3, WORDS = 4000 };

typedef void page_maker(uint64_t *seed, struct buffer *out);

static uint64_t next_random(uint64_t *seed) {
    *seed += 0x9e3779b97f4a7c15;
    uint64_t mixed = (*seed ^ *seed >> 30) * 0xbf58476d1ce4e5b9;
    return mixed ^ mixed >> 31;
}

/* Every match in it is chance. */
static void page_of_keys(uint64_t *seed, struct buffer *out) {
    while (out->size < PAGE_BYTES) buffer_append_byte(out, 'a' + next_random(seed) % 26);
}

/* Its matches are too far apart for a small table. */
static void page_of_words(uint64_t *seed, struct buffer *out) {
    while (out->size < PAGE_BYTES) {
        uint64_t word = next_random(seed) % WORDS << 40;
        for (size_t i = 0; i < WORD_NUMBERS; i++)
            buffer_append(out, &(uint64_t){next_random(&word)}, sizeof(uint64_t));
    }
}

static void check_round_trip(const struct buffer *packed, const struct buffer *body) {
    struct buffer got = {0};
    assert_int_equal(parquet_decompress(PARQUET_ZSTD, buffer_bytes(packed), body->size, &got, NULL),
                     LOCHAN_OK);
    assert_memory_equal(got.data, body->data, body->size);
    buffer_release(&got);
}

static size_t size_in_haste(unsigned haste, const struct buffer *body) {
    struct buffer packed = {0};
    struct parquet_effort effort = {.haste = haste};
    assert_int_equal(parquet_compress(PARQUET_ZSTD, effort, buffer_bytes(body), &packed, NULL),
                     LOCHAN_OK);
    check_round_trip(&packed, body);
    size_t size = packed.size;
    buffer_release(&packed);
    return size;
}

static void each_haste_round_trips_and_leaves_the_kept_context_as_it_was(void **state) {
    (void)state;
    struct buffer body = {0};
    page_of_words(&(uint64_t){1}, &body);
    size_t calm = size_in_haste(0, &body);
    for (unsigned haste = 1; haste <= PARQUET_GREATEST_HASTE; haste++) {
        assert_true(size_in_haste(haste, &body) > calm + calm / 4);
        assert_int_equal(size_in_haste(0, &body), calm);
    }
    buffer_release(&body);
}

/* Compresses a chunk's next pages, none of which may come out 6% larger than without haste. */
static void check_pages(page_maker *make, size_t count, struct compression_habits *habits) {
    const struct parquet_write_options options = {.codec = PARQUET_ZSTD};
    struct workspace work = {0};
    for (uint64_t seed = 1; count; count--) {
        buffer_clear(&work.body);
        make(&seed, &work.body);
        assert_int_equal(compress_by_habit(&options, habits, &work, NULL), LOCHAN_OK);
        check_round_trip(&work.compressed, &work.body);
        assert_true(work.compressed.size * 100 <= size_in_haste(0, &work.body) * 106);
    }
    buffer_release(&work.body);
    buffer_release(&work.compressed);
}

static void only_a_column_that_stays_small_gets_haste(void **state) {
    (void)state;
    struct compression_habits keys = {0}, words = {0};
    check_pages(page_of_keys, PARQUET_GREATEST_HASTE + 2, &keys);
    assert_int_equal(keys.haste, PARQUET_GREATEST_HASTE);
    check_pages(page_of_words, PARQUET_GREATEST_HASTE + 2, &words);
    assert_int_equal(words.haste, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_haste_round_trips_and_leaves_the_kept_context_as_it_was),
        cmocka_unit_test(only_a_column_that_stays_small_gets_haste),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
