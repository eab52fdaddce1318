/* Applying edits to the rows of one page. */
#ifndef LOCHAN_FORMAT_PARQUET_WRITE_PATCH_H
#define LOCHAN_FORMAT_PARQUET_WRITE_PATCH_H

#include "format/parquet/write/chunk.h"

/* Its changes and their new rows are in the workspace. */
struct patch {
    struct entries old;
    bool changes_anything;
    /* Whether a value that goes may be what set a bound of the page. */
    bool moves_bounds;
};

/* Compares the edits from `begin` to `end` with `patch->old`, whose first row is at `position`.
 * `bounds` are the page's, or NULL if they are unknown. */
lochan_status patch_compare(struct patch *patch, const struct parquet_leaf *leaf,
                            struct workspace *work, const struct parquet_edits *edits, size_t begin,
                            size_t end, uint64_t position, const struct bounds *bounds,
                            lochan_error *err);

/* Adds the edited rows to the chunk. If the old ones use a dictionary, it is the workspace's source
 * dictionary; `shares_dictionary` says that the chunk's begins with the same entries. */
lochan_status patch_apply(const struct patch *patch, struct chunk *chunk, struct workspace *work,
                          bool shares_dictionary, const struct bounds *bounds, lochan_error *err);

#endif
