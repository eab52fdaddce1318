#include "service/clean.h"

#include "commit/maintenance.h"
#include "service/retention.h"

struct cleaning {
    char after[INSTANT_TEXT_BYTES]; /* the last pending clean that was taken up */
    bool was_pending;
    struct retention retention;
    struct clean_job job;
};

static const struct instant *next_pending(const struct timeline *timeline, const char *after) {
    for (const struct instant *each = timeline->instants;
         each < timeline->instants + timeline->count; each++)
        if (instant_is(each, "clean") && instant_is_pending(each) && strcmp(each->time, after) > 0)
            return each;
    return NULL;
}

static lochan_status take_up_pending(struct table *table, struct locked_table *locked,
                                     void *argument, lochan_error *err) {
    struct cleaning *cleaning = argument;
    TRY(maintenance_prepare(table, locked, err));
    const struct instant *pending = next_pending(&locked->timeline, cleaning->after);
    cleaning->was_pending = pending != NULL;
    if (!pending) return LOCHAN_OK;
    memcpy(cleaning->after, pending->time, strlen(pending->time) + 1);
    return clean_resume(locked, pending, &cleaning->job, err);
}

/* The horizon was found without the lock, which time only makes cautious. The files are chosen
 * under it, so that no savepoint or restore can come between. */
static lochan_status make_plan(struct table *table, struct locked_table *locked, void *argument,
                               lochan_error *err) {
    struct cleaning *cleaning = argument;
    const struct retention *retention = &cleaning->retention;
    TRY(maintenance_prepare(table, locked, err));
    /* Another process has just begun one. */
    if (next_pending(&locked->timeline, cleaning->after)) return LOCHAN_OK;
    TRY(obsolete_find(table, retention->rule, retention->partitions, &cleaning->job.files, err));
    if (table->settings.dry_run) return LOCHAN_OK;
    if (obsolete_count(&cleaning->job.files))
        return clean_begin(locked, retention->terms, &cleaning->job, err);
    return retention->is_large ? retention_remember(table, retention, err) : LOCHAN_OK;
}

static lochan_status run_job(struct table *table, maintenance_step *start,
                             struct cleaning *cleaning, struct clean_result *result,
                             lochan_error *err) {
    struct clean_job *job = &cleaning->job;
    lochan_status status = maintenance_run(table, start, cleaning, err);
    if (status == LOCHAN_OK && (job->plan || obsolete_count(&job->files))) {
        result->resumed += cleaning->was_pending;
        status = clean_finish(table, job, &result->removal, err);
    }
    if (status == LOCHAN_OK && *job->completion) {
        memcpy(result->instant, job->time, sizeof job->time);
        memcpy(result->completion, job->completion, sizeof job->completion);
    }
    clean_job_release(job);
    *job = (struct clean_job){0};
    return status;
}

static lochan_status clean(struct table *table, bool is_thorough, struct clean_result *result,
                           lochan_error *err) {
    struct cleaning cleaning = {.was_pending = is_thorough || next_pending(&table->timeline, "")};
    lochan_status status = LOCHAN_OK;
    while (cleaning.was_pending)
        TRY_OR_DONE(run_job(table, take_up_pending, &cleaning, result, err));
    TRY_OR_DONE(retention_assess(table, is_thorough, &cleaning.retention, err));
    if (cleaning.retention.partitions.count || cleaning.retention.is_large)
        status = run_job(table, make_plan, &cleaning, result, err);
done:
    retention_release(&cleaning.retention);
    return status;
}

lochan_status clean_table(struct table *table, struct clean_result *result, lochan_error *err) {
    return clean(table, true, result, err);
}

lochan_status clean_if_due(struct table *table, struct clean_result *result, lochan_error *err) {
    const struct clean_settings *settings = &table->settings.clean;
    if (!settings->is_automatic || (table->layout.is_foreign && !settings->is_chosen))
        return LOCHAN_OK;
    return clean(table, false, result, err);
}
