#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

enum { MESSAGE_BYTES = sizeof((lochan_error *)0)->message };

/* `detail`, if not NULL, follows the formatted text and may be the error's own message. */
__attribute__((format(printf, 4, 0))) static void compose(lochan_error *err, lochan_status status,
                                                          const char *detail, const char *format,
                                                          va_list arguments) {
    char text[2 * MESSAGE_BYTES] = "";
    (void)vsnprintf(text, MESSAGE_BYTES, format, arguments);
    size_t used = strlen(text);
    if (detail) (void)snprintf(text + used, sizeof text - used, ": %s", detail);
    utf8_make_printable(bytes_of(text), err->message, sizeof err->message);
    err->status = status;
}

void error_store(lochan_error *err, lochan_status status, const char *format, ...) {
    if (!err) return;
    va_list arguments;
    va_start(arguments, format);
    compose(err, status, NULL, format, arguments);
    va_end(arguments);
}

lochan_status error_wrap(lochan_error *err, lochan_status status, const char *format, ...) {
    if (!err || status == LOCHAN_OK) return status;
    va_list arguments;
    va_start(arguments, format);
    compose(err, status, err->message, format, arguments);
    va_end(arguments);
    return status;
}

lochan_status error_system(lochan_error *err, int code, const char *format, ...) {
    lochan_status status = code == ENOENT   ? LOCHAN_NOT_FOUND
                           : code == EEXIST ? LOCHAN_EXISTS
                           : code == ENOMEM ? LOCHAN_NO_MEMORY
                                            : LOCHAN_IO;
    if (!err) return status;
    char reason[128];
    va_list arguments;
    va_start(arguments, format);
    compose(err, status, strerror_r(code, reason, sizeof reason), format, arguments);
    va_end(arguments);
    return status;
}
