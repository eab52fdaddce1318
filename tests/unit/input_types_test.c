/* The types and notations of text, inferred or given by a table. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "support/text_input.h"

static void numbers(void **state) {
    (void)state;
    const struct input_case cases[] = {
        CASE("a\n0\n-9223372036854775808\n9223372036854775807\n",
             "struct<a: int64> [0] [-9223372036854775808] [9223372036854775807]"),
        CASE("a\n1\n9223372036854775808\n", "struct<a: decimal(38,0)> [1] [9223372036854775808]"),
        CASE("a\n1\n123456789012345678901234567890123456789\n",
             "struct<a: string> ['1'] ['123456789012345678901234567890123456789']"),
        CASE("a\n1\n007\n", "struct<a: string> ['1'] ['007']"),
        CASE("a\n1\n+4930123\n", "struct<a: string> ['1'] ['+4930123']"),
        CASE("a\n1\n-0.25\n.5\n1e3\n1.234\n",
             "struct<a: double> [1.0] [-0.25] [0.5] [1000.0] [1.234]"),
        CASE("a\n0.30000000000000004\n", "struct<a: double> [0.30000000000000004]"),
        CASE("a\n0.30000000000000005\n", "struct<a: decimal(38,17)> [0.30000000000000005]"),
        CASE("a\n0.5\n9007199254740993\n", "struct<a: decimal(38,1)> [0.5] [9007199254740993.0]"),
        CASE("a\n1e999\n", "struct<a: string> ['1e999']"),
        CASE("a\n1e-999\n", "struct<a: string> ['1e-999']"),
        CASE("a\n1\nNaN\n-Infinity\n", "struct<a: double> [1.0] ['NaN'] ['-Infinity']"),
        CASE("a\nNan\n", "struct<a: string> ['Nan']"),
        CASE("a\n\"1\"\n\"\"\n", "struct<a: int64> [1] [null]"),
        CASE("a\nTRUE\nfalse\n", "struct<a: boolean> [true] [false]"),
        CASE("a\ntrue\n1\n", "struct<a: string> ['true'] ['1']"),
        CASE("a\n1\n−2\n", "struct<a: int64> [1] [-2]"),
        CASE("a\n1\nTotal\n", "struct<a: string> ['1'] ['Total']",
             .warning = "row 2 (line 3), column a: 'Total' makes the column text"),
        CASE("a\n1\nNA\n", "struct<a: string> ['1'] ['NA']", .warning = "--null-text 'NA'"),
    };
    check_input_cases(cases, COUNT_OF(cases));
}

static void decimal_marks(void **state) {
    (void)state;
    const struct input_case cases[] = {
        CASE("a;b\n1,234;x\n", "!row 1 (line 2), column a: '1,234' could have a decimal mark"),
        CASE("a;b\n1.234;x\n", "!--decimal-mark"),
        CASE("a,b\n\"1,234\",0.5\n", "!--decimal-mark"),
        CASE("a;b\n1,234;x\n", "struct<a: double, b: string> [1.234,'x']",
             .options.decimal_mark = ','),
        CASE("a;b\n1,234;x\n", "struct<a: int64, b: string> [1234,'x']",
             .options.decimal_mark = '.'),
        CASE("a;b\n1,234;0,5\n", "struct<a: double, b: double> [1.234,0.5]"),
        CASE("a;b\n1.234;0.5\n", "struct<a: double, b: double> [1.234,0.5]"),
        CASE("a;b\n1.234;1.000,5\n", "struct<a: int64, b: double> [1234,1000.5]"),
        CASE("a;b\n1 234;1 000,5\n", "struct<a: int64, b: double> [1234,1000.5]"),
        CASE("a;b\n1 234;1.000,5\n", "struct<a: string, b: double> ['1 234',1000.5]"),
        CASE("a;b\n1.234;0,5\n", "!--decimal-mark"),
        CASE("a;b\n1.234;1 000,5\n2.000,5;1\n",
             "struct<a: double, b: double> [1234.0,1000.5] [2000.5,1.0]"),
        CASE("a\n\"1,234.5\"\n\"1,000\"\n", "struct<a: double> [1234.5] [1000.0]"),
        CASE("a\n\"1,5\"\n", "struct<a: double> [1.5]", .warning = "decimal comma"),
        CASE("a,b\n\"1,5\",0.5\n", "struct<a: string, b: double> ['1,5',0.5]"),
        CASE("a;b\n1,5;1,234\n2.5;x\n", "struct<a: string, b: string> ['1,5','1,234'] ['2.5','x']",
             .warning = "'x'"),
        CASE("a,b\n192.168.100.200,555 123\n",
             "struct<a: string, b: string> ['192.168.100.200','555 123']"),
    };
    check_input_cases(cases, COUNT_OF(cases));
}

static void dates(void **state) {
    (void)state;
    const struct input_case cases[] = {
        CASE("a\n2024-02-29\n2025/4/3\n3.4.2025\n3 Apr 2025\n\"April 3, 2025\"\n",
             "struct<a: date> ['2024-02-29'] ['2025-04-03'] ['2025-04-03'] ['2025-04-03'] "
             "['2025-04-03']"),
        CASE("a\n2025-02-29\n", "struct<a: string> ['2025-02-29']"),
        CASE("a\n01/01/2025\n03/04/2025\n", "!row 2 (line 3), column a: '03/04/2025' could have "
                                            "the day or the month first; give --date-order"),
        CASE("a\n03/04/2025\n", "struct<a: date> ['2025-04-03']",
             .options.date_order = DATE_ORDER_DMY),
        CASE("a\n03/04/2025\n", "struct<a: date> ['2025-03-04']",
             .options.date_order = DATE_ORDER_MDY),
        CASE("a\n03/04/2025\n4/13/2025\n", "struct<a: date> ['2025-03-04'] ['2025-04-13']"),
        CASE("a\n03/04/2025\n4/13/2025\n", "!row 2 (line 3), column a",
             .options.date_order = DATE_ORDER_DMY),
        CASE("a,b\n03/04/2025,13/04/2025\n",
             "struct<a: date, b: date> ['2025-04-03','2025-04-13']"),
        CASE("a\n13/04/2025\n04/13/2025\n", "struct<a: string> ['13/04/2025'] ['04/13/2025']"),
        CASE("a\n03/04/2025\nsoon\n", "struct<a: string> ['03/04/2025'] ['soon']",
             .warning = "'soon'"),
        CASE("a\n2025-01-02T03:04:05.000006+01:00\n2025-01-02\n1/13/2025 12:05 AM\n",
             "struct<a: timestamp(us,UTC)> ['2025-01-02T02:04:05.000006Z'] "
             "['2025-01-02T00:00:00Z'] ['2025-01-13T00:05:00Z']"),
        CASE("a\n2025-01-02 03:04:05.123456789\n",
             "struct<a: string> ['2025-01-02 03:04:05.123456789']"),
    };
    check_input_cases(cases, COUNT_OF(cases));
}

static void several_files(void **state) {
    (void)state;
    const struct input_case cases[] = {
        CASE("a,b\n1,\n",
             "struct<a: string, b: date> ['1',null] / struct<b: date, A: string> "
             "['2025-01-02','007']",
             .second_file = "b;A\n2.1.2025;007\n"),
        CASE("a;b\n1,5;x\n", "struct<a: double, b: string> [1.5,'x'] / struct<a: double> [2.5]",
             .second_file = "{\"a\":2.5}"),
        CASE("a\n03/04/2025\n", "!--date-order", .second_file = "a\n13/04/2025\n"),
        CASE("a\n1\n", "!column a is nested in another file only", .second_file = "{\"a\":[]}"),
    };
    check_input_cases(cases, COUNT_OF(cases));
}

static void types_of_a_table(void **state) {
    (void)state;
    const struct input_case cases[] = {
        CASE("ID,n,s,new\n007,5.0,1.50,1.50\n",
             "struct<ID: int64, n: int32, s: string, new: double> [7,5,'1.50',1.5]",
             .table = &input_test_table),
        CASE("price;x;day\n1.234,5;-0,5;13/4/2025 0:00\n",
             "struct<price: decimal(10,2), x: double, day: date> [1234.50,-0.5,'2025-04-13']",
             .table = &input_test_table),
        CASE("x,ok,ts,bin\nInfinity,1,2025-01-02 03:04,\"\"\n",
             "struct<x: double, ok: boolean, ts: timestamp(us,UTC), bin: binary> "
             "['Infinity',true,'2025-01-02T03:04:00Z','']",
             .table = &input_test_table),
        CASE("tags,at,m\n\"[1,null]\",\"{\"\"LAT\"\":1}\",\"{\"\"k\"\":\"\"2025-01-02\"\"}\"\n",
             "struct<tags: list<int64>, at: struct<LAT: double>, m: map<string, date>> "
             "[[1,null],{'LAT':1.0},{'k':'2025-01-02'}]",
             .table = &input_test_table),
        CASE("id,n\n1,2\n2,2147483648\n", "!row 2 (line 3), column n: '2147483648'",
             .table = &input_test_table),
        CASE("id,n\n1,5.5\n", "!column n: '5.5'", .table = &input_test_table),
        CASE("id,price\n1,0.125\n", "!column price: '0.125'", .table = &input_test_table),
        CASE("id;price\n1;0,5\n2;n/a\n",
             "!row 2 (line 3), column price: 'n/a' is not a value of type decimal(10,2); if it "
             "means null, give --null-text 'n/a'",
             .table = &input_test_table),
        CASE("id;n\n1;1,000\n", "!--decimal-mark", .table = &input_test_table),
        CASE("id;x\n1;1.5\n", "!with a decimal comma", .table = &input_test_table,
             .options.decimal_mark = ','),
        CASE("id,day\n1,03/04/2025\n", "!--date-order", .table = &input_test_table),
        CASE("id,day\n1,2025-01-02 03:04\n", "!column day", .table = &input_test_table),
        CASE("id,tags\n1,7\n", "!column tags: cannot read the JSON '7'",
             .table = &input_test_table),
        CASE("id,tags\n1,{}\n", "!column tags: an object is not a value of type list<int64>",
             .table = &input_test_table),
    };
    check_input_cases(cases, COUNT_OF(cases));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers),
        cmocka_unit_test(decimal_marks),
        cmocka_unit_test(dates),
        cmocka_unit_test(several_files),
        cmocka_unit_test(types_of_a_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
