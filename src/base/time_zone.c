#include "base/time_zone.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/cursor.h"
#include "base/system.h"

enum {
    HOUR = 3600,
    DAY = 24 * HOUR,
    MAX_FIXED_OFFSET = 18 * HOUR,
    MAX_FILE_BYTES = 1 << 20,
    TYPE_RECORD_BYTES = 6,
};

/* Beyond this many seconds from 1970, the arithmetic of yearly rules could overflow. */
#define MAX_RULED_INSTANT ((int64_t)1 << 60)

struct transition {
    int64_t instant;
    int32_t offset; /* from then on */
};

/* When in each year the clocks change. */
struct yearly_change {
    enum { ON_WEEKDAY, ON_DAY_OF_YEAR, ON_DAY_OF_COMMON_YEAR } kind;
    int month, week, day;
    int32_t local_seconds;
};

struct time_zone {
    int32_t first_offset;
    const struct transition *transitions;
    size_t transition_count;
    /* What holds after the last transition. */
    int32_t standard_offset, summer_offset;
    struct yearly_change summer_begins, summer_ends;
};

/* ---- Offsets and POSIX rules ---- */

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

static bool skip(const char **at, char expected) {
    if (**at != expected) return false;
    ++*at;
    return true;
}

static bool read_number(const char **at, int max_digits, int *out) {
    const char *begin = *at;
    for (*out = 0; is_digit(**at) && *at - begin < max_digits; ++*at) *out = *out * 10 + **at - '0';
    return *at > begin;
}

static bool parse_fixed_offset(const char *at, int32_t *out) {
    *out = 0;
    if (!strcmp(at, "Z")) return true;
    if (!strncmp(at, "UTC", 3) || !strncmp(at, "GMT", 3)) {
        at += 3;
        if (!*at) return true;
    }
    int sign = skip(&at, '-') ? -1 : skip(&at, '+'), hours, minutes = 0;
    if (!sign || !read_number(&at, 2, &hours)) return false;
    if (*at) {
        skip(&at, ':');
        if (strlen(at) != 2 || !read_number(&at, 2, &minutes)) return false;
    }
    *out = sign * (hours * HOUR + minutes * 60);
    return !*at && minutes < 60 && abs(*out) <= MAX_FIXED_OFFSET;
}

static bool skip_abbreviation(const char **at) {
    const char *begin = *at;
    if (skip(at, '<')) {
        *at += strcspn(*at, ">");
        return skip(at, '>');
    }
    while (is_letter(**at)) ++*at;
    return *at > begin;
}

static bool read_duration(const char **at, int32_t *out) {
    int sign = skip(at, '-') ? -1 : 1, hours, minutes = 0, seconds = 0;
    skip(at, '+');
    if (!read_number(at, 3, &hours)) return false;
    if (skip(at, ':') && !read_number(at, 2, &minutes)) return false;
    if (skip(at, ':') && !read_number(at, 2, &seconds)) return false;
    *out = sign * (hours * HOUR + minutes * 60 + seconds);
    return true;
}

static bool read_change(const char **at, struct yearly_change *out) {
    *out = (struct yearly_change){.local_seconds = 2 * HOUR};
    if (!skip(at, ',')) return false;
    if (skip(at, 'M')) {
        if (!read_number(at, 2, &out->month) || !skip(at, '.') || !read_number(at, 1, &out->week) ||
            !skip(at, '.') || !read_number(at, 1, &out->day))
            return false;
        if (out->month < 1 || out->month > 12 || out->week < 1 || out->week > 5) return false;
    } else {
        out->kind = skip(at, 'J') ? ON_DAY_OF_COMMON_YEAR : ON_DAY_OF_YEAR;
        if (!read_number(at, 3, &out->day)) return false;
    }
    return !skip(at, '/') || read_duration(at, &out->local_seconds);
}

/* Such as "CET-1CEST,M3.5.0,M10.5.0/3". POSIX counts offsets westward. */
static bool parse_rule(const char *at, struct time_zone *zone) {
    int32_t west;
    if (!skip_abbreviation(&at) || !read_duration(&at, &west)) return false;
    zone->standard_offset = zone->summer_offset = -west;
    if (!*at) return true;
    if (!skip_abbreviation(&at)) return false;
    west -= HOUR;
    if (*at != ',' && !read_duration(&at, &west)) return false;
    zone->summer_offset = -west;
    return read_change(&at, &zone->summer_begins) && read_change(&at, &zone->summer_ends) && !*at;
}

static int64_t day_of_change(const struct yearly_change *change, int64_t year) {
    int64_t new_year = calendar_to_days((struct civil_date){year, 1, 1});
    if (change->kind == ON_DAY_OF_YEAR) return new_year + change->day;
    if (change->kind == ON_DAY_OF_COMMON_YEAR) {
        bool after_leap_day =
            change->day >= 60 && calendar_is_valid((struct civil_date){year, 2, 29});
        return new_year + change->day - 1 + after_leap_day;
    }
    const int thursday = 4; /* 1970-01-01 */
    int64_t first = calendar_to_days((struct civil_date){year, change->month, 1});
    int64_t day = first + floor_remainder(change->day - (first + thursday), 7) +
                  7 * (int64_t)(change->week - 1);
    return calendar_from_days(day).month == change->month ? day : day - 7;
}

static int32_t ruled_offset(const struct time_zone *zone, int64_t instant) {
    if (zone->summer_offset == zone->standard_offset || instant > MAX_RULED_INSTANT ||
        instant < -MAX_RULED_INSTANT)
        return zone->standard_offset;
    int64_t year = calendar_from_days(floor_divide(instant + zone->standard_offset, DAY)).year;
    int64_t begins = day_of_change(&zone->summer_begins, year) * DAY +
                     zone->summer_begins.local_seconds - zone->standard_offset;
    int64_t ends = day_of_change(&zone->summer_ends, year) * DAY + zone->summer_ends.local_seconds -
                   zone->summer_offset;
    bool summer =
        begins < ends ? instant >= begins && instant < ends : instant >= begins || instant < ends;
    return summer ? zone->summer_offset : zone->standard_offset;
}

/* ---- TZif files (RFC 8536) ---- */

struct tzif_block {
    struct bytes times, type_numbers, types;
};

static struct tzif_block read_block(struct cursor *file, uint64_t time_bytes) {
    if (!bytes_is(cursor_take(file, 4), "TZif") || cursor_byte(file) < '2') file->failed = true;
    cursor_take(file, 15);
    uint64_t flag_count = cursor_be32(file);
    flag_count += cursor_be32(file);
    uint64_t leap_count = cursor_be32(file), time_count = cursor_be32(file);
    uint64_t type_count = cursor_be32(file), name_bytes = cursor_be32(file);
    struct tzif_block block;
    block.times = cursor_take(file, time_count * time_bytes);
    block.type_numbers = cursor_take(file, time_count);
    block.types = cursor_take(file, type_count * TYPE_RECORD_BYTES);
    cursor_take(file, name_bytes + leap_count * (time_bytes + 4) + flag_count);
    return block;
}

static bool type_offset(const struct tzif_block *block, size_t type, int32_t *out) {
    if (type >= block->types.size / TYPE_RECORD_BYTES) return false;
    *out = (int32_t)load_be32(block->types.data + type * TYPE_RECORD_BYTES);
    return *out > -DAY && *out < DAY;
}

static lochan_status parse_tzif(struct bytes content, struct arena *arena, struct time_zone *zone,
                                lochan_error *err) {
    struct cursor file = cursor_over(content);
    read_block(&file, 4); /* the same data, for readers of 32-bit times */
    struct tzif_block block = read_block(&file, 8);
    bool valid = cursor_byte(&file) == '\n' && type_offset(&block, 0, &zone->first_offset);

    zone->transition_count = block.type_numbers.size;
    struct transition *transitions =
        arena_alloc(arena, zone->transition_count, sizeof *transitions);
    char *rule = arena_text(arena, cursor_take(&file, file.left));
    if (!transitions || !rule) return error_no_memory(err);
    zone->transitions = transitions;
    zone->standard_offset = zone->summer_offset = zone->first_offset;
    for (size_t i = 0; valid && i < zone->transition_count; i++) {
        transitions[i].instant = (int64_t)__builtin_bswap64(load_le64(block.times.data + 8 * i));
        valid = type_offset(&block, block.type_numbers.data[i], &transitions[i].offset);
        zone->standard_offset = zone->summer_offset = transitions[i].offset;
    }
    rule[strcspn(rule, "\n")] = '\0';
    if (valid && (!*rule || parse_rule(rule, zone))) return LOCHAN_OK;
    return error_set(err, LOCHAN_USAGE, "not a TZif file");
}

static lochan_status read_zone_file(const char *path, struct arena *arena, struct bytes *out,
                                    lochan_error *err) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return error_system(err, errno == ENOTDIR ? ENOENT : errno, "%s", path);
    struct stat about;
    lochan_status status;
    if (fstat(descriptor, &about) || !S_ISREG(about.st_mode) || about.st_size > MAX_FILE_BYTES) {
        status = error_set(err, LOCHAN_NOT_FOUND, "%s is not a zone's file", path);
    } else {
        uint8_t *content = arena_alloc(arena, (size_t)about.st_size, 1);
        *out = (struct bytes){content, (size_t)about.st_size};
        status = content ? system_read_at(descriptor, path, 0, content, out->size, err)
                         : error_no_memory(err);
    }
    close(descriptor);
    return status;
}

/* Has no dots, so it cannot lead out of the zones' folder. */
static bool is_zone_name(const char *name) {
    for (const char *at = name; *at; at++)
        if (!is_letter(*at) && !is_digit(*at) && !strchr("/_+-", *at)) return false;
    return is_letter(*name);
}

static lochan_status load_named_zone(const char *name, struct arena *arena, struct time_zone *zone,
                                     lochan_error *err) {
    const char *folder = getenv("TZDIR");
    if (!folder || !*folder) folder = "/usr/share/zoneinfo";
    const char *path = arena_printf(arena, "%s/%s", folder, name);
    if (!path) return error_no_memory(err);
    struct bytes content = {0};
    lochan_status status =
        is_zone_name(name) ? read_zone_file(path, arena, &content, err) : LOCHAN_NOT_FOUND;
    if (status == LOCHAN_NOT_FOUND)
        return error_set(err, LOCHAN_USAGE,
                         "unknown time zone '%s': give UTC, an offset such as +08:00, or a name "
                         "under %s such as Europe/Paris",
                         name, folder);
    TRY(status);
    return error_wrap(err, parse_tzif(content, arena, zone, err), "time zone %s", path);
}

lochan_status time_zone_open(const char *name, struct arena *arena, const struct time_zone **out,
                             lochan_error *err) {
    struct time_zone *zone = arena_alloc(arena, 1, sizeof *zone);
    if (!zone) return error_no_memory(err);
    if (parse_fixed_offset(name, &zone->standard_offset))
        zone->summer_offset = zone->standard_offset;
    else
        TRY(load_named_zone(name, arena, zone, err));
    *out = zone;
    return LOCHAN_OK;
}

int32_t time_zone_offset(const struct time_zone *zone, int64_t instant) {
    if (!zone) return 0;
    size_t passed = 0, end = zone->transition_count;
    while (passed < end) {
        size_t middle = passed + (end - passed) / 2;
        if (zone->transitions[middle].instant <= instant)
            passed = middle + 1;
        else
            end = middle;
    }
    if (passed == zone->transition_count) return ruled_offset(zone, instant);
    return passed ? zone->transitions[passed - 1].offset : zone->first_offset;
}

int64_t time_zone_to_instant(const struct time_zone *zone, int64_t local) {
    if (local > MAX_RULED_INSTANT || local < -MAX_RULED_INSTANT) return local;
    int32_t before = time_zone_offset(zone, local - DAY);
    int32_t after = time_zone_offset(zone, local + DAY);
    bool only_after = time_zone_offset(zone, local - before) != before &&
                      time_zone_offset(zone, local - after) == after;
    return local - (only_after ? after : before);
}
