#include <math.h>
#include <stdlib.h>

#include "column/value_text.h"
#include "support/literal.h"

#define NINES "99999999999999999999999999999999999999"

/* `want` is NULL where the text is refused, and "=" where it prints as it was read. */
static const struct {
    const char *type, *text, *want;
} cases[] = {
    {"boolean", "TRUE", "true"},
    {"boolean", "0", "false"},
    {"boolean", "2", NULL},
    {"int32", "-2147483648", "="},
    {"int32", "2147483648", NULL},
    {"int32", "+007", "7"},
    {"int32", "5.00", "5"},
    {"int32", "5.01", NULL},
    {"int32", "", NULL},
    {"int32", "-", NULL},
    {"int32", " 1", NULL},
    {"int64", "-9223372036854775808", "="},
    {"int64", "9223372036854775807", "="},
    {"int64", "9223372036854775808", NULL},
    {"int64", "18446744073709551617", NULL},
    {"int64", "000000000000000000000012", "12"},
    {"int64", "12e17", "1200000000000000000"},
    {"double", "19.99", "="},
    {"double", "100", "100.0"},
    {"double", "-0.0", "="},
    {"double", "+.5", "0.5"},
    {"double", "0.0001", "="},
    {"double", "0.00001", "1e-5"},
    {"double", "1E16", "1e16"},
    {"double", "5e-324", "="},
    {"double", "1.7976931348623157e308", "="},
    {"double", "1e309", NULL},
    {"double", "nan", "NaN"},
    {"double", "-inf", "-Infinity"},
    {"double", "Infinity", "="},
    {"double", "nan(1)", NULL},
    {"double", "+-1", NULL},
    {"double", "0x10", NULL},
    {"double", "1,5", NULL},
    {"float", "0.1", "="},
    {"float", "16777217", "16777216.0"},
    {"float", "1e39", NULL},
    {"decimal(10,2)", "19.9", "19.90"},
    {"decimal(10,2)", "-.05", "-0.05"},
    {"decimal(10,2)", "1.2300000000000000000000000000000000000000000", "1.23"},
    {"decimal(10,2)", "1.2300000000000000000000000000000000000000001", NULL},
    {"decimal(10,2)", "1.234", NULL},
    {"decimal(10,2)", "99999999.99", "="},
    {"decimal(10,2)", "100000000", NULL},
    {"decimal(10,2)", "1999e-2", "19.99"},
    {"decimal(10,2)", "0e99999999999999999999", "0.00"},
    {"decimal(10,2)", "1e-99999999999999999999", NULL},
    {"decimal(10,2)", ".", NULL},
    {"decimal(10,2)", "1e", NULL},
    {"decimal(10,2)", "1.2.3", NULL},
    {"decimal(38,0)", "-" NINES, "="},
    {"decimal(38,0)", NINES "0", NULL},
    {"decimal(38,0)", "10000000000000000000000000000000000007", "="},
    {"decimal(38,38)", "0." NINES, "="},
    {"date", "2024-02-29", "="},
    {"date", "2023-02-29", NULL},
    {"date", "2024-00-10", NULL},
    {"date", "2024-1-2", NULL},
    {"date", "0000-01-01", "="},
    {"date", "-0001-12-31", "="},
    {"date", "+5881580-07-11", "="},
    {"date", "+5881580-07-12", NULL},
    {"date", "-5877641-06-23", "="},
    {"date", "2024-01-02 00:00:00", "2024-01-02"},
    {"date", "2024-01-02 00:00:01", NULL},
    {"timestamp(us,UTC)", "2024-01-02", "2024-01-02T00:00:00Z"},
    {"timestamp(us,UTC)", "2024-01-02 03:04", "2024-01-02T03:04:00Z"},
    {"timestamp(us,UTC)", "2024-01-02T03:04:05.5+08:00", "2024-01-01T19:04:05.500Z"},
    {"timestamp(us,UTC)", "2024-01-02 03:04:05 -0130", "2024-01-02T04:34:05Z"},
    {"timestamp(us,UTC)", "2024-01-02 03:04:05+02", "2024-01-02T01:04:05Z"},
    {"timestamp(us,UTC)", "1969-12-31T23:59:59.999999Z", "="},
    {"timestamp(us,UTC)", "2024-01-02T03:04:05.000001000000Z", "2024-01-02T03:04:05.000001Z"},
    {"timestamp(us,UTC)", "2024-01-02T03:04:05.0000001Z", NULL},
    {"timestamp(us,UTC)", "2024-01-02T03:04:05.0000000001Z", NULL},
    {"timestamp(us,UTC)", "2024-01-02T24:00:00Z", NULL},
    {"timestamp(us,UTC)", "2024-01-02T03:04:05.Z", NULL},
    {"timestamp(us,UTC)", "2024-01-02T03:04:05+8", NULL},
    {"timestamp(us,UTC)", "+294247-01-10T04:00:54.775807Z", "="},
    {"timestamp(us,UTC)", "+294247-01-10T04:00:54.775808Z", NULL},
    {"timestamp(ms,UTC)", "-292275055-05-16T16:47:04.192Z", "="},
    {"timestamp(ns,local)", "1677-09-21T00:12:43.145224192", "="},
    {"timestamp(us,local)", "2024-01-02T03:04:05Z", NULL},
    {"string", "größe", "="},
    {"string", "\xc3", NULL},
    {"binary", "AAH/", "="},
    {"binary", "AAH", NULL},
    {"binary(2)", "AAH/", NULL},
};

static void texts_parse_and_print(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct arena arena = {0};
        struct column column;
        struct buffer text = {0};
        lochan_error err;
        literal_column(&column, literal_type(&arena, cases[i].type), "");
        lochan_status status = value_parse(&column, bytes_of(cases[i].text), &err);
        assert_int_equal(column.length, status == LOCHAN_OK);
        if (column.length) value_format(&column, 0, &text);
        if (!column.length) assert_int_equal(column.values.size, 0);
        const char *want = cases[i].want ? cases[i].want : "!' is not ";
        literal_check(cases[i].text, *want == '=' ? cases[i].text : want, status, &err,
                      buffer_text(&text));
        buffer_release(&text);
        column_release(&column);
        arena_release(&arena);
    }
}

static void times_count_from_1970(void **state) {
    (void)state;
    int32_t days;
    int64_t ticks;
    bool has_offset;
    assert_true(parse_date(bytes_of("2024-01-15"), &days));
    assert_int_equal(days, 19737);
    assert_true(parse_timestamp(bytes_of("2024-01-15 10:30:00"), UNIT_MICROS, &ticks, &has_offset));
    assert_true(ticks == 1705314600000000 && !has_offset);
}

static void any_double_prints_so_that_libc_reads_it_back(void **state) {
    (void)state;
    const struct field field = {.name = "x", .type = TYPE_DOUBLE};
    uint64_t bits = 1;
    struct buffer text = {0};
    for (int i = 0; i < 50000; i++) {
        bits = bits * 6364136223846793005U + 1442695040888963407U;
        double value;
        memcpy(&value, &bits, sizeof value);
        if (isnan(value)) continue;
        if (i % 2) value = ldexp((double)(int32_t)(bits >> 32), i % 80 - 50);
        const struct column column = {.field = &field, .length = 1, .values.data = (void *)&value};
        buffer_clear(&text);
        value_format(&column, 0, &text);
        if (strtod(buffer_text(&text), NULL) != value) fail_msg("%a as %s", value, text.data);
    }
    buffer_release(&text);
}

static void floats_print_as_in_java(void **state) {
    (void)state;
    static const double values[] = {1, 0.001, 1e-4, 9999999, 1e7, -1.25e20, 0};
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        format_real_as_java(values[i], false, &text);
        buffer_append_byte(&text, ' ');
    }
    assert_string_equal(buffer_text(&text), "1.0 0.001 1.0E-4 9999999.0 1.0E7 -1.25E20 0.0 ");
    buffer_release(&text);
}

static void nested_values_print_as_json(void **state) {
    (void)state;
    struct arena arena = {0};
    struct column column;
    literal_column(&column,
                   literal_type(&arena, "struct<x: list<double>, m: map<int32!, date>, s: string>"),
                   "{[1.5,NaN,null],[1=2024-01-02,2=null],\\\n\x1b\xff\xc2\x9b é},null,{[],[],}");
    assert_string_equal(literal_spell(&arena, &column),
                        "{'x':[1.5,'NaN',null],'m':{'1':'2024-01-02','2':null},"
                        "'s':'\\\\\\n\\u001b\\ufffd\\u009b é'},null,{'x':[],'m':{},'s':''}");
    column_release(&column);
    arena_release(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(texts_parse_and_print),
        cmocka_unit_test(times_count_from_1970),
        cmocka_unit_test(any_double_prints_so_that_libc_reads_it_back),
        cmocka_unit_test(floats_print_as_in_java),
        cmocka_unit_test(nested_values_print_as_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
