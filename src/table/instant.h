/* Instants, and how their files are named. Both of Hudi's timeline layouts are read; layout 2, of
 * table version 8, is written. What differs between layouts belongs here. */
#ifndef LOCHAN_TABLE_INSTANT_H
#define LOCHAN_TABLE_INSTANT_H

#include "base/arena.h"

/* Room for any instant time and its NUL. */
#define INSTANT_TEXT_BYTES 32

enum instant_state { INSTANT_REQUESTED, INSTANT_INFLIGHT, INSTANT_COMPLETED };

struct instant {
    const char *time; /* the requested time */
    /* NULL while it is pending. Layout 1 records none, so there it is the same pointer as `time`.
     */
    const char *completion;
    const char *action; /* as the name of its most advanced file has it: "commit", "rollback" */
    enum instant_state state;
};

bool instant_is_time(const char *text);

/* Splits `name` in place; `out` points into it. False if it is not an instant's file. */
bool instant_parse_name(char *name, struct instant *out);

/* The path of the instant's file for `state`, or NULL if there is no memory. */
const char *instant_path(struct arena *arena, const char *folder, const struct instant *instant,
                         enum instant_state state);

static inline bool instant_is(const struct instant *instant, const char *action) {
    return strcmp(instant->action, action) == 0;
}

static inline bool instant_is_pending(const struct instant *instant) {
    return instant->state != INSTANT_COMPLETED;
}

/* Whether the instant is a commit, deltacommit or replacecommit, in any state. */
bool instant_is_write(const struct instant *instant);
static inline bool instant_is_commit(const struct instant *instant) {
    return !instant_is_pending(instant) && instant_is_write(instant);
}
/* Whether it is a write, or a table service that completes as one. */
bool instant_makes_files(const struct instant *instant);

/* The order of a timeline, for qsort: 0 for the same instant, in whatever states. */
int instant_compare(const void *left, const void *right);

#endif
