#include "table/timeline.h"

#include <stdlib.h>

#include "format/avro/container.h"
#include "table/instant_file.h"

/* The files of one instant share its time and kind. A savepoint has the time of its commit, and a
 * table service changes its action as it completes. */
static int compare_identity(const struct instant *a, const struct instant *b) {
    int order = strcmp(a->time, b->time);
    if (order) return order;
    return strcmp(instant_makes_files(a) ? "" : a->action, instant_makes_files(b) ? "" : b->action);
}

static int compare_files(const void *left, const void *right) {
    const struct instant *a = left, *b = right;
    int order = compare_identity(a, b);
    return order ? order : (int)a->state - (int)b->state;
}

/* Sets one entry for each file. */
static lochan_status list_files(struct storage *storage, const char *folder, struct timeline *out,
                                lochan_error *err) {
    *out = (struct timeline){0};
    struct storage_listing listing;
    TRY(storage_list_names(storage, folder, &out->arena, &listing, err));
    out->folder = arena_strdup(&out->arena, folder);
    out->instants = arena_alloc(&out->arena, listing.count, sizeof *out->instants);
    if (!out->folder || !out->instants) return error_no_memory(err);
    for (size_t i = 0; i < listing.count; i++) {
        char *name = (char *)listing.entries[i].name; /* it is in our arena */
        if (listing.entries[i].is_folder) continue;
        out->has_temporaries |= storage_is_temporary_name(name);
        out->count += instant_parse_name(name, &out->instants[out->count]);
    }
    return LOCHAN_OK;
}

/* Archival may pass over a commit that has a savepoint, so such a commit does not mark the start.
 */
static const char *find_start(const struct timeline *timeline) {
    const char *first = NULL;
    for (size_t i = 0; i < timeline->count; i++) {
        const struct instant *instant = &timeline->instants[i], *next = instant + 1;
        if (!instant_makes_files(instant)) continue;
        if (i + 1 == timeline->count || !instant_is(next, "savepoint") ||
            strcmp(next->time, instant->time) != 0)
            return instant->time;
        if (!first) first = instant->time;
    }
    return first;
}

static void keep_most_advanced(struct timeline *timeline) {
    struct instant *files = timeline->instants;
    qsort(files, timeline->count, sizeof *files, compare_files);
    size_t kept = 0;
    for (size_t i = 0; i < timeline->count; i++)
        if (i + 1 == timeline->count || compare_identity(&files[i], &files[i + 1]) != 0)
            files[kept++] = files[i];
    timeline->count = kept;
    timeline->start = find_start(timeline);
}

lochan_status timeline_list(struct storage *storage, const char *folder, struct timeline *out,
                            lochan_error *err) {
    TRY(list_files(storage, folder, out, err));
    keep_most_advanced(out);
    return LOCHAN_OK;
}

static void drop_later_completions(struct timeline *files, const struct timeline *earlier) {
    const char *horizon = "";
    for (size_t i = 0; i < earlier->count; i++) {
        const char *completion = earlier->instants[i].completion;
        if (completion && strcmp(completion, horizon) > 0) horizon = completion;
    }
    for (size_t i = 0; i < files->count; i++) {
        struct instant *file = &files->instants[i];
        if (!file->completion || strcmp(file->completion, horizon) <= 0) continue;
        file->completion = NULL;
        file->state = INSTANT_INFLIGHT;
    }
}

/* A listing is not atomic: it may miss a commit and yet see a later one, which gives a state that
 * the table never had. A second listing holds all that completed up to the first one's newest. */
static lochan_status list_consistently(struct storage *storage, const char *folder,
                                       struct timeline *out, lochan_error *err) {
    *out = (struct timeline){0};
    struct timeline first;
    lochan_status status = list_files(storage, folder, &first, err);
    if (status == LOCHAN_OK) status = list_files(storage, folder, out, err);
    if (status == LOCHAN_OK) {
        drop_later_completions(out, &first);
        keep_most_advanced(out);
    }
    timeline_release(&first);
    return status;
}

lochan_status timeline_load(struct storage *storage, const char *folder, struct timeline *out,
                            lochan_error *err) {
    TRY(list_consistently(storage, folder, out, err));
    return timeline_note_groups(storage, out, err);
}

void timeline_release(struct timeline *timeline) {
    group_map_release(&timeline->replaced);
    group_map_release(&timeline->compacting);
    group_map_release(&timeline->clustering);
    buffer_release(&timeline->listed_files);
    arena_release(&timeline->arena);
    *timeline = (struct timeline){0};
}

static int compare_instants(const void *a, const void *b) { return compare_identity(a, b); }

const struct instant *timeline_find_write(const struct timeline *timeline, const char *time) {
    struct instant wanted = {.time = time, .action = "commit"};
    if (!timeline->count) return NULL;
    return bsearch(&wanted, timeline->instants, timeline->count, sizeof wanted, compare_instants);
}

bool timeline_is_committed(const struct timeline *timeline, const char *time) {
    const struct instant *write = timeline_find_write(timeline, time);
    if (write) return !instant_is_pending(write);
    return timeline->start && strcmp(time, timeline->start) < 0;
}

lochan_status timeline_read_commit(struct storage *storage, const struct timeline *timeline,
                                   const struct instant *instant, struct arena *arena,
                                   struct commit_metadata *out, lochan_error *err) {
    *out = (struct commit_metadata){0};
    json_t *record;
    TRY(instant_file_read(storage, timeline->folder, instant, INSTANT_COMPLETED, &record, err));
    lochan_status status = commit_from_record(record, arena, out, err);
    json_decref(record);
    return error_wrap(err, status, "reading commit %s", instant->time);
}

static lochan_status has_batch_id(struct storage *storage, const struct timeline *timeline,
                                  const struct instant *instant, const char *batch_id,
                                  struct arena *scratch, bool *has, lochan_error *err) {
    const char *path = instant_path(scratch, timeline->folder, instant, INSTANT_COMPLETED);
    if (!path) return error_no_memory(err);
    struct bytes file;
    TRY(storage_read_all(storage, path, scratch, &file, err));
    if (!avro_container_may_hold(file, batch_id)) return LOCHAN_OK;
    struct commit_metadata commit;
    TRY(timeline_read_commit(storage, timeline, instant, scratch, &commit, err));
    *has = commit.batch_id && strcmp(commit.batch_id, batch_id) == 0;
    return LOCHAN_OK;
}

lochan_status timeline_find_batch(struct storage *storage, const struct timeline *timeline,
                                  const char *batch_id, const struct instant **out,
                                  lochan_error *err) {
    *out = NULL;
    for (size_t i = timeline->count; i-- && !*out;) {
        const struct instant *instant = &timeline->instants[i];
        if (instant_is_pending(instant) || !instant_is_write(instant)) continue;
        struct arena scratch = {0};
        bool has = false;
        lochan_status status =
            has_batch_id(storage, timeline, instant, batch_id, &scratch, &has, err);
        arena_release(&scratch);
        TRY(status);
        if (has) *out = instant;
    }
    return LOCHAN_OK;
}
