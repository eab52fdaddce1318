/* A time without an offset is a reading of the timeline's own clocks, and so needs no zone. One
 * with an offset does, and the zone of this machine says nothing about another writer's. */
#include "scan/query_time.h"

#include "base/calendar.h"
#include "column/value_text.h"
#include "table/instant_time.h"

enum { DATE_DIGITS = 8, SECOND_DIGITS = 14, INSTANT_DIGITS = 17 };

/* Milliseconds since 1970 of the years 0 and 10000. */
#define FIRST_MS (-62167219200000)
#define END_MS 253402300800000

static lochan_status add_zone_offset(const struct table *table, const char *flag,
                                     struct arena *arena, int64_t *milliseconds,
                                     lochan_error *err) {
    const char *name = table->layout.timeline_zone;
    const struct time_zone *zone;
    if (!name)
        return error_set(err, LOCHAN_REFUSED,
                         "%s has an offset, but the table's timeline is in its writer's local "
                         "time: name that zone with --timeline-zone, or give the time as that "
                         "writer's clock showed it, without an offset",
                         flag);
    TRY(time_zone_open(name, arena, &zone, err));
    *milliseconds += (int64_t)time_zone_offset(zone, floor_divide(*milliseconds, 1000)) * 1000;
    return LOCHAN_OK;
}

static bool is_instant(const char *text) {
    size_t count = strlen(text);
    return strspn(text, "0123456789") == count &&
           (count == DATE_DIGITS || count == SECOND_DIGITS || count == INSTANT_DIGITS);
}

lochan_status query_time_parse(const struct table *table, const char *flag, const char *text,
                               struct arena *arena, const char **out, lochan_error *err) {
    *out = NULL;
    if (!text) return LOCHAN_OK;
    char *digits = arena_alloc(arena, INSTANT_TEXT_BYTES, 1);
    if (!digits) return error_no_memory(err);
    *out = digits;
    if (is_instant(text)) {
        memset(digits, '0', INSTANT_DIGITS);
        for (size_t i = 0; text[i]; i++) digits[i] = text[i];
        return LOCHAN_OK;
    }
    int128 nanoseconds;
    bool has_offset;
    if (!parse_instant(bytes_of(text), &nanoseconds, &has_offset))
        return error_set(err, LOCHAN_USAGE,
                         "%s takes an instant such as 20250706103000250 or a time such as "
                         "2025-07-06T10:30:00Z, not '%s'",
                         flag, text);
    int128 whole = nanoseconds / 1000000 - (nanoseconds % 1000000 < 0);
    int64_t milliseconds = (int64_t)MAX(FIRST_MS, MIN(whole, END_MS));
    if (has_offset) TRY(add_zone_offset(table, flag, arena, &milliseconds, err));
    instant_time_format(MAX(FIRST_MS, MIN(milliseconds, END_MS - 1)), digits);
    return LOCHAN_OK;
}
