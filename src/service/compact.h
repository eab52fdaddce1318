/* The parts of a compaction, for one whose files are written by other processes. */
#ifndef LOCHAN_SERVICE_COMPACT_H
#define LOCHAN_SERVICE_COMPACT_H

#include "service/reorganize.h"

extern const struct reorganizer compaction_kind;

/* Whether the table's settings have a write carry out the compaction that is due. */
bool compaction_follows_writes(const struct table *table);

/* Finds the inputs of a resumed plan, and adds a stat with the names of each input's new file. */
lochan_status compaction_name_files(struct plan_run *run, lochan_error *err);

/* Then writes those files. */
lochan_status compaction_write_files(struct plan_run *run, lochan_error *err);

#endif
