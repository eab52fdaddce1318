/* CSV: records, delimiters, headers and encodings. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "support/text_input.h"

#define TWO_ROWS "struct<a: int64, b: string> [1,'x'] [2,'y']"

static void records_and_quotes(void **state) {
    (void)state;
    const struct input_case cases[] = {
        CASE("", "struct<>"),
        CASE("\n\r\n", "struct<>"),
        CASE("a,b", "struct<a: null, b: null>"),
        CASE("a,b\n1,x\n2,y", TWO_ROWS),
        CASE("a,b\r\n1,x\r\n2,y\r\n", TWO_ROWS),
        CASE("a,b\r1,x\r2,y\r", TWO_ROWS),
        CASE("a,b\r\r\n1,x\r\r\n2,y\r\r\n", TWO_ROWS),
        CASE("\n\na,b\n\n1,x\n  \n2,y\n\n", TWO_ROWS),
        CASE("a,b\n1,x\n,\n2,y\n,,\n", TWO_ROWS, .warning = "skipped 2 rows"),
        CASE("\"a\",\"b\"\n\"1\",\"x\"\n\"2\", \"y\" \n", TWO_ROWS),
        CASE(" a , b \n 1 ,x\n2,y\n", TWO_ROWS),
        CASE("a, b\n1,\"x\"\n2,  y \n", TWO_ROWS),
        CASE("\"a\",\"b\"\n1, x\n", "struct<a: int64, b: string> [1,' x']"),
        CASE("a,b\n1, x\n", "struct<a: int64, b: string> [1,' x']"),
        CASE("a,b,\n1,x,\n2,y,\n", TWO_ROWS),
        CASE("a,b\n1,x,\n2,y,\n", TWO_ROWS),
        CASE("a,b,,\n1,x\n2,y\n", TWO_ROWS),
        CASE("a,b\n1,\n2,\"\"\n3, \n", "struct<a: int64, b: string> [1,null] [2,''] [3,' ']"),
        CASE("a,b\n1,\"x\r\ny\"\n2,\"\"\"q\"\",\n\"\n",
             "struct<a: int64, b: string> [1,'x\\r\\ny'] [2,'\\'q\\',\\n']"),
        CASE("a,b\n1,5\" disk\n2,\"y\n\"\n",
             "struct<a: int64, b: string> [1,'5\\' disk'] [2,'y\\n']"),
        CASE("a,b\n1,NULL\n2,\"NULL\"\n", "struct<a: int64, b: string> [1,null] [2,'NULL']",
             .options.null_text = "NULL"),
    };
    check_input_cases(cases, COUNT_OF(cases));
}

static void broken_records(void **state) {
    (void)state;
    const struct input_case cases[] = {
        CASE("a,b\n1,\"x\ny\"\n\n2\n3,z\n",
             "!row 2 (line 5): the row has 1 field and the header has 2"),
        CASE("a,b\n1,2,3\n4,5,6\n", "!row 1 (line 2): the row has 3 fields"),
        CASE("a,b,c\n1,x,\n2,Doe, Jo,\n3,y,\n", "!row 2 (line 3): the row has 4 fields"),
        CASE("a,b,c,\n1,x,y,\n2,x,\n3,x,y,\n",
             "!row 2 (line 3): the row has 3 fields and the other rows"),
        CASE("a,b\n1,x\n2,\"y\n3,z\n", "!row 2 (line 3), column b: a quote is never closed"),
        CASE("a,b\n1,\"x\"y\n", "!row 1 (line 2), column b: text follows the closing quote"),
        CASE("\"a,b\n1,2\n", "!the header: a quote is never closed"),
        CASE("a,b,a\n1,2,3\n", "!two columns are named 'a'"),
        CASE(",a,b\n0,1,2\n", "!column 1 has no name"),
        CASE("a,b\n1,x\na,b\n2,y\n", "!row 2 (line 3): the row repeats the header"),
        CASE("a,b\na,b\n", "struct<a: string, b: string> ['a','b']", .options.header_line = 1),
    };
    check_input_cases(cases, COUNT_OF(cases));
}

static void delimiters(void **state) {
    (void)state;
    const struct input_case cases[] = {
        CASE("a;b\n1;x\n2;y\n", TWO_ROWS),
        CASE("a\tb\n1\tx\n2\ty\n", TWO_ROWS),
        CASE("a|b\n1|x\n2|y\n", TWO_ROWS),
        CASE("sep=:\r\na:b\r\n1:x\r\n2:y\r\n", TWO_ROWS),
        CASE("a b\n1 \"x\"\n2 y\n", TWO_ROWS, .options.delimiter = ' '),
        CASE("sep=;\na;b\n1\n", "!row 1 (line 3)"),
        CASE("a;b\n1,5;2,5\n", "struct<a: double, b: double> [1.5,2.5]"),
        CASE("a,b\n1,x;y|z\n", "struct<a: int64, b: string> [1,'x;y|z']"),
        CASE("a;b, net\nx;1,5\n", "!the delimiter could be ',' or ';'; give --delimiter"),
        CASE("a;b, net\nx;1,5\n", "struct<a: string, b, net: double> ['x',1.5]",
             .options.delimiter = ';'),
    };
    check_input_cases(cases, COUNT_OF(cases));
}

static void titles(void **state) {
    (void)state;
    const struct input_case cases[] = {
        CASE("Orders\n\na,b\n1,x\n2,y\n", TWO_ROWS, .warning = "line 3 is taken as the header"),
        CASE("Orders;\na;b\n1;x\n2;y\n", TWO_ROWS, .warning = "line 2"),
        CASE("Orders, July\na;b\n1;x\n2;y\n", TWO_ROWS, .warning = "line 2"),
        CASE("Orders\nMade,today\n\na,b,c\n1,2,3\n", "struct<a: int64, b: int64, c: int64> [1,2,3]",
             .warning = "line 4"),
        CASE("Made,today\na,b,c\n1,2,3\n", "!--header-line"),
        CASE("Made,\"today\na,b\n1,x\n2,y\n", TWO_ROWS, .options.header_line = 2),
        CASE("a,b\n1,x\n", "!--header-line 5 names no line", .options.header_line = 5),
        CASE("a,b\n\n1,x\n", "!--header-line 2 names no line", .options.header_line = 2),
        CASE("name\nDoe, Jo\nRoe, Al\n", "!the header could be line 1 or line 2"),
        CASE("price\n1,5\n2,5\n", "!the header could be line 1 or line 2"),
        CASE("Orders\ns,z\np,q\n", "!the header could be line 1 or line 2"),
        CASE("Orders\ns,bin\np,AA==\n", "struct<s: string, bin: binary> ['p','AA==']",
             .table = &input_test_table, .warning = "line 2"),
        CASE("1,x\n2,y\n", "!line 1 looks like values"),
        CASE("land,2024\nDE,1\n", "struct<land: string, 2024: int64> ['DE',1]",
             .options.header_line = 1),
    };
    check_input_cases(cases, COUNT_OF(cases));
}

static void single_columns(void **state) {
    (void)state;
    const struct input_case cases[] = {
        CASE("a\n1\n\n2\n\n", "struct<a: int64> [1] [null] [2] [null]",
             .warning = "a blank line is a row"),
        CASE("a\n1\n\n-\n", "struct<a: int64> [1] [null]", .options.null_text = "-"),
        CASE("id\n1\n\n2\n\n", "struct<id: int64> [1] [2]", .table = &input_test_table),
        CASE("a\n\"\"\n \n", "struct<a: string> [''] [' ']"),
        CASE("a\nx\ny;z\nw\nv\n", "struct<a: string> ['x'] ['y;z'] ['w'] ['v']"),
        CASE("s\nx|y\nz|w\n", "struct<s: string> ['x|y'] ['z|w']", .table = &input_test_table),
        CASE("a\nx\ny,z\nw\nv\n", "!row 2 (line 3): the row has 2 fields"),
        CASE("price\n1,5\n2,5\n", "struct<price: double> [1.5] [2.5]", .options.delimiter = ';'),
    };
    check_input_cases(cases, COUNT_OF(cases));
}

static void encodings(void **state) {
    (void)state;
    const struct input_case cases[] = {
        CASE("\xef\xbb\xbf", "struct<>"),
        CASE("\xef\xbb\xbf\"a\",b\n1,x\n2,y\n", TWO_ROWS),
        CASE("\xff\xfe"
             "a\0\n\0\x3d\xd8\x00\xde",
             "struct<a: string> ['😀']", .size = 10),
        CASE("\0a\0\n\xd8\x3d\xde\x00", "struct<a: string> ['😀']", .size = 8),
        CASE("\x0a\x4e\n\0\xe9\0", "struct<上: string> ['é']", .size = 6,
             .options.encoding = "UTF-16LE"),
        CASE("a\0\n\0\x3d\xd8\n\0", "!row 1 (line 2), column a", .size = 8),
        CASE("a\0\n\0x", "!row 1 (line 2), column a", .size = 5),
        CASE("ab\n\0x\n", "struct<ab: string> ['\\u0000x']", .size = 6),
        CASE("a,b\n1,x\n2,caf\xe9\n", "!row 2 (line 3), column b: 'caf\\xe9' is not valid UTF-8; "
                                      "name the file's encoding, such as --encoding"),
        CASE("caf\xe9,b\n", "!--encoding"),
        CASE("a\n\x80\xe9\n", "struct<a: string> ['€é']", .options.encoding = "windows-1252"),
        CASE("a\n\xe9\n", "struct<a: string> ['é']", .options.encoding = "latin1"),
        CASE("PK\x03\x04....", "!ZIP archive"),
        CASE("PAR1,PAR2\n1,2\n", "struct<PAR1: int64, PAR2: int64> [1,2]"),
    };
    check_input_cases(cases, COUNT_OF(cases));
}

static const struct input_case busy = CASE(
    "ID;s;tags;new\r\n1;\"a;\"\"\r\nb\";[1,2];1,5\r\n\r\n2;;;\"2\"\r\n3;c\"d;[];\n",
    "struct<ID: int64, s: string, tags: list<int64>, new: double> [1,'a;\\'\\r\\nb',[1,2],1.5] "
    "[2,null,null,2.0] [3,'c\\'d',[],null]",
    .table = &input_test_table);

static void memory_runs_out(void **state) {
    (void)state;
    check_input_without_memory(&busy);
}

static void damage_is_read_alike_in_blocks(void **state) {
    (void)state;
    check_damaged_input(&busy, "\";,\r\n []\xff");
}

static void a_file_that_changes_between_passes_fails(void **state) {
    (void)state;
    char path[] = "/tmp/lochan-input-XXXXXX";
    int descriptor = mkstemp(path);
    assert_int_equal(write(descriptor, "a\n1\n", 4), 4);
    struct context context = CONTEXT_INIT;
    struct input_options options = {0};
    struct row_source *source;
    assert_int_equal(
        input_open_files(&context, (const char *[]){path}, 1, &options, NULL, &source, NULL),
        LOCHAN_OK);
    assert_int_equal(write(descriptor, "2\n", 2), 2);
    struct row_part *part;
    lochan_error error;
    assert_int_equal(source->claim(source, &part, &error), LOCHAN_IO);
    assert_non_null(strstr(error.message, "changed while it was being read"));
    row_source_close(source);
    close(descriptor);
    unlink(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_and_quotes),
        cmocka_unit_test(broken_records),
        cmocka_unit_test(delimiters),
        cmocka_unit_test(titles),
        cmocka_unit_test(single_columns),
        cmocka_unit_test(encodings),
        cmocka_unit_test(a_file_that_changes_between_passes_fails),
        cmocka_unit_test(memory_runs_out),
        cmocka_unit_test(damage_is_read_alike_in_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
