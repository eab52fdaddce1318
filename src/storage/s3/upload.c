/* A new file. A small one is a single PUT; a larger one is a multipart upload, whose parts
 * leave on threads of their own while the next is filled. All writers share one allowance of
 * memory. Beyond it, a part waits in a scratch file and is sent by the writer's own thread. */
#include <unistd.h>

#include "base/memory.h"
#include "storage/http/url.h"
#include "storage/s3/objects.h"

enum {
    FIRST_PART_BYTES = 8 << 20, /* S3 wants 5 MiB in every part but the last */
    PARTS_OF_ONE_SIZE = 1000,   /* and allows 10,000 parts, so their size doubles */
    /* Two parts side by side save less than the two further round trips of an upload cost. */
    LARGEST_PUT_BYTES = 2 * FIRST_PART_BYTES,
    PARTS_IN_FLIGHT = 4,
    SHARE_OF_MEMORY = 6,
    UPLOAD_ID_BYTES = 2048,
    ABORT_MS = 5000,
};

struct part {
    struct upload *upload;
    size_t number; /* from 1; 0 for a free slot */
    struct buffer data;
    size_t charged; /* to the allowance */
    pthread_t thread;
    bool has_thread;
    struct remote_version version;
    char checksum[S3_CHECKSUM_BYTES];
    lochan_error outcome;
};

struct upload {
    struct storage_writer base;
    struct s3 *s3;
    char name[UUID_TEXT_BYTES];
    struct buffer id; /* "uploadId=ID" while an upload is open */

    /* The part being filled: `held`, then `spilled` bytes of the scratch file. */
    struct buffer held;
    size_t charged, spilled;
    int scratch;

    size_t parts_sent;
    struct part parts[PARTS_IN_FLIGHT];
    struct buffer manifest;
    char path[];
};

static size_t part_bytes(const struct upload *upload) {
    return (size_t)FIRST_PART_BYTES << MIN(upload->parts_sent / PARTS_OF_ONE_SIZE, 9);
}

static size_t allowance(const struct s3 *s3) {
    return s3->remote.settings.memory_bytes / SHARE_OF_MEMORY;
}

/* ---- Filling a part ---- */

static bool can_hold(const struct upload *upload, struct bytes data) {
    return !upload->spilled && upload->s3->upload_bytes + data.size <= allowance(upload->s3);
}

static lochan_status hold(struct upload *upload, struct bytes data, lochan_error *err) {
    upload->s3->upload_bytes += data.size;
    upload->charged += data.size;
    buffer_append_bytes(&upload->held, data);
    return buffer_status(&upload->held, err);
}

static lochan_status keep(struct upload *upload, struct bytes data, lochan_error *err) {
    if (can_hold(upload, data)) return hold(upload, data, err);
    if (upload->scratch < 0) TRY(system_scratch_file(&upload->scratch, err));
    TRY(system_write_at(upload->scratch, "a scratch file", upload->spilled, data, err));
    upload->spilled += data.size;
    return LOCHAN_OK;
}

static lochan_status recall_spilled(struct upload *upload, lochan_error *err) {
    size_t size = upload->spilled;
    if (!size) return LOCHAN_OK;
    upload->spilled = 0;
    void *into = buffer_extend(&upload->held, size);
    return into ? system_read_at(upload->scratch, "a scratch file", 0, into, size, err)
                : error_no_memory(err);
}

/* ---- Sending parts ---- */

/* An upload whose start got no reply stays empty, and costs nothing. */
static lochan_status begin(struct upload *upload, lochan_error *err) {
    struct s3 *s3 = upload->s3;
    TRY(s3_connect(s3, err));
    TRY(system_uuid(upload->name, err));
    struct s3_call call = {"POST", .path = upload->path, .query = "uploads=", .expects_xml = true};
    s3_add_header(&call, S3_WRITE_HEADER ": %s", upload->name);
    if (s3->sends_checksums) s3_add_header(&call, "x-amz-checksum-algorithm: CRC32");
    lochan_status status;
    TRY_OR_DONE(s3_send(s3, &call, err));
    char id[UPLOAD_ID_BYTES];
    xml_find(buffer_bytes(&call.reply.body), "UploadId", id, sizeof id);
    TRY_OR_DONE(*id ? LOCHAN_OK : s3_bad_reply(s3, &call, "the reply names no upload", err));
    buffer_append_text(&upload->id, "uploadId=");
    http_escape(&upload->id, bytes_of(id), "");
    buffer_append_text(&upload->manifest, "<CompleteMultipartUpload>");
    status = buffer_text(&upload->id) ? LOCHAN_OK : error_no_memory(err);
done:
    s3_call_release(&call);
    return status;
}

static void *send_part(void *argument) {
    struct part *part = argument;
    struct upload *upload = part->upload;
    struct s3_call call = {"PUT", .path = upload->path, .body = buffer_bytes(&part->data)};
    call.query =
        arena_printf(&call.arena, "partNumber=%zu&%s", part->number, (const char *)upload->id.data);
    call.lacks_memory = !call.query;
    s3_add_checksum(upload->s3, &call, part->checksum);
    lochan_status status = s3_send(upload->s3, &call, &part->outcome);
    if (status == LOCHAN_OK)
        status = s3_read_version(upload->s3, &call, &part->version, &part->outcome);
    part->outcome.status = status;
    s3_call_release(&call);
    buffer_release(&part->data);
    upload->s3->upload_bytes -= part->charged;
    return NULL;
}

/* Waits for the part in a slot, and frees the slot. Parts must be collected in order. */
static lochan_status collect(struct upload *upload, struct part *part, lochan_error *err) {
    if (!part->number) return LOCHAN_OK;
    if (part->has_thread) pthread_join(part->thread, NULL);
    struct buffer *manifest = &upload->manifest;
    buffer_printf(manifest, "<Part><PartNumber>%zu</PartNumber><ETag>", part->number);
    xml_append_text(manifest, part->version.text);
    buffer_append_text(manifest, "</ETag>");
    if (*part->checksum)
        buffer_printf(manifest, "<ChecksumCRC32>%s</ChecksumCRC32>", part->checksum);
    buffer_append_text(manifest, "</Part>");
    part->number = 0;
    /* An upload that lacks a part must never be completed. */
    manifest->failed |= part->outcome.status != LOCHAN_OK;
    if (err && part->outcome.status != LOCHAN_OK) *err = part->outcome;
    return part->outcome.status;
}

static lochan_status dispatch(struct upload *upload, lochan_error *err) {
    if (!upload->id.size) TRY(begin(upload, err));
    struct part *part = &upload->parts[upload->parts_sent % PARTS_IN_FLIGHT];
    TRY(collect(upload, part, err));
    bool has_room =
        !upload->spilled && upload->s3->upload_bytes + part_bytes(upload) <= allowance(upload->s3);
    TRY(recall_spilled(upload, err));
    *part = (struct part){upload, ++upload->parts_sent, upload->held, .charged = upload->charged};
    upload->held = (struct buffer){0};
    upload->charged = 0;
    part->has_thread = has_room && pool_start_thread(&part->thread, send_part, part);
    if (!part->has_thread) send_part(part);
    return LOCHAN_OK;
}

static lochan_status fill_parts(struct upload *upload, struct bytes data, lochan_error *err) {
    while (data.size) {
        if (upload->held.size + upload->spilled == part_bytes(upload)) TRY(dispatch(upload, err));
        size_t size = MIN(data.size, part_bytes(upload) - upload->held.size - upload->spilled);
        TRY(keep(upload, (struct bytes){data.data, size}, err));
        data = (struct bytes){data.data + size, data.size - size};
    }
    return LOCHAN_OK;
}

/* For a file that was held whole, and has outgrown that. Some stores want parts of one size. */
static lochan_status cut_into_parts(struct upload *upload, lochan_error *err) {
    size_t excess = upload->held.size - FIRST_PART_BYTES;
    struct buffer rest = {0};
    buffer_append(&rest, upload->held.data + FIRST_PART_BYTES, excess);
    TRY(buffer_status(&rest, err));
    upload->held.size = FIRST_PART_BYTES;
    upload->charged -= excess;
    upload->s3->upload_bytes -= excess;
    lochan_status status = fill_parts(upload, buffer_bytes(&rest), err);
    buffer_release(&rest);
    return status;
}

static lochan_status upload_write(struct storage_writer *self, struct bytes data,
                                  lochan_error *err) {
    struct upload *upload = (struct upload *)self;
    if (upload->parts_sent) return fill_parts(upload, data, err);
    if (upload->held.size + data.size <= LARGEST_PUT_BYTES && can_hold(upload, data))
        return hold(upload, data, err);
    if (upload->held.size > FIRST_PART_BYTES) TRY(cut_into_parts(upload, err));
    return fill_parts(upload, data, err);
}

static lochan_status complete(struct upload *upload, lochan_error *err) {
    TRY(dispatch(upload, err));
    for (size_t i = 0; i < PARTS_IN_FLIGHT; i++)
        TRY(collect(upload, &upload->parts[(upload->parts_sent + i) % PARTS_IN_FLIGHT], err));
    buffer_append_text(&upload->manifest, "</CompleteMultipartUpload>");
    TRY(buffer_status(&upload->manifest, err));
    struct s3_call call = {"POST", .path = upload->path, .query = (const char *)upload->id.data,
                           .body = buffer_bytes(&upload->manifest), .expects_xml = true};
    lochan_status status =
        s3_publish(upload->s3, &call, upload->name, &(struct remote_version){""}, err);
    /* The status 200 comes first, and a reply that ends before its verdict proves nothing. */
    char tag[sizeof(struct remote_version)];
    xml_find(buffer_bytes(&call.reply.body), "CompleteMultipartUploadResult/ETag", tag, sizeof tag);
    if (status == LOCHAN_OK && !*tag) status = s3_confirm(upload->s3, &call, upload->name, err);
    if (status == LOCHAN_OK) upload->id.size = 0;
    s3_call_release(&call);
    return status;
}

static void drop_held(struct upload *upload) {
    buffer_release(&upload->held);
    upload->s3->upload_bytes -= upload->charged;
    upload->charged = 0;
}

static lochan_status upload_finish(struct storage_writer *self, lochan_error *err) {
    struct upload *upload = (struct upload *)self;
    if (upload->parts_sent) return complete(upload, err);
    TRY(recall_spilled(upload, err));
    lochan_status status = s3_put(&upload->s3->remote.base, upload->path,
                                  buffer_bytes(&upload->held), STORAGE_PUBLISH, err);
    drop_held(upload);
    return status;
}

static void upload_close(struct storage_writer *self) {
    struct upload *upload = (struct upload *)self;
    for (size_t i = 0; i < PARTS_IN_FLIGHT; i++) (void)collect(upload, &upload->parts[i], NULL);
    if (upload->id.size && !upload->id.failed) {
        struct s3_call call = {"DELETE", .path = upload->path,
                               .query = (const char *)upload->id.data, .deadline_ms = ABORT_MS};
        (void)s3_send(upload->s3, &call, NULL);
        s3_call_release(&call);
    }
    if (upload->scratch >= 0) close(upload->scratch);
    drop_held(upload);
    buffer_release(&upload->id);
    buffer_release(&upload->manifest);
    mem_free(upload);
}

lochan_status s3_create(struct storage *self, const char *path, struct storage_writer **out,
                        lochan_error *err) {
    static const struct storage_writer_ops ops = {upload_write, NULL, upload_finish, upload_close};
    size_t path_size = strlen(path) + 1;
    struct upload *upload = mem_calloc(1, sizeof *upload + path_size);
    if (!upload) return error_no_memory(err);
    upload->base.ops = &ops;
    upload->s3 = (struct s3 *)self;
    upload->scratch = -1;
    memcpy(upload->path, path, path_size);
    *out = &upload->base;
    return LOCHAN_OK;
}
