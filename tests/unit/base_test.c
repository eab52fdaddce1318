#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#include "base/base64.h"
#include "base/calendar.h"
#include "base/cursor.h"
#include "base/depot.h"
#include "base/name_set.h"
#include "base/pool.h"
#include "base/utf8.h"

static void check_digits(int64_t value) {
    char expected[32];
    struct buffer text = {0};
    (void)snprintf(expected, sizeof expected, "%" PRId64, value);
    buffer_append_decimal_digits(&text, value);
    assert_string_equal(buffer_text(&text), expected);
    buffer_clear(&text);
    buffer_append_zigzag(&text, value);
    struct cursor cursor = cursor_over(buffer_bytes(&text));
    assert_true(cursor_zigzag(&cursor) == value && !cursor.failed && cursor.left == 0);
    buffer_release(&text);
}

static void integers_are_spelled_as_printf_spells_them(void **state) {
    (void)state;
    check_digits(INT64_MIN);
    check_digits(INT64_MAX);
    for (int64_t value = 0; value < 10000; value++) check_digits(value * 10001);
    for (int64_t power = 1; power <= INT64_MAX / 10; power *= 10)
        for (int64_t near = -2; near <= 2; near++) {
            check_digits(power * 10 + near);
            check_digits(near - power);
        }
}

static void the_calendar_agrees_with_the_c_library(void **state) {
    (void)state;
    for (int64_t days = -800000; days<3000000; days += days> - 1000 && days < 50000 ? 1 : 97) {
        time_t seconds = days * 86400;
        struct tm parts;
        assert_non_null(gmtime_r(&seconds, &parts));
        struct civil_date date = calendar_from_days(days);
        assert_true(date.year == parts.tm_year + 1900 && date.month == parts.tm_mon + 1 &&
                    date.day == parts.tm_mday);
        assert_true(calendar_is_valid(date) && calendar_to_days(date) == days);
    }
    assert_false(calendar_is_valid((struct civil_date){1900, 2, 29}));
}

static void malformed_utf8_is_found_at_any_offset(void **state) {
    (void)state;
    static const struct {
        const char *text;
        bool valid;
    } cases[] = {
        {"é", true},
        {"😀", true},
        {"\xef\xbf\xbf", true},
        {"\x80", false},
        {"\xc0\xaf", false},
        {"\xe2\x82", false},
        {"\xed\xa0\x80", false},
        {"\xf4\x90\x80\x80", false},
        {"\xff", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (size_t offset = 0; offset <= 80; offset++) {
            struct buffer text = {0};
            buffer_fill(&text, 'a', offset);
            buffer_append_text(&text, cases[i].text);
            buffer_fill(&text, 'a', 80 - offset);
            assert_int_equal(utf8_is_valid(buffer_bytes(&text)), cases[i].valid);
            buffer_release(&text);
        }
}

static void messages_hold_no_control_characters(void **state) {
    (void)state;
    lochan_error err;
    error_store(&err, LOCHAN_REFUSED, "%s", "é\x1b[2J\xff");
    assert_int_equal(error_wrap(&err, LOCHAN_IO, "reading %s", "a\nb"), LOCHAN_IO);
    assert_string_equal(err.message, "reading a\\x0ab: é\\x1b[2J\\xff");
}

static void base64_follows_its_standard(void **state) {
    (void)state;
    static const char *const encoded[] = {"",         "Zg==",     "Zm8=",    "Zm9v",
                                          "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    static const char *const malformed[] = {"Zg", "Z===", "Zg==Zg==", "Zm 9"};
    struct buffer out = {0};
    for (size_t size = 0; size < COUNT_OF(encoded); size++) {
        struct bytes raw = {(const uint8_t *)"foobar", size};
        base64_encode(raw, &out);
        assert_string_equal(buffer_text(&out), encoded[size]);
        buffer_clear(&out);
        assert_true(base64_decode(bytes_of(encoded[size]), &out) &&
                    bytes_equal(buffer_bytes(&out), raw));
        buffer_clear(&out);
    }
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_false(base64_decode(bytes_of(malformed[i]), &out));
    buffer_release(&out);
}

static void names_keep_their_numbers(void **state) {
    (void)state;
    struct name_set set = {0};
    for (uint32_t i = 0; i < 3000; i++) {
        uint32_t name = i % 1000, number;
        assert_int_equal(
            name_set_add(&set, (struct bytes){(const uint8_t *)&name, sizeof name}, &number, NULL),
            LOCHAN_OK);
        assert_int_equal(number, name);
    }
    assert_int_equal(name_set_find(&set, bytes_of("absent")), NAME_ABSENT);
    name_set_release(&set);
}

static void a_depot_hands_back_what_fits_its_room(void **state) {
    (void)state;
    struct depot *depot = depot_open(150000), *held = depot_hold(depot);
    struct buffer first = {0}, second = {0};
    depot_reserve(depot, &first, 100000);
    depot_reserve(depot, &second, 100000);
    const uint8_t *kept = first.data;
    depot_put(depot, &first);
    depot_put(depot, &second);
    buffer_append_text(&first, "head");
    depot_reserve(depot, &first, 99000);
    assert_ptr_equal(first.data, kept);
    assert_true(first.capacity >= 99004);
    assert_string_equal(buffer_text(&first), "head");
    depot_close(depot);
    depot_put(held, &first);
    depot_let_go(held);
}

struct nested_loops {
    struct pool *pool;
    atomic_size_t sum;
    size_t first_failing;
};

static lochan_status add_index(void *argument, size_t index, lochan_error *err) {
    (void)err;
    ((struct nested_loops *)argument)->sum += index;
    return LOCHAN_OK;
}

static lochan_status run_inner_loop(void *argument, size_t index, lochan_error *err) {
    struct nested_loops *loops = argument;
    TRY(pool_run(loops->pool, 100, add_index, loops, err));
    return index < loops->first_failing ? LOCHAN_OK : error_set(err, LOCHAN_IO, "item %zu", index);
}

static void nested_loops_run_each_item_once_and_report_the_first_failure(void **state) {
    (void)state;
    for (size_t threads = 1; threads <= 8; threads++) {
        struct nested_loops loops = {.first_failing = 17};
        lochan_error err;
        assert_int_equal(pool_open(threads, &loops.pool, NULL), LOCHAN_OK);
        assert_int_equal(pool_run(loops.pool, 17, run_inner_loop, &loops, &err), LOCHAN_OK);
        assert_int_equal(loops.sum, 17 * 4950);
        assert_int_equal(pool_run(loops.pool, 200, run_inner_loop, &loops, &err), LOCHAN_IO);
        assert_string_equal(err.message, "item 17");
        pool_close(loops.pool);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_spelled_as_printf_spells_them),
        cmocka_unit_test(the_calendar_agrees_with_the_c_library),
        cmocka_unit_test(malformed_utf8_is_found_at_any_offset),
        cmocka_unit_test(messages_hold_no_control_characters),
        cmocka_unit_test(base64_follows_its_standard),
        cmocka_unit_test(names_keep_their_numbers),
        cmocka_unit_test(a_depot_hands_back_what_fits_its_room),
        cmocka_unit_test(nested_loops_run_each_item_once_and_report_the_first_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
