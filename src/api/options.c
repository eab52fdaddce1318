#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "api/call.h"
#include "base/limits.h"
#include "base/memory.h"

enum { READ_BYTES = 16 << 10 };

lochan_status lochan_options_new(lochan_options **out, lochan_error *err) {
    REQUIRE(out);
    *out = mem_calloc(1, sizeof **out);
    return *out ? LOCHAN_OK : error_no_memory(err);
}

lochan_status lochan_options_set(lochan_options *options, const char *name, const char *value,
                                 lochan_error *err) {
    REQUIRE(options);
    REQUIRE(name);
    REQUIRE(value);
    if (!*name) return error_set(err, LOCHAN_USAGE, "an option's name is empty");
    return properties_set(&options->values, name, value, err);
}

/* The file may be a pipe, as from the shell's <(...). */
static lochan_status read_to_end(int descriptor, const char *path, struct buffer *out,
                                 lochan_error *err) {
    while (out->size <= LIMIT_SETTINGS_BYTES) {
        if (!buffer_reserve(out, READ_BYTES)) return error_no_memory(err);
        ssize_t count = read(descriptor, out->data + out->size, READ_BYTES);
        if (count == 0) return LOCHAN_OK;
        if (count < 0 && errno != EINTR) return error_system(err, errno, "reading %s", path);
        if (count > 0) out->size += (size_t)count;
    }
    return error_set(err, LOCHAN_USAGE, "%s is too large to be a properties file", path);
}

lochan_status lochan_options_load(lochan_options *options, const char *path, lochan_error *err) {
    REQUIRE(options);
    REQUIRE(path);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return error_system(err, errno, "opening %s", path);
    struct buffer file = {0};
    lochan_status status = read_to_end(descriptor, path, &file, err);
    close(descriptor);
    if (status == LOCHAN_OK) {
        status = properties_parse(&options->values, buffer_bytes(&file), err);
        status = error_wrap(err, status == LOCHAN_CORRUPT ? LOCHAN_REFUSED : status, "%s", path);
    }
    buffer_release(&file);
    return status;
}

void lochan_options_on_warning(lochan_options *options, lochan_warning_fn callback, void *user) {
    if (!options) return;
    options->on_warning = callback;
    options->warning_user = user;
}

void lochan_options_on_report(lochan_options *options, lochan_report_fn callback, void *user) {
    if (!options) return;
    options->on_report = callback;
    options->report_user = user;
}

void lochan_options_on_progress(lochan_options *options, lochan_progress_fn callback, void *user) {
    if (!options) return;
    options->on_progress = callback;
    options->progress_user = user;
}

void lochan_options_free(lochan_options *options) {
    if (!options) return;
    properties_release(&options->values);
    mem_free(options);
}
