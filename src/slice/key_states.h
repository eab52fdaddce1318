/* What a slice holds for the keys of a write. Only keys and ordering values are decoded. */
#ifndef LOCHAN_SLICE_KEY_STATES_H
#define LOCHAN_SLICE_KEY_STATES_H

#include "slice/base_reader.h"
#include "slice/slice_source.h"

struct key_lookup {
    const struct key_set *keys;
    const struct base_match *matches; /* every base row with one of the keys, by position */
    size_t match_count;
};

/* Stands for a row of `key_states.ordering` where there is no value to compare with. */
#define NO_ORDERING UINT32_MAX

/* What remains of a key's log records once they have competed with each other. */
enum log_outcome { LOG_NOTHING, LOG_ROW, LOG_DELETE };

struct key_state {
    /* How many the base file holds, current or not. Without record positions, Hudi merges a log
     * record into only the first of several. */
    uint32_t base_rows;
    uint32_t live_rows; /* how many a snapshot shows; 0 if the key is absent or deleted */
    enum log_outcome log;
    bool log_wins; /* the outcome stands: it beats every base row, if there is any */
    /* A new log record takes effect only if it beats both of these. They are NO_ORDERING if there
     * is no such record or row, for an unconditional delete, and under commit-time ordering. Of
     * several base rows the greatest counts. */
    uint32_t log_ordering, base_ordering;
};

struct key_states {
    struct key_state *by_key;
    /* A column for each of the layout's ordering fields, in its type; values may be null. Without
     * columns under commit-time ordering. */
    struct batch ordering;
    struct arena arena;
};

/* `out` is zeroed on entry; release it in any case. */
lochan_status slice_key_states(const struct slice_source *source, const struct key_lookup *lookup,
                               struct key_states *out, lochan_error *err);
void key_states_release(struct key_states *states);

/* Replaces the rows of `out` with a row for each key, by its number: the current values of these
 * children of the source's schema, or nulls if the key is not live. Of several rows with one key
 * the first counts. */
lochan_status slice_key_values(const struct slice_source *source, const struct key_lookup *lookup,
                               const size_t *columns, struct batch *out, lochan_error *err);

#endif
