#include "messages.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "signals.h"
#include "text.h"

enum { REDRAW_MS = 100 };

static const struct {
    const char *name;
    int exit_status;
} outcomes[] = {
    [LOCHAN_OK] = {"ok", 0},
    [LOCHAN_IO] = {"io", 1},
    [LOCHAN_NO_MEMORY] = {"no_memory", 1},
    [LOCHAN_USAGE] = {"usage", 2},
    [LOCHAN_REFUSED] = {"refused", 3},
    [LOCHAN_UNSUPPORTED] = {"unsupported", 3},
    [LOCHAN_CORRUPT] = {"corrupt", 1},
    [LOCHAN_NOT_FOUND] = {"not_found", 3},
    [LOCHAN_EXISTS] = {"exists", 3},
    [LOCHAN_CONFLICT] = {"conflict", 4},
    [LOCHAN_UNCERTAIN] = {"uncertain", 5},
    [LOCHAN_CANCELLED] = {"cancelled", 1},
};

/* The state of the terminal's last line. The library never runs two callbacks at once. */
static struct {
    bool enabled, visible;
    int64_t drawn_ms;
} progress;

lochan_status fail(lochan_error *err, lochan_status status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(err->message, sizeof err->message, format, values);
    va_end(values);
    return err->status = status;
}

void messages_clear_progress(void) {
    if (progress.visible) fputs("\r\033[K", stderr);
    progress.visible = false;
}

void messages_show_line(const char *line) {
    fprintf(stderr, "\r%s\033[K", line);
    progress.visible = true;
}

static void draw_progress(const char *stage, uint64_t done, uint64_t total) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (progress.visible && now_ms - progress.drawn_ms < REDRAW_MS) return;
    if (total && done <= total)
        fprintf(stderr, "\r%s: %.0f%%\033[K", stage, 100.0 * (double)done / (double)total);
    else
        fprintf(stderr, "\r%s: %" PRIu64 "\033[K", stage, done);
    progress.visible = true;
    progress.drawn_ms = now_ms;
}

static int on_progress(void *user, const char *stage, uint64_t done, uint64_t total) {
    (void)user;
    if (progress.enabled) draw_progress(stage, done, total);
    return signals_want_stop();
}

static void print_line(const char *prefix, const char *message) {
    messages_clear_progress();
    fputs(prefix, stderr);
    text_print(stderr, message, SIZE_MAX);
    fputc('\n', stderr);
}

void messages_warn(const char *message) { print_line("lochan: warning: ", message); }

static void on_warning(void *user, const char *message) {
    (void)user;
    messages_warn(message);
}

void messages_attach(const struct arguments *arguments, lochan_options *options) {
    bool quiet = arguments_get(arguments, "quiet");
    /* Rows on standard output reach the same screen, directly or through a pager. */
    const char *output = arguments_get(arguments, "output"), *terminal = getenv("TERM");
    const struct command *command = arguments->command;
    bool gives_rows = command_is(command, COMMAND_SCAN) || command_is(command, COMMAND_GET) ||
                      command_is(command, COMMAND_LOCATE) || arguments_get(arguments, "rows");
    bool prints_rows = gives_rows && (!output || strcmp(output, "-") == 0);
    progress.enabled = !quiet && !prints_rows && isatty(STDERR_FILENO) &&
                       !(terminal && strcmp(terminal, "dumb") == 0);
    lochan_options_on_progress(options, on_progress, NULL);
    if (!quiet) lochan_options_on_warning(options, on_warning, NULL);
}

bool messages_wanted(const struct arguments *arguments) {
    return !arguments_get(arguments, "quiet") && !arguments_get(arguments, "json");
}

static void print_error_object(const lochan_error *err) {
    char *message = text_printable(err->message);
    json_t *object =
        json_pack("{s{ss si ss}}", "error", "status", outcomes[err->status].name, "exit_status",
                  outcomes[err->status].exit_status, "message", message ? message : "");
    if (json_dumpf(object, stdout, 0) == 0) putchar('\n');
    json_decref(object);
    free(message);
}

int messages_report_failure(const struct arguments *arguments, const lochan_error *err) {
    if (!*err->message) return outcomes[err->status].exit_status;
    print_line("lochan: ", err->message);
    if (err->status == LOCHAN_USAGE && arguments->command)
        fprintf(stderr, "See 'lochan %s --help'.\n", arguments->command->name);
    else if (err->status == LOCHAN_USAGE)
        fputs("See 'lochan --help'.\n", stderr);
    if (arguments_get(arguments, "json")) print_error_object(err);
    return outcomes[err->status].exit_status;
}
