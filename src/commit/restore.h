/* Undoing completed instants. The caller holds the table's lock, and has made sure that no writer
 * is running and that the state which remains has all its files. */
#ifndef LOCHAN_COMMIT_RESTORE_H
#define LOCHAN_COMMIT_RESTORE_H

#include "commit/locked_table.h"

/* Undoes the instants that make files and were requested after `savepoint`. `time` is that of the
 * pending restore to finish, or empty; then it is set. */
lochan_status restore_run(struct locked_table *locked, const char *savepoint,
                          char time[INSTANT_TEXT_BYTES], char completion[INSTANT_TEXT_BYTES],
                          lochan_error *err);

/* Turns a completed write into one whose process died before its commit, in one step. Lists the
 * timeline again. */
lochan_status restore_uncommit(struct locked_table *locked, const struct instant *write,
                               lochan_error *err);

#endif
