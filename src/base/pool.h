/* Parallel loops. They nest: a thread with no outer item left helps with the inner loops of
 * others, so one large file keeps as many threads busy as many small ones. */
#ifndef LOCHAN_BASE_POOL_H
#define LOCHAN_BASE_POOL_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct pool;

/* `err` is never NULL. */
typedef lochan_status (*pool_task)(void *argument, size_t index, lochan_error *err);

/* `thread_count` includes the caller; 0 means one for each processor that the process may use. */
lochan_status pool_open(size_t thread_count, struct pool **out, lochan_error *err);
void pool_close(struct pool *pool);
size_t pool_usable_processors(void);
size_t pool_thread_count(const struct pool *pool);

/* Starts a thread outside any pool. Like theirs, it takes no signals. */
bool pool_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

/* Runs `task` for each index below `count`, starting them in order, and waits for all. After a
 * failure no more are started, and the failure with the least index is returned. A NULL pool runs
 * them on the calling thread. */
lochan_status pool_run(struct pool *pool, size_t count, pool_task task, void *argument,
                       lochan_error *err);

/* Called with the pool's lock held, so it must be quick. */
typedef uint64_t (*pool_weigh)(void *argument, size_t index);

/* An item weighs at most `lane_weight`, and those that run at most `lanes` times that. */
struct pool_limit {
    pool_weigh weigh;
    uint64_t lane_weight;
    size_t lanes;
};

/* The same within a limit. Threads that it holds back help with the loops of the running items. */
lochan_status pool_run_limited(struct pool *pool, size_t count, pool_task task, void *argument,
                               struct pool_limit limit, lochan_error *err);

#endif
