#include "signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <unistd.h>

static atomic_bool stop_wanted;
static const char *_Atomic doomed_path;

static void die_of(int number) {
    const char *path = doomed_path;
    if (path) unlink(path);
    signal(number, SIG_DFL);
    raise(number);
}

static void ask_to_stop(int number) {
    if (atomic_exchange(&stop_wanted, true)) die_of(number);
}

static void handle_with(void (*handler)(int)) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        /* One that is ignored stays so, as nohup and background jobs expect. */
        struct sigaction before, action = {.sa_handler = handler, .sa_flags = SA_RESTART};
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

void signals_stop_gently(void) { handle_with(ask_to_stop); }

bool signals_want_stop(void) { return stop_wanted; }

void signals_remove_on_death(const char *path) {
    doomed_path = path;
    handle_with(die_of);
}
