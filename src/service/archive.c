/* Archival moves the start of the timeline, and readers take every file from before the start for
 * committed and live. So it must stop short of anything that says otherwise. */
#include "service/archive.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/system.h"
#include "commit/archive.h"
#include "commit/companion.h"
#include "commit/markers.h"
#include "commit/rollback.h"
#include "table/file_view.h"
#include "table/heartbeat.h"

/* A backlog goes in steps of this many commits, between which other writers get the lock. */
enum { STEP_COMMITS = 200, PACED_STEP_COMMITS = 12 };
/* Between paced steps the lock is left alone for this many times as long as it was held. */
enum { PACED_REST = 2 };

struct choice {
    struct locked_table locked; /* only listed, in a dry run */
    struct arena arena;
    const struct instant **commits; /* the completed writes */
    size_t commit_count;
    size_t cut; /* how many of them go */
    bool is_paced;
    bool has_more;        /* than one step takes */
    struct buffer strays; /* const char *: times of writes that left files but no instant */
    struct archive_outcome *outcome;
    lochan_error *err;
};

static void choice_release(struct choice *choice) {
    buffer_release(&choice->strays);
    arena_release(&choice->arena);
    timeline_release(&choice->locked.timeline);
}

/* Readers start the timeline at a completed commit that has no savepoint, so the last commit before
 * a blocker stays as well. */
static size_t cut_ahead_of(const struct choice *choice, const char *time) {
    size_t count = 0;
    while (count + 1 < choice->commit_count && strcmp(choice->commits[count + 1]->time, time) < 0)
        count++;
    return count;
}

/* Lets no more than `cut` commits go. */
PRINTF_LIKE(3) static void block(struct choice *choice, size_t cut, const char *reason, ...) {
    if (cut >= choice->cut) return;
    choice->cut = cut;
    if (choice->commit_count - cut <= choice->locked.table->settings.archive.max_commits) return;
    va_list arguments;
    va_start(arguments, reason);
    (void)vsnprintf(choice->outcome->blocker, sizeof choice->outcome->blocker, reason, arguments);
    va_end(arguments);
}

/* ---- What must stay ---- */

static int by_completion(const void *a, const void *b) {
    return strcmp((*(const struct instant *const *)a)->completion,
                  (*(const struct instant *const *)b)->completion);
}

/* The commits that stay are those that completed last: a slow write may be the one that has the
 * table's schema, and its completion the time that the next instant must follow. */
static lochan_status keep_latest(struct choice *choice) {
    size_t count = choice->commit_count, kept = choice->locked.table->settings.archive.min_commits;
    const struct instant **sorted = (const struct instant **)arena_copy(
        &choice->arena, (const void *)choice->commits, count, sizeof(const struct instant *));
    if (!sorted) return error_no_memory(choice->err);
    qsort((void *)sorted, count, sizeof(const struct instant *), by_completion);
    while (by_completion((const void *)&choice->commits[choice->cut],
                         (const void *)&sorted[count - kept]) < 0)
        choice->cut++;
    return LOCHAN_OK;
}

static void stop_at_instant(struct choice *choice, const struct instant *instant) {
    if (instant_is(instant, "savepoint")) {
        block(choice, cut_ahead_of(choice, instant->time), "the savepoint %s, until it is deleted",
              instant->time);
    } else if (instant_is_pending(instant) && instant_is(instant, "restore")) {
        block(choice, 0, "the pending restore %s, until it is finished", instant->time);
    } else if (instant_is_pending(instant) && instant_makes_files(instant)) {
        block(choice, cut_ahead_of(choice, instant->time),
              "the pending %s %s, until it is finished or rolled back", instant->action,
              instant->time);
    }
}

/* Compaction is due by the deltacommits that the active timeline has since the last one. */
static void keep_deltacommits(struct choice *choice) {
    size_t wanted = choice->locked.table->settings.compaction.max_delta_commits;
    size_t first = choice->commit_count, counted = 0;
    while (first && counted < wanted && !instant_is(choice->commits[first - 1], "commit"))
        counted += instant_is(choice->commits[--first], "deltacommit");
    if (!counted) return;
    if (first && counted < wanted) first--;
    block(choice, first, "the deltacommits since %s, which count toward the next compaction",
          choice->commits[first]->time);
}

static void keep_for_clustering(struct choice *choice) {
    const struct clustering_settings *settings = &choice->locked.table->settings.clustering;
    if (settings->runs_inline)
        block(choice, choice->commit_count - MIN(choice->commit_count, settings->max_commits),
              "hoodie.clustering.inline.max.commits, which counts active commits");
}

static lochan_status keep_for_companions(struct choice *choice) {
    char time[INSTANT_TEXT_BYTES];
    TRY(companions_limit_archival(&choice->locked, time, choice->err));
    size_t cut = 0;
    while (cut < choice->cut && strcmp(choice->commits[cut]->time, time) < 0) cut++;
    if (*time)
        block(choice, cut, "the commit %s, until the metadata table or the index has absorbed it",
              time);
    return LOCHAN_OK;
}

static bool is_on_timeline(const struct timeline *timeline, const char *time) {
    for (size_t i = 0; i < timeline->count; i++)
        if (strcmp(timeline->instants[i].time, time) == 0) return true;
    return false;
}

/* A writer that another rolled back may have gone on writing files. Its markers or its heartbeat,
 * whichever `folder` holds, tell of it. */
static lochan_status find_strays(struct choice *choice, const char *folder) {
    const struct locked_table *locked = &choice->locked;
    struct storage_listing listing;
    TRY(storage_list_names(locked->table->storage, folder, &choice->arena, &listing, choice->err));
    for (size_t i = 0; i < listing.count; i++) {
        const char *time = listing.entries[i].name;
        if (!instant_is_time(time) || timeline_is_committed(&locked->timeline, time) ||
            strcmp(time, choice->commits[choice->cut]->time) > 0 ||
            is_on_timeline(&locked->timeline, time))
            continue;
        bool is_archived; /* as it can be after a writer whose clock was behind */
        TRY(history_holds(locked->table->storage, &locked->timeline,
                          &(struct instant){.time = time, .action = "commit"}, &is_archived,
                          choice->err));
        if (is_archived) continue;
        enum liveness liveness;
        TRY(heartbeat_probe(locked->table, time, &liveness, choice->err));
        if (liveness == WRITER_ALIVE)
            block(choice, cut_ahead_of(choice, time),
                  "the write %s, which was rolled back but is still running", time);
        else
            buffer_append(&choice->strays, (const void *)&time, sizeof time);
    }
    return buffer_status(&choice->strays, choice->err);
}

static lochan_status has_files_of(struct storage *storage, const char *partition,
                                  const struct name_set *file_ids, struct arena *scratch, bool *has,
                                  lochan_error *err) {
    struct storage_listing listing;
    TRY(storage_list_names(storage, partition, scratch, &listing, err));
    for (size_t i = 0; i < listing.count && !*has; i++) {
        struct base_file_name base;
        struct log_file_name log;
        if (log_file_parse_name(listing.entries[i].name, &log))
            *has = name_set_find(file_ids, log.file_id) != NAME_ABSENT;
        else if (base_file_parse_name(listing.entries[i].name, &base))
            *has = name_set_find(file_ids, base.file_id) != NAME_ABSENT;
    }
    return LOCHAN_OK;
}

/* The folders are asked, and not the cleans' records: a savepoint may have made a clean spare the
 * files. What a pending clean has removed may not be durable. */
static lochan_status has_replaced_files(const struct choice *choice, const struct instant *instant,
                                        struct arena *scratch, bool *has) {
    struct storage *storage = choice->locked.table->storage;
    const struct timeline *timeline = &choice->locked.timeline;
    struct commit_metadata commit;
    TRY(timeline_read_commit(storage, timeline, instant, scratch, &commit, choice->err));
    for (size_t i = 0; i < timeline->count && commit.replaced_count; i++)
        *has |= instant_is(&timeline->instants[i], "clean") &&
                timeline->instants[i].state == INSTANT_INFLIGHT;
    lochan_status status = LOCHAN_OK;
    for (size_t at = 0; at < commit.replaced_count && status == LOCHAN_OK && !*has;) {
        const char *partition = commit.replaced[at].partition;
        struct name_set file_ids = {0};
        uint32_t number;
        while (status == LOCHAN_OK && at < commit.replaced_count &&
               strcmp(commit.replaced[at].partition, partition) == 0)
            status = name_set_add(&file_ids, bytes_of(commit.replaced[at++].file_id), &number,
                                  choice->err);
        if (status == LOCHAN_OK)
            status = has_files_of(storage, partition, &file_ids, scratch, has, choice->err);
        name_set_release(&file_ids);
    }
    return status;
}

/* Only the active replacecommit hides the groups that it replaced. */
static lochan_status stop_at_replaced_files(struct choice *choice) {
    for (size_t i = 0; i < choice->cut; i++) {
        const struct instant *instant = choice->commits[i];
        if (!instant_is(instant, "replacecommit")) continue;
        struct arena scratch = {0};
        bool has = false;
        lochan_status status = has_replaced_files(choice, instant, &scratch, &has);
        arena_release(&scratch);
        TRY(status);
        if (has)
            block(choice, i, "the replacecommit %s, until the files that it replaced are cleaned",
                  instant->time);
    }
    return LOCHAN_OK;
}

/* Works from `locked.timeline`. No more than `limit` commits go. */
static lochan_status choose(struct choice *choice, size_t threshold, size_t limit) {
    const struct timeline *timeline = &choice->locked.timeline;
    choice->outcome->blocker[0] = '\0';
    choice->commits = (const struct instant **)arena_alloc(&choice->arena, timeline->count,
                                                           sizeof(const struct instant *));
    if (!choice->commits) return error_no_memory(choice->err);
    for (size_t i = 0; i < timeline->count; i++)
        if (instant_is_commit(&timeline->instants[i]))
            choice->commits[choice->commit_count++] = &timeline->instants[i];
    if (choice->commit_count <= threshold) return LOCHAN_OK;

    TRY(keep_latest(choice));
    for (size_t i = 0; i < timeline->count; i++) stop_at_instant(choice, &timeline->instants[i]);
    keep_deltacommits(choice);
    keep_for_clustering(choice);
    TRY(keep_for_companions(choice));
    TRY(find_strays(choice, HEARTBEAT_FOLDER));
    TRY(find_strays(choice, MARKER_FOLDER));
    choice->has_more = choice->cut > limit;
    choice->cut = MIN(choice->cut, limit);
    TRY(stop_at_replaced_files(choice));
    choice->has_more &= choice->cut == limit;
    return LOCHAN_OK;
}

/* The commits, and the cleans and rollbacks before the last of them. The newest clean stays, for it
 * tells readers how far back the files reach. */
static lochan_status list_chosen(struct choice *choice, struct instant_list *out) {
    const struct timeline *timeline = &choice->locked.timeline;
    *out = (struct instant_list){
        arena_alloc(&choice->arena, timeline->count, sizeof *out->instants), 0};
    if (!out->instants) return error_no_memory(choice->err);
    if (!choice->cut) return LOCHAN_OK;
    const struct instant *newest_clean = NULL;
    for (size_t i = 0; i < timeline->count; i++)
        if (!instant_is_pending(&timeline->instants[i]) &&
            instant_is(&timeline->instants[i], "clean"))
            newest_clean = &timeline->instants[i];
    for (const struct instant *each = timeline->instants; each <= choice->commits[choice->cut - 1];
         each++)
        if (!instant_is_pending(each) && each != newest_clean &&
            (instant_is_write(each) || instant_is(each, "clean") || instant_is(each, "rollback")))
            out->instants[out->count++] = *each;
    return LOCHAN_OK;
}

/* ---- Running ---- */

static lochan_status remove_strays(const struct choice *choice) {
    const char *const *times = BUFFER_ITEMS(&choice->strays, const char *);
    for (size_t i = 0; i < BUFFER_COUNT(&choice->strays, const char *); i++) {
        TRY(rollback_orphans(&choice->locked, times[i], choice->err));
        TRY(rollback_forget_writer(choice->locked.table->storage, times[i], choice->err));
    }
    return LOCHAN_OK;
}

static lochan_status step_locked(struct choice *choice, const struct table_lock *lock,
                                 size_t threshold) {
    const struct table *table = choice->locked.table;
    struct instant_list chosen;
    TRY(table_check_still_writable(table, choice->err));
    TRY(timeline_list(table->storage, table->layout.timeline_folder, &choice->locked.timeline,
                      choice->err));
    TRY(choose(choice, threshold, choice->is_paced ? PACED_STEP_COMMITS : STEP_COMMITS));
    TRY(list_chosen(choice, &chosen));
    TRY(remove_strays(choice));
    TRY(archive_instants(&choice->locked, lock, chosen, choice->err));
    choice->outcome->instants += chosen.count;
    return LOCHAN_OK;
}

static lochan_status run_steps(const struct table *table, bool is_paced,
                               struct archive_outcome *out, lochan_error *err) {
    size_t threshold = table->settings.archive.max_commits;
    for (bool has_more = true; has_more; threshold = table->settings.archive.min_commits) {
        struct choice choice = {
            .locked.table = table, .is_paced = is_paced, .outcome = out, .err = err};
        struct table_lock *lock;
        TRY(lock_acquire(table, table->settings.lock_wait_ms, &lock, err));
        double start = system_seconds();
        lochan_status status = step_locked(&choice, lock, threshold);
        lock_release(lock);
        double held_ms = (system_seconds() - start) * 1000;
        has_more = choice.has_more;
        choice_release(&choice);
        TRY(status);
        TRY(archive_merge(table, err));
        if (!has_more || !is_paced) continue;
        /* Commits may come as fast as they go, and the other services need their turn. */
        if (out->instants >= STEP_COMMITS) break;
        TRY(context_progress(table->context, "archiving", out->instants, 0, err));
        system_sleep_ms((int64_t)(held_ms * PACED_REST));
    }
    return LOCHAN_OK;
}

static lochan_status foresee(const struct table *table, struct archive_outcome *out,
                             lochan_error *err) {
    struct choice choice = {.locked.table = table, .outcome = out, .err = err};
    struct instant_list chosen;
    lochan_status status;
    TRY_OR_DONE(
        timeline_list(table->storage, table->layout.timeline_folder, &choice.locked.timeline, err));
    TRY_OR_DONE(choose(&choice, table->settings.archive.max_commits, SIZE_MAX));
    TRY_OR_DONE(list_chosen(&choice, &chosen));
    out->instants = chosen.count;
done:
    choice_release(&choice);
    return status;
}

static lochan_status archive(const struct table *table, bool dry_run, bool is_paced,
                             struct archive_outcome *out, lochan_error *err) {
    *out = (struct archive_outcome){0};
    /* Version 6 has an archive of another kind, and is not written to. */
    if (table->layout.version == 6) return LOCHAN_OK;
    TRY(foresee(table, out, err));
    if (dry_run || !out->instants) return LOCHAN_OK;
    out->instants = 0;
    struct storage_hold *hold;
    TRY(archive_hold(table, &hold, err));
    lochan_status status = hold ? run_steps(table, is_paced, out, err) : LOCHAN_OK;
    storage_hold_release(hold);
    return error_wrap(err, status, "archiving");
}

lochan_status archive_run(const struct table *table, bool dry_run, struct archive_outcome *out,
                          lochan_error *err) {
    return archive(table, dry_run, false, out, err);
}

bool archive_is_automatic(const struct table *table) {
    const struct archive_settings *settings = &table->settings.archive;
    return settings->is_automatic && (settings->is_chosen || !table->layout.is_foreign);
}

lochan_status archive_if_due(struct table *table, bool is_paced, lochan_error *err) {
    if (!archive_is_automatic(table)) return LOCHAN_OK;
    size_t commits = 0;
    for (size_t i = 0; i < table->timeline.count; i++)
        commits += instant_is_commit(&table->timeline.instants[i]);
    if (commits <= table->settings.archive.max_commits) return LOCHAN_OK;
    return archive(table, false, is_paced, &(struct archive_outcome){0}, err);
}
