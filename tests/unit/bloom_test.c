#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/base64.h"
#include "format/bloom/murmur.h"

static const struct field key_field = {.name = "key", .type = TYPE_STRING};

static void hashes_are_hudis(void **state) {
    (void)state;
    static const struct {
        const char *key;
        int32_t hash;
        uint32_t positions[3];
    } cases[] = {
        {"a", -1838653602, {1197742, 96836, 620118}},
        {"abc", 1775488903, {144227, 2031112, 412226}},
        {"TXN-001", -1349093075, {762789, 591431, 1893349}},
        {"café", -1650953116, {2418774, 109191, 1247521}},
        {"日本", 659168028, {1824664, 847801, 2193018}},
        {"k😀", 1410698879, {257409, 1525153, 806521}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint32_t hash = 0;
        assert_int_equal(murmur_hash(bytes_of(cases[i].key), 0), (uint32_t)cases[i].hash);
        for (size_t round = 0; round < 3; round++) {
            hash = murmur_hash(bytes_of(cases[i].key), hash);
            assert_int_equal(murmur_position(hash, 2587966), cases[i].positions[round]);
        }
    }
}

static void sizes_are_hudis(void **state) {
    (void)state;
    assert_true(bloom_same_shape(bloom_shape_for(60000, 1e-9, true),
                                 (struct bloom_shape){2587966, 30, 1, true}));
    assert_true(bloom_same_shape(bloom_shape_for(10, 1e-6, false),
                                 (struct bloom_shape){288, 20, 1, false}));
}

static void build(const struct column *keys, double rate, bool dynamic, struct buffer *text) {
    struct bloom_builder builder;
    assert_int_equal(bloom_builder_init(&builder, keys->length, rate, dynamic, NULL), LOCHAN_OK);
    bloom_builder_add(&builder, keys, 0, keys->length);
    bloom_builder_encode(&builder, text);
    bloom_builder_release(&builder);
}

static void a_simple_filter_has_hudis_bytes(void **state) {
    (void)state;
    struct column keys;
    struct buffer text = {0};
    assert_int_equal(column_init(&keys, &key_field, NULL), LOCHAN_OK);
    column_append_bytes(&keys, bytes_of("a"));
    column_append_bytes(&keys, bytes_of("café"));
    build(&keys, 0.1, false, &text);
    assert_string_equal(buffer_text(&text), "/////wAAAAQBAAAACn4B");
    buffer_release(&text);
    column_release(&keys);
}

static void every_row_of_a_dynamic_filter_is_probed_and_no_prefix_is_a_filter(void **state) {
    (void)state;
    struct bytes text =
        bytes_of("/////wAAAAQBAAAACgAAAAIAAAABAAAAAv////8AAAAEAQAAAAp+Af////8AAAAEAQAAAAoyAQ==");
    struct bloom_filter filter;
    assert_true(bloom_filter_open(text, true, &filter));
    assert_int_equal(filter.shape.row_count, 2);
    assert_true(bloom_filter_may_hold(&filter, bytes_of("café")));
    assert_true(bloom_filter_may_hold(&filter, bytes_of("日本")));
    assert_false(bloom_filter_open(text, false, &filter));
    while (text.size--) assert_false(bloom_filter_open(text, true, &filter));
}

static uint32_t next_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33);
}

/* Whatever instructions the builder uses, it must set exactly the bits of the definition. */
static void built_bits_follow_the_definition(void **state) {
    (void)state;
    for (uint64_t round = 0, seed = 1; round < 60; round++) {
        struct column keys;
        assert_int_equal(column_init(&keys, &key_field, NULL), LOCHAN_OK);
        size_t longest = 1 + next_random(&seed) % (round % 2 ? 24 : 270);
        for (size_t count = 1 + next_random(&seed) % 300; count; count--) {
            for (size_t size = round % 3 ? 1 + next_random(&seed) % longest : longest; size; size--)
                buffer_append_byte(&keys.values, (uint8_t)next_random(&seed));
            column_end_value(&keys);
        }
        struct buffer text = {0}, raw = {0}, expected = {0};
        struct bloom_filter filter;
        build(&keys, 0.001, round % 4 != 0, &text);
        assert_true(bloom_filter_open(buffer_bytes(&text), round % 4 != 0, &filter));
        buffer_fill(&expected, 0, (filter.shape.bit_count + 7) / 8);
        for (size_t row = 0; row < keys.length; row++) {
            assert_true(bloom_filter_may_hold(&filter, column_bytes(&keys, row)));
            for (uint32_t i = 0, hash = 0; i < filter.shape.hash_count; i++) {
                hash = murmur_hash(column_bytes(&keys, row), hash);
                bit_set(expected.data, murmur_position(hash, filter.shape.bit_count));
            }
        }
        assert_true(base64_decode(buffer_bytes(&text), &raw));
        assert_memory_equal(raw.data + raw.size - expected.size, expected.data, expected.size);
        buffer_release(&text);
        buffer_release(&raw);
        buffer_release(&expected);
        column_release(&keys);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hashes_are_hudis),
        cmocka_unit_test(sizes_are_hudis),
        cmocka_unit_test(a_simple_filter_has_hudis_bytes),
        cmocka_unit_test(every_row_of_a_dynamic_filter_is_probed_and_no_prefix_is_a_filter),
        cmocka_unit_test(built_bits_follow_the_definition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
