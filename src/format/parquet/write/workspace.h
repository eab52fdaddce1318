/* Scratch memory for work on one chunk. A writer keeps as many as it has had threads at work, so
 * that the same warm buffers serve every column. */
#ifndef LOCHAN_FORMAT_PARQUET_WRITE_WORKSPACE_H
#define LOCHAN_FORMAT_PARQUET_WRITE_WORKSPACE_H

#include <pthread.h>

#include "format/parquet/write/dictionary.h"

struct workspace {
    struct workspace *next;

    /* For encoding a page. */
    struct buffer numbers, body, compressed, scratch;

    /* For reading one. */
    struct parquet_walk walk;
    struct parquet_decoded decoded;
    struct buffer starts, reopened;
    struct dictionary source_dictionary;

    /* For patching one. */
    struct entry_list fresh, patched;
    struct buffer changes;
};

struct workspace_shelf {
    pthread_mutex_t mutex;
    struct workspace *idle;
};

/* Returns NULL if memory runs out. */
struct workspace *workspace_borrow(struct workspace_shelf *shelf);
void workspace_return(struct workspace_shelf *shelf, struct workspace *work);
void workspace_shelf_release(struct workspace_shelf *shelf);

#endif
