#include <inttypes.h>

#include "base/limits.h"
#include "column/value_text.h"
#include "storage/s3/objects.h"

static bool parse_size(struct bytes text, uint64_t *out) {
    int64_t size;
    /* No object comes near this, and a reader allocates by it. */
    if (!parse_int64(text, &size) || size < 0 || size >> 46) return false;
    *out = (uint64_t)size;
    return true;
}

lochan_status s3_stat(struct storage *self, const char *path, struct storage_entry *out,
                      lochan_error *err) {
    struct s3 *s3 = (struct s3 *)self;
    if (!*path) return error_set(err, LOCHAN_NOT_FOUND, "%s is no object", self->location);
    struct s3_call call = {"HEAD", .path = path};
    lochan_status status = s3_send(s3, &call, err);
    if (status == LOCHAN_OK &&
        !(parse_size(http_header(&call.reply, "content-length"), &out->size) &&
          http_parse_date(http_header(&call.reply, "last-modified"), &out->modified_ms)))
        status = s3_bad_reply(s3, &call, "the reply has no size or no time", err);
    s3_call_release(&call);
    return status;
}

lochan_status s3_current_version(struct s3 *s3, const char *path, struct remote_version *out,
                                 lochan_error *err) {
    *out = (struct remote_version){""};
    struct s3_call call = {"HEAD", .path = path};
    lochan_status status = s3_send(s3, &call, err);
    if (status == LOCHAN_OK) status = s3_read_version(s3, &call, out, err);
    s3_call_release(&call);
    return status == LOCHAN_NOT_FOUND ? LOCHAN_OK : status;
}

lochan_status s3_fetch(struct remote *self, const char *path, struct arena *arena,
                       struct bytes *body, struct remote_version *version, lochan_error *err) {
    struct s3 *s3 = (struct s3 *)self;
    struct s3_call call = {"GET", .path = path, .reply_limit = LIMIT_WHOLE_FILE_BYTES};
    lochan_status status;
    TRY_OR_DONE(s3_send(s3, &call, err));
    if (version) TRY_OR_DONE(s3_read_version(s3, &call, version, err));
    const char *copy = arena_text(arena, buffer_bytes(&call.reply.body));
    TRY_OR_DONE(copy ? LOCHAN_OK : error_no_memory(err));
    *body = (struct bytes){(const uint8_t *)copy, call.reply.body.size};
done:
    s3_call_release(&call);
    return status;
}

/* Where the reply's bytes start in the object, and its size. A store may answer a request for a
 * range with the whole object. */
static bool read_extent(const struct http_reply *reply, uint64_t *offset, uint64_t *size) {
    *offset = 0;
    *size = reply->size;
    if (reply->status != 206) return true;
    struct bytes range = http_header(reply, "content-range"); /* bytes FIRST-LAST/SIZE */
    if (range.size < sizeof "bytes ") return false;
    const uint8_t *first = range.data + strlen("bytes "), *end = range.data + range.size;
    const uint8_t *dash = memchr(first, '-', (size_t)(end - first));
    const uint8_t *slash = memchr(first, '/', (size_t)(end - first));
    return dash && slash && parse_size((struct bytes){first, (size_t)(dash - first)}, offset) &&
           parse_size((struct bytes){slash + 1, (size_t)(end - slash - 1)}, size);
}

lochan_status s3_read_tail(struct remote *self, const char *path, void *into, size_t limit,
                           struct remote_file *about, lochan_error *err) {
    struct s3 *s3 = (struct s3 *)self;
    struct s3_call call = {"GET", .path = path, .into = into, .reply_limit = limit};
    *about = (struct remote_file){0};
    s3_add_header(&call, "range: bytes=-%zu", limit);
    lochan_status status = s3_send(s3, &call, err);
    uint64_t offset;
    if (call.reply.status == 416) /* An empty object has no range. */
        status = LOCHAN_OK;
    else if (status == LOCHAN_OK && call.reply.size)
        status = read_extent(&call.reply, &offset, &about->size) &&
                         call.reply.size == MIN(limit, about->size) &&
                         offset + call.reply.size == about->size
                     ? s3_read_version(s3, &call, &about->version, err)
                     : s3_bad_reply(s3, &call, "the reply is not the end of the object", err);
    s3_call_release(&call);
    return status;
}

lochan_status s3_read_range(struct remote *self, const char *path, const struct remote_file *about,
                            uint64_t offset, void *into, size_t size, lochan_error *err) {
    struct s3 *s3 = (struct s3 *)self;
    struct s3_call call = {"GET", .path = path, .into = into, .reply_limit = size};
    s3_add_header(&call, "range: bytes=%" PRIu64 "-%" PRIu64, offset, offset + size - 1);
    s3_add_header(&call, "if-match: %s", about->version.text);
    lochan_status status = s3_send(s3, &call, err);
    uint64_t start, whole;
    if (status == LOCHAN_EXISTS)
        status = error_set(err, LOCHAN_NOT_FOUND, "%s/%s was replaced while it was being read",
                           self->base.location, path);
    else if (status == LOCHAN_OK && !(read_extent(&call.reply, &start, &whole) && start == offset &&
                                      whole == about->size && call.reply.size == size))
        status = s3_bad_reply(s3, &call, "the reply is not the range that was asked for", err);
    s3_call_release(&call);
    return status;
}
