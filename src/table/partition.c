#include "table/partition.h"

#include "base/limits.h"

/* Tables that are set to keep the marker as a base file add that format's extension. */
static const char *const marker_names[] = {PARTITION_MARKER, PARTITION_MARKER ".parquet",
                                           PARTITION_MARKER ".orc"};

bool partition_is_marker(const char *name) {
    for (size_t i = 0; i < COUNT_OF(marker_names); i++)
        if (strcmp(name, marker_names[i]) == 0) return true;
    return false;
}

lochan_status partition_exists(struct storage *storage, const char *partition, bool *exists,
                               lochan_error *err) {
    struct arena scratch = {0};
    lochan_status status = LOCHAN_NOT_FOUND;
    for (size_t i = 0; i < COUNT_OF(marker_names) && status == LOCHAN_NOT_FOUND; i++) {
        struct storage_entry entry;
        const char *path = storage_join(&scratch, partition, marker_names[i]);
        status = path ? storage_stat(storage, path, &entry, err) : error_no_memory(err);
    }
    arena_release(&scratch);
    *exists = status == LOCHAN_OK;
    return status == LOCHAN_NOT_FOUND ? LOCHAN_OK : status;
}

static size_t depth_of(const char *partition) {
    size_t depth = *partition != '\0';
    for (; *partition; partition++) depth += *partition == '/';
    return depth;
}

static bool may_be_partition(const struct storage_entry *entry) {
    return entry->is_folder && strcmp(entry->name, ".hoodie") != 0;
}

static void foresee_marker(struct storage *storage, const char *folder,
                           const struct storage_entry *entry, struct arena *arena) {
    const char *path = may_be_partition(entry) ? storage_join(arena, folder, entry->name) : NULL;
    if (path) storage_foresee(storage, STORAGE_STAT, storage_join(arena, path, PARTITION_MARKER));
}

lochan_status partition_find_all(struct storage *storage, const char *folder, struct arena *arena,
                                 struct buffer *paths, lochan_error *err) {
    if (depth_of(folder) > LIMIT_NESTING)
        return error_set(err, LOCHAN_CORRUPT, "the table's folders are nested too deeply: %s",
                         folder);
    struct storage_listing listing;
    TRY(storage_list_names(storage, folder, arena, &listing, err));
    for (size_t i = 0, ahead = 0; i < listing.count; i++) {
        while (storage_is_remote(storage) && ahead < MIN(i + STORAGE_FORESIGHT, listing.count))
            foresee_marker(storage, folder, &listing.entries[ahead++], arena);
        const struct storage_entry *entry = &listing.entries[i];
        if (!may_be_partition(entry)) continue;
        const char *path = storage_join(arena, folder, entry->name);
        if (!path) return error_no_memory(err);
        bool is_partition;
        TRY(partition_exists(storage, path, &is_partition, err));
        if (is_partition)
            buffer_append(paths, (const void *)&path, sizeof path);
        else
            TRY(partition_find_all(storage, path, arena, paths, err));
    }
    return buffer_status(paths, err);
}

static lochan_status refuse_nesting(const char *inner, const char *outer, lochan_error *err) {
    return error_set(err, LOCHAN_REFUSED,
                     "partition '%s' would lie inside partition '%s', where Hudi's readers do not "
                     "look; give the values the same number of slashes",
                     inner, outer);
}

static lochan_status check_not_nested(struct storage *storage, const char *partition,
                                      struct arena *scratch, lochan_error *err) {
    if (!*partition) return LOCHAN_OK;
    if (depth_of(partition) > LIMIT_NESTING)
        return error_set(err, LOCHAN_REFUSED, "a partition may be at most %d folders deep: %s",
                         LIMIT_NESTING, partition);
    char *above = arena_strdup(scratch, partition);
    if (!above) return error_no_memory(err);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        bool exists;
        TRY(partition_exists(storage, above, &exists, err));
        if (exists) return refuse_nesting(partition, above, err);
    }
    struct buffer below = {0};
    lochan_status status = partition_find_all(storage, partition, scratch, &below, err);
    if (status == LOCHAN_OK && below.size)
        status = refuse_nesting(BUFFER_ITEMS(&below, const char *)[0], partition, err);
    buffer_release(&below);
    return status;
}

lochan_status partition_create(struct storage *storage, const char *partition, const char *instant,
                               lochan_error *err) {
    struct arena scratch = {0};
    const char *path = storage_join(&scratch, partition, PARTITION_MARKER);
    const char *body =
        arena_printf(&scratch, "#partition metadata\ncommitTime=%s\npartitionDepth=%zu\n", instant,
                     depth_of(partition));
    lochan_status status =
        path && body ? check_not_nested(storage, partition, &scratch, err) : error_no_memory(err);
    if (status == LOCHAN_OK)
        status = storage_put(storage, path, bytes_of(body), STORAGE_PUBLISH_LAZILY, err);
    arena_release(&scratch);
    return status == LOCHAN_EXISTS ? LOCHAN_OK : status;
}

struct creation {
    struct storage *storage;
    struct name_list partitions;
    const char *instant;
};

static lochan_status create_one(void *argument, size_t index, lochan_error *err) {
    const struct creation *all = argument;
    return partition_create(all->storage, all->partitions.names[index], all->instant, err);
}

/* Only those of one depth cannot lie inside each other, and may be made side by side. */
lochan_status partitions_create(struct storage *storage, struct name_list partitions,
                                const char *instant, lochan_error *err) {
    struct creation all = {storage, partitions, instant};
    for (size_t i = 1; i < partitions.count; i++)
        if (depth_of(partitions.names[i]) != depth_of(partitions.names[0]))
            return pool_run(NULL, partitions.count, create_one, &all, err);
    return storage_overlap(storage, partitions.count, create_one, &all, err);
}

static lochan_status remove_if_empty(struct storage *storage, const char *partition,
                                     struct arena *scratch, lochan_error *err) {
    struct storage_listing listing;
    TRY(storage_list_names(storage, partition, scratch, &listing, err));
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i].name;
        if (strcmp(name, PARTITION_MARKER) != 0 && strcmp(name, "." PARTITION_MARKER ".crc") != 0 &&
            strcmp(name, ".hoodie") != 0)
            return LOCHAN_OK;
    }
    char *path = (char *)storage_join(scratch, partition, PARTITION_MARKER);
    if (!path) return error_no_memory(err);
    TRY(storage_remove(storage, path, err));
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        TRY(storage_remove_folder(storage, path, err));
    }
    return LOCHAN_OK;
}

lochan_status partition_remove_if_empty(struct storage *storage, const char *partition,
                                        lochan_error *err) {
    struct arena scratch = {0};
    lochan_status status = remove_if_empty(storage, partition, &scratch, err);
    arena_release(&scratch);
    return status;
}
