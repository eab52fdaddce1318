/* A task that runs beside its caller, and that any number of threads may wait for. */
#ifndef LOCHAN_BASE_ERRAND_H
#define LOCHAN_BASE_ERRAND_H

#include "base/pool.h"

struct errand {
    pool_task task;
    void *argument;
    pthread_mutex_t mutex;
    pthread_t thread;
    bool has_thread;
    lochan_error outcome;
};

/* Runs the task with index 0: on a thread of its own if that is wished and can be had, and else
 * before it returns. It must be waited for. */
void errand_start(struct errand *errand, pool_task task, void *argument, bool wants_thread);
/* The task's outcome, as often as it is asked for. A NULL or zeroed errand has succeeded. */
lochan_status errand_wait(struct errand *errand, lochan_error *err);

#endif
