#include "service/cluster_buckets.h"

#include <stdlib.h>

#include "base/limits.h"
#include "service/cluster_plan.h"

/* What a group of a resize's plan says of its partition's ring. */
#define PARTITION_KEY "clustering.group.partition"
#define CHANGES_KEY "clustering.group.child.node"
#define SEQUENCE_KEY "clustering.group.sequence.no"

/* ---- Planning ---- */

struct resizer {
    struct plan_run *run;
    struct slice_list files; /* of one partition */
    struct bucket_map map;
    size_t count; /* of buckets, after the changes so far */
    json_t **groups;
    lochan_error *err;
};

/* NULL if the bucket is empty or is being compacted. */
static const struct file_slice *free_slice(const struct resizer *resizer, size_t bucket) {
    uint32_t file = bucket < resizer->map.count ? resizer->map.file_of[bucket] : BUCKET_EMPTY;
    if (file == BUCKET_EMPTY || resizer->files.files[file].pending_compaction) return NULL;
    return &resizer->files.files[file];
}

static json_t *describe_changes(const struct ring *ring, const struct ring_node *changes,
                                size_t count) {
    struct buffer text = {0};
    json_t *extra = NULL;
    if (record_dump(ring_nodes_to_json(changes, count, true), &text, NULL) == LOCHAN_OK)
        extra = json_pack("{so ss so}", PARTITION_KEY, json_string_nocheck(ring->partition),
                          CHANGES_KEY, buffer_text(&text), SEQUENCE_KEY,
                          json_sprintf("%u", ring->sequence));
    buffer_release(&text);
    return extra;
}

/* Rewrites `taken` buckets from `first` on as one. If `split_at` is given, as two. */
static lochan_status add_group(struct resizer *resizer, size_t first, size_t taken,
                               const uint32_t *split_at) {
    struct plan_run *run = resizer->run;
    const struct ring *ring = &resizer->map.ring;
    size_t first_input = BUFFER_COUNT(&run->inputs, struct file_slice), added = split_at ? 1 : 0;
    for (size_t i = 0; i < taken; i++)
        buffer_append(&run->inputs, free_slice(resizer, first + i), sizeof(struct file_slice));
    struct ring_node *changes = arena_alloc(&run->arena, added + taken, sizeof *changes);
    if (!changes || run->inputs.failed) return error_no_memory(resizer->err);
    if (split_at) {
        changes->value = *split_at;
        TRY(ring_rename_node(changes, &run->arena, resizer->err));
    }
    for (size_t i = 0; i < taken && ring->count; i++)
        changes[added + i].value = ring->nodes[first + i].value;
    TRY(ring_rename_node(&changes[added + taken - 1], &run->arena, resizer->err));
    json_t *extra = ring->count ? describe_changes(ring, changes, added + taken) : json_object();
    record_append(resizer->groups, cluster_plan_group(run, first_input, 1 + added, extra));
    for (size_t i = 0; i < taken; i++) resizer->map.file_of[first + i] = BUCKET_EMPTY;
    resizer->count = resizer->count + 1 + added - taken;
    return LOCHAN_OK;
}

static lochan_status split_large(struct resizer *resizer) {
    const struct settings *settings = &resizer->run->table->settings;
    const struct ring *ring = &resizer->map.ring;
    double limit = (double)settings->target_file_bytes * settings->indexing.split_factor;
    size_t most = settings->indexing.most_buckets ? settings->indexing.most_buckets : LIMIT_BUCKETS;
    for (size_t i = 0; i < ring->count && resizer->count < most; i++) {
        const struct file_slice *slice = free_slice(resizer, i);
        if (!slice || (double)slice_size_bytes(slice) <= limit) continue;
        uint32_t before = ring->nodes[(i ? i : ring->count) - 1].value;
        uint32_t width = ((ring->nodes[i].value - before - 1) & BUCKET_HASH_MASK) + 1;
        uint32_t middle = (before + width / 2) & BUCKET_HASH_MASK;
        if (width > 1) TRY(add_group(resizer, i, 1, &middle));
    }
    return LOCHAN_OK;
}

static lochan_status merge_small(struct resizer *resizer) {
    const struct settings *settings = &resizer->run->table->settings;
    const struct index_settings *indexing = &settings->indexing;
    double limit = (double)settings->target_file_bytes * indexing->merge_factor;
    size_t least = indexing->least_buckets ? indexing->least_buckets : indexing->bucket_count;
    for (size_t first = 0, taken; first < resizer->map.ring.count; first += MAX(taken, 1)) {
        double total = 0;
        for (taken = 0; total <= limit && resizer->count >= least + taken; taken++) {
            const struct file_slice *slice = free_slice(resizer, first + taken);
            if (!slice || (double)slice_size_bytes(slice) > limit) break;
            total += (double)slice_size_bytes(slice);
        }
        if (taken > 1) TRY(add_group(resizer, first, taken, NULL));
    }
    return LOCHAN_OK;
}

/* Rings follow one another, so a partition has one plan at a time. */
static lochan_status choose_in_partition(struct resizer *resizer,
                                         const struct bucket_scheme *scheme, bool sorts_all) {
    struct plan_run *run = resizer->run;
    for (size_t i = 0; i < resizer->files.count; i++)
        if (resizer->files.files[i].pending_clustering) return LOCHAN_OK;
    TRY(bucket_map_open(run->table, scheme, resizer->files.files->partition, resizer->files,
                        &run->arena, &resizer->map, resizer->err));
    resizer->count = resizer->map.count;
    TRY(split_large(resizer));
    TRY(merge_small(resizer));
    for (size_t i = 0; sorts_all && i < resizer->map.count; i++)
        if (free_slice(resizer, i)) TRY(add_group(resizer, i, 1, NULL));
    return LOCHAN_OK;
}

lochan_status buckets_choose_groups(struct plan_run *run, struct slice_list all, bool sorts_all,
                                    json_t **groups, lochan_error *err) {
    struct bucket_scheme scheme;
    *groups = json_array();
    TRY(bucket_scheme_of(&run->table->layout, &run->table->settings, &run->arena, &scheme, err));
    for (size_t first = 0; first < all.count;) {
        struct resizer resizer = {run, slices_of_partition(all, first), .groups = groups,
                                  .err = err};
        TRY(choose_in_partition(&resizer, &scheme, sorts_all));
        first += resizer.files.count;
    }
    return LOCHAN_OK;
}

/* ---- Carrying out ---- */

/* The groups of a plan that lie in one partition. */
struct assignment {
    struct plan_run *run;
    const json_t *entries;
    struct cluster_group *groups;
    struct bucket_map *map;
    struct buffer changes; /* struct ring_node */
    struct buffer owners;  /* uint32_t: for each change, its group */
};

static const struct file_slice *first_slice(const struct assignment *work, size_t group) {
    const struct cluster_group *found = &work->groups[group];
    return found->input_count
               ? BUFFER_ITEMS(&work->run->inputs, struct file_slice) + found->first_input
               : NULL;
}

static lochan_status take_changes(struct assignment *work, uint32_t group, lochan_error *err) {
    const json_t *extra = json_object_get(json_array_get(work->entries, group), "extraMetadata");
    const char *text = record_text(extra, CHANGES_KEY),
               *sequence = record_text(extra, SEQUENCE_KEY);
    if (!text || !sequence || strtoul(sequence, NULL, 10) != work->map->ring.sequence)
        return error_set(err, LOCHAN_REFUSED,
                         "its plan is not for the present ring of partition '%s'; remove it with "
                         "`lochan rollback`",
                         work->map->ring.partition);
    struct ring_node *changes;
    size_t count;
    json_t *list = json_loads(text, 0, NULL);
    lochan_status status = ring_nodes_from_json(list, &work->run->arena, &changes, &count, err);
    json_decref(list);
    TRY(status);
    if (!count) return error_set(err, LOCHAN_CORRUPT, "a group of its plan has no buckets");
    buffer_append(&work->changes, changes, count * sizeof *changes);
    for (size_t i = 0; i < count; i++) buffer_append(&work->owners, &group, sizeof group);
    return work->owners.failed ? error_no_memory(err) : buffer_status(&work->changes, err);
}

static lochan_status change_ring(struct assignment *work, lochan_error *err) {
    struct plan_run *run = work->run;
    const struct ring_node *changes = BUFFER_ITEMS(&work->changes, struct ring_node);
    size_t count = BUFFER_COUNT(&work->changes, struct ring_node);
    TRY(bucket_map_resize(work->map, changes, count, &run->arena, err));
    for (size_t i = 0; i < count; i++)
        if (changes[i].file_id)
            work->map->file_of[ring_find(&work->map->ring, changes[i].value)] =
                BUFFER_ITEMS(&work->owners, uint32_t)[i];
    return bucket_map_save(work->map, run->table->storage, run->format.instant, err);
}

static lochan_status assign_partition(struct assignment *work, const struct bucket_scheme *scheme,
                                      uint32_t first, lochan_error *err) {
    struct plan_run *run = work->run;
    const char *partition = first_slice(work, first)->partition;
    struct slice_list files;
    work->map = arena_alloc(&run->arena, 1, sizeof *work->map);
    if (!work->map) return error_no_memory(err);
    TRY(view_slices(run->table, partition, &run->arena, &files, err));
    TRY(bucket_map_open(run->table, scheme, partition, files, &run->arena, work->map, err));
    bool has_ring = work->map->ring.count;
    if (!has_ring) TRY(bucket_map_renew(work->map, &run->arena, err));
    for (uint32_t group = first; group < json_array_size(work->entries); group++) {
        const struct file_slice *slice = first_slice(work, group);
        if (!slice || strcmp(slice->partition, partition) != 0) continue;
        work->groups[group].buckets = work->map;
        if (has_ring)
            TRY(take_changes(work, group, err));
        else
            work->map->file_of[bucket_of_file_id(slice->file_id)] = group;
    }
    return has_ring ? change_ring(work, err) : LOCHAN_OK;
}

lochan_status buckets_assign_groups(struct plan_run *run, const json_t *entries,
                                    struct cluster_group *groups, lochan_error *err) {
    struct bucket_scheme scheme;
    TRY(bucket_scheme_of(&run->table->layout, &run->table->settings, &run->arena, &scheme, err));
    for (uint32_t group = 0; group < json_array_size(entries); group++) {
        if (!groups[group].input_count || groups[group].buckets) continue;
        struct assignment work = {.run = run, .entries = entries, .groups = groups};
        lochan_status status = assign_partition(&work, &scheme, group, err);
        buffer_release(&work.changes);
        buffer_release(&work.owners);
        TRY(status);
    }
    return LOCHAN_OK;
}
