/* What SIGINT, SIGTERM and SIGHUP do. Until one of these is called, they kill. */
#ifndef LOCHAN_CLI_SIGNALS_H
#define LOCHAN_CLI_SIGNALS_H

#include <stdbool.h>

/* For a write: the first signal asks it to stop and undo its work, and the second kills. */
void signals_stop_gently(void);
bool signals_want_stop(void);

/* A signal removes this file and then kills. `path` is borrowed until a call with NULL. */
void signals_remove_on_death(const char *path);

#endif
