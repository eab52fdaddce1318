/* Reports on standard output. */
#ifndef LOCHAN_CLI_RENDER_H
#define LOCHAN_CLI_RENDER_H

#include "arguments.h"

/* Prints the report as JSON with --json, and otherwise laid out for people. */
lochan_status render_report(const struct arguments *arguments, const lochan_report *report,
                            lochan_error *err);

/* Fails if what was printed did not arrive. A reader that has left, as `head` does, is no error. */
lochan_status render_flush(lochan_error *err);
/* Whether the descriptor is a pipe or socket that nobody reads any more. */
bool render_reader_left(int descriptor);

#endif
