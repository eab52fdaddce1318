/* All of a table's I/O. Paths are relative to the table's root, with `/` between names; "" is the
 * root. A path that is absolute, has a `.` or `..` segment or passes through a symbolic link is
 * refused (guard.h). Everything but a single writer may be used from several threads at once. */
#ifndef LOCHAN_STORAGE_STORAGE_H
#define LOCHAN_STORAGE_STORAGE_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/pool.h"

struct storage;
struct storage_reader;
struct storage_writer;

/* The length of the scheme in "scheme://...", or 0. */
size_t storage_scheme_length(const char *location);

/* Touches nothing: the root need not exist. An unknown scheme is refused by name. */
lochan_status storage_open(const char *location, struct storage **out, lochan_error *err);
/* A folder of `parent`, only for listing and reading. It borrows the parent and its connections. */
lochan_status storage_open_below(struct storage *parent, const char *folder, struct storage **out,
                                 lochan_error *err);
void storage_close(struct storage *storage);
/* The root as an absolute path or URL, without a last slash. */
const char *storage_location(const struct storage *storage);

/* ---- What only remote storage heeds ---- */

/* Whether each call is a round trip, and a hold is a lease. */
bool storage_is_remote(const struct storage *storage);
/* Whether Hudi's writers lock a table there with a lease, and not by creating a file. */
bool storage_has_hudi_lease(const struct storage *storage);
/* Whether a put that is cut short may leave a temporary file. */
bool storage_has_temporaries(const struct storage *storage);
/* Whether a folder stays when its last file is removed. */
bool storage_keeps_folders(const struct storage *storage);

struct storage_settings {
    int64_t lease_ms, renew_ms;
    size_t memory_bytes; /* the operation's, of which the storage takes a part */
    bool has_single_writer;
};

/* The first call counts, and comes before anything is changed or held. */
void storage_configure(struct storage *storage, const struct storage_settings *settings);
/* Whether a write was given up without an answer, and so may take effect later. */
bool storage_has_write_in_flight(const struct storage *storage);
/* The time, by the clock that sets `modified_ms`. */
int64_t storage_clock_ms(const struct storage *storage);
/* pool_run for tasks that do little but call the storage: side by side if it is remote, and else
 * in order on this thread. */
lochan_status storage_overlap(struct storage *storage, size_t count, pool_task task, void *argument,
                              lochan_error *err);

enum storage_question { STORAGE_LISTING, STORAGE_FOLDER, STORAGE_STAT, STORAGE_CONTENT };

/* Asks now, without waiting, what this thread is about to ask by listing a folder, by
 * storage_has_folder, storage_stat or storage_read_all. That one call then gets the answer as of
 * now, unless the storage has changed anything or taken or released a hold in between, or some
 * seconds have passed. A NULL path is passed over. */
void storage_foresee(struct storage *storage, enum storage_question question, const char *path);
/* Voids what this thread has foreseen and not yet asked. */
void storage_forget_foreseen(struct storage *storage);
/* How many calls ahead a loop should foresee. */
#define STORAGE_FORESIGHT 16
/* Starts to bring a data file that is about to be read whole into the cache. */
void storage_foresee_reader(struct storage *storage, const char *path);
/* Reads the file of a hold that is likely to be taken, without waiting. */
void storage_foresee_hold(struct storage *storage, const char *path);

/* ---- Files and folders ---- */

/* The path of `name` in `folder`, or NULL if there is no memory. */
static inline const char *storage_join(struct arena *arena, const char *folder, const char *name) {
    return arena_printf(arena, "%s%s%s", folder, *folder && *name ? "/" : "", name);
}

struct storage_entry {
    const char *name;
    bool is_folder;
    uint64_t size;
    int64_t modified_ms;
};

struct storage_listing {
    struct storage_entry *entries; /* sorted by name */
    size_t count;
};

/* A missing folder is an empty one. */
lochan_status storage_list(struct storage *storage, const char *folder, struct arena *arena,
                           struct storage_listing *out, lochan_error *err);
/* Cheaper, for `size` and `modified_ms` may be left 0. */
lochan_status storage_list_names(struct storage *storage, const char *folder, struct arena *arena,
                                 struct storage_listing *out, lochan_error *err);
/* The entry is borrowed for the call. */
typedef lochan_status storage_visitor(void *argument, const struct storage_entry *entry);
/* Cheaper still: in any order, and nothing is kept. Stops at the visitor's first failure. */
lochan_status storage_visit_names(struct storage *storage, const char *folder,
                                  storage_visitor *visitor, void *argument, lochan_error *err);
lochan_status storage_has_folder(struct storage *storage, const char *folder, bool *out,
                                 lochan_error *err);
/* LOCHAN_NOT_FOUND if it is missing, and on some storage for a folder. `name` is left NULL. */
lochan_status storage_stat(struct storage *storage, const char *path, struct storage_entry *out,
                           lochan_error *err);
lochan_status storage_read_all(struct storage *storage, const char *path, struct arena *arena,
                               struct bytes *out, lochan_error *err);

enum storage_put_mode {
    /* Visible whole or not at all, and durable on return. LOCHAN_EXISTS: nothing changed.
     * LOCHAN_IO: it may have landed; look, and ask storage_has_write_in_flight. */
    STORAGE_PUBLISH,
    /* The same, but takes the place of a file that is there. */
    STORAGE_REPLACE,
    /* Like STORAGE_PUBLISH, but durable only after storage_sync. */
    STORAGE_PUBLISH_LAZILY,
    /* Like STORAGE_PUBLISH, for a file that need not outlast a power cut. */
    STORAGE_PUBLISH_FLEETING,
};

/* Makes the folders above `path`, as storage_create does. */
lochan_status storage_put(struct storage *storage, const char *path, struct bytes body,
                          enum storage_put_mode mode, lochan_error *err);
/* Whether this is the name of a file that an unfinished storage_put writes first. */
bool storage_is_temporary_name(const char *name);
/* Sets the time of an existing file to now. Not for remote storage. */
lochan_status storage_touch(struct storage *storage, const char *path, lochan_error *err);
lochan_status storage_make_folder(struct storage *storage, const char *path, lochan_error *err);
/* Gives a finished file the name `to`, which is free and in a folder that exists. Its bytes do not
 * pass through this process. On S3 it is a copy, and `from` stays. Durable after storage_sync. */
lochan_status storage_move(struct storage *storage, const char *from, const char *to,
                           lochan_error *err);
/* Removing what is missing succeeds. */
lochan_status storage_remove(struct storage *storage, const char *path, lochan_error *err);
/* In any order, and with as few requests as the storage allows. */
lochan_status storage_remove_all(struct storage *storage, const char *const *paths, size_t count,
                                 lochan_error *err);
/* Leaves anything but an empty folder as it is. */
lochan_status storage_remove_folder(struct storage *storage, const char *path, lochan_error *err);
/* Follows no links. Like storage_discard, it is not made durable. */
lochan_status storage_remove_tree(struct storage *storage, const char *folder, lochan_error *err);
/* For what does no harm if it stays, and whose name is never used again. Remote storage removes it
 * in the background, by the time that it is closed, and reports no failure. */
lochan_status storage_abandon(struct storage *storage, const char *path, lochan_error *err);
lochan_status storage_abandon_tree(struct storage *storage, const char *folder, lochan_error *err);
/* Makes durable every file finished, name made and storage_remove done so far. */
lochan_status storage_sync(struct storage *storage, lochan_error *err);

/* Says that a folder and those above it are durable, which spares syncing them again. */
lochan_status storage_note_durable(struct storage *storage, const char *folder, lochan_error *err);

/* storage_remove, for a name whose return after a power cut would do no harm. */
lochan_status storage_discard(struct storage *storage, const char *path, lochan_error *err);

/* ---- Holding ---- */

/* An exclusive claim on a file that ends when its process does, however that happens. On remote
 * storage it is a lease (remote/lease.h), which outlasts a dead process for a while and can be lost
 * by one that stalls. Once it is, every change through this storage fails with LOCHAN_CONFLICT,
 * until the hold is released. */
struct storage_hold;

/* Does not wait: LOCHAN_CONFLICT if anyone holds the file, in this process too, and
 * LOCHAN_NOT_FOUND if it is missing from a local disk. */
lochan_status storage_hold(struct storage *storage, const char *path, struct storage_hold **out,
                           lochan_error *err);
/* A lease is given up in the background, by the time that the storage is closed. */
void storage_hold_release(struct storage_hold *hold);

/* ---- Reading ---- */

lochan_status storage_open_reader(struct storage *storage, const char *path,
                                  struct storage_reader **out, lochan_error *err);
/* A user's own file, outside any table. */
lochan_status storage_open_local_reader(const char *path, struct storage_reader **out,
                                        lochan_error *err);
/* The same, or a file named by its URL. */
lochan_status storage_open_any_reader(const char *location, struct storage_reader **out,
                                      lochan_error *err);
/* Moves the descriptor of a regular file, also on failure. */
lochan_status storage_reader_from_descriptor(int descriptor, const char *name,
                                             struct storage_reader **out, lochan_error *err);
/* Part of `whole`, as a file of its own with the same name. `whole` is borrowed until it is closed.
 */
lochan_status storage_reader_from_range(struct storage_reader *whole, uint64_t offset,
                                        uint64_t size, struct storage_reader **out,
                                        lochan_error *err);
uint64_t storage_reader_size(const struct storage_reader *reader);
/* For messages. */
const char *storage_reader_name(const struct storage_reader *reader);
/* Fills all `size` bytes or fails. */
lochan_status storage_read_at(struct storage_reader *reader, uint64_t offset, void *into,
                              size_t size, lochan_error *err);
/* Says that the range is about to be read, so that remote storage fetches it in one go. */
void storage_reader_expect(struct storage_reader *reader, uint64_t offset, uint64_t size);
/* How many bytes it has been asked for so far. */
uint64_t storage_reader_bytes_read(const struct storage_reader *reader);
void storage_reader_close(struct storage_reader *reader);

/* ---- Writing ---- */

/* A new file. On a local disk it may be seen while it grows; remote storage shows nothing of it
 * before storage_finish. If there is one, this call or storage_finish gives LOCHAN_EXISTS. */
lochan_status storage_create(struct storage *storage, const char *path, struct storage_writer **out,
                             lochan_error *err);
/* Writes to a borrowed descriptor, which may be a pipe. A closed pipe is an error, not a signal. */
lochan_status storage_writer_from_descriptor(int descriptor, const char *name,
                                             struct storage_writer **out, lochan_error *err);
/* Small writes are gathered. */
lochan_status storage_write(struct storage_writer *writer, struct bytes data, lochan_error *err);
/* Appends part of another file, without passing it through memory where the storage can. */
lochan_status storage_copy(struct storage_writer *writer, struct storage_reader *from,
                           uint64_t offset, uint64_t size, lochan_error *err);
uint64_t storage_writer_size(const struct storage_writer *writer);
/* Completes the file and starts it on its way to the disk; storage_sync waits for it. */
lochan_status storage_finish(struct storage_writer *writer, lochan_error *err);
/* What was written of an unfinished file may remain. */
void storage_writer_close(struct storage_writer *writer);

#endif
