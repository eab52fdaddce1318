/* Times as users give them. */
#ifndef LOCHAN_SCAN_QUERY_TIME_H
#define LOCHAN_SCAN_QUERY_TIME_H

#include "table/table.h"

/* Turns an instant or an ISO 8601 time into the digits of the table's timeline; NULL stays NULL.
 * `flag` is for messages. */
lochan_status query_time_parse(const struct table *table, const char *flag, const char *text,
                               struct arena *arena, const char **out, lochan_error *err);

#endif
