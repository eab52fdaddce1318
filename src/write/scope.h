/* A scope is the rows among which a key is unique: those of a partition or, with a global index,
 * the whole batch. It is planned a shard of keys at a time, in three steps: precombine.c leaves a
 * winner for each key, candidates.c brings the winners to meet the files that may hold their keys,
 * and decide.c turns the meetings into edits, inserts and counts. */
#ifndef LOCHAN_WRITE_SCOPE_H
#define LOCHAN_WRITE_SCOPE_H

#include "write/plan.h"
#include "write/precombine.h"

/* A winner meets a base row or, in a slice with logs, all that the slice holds for its key. */
struct meeting {
    uint64_t position; /* of a base row with the key, or NO_POSITION */
    uint32_t key;
    uint32_t live_rows; /* 0 if a log has deleted the key */
    bool wins;
    /* Hudi's merge, too, would let it win as a log record with its ordering value. */
    bool wins_in_log;
    bool is_repeated; /* the base file has the key more than once */
};

/* A file group that may hold some of the keys. */
struct candidate {
    size_t partition; /* in the plan */
    struct file_plan *file;
    struct buffer named; /* uint32_t: the keys that the index places here; none if it is searched */
    bool is_blind;       /* its meetings are presumed, and the slice was not read */
    struct index_finding finding;
    struct buffer meetings; /* struct meeting: by position, unless the slice has logs */
};

#define SCOPE_OF_TABLE SIZE_MAX

struct scope {
    const struct table *table;
    const struct rehearsal *request;
    struct write_plan *plan;
    size_t partition; /* in the plan, or SCOPE_OF_TABLE */
    const struct staged_partition *rows;
    struct write_result *counts;
    /* Of the shard at hand. */
    struct winners winners;
    struct buffer candidates; /* struct candidate */
};

/* About the memory that planning the rows in one shard would take. */
uint64_t scope_key_bytes(const struct staged_partition *rows);
/* Into how many shards they must be split to fit the budget. */
size_t scope_shard_count(const struct staged_partition *rows, uint64_t budget_bytes);

/* Fills in the edits, inserts and counts. Start with the shard's members zeroed. */
lochan_status scope_plan(struct scope scope, lochan_error *err);

lochan_status candidates_meet(struct scope *scope, lochan_error *err);
void candidates_release(struct scope *scope);

/* Adds the meetings of a candidate whose finding is complete. */
lochan_status compete(const struct scope *scope, struct candidate *candidate, lochan_error *err);

/* Makes the candidate blind, and adds its meetings, if its keys can go to a log unweighed. */
lochan_status blind_try(const struct scope *scope, struct candidate *candidate, lochan_error *err);

/* The same after `compete`, for a non-blocking write whose look found nothing in the way. What it
 * saw is forgotten, since a rival may change that. */
lochan_status blind_try_after_looking(const struct scope *scope, struct candidate *candidate,
                                      lochan_error *err);

lochan_status decide(struct scope *scope, lochan_error *err);

static inline size_t candidate_count(const struct scope *scope) {
    return BUFFER_COUNT(&scope->candidates, struct candidate);
}

static inline struct candidate *candidate_at(const struct scope *scope, size_t index) {
    return &BUFFER_ITEMS(&scope->candidates, struct candidate)[index];
}

static inline size_t named_count(const struct candidate *candidate) {
    return BUFFER_COUNT(&candidate->named, uint32_t);
}

static inline uint32_t named_key(const struct candidate *candidate, size_t index) {
    return BUFFER_ITEMS(&candidate->named, uint32_t)[index];
}

static inline enum index_shape scope_shape(const struct scope *scope) {
    return scope->request->index->ops->shape;
}

static inline bool scope_is_global(const struct scope *scope) {
    return scope->partition == SCOPE_OF_TABLE;
}

static inline void scope_assume_absence(const struct scope *scope) {
    struct write_plan *plan = scope->plan;
    *(scope_is_global(scope) ? &plan->assumes_absence
                             : &plan->partitions[scope->partition].assumes_absence) = true;
}

static inline bool scope_moves_rows(const struct scope *scope) {
    return scope_is_global(scope) && scope->table->layout.partition_fields.count &&
           (scope->plan->shape->operation == OPERATION_OVERWRITE ||
            scope->table->settings.indexing.moves_rows[scope->request->index->kind]);
}

/* Whether the winner, if it beats the stored row, takes the key to another partition. */
static inline bool scope_moves_out(const struct scope *scope, const struct candidate *candidate,
                                   const struct winner *winner) {
    return winner->partition != candidate->partition && !winner->is_delete &&
           scope_moves_rows(scope);
}

static inline bool scope_refuses_duplicates(const struct scope *scope) {
    return scope->plan->shape->operation == OPERATION_INSERT &&
           scope->table->settings.duplicates == DUPLICATES_REFUSE;
}

#endif
