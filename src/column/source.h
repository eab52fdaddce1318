/* Rows from anywhere: a file, an Arrow stream, a scan. A source hands out parts in row order, one
 * caller at a time; the parts can then be read on different threads at once. An implementation
 * puts these structs first in its own. */
#ifndef LOCHAN_COLUMN_SOURCE_H
#define LOCHAN_COLUMN_SOURCE_H

#include "base/depot.h"
#include "column/batch.h"

struct row_part {
    /* Replaces the content of `out`, a batch of the source's schema, and sets its origin. No rows
     * means the end of the part. Sizes follow BATCH_TARGET_ROWS and BATCH_TARGET_BYTES. */
    lochan_status (*next)(struct row_part *part, struct batch *out, lochan_error *err);
    void (*close)(struct row_part *part);
};

struct row_source {
    const struct field *schema; /* owned by the source, as is the name */
    const char *name;
    uint64_t expected_rows; /* for progress; 0 if unknown */
    struct depot *depot;    /* where its batches' buffers may go back to, or NULL */
    /* Sets `out` to NULL at the end. Does as little as it can, since callers take turns. */
    lochan_status (*claim)(struct row_source *source, struct row_part **out, lochan_error *err);
    /* After all of its parts are closed. */
    void (*close)(struct row_source *source);
};

static inline void row_part_close(struct row_part *part) {
    if (part) part->close(part);
}

static inline void row_source_close(struct row_source *source) {
    if (source) source->close(source);
}

/* Reads a whole source in order on one thread. Start with only `source` set; at any point finish
 * with row_part_close(part). */
struct row_cursor {
    struct row_source *source;
    struct row_part *part;
};

/* As row_part's `next`; no rows means the end of the source. */
lochan_status row_cursor_next(struct row_cursor *cursor, struct batch *out, lochan_error *err);

#endif
