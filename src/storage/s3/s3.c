#include "storage/s3/s3.h"

#include "base/memory.h"
#include "storage/s3/objects.h"

static void s3_close(struct storage *self) {
    struct s3 *s3 = (struct s3 *)self;
    remote_release(&s3->remote);
    http_close(s3->http);
    aws_profiles_release(&s3->profiles);
    arena_release(&s3->key_arena);
    arena_release(&s3->arena);
    pthread_mutex_destroy(&s3->mutex);
    mem_free(s3);
}

static const struct storage_ops storage_calls = {
    .list = s3_list,
    .stat = s3_stat,
    .put = s3_put,
    .make_folder = s3_make_folder,
    .move = s3_move,
    .remove = s3_remove,
    .sync = remote_sync,
    .note_durable = remote_note_durable,
    .hold = remote_hold,
    .open_reader = remote_open_reader,
    .create = s3_create,
    .close = s3_close,
    .has_folder = s3_has_folder,
    .read_all = remote_read_all,
    .remove_all = s3_remove_all,
};

static const struct remote_ops remote_calls = {
    .fetch = s3_fetch,
    .swap = s3_swap,
    .read_tail = s3_read_tail,
    .read_range = s3_read_range,
    .vet_swaps = s3_vet_swaps,
    .puts_in_place = true,
    .is_flat = true,
    .has_hudi_lease = true,
};

/* Leaves out empty segments, as Hadoop does. */
static lochan_status read_prefix(const char *path, struct buffer *prefix, lochan_error *err) {
    while (*path) {
        size_t length = strcspn(path, "/");
        if (length && length <= 2 && strspn(path, ".") == length)
            return error_set(err, LOCHAN_USAGE, "a path on S3 cannot have a part `.` or `..`");
        if (length) buffer_printf(prefix, "%.*s/", (int)length, path);
        path += length + (path[length] == '/');
    }
    return buffer_text(prefix) ? LOCHAN_OK : error_no_memory(err);
}

static lochan_status make(const char *location, const char *bucket, size_t bucket_size,
                          struct bytes prefix, struct storage **out, lochan_error *err) {
    struct s3 *s3 = mem_calloc(1, sizeof *s3);
    if (!s3) return error_no_memory(err);
    pthread_mutex_init(&s3->mutex, NULL);
    s3->bucket = arena_printf(&s3->arena, "%.*s", (int)bucket_size, bucket);
    s3->prefix = arena_text(&s3->arena, prefix);
    char *root = arena_printf(&s3->arena, "%.*s/%s", (int)(bucket + bucket_size - location),
                              location, (const char *)prefix.data);
    if (root) root[strlen(root) - 1] = '\0';
    lochan_status status = remote_init(&s3->remote, &storage_calls, &remote_calls, root, err);
    if (!s3->bucket || !s3->prefix || !root) status = error_no_memory(err);
    if (status == LOCHAN_OK)
        *out = &s3->remote.base;
    else
        s3_close(&s3->remote.base);
    return status;
}

lochan_status s3_storage_open(const char *location, struct storage **out, lochan_error *err) {
    const char *bucket = strstr(location, "://") + 3;
    size_t bucket_size = strspn(bucket, S3_NAME_CHARACTERS);
    /* The location is not quoted: it may be of the form s3a://KEY:SECRET@BUCKET. */
    if (!bucket_size || *bucket == '.' || (bucket[bucket_size] && bucket[bucket_size] != '/'))
        return error_set(err, LOCHAN_USAGE,
                         "a table on S3 is named s3://BUCKET/PATH, without keys, host or port");
    struct buffer prefix = {0};
    lochan_status status = read_prefix(bucket + bucket_size, &prefix, err);
    if (status == LOCHAN_OK)
        status = make(location, bucket, bucket_size, buffer_bytes(&prefix), out, err);
    buffer_release(&prefix);
    return status;
}
