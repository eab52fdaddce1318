/* A caller's files and streams as sources of rows. */
#ifndef LOCHAN_API_INPUT_H
#define LOCHAN_API_INPUT_H

#include "api/call.h"

/* The array lives in the call's arena. Close the list before the call ends. */
struct source_list {
    struct row_source **sources;
    size_t count;
};

/* Uses `input` up. Text files are parsed by the schema of the call's table, if it has one. A
 * damaged file is LOCHAN_REFUSED, now and when it is read, which tells it from a damaged table.
 * Closing is safe after a failure. */
lochan_status source_list_open(struct call *call, lochan_input *input, struct source_list *out,
                               lochan_error *err);
void source_list_close(struct source_list *list);

/* One source for the rows of all of `sources`, with their unified schema and their damage as
 * LOCHAN_REFUSED. On success it has taken the sources over, and left NULL in their places. */
lochan_status source_chain(struct row_source **sources, size_t count, struct row_source **out,
                           lochan_error *err);

static inline lochan_status blame_input(lochan_status status, lochan_error *err) {
    if (status != LOCHAN_CORRUPT) return status;
    if (err) err->status = LOCHAN_REFUSED;
    return LOCHAN_REFUSED;
}

#endif
