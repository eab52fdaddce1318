#include "table/timeline.h"

#include <stdlib.h>

#include "base/system.h"
#include "table/commit_cache.h"
#include "table/history.h"
#include "table/instant_file.h"

enum { LIST_ATTEMPTS = 1000, LIST_PAUSE_MS = 5 };

static int compare_files(const void *left, const void *right) {
    const struct instant *a = left, *b = right;
    int order = instant_compare(a, b);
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
    out->history = history_open();
    if (!out->folder || !out->instants || !out->history) return error_no_memory(err);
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
        if (i + 1 == timeline->count || instant_compare(&files[i], &files[i + 1]) != 0)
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

static const char *last_completion(const struct timeline *files) {
    const char *last = "";
    for (size_t i = 0; i < files->count; i++) {
        const char *completion = files->instants[i].completion;
        if (completion && strcmp(completion, last) > 0) last = completion;
    }
    return last;
}

static void drop_later_completions(struct timeline *files, const struct timeline *earlier) {
    const char *horizon = last_completion(earlier);
    for (size_t i = 0; i < files->count; i++) {
        struct instant *file = &files->instants[i];
        if (!file->completion || strcmp(file->completion, horizon) <= 0) continue;
        file->completion = NULL;
        file->state = INSTANT_INFLIGHT;
    }
}

/* Both are entries for files, in the order of their names. */
static bool lacks_a_completion(const struct timeline *files, const struct timeline *earlier) {
    size_t at = 0;
    for (size_t i = 0; i < earlier->count; i++) {
        const struct instant *wanted = &earlier->instants[i];
        if (instant_is_pending(wanted)) continue;
        while (at < files->count && (instant_is_pending(&files->instants[at]) ||
                                     instant_compare(&files->instants[at], wanted) != 0))
            at++;
        if (at == files->count) return true;
    }
    return false;
}

/* Whoever loads a timeline goes on to read its last commit. The entries are for files. */
static void foresee_last_commit(struct storage *storage, struct timeline *files) {
    const struct instant *last = storage_is_remote(storage) ? timeline_last_commit(files) : NULL;
    if (last)
        storage_foresee(storage, STORAGE_CONTENT,
                        instant_path(&files->arena, files->folder, last, INSTANT_COMPLETED));
}

/* A listing is not atomic: it may miss a commit and yet see a later one, which gives a state that
 * the table never had. A second listing holds all that completed up to the first one's newest.
 * Beside an archiver it may also miss an old commit and see an older one, or see only a commit's
 * pending files. It has not, if it holds every completed file of the first.
 *
 * On remote storage the first may have been foreseen, and so be older than what the caller has read
 * since. It then counts only if nothing has completed after it. */
static lochan_status list_consistently(struct storage *storage, const char *folder,
                                       struct timeline *out, lochan_error *err) {
    TRY(list_files(storage, folder, out, err));
    foresee_last_commit(storage, out);
    for (int attempt = 0; attempt < LIST_ATTEMPTS; attempt++) {
        struct timeline earlier = *out;
        if (attempt) system_sleep_ms(LIST_PAUSE_MS);
        lochan_status status = list_files(storage, folder, out, err);
        bool is_whole = status == LOCHAN_OK && !lacks_a_completion(out, &earlier);
        if (is_whole && !attempt && storage_is_remote(storage))
            is_whole = strcmp(last_completion(out), last_completion(&earlier)) == 0;
        if (is_whole) {
            drop_later_completions(out, &earlier);
            keep_most_advanced(out);
        }
        timeline_release(&earlier);
        if (status != LOCHAN_OK || is_whole) return status;
    }
    return error_set(err, LOCHAN_CONFLICT, "instants keep leaving %s/%s while it is listed",
                     storage_location(storage), folder);
}

/* The states that a restore passes through may have been cleaned, so readers skip to its end. */
static lochan_status apply_pending_restore(struct storage *storage, struct timeline *timeline,
                                           lochan_error *err) {
    const struct instant *restore = timeline_pending_restore(timeline);
    if (!restore) return LOCHAN_OK;
    json_t *plan;
    lochan_status status =
        instant_file_read(storage, timeline->folder, restore, INSTANT_REQUESTED, &plan, err);
    const json_t *undone = json_object_get(plan, "instantsToRollback");
    for (size_t i = 0; i < json_array_size(undone); i++) {
        const char *time = record_text(json_array_get(undone, i), "commitTime");
        const struct instant *write = time ? timeline_find_write(timeline, time) : NULL;
        if (write)
            timeline->instants[write - timeline->instants] =
                (struct instant){write->time, NULL, write->action, INSTANT_INFLIGHT};
    }
    json_decref(plan);
    return status == LOCHAN_NOT_FOUND ? LOCHAN_OK : status;
}

lochan_status timeline_load(struct storage *storage, const char *folder, struct timeline *out,
                            lochan_error *err) {
    TRY(list_consistently(storage, folder, out, err));
    return timeline_load_listed(storage, out, err);
}

lochan_status timeline_load_listed(struct storage *storage, struct timeline *timeline,
                                   lochan_error *err) {
    TRY(apply_pending_restore(storage, timeline, err));
    TRY(commit_cache_open(timeline, err));
    return timeline_note_groups(storage, timeline, err);
}

bool timeline_complete(struct timeline *timeline, const char *time, const char *completion) {
    const struct instant *write = timeline_find_write(timeline, time);
    const char *copy = write ? arena_strdup(&timeline->arena, completion) : NULL;
    if (copy)
        timeline->instants[write - timeline->instants] =
            (struct instant){write->time, copy, write->action, INSTANT_COMPLETED};
    return copy != NULL;
}

lochan_status timeline_adopt(const struct timeline *copy, struct timeline *out, lochan_error *err) {
    *out = (struct timeline){.count = copy->count, .folder = copy->folder, .start = copy->start};
    out->instants = arena_copy(&out->arena, copy->instants, copy->count, sizeof *out->instants);
    out->history = history_open();
    if (!out->instants || !out->history) return error_no_memory(err);
    return commit_cache_open(out, err);
}

void timeline_release(struct timeline *timeline) {
    group_map_release(&timeline->replaced);
    group_map_release(&timeline->compacting);
    group_map_release(&timeline->clustering);
    buffer_release(&timeline->listed_files);
    history_close(timeline->history);
    commit_cache_close(timeline->commits);
    arena_release(&timeline->arena);
    *timeline = (struct timeline){0};
}

const struct instant *timeline_find(const struct timeline *timeline, const struct instant *like) {
    if (!timeline->count) return NULL;
    return bsearch(like, timeline->instants, timeline->count, sizeof *like, instant_compare);
}

const struct instant *timeline_find_write(const struct timeline *timeline, const char *time) {
    return timeline_find(timeline, &(struct instant){.time = time, .action = "commit"});
}

const struct instant *timeline_last_commit(const struct timeline *timeline) {
    for (size_t i = timeline->count; i--;)
        if (instant_is_commit(&timeline->instants[i])) return &timeline->instants[i];
    return NULL;
}

const struct instant *timeline_last_completed(const struct timeline *timeline) {
    const struct instant *last = NULL;
    for (const struct instant *each = timeline->instants;
         each < timeline->instants + timeline->count; each++)
        if (instant_is_commit(each) && (!last || strcmp(each->completion, last->completion) >= 0))
            last = each;
    return last;
}

lochan_status timeline_is_still_pending(struct storage *storage, const struct timeline *timeline,
                                        const struct instant *instant, bool *out,
                                        lochan_error *err) {
    struct timeline now = {0};
    lochan_status status = timeline_list(storage, timeline->folder, &now, err);
    const struct instant *same = status == LOCHAN_OK ? timeline_find(&now, instant) : NULL;
    *out = same && instant_is_pending(same);
    timeline_release(&now);
    return status;
}

const struct instant *timeline_pending_restore(const struct timeline *timeline) {
    for (const struct instant *each = timeline->instants;
         each < timeline->instants + timeline->count; each++)
        if (instant_is_pending(each) && instant_is(each, "restore")) return each;
    return NULL;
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
    TRY(history_read_record(storage, timeline, instant, INSTANT_COMPLETED, &record, err));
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
    lochan_status status = storage_read_all(storage, path, scratch, &file, err);
    if (status == LOCHAN_OK) status = commit_has_batch_id(file, batch_id, has, err);
    if (status != LOCHAN_NOT_FOUND)
        return error_wrap(err, status, "reading commit %s", instant->time);
    /* It has been archived since the listing, or else undone. */
    struct commit_metadata commit;
    status = timeline_read_commit(storage, timeline, instant, scratch, &commit, err);
    *has = commit.batch_id && strcmp(commit.batch_id, batch_id) == 0;
    return status == LOCHAN_NOT_FOUND ? LOCHAN_OK : status;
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
    return *out ? LOCHAN_OK : history_find_batch(storage, timeline, batch_id, out, err);
}
