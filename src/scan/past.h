/* A table's past, with the active and the archived timeline as one. */
#ifndef LOCHAN_SCAN_PAST_H
#define LOCHAN_SCAN_PAST_H

#include "table/file_view.h"
#include "table/history.h"

/* A pending instant counts as completing after every time. */
struct past_span {
    struct time_range requested, completed;
};

static inline struct past_span past_until(struct view_time time) {
    return (struct past_span){.requested.until = time.requested, .completed.until = time.completed};
}

/* A scan bounds one of the two times at most. No write of its state was requested later. */
static inline const char *view_time_bound(struct view_time time) {
    return time.requested ? time.requested : time.completed;
}

typedef bool (*instant_filter)(const struct instant *instant);

/* The instants in `span` that are `wanted`. The array is in `arena`, and is never NULL. */
lochan_status past_list(struct storage *storage, const struct timeline *timeline,
                        struct past_span span, instant_filter wanted, struct arena *arena,
                        struct instant_list *out, lochan_error *err);

/* Whether the table is of version 6 and has archived instants, which past_list cannot give. */
lochan_status past_has_old_archive(const struct table *table, bool *out, lochan_error *err);

/* The schema that the table had at `time`, with the meta columns. Before the first write, that is
 * the present one. */
lochan_status past_schema(const struct table *table, struct view_time time, struct arena *arena,
                          const struct field **out, lochan_error *err);

#endif
