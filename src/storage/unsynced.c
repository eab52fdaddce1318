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

static void forget_files(struct unsynced_files *files) {
    while (files->count) {
        struct unsynced_file file = files->items[--files->count];
        close(file.descriptor);
        mem_free(file.path);
    }
    files->size_bytes = 0;
}

static lochan_status sync_file(void *argument, size_t index, lochan_error *err) {
    const struct unsynced_files *files = argument;
    return local_sync_file(files->items[index].descriptor, files->items[index].path, err);
}

static lochan_status sync_and_forget(struct unsynced_files *files, lochan_error *err) {
    lochan_status status = local_overlap(files->count, sync_file, files, err);
    forget_files(files);
    return status;
}

static lochan_status sync_early(void *argument, size_t unused, lochan_error *err) {
    (void)unused;
    struct unsynced *unsynced = argument;
    lochan_status status = sync_and_forget(&unsynced->early_files, err);
    unsynced->is_early_running = false;
    return status;
}

static void start_early_if_due(struct unsynced *unsynced) {
    if (unsynced->files.size_bytes < UNSYNCED_EARLY_BYTES || unsynced->is_early_running) return;
    /* A new errand would overwrite the last one's failure. */
    if (errand_wait(&unsynced->early, NULL) != LOCHAN_OK) return;
    unsynced->early_count = unsynced->files.count;
    unsynced->early_files = unsynced->files;
    unsynced->files = (struct unsynced_files){0};
    unsynced->is_early_running = true;
    errand_start(&unsynced->early, sync_early, unsynced, true);
}

/* Takes the failure away with it, if there is one. */
static lochan_status finish_early(struct unsynced *unsynced, lochan_error *err) {
    lochan_status status = errand_wait(&unsynced->early, err);
    unsynced->early = (struct errand){.mutex = PTHREAD_MUTEX_INITIALIZER};
    unsynced->early_count = 0;
    return status;
}

static lochan_status make_room_for_file(struct unsynced *unsynced, lochan_error *err) {
    if (unsynced->files.count + unsynced->early_count < UNSYNCED_MAX_FILES) return LOCHAN_OK;
    if (!unsynced->early_count) return sync_and_forget(&unsynced->files, err);
    (void)errand_wait(&unsynced->early, NULL);
    unsynced->early_count = 0;
    return LOCHAN_OK;
}

static void forget_all(struct unsynced *unsynced) {
    forget_files(&unsynced->files);
    name_set_release(&unsynced->folders);
    unsynced->folders = (struct name_set){0};
}

static lochan_status sync_one(void *argument, size_t index, lochan_error *err) {
    struct unsynced *unsynced = argument;
    if (index < unsynced->files.count) return sync_file(&unsynced->files, index, err);
    struct bytes folder = name_set_get(&unsynced->folders, index - unsynced->files.count);
    return local_sync_folder((const char *)folder.data, err);
}

lochan_status unsynced_add_file(struct unsynced *unsynced, int descriptor, const char *path,
                                uint64_t size_bytes, lochan_error *err) {
    struct unsynced_file file = {descriptor, mem_strdup(path)};
    if (!file.path) {
        close(descriptor);
        return error_no_memory(err);
    }
    struct unsynced_files *files = &unsynced->files;
    pthread_mutex_lock(&unsynced->mutex);
    lochan_status status = make_room_for_file(unsynced, err);
    files->items[files->count++] = file;
    files->size_bytes += size_bytes;
    start_early_if_due(unsynced);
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
    size_t count = unsynced->files.count + name_set_count(&unsynced->folders);
    lochan_status status = local_overlap(count, sync_one, unsynced, err);
    lochan_status early = finish_early(unsynced, err);
    forget_all(unsynced);
    pthread_mutex_unlock(&unsynced->mutex);
    return early == LOCHAN_OK ? status : early;
}

void unsynced_release(struct unsynced *unsynced) {
    (void)finish_early(unsynced, NULL);
    forget_all(unsynced);
    name_set_release(&unsynced->durable);
    pthread_mutex_destroy(&unsynced->mutex);
}
