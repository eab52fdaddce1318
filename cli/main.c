/* The lochan command. */
#include <fcntl.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "messages.h"
#include "render.h"
#include "run.h"

static void prepare_process(void) {
#ifdef M_MMAP_THRESHOLD
    /* Large buffers come and go with every page and file. By default each would be mapped afresh,
     * and the page faults would cost as much as the work. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
    /* A closed pipe or a limit on file size must be an error that undoes the write, not a death. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* If a standard descriptor were closed, a table's file could take its number and receive our
     * messages. The stand-ins face the wrong way, so that using one still fails. */
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            (void)open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    /* Tables hold UTF-8, whatever the user's locale. */
    if (!setlocale(LC_CTYPE, "C.UTF-8")) setlocale(LC_CTYPE, "");
}

static lochan_status run(const struct arguments *arguments, lochan_error *err) {
    if (arguments_get(arguments, "help")) return print_help(arguments->command, err);
    if (arguments_get(arguments, "version")) {
        printf("lochan %s\n", lochan_version());
        return render_flush(err);
    }
    lochan_options *options = NULL;
    lochan_status status = lochan_options_new(&options, err);
    if (status == LOCHAN_OK) status = arguments_to_options(arguments, options, err);
    if (status == LOCHAN_OK) {
        messages_attach(arguments, options);
        status = arguments->command->run(arguments, options, err);
    }
    lochan_options_free(options);
    return status;
}

int main(int argc, char **argv) {
    prepare_process();
    struct arguments arguments;
    lochan_error err = {0};
    lochan_status status = arguments_parse(argc, argv, &arguments, &err);
    if (status == LOCHAN_OK) status = run(&arguments, &err);
    err.status = status;
    int exit_status = status == LOCHAN_OK ? 0 : messages_report_failure(&arguments, &err);
    arguments_release(&arguments);
    return exit_status;
}
