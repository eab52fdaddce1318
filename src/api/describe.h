/* The part of a table's description that other reports share. */
#ifndef LOCHAN_API_DESCRIBE_H
#define LOCHAN_API_DESCRIBE_H

#include <jansson.h>

#include "api/call.h"

/* The table's location, layout, index and schema, or NULL if memory runs out. */
json_t *describe_layout(const struct table *table);

#endif
