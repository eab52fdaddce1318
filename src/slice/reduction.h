/* The log records of a slice, reduced to one outcome for each key under the table's merge mode. */
#ifndef LOCHAN_SLICE_REDUCTION_H
#define LOCHAN_SLICE_REDUCTION_H

#include "slice/key_states.h"
#include "slice/merge.h"
#include "table/field_path.h"

struct outcome {
    enum log_outcome kind;
    uint32_t record;      /* of a row; else NO_RECORD */
    uint32_t ordering;    /* a row of the reduction's `ordering`, or NO_ORDERING */
    uint32_t partial_end; /* the last record of a chain that still lacks columns; else NO_RECORD */
};

/* The keys whose hash leaves `index` when divided by `count`, a power of two. */
struct hash_shard {
    uint32_t index, count;
};

struct reduction {
    struct merge *merge;
    struct arena arena;
    const struct key_set *keys; /* the caller's, or `found` */
    struct key_set found;
    struct hash_shard shard;
    bool overflowed;                   /* then the outcomes are of no use */
    struct buffer outcomes;            /* struct outcome, by key */
    struct field_path *ordering_paths; /* in the source's schema */
    struct batch ordering;             /* its schema lives in `arena` */
    uint32_t first_base_ordering;
};

/* Takes every key of the shard, unless they outgrow the source's memory budget. */
lochan_status reduce_shard(struct reduction *reduction, struct merge *merge,
                           struct hash_shard shard, lochan_error *err);
/* Takes only these keys, which are borrowed. */
lochan_status reduce_keys(struct reduction *reduction, struct merge *merge,
                          const struct key_set *keys, lochan_error *err);
/* Safe after a failure, and on a zeroed reduction. */
void reduction_release(struct reduction *reduction);

/* After reduce_shard: adds those keys that belong to the shard, with LOG_NOTHING if they are new.
 */
lochan_status reduction_add_keys(struct reduction *reduction, const struct column *keys,
                                 lochan_error *err);

/* Refuses to number more records than 32 bits can. */
lochan_status check_record_count(const struct merge *merge, size_t more, lochan_error *err);

static inline struct outcome *outcome_of(const struct reduction *reduction, uint32_t key) {
    return &BUFFER_ITEMS(&reduction->outcomes, struct outcome)[key];
}

/* Whether the newer of two ordering values wins: the greater does, a tie goes to the newer, and a
 * null is less than any value. If either is NO_ORDERING, the newer wins. */
bool reduction_newer_wins(const struct reduction *reduction, uint32_t newer, uint32_t older);

/* Reads the ordering values of base rows. The two functions after it take an index in `matches`. */
lochan_status reduction_meet_base(struct reduction *reduction, const struct base_match *matches,
                                  size_t count, lochan_error *err);

static inline uint32_t reduction_base_ordering(const struct reduction *reduction, size_t match) {
    return reduction->ordering.schema->child_count
               ? reduction->first_base_ordering + (uint32_t)match
               : NO_ORDERING;
}

static inline bool reduction_beats_base(const struct reduction *reduction, uint32_t key,
                                        size_t match) {
    const struct outcome *outcome = outcome_of(reduction, key);
    return outcome->kind != LOG_NOTHING &&
           reduction_newer_wins(reduction, outcome->ordering,
                                reduction_base_ordering(reduction, match));
}

#endif
