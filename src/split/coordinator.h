/* What every split operation's coordinator does: it hands out rounds of tasks, takes one result for
 * each, and keeps track of the parcels that they make. */
#ifndef LOCHAN_SPLIT_COORDINATOR_H
#define LOCHAN_SPLIT_COORDINATOR_H

#include "lochan/split.h"
#include "split/message.h"

enum task_kind {
    TASK_NONE,
    TASK_SURVEY,
    TASK_ROUTE,
    TASK_LOCATE,
    TASK_DEAL,
    TASK_WRITE,
    TASK_COLLECT,
    TASK_INDEX,
    TASK_COMPACT,
    TASK_SCAN,
};

struct split_task {
    size_t part;                   /* or LOCHAN_NO_PART */
    struct buffer inputs, outputs; /* size_t: numbers of parcels */
    struct buffer body;            /* what its kind needs to know, after the round's `brief` */
    bool has_result;
};

struct parcel {
    uint64_t size_bytes, checksum;
};

struct split;

struct split_ops {
    /* Starts the next round, or ends the operation and sets `is_finished`. A round may be empty. */
    lochan_status (*advance)(struct split *self, lochan_error *err);
    /* `body` is lent for the call. NULL if the tasks have no results. */
    lochan_status (*accept)(struct split *self, size_t task, struct cursor *body,
                            lochan_error *err);
    /* Undoes what is not committed, and releases all but the struct and its first member. */
    void (*release)(struct split *self);
};

/* The first member of an operation's own struct. */
struct split {
    const struct split_ops *ops;
    struct table *table;              /* borrowed, as are the options */
    const struct properties *options; /* that it was opened with */
    uint64_t id;                      /* random */
    bool is_finished, has_failed;
    struct buffer parcels; /* struct parcel, by number */
    struct name_set warnings;

    /* The round */
    enum task_kind kind;
    uint64_t round;
    struct buffer image; /* of the table */
    struct buffer brief; /* what all its tasks need to know */
    struct buffer tasks; /* struct split_task */
    size_t result_count;
    lochan_error conflict; /* that a task has met; the status is LOCHAN_OK if none has */
    struct buffer message;
};

/* Allocates a zeroed struct of `size` bytes that starts with a split. Close it in any case. */
lochan_status split_open(struct table *table, const struct properties *options,
                         const struct split_ops *ops, size_t size, struct split **out,
                         lochan_error *err);
void split_close(struct split *split);

/* As the public functions of these names. */
lochan_status split_advance(struct split *split, lochan_error *err);
const char *split_stage(const struct split *split);
lochan_status split_describe(struct split *split, size_t task, struct bytes *out,
                             lochan_error *err);
lochan_status split_accept(struct split *split, struct bytes result, lochan_error *err);

static inline size_t split_task_count(const struct split *split) {
    return BUFFER_COUNT(&split->tasks, struct split_task);
}

static inline struct split_task *split_task_at(const struct split *split, size_t index) {
    return &BUFFER_ITEMS(&split->tasks, struct split_task)[index];
}

/* ---- For the operations ----
 *
 * split_advance checks the buffers of the round and its tasks. */

/* Drops the last round's tasks. The new ones will see the table as it is now. */
void split_start_round(struct split *split, enum task_kind kind);
/* Valid until the next is added. NULL if there is no memory. */
struct split_task *split_add_task(struct split *split);

/* Gives the task one more parcel to make, and returns its number. */
size_t split_add_output(struct split *split, struct split_task *task);
/* Those of the parcels that are not empty; `numbers` holds size_t. */
void split_add_inputs(const struct split *split, struct split_task *task,
                      const struct buffer *numbers);

static inline size_t split_parcel_count(const struct split *split) {
    return BUFFER_COUNT(&split->parcels, struct parcel);
}

/* Lets the numbers from `count` on be used again. */
static inline void split_keep_parcels(struct split *split, size_t count) {
    split->parcels.size = count * sizeof(struct parcel);
}

/* Cuts slices into tasks by their size: where the task that starts at `first` ends. */
size_t split_slices_end(const struct split *split, struct slice_list slices, size_t first);

#endif
