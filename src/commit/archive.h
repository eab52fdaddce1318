/* Moving instants from the active timeline to its history, and keeping the history's files few. */
#ifndef LOCHAN_COMMIT_ARCHIVE_H
#define LOCHAN_COMMIT_ARCHIVE_H

#include "commit/locked_table.h"
#include "table/history.h"
#include "table/lock.h"

/* The right to change the history, which the functions below need. It is taken before the table's
 * lock, and without waiting: `out` is NULL if another archiver has it. */
lochan_status archive_hold(const struct table *table, struct storage_hold **out, lochan_error *err);

/* Archives completed instants. The writes among them must be the timeline's first, with nothing
 * pending and no stray file among them. After a failure the same may be asked again. */
lochan_status archive_instants(const struct locked_table *locked, const struct table_lock *lock,
                               struct instant_list instants, lochan_error *err);

/* Merges ten files of a level into one of the next, for as long as there are ten. Takes the table's
 * lock, but does not hold it while it reads and writes them. */
lochan_status archive_merge(const struct table *table, lochan_error *err);

#endif
