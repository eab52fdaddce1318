/* The ordering values of the records that compete in a merge, kept in one batch and known by their
 * row in it. Under commit-time ordering it has no columns, and every value is NO_ORDERING. */
#ifndef LOCHAN_SLICE_ORDERING_H
#define LOCHAN_SLICE_ORDERING_H

#include "slice/key_states.h"
#include "slice/projector.h"
#include "table/field_path.h"

struct ordering {
    const struct slice_source *source;
    struct arena arena;
    size_t field_count;
    struct field_path *paths; /* in the source's schema */
    struct batch values;      /* its schema lives in `arena` */
};

/* Releasing is safe after a failure, and when it is zeroed. */
lochan_status ordering_init(struct ordering *ordering, const struct slice_source *source,
                            lochan_error *err);
void ordering_release(struct ordering *ordering);

/* Sets up a projector for `others`, and then the columns that hold the ordering fields. */
lochan_status ordering_project(struct ordering *ordering, const size_t *others, size_t other_count,
                               struct projector *out, lochan_error *err);

/* Adds the values of rows that came through such a projector or, if it is NULL, of deletes. `first`
 * is set to the first row's. */
lochan_status ordering_add(struct ordering *ordering, const struct projector *projector,
                           const struct batch *rows, uint32_t *first, lochan_error *err);
/* The same for the base rows at ascending positions. */
lochan_status ordering_add_base_rows(struct ordering *ordering, struct parquet_reader *base,
                                     const uint64_t *positions, size_t count, uint32_t *first,
                                     lochan_error *err);

/* Keeps only these values, which are then numbered from 0. */
lochan_status ordering_keep(struct ordering *ordering, const uint32_t *rows, size_t count,
                            lochan_error *err);

/* The greater wins, a tie goes to the newer, and a null is less than any value. If either is
 * NO_ORDERING, the newer wins. */
bool ordering_newer_wins(const struct ordering *ordering, uint32_t newer, uint32_t older);

/* Whether a delete with this value holds whatever it meets. */
bool ordering_is_unconditional(const struct ordering *ordering, uint32_t row);

/* What a base file's statistics say of the first ordering field. Start with it zeroed, and release
 * `map` in any case. */
struct base_bounds {
    struct zone_map map; /* without zones if they cannot be used */
    size_t zone;
};

lochan_status ordering_read_bounds(const struct ordering *ordering, struct parquet_reader *base,
                                   struct base_bounds *out, lochan_error *err);
/* Whether they prove that the value beats the base row's. Positions must ascend. */
bool ordering_surely_wins(const struct ordering *ordering, uint32_t newer,
                          struct base_bounds *bounds, uint64_t position);

#endif
