/* The logs that a non-blocking write adds to groups which it has not read. A rival's file in such a
 * group is no conflict, unless the two logs would not be merged in the order of their commits. */
#ifndef LOCHAN_COMMIT_APPENDS_H
#define LOCHAN_COMMIT_APPENDS_H

#include "commit/transaction.h"

/* A zeroed one has no logs. */
struct appends {
    const struct table *table;
    const char *time;
    const struct field *schema; /* of the logs */
    struct buffer items;        /* struct append, by group */
    bool has_rivals;            /* in any of the groups */
    struct arena arena;
};

/* `log` is borrowed. After the last, call appends_sort. */
void appends_add(struct appends *appends, const struct write_stat *log);
lochan_status appends_sort(struct appends *appends, lochan_error *err);
void appends_release(struct appends *appends);

/* Takes note of a file that the rival of `time` has committed. Sets `is_shared` if it is of one of
 * the groups. */
lochan_status appends_meet(struct appends *appends, const char *time, const struct write_stat *file,
                           bool *is_shared, lochan_error *err);

/* LOCHAN_CONFLICT if a log clashes with one that it has met (slice/log_order.h). */
lochan_status appends_check(const struct appends *appends, lochan_error *err);

#endif
