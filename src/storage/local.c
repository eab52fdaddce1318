/* A table on a local disk. */
#include "storage/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "storage/guard.h"

struct local_storage {
    struct storage base;
    struct unsynced unsynced;
    struct buffer root;
    bool follows_links;
};

/* An absolute path. */
struct path {
    char text[PATH_MAX];
};

static struct unsynced *unsynced_of(struct storage *self) {
    return &((struct local_storage *)self)->unsynced;
}

/* Whether a call acts on the last name itself, as unlink does, or on where a link there leads. */
enum reach { THE_NAME, ITS_TARGET };

static lochan_status resolve(const struct storage *self, const char *path, enum reach reach,
                             struct path *out, lochan_error *err) {
    const char *slash = *path || !*self->location ? "/" : "";
    int length = snprintf(out->text, sizeof out->text, "%s%s%s", self->location, slash, path);
    /* The margin leaves room for a sibling's name. */
    if (length < 0 || length >= PATH_MAX - 64) return error_system(err, ENAMETOOLONG, "%s", path);
    if (((const struct local_storage *)self)->follows_links) return LOCHAN_OK;
    return guard_links(out->text, strlen(self->location), reach == ITS_TARGET, err);
}

static const char *name_of(const struct path *path) { return strrchr(path->text, '/') + 1; }

static struct bytes folder_of(const struct path *path) {
    return (struct bytes){(const uint8_t *)path->text, (size_t)(name_of(path) - path->text) - 1};
}

static void name_sibling(const struct path *path, const char *prefix, const char *name,
                         const char *suffix, struct path *out) {
    struct bytes folder = folder_of(path);
    if (snprintf(out->text, sizeof out->text, "%.*s/%s%s%s", (int)folder.size, path->text, prefix,
                 name, suffix) >= PATH_MAX)
        out->text[0] = '\0';
}

/* ---- Looking ---- */

static void describe(const struct stat *about, struct storage_entry *out) {
    out->is_folder = S_ISDIR(about->st_mode);
    out->size = (uint64_t)about->st_size;
    out->modified_ms = (int64_t)about->st_mtim.tv_sec * 1000 + about->st_mtim.tv_nsec / 1000000;
}

/* Returns errno, or 0. The name is left NULL at the end. */
static int read_entry(DIR *folder, bool with_details, struct storage_entry *out) {
    for (;;) {
        *out = (struct storage_entry){0};
        errno = 0;
        const struct dirent *found = readdir(folder); // NOLINT(concurrency-mt-unsafe)
        if (!found) return errno;
        const char *name = found->d_name;
        if (name[0] == '.' && (!name[1] || (name[1] == '.' && !name[2]))) continue;
        *out = (struct storage_entry){.name = name, .is_folder = found->d_type == DT_DIR};
        if (!with_details && found->d_type != DT_UNKNOWN && found->d_type != DT_LNK) return 0;
        struct stat about;
        if (fstatat(dirfd(folder), name, &about, 0) == 0)
            describe(&about, out);
        else if (errno != ENOENT)
            return errno;
        else if (found->d_type != DT_LNK)
            continue; /* removed since it was listed */
        return 0;
    }
}

static lochan_status local_list(struct storage *self, const char *folder, bool with_details,
                                storage_visitor *visitor, void *argument, lochan_error *err) {
    struct path full;
    TRY(resolve(self, folder, ITS_TARGET, &full, err));
    DIR *stream = opendir(full.text);
    int code = stream ? 0 : errno;
    lochan_status status = LOCHAN_OK;
    while (stream && status == LOCHAN_OK) {
        struct storage_entry entry;
        code = read_entry(stream, with_details, &entry);
        if (code || !entry.name) break;
        status = visitor(argument, &entry);
    }
    if (stream) closedir(stream);
    return !code || code == ENOENT ? status : error_system(err, code, "listing %s", full.text);
}

static lochan_status local_stat(struct storage *self, const char *path, struct storage_entry *out,
                                lochan_error *err) {
    struct path full;
    struct stat about;
    TRY(resolve(self, path, ITS_TARGET, &full, err));
    if (stat(full.text, &about) != 0)
        return error_system(err, errno == ENOTDIR ? ENOENT : errno, "%s", full.text);
    describe(&about, out);
    return LOCHAN_OK;
}

static lochan_status local_open_reader(struct storage *self, const char *path,
                                       struct storage_reader **out, lochan_error *err) {
    struct path full;
    TRY(resolve(self, path, ITS_TARGET, &full, err));
    return storage_open_local_reader(full.text, out, err);
}

/* ---- Making ---- */

/* Makes the folder `path` and those above it. The root and its parents are synced at once, since
 * owe_folders stops at the root. */
static lochan_status make_folders(struct storage *self, struct bytes path, lochan_error *err) {
    struct path folder;
    memcpy(folder.text, path.data, path.size);
    folder.text[path.size] = '\0';
    int code = mkdir(folder.text, 0777) == 0 ? 0 : errno;
    if (code == ENOENT && path.size) {
        TRY(make_folders(self, folder_of(&folder), err));
        code = mkdir(folder.text, 0777) == 0 ? 0 : errno;
    }
    if (code == EEXIST) return LOCHAN_OK;
    if (code) return error_system(err, code, "creating the folder %s", folder.text);
    if (path.size > strlen(self->location)) return LOCHAN_OK;
    folder.text[folder_of(&folder).size] = '\0';
    return local_sync_folder(folder.text, err);
}

/* A name lasts only if every folder up to the root does. One that was already there may be the
 * unsynced work of a writer that was killed, so all are synced, now or by storage_sync, up to one
 * that is known to last. */
static lochan_status owe_folders(struct storage *self, const struct path *path, bool now,
                                 lochan_error *err) {
    struct path folder = *path;
    for (size_t root = strlen(self->location); strlen(folder.text) > root;) {
        folder.text[folder_of(&folder).size] = '\0';
        TRY(now ? local_sync_folder(folder.text, err)
                : unsynced_add_folder(unsynced_of(self), bytes_of(folder.text), err));
        if (unsynced_is_durable(unsynced_of(self), bytes_of(folder.text))) break;
    }
    return LOCHAN_OK;
}

static lochan_status local_note_durable(struct storage *self, const char *path, lochan_error *err) {
    struct path folder;
    TRY(resolve(self, path, THE_NAME, &folder, err));
    for (size_t root = strlen(self->location); strlen(folder.text) > root;) {
        TRY(unsynced_note_durable(unsynced_of(self), bytes_of(folder.text), err));
        folder.text[folder_of(&folder).size] = '\0';
    }
    return LOCHAN_OK;
}

static lochan_status create_file(struct storage *self, const struct path *path, int *descriptor,
                                 lochan_error *err) {
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    *descriptor = open(path->text, flags, 0666);
    if (*descriptor < 0 && errno == ENOENT) {
        TRY(make_folders(self, folder_of(path), err));
        *descriptor = open(path->text, flags, 0666);
    }
    return *descriptor < 0 ? error_system(err, errno, "creating %s", path->text) : LOCHAN_OK;
}

static lochan_status local_make_folder(struct storage *self, const char *path, lochan_error *err) {
    struct path full;
    TRY(resolve(self, path, ITS_TARGET, &full, err));
    TRY(make_folders(self, bytes_of(full.text), err));
    return owe_folders(self, &full, false, err);
}

static lochan_status local_create(struct storage *self, const char *path,
                                  struct storage_writer **out, lochan_error *err) {
    struct path full;
    int descriptor;
    TRY(resolve(self, path, THE_NAME, &full, err));
    TRY(create_file(self, &full, &descriptor, err));
    TRY(local_writer_open(descriptor, full.text, unsynced_of(self), out, err));
    lochan_status status = owe_folders(self, &full, false, err);
    if (status != LOCHAN_OK) {
        storage_writer_close(*out);
        *out = NULL;
    }
    return status;
}

/* Hadoop keeps a checksum beside each local file, and refuses a file that disagrees with it. */
static bool remove_hadoop_checksum(const struct path *path) {
    struct path checksum;
    name_sibling(path, ".", name_of(path), ".crc", &checksum);
    return unlink(checksum.text) == 0 || errno == ENOENT || errno == ENAMETOOLONG ||
           errno == ENOTDIR;
}

/* Returns errno, or 0. */
static int move_into_place(const struct path *from, const struct path *to, bool replace) {
    if (replace) return remove_hadoop_checksum(to) && rename(from->text, to->text) == 0 ? 0 : errno;
    if (renameat2(AT_FDCWD, from->text, AT_FDCWD, to->text, RENAME_NOREPLACE) == 0) return 0;
    if (errno != EINVAL && errno != ENOSYS) return errno;
    if (link(from->text, to->text) != 0) return errno;
    (void)unlink(from->text);
    return 0;
}

static lochan_status put_through_temporary(struct storage *self, const struct path *path,
                                           struct bytes body, enum storage_put_mode mode,
                                           int *descriptor, lochan_error *err) {
    uint64_t random;
    char suffix[17];
    struct path temporary;
    TRY(system_random(&random, sizeof random, err));
    (void)snprintf(suffix, sizeof suffix, "%016" PRIx64, random);
    name_sibling(path, STORAGE_TEMPORARY_PREFIX, suffix, "", &temporary);
    TRY(create_file(self, &temporary, descriptor, err));

    lochan_status status = system_write_at(*descriptor, path->text, 0, body, err);
    if (status == LOCHAN_OK && (mode == STORAGE_PUBLISH || mode == STORAGE_REPLACE))
        status = local_sync_file(*descriptor, path->text, err);
    int code = status == LOCHAN_OK ? move_into_place(&temporary, path, mode == STORAGE_REPLACE) : 0;
    if (code) status = error_system(err, code, "creating %s", path->text);
    if (status != LOCHAN_OK) (void)unlink(temporary.text);
    return status;
}

static lochan_status local_put(struct storage *self, const char *path, struct bytes body,
                               enum storage_put_mode mode, lochan_error *err) {
    struct path full;
    int descriptor = -1;
    TRY(resolve(self, path, THE_NAME, &full, err));
    lochan_status status = body.size || mode == STORAGE_REPLACE
                               ? put_through_temporary(self, &full, body, mode, &descriptor, err)
                               : create_file(self, &full, &descriptor, err);
    if (status == LOCHAN_OK && body.size && mode == STORAGE_PUBLISH_LAZILY)
        status = unsynced_add_file(unsynced_of(self), descriptor, full.text, body.size, err);
    else if (descriptor >= 0)
        close(descriptor);
    if (status != LOCHAN_OK || mode == STORAGE_PUBLISH_FLEETING) return status;
    return owe_folders(self, &full, mode != STORAGE_PUBLISH_LAZILY, err);
}

static lochan_status local_move(struct storage *self, const char *from, const char *to,
                                lochan_error *err) {
    struct path source, target;
    TRY(resolve(self, from, THE_NAME, &source, err));
    TRY(resolve(self, to, THE_NAME, &target, err));
    int code = move_into_place(&source, &target, false);
    if (code) return error_system(err, code, "moving %s to %s", source.text, target.text);
    return owe_folders(self, &target, false, err);
}

static lochan_status local_touch(struct storage *self, const char *path, lochan_error *err) {
    struct path full;
    TRY(resolve(self, path, ITS_TARGET, &full, err));
    if (utimensat(AT_FDCWD, full.text, NULL, 0) == 0) return LOCHAN_OK;
    return error_system(err, errno, "touching %s", full.text);
}

static lochan_status local_sync(struct storage *self, lochan_error *err) {
    return unsynced_flush(unsynced_of(self), err);
}

/* ---- Removing ---- */

/* Returns errno, or 0. */
static int remove_path(const struct path *path, enum storage_removal how) {
    if (how == STORAGE_REMOVE_TREE) return local_remove_tree(path->text);
    if (how == STORAGE_REMOVE_FOLDER)
        return rmdir(path->text) == 0 || errno == ENOTEMPTY ? 0 : errno;
    return remove_hadoop_checksum(path) && unlink(path->text) == 0 ? 0 : errno;
}

static lochan_status local_remove(struct storage *self, const char *path, enum storage_removal how,
                                  lochan_error *err) {
    struct path full;
    TRY(resolve(self, path, THE_NAME, &full, err));
    int code = remove_path(&full, how);
    if (code && code != ENOENT && code != ENOTDIR)
        return error_system(err, code, "removing %s", full.text);
    if (how == STORAGE_REMOVE_FLEETING || how == STORAGE_REMOVE_TREE) return LOCHAN_OK;
    return unsynced_add_folder(unsynced_of(self), folder_of(&full), err);
}

/* ---- Holding ---- */

struct local_hold {
    struct storage_hold base;
    int descriptor;
};

static void release_hold(struct storage_hold *self) {
    int descriptor = ((struct local_hold *)self)->descriptor;
    /* Closing alone would leave the lock with any child that was forked meanwhile. */
    (void)flock(descriptor, LOCK_UN);
    close(descriptor);
    mem_free(self);
}

/* An flock belongs to the open file, not the process, so it also excludes other threads. */
static lochan_status local_hold(struct storage *self, const char *path, struct storage_hold **out,
                                lochan_error *err) {
    struct path full;
    TRY(resolve(self, path, ITS_TARGET, &full, err));
    /* NFS locks only what is open for writing; another user's file may allow only reading. */
    int descriptor = open(full.text, O_RDWR | O_CLOEXEC);
    if (descriptor < 0 && errno == EACCES)
        descriptor = open(full.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return error_system(err, errno, "opening %s", full.text);
    int code = flock(descriptor, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    struct local_hold *hold = code ? NULL : mem_alloc(sizeof *hold);
    if (!hold) {
        close(descriptor);
        if (code == EWOULDBLOCK) return error_set(err, LOCHAN_CONFLICT, "%s is held", full.text);
        return error_system(err, code ? code : ENOMEM, "locking %s", full.text);
    }
    *hold = (struct local_hold){{release_hold}, descriptor};
    *out = &hold->base;
    return LOCHAN_OK;
}

/* ---- Opening ---- */

static void local_close(struct storage *self) {
    struct local_storage *storage = (struct local_storage *)self;
    unsynced_release(&storage->unsynced);
    buffer_release(&storage->root);
    mem_free(storage);
}

static const struct storage_ops local_ops = {
    .list = local_list,
    .stat = local_stat,
    .put = local_put,
    .touch = local_touch,
    .make_folder = local_make_folder,
    .move = local_move,
    .remove = local_remove,
    .sync = local_sync,
    .note_durable = local_note_durable,
    .hold = local_hold,
    .open_reader = local_open_reader,
    .create = local_create,
    .close = local_close,
};

/* Leaves out empty and `.` segments. A `..` stays, as only the kernel knows where links lead. */
static void append_segments(struct buffer *root, const char *path) {
    while (*path) {
        size_t length = strcspn(path, "/");
        if (length > 1 || (length == 1 && *path != '.')) {
            buffer_append_byte(root, '/');
            buffer_append(root, path, length);
        }
        path += length + (path[length] == '/');
    }
}

lochan_status local_storage_open(const char *path, struct storage **out, lochan_error *err) {
    struct path current = {""};
    if (*path != '/' && !getcwd(current.text, sizeof current.text))
        return error_system(err, errno, "finding the current folder");
    struct local_storage *storage = mem_calloc(1, sizeof *storage);
    if (!storage) return error_no_memory(err);
    pthread_mutex_init(&storage->unsynced.mutex, NULL);
    storage->follows_links = guard_follows_links();
    append_segments(&storage->root, current.text);
    append_segments(&storage->root, path);
    storage->base = (struct storage){&local_ops, buffer_text(&storage->root), NULL};
    if (!storage->base.location) {
        local_close(&storage->base);
        return error_no_memory(err);
    }
    *out = &storage->base;
    return LOCHAN_OK;
}

lochan_status local_open_below(struct storage *parent, const char *folder, struct storage **out,
                               lochan_error *err) {
    struct path full;
    TRY(resolve(parent, folder, ITS_TARGET, &full, err));
    return local_storage_open(full.text, out, err);
}
