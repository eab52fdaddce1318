/* Finding the field that a layout names, which may lie inside structs. */
#ifndef LOCHAN_TABLE_FIELD_PATH_H
#define LOCHAN_TABLE_FIELD_PATH_H

#include "base/limits.h"
#include "column/batch.h"

struct field_path {
    const struct field *field;
    size_t depth;
    uint32_t steps[LIMIT_NESTING]; /* the index of a child at each level */
};

/* Matches each name between dots as field_match does; failing that, the whole name. */
bool field_path_find(const struct field *schema, const char *name, struct field_path *out);

/* The name as the schema spells it, or NULL if memory runs out. */
const char *field_path_name(const struct field *schema, const struct field_path *path,
                            struct arena *arena);

static inline const struct column *field_path_column(const struct field_path *path,
                                                     const struct batch *rows) {
    const struct column *column = &rows->columns[path->steps[0]];
    for (size_t i = 1; i < path->depth; i++) column = &column->children[path->steps[i]];
    return column;
}

#endif
