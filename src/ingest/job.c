#include "ingest/job.h"

#include <stdlib.h>

#include "base/system.h"
#include "base/utf8.h"
#include "commit/companion.h"
#include "format/avro/schema.h"
#include "ingest/background.h"
#include "ingest/metrics.h"
#include "table/budget.h"
#include "table/checkpoint.h"
#include "write/write.h"

enum { MOST_REMEMBERED_WARNINGS = 1000, RETRY_PAUSE_MS = 20 };

/* The table is opened for every commit, and would warn of the same things each time. */
static void warn_once(void *argument, const char *message) {
    struct job *job = argument;
    pthread_mutex_lock(&job->warned_mutex);
    bool is_new = name_set_find(&job->warned, bytes_of(message)) == NAME_ABSENT;
    if (is_new && name_set_count(&job->warned) < MOST_REMEMBERED_WARNINGS)
        (void)name_set_add(&job->warned, bytes_of(message), &(uint32_t){0}, NULL);
    pthread_mutex_unlock(&job->warned_mutex);
    if (is_new) context_warn(job->request->context, "%s", message);
}

lochan_status job_start(struct job *job, const struct ingest_request *request, lochan_error *err) {
    job->request = request;
    job->context = (struct context)CONTEXT_INIT;
    job->context.on_warning = warn_once;
    job->context.warning_user = job;
    pthread_mutex_init(&job->warned_mutex, NULL);
    job->status.lag = -1;
    job->started_at = job->told_at = system_seconds();
    TRY(properties_set_all(&job->options, request->options, err));
    TRY(settings_without_table(&job->context, request->options, OPERATION_UPSERT, &job->arena,
                               &job->settings, err));
    TRY(storage_open(request->location, &job->storage, err));
    TRY(metrics_write(job->settings.ingest.metrics_file, request->location, &job->status, err));
    return pool_open(budget_threads(&job->settings), &job->context.pool, err);
}

void job_end(struct job *job) {
    index_close(&job->index);
    while (job->background && !job->is_stopping && !background_wait(job->background)) job_poll(job);
    background_close(job->background);
    pool_close(job->context.pool);
    storage_close(job->storage);
    name_set_release(&job->warned);
    pthread_mutex_destroy(&job->warned_mutex);
    properties_release(&job->options);
    arena_release(&job->committed_arena);
    arena_release(&job->arena);
}

/* ---- The table ---- */

lochan_status job_open_table(struct job *job, struct table **out, lochan_error *err) {
    TRY(table_open(&job->context, job->storage, &job->options, OPERATION_UPSERT, out, err));
    struct table *table = *out;
    TRY(job->request->attach(table, err));
    if (!table->layout.key_fields.count)
        return error_set(err, table->exists ? LOCHAN_REFUSED : LOCHAN_USAGE, "%s",
                         table->exists
                             ? "the table has generated keys, so changes cannot find their rows"
                             : "an ingest that creates a table needs --key");
    if (table->schema || !table->settings.schema_file) return LOCHAN_OK;
    const struct field *schema;
    TRY(avro_schema_read_file(table->settings.schema_file, &table->arena, &schema, err));
    return table_adopt_schema(table, schema, err);
}

void job_close_table(struct table *table) {
    companions_close(table);
    table_close(table);
}

static lochan_status remember(struct job *job, struct checkpoint checkpoint, lochan_error *err) {
    struct arena arena = {0};
    const char **texts[] = {&checkpoint.position, &checkpoint.source_table};
    bool failed = false;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i]) failed |= !(*texts[i] = arena_strdup(&arena, *texts[i]));
    arena_release(&job->committed_arena);
    job->committed_arena = arena;
    job->committed = checkpoint;
    return failed ? error_no_memory(err) : LOCHAN_OK;
}

lochan_status job_find_checkpoint(struct job *job, const struct table *table, const char *source,
                                  lochan_error *err) {
    if (source && !utf8_is_valid(bytes_of(source)))
        return error_set(err, LOCHAN_USAGE, "the path of the source is not UTF-8");
    struct arena scratch = {0};
    struct checkpoint found = {0};
    job->status.backlog = compaction_backlog(table);
    lochan_status status =
        source ? checkpoint_find(table, source, &scratch, &found, err) : LOCHAN_OK;
    if (status == LOCHAN_OK) status = remember(job, found, err);
    arena_release(&scratch);
    return status;
}

/* ---- Committing ---- */

static lochan_status check_not_overtaken(struct job *job, struct table *table, bool *is_overtaken,
                                         lochan_error *err) {
    const char *known =
        arena_strdup(&table->arena, job->committed.position ? job->committed.position : "");
    if (!known) return error_no_memory(err);
    TRY(job_find_checkpoint(job, table, job->committed.source, err));
    *is_overtaken = strcmp(known, job->committed.position ? job->committed.position : "") != 0;
    if (*is_overtaken)
        context_warn(&job->context, "another job has ingested from the same source, or the table "
                                    "was rolled back; going on from where the table is");
    return LOCHAN_OK;
}

/* Keeps the index open from one commit to the next, unless the table has been given another. */
static lochan_status warm_index(struct job *job, const struct table *table, lochan_error *err) {
    if (job->index.ops && job->index.kind == table->settings.index) return LOCHAN_OK;
    index_close(&job->index);
    return index_open(table, table->settings.index, &job->index, err);
}

static lochan_status write_checkpointed(struct job *job, struct table *table,
                                        const struct job_write *write, struct write_result *result,
                                        lochan_error *err) {
    struct row_source *rows = NULL;
    if (write->open_rows) TRY(write->open_rows(write->argument, table, &rows, err));
    /* A retry must look at the checkpoint first, so it is not left to the write. */
    table->settings.conflict_retries = 0;
    table->settings.add_columns = true;
    /* The table may have columns that the rows were read without. */
    if (table->settings.missing != MISSING_KEEP) table->settings.missing = MISSING_NULL;
    table->checkpoint = write->checkpoint;
    lochan_status status = warm_index(job, table, err);
    /* A table without columns can have no commit. */
    if (status == LOCHAN_OK && (rows || table->schema))
        status = write_rows_with_index(table, &job->index, OPERATION_UPSERT, &rows, rows != NULL,
                                       result, err);
    row_source_close(rows);
    return status;
}

static lochan_status attempt(struct job *job, const struct job_write *write, bool *is_overtaken,
                             unsigned *retries, struct write_result *result, lochan_error *err) {
    struct table *table = NULL;
    lochan_status status;
    TRY_OR_DONE(job_open_table(job, &table, err));
    *retries = table->settings.conflict_retries;
    TRY_OR_DONE(check_not_overtaken(job, table, is_overtaken, err));
    if (!*is_overtaken) status = write_checkpointed(job, table, write, result, err);
done:
    job_close_table(table);
    return status;
}

static lochan_status note_commit(struct job *job, const struct job_write *write,
                                 const struct write_result *result, double seconds,
                                 lochan_error *err) {
    struct ingest_status *status = &job->status;
    job->commit_seconds[status->commits++ % TIMED_COMMITS] = status->commit_seconds = seconds;
    status->committed_at_ms = system_clock_ms();
    memcpy(status->instant, result->instant, sizeof status->instant);
    TRY(remember(job, write->checkpoint, err));
    if (!job->background)
        TRY(background_open(job->request, &job->options, &job->context, &job->background, err));
    background_wake(job->background);
    return LOCHAN_OK;
}

lochan_status job_commit(struct job *job, const struct job_write *write, bool *is_overtaken,
                         lochan_error *err) {
    double start = system_seconds();
    struct write_result result = {0};
    *is_overtaken = false;
    for (unsigned retry = 0, retries = job->settings.conflict_retries;; retry++) {
        result = (struct write_result){0};
        lochan_status status = attempt(job, write, is_overtaken, &retries, &result, err);
        if (status == LOCHAN_OK) break;
        if (status != LOCHAN_CONFLICT || retry >= retries) return status;
        uint16_t random;
        TRY(system_random(&random, sizeof random, err));
        system_sleep_ms(random % (RETRY_PAUSE_MS << MIN(retry, 8)));
    }
    return *result.completion ? note_commit(job, write, &result, system_seconds() - start, err)
                              : LOCHAN_OK;
}

/* ---- The status ---- */

void job_poll(struct job *job) {
    job->is_stopping |= context_progress(job->request->context, "ingesting", job->changes_read, 0,
                                         NULL) != LOCHAN_OK;
}

static int compare_seconds(const void *a, const void *b) {
    return ORDER_OF(*(const double *)a, *(const double *)b);
}

static void find_percentiles(struct job *job) {
    double sorted[TIMED_COMMITS];
    size_t count = (size_t)MIN(job->status.commits, TIMED_COMMITS);
    if (!count) return;
    memcpy(sorted, job->commit_seconds, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_seconds);
    job->status.commit_p50_seconds = sorted[(count - 1) / 2];
    job->status.commit_p99_seconds = sorted[(count * 99 + 99) / 100 - 1];
}

void job_tell(struct job *job, int64_t lag, bool now) {
    double time = system_seconds();
    struct ingest_status *status = &job->status;
    if (job_should_tell(job, time)) {
        status->changes_per_second =
            (double)(job->changes_read - job->changes_told) / (time - job->told_at);
        job->changes_told = job->changes_read;
        job->told_at = time;
    } else if (!now) {
        return;
    }
    status->lag = lag;
    status->seconds = time - job->started_at;
    find_percentiles(job);
    if (job->background) background_read_backlog(job->background, &status->backlog);
    lochan_error problem;
    if (metrics_write(job->settings.ingest.metrics_file, job->request->location, status, &problem))
        context_warn(&job->context, "%s", problem.message);
    job->request->tell(job->request->argument, status);
}
