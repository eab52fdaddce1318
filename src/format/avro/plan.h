/* Avro's binary encoding, to and from columns. A plan pairs each field with the way its values are
 * encoded. It does not change, so threads may share it. */
#ifndef LOCHAN_FORMAT_AVRO_PLAN_H
#define LOCHAN_FORMAT_AVRO_PLAN_H

#include "base/cursor.h"
#include "column/column.h"
#include "format/avro/type.h"

struct avro_plan {
    const struct field *field;
    enum avro_kind kind; /* never a union: that of its branch which is not null */
    bool in_union;
    /* The byte that selects each branch. `null_tag` counts only if the field is nullable. */
    uint8_t value_tag, null_tag;
    size_t size;                      /* of a fixed, or the number of symbols */
    const struct bytes *symbols;      /* of an enum */
    const struct avro_plan *children; /* one for each child of the field */
};

/* Plans a record, whose field is what avro_schema_parse makes of it. The plan lives in `arena`. */
lochan_status avro_plan_compile(struct bytes json, struct arena *arena,
                                const struct avro_plan **out, lochan_error *err);

/* Takes a value from each of `count` cursors and appends it to `out`. Working down a column leaves
 * the processor one kind of value to predict and many independent ones to overlap. BUFFER_SLACK
 * bytes past the end of a cursor must be readable. A bad value fails its cursor, and `out` must
 * then be cleared. */
void avro_read_values(const struct avro_plan *plan, struct cursor *cursors, size_t count,
                      struct column *out);
/* The same, but passes over the values. */
void avro_skip_values(const struct avro_plan *plan, struct cursor *cursors, size_t count);

/* Appends a row of a column that has the plan's type. False if the value does not suit the plan:
 * a null where none is allowed, or a wrong size or symbol. The caller checks `out` for failure. */
bool avro_write_value(const struct avro_plan *plan, const struct column *column, size_t row,
                      struct buffer *out);

#endif
