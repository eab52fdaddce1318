/* What one operation runs with: its threads and its caller's callbacks. */
#ifndef LOCHAN_BASE_CONTEXT_H
#define LOCHAN_BASE_CONTEXT_H

#include <pthread.h>

#include "base/pool.h"

struct context {
    pthread_mutex_t callback_mutex;
    struct pool *pool; /* borrowed; NULL for a single thread */
    lochan_warning_fn on_warning;
    void *warning_user;
    lochan_progress_fn on_progress;
    void *progress_user;
};

#define CONTEXT_INIT                                                                               \
    { .callback_mutex = PTHREAD_MUTEX_INITIALIZER }

/* Both are thread-safe. */
void context_warn(struct context *context, const char *format, ...) PRINTF_LIKE(2);
/* Returns LOCHAN_CANCELLED if the caller wants to stop. `total` is 0 while it is unknown. */
lochan_status context_progress(struct context *context, const char *stage, uint64_t done,
                               uint64_t total, lochan_error *err);

#endif
