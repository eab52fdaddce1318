/* What the holder of the table's lock works with. */
#ifndef LOCHAN_COMMIT_LOCKED_TABLE_H
#define LOCHAN_COMMIT_LOCKED_TABLE_H

#include "table/instant_time.h"
#include "table/table.h"

struct locked_table {
    const struct table *table;
    struct instant_clock *clock;
    struct timeline timeline; /* as listed under this lock */
};

/* Lists the timeline again, after a change to it. */
lochan_status locked_table_relist(struct locked_table *locked, lochan_error *err);

#endif
