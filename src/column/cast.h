/* Changing the type of values, exactly or not at all. */
#ifndef LOCHAN_COLUMN_CAST_H
#define LOCHAN_COLUMN_CAST_H

#include "column/batch.h"

/* Appends the values of `from` to `to`, whose field gives the type. Struct members are paired by
 * field_match; those that `from` lacks become null. A value that would change, a null where `to`
 * allows none, and text that is not UTF-8 are LOCHAN_REFUSED, with the row in `bad_row`; `to` must
 * then be cleared. A local timestamp is taken as UTC, but not the reverse. */
lochan_status column_cast(const struct column *from, struct column *to, size_t *bad_row,
                          lochan_error *err);

enum conform_mode {
    /* Users' rows: everything is checked, also where the types agree, and an error names the file,
     * row and column. */
    CONFORM_INPUT,
    /* A table's own rows: columns of the right type pass unchecked, and the widenings of Hudi's
     * schema evolution apply as Hudi applies them, even those that round. */
    CONFORM_STORED,
};

/* Replaces the rows and origin of `to` with those of `from`, pairing columns as column_cast pairs
 * members and leaving out the rest. Buffers are swapped where the types agree, so `from` must be
 * cleared before its next use. */
lochan_status batch_conform(struct batch *from, struct batch *to, enum conform_mode mode,
                            lochan_error *err);

#endif
