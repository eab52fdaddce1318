/* JSON Lines, and objects in an array or spread over lines. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "support/text_input.h"

#define TWO_ROWS "struct<a: int64, b: string> [1,'}'] [2,'\\\\']"

static void layouts(void **state) {
    (void)state;
    const struct input_case cases[] = {
        CASE("{\"a\":1,\"b\":\"}\"}\r\n\n {\"b\":\"\\\\\",\"a\":2} ", TWO_ROWS),
        CASE("{\"a\":1,\"b\":\"}\"}{\"b\":\"\\\\\",\"a\":2}", TWO_ROWS),
        CASE("{\n \"a\": 1,\n \"b\": \"}\"\n}\n{\n \"b\": \"\\\\\",\n \"a\": 2\n}\n", TWO_ROWS),
        CASE("\xef\xbb\xbf[\n{\"a\":1,\"b\":\"}\"} ,\n{\"b\":\"\\\\\",\"a\":2}\n]\n", TWO_ROWS),
        CASE("[ ]", "struct<>"),
        CASE(" \n", "struct<>", .options.format = INPUT_JSONL),
        CASE("[{\"a\":1},\n{\"a\":2}", "!row 3 (line 2): the array is not closed"),
        CASE("[{\"a\":1}{\"a\":2}]", "!a comma is missing"),
        CASE("[{\"a\":1}]\n[{\"a\":2}]", "!more follows the array"),
        CASE("[{\"a\":1},\n2]", "!row 2 (line 2): a row must be a JSON object"),
        CASE("{\"a\":1}\n\n{\"a\":2\n{\"a\":3}\n",
             "!row 2 (line 3): cannot read the JSON '{\"a\":2'"),
        CASE("{\"a\":1}\n{\"a\":2}{\"a\":3}\n", "!more follows its closing bracket"),
        CASE("{\"a\":1}\n[1]\n", "!row 2 (line 2): a row must be a JSON object"),
        CASE("{\"a\":\"\xe9\"}\n", "!--encoding"),
    };
    check_input_cases(cases, COUNT_OF(cases));
}

static void values(void **state) {
    (void)state;
    const struct input_case cases[] = {
        CASE("{\"b\":null}\n{\"a\":true}\n{\"c\":\"2025-01-02\",\"b\":null}\n",
             "struct<b: null, a: boolean, c: date> [null,null,null] [null,true,null] "
             "[null,null,'2025-01-02']"),
        CASE("{\"a\":12345678901234567890,\"b\":0.1234567890123456789,\"c\":1.234,\"d\":\"1\"}",
             "struct<a: decimal(38,0), b: decimal(38,19), c: double, d: string> "
             "[12345678901234567890,0.1234567890123456789,1.234,'1']"),
        CASE("{\"a\":NaN}\n{\"a\":\"Infinity\"}\n{\"a\":1}",
             "struct<a: double> ['NaN'] ['Infinity'] [1.0]"),
        CASE("{\"\\u00e9\":\"\\ud83d\\ude00\"}", "struct<é: string> ['😀']"),
        CASE("{\"a\":{\"x\":[]}}\n{\"a\":null}\n{\"a\":{\"y\":[[1],null],\"x\":[{\"z\":1.5}]}}",
             "struct<a: struct<x: list<struct<z: double>>, y: list<list<int64>>>> "
             "[{'x':[],'y':null}] [null] [{'x':[{'z':1.5}],'y':[[1],null]}]"),
        CASE("{\"a\":1.50}\n{\"a\":\"x\"}\n{\"a\":true}",
             "struct<a: string> ['1.50'] ['x'] ['true']", .warning = "read as text"),
        CASE("{\"a\":{\"b\":1}}\n{\"a\":{\"b\":[1]}}",
             "!row 2 (line 2), column a.b: here is an array, and elsewhere in the column a plain "
             "value"),
        CASE("{\"a\":1}\n{\"a\":1,\"a\":2}", "!row 2 (line 2): an object has the key 'a' twice"),
        CASE("{\"a\":{\"b\":01}}", "!column a: member b: 01 is not a JSON value"),
        CASE("{\"a\":tru}", "!tru is not a JSON value"),
        CASE("{\"a\":1 2}", "!cannot read the JSON"),
        CASE("{\"a\":,\"b\":1}", "!cannot read the JSON"),
        CASE("{\"a\":\"\\ud83d\"}", "!bad escape"),
        CASE("{\"a\\u0000\":1}", "!NUL"),
    };
    check_input_cases(cases, COUNT_OF(cases));
}

static void types_of_a_table(void **state) {
    (void)state;
    const struct input_case cases[] = {
        CASE("{\"id\":\"7\",\"n\":5.0,\"s\":1.50,\"price\":1.1}\n{\"new\":1}",
             "struct<id: int64, n: int32, s: string, price: decimal(10,2), new: int64> "
             "[7,5,'1.50',1.10,null] [null,null,null,null,1]",
             .table = &input_test_table),
        CASE("{\"at\":null,\"m\":null,\"tags\":null}\n{\"at\":{},\"m\":{},\"tags\":[]}",
             "struct<at: struct<lat: double, name: string>, m: map<string, date>, tags: "
             "list<int64>> [null,null,null] [{'lat':null,'name':null},{},[]]",
             .table = &input_test_table),
        CASE("{\"x\":\"0,5\"}\n{\"x\":1.234}", "struct<x: double> [0.5] [1.234]",
             .table = &input_test_table),
        CASE("{\"m\":{\"k\":null,\"k\":null}}", "!column m: an object has the key 'k' twice",
             .table = &input_test_table),
        CASE("{\"at\":{\"lat\":\"north\"}}", "!row 1 (line 1), column at: member lat: 'north'",
             .table = &input_test_table),
        CASE("{\"s\":[1]}", "!column s: an array is not a value of type string",
             .table = &input_test_table),
        CASE("{\"bin\":1234}", "!column bin: '1234' is not a value of type binary",
             .table = &input_test_table),
        CASE("{\"tags\":1}", "!column tags: '1' is not a value of type list<int64>",
             .table = &input_test_table),
    };
    check_input_cases(cases, COUNT_OF(cases));
}

#define FIRST "{\"m\":{\"k\":null,\"l\":\"2025-01-02\"},\"z\":[{\"y\":\"\\\"}\"}]}"
#define SECOND "{\"id\":2,\"z\":[null,{\"w\":-1.5e3}]}"
#define BUSY_ROWS                                                                                  \
    "struct<m: map<string, date>, z: list<struct<y: string, w: double>>, id: int64> "              \
    "[{'k':null,'l':'2025-01-02'},[{'y':'\\'}','w':null}],null] "                                  \
    "[null,[null,{'y':null,'w':-1500.0}],2]"

static const struct input_case busy[] = {
    CASE(FIRST "\n" SECOND "\n", BUSY_ROWS, .table = &input_test_table),
    CASE("[" FIRST ",\n" SECOND "]", BUSY_ROWS, .table = &input_test_table),
};

static void memory_runs_out(void **state) {
    (void)state;
    check_input_without_memory(&busy[0]);
}

static void damage_is_read_alike_in_blocks(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(busy); i++) check_damaged_input(&busy[i], "\"\\{}[],:\n1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layouts),
        cmocka_unit_test(values),
        cmocka_unit_test(types_of_a_table),
        cmocka_unit_test(memory_runs_out),
        cmocka_unit_test(damage_is_read_alike_in_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
