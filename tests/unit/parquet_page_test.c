/* Pages and runs put together by hand, in forms that pyarrow does not write. */
#include "format/parquet/page.h"
#include "format/parquet/read/assemble.h"
#include "format/parquet/read/convert.h"
#include "format/parquet/read/runs.h"
#include "support/literal.h"

#define RAW(text) ((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})

/* A packed run of `count` numbers, a bit at a time, whose padding is all ones. */
static void pack(const uint32_t *numbers, size_t count, unsigned width, struct buffer *out) {
    size_t groups = (count + 7) / 8;
    buffer_append_varint(out, groups << 1 | 1);
    buffer_fill(out, 0xff, groups * width);
    uint8_t *bits = out->data + out->size - groups * width;
    for (size_t bit = 0; bit < count * width; bit++)
        if (!(numbers[bit / width] >> bit % width & 1)) bit_clear(bits, bit);
}

static void indices_of_every_width_and_length_unpack(void **state) {
    (void)state;
    enum { REPEATS = 3, MOST = 40 };
    uint32_t want[REPEATS + MOST], got[REPEATS + MOST + BUFFER_SLACK], random = 1;
    struct buffer runs = {0};
    for (unsigned width = 1; width <= 32; width++) {
        for (size_t count = REPEATS + 1; count <= COUNT_OF(want); count++) {
            uint32_t greatest = 0;
            for (size_t i = 0; i < count; i++) {
                random = random * 1664525 + 1013904223;
                want[i] = i && i < REPEATS ? want[0] : random >> (32 - width);
                greatest = MAX(greatest, want[i]);
            }
            buffer_clear(&runs);
            buffer_append_varint(&runs, REPEATS << 1);
            buffer_append(&runs, want, (width + 7) / 8);
            pack(want + REPEATS, count - REPEATS, width, &runs);
            struct bytes data = buffer_bytes(&runs);
            assert_true(runs_decode_indices(data, width, greatest, count, got));
            assert_memory_equal(got, want, count * sizeof *got);
            if (greatest) assert_false(runs_decode_indices(data, width, greatest - 1, count, got));
            data.size -= width;
            assert_false(runs_decode_indices(data, width, greatest, count, got));
        }
    }
    buffer_release(&runs);
}

/* An optional list of optional decimals, in byte arrays. */
static const struct parquet_element schema[] = {
    {.physical = PARQUET_ABSENT, .converted_type = PARQUET_ABSENT, .child_count = 1},
    {.physical = PARQUET_ABSENT,
     .repetition = PARQUET_OPTIONAL,
     .logical = PARQUET_LOGICAL_LIST,
     .child_count = 1},
    {.physical = PARQUET_ABSENT,
     .converted_type = PARQUET_ABSENT,
     .repetition = PARQUET_REPEATED,
     .child_count = 1},
    {.physical = PARQUET_BYTE_ARRAY,
     .repetition = PARQUET_OPTIONAL,
     .logical = PARQUET_LOGICAL_DECIMAL,
     .precision = 38},
};

/* Reads an uncompressed page whose levels are BIT_PACKED. */
static void check_page(const char *want, int32_t entry_count, struct bytes body) {
    struct arena arena = {0};
    struct parquet_layout layout;
    struct parquet_decoded decoded = {0};
    struct buffer stored = {0}, scratch = {0};
    struct column column;
    lochan_error err;
    assert_int_equal(parquet_layout_build(schema, COUNT_OF(schema), &arena, &layout, NULL), 0);
    assert_int_equal(column_init(&column, layout.schema.children, NULL), LOCHAN_OK);
    buffer_append_bytes(&stored, body);
    struct parquet_page page = {
        .header = {.value_count = entry_count,
                   .uncompressed_bytes = (int32_t)body.size,
                   .definition_encoding = PARQUET_BIT_PACKED,
                   .repetition_encoding = PARQUET_BIT_PACKED},
        .body = buffer_bytes(&stored),
    };
    const struct parquet_leaf *leaf = layout.leaves;
    lochan_status status;
    size_t refused;
    TRY_OR_DONE(parquet_decode_page(PARQUET_UNCOMPRESSED, leaf, &page, 0, &decoded, &err));
    TRY_OR_DONE(parquet_values_index(&decoded.values, &scratch, &err));
    struct value_span span = {.values = &decoded.values, .count = decoded.values.count};
    TRY_OR_DONE(convert_values(leaf, span, column.children, &refused, &err));
    struct entries entries = {decoded.entry_count, span.count, decoded.repetition,
                              decoded.definition};
    status = assemble_rows(leaf, entries, &column, &scratch, &err);
done:
    literal_check(want, want, status, &err, status ? "" : literal_spell(&arena, &column));
    column_release(&column);
    parquet_decoded_release(&decoded);
    buffer_release(&stored);
    buffer_release(&scratch);
    arena_release(&arena);
}

#define FIFTEEN(byte) byte byte byte byte byte byte byte byte byte byte byte byte byte byte byte

static void bit_packed_levels_start_at_the_highest_bit(void **state) {
    (void)state;
    /* Repetition 0 1 0 0 0, definition 3 2 0 1 3. */
    check_page("[-2,null],null,[],[256]", 5, RAW("\x40\xe1\xc0\1\0\0\0\xfe\2\0\0\0\1\0"));
}

static void contradictory_levels_are_damage(void **state) {
    (void)state;
    check_page("!contradict", 2, RAW("\x40\x20")); /* an element after a null list */
    check_page("!contradict", 2, RAW("\x40\x90")); /* an empty list within a list */
    check_page("!contradict", 1, RAW("\x80\x80")); /* an element before any list */
}

static void long_decimals_may_only_repeat_their_sign(void **state) {
    (void)state;
    check_page("[-3]", 1, RAW("\0\xc0\x12\0\0\0\xff\xff" FIFTEEN("\xff") "\xfd"));
    check_page("!over 38 digits", 1, RAW("\0\xc0\x11\0\0\0\0\x80" FIFTEEN("\0")));
    check_page("!empty", 1, RAW("\0\xc0\0\0\0\0"));
    check_page("!past its end", 1, RAW("\0\xc0\2\0\0\0\1"));
}

static void check_decompress(enum parquet_codec codec, struct bytes from, struct bytes want) {
    struct buffer got = {0};
    assert_int_equal(parquet_decompress(codec, from, want.size, &got, NULL), LOCHAN_OK);
    assert_true(bytes_equal(buffer_bytes(&got), want));
    assert_int_equal(parquet_decompress(codec, from, want.size + 1, &got, NULL), LOCHAN_CORRUPT);
    assert_int_equal(parquet_decompress(codec, from, INT32_MAX, &got, NULL), LOCHAN_CORRUPT);
    assert_in_range(got.capacity, want.size, 1000);
    buffer_release(&got);
}

static void codecs_give_exactly_the_promised_size(void **state) {
    (void)state;
    struct bytes text = RAW("so and so and so and so and so and so and so and so on");
    struct buffer packed = {0};
    for (enum parquet_codec codec = 0; codec <= PARQUET_LZ4_RAW; codec++) {
        enum parquet_codec named;
        assert_true(parquet_codec_from_name(parquet_codec_name(codec), &named) && named == codec);
        buffer_clear(&packed);
        lochan_status status =
            parquet_compress(codec, (struct parquet_effort){0}, text, &packed, NULL);
        assert_int_equal(status, parquet_codec_is_writable(codec) ? 0 : LOCHAN_UNSUPPORTED);
        if (status == LOCHAN_OK) check_decompress(codec, buffer_bytes(&packed), text);
    }
    /* One of Hadoop's frames in two blocks, and a zlib stream in gzip's place. */
    check_decompress(PARQUET_LZ4_HADOOP, RAW("\0\0\0\3\0\0\0\3\x20xy\0\0\0\2\x10z"), RAW("xyz"));
    check_decompress(PARQUET_GZIP, RAW("\x78\x9c\xab\xa8\xac\x02\x00\x02\xd7\x01\x6c"), RAW("xyz"));
    lochan_error err;
    literal_check("LZO", "!LZO", parquet_decompress(PARQUET_LZO, text, 1, &packed, &err), &err, "");
    buffer_release(&packed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(indices_of_every_width_and_length_unpack),
        cmocka_unit_test(bit_packed_levels_start_at_the_highest_bit),
        cmocka_unit_test(contradictory_levels_are_damage),
        cmocka_unit_test(long_decimals_may_only_repeat_their_sign),
        cmocka_unit_test(codecs_give_exactly_the_promised_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
