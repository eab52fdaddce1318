#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/memory.h"
#include "storage/local.h"

static lochan_status sync_failed(int code, const char *path, lochan_error *err) {
    error_system(err, code, "%s", path);
    return error_wrap(err, LOCHAN_IO, "writing to the disk");
}

lochan_status local_sync_file(int descriptor, const char *path, lochan_error *err) {
    return fsync(descriptor) == 0 ? LOCHAN_OK : sync_failed(errno, path, err);
}

lochan_status local_sync_folder(const char *path, lochan_error *err) {
    int descriptor = open(*path ? path : "/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return errno == ENOENT ? LOCHAN_OK : sync_failed(errno, path, err);
    /* EINVAL comes from a file system that has no notion of syncing a folder. */
    int code = fsync(descriptor) == 0 || errno == EINVAL ? 0 : errno;
    close(descriptor);
    return code ? sync_failed(code, path, err) : LOCHAN_OK;
}

static void forget_files(struct unsynced *unsynced) {
    while (unsynced->file_count) {
        struct unsynced_file file = unsynced->files[--unsynced->file_count];
        close(file.descriptor);
        mem_free(file.path);
    }
}

static void forget_all(struct unsynced *unsynced) {
    forget_files(unsynced);
    name_set_release(&unsynced->folders);
    unsynced->folders = (struct name_set){0};
}

static lochan_status sync_one(void *argument, size_t index, lochan_error *err) {
    const struct unsynced *unsynced = argument;
    if (index < unsynced->file_count)
        return local_sync_file(unsynced->files[index].descriptor, unsynced->files[index].path, err);
    struct bytes folder = name_set_get(&unsynced->folders, index - unsynced->file_count);
    return local_sync_folder((const char *)folder.data, err);
}

lochan_status unsynced_add_file(struct unsynced *unsynced, int descriptor, const char *path,
                                lochan_error *err) {
    struct unsynced_file file = {descriptor, mem_strdup(path)};
    if (!file.path) {
        close(descriptor);
        return error_no_memory(err);
    }
    lochan_status status = LOCHAN_OK;
    pthread_mutex_lock(&unsynced->mutex);
    if (unsynced->file_count == UNSYNCED_MAX_FILES) {
        status = local_overlap(unsynced->file_count, sync_one, unsynced, err);
        forget_files(unsynced);
    }
    unsynced->files[unsynced->file_count++] = file;
    pthread_mutex_unlock(&unsynced->mutex);
    return status;
}

static lochan_status add_name(struct unsynced *unsynced, struct name_set *set, struct bytes path,
                              lochan_error *err) {
    uint32_t number;
    pthread_mutex_lock(&unsynced->mutex);
    lochan_status status = name_set_add(set, path, &number, err);
    pthread_mutex_unlock(&unsynced->mutex);
    return status;
}

lochan_status unsynced_add_folder(struct unsynced *unsynced, struct bytes path, lochan_error *err) {
    return add_name(unsynced, &unsynced->folders, path, err);
}

lochan_status unsynced_note_durable(struct unsynced *unsynced, struct bytes path,
                                    lochan_error *err) {
    return add_name(unsynced, &unsynced->durable, path, err);
}

bool unsynced_is_durable(struct unsynced *unsynced, struct bytes path) {
    pthread_mutex_lock(&unsynced->mutex);
    bool is_durable = name_set_find(&unsynced->durable, path) != NAME_ABSENT;
    pthread_mutex_unlock(&unsynced->mutex);
    return is_durable;
}

lochan_status local_overlap(size_t count, pool_task task, void *argument, lochan_error *err) {
    enum { CALLS_PER_THREAD = 3, MAX_THREADS = 16 };
    size_t threads = MIN(count / CALLS_PER_THREAD, MAX_THREADS);
    struct pool *pool = NULL;
    if (threads > 1) (void)pool_open(threads, &pool, NULL); /* without one it is only slower */
    lochan_status status = pool_run(pool, count, task, argument, err);
    pool_close(pool);
    return status;
}

lochan_status unsynced_flush(struct unsynced *unsynced, lochan_error *err) {
    pthread_mutex_lock(&unsynced->mutex);
    size_t count = unsynced->file_count + name_set_count(&unsynced->folders);
    lochan_status status = local_overlap(count, sync_one, unsynced, err);
    forget_all(unsynced);
    pthread_mutex_unlock(&unsynced->mutex);
    return status;
}

void unsynced_release(struct unsynced *unsynced) {
    forget_all(unsynced);
    name_set_release(&unsynced->durable);
    pthread_mutex_destroy(&unsynced->mutex);
}
