/* Running one task of a split operation. */
#ifndef LOCHAN_SPLIT_WORKER_H
#define LOCHAN_SPLIT_WORKER_H

#include "column/source.h"
#include "split/coordinator.h"

struct worker {
    /* Set by worker_read_task. */
    uint64_t split_id, round, number;
    enum task_kind kind;
    const char *location;
    enum operation operation;
    struct arena *arena; /* borrowed */
    struct cursor in;    /* the rest of the task */

    /* Borrowed, and set by the caller. */
    struct table *table;
    struct row_source *const *sources; /* of the part */
    size_t source_count;
    const lochan_bytes *parcels;
    size_t parcel_count;

    /* Set by worker_run. */
    struct buffer *outputs;
    size_t output_count;
    struct buffer body, warnings;
    struct buffer result;
};

/* Copies the task into `arena`, and sets the coordinator's `options` and the table's `image`, whose
 * properties the caller releases in any case. */
lochan_status worker_read_task(struct worker *worker, struct bytes task, struct arena *arena,
                               struct properties *options, struct table_image *image,
                               lochan_error *err);

/* Reads on to the body, for a task that is not run with worker_run. */
lochan_status worker_check_parcels(struct worker *worker, lochan_error *err);

static inline bool worker_reads_part(const struct worker *worker) {
    return worker->kind == TASK_SURVEY || worker->kind == TASK_ROUTE;
}

/* Sets the result and the outputs. A conflict is a result, since it is the coordinator's to retry.
 */
lochan_status worker_run(struct worker *worker, lochan_error *err);
/* Releases what worker_run has set. */
void worker_release(struct worker *worker);

/* ---- For the kinds of task ---- */

static inline struct cursor worker_parcel(const struct worker *worker, size_t index) {
    return cursor_over((struct bytes){worker->parcels[index].data, worker->parcels[index].size});
}

/* For a task that lists file groups: adds what the image of the timeline lacks. */
lochan_status worker_complete_timeline(const struct worker *worker, lochan_error *err);

/* Each reads `in`, appends to `body` and fills the outputs; worker_run checks all three. */
typedef lochan_status task_function(struct worker *worker, lochan_error *err);
task_function survey_run, route_run, locate_run, deal_run, write_groups_run, collect_run,
    index_logs_run, compaction_run;

#endif
