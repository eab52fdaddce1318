/* Each thread claims a part and a ticket with it. The holder of the oldest ticket delivers as it
 * goes. The others read ahead until they hold their share, then wait for their turn. The oldest
 * ticket never waits, so there is no deadlock. */
#include "column/ordered.h"

#include <stdatomic.h>

enum { MOST_WORKERS = 8 };

struct queue {
    struct row_source *source;
    struct ordered_sink *sink;
    size_t share_bytes;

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
    struct held_rows held;
};

static lochan_status claim(struct worker *worker, struct row_part **part, lochan_error *err) {
    struct queue *queue = worker->queue;
    struct row_source *source = queue->source;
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

/* Delivers nothing if another worker has failed: that one reports the error. */
static lochan_status deliver_in_turn(struct worker *worker, lochan_error *err) {
    struct queue *queue = worker->queue;
    pthread_mutex_lock(&queue->turn_mutex);
    while (queue->turn != worker->ticket && !queue->failed)
        pthread_cond_wait(&queue->turn_passed, &queue->turn_mutex);
    pthread_mutex_unlock(&queue->turn_mutex);
    if (queue->failed) return LOCHAN_OK;

    TRY(queue->sink->deliver(queue->sink, &worker->held, err));
    buffer_clear(&worker->held.data);
    worker->held.row_count = worker->held.size_bytes = 0;
    return LOCHAN_OK;
}

static lochan_status read_part(struct worker *worker, struct row_part *part, lochan_error *err) {
    struct queue *queue = worker->queue;
    while (!queue->failed) {
        TRY(part->next(part, &worker->batch, err));
        if (worker->batch.row_count == 0) break;
        worker->held.row_count += worker->batch.row_count;
        TRY(queue->sink->hold(queue->sink, &worker->batch, &worker->held, err));
        if (queue->turn == worker->ticket || worker->held.size_bytes >= queue->share_bytes)
            TRY(deliver_in_turn(worker, err));
    }
    return deliver_in_turn(worker, err);
}

static lochan_status work(void *argument, size_t index, lochan_error *err) {
    (void)index;
    struct worker worker = {.queue = argument};
    lochan_status status = batch_init(&worker.batch, worker.queue->source->schema, err);
    while (status == LOCHAN_OK) {
        struct row_part *part;
        status = claim(&worker, &part, err);
        if (status != LOCHAN_OK || !part) break;
        status = read_part(&worker, part, err);
        row_part_close(part);
        if (status == LOCHAN_OK) end_turn(worker.queue, false);
    }
    if (status != LOCHAN_OK) end_turn(worker.queue, true);
    batch_release(&worker.batch);
    if (worker.queue->sink->discard) worker.queue->sink->discard(&worker.held.data);
    buffer_release(&worker.held.data);
    buffer_release(&worker.held.scratch);
    return status;
}

lochan_status ordered_read(struct pool *pool, struct row_source *source, struct ordered_sink *sink,
                           lochan_error *err) {
    size_t workers = MIN(pool_thread_count(pool), MOST_WORKERS);
    struct queue queue = {.source = source,
                          .sink = sink,
                          .share_bytes = sink->ahead_bytes / MAX(workers - 1, 1),
                          .claim_mutex = PTHREAD_MUTEX_INITIALIZER,
                          .turn_mutex = PTHREAD_MUTEX_INITIALIZER,
                          .turn_passed = PTHREAD_COND_INITIALIZER};
    return pool_run(pool, workers, work, &queue, err);
}
