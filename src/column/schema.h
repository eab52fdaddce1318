/* Deriving a table's schema from the schemas of its input. Results live in `arena`. */
#ifndef LOCHAN_COLUMN_SCHEMA_H
#define LOCHAN_COLUMN_SCHEMA_H

#include "base/context.h"
#include "column/field.h"

/* Whether both have the same children's names in the same order. */
bool schema_same_names(const struct field *a, const struct field *b);
/* Replaces `out` with a spelling that all names which match have in common. */
lochan_status schema_fold_name(const char *name, struct buffer *out, lochan_error *err);

/* Sets `targets[i]` to field_match(to, the name of child i of `from`), in linear time. */
lochan_status schema_match(const struct field *from, const struct field *to, size_t *targets,
                           lochan_error *err);

/* The other way round: `sources[i]` is the child of `from` that matches child i of `to`, or
 * FIELD_ABSENT. An exact name beats a similar one, and two that match equally are refused. */
lochan_status schema_sources(const struct field *from, const struct field *to, size_t *sources,
                             lochan_error *err);

/* The columns of `a`, then those only in `b`, each with a type that holds the values of both. */
lochan_status schema_unify(const struct field *a, const struct field *b, struct arena *arena,
                           const struct field **out, lochan_error *err);

/* The schema of a new table for such input: Avro names (with a warning for each change), nullable
 * fields, microsecond UTC timestamps (Hudi 1.0 on Spark knows no other kind), and string for
 * TYPE_NULL (with a warning). Refuses by name what Hudi cannot hold, such as an empty struct, a map
 * whose keys are not text, or two names that differ only in letter case. */
lochan_status schema_for_table(struct context *context, const struct field *input,
                               struct arena *arena, const struct field **out, lochan_error *err);

struct schema_policy {
    bool add_columns;   /* else a new column or member is refused, naming --add-columns */
    bool allow_missing; /* else a missing one is refused, naming --missing */
};

/* Checks `input` against `table`, at every level. Two input columns that match one of the table's
 * are refused. `out` is `table` itself unless columns were added: those go last in their struct,
 * typed as by schema_for_table. */
lochan_status schema_admit(struct context *context, const struct field *table,
                           const struct field *input, struct schema_policy policy,
                           struct arena *arena, const struct field **out, lochan_error *err);

#endif
