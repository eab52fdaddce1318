/* How the columns of a write's input relate to the table's. */
#ifndef LOCHAN_WRITE_SHAPE_H
#define LOCHAN_WRITE_SHAPE_H

#include "base/limits.h"
#include "column/source.h"
#include "table/table.h"

/* The way down to a column that may lie inside structs. */
struct column_path {
    size_t depth;
    size_t steps[LIMIT_NESTING];
};

/* The columns of a staged batch of keys. Those of its origin are filled only where an error may
 * have to name a row later, and only as far as the piece's own description leaves open. */
enum key_column {
    KEY_TEXT,
    KEY_ORDERING,
    KEY_IS_DELETE,
    KEY_SOURCE_ROW,
    KEY_SOURCE_LINE,
    KEY_COLUMN_COUNT
};

struct write_shape {
    enum operation operation;
    const struct field *table_schema; /* as the write leaves it */
    /* What is staged: the table's columns, or for a delete those that find a row. */
    const struct field *row_schema;
    /* The same columns, and after them the delete marker if the table does not store it. */
    const struct field *input_schema;
    const struct field *key_schema;
    size_t marker_column;        /* in input_schema, or FIELD_ABSENT */
    struct column_path ordering; /* in row_schema; depth 0 without an ordering field */
    const bool *kept;            /* see base_format */
    bool is_partial;             /* the input lacks a column whose stored values are kept */
    /* A column that the input lacks and that cannot be null, so no row can be inserted. */
    const char *blocks_inserts;
};

/* Refuses sources whose columns the table's settings do not admit. */
lochan_status shape_decide(const struct table *table, enum operation operation,
                           struct row_source *const *sources, size_t source_count,
                           struct arena *arena, struct write_shape *out, lochan_error *err);

/* `top` is the column of the path's first step. */
static inline const struct column *column_path_follow(const struct column_path *path,
                                                      const struct column *top) {
    for (size_t i = 1; i < path->depth; i++) top = &top->children[path->steps[i]];
    return top;
}

#endif
