#include "format/text/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/system.h"
#include "format/text/encoding.h"

enum { CHUNK_BYTES = 1 << 16 };

/* ---- Files ---- */

static lochan_status spool(struct user_file *file, int from, lochan_error *err) {
    TRY(system_scratch_file(&file->kept, err));
    uint8_t chunk[CHUNK_BYTES];
    for (uint64_t size = 0;;) {
        ssize_t got = read(from, chunk, sizeof chunk);
        if (got == 0) return LOCHAN_OK;
        if (got > 0) {
            struct bytes data = {chunk, (size_t)got};
            TRY(system_write_at(file->kept, "a scratch file", size, data, err));
            size += data.size;
        } else if (errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = from, .events = POLLIN}, 1, -1);
        } else if (errno != EINTR) {
            return error_system(err, errno, "reading %s", file->name);
        }
    }
}

static lochan_status take_stamp(const struct user_file *file, int descriptor, struct stat *stamp,
                                lochan_error *err) {
    return fstat(descriptor, stamp) ? error_system(err, errno, "reading %s", file->name)
                                    : LOCHAN_OK;
}

static lochan_status examine(struct user_file *file, int descriptor, lochan_error *err) {
    TRY(take_stamp(file, descriptor, &file->stamp, err));
    if (S_ISDIR(file->stamp.st_mode))
        return error_set(err, LOCHAN_USAGE, "%s is a folder: name the files in it", file->name);
    if (!S_ISREG(file->stamp.st_mode) || lseek(descriptor, 0, SEEK_CUR) != 0) {
        TRY(spool(file, descriptor, err));
        descriptor = file->kept;
        TRY(take_stamp(file, descriptor, &file->stamp, err));
    }
    uint8_t magic[2] = {0};
    if (file->stamp.st_size >= 2) TRY(system_read_at(descriptor, file->name, 0, magic, 2, err));
    file->gzip = magic[0] == 0x1f && magic[1] == 0x8b;
    return LOCHAN_OK;
}

lochan_status user_file_init(struct user_file *file, const char *path, lochan_error *err) {
    bool standard = strcmp(path, "-") == 0;
    *file = (struct user_file){.name = mem_strdup(standard ? "standard input" : path), .kept = -1};
    if (!file->name) return error_no_memory(err);
    int descriptor =
        standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return error_system(err, errno, "opening %s", file->name);
    lochan_status status = examine(file, descriptor, err);
    if (standard && file->kept < 0)
        file->kept = descriptor;
    else
        close(descriptor);
    return status;
}

void user_file_release(struct user_file *file) {
    if (file->name && file->kept >= 0) close(file->kept);
    mem_free(file->name);
    *file = (struct user_file){0};
}

lochan_status user_file_changed(const struct user_file *file, lochan_error *err) {
    return error_set(err, LOCHAN_IO, "%s changed while it was being read", file->name);
}

static lochan_status check_unchanged(const struct user_file *file, int descriptor,
                                     lochan_error *err) {
    struct stat now;
    TRY(take_stamp(file, descriptor, &now, err));
    const struct stat *then = &file->stamp;
    bool same = now.st_ino == then->st_ino && now.st_size == then->st_size &&
                now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
                now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
    return same ? LOCHAN_OK : user_file_changed(file, err);
}

lochan_status user_file_open(const struct user_file *file, int *descriptor, lochan_error *err) {
    int opened = file->kept >= 0 ? fcntl(file->kept, F_DUPFD_CLOEXEC, 0)
                                 : open(file->name, O_RDONLY | O_CLOEXEC);
    if (opened < 0) return error_system(err, errno, "opening %s", file->name);
    lochan_status status = check_unchanged(file, opened, err);
    if (status == LOCHAN_OK)
        *descriptor = opened;
    else
        close(opened);
    return status;
}

lochan_status user_file_unpack(struct user_file *file, lochan_error *err) {
    struct feed feed;
    int scratch = -1;
    lochan_status status;
    TRY_OR_DONE(feed_open(&feed, file, err));
    TRY_OR_DONE(system_scratch_file(&scratch, err));
    for (uint64_t size = 0; !feed.ended; size += feed.text.size) {
        buffer_clear(&feed.text);
        TRY_OR_DONE(feed_fill(&feed, CHUNK_BYTES, err));
        TRY_OR_DONE(
            system_write_at(scratch, "a scratch file", size, buffer_bytes(&feed.text), err));
    }
    TRY_OR_DONE(take_stamp(file, scratch, &file->stamp, err));
    int packed = file->kept;
    file->kept = scratch;
    file->gzip = false;
    scratch = packed;
done:
    if (scratch >= 0) close(scratch);
    feed_close(&feed);
    return status;
}

/* ---- Reading and inflating ---- */

struct inflater {
    z_stream stream;
    bool in_member;
    uint8_t input[CHUNK_BYTES];
};

static void *zlib_alloc(void *opaque, unsigned count, unsigned size) {
    (void)opaque;
    return mem_calloc(count, size);
}

static void zlib_free(void *opaque, void *block) {
    (void)opaque;
    mem_free(block);
}

lochan_status feed_open(struct feed *feed, const struct user_file *file, lochan_error *err) {
    enum { GZIP_ONLY = 16 + MAX_WBITS };
    *feed = (struct feed){0};
    TRY(user_file_open(file, &feed->descriptor, err));
    feed->file = file;
    if (!buffer_reserve(&feed->text, 0)) return error_no_memory(err);
    if (!file->gzip) return LOCHAN_OK;
    feed->inflater = mem_calloc(1, sizeof *feed->inflater);
    if (!feed->inflater) return error_no_memory(err);
    feed->inflater->stream = (z_stream){.zalloc = zlib_alloc, .zfree = zlib_free};
    return inflateInit2(&feed->inflater->stream, GZIP_ONLY) == Z_OK ? LOCHAN_OK
                                                                    : error_no_memory(err);
}

void feed_close(struct feed *feed) {
    if (feed->file) close(feed->descriptor);
    if (feed->inflater) inflateEnd(&feed->inflater->stream);
    mem_free(feed->inflater);
    buffer_release(&feed->text);
    buffer_release(&feed->undecoded);
    *feed = (struct feed){0};
}

static uint64_t stored_bytes_left(const struct feed *feed) {
    return (uint64_t)feed->file->stamp.st_size - feed->offset;
}

static lochan_status read_stored(struct feed *feed, void *into, size_t size, lochan_error *err) {
    TRY(system_read_at(feed->descriptor, feed->file->name, feed->offset, into, size, err));
    feed->offset += size;
    return check_unchanged(feed->file, feed->descriptor, err);
}

static lochan_status read_plain(struct feed *feed, size_t size, struct buffer *out,
                                lochan_error *err) {
    size = (size_t)MIN(size, stored_bytes_left(feed));
    void *into = buffer_extend(out, size);
    if (!into) return error_no_memory(err);
    TRY(read_stored(feed, into, size, err));
    feed->ended = stored_bytes_left(feed) == 0;
    return LOCHAN_OK;
}

static lochan_status inflate_some(struct feed *feed, lochan_error *err) {
    struct inflater *inflater = feed->inflater;
    z_stream *stream = &inflater->stream;
    if (stream->avail_in == 0) {
        stream->next_in = inflater->input;
        stream->avail_in = (unsigned)MIN(sizeof inflater->input, stored_bytes_left(feed));
        TRY(read_stored(feed, inflater->input, stream->avail_in, err));
    }
    feed->ended = stream->avail_in == 0 && !inflater->in_member;
    if (feed->ended) return LOCHAN_OK;
    int result = inflate(stream, Z_NO_FLUSH);
    inflater->in_member = result != Z_STREAM_END;
    if (result == Z_STREAM_END) result = inflateReset(stream);
    if (result == Z_OK) return LOCHAN_OK;
    if (result == Z_MEM_ERROR) return error_no_memory(err);
    return error_set(err, LOCHAN_REFUSED, "%s: the gzip data is %s", feed->file->name,
                     result == Z_BUF_ERROR ? "cut short" : "damaged");
}

static lochan_status read_gzip(struct feed *feed, size_t size, struct buffer *out,
                               lochan_error *err) {
    if (!buffer_reserve(out, size)) return error_no_memory(err);
    z_stream *stream = &feed->inflater->stream;
    stream->next_out = out->data + out->size;
    stream->avail_out = (unsigned)MIN(size, INT32_MAX);
    while (stream->avail_out && !feed->ended) TRY(inflate_some(feed, err));
    out->size = (size_t)(stream->next_out - out->data);
    return LOCHAN_OK;
}

static void drop_front(struct buffer *buffer, size_t size) {
    buffer->size -= size;
    if (size) memmove(buffer->data, buffer->data + size, buffer->size);
}

lochan_status feed_fill(struct feed *feed, size_t size, lochan_error *err) {
    enum encoding encoding = feed->file->encoding;
    while (feed->text.size < size && !feed->ended) {
        struct buffer *out = encoding == ENCODING_UTF8 ? &feed->text : &feed->undecoded;
        size_t wanted = size - feed->text.size;
        TRY(feed->inflater ? read_gzip(feed, wanted, out, err)
                           : read_plain(feed, wanted, out, err));
        if (encoding == ENCODING_UTF8) continue;
        drop_front(out, encoding_decode(encoding, buffer_bytes(out), feed->ended, &feed->text));
        TRY(buffer_status(&feed->text, err));
    }
    return LOCHAN_OK;
}

lochan_status feed_take(struct feed *feed, size_t size, struct buffer *out, lochan_error *err) {
    struct buffer rest = *out;
    *out = feed->text;
    buffer_clear(&rest);
    buffer_reserve(&rest, 0);
    buffer_append(&rest, out->data + size, out->size - size);
    out->size = size;
    feed->text = rest;
    return buffer_status(&rest, err);
}

void feed_drop(struct feed *feed, size_t size) { drop_front(&feed->text, size); }
