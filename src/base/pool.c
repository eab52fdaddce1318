#include "base/pool.h"

#include <sched.h>
#include <signal.h>

#include "base/bytes.h"
#include "base/limits.h"
#include "base/memory.h"

/* One call of pool_run. It lives on its caller's stack; the pool's mutex guards it. */
struct loop {
    struct loop *next;
    pool_task task;
    void *argument;
    size_t count, started, running;
    struct pool_limit limit;
    uint64_t running_weight;
    unsigned depth;
    size_t failed_index;
    lochan_error failure;
};

struct pool {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct loop *loops;
    bool closing;
    size_t worker_count;
    pthread_t workers[];
};

static _Thread_local unsigned current_depth;

static uint64_t next_weight(const struct loop *loop) {
    if (!loop->limit.weigh) return 0;
    uint64_t weight = loop->limit.weigh(loop->argument, loop->started);
    return MIN(weight, loop->limit.lane_weight);
}

static bool can_start(const struct loop *loop) {
    return loop->started < loop->count &&
           loop->running_weight + next_weight(loop) <= loop->limit.lane_weight * loop->limit.lanes;
}

/* The outermost loop with work left, since large items share the least. A waiting thread takes
 * nothing shallower than its own loop, which would put a long task on top of its stack. */
static struct loop *find_work(const struct pool *pool, unsigned least_depth) {
    struct loop *best = NULL;
    for (struct loop *loop = pool->loops; loop; loop = loop->next) {
        if (loop->depth < least_depth || !can_start(loop)) continue;
        if (!best || loop->depth <= best->depth) best = loop;
    }
    return best;
}

/* Called with the mutex held; releases it meanwhile. */
static void run_item(struct pool *pool, struct loop *loop) {
    uint64_t weight = next_weight(loop);
    size_t index = loop->started++;
    loop->running_weight += weight;
    loop->running++;
    pthread_mutex_unlock(&pool->mutex);

    unsigned outer_depth = current_depth;
    current_depth = loop->depth + 1;
    lochan_error failure;
    failure.message[0] = 0;
    lochan_status status = loop->task(loop->argument, index, &failure);
    current_depth = outer_depth;

    pthread_mutex_lock(&pool->mutex);
    if (status != LOCHAN_OK && index < loop->failed_index) {
        loop->started = loop->count;
        loop->failed_index = index;
        loop->failure = failure;
        loop->failure.status = status;
    }
    loop->running_weight -= weight;
    loop->running--;
    if (loop->started == loop->count ? loop->running == 0 : weight > 0)
        pthread_cond_broadcast(&pool->changed);
}

static void *work(void *argument) {
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->mutex);
    while (!pool->closing) {
        struct loop *loop = find_work(pool, 0);
        if (loop)
            run_item(pool, loop);
        else
            pthread_cond_wait(&pool->changed, &pool->mutex);
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

static void run_shared(struct pool *pool, struct loop *own) {
    pthread_mutex_lock(&pool->mutex);
    own->next = pool->loops;
    pool->loops = own;
    pthread_cond_broadcast(&pool->changed);
    while (own->started < own->count || own->running) {
        struct loop *loop = can_start(own) ? own : find_work(pool, own->depth + 1);
        if (loop)
            run_item(pool, loop);
        else
            pthread_cond_wait(&pool->changed, &pool->mutex);
    }
    struct loop **link = &pool->loops;
    while (*link != own) link = &(*link)->next;
    *link = own->next;
    pthread_mutex_unlock(&pool->mutex);
}

lochan_status pool_run(struct pool *pool, size_t count, pool_task task, void *argument,
                       lochan_error *err) {
    return pool_run_limited(pool, count, task, argument, (struct pool_limit){0}, err);
}

lochan_status pool_run_limited(struct pool *pool, size_t count, pool_task task, void *argument,
                               struct pool_limit limit, lochan_error *err) {
    struct loop loop = {.task = task,
                        .limit = limit,
                        .argument = argument,
                        .count = count,
                        .depth = current_depth,
                        .failed_index = SIZE_MAX};
    if (pool_thread_count(pool) == 1 || count < 2) {
        for (size_t i = 0; i < count; i++) TRY(task(argument, i, err ? err : &loop.failure));
        return LOCHAN_OK;
    }
    run_shared(pool, &loop);
    if (err && loop.failure.status != LOCHAN_OK) *err = loop.failure;
    return loop.failure.status;
}

size_t pool_usable_processors(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}

/* Signals belong to the application's threads. */
bool pool_start_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

lochan_status pool_open(size_t thread_count, struct pool **out, lochan_error *err) {
    if (thread_count == 0) thread_count = pool_usable_processors();
    thread_count = MIN(thread_count, LIMIT_THREADS);
    struct pool *pool = mem_calloc(1, sizeof *pool + thread_count * sizeof(pthread_t));
    if (!pool) return error_no_memory(err);
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->changed, NULL);

    /* If the system grants fewer threads than asked for, the work is merely slower. */
    while (pool->worker_count + 1 < thread_count &&
           pool_start_thread(&pool->workers[pool->worker_count], work, pool))
        pool->worker_count++;
    *out = pool;
    return LOCHAN_OK;
}

void pool_close(struct pool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->mutex);
    pool->closing = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
    for (size_t i = 0; i < pool->worker_count; i++) pthread_join(pool->workers[i], NULL);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->mutex);
    mem_free(pool);
}

size_t pool_thread_count(const struct pool *pool) { return pool ? pool->worker_count + 1 : 1; }
