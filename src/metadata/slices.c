/* The metadata table is listed like any merge-on-read table, on a copy of its timeline in which all
 * that the data snapshot lacks is marked as pending:
 *
 *   - a delta commit that is pending in the snapshot, or whose data instant began after it. One
 *     that the data table never had, such as a partition's first, counts;
 *   - a compaction that took in such a commit. The slices before it are used in its place.
 *
 * That fails if those slices may have been cleaned, if the partition was built from a later state,
 * if it was dropped meanwhile, or if commits of the snapshot have been undone. */
#include "metadata/slices.h"

#include "metadata/definitions.h"
#include "metadata/losses.h"
#include "metadata/store.h"
#include "table/properties_file.h"

/* Hudi numbers the commits that build partitions from 0, with as many digits as a time has. */
#define LAST_BUILDING_TIME "00000000000000999"

struct search {
    const struct table *table;
    const struct metadata_read_options *options;
    const struct timeline *snapshot;
    struct table metadata;
    struct timeline present;     /* the data table's, listed after the metadata table's */
    struct timeline later;       /* the metadata table's, listed after its files */
    const char *last_completion; /* on the metadata table, before its files were listed */
    lochan_error *err;
};

lochan_status metadata_has_moved_on(const struct table *table, lochan_error *err) {
    return error_set(err, LOCHAN_CONFLICT, "the metadata table of %s changed while it was read",
                     storage_location(table->storage));
}

/* Of any action but a savepoint, which has the time of its commit. */
static const struct instant *find_time(const struct timeline *timeline, const char *time) {
    size_t low = 0, high = timeline->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(timeline->instants[middle].time, time) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < timeline->count && strcmp(timeline->instants[low].time, time) == 0; low++)
        if (!instant_is(&timeline->instants[low], "savepoint")) return &timeline->instants[low];
    return NULL;
}

static bool is_before(const char *time, const char *bound) {
    return time && bound && strcmp(time, bound) < 0;
}

static bool snapshot_lacks(const struct search *search, const char *time) {
    const struct instant *known = find_time(search->snapshot, time);
    if (known) return instant_is_pending(known);
    return find_time(&search->present, time) != NULL;
}

static void hide(struct instant *instant) {
    instant->state = INSTANT_INFLIGHT;
    instant->completion = NULL;
}

/* Hudi gives a new partition the first of its early times that is free, even once that has been
 * archived. What was archived since must still count as committed. */
static void pass_over_late_builds(struct timeline *timeline) {
    for (size_t i = 0; i < timeline->count; i++) {
        const struct instant *first = timeline->instants, *each = first + i;
        if (!instant_makes_files(each) || !is_before(LAST_BUILDING_TIME, each->time)) continue;
        if (i && each->completion && !is_before(first->completion, each->completion))
            timeline->start = each->time;
        return;
    }
}

static void hide_what_the_snapshot_lacks(struct search *search) {
    struct timeline *timeline = &search->metadata.timeline;
    struct instant *end = timeline->instants + timeline->count;
    const char *bound = search->options->completed_before, *first_hidden = NULL;
    for (struct instant *each = timeline->instants; each < end; each++) {
        if (!instant_is_commit(each) || instant_is(each, "commit")) continue;
        if (!snapshot_lacks(search, each->time) && (!bound || is_before(each->completion, bound)))
            continue;
        if (!is_before(first_hidden, each->completion)) first_hidden = each->completion;
        hide(each);
    }
    for (struct instant *each = timeline->instants; each < end; each++)
        if (instant_is(each, "commit") && is_before(first_hidden, each->time)) hide(each);
}

/* Whether a delta commit mirrors none of the data table, and so may have built a partition. */
static bool may_build(const struct timeline *data, const struct instant *instant) {
    const struct instant *mirrored = find_time(data, instant->time);
    return instant_is(instant, "deltacommit") && (!mirrored || instant_is(mirrored, "indexing"));
}

/* The files that the last commit lists must be there, unless their partition has been dropped. */
static lochan_status note_last_commit(struct search *search) {
    struct timeline *timeline = &search->metadata.timeline;
    const struct instant *last = timeline_last_commit(timeline);
    if (!last) return LOCHAN_OK;
    for (size_t i = 0; i < timeline->count; i++) {
        const struct instant *each = &timeline->instants[i];
        if (may_build(&search->present, each) && !is_before(each->completion, last->completion))
            return LOCHAN_OK;
    }
    bool is_built;
    TRY(storage_has_folder(search->metadata.storage, search->options->partition, &is_built,
                           search->err));
    if (!is_built) return LOCHAN_OK;
    return timeline_note_listed_files(search->metadata.storage, timeline, 1, search->err);
}

/* ---- What makes the snapshot too old ---- */

/* Archived commits count unseen, so none of them may be one that the snapshot lacks. Either table
 * may be the first to archive it. */
static bool is_archived_past(const struct search *search) {
    const char *settled = "", *start = search->metadata.timeline.start;
    for (size_t i = 0; i < search->snapshot->count; i++) {
        const struct instant *each = &search->snapshot->instants[i];
        if (!instant_makes_files(each)) continue;
        settled = each->time;
        if (instant_is_pending(each)) break;
    }
    if (!is_before(LAST_BUILDING_TIME, start)) start = NULL;
    for (size_t i = 0; i < search->present.count; i++) {
        const struct instant *each = &search->present.instants[i];
        if (instant_is_commit(each) && is_before(each->time, start) &&
            !timeline_is_committed(search->snapshot, each->time))
            return true;
    }
    return (*settled || start) && is_before(settled, search->present.start);
}

static bool has_lost_commits(const struct timeline *before, const struct timeline *after) {
    const struct instant *last = timeline_last_commit(before);
    return last && !timeline_is_committed(after, last->time);
}

/* lochan records no clean, and leaves the slices from before its last compaction. */
static bool is_cleaned_past(const struct search *search) {
    size_t unseen_compactions = 0;
    for (size_t i = 0; i < search->later.count; i++) {
        const struct instant *each = &search->later.instants[i];
        if (unseen_compactions && instant_is(each, "clean")) return true;
        unseen_compactions += instant_is(each, "commit") && !instant_is_pending(each) &&
                              !timeline_is_committed(&search->metadata.timeline, each->time);
    }
    return unseen_compactions > 1;
}

static bool is_built_later(const struct search *search, struct slice_list slices) {
    const char *first_unseen = NULL;
    for (size_t i = 0; i < search->present.count; i++) {
        const struct instant *each = &search->present.instants[i];
        if (instant_is_commit(each) && !timeline_is_committed(search->snapshot, each->time) &&
            !is_before(first_unseen, each->completion))
            first_unseen = each->completion;
    }
    for (size_t i = 0; first_unseen && i < slices.count; i++) {
        const struct instant *first =
            timeline_find_write(&search->metadata.timeline, slices.files[i].instant);
        if (first && may_build(&search->present, first) &&
            is_before(first_unseen, first->completion))
            return true;
    }
    return false;
}

/* ---- A drop beside the listing ----
 *
 * A folder that is being removed lacks file groups, and every key would be sought in the wrong
 * shard. A partition leaves the table's list before its first file goes, and returns only after a
 * new delta commit. So the list is read after the folder, and `later` after the list. */

static lochan_status check_still_listed(const struct search *search) {
    const struct table *table = search->table;
    const char *partition = search->options->partition;
    if (!metadata_is_listed(&table->properties, partition)) return LOCHAN_OK;
    struct properties now = {0};
    lochan_status status = properties_file_read(table->storage, &now, search->err);
    if (status == LOCHAN_OK && !metadata_is_listed(&now, partition))
        status = metadata_has_moved_on(table, search->err);
    properties_release(&now);
    return status;
}

static bool has_built_since(const struct search *search, const struct timeline *data) {
    for (size_t i = 0; i < search->later.count; i++) {
        const struct instant *each = &search->later.instants[i];
        if (instant_is_pending(each) || !may_build(data, each)) continue;
        if (is_before(search->last_completion, each->completion)) return true;
    }
    return false;
}

/* What looks like a build may be a write that began after `present` was listed. */
static lochan_status check_not_rebuilt(const struct search *search) {
    const struct table *table = search->table;
    if (!has_built_since(search, &search->present)) return LOCHAN_OK;
    struct timeline now;
    lochan_status status =
        timeline_list(table->storage, table->layout.timeline_folder, &now, search->err);
    if (status == LOCHAN_OK && has_built_since(search, &now))
        status = metadata_has_moved_on(table, search->err);
    timeline_release(&now);
    return status;
}

/* ---- Listing ---- */

static lochan_status lead_from_data_table(struct slice_list slices, struct arena *arena,
                                          lochan_error *err) {
    for (struct file_slice *slice = slices.files; slice < slices.files + slices.count; slice++) {
        struct log_file *logs = arena_copy(arena, slice->logs, slice->log_count, sizeof *logs);
        if (!logs ||
            (slice->path && !(slice->path = storage_join(arena, METADATA_FOLDER, slice->path))))
            return error_no_memory(err);
        slice->logs = logs;
        for (size_t i = 0; i < slice->log_count; i++)
            if (!(logs[i].path = storage_join(arena, METADATA_FOLDER, logs[i].path)))
                return error_no_memory(err);
    }
    return LOCHAN_OK;
}

static lochan_status find_slices(struct search *search, struct arena *arena,
                                 struct slice_list *out) {
    const struct table *table = search->table;
    struct table *metadata = &search->metadata;
    lochan_error *err = search->err;
    const char *folder = metadata->layout.timeline_folder, *partition = search->options->partition;
    TRY(storage_open_below(table->storage, METADATA_FOLDER, &metadata->storage, err));
    TRY(timeline_load(metadata->storage, folder, &metadata->timeline, err));
    TRY(timeline_list(table->storage, table->layout.timeline_folder, &search->present, err));
    search->last_completion = store_last_completion(&metadata->timeline);
    pass_over_late_builds(&metadata->timeline);
    hide_what_the_snapshot_lacks(search);
    losses_foresee(metadata, partition);
    lochan_status status = note_last_commit(search);
    if (status == LOCHAN_OK) status = view_slices(metadata, partition, arena, out, err);
    if (status == LOCHAN_OK) status = losses_check(metadata, partition, *out, err);
    TRY(check_still_listed(search));
    TRY(timeline_list(metadata->storage, folder, &search->later, err));
    TRY(check_not_rebuilt(search));
    if (status == LOCHAN_NOT_FOUND || is_archived_past(search) || is_cleaned_past(search) ||
        has_lost_commits(search->snapshot, &search->present) ||
        has_lost_commits(&metadata->timeline, &search->later) || is_built_later(search, *out))
        return metadata_has_moved_on(table, err);
    return status == LOCHAN_OK ? lead_from_data_table(*out, arena, err) : status;
}

lochan_status metadata_find_slices(const struct table *table,
                                   const struct metadata_read_options *options, struct arena *arena,
                                   struct slice_list *out, lochan_error *err) {
    *out = (struct slice_list){0};
    if (table->layout.version < 8)
        return error_set(err, LOCHAN_UNSUPPORTED,
                         "the metadata table of a version 6 table is not supported");
    struct search search = {.table = table,
                            .options = options,
                            .snapshot = options->snapshot ? options->snapshot : &table->timeline,
                            .metadata = {.context = table->context,
                                         .layout = {.table_type = TABLE_MERGE_ON_READ,
                                                    .version = table->layout.version,
                                                    .timeline_folder = ".hoodie/timeline",
                                                    .is_metadata_table = true}},
                            .err = err};
    lochan_status status = find_slices(&search, arena, out);
    timeline_release(&search.later);
    timeline_release(&search.present);
    timeline_release(&search.metadata.timeline);
    storage_close(search.metadata.storage);
    return status;
}
