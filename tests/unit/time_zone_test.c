#include "base/time_zone.h"

#include <stdlib.h>
#include <time.h>

#include "support/literal.h"

static const struct time_zone *open_zone(const char *name, struct arena *arena) {
    const struct time_zone *zone;
    lochan_error err;
    if (time_zone_open(name, arena, &zone, &err)) fail_msg("%s", err.message);
    return zone;
}

/* From 1850 to 2150, so well past the last transition that any file lists. */
static void agrees_with_the_c_library(void **state) {
    (void)state;
    static const char *const names[] = {
        "America/Los_Angeles", "Europe/Dublin",  "Australia/Lord_Howe", "Asia/Shanghai",
        "America/Nuuk",        "Asia/Jerusalem", "Africa/Casablanca",   "Pacific/Chatham",
        "America/Santiago",    "Etc/GMT+5",
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct time_zone *zone = open_zone(names[i], &arena);
        assert_int_equal(setenv("TZ", names[i], 1), 0);
        tzset();
        const time_t year_2044 = 2335219200, hour = 3600, year = 8784 * hour;
        for (time_t at = -3786825600; at < 5680281600;) {
            struct tm local;
            assert_non_null(localtime_r(&at, &local));
            if (time_zone_offset(zone, at) != local.tm_gmtoff)
                fail_msg("%s at %lld", names[i], (long long)at);
            at += at > year_2044 - year && at < year_2044 + year ? hour / 2 : 401 * hour;
        }
    }
    arena_release(&arena);
}

static void reads_fixed_offsets(void **state) {
    (void)state;
    static const struct {
        const char *name;
        int32_t offset;
    } cases[] = {
        {"UTC", 0},           {"Z", 0},       {"GMT", 0}, {"+08:00", 28800}, {"GMT+8:00", 28800},
        {"UTC-0530", -19800}, {"-08", -28800}};
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(time_zone_offset(open_zone(cases[i].name, &arena), 0), cases[i].offset);
    arena_release(&arena);
}

static void refuses_other_names(void **state) {
    (void)state;
    static const char *const names[] = {"",     "Mars/Olympus", "+25:00", "+08:61",
                                        "+8:0", "Europe",       "UTC/x",  "Europe/../UTC",
                                        "/UTC", "leapseconds"};
    struct arena arena = {0};
    const struct time_zone *zone;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (time_zone_open(names[i], &arena, &zone, NULL) != LOCHAN_USAGE) fail_msg("%s", names[i]);
    arena_release(&arena);
}

static void resolves_gaps_and_overlaps_as_java_does(void **state) {
    (void)state;
    const int64_t hour = 3600, march_9 = 1741478400, november_2 = 1762041600; /* of 2025 */
    const int64_t cases[][2] = {
        {march_9 + hour, march_9 + 9 * hour},
        {march_9 + 2 * hour + 60, march_9 + 10 * hour + 60},
        {march_9 + 3 * hour, march_9 + 10 * hour},
        {november_2 + hour + 60, november_2 + 8 * hour + 60},
        {november_2 + 2 * hour, november_2 + 10 * hour},
    };
    struct arena arena = {0};
    const struct time_zone *zone = open_zone("America/Los_Angeles", &arena);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(time_zone_to_instant(zone, cases[i][0]), cases[i][1]);
    arena_release(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_c_library),
        cmocka_unit_test(reads_fixed_offsets),
        cmocka_unit_test(refuses_other_names),
        cmocka_unit_test(resolves_gaps_and_overlaps_as_java_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
