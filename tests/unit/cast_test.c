#include "column/cast.h"
#include "support/literal.h"

struct cast_case {
    const char *from, *values, *to, *want;
};

#define ORDERS "struct<id: int32, tags: list<string>>"

static const struct cast_case input_cases[] = {
    {"int32", "1,null,-2147483648", "int64", "1,null,-2147483648"},
    {"int64", "1,2147483648", "int32",
     "!in.csv, row 2, column v: the value 2147483648 of type int64"},
    {"int64", "9007199254740992,-9223372036854775808", "double",
     "9007199254740992.0,-9.223372036854776e18"},
    {"int64", "9007199254740993", "double", "!9007199254740993"},
    {"int64", "9223372036854775807", "double", "!does not fit"},
    {"int32", "16777217", "float", "!16777217"},
    {"int64", "-99", "decimal(4,2)", "-99.00"},
    {"int64", "100", "decimal(4,2)", "!decimal(4,2)"},
    {"double", "3,-0.0,4611686018427387904", "int64", "3,0,4611686018427387904"},
    {"double", "3.5", "int64", "!3.5"},
    {"double", "9223372036854775808", "int64", "!does not fit"},
    {"double", "NaN", "int32", "!NaN"},
    {"double", "19.99,-1e3,null", "decimal(10,2)", "19.99,-1000.00,null"},
    {"double", "0.30000000000000004", "decimal(10,2)", "!0.30000000000000004"},
    {"double", "Infinity", "decimal(10,2)", "!Infinity"},
    {"float", "19.99", "decimal(10,2)", "19.99"},
    {"double", "19.99,0.10000000149011612,NaN,-Infinity", "float", "19.99,0.1,'NaN','-Infinity'"},
    {"double", "0.123456789", "float", "!0.123456789"},
    {"double", "1e300", "float", "!1e300"},
    {"double", "1e-300", "float", "!1e-300"},
    {"float", "0.1,NaN", "double", "0.10000000149011612,'NaN'"},
    {"decimal(10,2)", "19.99,-0.01", "double", "19.99,-0.01"},
    {"decimal(20,0)", "4611686018427387904", "double", "4.611686018427388e18"},
    {"decimal(30,20)", "0.12345678901234567891", "double", "!0.12345678901234567891"},
    {"decimal(10,2)", "12.00", "int32", "12"},
    {"decimal(10,2)", "-12.50", "int32", "!-12.50"},
    {"decimal(20,0)", "9223372036854775808", "int64", "!does not fit"},
    {"decimal(10,3)", "19.990", "decimal(4,2)", "19.99"},
    {"decimal(10,3)", "19.991", "decimal(10,2)", "!19.991"},
    {"decimal(10,2)", "100.00", "decimal(4,2)", "!100.00"},
    {"timestamp(ns,local)", "1969-12-31T23:59:59.000001", "timestamp(us,UTC)",
     "'1969-12-31T23:59:59.000001Z'"},
    {"timestamp(ns,UTC)", "2024-01-02T00:00:00.000000001Z", "timestamp(us,UTC)", "!.000000001Z"},
    {"timestamp(ms,UTC)", "9999-01-01", "timestamp(ns,UTC)", "!9999"},
    {"timestamp(us,UTC)", "2024-01-02", "timestamp(us,local)", "!timestamp(us,local)"},
    {"date", "1960-01-02", "timestamp(us,UTC)", "'1960-01-02T00:00:00Z'"},
    {"timestamp(us,local)", "1960-01-02", "date", "'1960-01-02'"},
    {"timestamp(us,local)", "1960-01-02 10:00", "date", "!10:00"},
    {"int64", "1", "timestamp(us,UTC)", "!does not fit"},
    {"boolean", "null,true", "int32", "!row 2"},
    {"string", "12,null", "int32", "12,null"},
    {"string", "12,x", "int32", "!row 2, column v: 'x' is not"},
    {"decimal(4,2)", "1.50,null", "string", "'1.50',null"},
    {"string", "abc", "binary(3)", "'YWJj'"},
    {"binary", "abc,null,ab", "binary(3)", "!row 3"},
    {"binary", "é,\xff", "string", "!row 2, column v: '\\xff' is not UTF-8"},
    {"string", "é,\xc3,\xa9", "string", "!row 2"},
    {"string", "é,,null,€,", "string", "'é','',null,'€',''"},
    {"int32", "1,null", "int32!", "!row 2, column v: a value is required"},
    {"null", "null,null", "list<int32>", "null,null"},
    {"double", "null", "struct<a: int32!>", "null"},
    {"string", "x", "list<string>", "!does not fit type list<string>"},
    {"list<int32>", "[1]", "string", "!the value [1] of type list<int32>"},
    {"list<null>", "[],[null]", "list<date>", "[],[null]"},
    {"list<int64>", "[1,2],null,[],[3]", "list<int32>", "[1,2],null,[],[3]"},
    {"list<int64>", "[1,2],null,[],[3,4294967296]", "list<int32>", "!row 4, column v: element 2: "},
    {"list<int32>", "[1],[2,null]", "list<int32!>", "!row 2, column v: element 2: a value"},
    {"map<string, int32>", "[a=1],[]", "map<string!, double>", "{'a':1.0},{}"},
    {"map<string, int32>", "[a=1],[null=2]", "map<string!, int32>", "!row 2, column v: key 1"},
    {"struct<B: int32, a b: string, x: date>", "{1,k,null},null",
     "struct<a_b: string, b: int64!, c: date>", "{'a_b':'k','b':1,'c':null},null"},
    {"struct<a: int32>", "null,{null}", "struct<a: int32!>", "!row 2, column v: member a: a value"},
    {"struct<A: int32, a: int32>", "{1,2}", "struct<a: int32>", "{'a':2}"},
    {"struct<Ab: int32, aB: int32>", "{1,2}", "struct<ab: int32>", "!both stand for ab"},
    {"list<" ORDERS ">", "[{1,[a]}],[],[null,{2,[b,\xff]}]", "list<" ORDERS ">",
     "!row 3, column v: element 2: member tags: element 2: "},
};

static const struct cast_case stored_cases[] = {
    {"int32", "16777217", "float", "16777216.0"},
    {"int64", "9007199254740993", "double", "9007199254740992.0"},
    {"float", "0.1,NaN,-0.0", "double", "0.1,'NaN',-0.0"},
    {"double", "1e7,0.5", "string", "'1.0E7','0.5'"},
    {"int64", "1000000", "timestamp(us,local)", "'1970-01-01T00:00:01'"},
    {"int32", "null", "int32!", "null"},
    {"int64", "4294967296", "int32", "!4294967296"},
};

struct prepared {
    struct arena arena;
    struct batch from, to;
};

static const struct field *one_column(struct arena *arena, const char *type) {
    return literal_type(arena, arena_printf(arena, "struct<v: %s>", type));
}

static void prepare(struct prepared *out, const struct cast_case *test) {
    *out = (struct prepared){0};
    literal_batch(&out->from, one_column(&out->arena, test->from), "");
    column_release(out->from.columns);
    literal_column(out->from.columns, out->from.schema->children, test->values);
    out->from.row_count = out->from.columns->length;
    out->from.origin.source = "in.csv";
    literal_batch(&out->to, one_column(&out->arena, test->to), "");
}

static void discard(struct prepared *prepared) {
    batch_release(&prepared->from);
    batch_release(&prepared->to);
    arena_release(&prepared->arena);
}

static void check_conform(const struct cast_case *test, enum conform_mode mode) {
    struct prepared rows;
    prepare(&rows, test);
    lochan_error err;
    lochan_status status = batch_conform(&rows.from, &rows.to, mode, &err);
    literal_check(test->values, test->want, status, &err,
                  status ? NULL : literal_spell(&rows.arena, rows.to.columns));
    if (status == LOCHAN_OK) assert_string_equal(rows.to.origin.source, "in.csv");
    discard(&rows);
}

static void input_is_exact_or_refused(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(input_cases); i++)
        check_conform(&input_cases[i], CONFORM_INPUT);
}

static void stored_rows_widen_as_in_hudi(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(stored_cases); i++)
        check_conform(&stored_cases[i], CONFORM_STORED);
}

static void a_column_cast_appends(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(input_cases); i++) {
        const struct cast_case *test = &input_cases[i];
        if (*test->want == '!') continue;
        struct prepared rows;
        prepare(&rows, test);
        size_t bad_row;
        for (int round = 0; round < 2; round++)
            assert_int_equal(column_cast(rows.from.columns, rows.to.columns, &bad_row, NULL),
                             LOCHAN_OK);
        assert_string_equal(literal_spell(&rows.arena, rows.to.columns),
                            arena_printf(&rows.arena, "%s,%s", test->want, test->want));
        discard(&rows);
    }
}

static void a_bad_row_counts_from_the_source(void **state) {
    (void)state;
    struct arena arena = {0};
    struct column from, to;
    literal_column(&from, literal_type(&arena, "list<string>"), "[a],[b,\xff]");
    literal_column(&to, from.field, "[x,y],null,[z]");
    size_t bad_row = 0;
    assert_int_equal(column_cast(&from, &to, &bad_row, NULL), LOCHAN_REFUSED);
    assert_int_equal(bad_row, 1);
    column_release(&from);
    column_release(&to);
    arena_release(&arena);
}

static void equal_types_are_swapped(void **state) {
    (void)state;
    struct prepared rows;
    prepare(&rows, &(struct cast_case){"string", "a,b", "string!", NULL});
    const uint8_t *values = rows.from.columns->values.data;
    assert_int_equal(batch_conform(&rows.from, &rows.to, CONFORM_INPUT, NULL), LOCHAN_OK);
    assert_ptr_equal(rows.to.columns->values.data, values);
    discard(&rows);
}

static void a_decimal_beyond_its_own_precision_is_refused(void **state) {
    (void)state;
    struct prepared rows;
    prepare(&rows, &(struct cast_case){"decimal(4,2)", "1,2", "decimal(4,2)", NULL});
    COLUMN_VALUES(rows.from.columns, int128)[1] = 10000;
    lochan_error err;
    literal_check("too wide", "!row 2, column v: the value 100.00",
                  batch_conform(&rows.from, &rows.to, CONFORM_INPUT, &err), &err, "");
    discard(&rows);
}

static lochan_status cast_afresh(const void *argument) {
    const struct prepared *rows = argument;
    struct column to;
    size_t bad_row;
    lochan_status status = column_init(&to, rows->to.schema->children, NULL);
    if (status == LOCHAN_OK) status = column_cast(rows->from.columns, &to, &bad_row, NULL);
    if (status == LOCHAN_OK) assert_int_equal(to.length, rows->from.row_count);
    column_release(&to);
    return status;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(input_cases); i++) {
        struct prepared rows;
        prepare(&rows, &input_cases[i]);
        if (*input_cases[i].want != '!') literal_sweep_memory(cast_afresh, &rows);
        discard(&rows);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(input_is_exact_or_refused),
        cmocka_unit_test(stored_rows_widen_as_in_hudi),
        cmocka_unit_test(a_column_cast_appends),
        cmocka_unit_test(a_bad_row_counts_from_the_source),
        cmocka_unit_test(equal_types_are_swapped),
        cmocka_unit_test(a_decimal_beyond_its_own_precision_is_refused),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
