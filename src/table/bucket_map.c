#include "table/bucket_map.h"

#include <stdlib.h>

#include "base/system.h"

#define REPAIR "`lochan reindex` puts every key in its bucket"

enum { NUMBER_DIGITS = 8 };

uint32_t bucket_of_file_id(const char *file_id) {
    /* It runs for every group of a write's partitions, where strtoul is most of a lookup. */
    uint32_t number = 0;
    size_t digits = 0;
    for (; file_id[digits] >= '0' && file_id[digits] <= '9'; digits++)
        number = number * 10 + (uint32_t)(file_id[digits] - '0');
    return digits == NUMBER_DIGITS ? number : BUCKET_EMPTY;
}

lochan_status bucket_fixed_file_id(const struct bucket_map *map, uint32_t bucket,
                                   struct arena *arena, const char **out, lochan_error *err) {
    *out = NULL;
    if (!map->spent_ids) return LOCHAN_OK;
    const char *id =
        arena_printf(arena, "%0*u-0000-0000-0000-000000000000-0", NUMBER_DIGITS, bucket);
    if (!id) return error_no_memory(err);
    if (!group_map_find(map->spent_ids, (struct file_group_id){map->partition, id})) *out = id;
    return LOCHAN_OK;
}

lochan_status bucket_new_file_id(const struct bucket_map *map, uint32_t bucket, struct arena *arena,
                                 const char **out, lochan_error *err) {
    TRY(bucket_fixed_file_id(map, bucket, arena, out, err));
    if (*out) return LOCHAN_OK;
    char uuid[UUID_TEXT_BYTES];
    if (map->ring.count) {
        *out = arena_strdup(arena, map->ring.nodes[bucket].file_id);
    } else {
        TRY(system_uuid(uuid, err));
        *out = arena_printf(arena, "%0*u%s-0", NUMBER_DIGITS, bucket, uuid + NUMBER_DIGITS);
    }
    return *out ? LOCHAN_OK : error_no_memory(err);
}

static lochan_status empty_buckets(struct bucket_map *map, struct arena *arena, lochan_error *err) {
    map->count = map->ring.count ? (uint32_t)map->ring.count : map->scheme.count;
    map->file_of = arena_alloc(arena, map->count, sizeof *map->file_of);
    if (!map->file_of) return error_no_memory(err);
    memset(map->file_of, 0xff, map->count * sizeof *map->file_of);
    return LOCHAN_OK;
}

static lochan_status match_numbers(struct bucket_map *map, struct slice_list files,
                                   lochan_error *err) {
    for (uint32_t i = 0; i < files.count; i++) {
        const struct file_slice *file = &files.files[i];
        uint32_t bucket = bucket_of_file_id(file->file_id);
        if (bucket >= map->count)
            return error_set(
                err, LOCHAN_REFUSED,
                "the file group %s in partition '%s' is not one of %u buckets; " REPAIR,
                file->file_id, file->partition, map->count);
        if (map->file_of[bucket] != BUCKET_EMPTY)
            return error_set(err, LOCHAN_REFUSED,
                             "partition '%s' has two file groups for bucket %u; " REPAIR,
                             file->partition, bucket);
        map->file_of[bucket] = i;
    }
    return LOCHAN_OK;
}

static int compare_id_with_slice(const void *file_id, const void *slice) {
    return strcmp(file_id, ((const struct file_slice *)slice)->file_id);
}

/* Whether every file has a node. */
static bool match_nodes(struct bucket_map *map, struct slice_list files) {
    size_t matched = 0;
    for (size_t node = 0; node < map->count && files.count; node++) {
        const struct file_slice *file = bsearch(map->ring.nodes[node].file_id, files.files,
                                                files.count, sizeof *file, compare_id_with_slice);
        if (file) map->file_of[node] = (uint32_t)(file - files.files);
        matched += file != NULL;
    }
    return matched == files.count;
}

/* Rows that are written to a replaced group would never be seen. */
static bool names_replaced_group(const struct table *table, const struct ring *ring) {
    for (size_t i = 0; i < ring->count; i++)
        if (group_map_find(&table->timeline.replaced,
                           (struct file_group_id){ring->partition, ring->nodes[i].file_id}))
            return true;
    return false;
}

static lochan_status rename_nodes(struct ring *ring, struct arena *arena, lochan_error *err) {
    for (size_t i = 0; i < ring->count; i++) TRY(ring_rename_node(&ring->nodes[i], arena, err));
    return LOCHAN_OK;
}

/* Hudi leaves the ring of a resize that it has undone, so the live groups have the last word. */
static lochan_status open_ring(const struct table *table, const char *partition,
                               struct slice_list files, struct arena *arena, struct bucket_map *map,
                               lochan_error *err) {
    struct name_list times;
    TRY(ring_list(table, partition, arena, &times, err));
    for (size_t i = 0; i < times.count; i++) {
        TRY(ring_read(table->storage, partition, times.names[i], arena, &map->ring, err));
        TRY(empty_buckets(map, arena, err));
        if (match_nodes(map, files) && !names_replaced_group(table, &map->ring)) return LOCHAN_OK;
    }
    if (times.count || files.count)
        return error_set(err, LOCHAN_REFUSED,
                         "partition '%s' has no ring of buckets that fits its file groups; " REPAIR,
                         partition);
    TRY(ring_make_first(partition, map->scheme.count, arena, &map->ring, err));
    map->ring_is_new = true;
    if (names_replaced_group(table, &map->ring)) TRY(rename_nodes(&map->ring, arena, err));
    return empty_buckets(map, arena, err);
}

lochan_status bucket_map_open(const struct table *table, const struct bucket_scheme *scheme,
                              const char *partition, struct slice_list files, struct arena *arena,
                              struct bucket_map *out, lochan_error *err) {
    *out = (struct bucket_map){.scheme = *scheme, .partition = partition};
    if (scheme->kind == INDEX_CONSISTENT_BUCKET)
        return open_ring(table, partition, files, arena, out, err);
    if (table->settings.is_non_blocking) out->spent_ids = &table->timeline.replaced;
    TRY(empty_buckets(out, arena, err));
    return match_numbers(out, files, err);
}

lochan_status bucket_map_renew(struct bucket_map *map, struct arena *arena, lochan_error *err) {
    map->ring_is_new = map->ring.count > 0;
    map->ring.instant = NULL;
    map->ring.sequence++;
    map->spent_ids = NULL;
    TRY(rename_nodes(&map->ring, arena, err));
    return empty_buckets(map, arena, err);
}

lochan_status bucket_map_resize(struct bucket_map *map, const struct ring_node *changes,
                                size_t count, struct arena *arena, lochan_error *err) {
    map->ring_is_new = true;
    map->ring.instant = NULL;
    TRY(ring_apply(&map->ring, changes, count, arena, err));
    return empty_buckets(map, arena, err);
}

lochan_status bucket_map_make(const struct bucket_scheme *scheme, const char *partition,
                              struct arena *arena, struct bucket_map *out, lochan_error *err) {
    *out = (struct bucket_map){.scheme = *scheme};
    if (scheme->kind == INDEX_CONSISTENT_BUCKET)
        TRY(ring_make_first(partition, scheme->count, arena, &out->ring, err));
    return bucket_map_renew(out, arena, err);
}

lochan_status bucket_map_save(const struct bucket_map *map, struct storage *storage,
                              const char *time, lochan_error *err) {
    if (!map->ring_is_new) return LOCHAN_OK;
    struct ring ring = map->ring;
    if (!ring.instant) ring.instant = time;
    return ring_write(storage, &ring, err);
}
