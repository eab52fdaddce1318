/* What statistics say about runs of rows of one column: a zone is a row group or a page. */
#ifndef LOCHAN_COLUMN_ZONE_H
#define LOCHAN_COLUMN_ZONE_H

#include "column/column.h"

/* Positions in a file, from 0; `end` is exclusive. */
struct row_range {
    uint64_t begin, end;
};

#define ZONE_UNKNOWN_COUNT UINT64_MAX

struct zone {
    struct row_range rows;
    uint64_t null_count;
};

/* Zones ascend and cover the file. Row i of `least` and `greatest` bounds the values of zone i in
 * column_compare's order, and is null where nothing trustworthy is known. A bound need not occur
 * in the zone. Floats may also be NaN, whatever their bounds. */
struct zone_map {
    struct buffer zones; /* struct zone */
    struct column least, greatest;
};

static inline void zone_map_release(struct zone_map *map) {
    buffer_release(&map->zones);
    column_release(&map->least);
    column_release(&map->greatest);
}

#endif
