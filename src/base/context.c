#include "base/context.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/utf8.h"

void context_warn(struct context *context, const char *format, ...) {
    if (!context->on_warning) return;
    char text[1024] = "", printable[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    utf8_make_printable(bytes_of(text), printable, sizeof printable);
    pthread_mutex_lock(&context->callback_mutex);
    context->on_warning(context->warning_user, printable);
    pthread_mutex_unlock(&context->callback_mutex);
}

lochan_status context_progress(struct context *context, const char *stage, uint64_t done,
                               uint64_t total, lochan_error *err) {
    if (!context->on_progress) return LOCHAN_OK;
    pthread_mutex_lock(&context->callback_mutex);
    int stop = context->on_progress(context->progress_user, stage, done, total);
    pthread_mutex_unlock(&context->callback_mutex);
    return stop ? error_set(err, LOCHAN_CANCELLED, "cancelled") : LOCHAN_OK;
}
