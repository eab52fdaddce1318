/* The buckets of one partition, under either engine, and the file group of each. */
#ifndef LOCHAN_TABLE_BUCKET_MAP_H
#define LOCHAN_TABLE_BUCKET_MAP_H

#include "table/bucket_hash.h"
#include "table/ring.h"

#define BUCKET_EMPTY UINT32_MAX

struct bucket_map {
    struct bucket_scheme scheme;
    uint32_t count;
    uint32_t *file_of; /* by bucket: which of the partition's slices it has, or BUCKET_EMPTY */
    struct ring ring;  /* with a node for each bucket; zeroed under the plain engine */
    bool ring_is_new;  /* bucket_map_save has to write it */
    /* Non-blocking writers agree on an empty bucket's id, unless it is among these. Else NULL. */
    const struct group_map *spent_ids;
    const char *partition;
};

/* `files` are all of the partition's, as view_slices lists them. LOCHAN_REFUSED if they are not one
 * for each bucket. The map lives in `arena`. */
lochan_status bucket_map_open(const struct table *table, const struct bucket_scheme *scheme,
                              const char *partition, struct slice_list files, struct arena *arena,
                              struct bucket_map *out, lochan_error *err);

/* The scheme's buckets, all empty, for a commit that replaces every group of the partition. */
lochan_status bucket_map_make(const struct bucket_scheme *scheme, const char *partition,
                              struct arena *arena, struct bucket_map *out, lochan_error *err);

/* The same, but the map keeps its ranges. */
lochan_status bucket_map_renew(struct bucket_map *map, struct arena *arena, lochan_error *err);

/* The same, but its ring takes these changes and keeps its other ids. */
lochan_status bucket_map_resize(struct bucket_map *map, const struct ring_node *changes,
                                size_t count, struct arena *arena, lochan_error *err);

/* Writes a new ring, if there is one, for the pending instant of `time`. */
lochan_status bucket_map_save(const struct bucket_map *map, struct storage *storage,
                              const char *time, lochan_error *err);

static inline uint32_t bucket_of_key(const struct bucket_map *map, struct bytes key) {
    uint32_t hash = bucket_hash(&map->scheme, key);
    return map->ring.count ? (uint32_t)ring_find(&map->ring, hash) : hash % map->count;
}

/* Sets `out` to the id that every non-blocking writer gives the bucket's first group. It is NULL in
 * any other mode, and if a group of that id has been replaced. */
lochan_status bucket_fixed_file_id(const struct bucket_map *map, uint32_t bucket,
                                   struct arena *arena, const char **out, lochan_error *err);

/* The id for the file group of an empty bucket. */
lochan_status bucket_new_file_id(const struct bucket_map *map, uint32_t bucket, struct arena *arena,
                                 const char **out, lochan_error *err);

/* The number with which an id of the plain engine starts, or BUCKET_EMPTY. */
uint32_t bucket_of_file_id(const char *file_id);

#endif
