/* The parts of a cast that deal with single values. */
#ifndef LOCHAN_COLUMN_CAST_SCALAR_H
#define LOCHAN_COLUMN_CAST_SCALAR_H

#include "column/cast.h"

/* An instant has no one reading on a wall clock. */
static inline bool cast_drops_zone(const struct field *from, const struct field *to) {
    return from->type == TYPE_TIMESTAMP && to->type == TYPE_TIMESTAMP && !from->local && to->local;
}

/* Appends `from` to `to` value by value. A pair of types with no conversion is refused at the first
 * value that is not null. */
lochan_status cast_scalars(const struct column *from, struct column *to, enum conform_mode mode,
                           size_t *bad_row, lochan_error *err);

/* Refuses what the layout allows and the type does not: text that is not UTF-8, a decimal with too
 * many digits, binary of the wrong size. Looks at the rows from `begin` on. */
lochan_status cast_check_scalars(const struct column *column, size_t begin, size_t *bad_row,
                                 lochan_error *err);

#endif
