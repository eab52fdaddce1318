#include "ingest/background.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "base/system.h"
#include "ingest/job.h"

enum { WAIT_MS = 5 };

struct background {
    const struct ingest_request *request;
    const struct properties *options;
    const struct context *like;
    struct context context; /* without a pool, which leaves the other processors to the commits */
    struct storage *storage;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_closing;

    pthread_mutex_t mutex; /* for the rest */
    pthread_cond_t woken;
    bool is_due, is_busy, has_backlog;
    struct compaction_backlog backlog;
};

static int ask_if_closing(void *argument, const char *stage, uint64_t done, uint64_t total) {
    (void)stage, (void)done, (void)total;
    return ((struct background *)argument)->is_closing;
}

static void warn_unless_closing(void *argument, const char *message) {
    const struct background *background = argument;
    if (!background->is_closing)
        background->like->on_warning(background->like->warning_user, message);
}

static lochan_status run_services(struct background *background, struct compaction_backlog *backlog,
                                  lochan_error *err) {
    struct table *table = NULL;
    lochan_status status;
    TRY_OR_DONE(table_open(&background->context, background->storage, background->options,
                           OPERATION_UPSERT, &table, err));
    table->settings.memory_bytes /= 2; /* the commits go on meanwhile */
    TRY_OR_DONE(background->request->attach(table, err));
    upkeep_after_write(table, true, &(struct upkeep_result){0});
    *backlog = compaction_backlog(table);
done:
    job_close_table(table);
    return status;
}

static void *run(void *argument) {
    struct background *background = argument;
    pthread_mutex_lock(&background->mutex);
    for (;;) {
        while (!background->is_due && !background->is_closing)
            pthread_cond_wait(&background->woken, &background->mutex);
        if (background->is_closing) break;
        background->is_due = false;
        background->is_busy = true;
        pthread_mutex_unlock(&background->mutex);

        struct compaction_backlog backlog = {0};
        lochan_error problem;
        bool has_run = run_services(background, &backlog, &problem) == LOCHAN_OK;
        if (!has_run) context_warn(&background->context, "the table's upkeep: %s", problem.message);

        pthread_mutex_lock(&background->mutex);
        background->is_busy = false;
        background->has_backlog = has_run;
        background->backlog = backlog;
    }
    pthread_mutex_unlock(&background->mutex);
    return NULL;
}

lochan_status background_open(const struct ingest_request *request,
                              const struct properties *options, const struct context *like,
                              struct background **out, lochan_error *err) {
    struct background *background = *out = mem_calloc(1, sizeof *background);
    if (!background) return error_no_memory(err);
    background->request = request;
    background->options = options;
    background->like = like;
    background->context = (struct context)CONTEXT_INIT;
    background->context.on_warning = warn_unless_closing;
    background->context.on_progress = ask_if_closing;
    background->context.warning_user = background->context.progress_user = background;
    pthread_mutex_init(&background->mutex, NULL);
    pthread_cond_init(&background->woken, NULL);
    TRY(storage_open(request->location, &background->storage, err));
    background->has_thread = pool_start_thread(&background->thread, run, background);
    return background->has_thread ? LOCHAN_OK
                                  : error_set(err, LOCHAN_NO_MEMORY, "cannot start a thread");
}

void background_close(struct background *background) {
    if (!background) return;
    background->is_closing = true;
    background_wake(background);
    if (background->has_thread) pthread_join(background->thread, NULL);
    storage_close(background->storage);
    pthread_cond_destroy(&background->woken);
    pthread_mutex_destroy(&background->mutex);
    mem_free(background);
}

void background_wake(struct background *background) {
    pthread_mutex_lock(&background->mutex);
    background->is_due = true;
    pthread_cond_signal(&background->woken);
    pthread_mutex_unlock(&background->mutex);
}

bool background_wait(struct background *background) {
    pthread_mutex_lock(&background->mutex);
    bool is_done = !background->is_due && !background->is_busy;
    pthread_mutex_unlock(&background->mutex);
    if (!is_done) system_sleep_ms(WAIT_MS);
    return is_done;
}

void background_read_backlog(struct background *background, struct compaction_backlog *out) {
    pthread_mutex_lock(&background->mutex);
    if (background->has_backlog) *out = background->backlog;
    background->has_backlog = false;
    pthread_mutex_unlock(&background->mutex);
}
