/* The commits that an incremental scan covers, and the file groups that they touched. */
#ifndef LOCHAN_SCAN_COMMIT_RANGE_H
#define LOCHAN_SCAN_COMMIT_RANGE_H

#include "scan/condition.h"
#include "table/history.h"
#include "table/table.h"

struct touched_groups {
    struct name_set partitions; /* those in which a row was written or deleted */
    struct name_set groups;     /* written to, replaced, or made by clustering */
};

bool touched_groups_has(const struct touched_groups *touched, struct file_group_id group);

struct commit_range {
    const char *since, *until; /* completion times; NULL is no bound */
    const char *resume_point;
    /* Without it, rows and groups are not chosen by the lists below: the range has no start, or it
     * reaches into an archive of version 6. */
    bool knows_groups;
    struct instant_list writes;
    struct touched_groups touched;
};

/* `out` is zeroed on entry; release it in any case. Its times live in `arena` or the table. */
lochan_status commit_range_find(const struct table *table, const struct query_settings *query,
                                struct arena *arena, struct commit_range *out, lochan_error *err);
void commit_range_release(struct commit_range *range);

/* Replaces `*condition`, which may be NULL, with one that also asks for a row of the range's
 * commits. It is bound to `schema`, which has the meta columns. */
lochan_status commit_range_narrow(const struct commit_range *range, const struct field *schema,
                                  struct arena *arena, const struct condition **condition,
                                  lochan_error *err);

#endif
