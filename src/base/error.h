/* Filling in a lochan_error. Every function accepts a NULL error. */
#ifndef LOCHAN_BASE_ERROR_H
#define LOCHAN_BASE_ERROR_H

#include "lochan/lochan.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Returns from the function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        lochan_status try_status = (call);                                                         \
        if (try_status != LOCHAN_OK) return try_status;                                            \
    } while (0)

/* For a function with a `status` variable and a `done` label. */
#define TRY_OR_DONE(call)                                                                          \
    do {                                                                                           \
        status = (call);                                                                           \
        if (status != LOCHAN_OK) goto done;                                                        \
    } while (0)

/* Says what was found; evaluates to `status`. Control characters and broken UTF-8 in the message
 * are escaped, because it may quote users' data and reach a terminal. */
#define error_set(err, status, ...) (error_store(err, status, __VA_ARGS__), (status))
#define error_no_memory(err) error_set(err, LOCHAN_NO_MEMORY, "out of memory")
void error_store(lochan_error *err, lochan_status status, const char *format, ...) PRINTF_LIKE(3);

/* Puts "<what the caller was doing>: " before the message, unless `status` is LOCHAN_OK. Returns
 * `status`, which becomes the error's status. */
lochan_status error_wrap(lochan_error *err, lochan_status status, const char *format, ...)
    PRINTF_LIKE(3);

/* "<what>: <errno's text>", as LOCHAN_NOT_FOUND, LOCHAN_EXISTS, LOCHAN_NO_MEMORY or LOCHAN_IO. */
lochan_status error_system(lochan_error *err, int code, const char *format, ...) PRINTF_LIKE(3);

#endif
