/* The values of the rows that a merge's changes bring in. */
#ifndef LOCHAN_SLICE_FETCH_H
#define LOCHAN_SLICE_FETCH_H

#include "slice/merge.h"

/* Start with the first three set and the rest zeroed. It reads on from where it stopped, so records
 * that are asked for in ascending order are decoded once. */
struct fetch {
    struct merge *merge; /* reduced already */
    struct projector *projector;
    const struct key_edits *edits; /* in the projector's schema; may be NULL */

    const struct counted_block *block; /* the one being read, or NULL */
    struct projected_rows rows;
    struct batch decoded;
    uint32_t first_decoded; /* the record in its first row */
    struct batch_view edit_rows;
    bool *supplied; /* with partial blocks: for each block read, which columns it supplies */
};

void fetch_release(struct fetch *fetch);

/* About the memory that fetching the row of a change takes. */
uint64_t fetch_size_bytes(const struct fetch *fetch, const struct change *change);
/* How much of that may be asked for at once. */
uint64_t fetch_budget_bytes(const struct fetch *fetch);
/* How many of the changes fit the budget; at least one. */
size_t fetch_fitting(const struct fetch *fetch, const struct change *changes, size_t count);

/* Replaces the rows of `out` with one for each change that is no delete. */
lochan_status fetch_rows(struct fetch *fetch, const struct change *changes, size_t count,
                         struct batch *out, lochan_error *err);

#endif
