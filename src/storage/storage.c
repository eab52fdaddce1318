/* What all kinds of storage share: the guard, sorted listings, and gathered writes. */
#include <stdlib.h>
#include <strings.h>

#include "base/limits.h"
#include "storage/guard.h"
#include "storage/hdfs/hdfs.h"
#include "storage/local.h"
#include "storage/remote/remote.h"
#include "storage/s3/s3.h"

enum {
    GATHER_BYTES = 256 << 10,
    /* From this size on, a system call of its own costs less than gathering. */
    DIRECT_BYTES = 64 << 10,
};

size_t storage_scheme_length(const char *location) {
    size_t length =
        strspn(location, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-.");
    return strncmp(location + length, "://", 3) == 0 ? length : 0;
}

/* Path libraries turn s3://lake into s3:/lake, which would be a new table on the local disk. */
static lochan_status refuse_lost_slash(const char *location, lochan_error *err) {
    static const char *const starts[] = {"s3:/", "s3a:/", "hdfs:/", "webhdfs:/", "swebhdfs:/"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncasecmp(location, starts[i], strlen(starts[i])) == 0)
            return error_set(err, LOCHAN_USAGE,
                             "a URL starts with %s/ and a local folder of that name with ./%s",
                             starts[i], starts[i]);
    return LOCHAN_OK;
}

lochan_status storage_open(const char *location, struct storage **out, lochan_error *err) {
    *out = NULL;
    if (!*location) return error_set(err, LOCHAN_USAGE, "the table's path is empty");
    if (strncasecmp(location, "file://", 7) == 0) {
        const char *path = location + 7;
        if (strncasecmp(path, "localhost/", 10) == 0) path += 9;
        if (*path != '/')
            return error_set(err, LOCHAN_USAGE, "%s names a host; a local path is file:///PATH",
                             location);
        return local_storage_open(path, out, err);
    }
    if (strncasecmp(location, "file:/", 6) == 0) return local_storage_open(location + 5, out, err);
    if (strncmp(location, "s3://", 5) == 0 || strncmp(location, "s3a://", 6) == 0)
        return s3_storage_open(location, out, err);
    if (hdfs_is_location(location)) return hdfs_storage_open(location, out, err);
    size_t scheme = storage_scheme_length(location);
    if (scheme)
        return error_set(err, LOCHAN_UNSUPPORTED, "%.*s:// storage is not supported",
                         (int)MIN(scheme, 40), location);
    TRY(refuse_lost_slash(location, err));
    return local_storage_open(location, out, err);
}

void storage_close(struct storage *storage) {
    if (storage) storage->ops->close(storage);
}

const char *storage_location(const struct storage *storage) { return storage->location; }

static lochan_status check_path_below_root(const char *path, lochan_error *err) {
    if (!*path)
        return error_set(err, LOCHAN_REFUSED, "the table's root is not a file of the table");
    return guard_path(path, err);
}

/* For a path that is about to be written or removed. */
static lochan_status check_change(struct storage *storage, const char *path, bool is_tree,
                                  lochan_error *err) {
    TRY(check_path_below_root(path, err));
    return storage->remote ? remote_before_change(storage->remote, path, is_tree, err) : LOCHAN_OK;
}

lochan_status storage_open_below(struct storage *parent, const char *folder, struct storage **out,
                                 lochan_error *err) {
    *out = NULL;
    TRY(check_path_below_root(folder, err));
    struct arena scratch = {0};
    const char *location = storage_join(&scratch, parent->location, folder);
    lochan_status status = !location        ? error_no_memory(err)
                           : parent->remote ? remote_open_below(parent, folder, location, out, err)
                                            : local_open_below(parent, folder, out, err);
    arena_release(&scratch);
    return status;
}

static int compare_entries(const void *a, const void *b) {
    return strcmp(((const struct storage_entry *)a)->name, ((const struct storage_entry *)b)->name);
}

struct gathering {
    struct arena *arena;
    struct buffer entries; /* struct storage_entry */
    lochan_error *err;
};

static lochan_status gather_entry(void *argument, const struct storage_entry *entry) {
    struct gathering *found = argument;
    struct storage_entry copy = *entry;
    copy.name = arena_strdup(found->arena, entry->name);
    buffer_append(&found->entries, &copy, sizeof copy);
    return copy.name ? buffer_status(&found->entries, found->err) : error_no_memory(found->err);
}

static lochan_status visit(struct storage *storage, const char *folder, bool with_details,
                           storage_visitor *visitor, void *argument, lochan_error *err) {
    TRY(guard_path(folder, err));
    struct storage_answer answer;
    lochan_status status;
    if (!forecast_take(storage, STORAGE_LISTING, folder, &answer, &status, err))
        return storage->ops->list(storage, folder, with_details, visitor, argument, err);
    for (size_t i = 0; i < answer.listing.count && status == LOCHAN_OK; i++)
        status = visitor(argument, &answer.listing.entries[i]);
    arena_release(&answer.arena);
    return status;
}

static lochan_status list_sorted(struct storage *storage, const char *folder, bool with_details,
                                 struct arena *arena, struct storage_listing *out,
                                 lochan_error *err) {
    *out = (struct storage_listing){0};
    struct gathering found = {.arena = arena, .err = err};
    lochan_status status;
    TRY_OR_DONE(visit(storage, folder, with_details, gather_entry, &found, err));
    size_t count = BUFFER_COUNT(&found.entries, struct storage_entry);
    out->entries = arena_copy(arena, found.entries.data, count, sizeof *out->entries);
    TRY_OR_DONE(out->entries ? LOCHAN_OK : error_no_memory(err));
    out->count = count;
    qsort(out->entries, count, sizeof *out->entries, compare_entries);
done:
    buffer_release(&found.entries);
    return status;
}

lochan_status storage_list(struct storage *storage, const char *folder, struct arena *arena,
                           struct storage_listing *out, lochan_error *err) {
    return list_sorted(storage, folder, true, arena, out, err);
}

lochan_status storage_list_names(struct storage *storage, const char *folder, struct arena *arena,
                                 struct storage_listing *out, lochan_error *err) {
    return list_sorted(storage, folder, false, arena, out, err);
}

lochan_status storage_visit_names(struct storage *storage, const char *folder,
                                  storage_visitor *visitor, void *argument, lochan_error *err) {
    return visit(storage, folder, false, visitor, argument, err);
}

lochan_status storage_stat(struct storage *storage, const char *path, struct storage_entry *out,
                           lochan_error *err) {
    *out = (struct storage_entry){0};
    TRY(guard_path(path, err));
    struct storage_answer answer;
    lochan_status status;
    if (!forecast_take(storage, STORAGE_STAT, path, &answer, &status, err))
        return storage->ops->stat(storage, path, out, err);
    *out = answer.entry;
    return status;
}

lochan_status storage_has_folder(struct storage *storage, const char *folder, bool *out,
                                 lochan_error *err) {
    *out = false;
    TRY(guard_path(folder, err));
    struct storage_answer answer;
    lochan_status status;
    if (forecast_take(storage, STORAGE_FOLDER, folder, &answer, &status, err)) {
        *out = answer.has_folder;
        return status;
    }
    if (storage->ops->has_folder) return storage->ops->has_folder(storage, folder, out, err);
    struct storage_entry entry;
    status = storage_stat(storage, folder, &entry, err);
    *out = entry.is_folder;
    return status == LOCHAN_NOT_FOUND ? LOCHAN_OK : status;
}

lochan_status storage_read_all(struct storage *storage, const char *path, struct arena *arena,
                               struct bytes *out, lochan_error *err) {
    *out = (struct bytes){0};
    TRY(guard_path(path, err));
    struct storage_answer answer;
    lochan_status status;
    if (forecast_take(storage, STORAGE_CONTENT, path, &answer, &status, err)) {
        const char *copy = arena_text(arena, answer.content);
        if (copy) *out = (struct bytes){(const uint8_t *)copy, answer.content.size};
        arena_release(&answer.arena);
        return copy ? status : error_no_memory(err);
    }
    if (storage->ops->read_all) return storage->ops->read_all(storage, path, arena, out, err);
    struct storage_reader *reader;
    TRY(storage_open_reader(storage, path, &reader, err));
    size_t size = (size_t)reader->size;
    uint8_t *data = NULL;
    if (size > LIMIT_WHOLE_FILE_BYTES)
        status = error_set(err, LOCHAN_UNSUPPORTED, "%s has over %d bytes", reader->name,
                           LIMIT_WHOLE_FILE_BYTES);
    else if ((data = arena_alloc(arena, size + 1, 1)))
        status = storage_read_at(reader, 0, data, size, err);
    else
        status = error_no_memory(err);
    if (status == LOCHAN_OK) *out = (struct bytes){data, size};
    storage_reader_close(reader);
    return status;
}

lochan_status storage_put(struct storage *storage, const char *path, struct bytes body,
                          enum storage_put_mode mode, lochan_error *err) {
    TRY(check_change(storage, path, false, err));
    return storage->ops->put(storage, path, body, mode, err);
}

bool storage_is_temporary_name(const char *name) {
    return strncmp(name, STORAGE_TEMPORARY_PREFIX, sizeof STORAGE_TEMPORARY_PREFIX - 1) == 0;
}

lochan_status storage_touch(struct storage *storage, const char *path, lochan_error *err) {
    TRY(guard_path(path, err));
    return storage->ops->touch(storage, path, err);
}

lochan_status storage_make_folder(struct storage *storage, const char *path, lochan_error *err) {
    TRY(guard_path(path, err));
    return storage->ops->make_folder(storage, path, err);
}

static lochan_status remove_checked(struct storage *storage, const char *path,
                                    enum storage_removal how, lochan_error *err) {
    TRY(check_change(storage, path, how == STORAGE_REMOVE_TREE, err));
    return storage->ops->remove(storage, path, how, err);
}

lochan_status storage_move(struct storage *storage, const char *from, const char *to,
                           lochan_error *err) {
    TRY(check_change(storage, from, false, err));
    TRY(check_change(storage, to, false, err));
    return storage->ops->move(storage, from, to, err);
}

lochan_status storage_remove(struct storage *storage, const char *path, lochan_error *err) {
    return remove_checked(storage, path, STORAGE_REMOVE_DURABLY, err);
}

struct removals {
    struct storage *storage;
    const char *const *paths;
};

static lochan_status remove_one(void *argument, size_t index, lochan_error *err) {
    const struct removals *all = argument;
    return storage_remove(all->storage, all->paths[index], err);
}

lochan_status storage_remove_all(struct storage *storage, const char *const *paths, size_t count,
                                 lochan_error *err) {
    if (!storage->ops->remove_all || count < 2)
        return storage_overlap(storage, count, remove_one, &(struct removals){storage, paths}, err);
    for (size_t i = 0; i < count; i++) TRY(check_change(storage, paths[i], false, err));
    return storage->ops->remove_all(storage, paths, count, err);
}

lochan_status storage_discard(struct storage *storage, const char *path, lochan_error *err) {
    return remove_checked(storage, path, STORAGE_REMOVE_FLEETING, err);
}

lochan_status storage_remove_folder(struct storage *storage, const char *path, lochan_error *err) {
    return remove_checked(storage, path, STORAGE_REMOVE_FOLDER, err);
}

lochan_status storage_remove_tree(struct storage *storage, const char *folder, lochan_error *err) {
    return remove_checked(storage, folder, STORAGE_REMOVE_TREE, err);
}

static lochan_status abandon(struct storage *storage, const char *path, enum storage_removal how,
                             lochan_error *err) {
    bool is_tree = how == STORAGE_REMOVE_TREE;
    TRY(check_change(storage, path, is_tree, err));
    return forecast_removal(storage, path, is_tree) ? LOCHAN_OK
                                                    : storage->ops->remove(storage, path, how, err);
}

lochan_status storage_abandon(struct storage *storage, const char *path, lochan_error *err) {
    return abandon(storage, path, STORAGE_REMOVE_FLEETING, err);
}

lochan_status storage_abandon_tree(struct storage *storage, const char *folder, lochan_error *err) {
    return abandon(storage, folder, STORAGE_REMOVE_TREE, err);
}

lochan_status storage_sync(struct storage *storage, lochan_error *err) {
    return storage->ops->sync(storage, err);
}

lochan_status storage_note_durable(struct storage *storage, const char *folder, lochan_error *err) {
    TRY(guard_path(folder, err));
    return storage->ops->note_durable(storage, folder, err);
}

lochan_status storage_hold(struct storage *storage, const char *path, struct storage_hold **out,
                           lochan_error *err) {
    *out = NULL;
    TRY(guard_path(path, err));
    return storage->ops->hold(storage, path, out, err);
}

void storage_hold_release(struct storage_hold *hold) {
    if (hold) hold->release(hold);
}

/* ---- Reading ---- */

lochan_status storage_open_reader(struct storage *storage, const char *path,
                                  struct storage_reader **out, lochan_error *err) {
    *out = NULL;
    TRY(guard_path(path, err));
    return storage->ops->open_reader(storage, path, out, err);
}

uint64_t storage_reader_size(const struct storage_reader *reader) { return reader->size; }
const char *storage_reader_name(const struct storage_reader *reader) { return reader->name; }

static lochan_status check_range(const struct storage_reader *reader, uint64_t offset,
                                 uint64_t size, lochan_error *err) {
    if (offset <= reader->size && size <= reader->size - offset) return LOCHAN_OK;
    return error_set(err, LOCHAN_CORRUPT, "%s ends too early", reader->name);
}

lochan_status storage_read_at(struct storage_reader *reader, uint64_t offset, void *into,
                              size_t size, lochan_error *err) {
    TRY(check_range(reader, offset, size, err));
    reader->bytes_read += size;
    return reader->ops->read_at(reader, offset, into, size, err);
}

void storage_reader_expect(struct storage_reader *reader, uint64_t offset, uint64_t size) {
    if (reader->ops->expect && offset < reader->size)
        reader->ops->expect(reader, offset, MIN(size, reader->size - offset));
}

uint64_t storage_reader_bytes_read(const struct storage_reader *reader) {
    return reader->bytes_read;
}

void storage_reader_close(struct storage_reader *reader) {
    if (reader) reader->ops->close(reader);
}

/* ---- Writing ---- */

lochan_status storage_create(struct storage *storage, const char *path, struct storage_writer **out,
                             lochan_error *err) {
    *out = NULL;
    TRY(check_change(storage, path, false, err));
    return storage->ops->create(storage, path, out, err);
}

static lochan_status flush(struct storage_writer *writer, lochan_error *err) {
    struct bytes gathered = buffer_bytes(&writer->gathered);
    writer->gathered.size = 0;
    return gathered.size ? writer->ops->write(writer, gathered, err) : LOCHAN_OK;
}

lochan_status storage_write(struct storage_writer *writer, struct bytes data, lochan_error *err) {
    bool is_direct = data.size >= DIRECT_BYTES;
    if (is_direct || writer->gathered.size + data.size > GATHER_BYTES) TRY(flush(writer, err));
    writer->size += data.size;
    if (is_direct) return writer->ops->write(writer, data, err);
    buffer_append_bytes(&writer->gathered, data);
    return buffer_status(&writer->gathered, err);
}

lochan_status storage_copy(struct storage_writer *writer, struct storage_reader *from,
                           uint64_t offset, uint64_t size, lochan_error *err) {
    TRY(check_range(from, offset, size, err));
    uint64_t done = 0;
    if (size >= DIRECT_BYTES && writer->ops->copy) {
        TRY(flush(writer, err));
        done = writer->ops->copy(writer, from, offset, size);
    }
    storage_reader_expect(from, offset + done, size - done);
    /* Whatever stopped a direct copy is met again here, and reported. */
    while (done < size) {
        if (writer->gathered.size >= GATHER_BYTES) TRY(flush(writer, err));
        size_t part = (size_t)MIN(size - done, GATHER_BYTES - writer->gathered.size);
        void *into = buffer_extend(&writer->gathered, part);
        if (!into) return error_no_memory(err);
        TRY(from->ops->read_at(from, offset + done, into, part, err));
        done += part;
    }
    writer->size += size;
    return LOCHAN_OK;
}

uint64_t storage_writer_size(const struct storage_writer *writer) { return writer->size; }

lochan_status storage_finish(struct storage_writer *writer, lochan_error *err) {
    TRY(buffer_status(&writer->gathered, err));
    TRY(flush(writer, err));
    return writer->ops->finish(writer, err);
}

void storage_writer_close(struct storage_writer *writer) {
    if (!writer) return;
    buffer_release(&writer->gathered);
    writer->ops->close(writer);
}
