/* Carrying out a clean: its plan is published under the table's lock, its files are deleted without
 * the lock, and it completes under the lock. Anyone may finish a pending one, even side by side. */
#ifndef LOCHAN_COMMIT_CLEAN_H
#define LOCHAN_COMMIT_CLEAN_H

#include "commit/obsolete.h"
#include "commit/rollback.h"

/* A zeroed job has no plan. */
struct clean_job {
    char time[INSTANT_TEXT_BYTES], completion[INSTANT_TEXT_BYTES];
    json_t *plan;
    struct obsolete_list files;
};

void clean_job_release(struct clean_job *job);

/* What a plan says besides its files. */
struct clean_terms {
    const char *policy;
    /* Hudi takes the table to be readable from this commit on, and the groups that were replaced
     * before it to be gone. NULL if the policy does not go by commits. */
    const char *earliest_retained;
    json_t *extra; /* borrowed; a map of texts */
};

/* Publishes a plan for the job's files. */
lochan_status clean_begin(const struct locked_table *locked, struct clean_terms terms,
                          struct clean_job *job, lochan_error *err);

/* Makes a job of a pending clean. One that has no readable plan gives none, and is withdrawn once
 * it is old. The table must have been loaded under this lock. A dry run only reads. */
lochan_status clean_resume(const struct locked_table *locked, const struct instant *pending,
                           struct clean_job *job, lochan_error *err);

/* Deletes the job's files and completes its instant. The caller does not hold the lock. A dry run
 * only counts. */
lochan_status clean_finish(struct table *table, struct clean_job *job, struct removal *removal,
                           lochan_error *err);

#endif
