/* How an Arrow type lies in memory, and how its arrays become columns. */
#ifndef LOCHAN_COLUMN_ARROW_TYPE_H
#define LOCHAN_COLUMN_ARROW_TYPE_H

#include "column/column.h"

enum arrow_layout {
    ARROW_NULL,
    ARROW_BITS,
    ARROW_SIGNED, /* integers, decimals, dates and timestamps of `width` bytes */
    ARROW_UNSIGNED,
    ARROW_FLOAT,
    ARROW_SECONDS,    /* timestamps that become milliseconds */
    ARROW_DAY_MILLIS, /* dates as milliseconds */
    ARROW_BYTES,      /* with offsets of `width` bytes, as lists, list views and maps have */
    ARROW_BYTES_VIEW,
    ARROW_FIXED_BYTES, /* `width` in each value */
    ARROW_STRUCT,
    ARROW_LIST, /* also a map, whose one child is a struct */
    ARROW_LIST_VIEW,
    ARROW_FIXED_LIST, /* `width` elements in each value */
    ARROW_RUNS,       /* children: the ends of the runs, and their values */
    ARROW_DICTIONARY, /* children: the type of the indexes, and that of the values */
};

struct arrow_type {
    enum arrow_layout layout;
    size_t width;
    size_t child_count;
    const struct arrow_type *children;
};

/* Reads a stream's schema. Every field is nullable but for map keys, whatever Arrow claims. */
lochan_status arrow_type_parse(const struct ArrowSchema *schema, struct arena *arena,
                               struct arrow_type *type, struct field *field, lochan_error *err);

/* Checks that `array` has the buffers and children of `type`. The interface does not say how large
 * a buffer is, so that much is taken on trust. */
lochan_status arrow_check_array(const struct arrow_type *type, const struct ArrowArray *array,
                                lochan_error *err);

/* Appends rows of a checked array; `begin` counts from its offset. After a failure `out` must be
 * cleared. */
lochan_status arrow_append(const struct arrow_type *type, const struct ArrowArray *array,
                           size_t begin, size_t count, struct column *out, lochan_error *err);

#endif
