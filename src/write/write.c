/* A write is a straight line: shape, stage, plan, execute. If it loses a conflict, the last two are
 * repeated on the new snapshot, so writes take effect as if they had run one after another. */
#include "write/write.h"

#include <stdio.h>

#include "base/system.h"
#include "commit/transaction.h"
#include "index/bucket_check.h"
#include "index/key_rule.h"
#include "scan/state.h"
#include "write/execute.h"
#include "write/spelling.h"
#include "write/steps.h"

/* Either rows or a condition. */
struct request {
    const struct write_shape *shape;
    const struct staged_rows *staged;
    const char *condition;
    const struct rehearsal *planning; /* for rows */
    bool is_rehearsal;
};

lochan_status write_find_earlier(const struct table *table, struct write_result *result,
                                 lochan_error *err) {
    *result = (struct write_result){0};
    const struct instant *earlier = NULL;
    if (table->settings.batch_id && table->exists)
        TRY(commit_find_batch(table, table->settings.batch_id, &earlier, err));
    if (!earlier) return LOCHAN_OK;
    result->repeated = true;
    (void)snprintf(result->instant, sizeof result->instant, "%s", earlier->time);
    (void)snprintf(result->completion, sizeof result->completion, "%s", earlier->completion);
    return LOCHAN_OK;
}

/* A batch id or checkpoint is committed even if no row changes, or a repeat could change rows
 * later. */
bool write_needs_commit(const struct table *table, const struct write_shape *shape,
                        const struct write_result *result) {
    return result->inserted || result->updated || result->deleted || result->appended ||
           table->settings.batch_id || table->checkpoint.position ||
           shape->table_schema != table->schema;
}

lochan_status write_blame_snapshot(const struct table *table, lochan_status status,
                                   lochan_error *err) {
    lochan_error problem;
    if ((status != LOCHAN_NOT_FOUND && status != LOCHAN_CORRUPT && status != LOCHAN_IO) ||
        state_check_snapshot(table, &problem) != LOCHAN_CONFLICT)
        return status;
    return error_set(err, LOCHAN_CONFLICT, "%s", problem.message);
}

static lochan_status make_plan(const struct table *table, const struct request *request,
                               struct write_plan *plan, lochan_error *err) {
    if (!request->staged)
        return plan_delete_where(table, request->shape, request->condition, plan, err);
    TRY(plan_rows(table, request->staged, request->planning, plan, err));
    if (request->is_rehearsal || !plan_is_too_blind(plan)) return LOCHAN_OK;
    write_plan_release(plan);
    return plan_rows(table, request->staged, &(struct rehearsal){.index = request->planning->index},
                     plan, err);
}

static lochan_status attempt(struct table *table, const struct request *request,
                             struct write_result *result, lochan_error *err) {
    const struct settings *settings = &table->settings;
    const struct index_ops *index =
        request->staged ? request->planning->index->ops : index_of_kind(settings->index);
    struct write_plan plan = {0};
    lochan_status status;
    double start = system_seconds();
    TRY_OR_DONE(make_plan(table, request, &plan, err));
    write_plan_count(table, &plan, result);
    bool is_real = !settings->dry_run && !request->is_rehearsal;
    bool commits = is_real && write_needs_commit(table, request->shape, result);
    if (!commits) TRY_OR_DONE(state_check_snapshot(table, err));
    result->index_seconds = MIN(result->index_seconds, system_seconds() - start);
    result->index.counts_false_positives = index && index->has_filters;

    if (request->shape->operation == OPERATION_OVERWRITE && settings->overwrite_all &&
        result->inserted == 0)
        status = error_set(
            err, LOCHAN_REFUSED,
            "overwrite --all with no rows would empty the table; to do that, use delete --where");
    else if (commits)
        status = execute_plan(table, &plan, result, err);
    else if (is_real && (!table->exists || table->has_unsaved_properties))
        status = commit_save_table(table, err);
done:
    write_plan_release(&plan);
    return write_blame_snapshot(table, status, err);
}

bool write_may_retry(const struct table *table, lochan_status status, unsigned retry) {
    return status == LOCHAN_CONFLICT && retry < table->settings.conflict_retries &&
           !table->is_locked_out;
}

/* A random wait, longer each time, keeps rivals from meeting again and again. */
lochan_status write_back_off(const struct table *table, unsigned retry, double attempt_seconds,
                             lochan_error *err) {
    enum { LEAST_SPAN_MS = 10, MOST_SPAN_MS = 5000 };
    uint32_t random;
    TRY(system_random(&random, sizeof random, err));
    double span_ms = (LEAST_SPAN_MS + attempt_seconds * 1000) * (1U << MIN(retry, 6));
    system_sleep_ms(random % (uint32_t)MIN(span_ms, MOST_SPAN_MS));
    return context_progress(table->context, "retrying", retry + 1, table->settings.conflict_retries,
                            err);
}

static lochan_status write_with_retries(struct table *table, const struct request *request,
                                        struct write_result *result, lochan_error *err) {
    for (unsigned retry = 0;; retry++) {
        double start = system_seconds();
        lochan_status status = attempt(table, request, result, err);
        if (!write_may_retry(table, status, retry) || request->is_rehearsal) return status;
        TRY(write_back_off(table, retry, system_seconds() - start, err));
        TRY(table_refresh(table, err));
        TRY(write_find_earlier(table, result, err));
        if (result->repeated) return LOCHAN_OK;
    }
}

static lochan_status prepare_table(struct table *table, enum operation operation,
                                   struct row_source *const *sources, size_t source_count,
                                   lochan_error *err) {
    if (table->layout.key_fields.count == 0 &&
        (operation == OPERATION_UPSERT || operation == OPERATION_DELETE)) {
        if (!table->exists)
            return error_set(err, LOCHAN_USAGE, "an upsert that creates a table needs --key");
        return error_set(err, LOCHAN_REFUSED,
                         "the table has generated keys, so rows cannot be found by key; use "
                         "insert, overwrite or delete --where");
    }
    if (!table->schema) TRY(write_adopt_schema(table, sources, source_count, err));
    TRY(buckets_settle(table, err));
    return spelling_settle(table, err);
}

/* Only an index that searches its partition's files finds every copy of a key. */
static lochan_status check_duplicates(const struct table *table, const struct index *index,
                                      enum operation operation, lochan_error *err) {
    if (operation != OPERATION_INSERT || table->settings.duplicates != DUPLICATES_ALLOW ||
        !table->layout.key_fields.count || (index->ops->shape == SHAPE_SEARCH && !index->is_global))
        return LOCHAN_OK;
    return error_set(err, LOCHAN_REFUSED,
                     "the %s index keeps one row for each key, so it cannot do "
                     "--allow-duplicates; use upsert or --drop-duplicates",
                     index_kind_name(index->kind));
}

lochan_status write_prepare(struct table *table, const struct index *index,
                            enum operation operation, struct row_source *const *sources,
                            size_t source_count, lochan_error *err) {
    TRY(check_duplicates(table, index, operation, err));
    return prepare_table(table, operation, sources, source_count, err);
}

/* `request` says how to plan, and gets the rows. */
static lochan_status stage_and_write(struct table *table, enum operation operation,
                                     struct row_source *const *sources, size_t source_count,
                                     struct request request, struct write_result *result,
                                     lochan_error *err) {
    const struct index *index = request.planning->index;
    TRY(write_prepare(table, index, operation, sources, source_count, err));
    if (!request.is_rehearsal && !table->settings.overwrite_all) TRY(key_rule_settle(table, err));
    struct arena arena = {0};
    struct write_shape shape;
    struct staged_rows staged = {0};
    request.shape = &shape;
    request.staged = &staged;
    lochan_status status;
    TRY_OR_DONE(shape_decide(table, operation, index->is_global, sources, source_count, &arena,
                             &shape, err));
    TRY_OR_DONE(stage_rows(table, &shape, sources, source_count, &staged, err));
    TRY_OR_DONE(shape_settle(table, &arena, &shape, err));
    status = write_with_retries(table, &request, result, err);
done:
    staged_rows_release(&staged);
    arena_release(&arena);
    return status;
}

lochan_status write_rows_with_index(struct table *table, struct index *index,
                                    enum operation operation, struct row_source *const *sources,
                                    size_t source_count, struct write_result *result,
                                    lochan_error *err) {
    TRY(write_find_earlier(table, result, err));
    if (result->repeated) return LOCHAN_OK;
    /* A dry run is asked for its counts. */
    struct rehearsal planning = {.index = index,
                                 .may_append = table->settings.indexing.appends_blindly &&
                                               !table->settings.dry_run};
    return stage_and_write(table, operation, sources, source_count,
                           (struct request){.planning = &planning}, result, err);
}

lochan_status write_rows(struct table *table, enum operation operation,
                         struct row_source *const *sources, size_t source_count,
                         struct write_result *result, lochan_error *err) {
    struct index index;
    lochan_status status = index_open(table, table->settings.index, &index, err);
    if (status == LOCHAN_OK)
        status =
            write_rows_with_index(table, &index, operation, sources, source_count, result, err);
    index_close(&index);
    return status;
}

lochan_status write_rehearse(struct table *table, enum operation operation,
                             struct row_source *const *sources, size_t source_count,
                             const struct rehearsal *rehearsal, struct write_result *result,
                             lochan_error *err) {
    *result = (struct write_result){0};
    return stage_and_write(table, operation, sources, source_count,
                           (struct request){.planning = rehearsal, .is_rehearsal = true}, result,
                           err);
}

lochan_status write_delete_where(struct table *table, const char *condition,
                                 struct write_result *result, lochan_error *err) {
    TRY(write_find_earlier(table, result, err));
    if (result->repeated) return LOCHAN_OK;
    if (!table->schema) return error_set(err, LOCHAN_REFUSED, "the table has no columns yet");
    struct arena arena = {0};
    struct write_shape shape;
    lochan_status status =
        shape_decide(table, OPERATION_DELETE, false, NULL, 0, &arena, &shape, err);
    if (status == LOCHAN_OK) status = shape_settle(table, &arena, &shape, err);
    if (status == LOCHAN_OK)
        status = write_with_retries(
            table, &(struct request){.shape = &shape, .condition = condition}, result, err);
    arena_release(&arena);
    return status;
}
