/* The leaves under a struct or a map each repeat its levels. If they disagree, values would be read
 * into other rows, so each leaf is compared with the one before it. */
#ifndef LOCHAN_FORMAT_PARQUET_READ_OUTLINE_H
#define LOCHAN_FORMAT_PARQUET_READ_OUTLINE_H

#include "format/parquet/read/assemble.h"

/* A leaf's levels, as far down as it shares them with a neighbour. */
struct outline {
    uint8_t repetition, definition; /* the greatest that are shared */
    struct buffer levels;           /* uint16_t: the repetition level above the definition level */
};

/* Those of one top-level column. A zeroed one is ready. */
struct outlines {
    struct outline expected, found; /* the leaf before's, and this leaf's */
    struct outline for_next;
};

/* Before each leaf, in their order, reads the same rows. `next` is NULL for the last. */
void outlines_start(struct outlines *outlines, const struct parquet_leaf *leaf,
                    const struct parquet_leaf *next);
void outlines_add(struct outlines *outlines, struct entries entries);
/* With LOCHAN_CORRUPT, `row` counts the rows on which they agreed. */
lochan_status outlines_check(const struct outlines *outlines, size_t *row, lochan_error *err);
void outlines_release(struct outlines *outlines);

#endif
