/* Joda-Time's patterns, such as yyyy-MM-dd'T'HH:mm:ss.SSSZ, with the letters y, Y, M, d, D, H, h,
 * a, m, s, S and Z. Names of months are English. */
#ifndef LOCHAN_TABLE_DATE_PATTERN_H
#define LOCHAN_TABLE_DATE_PATTERN_H

#include "base/arena.h"
#include "base/buffer.h"

struct date_pattern {
    const struct date_token *tokens;
    size_t count;
};

/* A reading of a clock. */
struct clock_time {
    int64_t local_ms; /* since its own 1970 */
    int32_t offset;   /* seconds ahead of UTC */
    bool has_offset;
};

/* Another letter is LOCHAN_UNSUPPORTED, and so is a year of two digits in a pattern for parsing,
 * whose century would depend on today's date. */
lochan_status date_pattern_compile(struct bytes text, bool for_parsing, struct arena *arena,
                                   struct date_pattern *out, lochan_error *err);

/* The year must lie between 0 and 9999. */
void date_pattern_format(struct date_pattern pattern, struct clock_time time, struct buffer *out);

/* Whether all of `text` is a valid time in this pattern. What it leaves out is as in 1970-01-01. */
bool date_pattern_parse(struct date_pattern pattern, struct bytes text, struct clock_time *out);

#endif
