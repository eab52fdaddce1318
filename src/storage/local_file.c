/* Readers and writers over descriptors. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "storage/local.h"

/* Writeback starts after each such stretch, so that the disk works while the processors do. */
enum { WRITEBACK_BYTES = 4 << 20 };

struct local_reader {
    struct storage_reader base;
    int descriptor;
    char name[];
};

struct local_writer {
    struct storage_writer base;
    int descriptor;
    struct unsynced *unsynced; /* NULL if the descriptor is borrowed */
    uint64_t written, written_back;
    char name[];
};

static lochan_status reader_read_at(struct storage_reader *self, uint64_t offset, void *into,
                                    size_t size, lochan_error *err) {
    int descriptor = ((struct local_reader *)self)->descriptor;
    return system_read_at(descriptor, self->name, offset, into, size, err);
}

static void reader_close(struct storage_reader *self) {
    close(((struct local_reader *)self)->descriptor);
    mem_free(self);
}

static const struct storage_reader_ops reader_ops = {reader_read_at, reader_close, NULL};

static lochan_status reader_new(int descriptor, const char *name, struct storage_reader **out,
                                lochan_error *err) {
    struct stat about;
    if (fstat(descriptor, &about) != 0) return error_system(err, errno, "opening %s", name);
    if (!S_ISREG(about.st_mode))
        return error_set(err, LOCHAN_IO, "%s is %s", name,
                         S_ISDIR(about.st_mode) ? "a folder" : "not a regular file");
    size_t name_size = strlen(name) + 1;
    struct local_reader *reader = mem_alloc(sizeof *reader + name_size);
    if (!reader) return error_no_memory(err);
    memcpy(reader->name, name, name_size);
    reader->base = (struct storage_reader){&reader_ops, reader->name, (uint64_t)about.st_size, 0};
    reader->descriptor = descriptor;
    *out = &reader->base;
    return LOCHAN_OK;
}

lochan_status storage_reader_from_descriptor(int descriptor, const char *name,
                                             struct storage_reader **out, lochan_error *err) {
    *out = NULL;
    lochan_status status = reader_new(descriptor, name, out, err);
    if (status != LOCHAN_OK) close(descriptor);
    return status;
}

lochan_status storage_open_local_reader(const char *path, struct storage_reader **out,
                                        lochan_error *err) {
    *out = NULL;
    /* Without O_NONBLOCK, a named pipe would hang here instead of being refused. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return error_system(err, errno == ENOTDIR ? ENOENT : errno, "opening %s", path);
    return storage_reader_from_descriptor(descriptor, path, out, err);
}

/* ---- A table's new file ---- */

/* Only a hint: the sync that follows reports any failure. */
static void start_writeback(struct local_writer *writer, uint64_t end) {
    (void)sync_file_range(writer->descriptor, (off_t)writer->written_back,
                          (off_t)(end - writer->written_back), SYNC_FILE_RANGE_WRITE);
    writer->written_back = end;
}

static void advance(struct local_writer *writer, uint64_t size) {
    writer->written += size;
    uint64_t whole = writer->written - writer->written % WRITEBACK_BYTES;
    if (whole > writer->written_back) start_writeback(writer, whole);
}

static lochan_status file_write(struct storage_writer *self, struct bytes data, lochan_error *err) {
    struct local_writer *writer = (struct local_writer *)self;
    TRY(system_write_at(writer->descriptor, writer->name, writer->written, data, err));
    advance(writer, data.size);
    return LOCHAN_OK;
}

static uint64_t file_copy(struct storage_writer *self, struct storage_reader *from, uint64_t offset,
                          uint64_t size) {
    struct local_writer *writer = (struct local_writer *)self;
    if (from->ops != &reader_ops) return 0;
    uint64_t done = 0;
    while (done < size) {
        off_t source = (off_t)(offset + done), target = (off_t)writer->written;
        ssize_t count =
            copy_file_range(((struct local_reader *)from)->descriptor, &source, writer->descriptor,
                            &target, (size_t)MIN(size - done, WRITEBACK_BYTES), 0);
        if (count <= 0) break;
        advance(writer, (uint64_t)count);
        done += (uint64_t)count;
    }
    return done;
}

static lochan_status file_finish(struct storage_writer *self, lochan_error *err) {
    struct local_writer *writer = (struct local_writer *)self;
    start_writeback(writer, writer->written);
    int descriptor = writer->descriptor;
    writer->descriptor = -1;
    return unsynced_add_file(writer->unsynced, descriptor, writer->name, writer->written, err);
}

static void writer_close(struct storage_writer *self) {
    struct local_writer *writer = (struct local_writer *)self;
    if (writer->unsynced && writer->descriptor >= 0) close(writer->descriptor);
    mem_free(writer);
}

static lochan_status writer_new(const struct storage_writer_ops *ops, int descriptor,
                                const char *name, struct unsynced *unsynced,
                                struct storage_writer **out, lochan_error *err) {
    size_t name_size = strlen(name) + 1;
    struct local_writer *writer = mem_calloc(1, sizeof *writer + name_size);
    *out = (struct storage_writer *)writer;
    if (!writer) return error_no_memory(err);
    writer->base.ops = ops;
    writer->descriptor = descriptor;
    writer->unsynced = unsynced;
    memcpy(writer->name, name, name_size);
    return LOCHAN_OK;
}

lochan_status local_writer_open(int descriptor, const char *path, struct unsynced *unsynced,
                                struct storage_writer **out, lochan_error *err) {
    static const struct storage_writer_ops ops = {file_write, file_copy, file_finish, writer_close};
    lochan_status status = writer_new(&ops, descriptor, path, unsynced, out, err);
    if (status != LOCHAN_OK) close(descriptor);
    return status;
}

/* ---- A borrowed descriptor ---- */

/* Returns errno, or 0. */
static int write_all(int descriptor, struct bytes data) {
    for (size_t done = 0; done < data.size;) {
        ssize_t count = write(descriptor, data.data + done, data.size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN)
            (void)poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

/* The process's handling of SIGPIPE is the caller's, so the signal is blocked on this thread alone,
 * and taken back if the write raised it. */
static lochan_status stream_write(struct storage_writer *self, struct bytes data,
                                  lochan_error *err) {
    struct local_writer *writer = (struct local_writer *)self;
    sigset_t broken_pipe, before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    int code = write_all(writer->descriptor, data);
    if (code == EPIPE) (void)sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? error_system(err, code, "writing %s", writer->name) : LOCHAN_OK;
}

static lochan_status stream_finish(struct storage_writer *self, lochan_error *err) {
    (void)self, (void)err;
    return LOCHAN_OK;
}

lochan_status storage_writer_from_descriptor(int descriptor, const char *name,
                                             struct storage_writer **out, lochan_error *err) {
    static const struct storage_writer_ops ops = {stream_write, NULL, stream_finish, writer_close};
    return writer_new(&ops, descriptor, name, NULL, out, err);
}
