/* Finding the columns that a user names. */
#ifndef LOCHAN_SCAN_NAMES_H
#define LOCHAN_SCAN_NAMES_H

#include "column/field.h"

/* The child of `parent` that field_match finds; else LOCHAN_USAGE, with the nearest name. */
lochan_status names_find(const struct field *parent, const char *name, size_t *out,
                         lochan_error *err);

/* Appends to `indexes`, an array of size_t, the columns of a list such as "b, a". */
lochan_status names_find_list(const struct field *schema, const char *list, struct buffer *indexes,
                              lochan_error *err);

#endif
