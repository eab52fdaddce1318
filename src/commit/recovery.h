/* Clearing up after writers that are gone, before a write begins. */
#ifndef LOCHAN_COMMIT_RECOVERY_H
#define LOCHAN_COMMIT_RECOVERY_H

#include "commit/locked_table.h"

/* Finishes pending rollbacks, rolls back dead writes and removes stray files. Keeps the timeline of
 * `locked` current. */
lochan_status recovery_run(struct locked_table *locked, lochan_error *err);

#endif
