/* The local disk, as its files share it. */
#ifndef LOCHAN_STORAGE_LOCAL_H
#define LOCHAN_STORAGE_LOCAL_H

#include <pthread.h>

#include "base/errand.h"
#include "base/name_set.h"
#include "storage/backend.h"

lochan_status local_storage_open(const char *path, struct storage **out, lochan_error *err);
lochan_status local_open_below(struct storage *parent, const char *folder, struct storage **out,
                               lochan_error *err);

/* ---- unsynced.c: what the next storage_sync owes. Thread-safe. Paths are absolute. ---- */

/* A file stays open until it is synced, because the kernel may forget a failed writeback once
 * nobody has the file open. Beyond this many, they are synced at once, side by side. */
#define UNSYNCED_MAX_FILES 64
/* Files of this size in all are synced in the background. A disk may take as long to empty its
 * cache as it took to fill it, and a commit would otherwise wait for that with idle processors. */
#define UNSYNCED_EARLY_BYTES (32U << 20)

struct unsynced_file {
    int descriptor;
    char *path;
};

struct unsynced_files {
    struct unsynced_file items[UNSYNCED_MAX_FILES];
    size_t count;
    uint64_t size_bytes;
};

struct unsynced {
    pthread_mutex_t mutex; /* a flush holds it throughout, so that none returns ahead of another */
    struct unsynced_files files;
    /* The errand owns `early_files` while it runs. A flush waits for it, and takes its failure. */
    struct errand early;
    struct unsynced_files early_files;
    size_t early_count; /* the most files that it may still have open */
    _Atomic bool is_early_running;
    struct name_set folders;
    struct name_set durable; /* folders whose own names need no sync */
};

/* Moves the descriptor, also on failure. */
lochan_status unsynced_add_file(struct unsynced *unsynced, int descriptor, const char *path,
                                uint64_t size_bytes, lochan_error *err);
lochan_status unsynced_add_folder(struct unsynced *unsynced, struct bytes path, lochan_error *err);
lochan_status unsynced_note_durable(struct unsynced *unsynced, struct bytes path,
                                    lochan_error *err);
bool unsynced_is_durable(struct unsynced *unsynced, struct bytes path);
lochan_status unsynced_flush(struct unsynced *unsynced, lochan_error *err);
void unsynced_release(struct unsynced *unsynced);

/* Runs calls that wait for the disk side by side, on threads of their own. The kernel then serves
 * many with one flush, so that thirty take little longer than one. */
lochan_status local_overlap(size_t count, pool_task task, void *argument, lochan_error *err);

/* At once. A folder that is gone has nothing to sync. */
lochan_status local_sync_folder(const char *path, lochan_error *err);
lochan_status local_sync_file(int descriptor, const char *path, lochan_error *err);

/* ---- local_tree.c ---- */

/* Returns errno, or 0. */
int local_remove_tree(const char *path);

/* ---- local_file.c ---- */

/* Moves the descriptor of a new file, also on failure. Once finished, it goes to `unsynced`. */
lochan_status local_writer_open(int descriptor, const char *path, struct unsynced *unsynced,
                                struct storage_writer **out, lochan_error *err);

#endif
