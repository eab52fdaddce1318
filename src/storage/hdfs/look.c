#include "storage/hdfs/look.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/limits.h"
#include "storage/http/url.h"

/* The name is borrowed from `status`. */
static bool parse_status(json_t *status, struct hdfs_file *out) {
    const char *name, *type;
    json_int_t size, modified, id;
    if (json_unpack(status, "{s:s,s:s,s:I,s:I,s:I}", "pathSuffix", &name, "type", &type, "length",
                    &size, "modificationTime", &modified, "fileId", &id) != 0)
        return false;
    *out = (struct hdfs_file){{name, strcmp(type, "DIRECTORY") == 0, (uint64_t)size, modified}, id};
    return size >= 0;
}

/* Nothing is below a file. */
static lochan_status look(struct hdfs *hdfs, const struct hdfs_call *call, struct hdfs_reply *reply,
                          lochan_error *err) {
    lochan_status status = hdfs_call(hdfs, call, reply, err);
    if (reply->problem != HDFS_MISSING && reply->problem != HDFS_BELOW_FILE) return status;
    return error_set(err, LOCHAN_NOT_FOUND, "%s/%s does not exist", hdfs->address.location,
                     call->path);
}

lochan_status hdfs_describe(struct hdfs *hdfs, const char *path, struct hdfs_file *out,
                            lochan_error *err) {
    *out = (struct hdfs_file){0};
    struct hdfs_reply reply = {0};
    lochan_status status =
        look(hdfs, &(struct hdfs_call){"GET", "GETFILESTATUS", .path = path}, &reply, err);
    if (status == LOCHAN_OK && !parse_status(json_object_get(reply.json, "FileStatus"), out))
        status = hdfs_malformed(hdfs, path, err);
    out->entry.name = NULL;
    hdfs_reply_release(&reply);
    return status;
}

lochan_status hdfs_stat(struct storage *self, const char *path, struct storage_entry *out,
                        lochan_error *err) {
    struct hdfs_file file;
    TRY(hdfs_describe((struct hdfs *)self, path, &file, err));
    *out = file.entry;
    return LOCHAN_OK;
}

/* ---- Listing ---- */

struct lister {
    struct hdfs *hdfs;
    const char *folder;
    storage_visitor *visitor;
    void *argument;
    struct buffer start; /* the parameter that asks for the next page; empty after the last */
};

static lochan_status visit_page(struct lister *lister, json_t *page, lochan_error *err) {
    json_t *statuses;
    json_int_t remaining;
    if (json_unpack(page, "{s:{s:{s:{s:o}},s:I}}", "DirectoryListing", "partialListing",
                    "FileStatuses", "FileStatus", &statuses, "remainingEntries", &remaining) != 0 ||
        !json_is_array(statuses) || (remaining && !json_array_size(statuses)))
        return hdfs_malformed(lister->hdfs, lister->folder, err);
    struct hdfs_file file = {.entry.name = ""};
    for (size_t i = 0; i < json_array_size(statuses); i++) {
        if (!parse_status(json_array_get(statuses, i), &file) || strchr(file.entry.name, '/'))
            return hdfs_malformed(lister->hdfs, lister->folder, err);
        if (!*file.entry.name)
            return error_set(err, LOCHAN_IO, "listing %s/%s: it is not a folder",
                             lister->hdfs->address.location, lister->folder);
        TRY(lister->visitor(lister->argument, &file.entry));
    }
    struct buffer start = {0};
    if (remaining) {
        buffer_append_text(&start, "&startafter=");
        http_escape(&start, bytes_of(file.entry.name), "");
    }
    bool is_stuck = remaining && bytes_equal(buffer_bytes(&start), buffer_bytes(&lister->start));
    buffer_release(&lister->start);
    lister->start = start;
    TRY(buffer_status(&start, err));
    return is_stuck ? hdfs_malformed(lister->hdfs, lister->folder, err) : LOCHAN_OK;
}

lochan_status hdfs_list(struct storage *self, const char *folder, bool with_details,
                        storage_visitor *visitor, void *argument, lochan_error *err) {
    (void)with_details;
    struct lister lister = {(struct hdfs *)self, folder, visitor, .argument = argument};
    lochan_status status;
    do {
        struct hdfs_call call = {"GET", "LISTSTATUS_BATCH", folder,
                                 .parameters = buffer_text(&lister.start)};
        struct hdfs_reply reply = {0};
        status =
            call.parameters ? hdfs_call(lister.hdfs, &call, &reply, err) : error_no_memory(err);
        if (status == LOCHAN_NOT_FOUND) {
            status = LOCHAN_OK;
            buffer_clear(&lister.start);
        } else if (status == LOCHAN_OK) {
            status = visit_page(&lister, reply.json, err);
        }
        hdfs_reply_release(&reply);
    } while (status == LOCHAN_OK && lister.start.size);
    buffer_release(&lister.start);
    return status;
}

/* ---- Reading ---- */

struct remote_version hdfs_version_of(struct bytes body) {
    XXH128_hash_t hash = XXH3_128bits(body.data, body.size);
    struct remote_version version;
    (void)snprintf(version.text, sizeof version.text, "%016" PRIx64 "%016" PRIx64, hash.high64,
                   hash.low64);
    return version;
}

lochan_status hdfs_fetch(struct remote *self, const char *path, struct arena *arena,
                         struct bytes *body, struct remote_version *version, lochan_error *err) {
    struct hdfs_call call = {"GET", "OPEN", path, .moves_data = true,
                             .reply_limit = LIMIT_WHOLE_FILE_BYTES};
    struct hdfs_reply reply = {0};
    lochan_status status;
    TRY_OR_DONE(look((struct hdfs *)self, &call, &reply, err));
    const char *copy = arena_text(arena, buffer_bytes(&reply.http.body));
    TRY_OR_DONE(copy ? LOCHAN_OK : error_no_memory(err));
    *body = (struct bytes){(const uint8_t *)copy, reply.http.body.size};
    if (version) *version = hdfs_version_of(*body);
done:
    hdfs_reply_release(&reply);
    return status;
}

lochan_status hdfs_read_range(struct remote *self, const char *path,
                              const struct remote_file *about, uint64_t offset, void *into,
                              size_t size, lochan_error *err) {
    (void)about;
    if (!size) return LOCHAN_OK;
    char range[64];
    (void)snprintf(range, sizeof range, "&offset=%" PRIu64 "&length=%zu", offset, size);
    struct hdfs_call call = {
        "GET", "OPEN", path, range, .moves_data = true, .into = into, .reply_limit = size};
    struct hdfs_reply reply = {0};
    lochan_status status = look((struct hdfs *)self, &call, &reply, err);
    if (status == LOCHAN_OK && reply.http.size != size)
        status = error_set(err, LOCHAN_NOT_FOUND, "%s/%s became shorter while it was read",
                           self->base.location, path);
    hdfs_reply_release(&reply);
    return status;
}

lochan_status hdfs_read_tail(struct remote *self, const char *path, void *into, size_t limit,
                             struct remote_file *about, lochan_error *err) {
    struct hdfs_file file;
    TRY(hdfs_describe((struct hdfs *)self, path, &file, err));
    if (file.entry.is_folder)
        return error_set(err, LOCHAN_IO, "%s/%s is a folder", self->base.location, path);
    *about = (struct remote_file){.size = file.entry.size};
    size_t size = (size_t)MIN(limit, about->size);
    return hdfs_read_range(self, path, about, about->size - size, into, size, err);
}
