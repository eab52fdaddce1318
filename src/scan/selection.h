/* Which columns to read from a slice, and which of its rows to keep. */
#ifndef LOCHAN_SCAN_SELECTION_H
#define LOCHAN_SCAN_SELECTION_H

#include "scan/condition.h"

struct selection {
    const struct condition *condition; /* or NULL */
    struct field read;                 /* the condition's columns, then the other wanted ones */
    const size_t *read_columns;        /* for each child of `read`, its index in the schema */
    const size_t *places;              /* for each wanted column, its index in `read` */
};

/* `wanted` holds children of `schema`, to which `condition` is bound. They may repeat, and
 * FIELD_ABSENT gets that place. */
lochan_status selection_make(const struct field *schema, const struct condition *condition,
                             const size_t *wanted, size_t count, struct arena *arena,
                             struct selection *out, lochan_error *err);

#endif
