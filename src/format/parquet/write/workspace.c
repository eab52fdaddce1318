#include "format/parquet/write/workspace.h"

#include "base/memory.h"

struct workspace *workspace_borrow(struct workspace_shelf *shelf) {
    pthread_mutex_lock(&shelf->mutex);
    struct workspace *work = shelf->idle;
    if (work) shelf->idle = work->next;
    pthread_mutex_unlock(&shelf->mutex);
    return work ? work : mem_calloc(1, sizeof *work);
}

void workspace_return(struct workspace_shelf *shelf, struct workspace *work) {
    pthread_mutex_lock(&shelf->mutex);
    work->next = shelf->idle;
    shelf->idle = work;
    pthread_mutex_unlock(&shelf->mutex);
}

void workspace_shelf_release(struct workspace_shelf *shelf) {
    while (shelf->idle) {
        struct workspace *work = shelf->idle;
        shelf->idle = work->next;
        struct buffer *buffers[] = {&work->numbers, &work->body,   &work->compressed,
                                    &work->scratch, &work->starts, &work->reopened,
                                    &work->changes};
        for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_release(buffers[i]);
        parquet_walk_release(&work->walk);
        parquet_decoded_release(&work->decoded);
        dictionary_release(&work->source_dictionary);
        entry_list_release(&work->fresh);
        entry_list_release(&work->patched);
        mem_free(work);
    }
    pthread_mutex_destroy(&shelf->mutex);
}
