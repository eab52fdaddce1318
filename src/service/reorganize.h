/* What compaction and clustering share: both pick slices, record them in a plan, rewrite their rows
 * and commit, and either may be finished by another process than the one that planned it. */
#ifndef LOCHAN_SERVICE_REORGANIZE_H
#define LOCHAN_SERVICE_REORGANIZE_H

#include <stdatomic.h>

#include "commit/compaction_plan.h"
#include "commit/plan_transaction.h"
#include "service/service.h"
#include "slice/base_writer.h"
#include "table/budget.h"

/* One plan being carried out. */
struct plan_run {
    struct table *table;
    const struct reorganizer *kind;
    bool is_automatic;
    struct arena arena;
    struct transaction *transaction;
    json_t *record;
    struct base_format format;
    /* The slices whose rows it takes, as they were when the plan was made. */
    struct buffer inputs; /* struct file_slice */
    atomic_size_t done_inputs;

    pthread_mutex_t mutex; /* guards `arena` and `stats` while tasks run */
    struct buffer stats;   /* struct write_stat */
};

struct reorganizer {
    const char *name; /* for messages */
    const char *action, *operation;
    bool replaces_inputs;
    /* Appends the slices for a new plan to `inputs`, and sets its record if there are any. */
    lochan_status (*propose)(struct plan_run *run, json_t **record, lochan_error *err);
    /* Writes the files. `inputs` is as `propose` left it, or empty for a plan that is resumed. */
    lochan_status (*execute)(struct plan_run *run, lochan_error *err);
    /* May be NULL. Runs under the lock, with the table reloaded, once the inputs have been found
     * unchanged. */
    lochan_status (*before_commit)(struct plan_run *run, lochan_error *err);
};

struct reorganize_steps {
    bool is_automatic;
    bool resume, plan, execute;
};

lochan_status reorganize(struct table *table, const struct reorganizer *kind,
                         struct reorganize_steps steps, struct service_result *result,
                         lochan_error *err);

/* Its steps for one plan, in their order. The kind's files are written before the commit. The first
 * leaves `transaction` NULL if there is no plan to resume, or nothing to plan. */
lochan_status plan_run_take(struct plan_run *run, bool resumes, lochan_error *err);
lochan_status plan_run_prepare(struct plan_run *run, lochan_error *err);
lochan_status plan_run_commit(struct plan_run *run, struct service_result *result,
                              lochan_error *err);
void plan_run_count(const struct plan_run *run, bool was_resumed, struct service_result *result);
void plan_run_release(struct plan_run *run);

/* Looks up slices by the partition and file id of a plan's entries. A plan's paths are never used,
 * since in a copied table they point at the original. */
struct slice_finder {
    struct view_time time;
    struct name_set partitions;
    struct buffer lists; /* struct slice_list, by the partition's number */
};

/* Sets `out` to NULL if the group is gone. */
lochan_status slice_finder_find(struct slice_finder *finder, struct plan_run *run,
                                struct file_group_id group, const struct file_slice **out,
                                lochan_error *err);
void slice_finder_release(struct slice_finder *finder);

/* The group that a compaction's operation or a clustering's slice names. */
lochan_status plan_entry_group(const json_t *entry, struct file_group_id *out, lochan_error *err);

/* Thread-safe, all three. The first sets the names of `stat`; `file_id` is NULL for a new group. */
lochan_status plan_run_name_file(struct plan_run *run, const char *partition, const char *file_id,
                                 size_t task, struct write_stat *stat, lochan_error *err);
lochan_status plan_run_add_stat(struct plan_run *run, const struct write_stat *stat,
                                lochan_error *err);
lochan_status plan_run_advance(struct plan_run *run, lochan_error *err);

/* The memory that each of the running tasks may use. */
static inline uint64_t plan_run_task_memory(const struct plan_run *run) {
    return budget_of_lane(run->table, SHARE_REORGANIZED_ROWS);
}

#endif
