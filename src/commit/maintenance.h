/* Work on a table that writes no rows, in stretches under the table's lock. */
#ifndef LOCHAN_COMMIT_MAINTENANCE_H
#define LOCHAN_COMMIT_MAINTENANCE_H

#include "commit/locked_table.h"
#include "table/instant_file.h"

typedef lochan_status maintenance_step(struct table *table, struct locked_table *locked,
                                       void *argument, lochan_error *err);

/* Runs `step` under the lock. A dry run takes none. */
lochan_status maintenance_run(struct table *table, maintenance_step *step, void *argument,
                              lochan_error *err);

/* Refuses a wrong timeline zone, then records the table's unsaved properties. */
lochan_status maintenance_admit(struct table *table, struct locked_table *locked,
                                lochan_error *err);

/* Refuses a table that is being restored. Otherwise admits the work, rolls back dead writes and
 * reloads the table. Neither function changes anything in a dry run. */
lochan_status maintenance_prepare(struct table *table, struct locked_table *locked,
                                  lochan_error *err);

/* Gives a pending instant its completed file. Moves `record`. */
lochan_status maintenance_complete(const struct locked_table *locked, struct instant instant,
                                   enum instant_record kind, json_t *record,
                                   char completion[INSTANT_TEXT_BYTES], lochan_error *err);

#endif
