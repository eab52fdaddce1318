#include "table/partition_guard.h"

#include <strings.h>

#include "base/limits.h"
#include "base/utf8.h"
#include "table/partition.h"

static bool is_reserved(struct bytes name) {
    const char *text = (const char *)name.data;
    if (text[0] != '.') return false;
    return name.size == 1 || bytes_is(name, "..") ||
           (name.size >= 7 && !strncasecmp(text, ".hoodie", 7)) ||
           (name.size >= 4 && !memcmp(text + name.size - 4, ".crc", 4));
}

#define RESERVED "it has a name that the file system, Hadoop or Hudi keeps for itself; "

/* A dot is never encoded, but it is harmless after "field=", and next to an encoded slash. */
static const char *name_fault(struct bytes name, bool value_has_slash) {
    if (!name.size) return "it has a slash at one end, or two in a row; " URL_ENCODING_ADVICE;
    if (name.size > LIMIT_FOLDER_NAME_BYTES) return "a folder's name has at most 255 bytes";
    if (is_reserved(name))
        return value_has_slash ? RESERVED URL_ENCODING_ADVICE
                               : RESERVED
                   "a table created with "
                   "hoodie.datasource.write.hive_style_partitioning=true can hold it";
    for (size_t i = 0; i < name.size; i++)
        if (name.data[i] < ' ' || name.data[i] == 0x7F)
            return "it has a control character; " URL_ENCODING_ADVICE;
    return NULL;
}

static const char *path_fault(struct bytes path, bool is_one_value) {
    if (!path.size) return "it is empty";
    if (path.size > LIMIT_PARTITION_BYTES) return "a partition's path has at most 768 bytes";
    for (size_t begin = 0, end = 0, depth = 0; end <= path.size; end++) {
        if (end < path.size && path.data[end] != '/') continue;
        if (++depth > LIMIT_NESTING) return "a partition's path has at most 64 folders";
        const char *fault = name_fault((struct bytes){path.data + begin, end - begin},
                                       is_one_value && end - begin < path.size);
        if (fault) return fault;
        begin = end + 1;
    }
    return NULL;
}

bool partition_path_is_plain(struct bytes path) {
    return !path_fault(path, false) && !memchr(path.data, ':', path.size);
}

static lochan_status refuse(struct bytes path, const char *fault, lochan_error *err) {
    char shown[128];
    utf8_make_printable(path, shown, sizeof shown);
    return error_set(err, LOCHAN_REFUSED, "'%s' cannot be a partition: %s", shown, fault);
}

static lochan_status is_partition(struct storage *storage, struct bytes path, struct arena *scratch,
                                  bool *out, lochan_error *err) {
    const char *folder = arena_text(scratch, path);
    return folder ? partition_exists(storage, folder, out, err) : error_no_memory(err);
}

static lochan_status check_above(struct partition_guard *guard, struct bytes path,
                                 struct arena *scratch, lochan_error *err) {
    for (struct bytes above = {path.data, 0}; above.size < path.size; above.size++) {
        if (path.data[above.size] != '/') continue;
        if (name_set_find(&guard->above_admitted, above) != NAME_ABSENT) continue;
        bool taken = name_set_find(&guard->admitted, above) != NAME_ABSENT;
        if (!taken) TRY(is_partition(guard->storage, above, scratch, &taken, err));
        if (taken)
            return refuse(path, "Hudi would not find it under another; " URL_ENCODING_ADVICE, err);
        uint32_t number;
        TRY(name_set_add(&guard->above_admitted, above, &number, err));
    }
    return LOCHAN_OK;
}

static lochan_status check_below(struct partition_guard *guard, struct bytes path,
                                 struct arena *scratch, lochan_error *err) {
    const char *folder = arena_text(scratch, path);
    if (!folder) return error_no_memory(err);
    struct buffer below = {0};
    lochan_status status = partition_find_all(guard->storage, folder, scratch, &below, err);
    bool covers = below.size || name_set_find(&guard->above_admitted, path) != NAME_ABSENT;
    buffer_release(&below);
    TRY(status);
    if (!covers) return LOCHAN_OK;
    return refuse(path, "it would hide the partitions under it from Hudi; " URL_ENCODING_ADVICE,
                  err);
}

static lochan_status admit(struct partition_guard *guard, struct bytes path, bool has_colon,
                           struct arena *scratch, lochan_error *err) {
    if (name_set_find(&guard->admitted, path) != NAME_ABSENT) return LOCHAN_OK;
    /* A round trip for each value in turn is too dear. If a new one would hide others, that is
     * found when its folder is made. */
    bool exists = storage_is_remote(guard->storage) && !has_colon &&
                  !memchr(path.data, '/', path.size) &&
                  name_set_find(&guard->above_admitted, path) == NAME_ABSENT;
    if (!exists) TRY(is_partition(guard->storage, path, scratch, &exists, err));
    if (has_colon && !exists)
        return refuse(path, "Hudi cannot update a folder with a colon; " URL_ENCODING_ADVICE, err);
    TRY(check_above(guard, path, scratch, err));
    if (!exists) TRY(check_below(guard, path, scratch, err));
    uint32_t number;
    return name_set_add(&guard->admitted, path, &number, err);
}

lochan_status partition_guard_admit(struct partition_guard *guard, struct bytes path,
                                    lochan_error *err) {
    const char *fault = path_fault(path, guard->depth_varies);
    if (fault) return refuse(path, fault, err);
    bool has_colon = memchr(path.data, ':', path.size);
    if (!guard->depth_varies && !has_colon) return LOCHAN_OK;
    struct arena scratch = {0};
    pthread_mutex_lock(&guard->mutex);
    lochan_status status = admit(guard, path, has_colon, &scratch, err);
    pthread_mutex_unlock(&guard->mutex);
    arena_release(&scratch);
    return status;
}

void partition_guard_release(struct partition_guard *guard) {
    pthread_mutex_destroy(&guard->mutex);
    name_set_release(&guard->admitted);
    name_set_release(&guard->above_admitted);
}
