/* Each thread claims a part and a ticket with it. The holder of the oldest ticket writes as it
 * goes. The others format ahead until they hold AHEAD_BYTES, then wait for their turn. The oldest
 * ticket never waits, so there is no deadlock. */
#include "format/output/output.h"

#include <stdatomic.h>

enum { AHEAD_BYTES = 16 << 20, MOST_WORKERS = 8 };

struct queue {
    struct output *output; /* belongs to whoever has the turn */
    output_formatter formatter;
    const void *format;

    pthread_mutex_t claim_mutex;
    uint64_t next_ticket;
    bool exhausted;

    pthread_mutex_t turn_mutex;
    pthread_cond_t turn_passed;
    _Atomic uint64_t turn;
    atomic_bool failed;
};

struct worker {
    struct queue *queue;
    uint64_t ticket;
    struct batch batch;
    struct buffer text, scratch;
    size_t rows_held;
};

static lochan_status claim(struct worker *worker, struct row_part **part, lochan_error *err) {
    struct queue *queue = worker->queue;
    struct row_source *source = queue->output->source;
    lochan_status status = LOCHAN_OK;
    *part = NULL;
    pthread_mutex_lock(&queue->claim_mutex);
    if (!queue->exhausted && !queue->failed) status = source->claim(source, part, err);
    queue->exhausted = status != LOCHAN_OK || !*part;
    worker->ticket = queue->next_ticket++;
    pthread_mutex_unlock(&queue->claim_mutex);
    return status;
}

static void end_turn(struct queue *queue, bool failed) {
    pthread_mutex_lock(&queue->turn_mutex);
    if (failed)
        queue->failed = true;
    else
        queue->turn++;
    pthread_cond_broadcast(&queue->turn_passed);
    pthread_mutex_unlock(&queue->turn_mutex);
}

/* Writes nothing if another worker has failed: that one reports the error. */
static lochan_status write_in_turn(struct worker *worker, lochan_error *err) {
    struct queue *queue = worker->queue;
    pthread_mutex_lock(&queue->turn_mutex);
    while (queue->turn != worker->ticket && !queue->failed)
        pthread_cond_wait(&queue->turn_passed, &queue->turn_mutex);
    pthread_mutex_unlock(&queue->turn_mutex);
    if (queue->failed || worker->rows_held == 0) return LOCHAN_OK;

    TRY(storage_write(queue->output->file, buffer_bytes(&worker->text), err));
    TRY(output_count_rows(queue->output, worker->rows_held, err));
    buffer_clear(&worker->text);
    worker->rows_held = 0;
    return LOCHAN_OK;
}

static lochan_status write_part(struct worker *worker, struct row_part *part, lochan_error *err) {
    struct queue *queue = worker->queue;
    while (!queue->failed) {
        TRY(part->next(part, &worker->batch, err));
        if (worker->batch.row_count == 0) break;
        queue->formatter(queue->format, &worker->batch, &worker->scratch, &worker->text);
        TRY(buffer_status(&worker->text, err));
        worker->rows_held += worker->batch.row_count;
        if (queue->turn == worker->ticket || worker->text.size >= AHEAD_BYTES)
            TRY(write_in_turn(worker, err));
    }
    return write_in_turn(worker, err);
}

static lochan_status work(void *argument, size_t index, lochan_error *err) {
    (void)index;
    struct worker worker = {.queue = argument};
    lochan_status status = batch_init(&worker.batch, worker.queue->output->source->schema, err);
    while (status == LOCHAN_OK) {
        struct row_part *part;
        status = claim(&worker, &part, err);
        if (status != LOCHAN_OK || !part) break;
        status = write_part(&worker, part, err);
        row_part_close(part);
        if (status == LOCHAN_OK) end_turn(worker.queue, false);
    }
    if (status != LOCHAN_OK) end_turn(worker.queue, true);
    batch_release(&worker.batch);
    buffer_release(&worker.text);
    buffer_release(&worker.scratch);
    return status;
}

lochan_status output_in_order(struct output *output, output_formatter formatter, const void *format,
                              lochan_error *err) {
    struct queue queue = {.output = output,
                          .formatter = formatter,
                          .format = format,
                          .claim_mutex = PTHREAD_MUTEX_INITIALIZER,
                          .turn_mutex = PTHREAD_MUTEX_INITIALIZER,
                          .turn_passed = PTHREAD_COND_INITIALIZER};
    struct pool *pool = output->context->pool;
    return pool_run(pool, MIN(pool_thread_count(pool), MOST_WORKERS), work, &queue, err);
}
