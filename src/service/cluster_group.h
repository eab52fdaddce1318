/* Rewriting the rows of some slices of one partition as new file groups. */
#ifndef LOCHAN_SERVICE_CLUSTER_GROUP_H
#define LOCHAN_SERVICE_CLUSTER_GROUP_H

#include "service/reorganize.h"

struct cluster_group {
    size_t first_input, input_count; /* in the run's inputs */
    const size_t *sort_columns;      /* in the run's schema */
    size_t sort_column_count;
};

lochan_status cluster_group_write(struct plan_run *run, const struct cluster_group *group,
                                  size_t task, lochan_error *err);

static inline uint64_t clustered_file_bytes(const struct settings *settings) {
    return settings->clustering.target_file_bytes ? settings->clustering.target_file_bytes
                                                  : settings->target_file_bytes;
}

#endif
