/* Making sure that lochan spells keys and partition paths as the table's stored rows do: one byte
 * of difference would turn every update into a duplicate. */
#ifndef LOCHAN_WRITE_SPELLING_H
#define LOCHAN_WRITE_SPELLING_H

#include "table/table.h"

/* Where the table's properties leave the spelling open, works it out from stored rows and adds it
 * to the unsaved properties, or refuses. Call it before keygen_open. */
lochan_status spelling_settle(struct table *table, lochan_error *err);

#endif
