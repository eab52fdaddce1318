/* The log records of a slice, reduced to one outcome for each key under the table's merge mode. */
#ifndef LOCHAN_SLICE_REDUCTION_H
#define LOCHAN_SLICE_REDUCTION_H

#include "slice/merge.h"
#include "slice/ordering.h"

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
    const struct key_set *keys; /* the caller's, or `found` */
    struct key_set found;
    struct hash_shard shard;
    bool overflowed;        /* then the outcomes are of no use */
    struct buffer outcomes; /* struct outcome, by key */
    struct ordering ordering;
    uint32_t *base_ordering; /* for each match */
};

/* Takes every key of the shard, unless they outgrow the source's memory budget. */
lochan_status reduce_shard(struct reduction *reduction, struct merge *merge,
                           struct hash_shard shard, lochan_error *err);
/* Takes only these keys, which are borrowed. */
lochan_status reduce_keys(struct reduction *reduction, struct merge *merge,
                          const struct key_set *keys, lochan_error *err);
/* Safe after a failure, and on a zeroed reduction. */
void reduction_release(struct reduction *reduction);

/* After reduce_shard: adds those keys that belong to the shard, with LOG_NOTHING if they are new,
 * and sets `numbers` to each one's, or to KEY_ABSENT. They, too, may outgrow the budget. */
lochan_status reduction_add_keys(struct reduction *reduction, const struct column *keys,
                                 uint32_t *numbers, lochan_error *err);

static inline struct outcome *outcome_of(const struct reduction *reduction, uint32_t key) {
    return &BUFFER_ITEMS(&reduction->outcomes, struct outcome)[key];
}

/* Where only the winner matters, a base row's value is not read if statistics show that it loses.
 */
enum base_need { NEED_WINNER, NEED_VALUE };

/* Reads the ordering values of base rows. The two functions after it take an index in `matches`. */
lochan_status reduction_meet_base(struct reduction *reduction, const struct base_match *matches,
                                  size_t count, enum base_need need, lochan_error *err);

static inline uint32_t reduction_base_ordering(const struct reduction *reduction, size_t match) {
    return reduction->base_ordering ? reduction->base_ordering[match] : NO_ORDERING;
}

static inline bool reduction_beats_base(const struct reduction *reduction, uint32_t key,
                                        size_t match) {
    const struct outcome *outcome = outcome_of(reduction, key);
    return outcome->kind != LOG_NOTHING &&
           ordering_newer_wins(&reduction->ordering, outcome->ordering,
                               reduction_base_ordering(reduction, match));
}

#endif
