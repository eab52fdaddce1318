/* When a compaction or a clustering is due. Only the active timeline is consulted. */
#ifndef LOCHAN_SERVICE_TRIGGER_H
#define LOCHAN_SERVICE_TRIGGER_H

#include "table/table.h"

lochan_status compaction_is_due(const struct table *table, bool *due, lochan_error *err);
lochan_status compaction_window_is_open(const struct table *table, bool *open, lochan_error *err);
lochan_status clustering_is_due(const struct table *table, bool *due, lochan_error *err);

#endif
