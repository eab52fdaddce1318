#include "table/properties_file.h"

#include "support/literal.h"

static void reads_javas_syntax(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"a=1\nb:2\r\nc 3\rd", "<a|1><b|2><c|3><d|>"},
        {"  # comment \\\n ! too\n\n  a  =  = 1 ", "<a|= 1 >"},
        {"a=1\nb=2\na=3", "<a|3><b|2>"},
        {"a=one \\\r\n   two\\\\\nb=\\", "<a|one two\\><b|>"},
        {"a\\ b\\=c=\\ x\\:\\q\\t\\n", "<a b=c| x:q\t\n>"},
        {"a=\\u00e9\\uD83D\\uDE00", "<a|é😀>"},
        {"a=\xe9", "<a|é>"},
        {"\xEF\xBB\xBF"
         "a=é",
         "<a|é>"},
        {"a=1\nb=\\u12g4", "!line 2"},
        {"a=\\uD83Dx", "!line 1"},
        {"a=\\u0000", "!line 1"},
        {"a=\\u12", "!line 1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct properties map = {0};
        struct buffer got = {0};
        lochan_error err;
        lochan_status status = properties_parse(&map, bytes_of(cases[i][0]), &err);
        for (size_t j = 0; j < properties_count(&map); j++)
            buffer_printf(&got, "<%s|%s>", properties_at(&map, j).key,
                          properties_at(&map, j).value);
        literal_check(cases[i][0], cases[i][1], status, &err, buffer_text(&got));
        buffer_release(&got);
        properties_release(&map);
    }
}

static void writes_ascii_and_keeps_the_order(void **state) {
    (void)state;
    struct properties map = {0};
    assert_int_equal(properties_set(&map, "gone", "x", NULL), LOCHAN_OK);
    assert_int_equal(properties_set(&map, "a b", " é😀 #!=:\\\t\x01", NULL), LOCHAN_OK);
    assert_int_equal(properties_set(&map, "empty", "", NULL), LOCHAN_OK);
    assert_int_equal(properties_set(&map, "gone", NULL, NULL), LOCHAN_OK);
    struct buffer text = {0};
    properties_format(&map, &text);
    assert_string_equal(buffer_text(&text),
                        "a\\ b=\\ \\u00E9\\uD83D\\uDE00 \\#\\!\\=\\:\\\\\\t\\u0001\nempty=\n");
    buffer_release(&text);
    properties_release(&map);
}

/* Each is from a table that Spark wrote. */
static void computes_hudis_checksum(void **state) {
    (void)state;
    static const struct {
        const char *database, *table;
        uint32_t checksum;
    } cases[] = {{"default", "v8_trips_8i3u1d", 1197752875},
                 {"default", "v8_empty", 640695144},
                 {NULL, "v8_trips_8i3u1d_metadata", 380169000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct properties map = {0};
        assert_int_equal(properties_set(&map, "hoodie.database.name", cases[i].database, NULL), 0);
        assert_int_equal(properties_set(&map, "hoodie.table.name", cases[i].table, NULL), 0);
        assert_int_equal(properties_checksum(&map), cases[i].checksum);
        properties_release(&map);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_javas_syntax),
        cmocka_unit_test(writes_ascii_and_keeps_the_order),
        cmocka_unit_test(computes_hudis_checksum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
