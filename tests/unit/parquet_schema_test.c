/* Schemas and statistics that today's writers do not produce. */
#include "base/limits.h"
#include "format/parquet/leaf.h"
#include "support/literal.h"

enum { UTF8, MAP, MAP_KEY_VALUE, LIST, ENUM, DECIMAL, TIME_MILLIS = 7, TIMESTAMP_MILLIS = 9 };
enum { UINT_32 = 13, JSON = 19, BSON, INTERVAL, NONE = PARQUET_ABSENT };

#define TEXT(text)                                                                                 \
    { (const uint8_t *)(text), sizeof(text) - 1 }
#define NODE(how, text, converted, ...)                                                            \
    { .repetition = PARQUET_##how, .name = TEXT(text), .converted_type = (converted), __VA_ARGS__ }
#define GROUP(how, text, converted, count)                                                         \
    NODE(how, text, converted, .physical = NONE, .child_count = (count))
#define LEAF(how, text, converted, type) NODE(how, text, converted, .physical = PARQUET_##type)
#define INT(how, text) LEAF(how, text, NONE, INT32)
#define FIXED(converted, ...)                                                                      \
    NODE(OPTIONAL, "c", converted, .physical = PARQUET_FIXED_LEN_BYTE_ARRAY, __VA_ARGS__)

static const struct {
    const char *want; /* the type, then the last leaf's greatest levels */
    struct parquet_element elements[5];
} columns[] = {
    {"list<int32> 3 1",
     {GROUP(OPTIONAL, "c", LIST, 1), GROUP(REPEATED, "bag", NONE, 1), INT(OPTIONAL, "item")}},
    {"list<int32> 2 1 two-level", {GROUP(OPTIONAL, "c", LIST, 1), INT(REPEATED, "array")}},
    {"list<struct<a: int32>> 2 1 two-level",
     {GROUP(OPTIONAL, "c", LIST, 1), GROUP(REPEATED, "array", NONE, 1), INT(REQUIRED, "a")}},
    {"list<struct<a: int32>> 2 1 two-level",
     {GROUP(REQUIRED, "c", LIST, 1), GROUP(REPEATED, "c_tuple", NONE, 1), INT(OPTIONAL, "a")}},
    {"list<int32> 2 1",
     {GROUP(REQUIRED, "c", LIST, 1), GROUP(REPEATED, "d_tuple", NONE, 1), INT(OPTIONAL, "a")}},
    {"list<struct<a: int32, b: int32>> 1 1 two-level",
     {GROUP(REQUIRED, "c", LIST, 1), GROUP(REPEATED, "element", NONE, 2), INT(OPTIONAL, "a"),
      INT(REQUIRED, "b")}},
    {"list<struct<a: list<int32>>> 2 2 two-level",
     {GROUP(REQUIRED, "c", LIST, 1), GROUP(REPEATED, "list", NONE, 1), INT(REPEATED, "a")}},
    {"list<map<int32, int32>> 3 2 two-level",
     {GROUP(REQUIRED, "c", LIST, 1), GROUP(REPEATED, "array", MAP, 1),
      GROUP(REPEATED, "map", MAP_KEY_VALUE, 2), INT(REQUIRED, "key"), INT(OPTIONAL, "value")}},
    {"list<struct<a: int32>> 2 1 two-level", {GROUP(REPEATED, "c", NONE, 1), INT(OPTIONAL, "a")}},
    {"map<string, int32> 2 1",
     {GROUP(OPTIONAL, "c", MAP_KEY_VALUE, 1), GROUP(REPEATED, "map", NONE, 2),
      LEAF(REQUIRED, "k", UTF8, BYTE_ARRAY), INT(REQUIRED, "v")}},
    {"string 1 0", {LEAF(OPTIONAL, "c", ENUM, BYTE_ARRAY)}},
    {"string 0 0", {LEAF(REQUIRED, "c", JSON, BYTE_ARRAY)}},
    {"binary 0 0", {LEAF(REQUIRED, "c", BSON, BYTE_ARRAY)}},
    {"int64 0 0", {LEAF(REQUIRED, "c", UINT_32, INT32)}},
    {"timestamp(ms,UTC) 0 0", {LEAF(REQUIRED, "c", TIMESTAMP_MILLIS, INT64)}},
    {"binary 1 0", {FIXED(NONE, .type_length = 16, .logical = PARQUET_LOGICAL_UUID)}},
    {"decimal(38,0) 1 0", {FIXED(DECIMAL, .type_length = 20, .precision = 38)}},
    {"!column c: Hudi cannot hold the type TIME", {LEAF(REQUIRED, "c", TIME_MILLIS, INT32)}},
    {"!the type INTERVAL",
     {FIXED(INTERVAL, .type_length = 12, .logical = PARQUET_LOGICAL_UNKNOWN)}},
    {"!an empty struct", {GROUP(OPTIONAL, "c", NONE, 0)}},
    {"!not valid for INT32", {LEAF(REQUIRED, "c", UTF8, INT32)}},
    {"!not valid for", {FIXED(DECIMAL, .type_length = 2, .precision = 2, .scale = 3)}},
    {"!fixed length is 0", {FIXED(NONE, .type_length = 0)}},
    {"!exactly one repeated", {GROUP(OPTIONAL, "c", LIST, 1), INT(OPTIONAL, "a")}},
    {"!not of keys and values", {GROUP(OPTIONAL, "c", MAP, 1), INT(REPEATED, "a")}},
    {"!fewer elements", {GROUP(OPTIONAL, "c", NONE, 2), INT(OPTIONAL, "a")}},
    {"!more elements", {INT(OPTIONAL, "c"), INT(OPTIONAL, "d")}},
    {"!not UTF-8", {INT(OPTIONAL, "a\0b")}},
};

static lochan_status lay_out(const struct parquet_element *column, size_t count,
                             struct arena *arena, struct parquet_layout *out, lochan_error *err) {
    struct parquet_element *all = arena_alloc(arena, count + 1, sizeof *all);
    all[0] = (struct parquet_element)GROUP(REQUIRED, "root", NONE, 1);
    memcpy(all + 1, column, count * sizeof *all);
    return parquet_layout_build(all, count + 1, arena, out, err);
}

static void columns_take_their_types(void **state) {
    (void)state;
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        size_t count = 0;
        while (count < COUNT_OF(columns[i].elements) && columns[i].elements[count].name.data)
            count++;
        struct parquet_layout layout;
        lochan_error err;
        lochan_status status = lay_out(columns[i].elements, count, &arena, &layout, &err);
        const char *got = "";
        if (status == LOCHAN_OK) {
            const struct parquet_leaf *leaf = &layout.leaves[layout.leaf_count - 1];
            got = arena_printf(&arena, "%s %d %d%s", field_type_name(layout.schema.children).text,
                               leaf->max_definition, leaf->max_repetition,
                               layout.has_two_level_lists ? " two-level" : "");
        }
        literal_check(arena_printf(&arena, "column %zu", i), columns[i].want, status, &err, got);
    }
    arena_release(&arena);
}

static void nesting_is_bounded(void **state) {
    (void)state;
    struct parquet_element elements[2 * LIMIT_NESTING + 1];
    struct parquet_layout layout;
    struct arena arena = {0};
    for (size_t i = 0; i + 1 < COUNT_OF(elements); i += 2) {
        elements[i] = (struct parquet_element)GROUP(OPTIONAL, "c", LIST, 1);
        elements[i + 1] = (struct parquet_element)GROUP(REPEATED, "list", NONE, 1);
    }
    elements[COUNT_OF(elements) - 1] = (struct parquet_element)INT(OPTIONAL, "element");
    assert_int_equal(lay_out(elements, COUNT_OF(elements), &arena, &layout, NULL), LOCHAN_REFUSED);
    assert_int_equal(lay_out(elements + 2, COUNT_OF(elements) - 2, &arena, &layout, NULL), 0);
    assert_int_equal(layout.leaves[0].max_definition, 2 * LIMIT_NESTING - 1);
    arena_release(&arena);
}

#define STRING LEAF(OPTIONAL, "c", UTF8, BYTE_ARRAY)
#define MONEY FIXED(DECIMAL, .type_length = 4, .precision = 9)
#define REAL LEAF(OPTIONAL, "c", NONE, FLOAT)
#define MODERN "parquet-mr version 1.13.1 (build db41831)"

static void only_sound_bounds_are_trusted(void **state) {
    (void)state;
    enum fields { ORDERED, UNORDERED, LEGACY };
    static const struct {
        bool want;
        enum fields fields;
        struct parquet_element element;
        const char *created_by, *bound;
    } cases[] = {
        {true, ORDERED, STRING, MODERN, ""},
        {false, UNORDERED, STRING, MODERN, "a"},
        {false, LEGACY, STRING, MODERN, "a"},
        {false, ORDERED, STRING, "parquet-mr version 1.9.0", "a"},
        {false, ORDERED, STRING, "parquet-mr", "a"},
        {true, ORDERED, STRING, "parquet-cpp-arrow version 3.0.0", "a"},
        {false, ORDERED, MONEY, "parquet-cpp-arrow version 3.0.0", "abcd"},
        {true, ORDERED, MONEY, "parquet-cpp-arrow version 14.0.0", "abcd"},
        {false, ORDERED, MONEY, MODERN, "abc"},
        {false, LEGACY, MONEY, MODERN, "abcd"},
        {true, LEGACY, INT(OPTIONAL, "c"), "parquet-mr version 1.2.0", "abcd"},
        {false, LEGACY, LEAF(OPTIONAL, "c", UINT_32, INT32), MODERN, "abcd"},
        {false, ORDERED, LEAF(OPTIONAL, "c", NONE, INT96), MODERN, "abcdefghijkl"},
        {true, ORDERED, REAL, MODERN, "\xff\xff\x7f\xff"},
        {false, ORDERED, REAL, MODERN, "\x01\x01\x80\xff"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct parquet_layout layout;
        assert_int_equal(lay_out(&cases[i].element, 1, &arena, &layout, NULL), LOCHAN_OK);
        struct parquet_footer footer = {
            .created_by = bytes_of(cases[i].created_by),
            .type_ordered = cases[i].fields == UNORDERED ? NULL : (bool[]){true},
        };
        struct parquet_statistics statistics = {
            .has_bounds = true,
            .legacy_bounds = cases[i].fields == LEGACY,
            .min = bytes_of(cases[i].bound),
            .max = bytes_of(cases[i].bound),
        };
        if (parquet_bounds_are_trusted(&footer, 0, layout.leaves, &statistics) != cases[i].want)
            fail_msg("case %zu", i);
    }
    arena_release(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_take_their_types),
        cmocka_unit_test(nesting_is_bounded),
        cmocka_unit_test(only_sound_bounds_are_trusted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
