#include "base/errand.h"

static void *run(void *argument) {
    struct errand *errand = argument;
    errand->outcome.status = errand->task(errand->argument, 0, &errand->outcome);
    return NULL;
}

void errand_start(struct errand *errand, pool_task task, void *argument, bool wants_thread) {
    *errand = (struct errand){task, argument, .mutex = PTHREAD_MUTEX_INITIALIZER};
    errand->has_thread = wants_thread && pool_start_thread(&errand->thread, run, errand);
    if (!errand->has_thread) run(errand);
}

lochan_status errand_wait(struct errand *errand, lochan_error *err) {
    if (!errand) return LOCHAN_OK;
    pthread_mutex_lock(&errand->mutex);
    if (errand->has_thread) pthread_join(errand->thread, NULL);
    errand->has_thread = false;
    pthread_mutex_unlock(&errand->mutex);
    if (err && errand->outcome.status != LOCHAN_OK) *err = errand->outcome;
    return errand->outcome.status;
}
