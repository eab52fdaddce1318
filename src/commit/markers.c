#include "commit/markers.h"

#include <stdio.h>

#include "base/limits.h"

enum { FOLDER_BYTES = sizeof MARKER_FOLDER "/" + INSTANT_TEXT_BYTES };

static const char *folder_of(const char *time, char folder[FOLDER_BYTES]) {
    (void)snprintf(folder, FOLDER_BYTES, MARKER_FOLDER "/%s", time);
    return folder;
}

static const char *path_of(const char *time, const struct write_stat *file, struct arena *arena) {
    return arena_printf(arena, MARKER_FOLDER "/%s/%s%s%s.marker.%s", time, file->partition,
                        *file->partition ? "/" : "", file->file_name,
                        file->previous_file_name ? "MERGE" : "CREATE");
}

lochan_status markers_write(struct storage *storage, const char *time,
                            const struct write_stat *file, lochan_error *err) {
    struct arena scratch = {0};
    const char *path = path_of(time, file, &scratch);
    lochan_status status =
        path ? storage_put(storage, path, (struct bytes){0}, STORAGE_PUBLISH_LAZILY, err)
             : error_no_memory(err);
    arena_release(&scratch);
    return status == LOCHAN_EXISTS ? LOCHAN_OK : status;
}

struct walk {
    struct storage *storage;
    const char *root;
    struct arena *arena;
    struct buffer *partitions;
    lochan_error *err;
};

static lochan_status visit(const struct walk *walk, const char *partition, int depth) {
    const char *folder = storage_join(walk->arena, walk->root, partition);
    if (!folder) return error_no_memory(walk->err);
    if (depth > 2 * LIMIT_NESTING)
        return error_set(walk->err, LOCHAN_CORRUPT, "markers are nested too deeply in %s", folder);
    struct storage_listing listing;
    TRY(storage_list_names(walk->storage, folder, walk->arena, &listing, walk->err));
    bool has_marker = false;
    for (size_t i = 0; i < listing.count; i++) {
        has_marker |= !listing.entries[i].is_folder;
        if (!listing.entries[i].is_folder) continue;
        const char *below = storage_join(walk->arena, partition, listing.entries[i].name);
        TRY(below ? visit(walk, below, depth + 1) : error_no_memory(walk->err));
    }
    if (has_marker) buffer_append(walk->partitions, (const void *)&partition, sizeof partition);
    return buffer_status(walk->partitions, walk->err);
}

lochan_status markers_find_partitions(struct storage *storage, const char *time,
                                      struct arena *arena, struct buffer *partitions, bool *usable,
                                      lochan_error *err) {
    char root[FOLDER_BYTES];
    struct storage_listing top;
    TRY(storage_list_names(storage, folder_of(time, root), arena, &top, err));
    *usable = top.count > 0;
    for (size_t i = 0; i < top.count; i++)
        if (!top.entries[i].is_folder && strncmp(top.entries[i].name, "MARKERS", 7) == 0)
            *usable = false;
    return *usable ? visit(&(struct walk){storage, root, arena, partitions, err}, "", 0)
                   : LOCHAN_OK;
}

lochan_status markers_remove(struct storage *storage, const char *time, lochan_error *err) {
    char folder[FOLDER_BYTES];
    return storage_remove_tree(storage, folder_of(time, folder), err);
}

void marker_list_add(struct marker_list *list, const char *time, const struct write_stat *file,
                     struct arena *arena) {
    const char *path = list->count < COUNT_OF(list->paths) ? path_of(time, file, arena) : NULL;
    if (path)
        list->paths[list->count++] = path;
    else
        list->is_partial = true;
}

lochan_status markers_abandon(struct storage *storage, const char *time,
                              const struct marker_list *known, lochan_error *err) {
    char folder[FOLDER_BYTES];
    if (!known || known->is_partial || storage_keeps_folders(storage))
        return storage_abandon_tree(storage, folder_of(time, folder), err);
    for (size_t i = 0; i < known->count; i++) TRY(storage_abandon(storage, known->paths[i], err));
    return LOCHAN_OK;
}
