/* Archival, in Hudi's order. Each step is durable before the next begins.
 *
 *   1. A Parquet file with the instants. No reader looks at it yet.
 *   2. The next manifest, then the version file. The instants are now both archived and active.
 *   3. Their requested and inflight files are removed. Were a completed file to go first, its
 *      commit would look like a failed write.
 *   4. Their completed files are removed, oldest first. Readers take what is before the first write
 *      for committed, and would take a commit that is missing after it for uncommitted.
 *
 * The next archiver finishes what a dead one left, without archiving any instant twice. */
#include "commit/archive.h"

#include <stdlib.h>

#include "commit/archive_file.h"
#include "commit/markers.h"

#define ARCHIVER_GUARD ".hoodie/.locks/lochan-archiver"

enum {
    MANIFESTS_KEPT = 3,
    MERGE_FILES = 10,
    TOP_LEVEL = 9,
    /* A file of this size is merged no further, which bounds the delay to the write that merges. */
    FULL_FILE_BYTES = 32 << 20,
};

/* One change to the history. */
struct change {
    const struct table *table;
    struct arena arena;
    struct manifest manifest; /* the live one */
    struct archive_file *file;
    lochan_error *err;
};

static lochan_status change_load(struct change *change) {
    return manifest_load(change->table->storage, change->table->layout.timeline_folder,
                         &change->arena, &change->manifest, change->err);
}

static void change_release(struct change *change) {
    archive_file_close(change->file);
    arena_release(&change->arena);
}

lochan_status archive_hold(const struct table *table, struct storage_hold **out,
                           lochan_error *err) {
    lochan_status status = lock_hold_guard(table->storage, ARCHIVER_GUARD, out, err);
    return status == LOCHAN_CONFLICT ? LOCHAN_OK : status;
}

/* Publishes the next manifest: with `added`, and without the files that are marked `gone`. */
static lochan_status publish(struct change *change, const struct table_lock *lock,
                             const struct history_file *added, const bool *gone) {
    const struct manifest *live = &change->manifest;
    struct manifest next = {live->folder, live->version + 1,
                            arena_alloc(&change->arena, live->count + 1, sizeof *added), 0};
    if (!next.files) return error_no_memory(change->err);
    for (size_t i = 0; i < live->count; i++)
        if (!gone || !gone[i]) next.files[next.count++] = live->files[i];
    next.files[next.count++] = *added;
    TRY(lock_check(lock, change->err));
    return manifest_publish(change->table->storage, &next, change->err);
}

/* ---- Removing what no recent manifest names ---- */

static lochan_status note_kept_files(struct change *change, struct name_set *kept) {
    struct manifest manifest = change->manifest;
    for (int age = 0; age < MANIFESTS_KEPT && manifest.version; age++, manifest.version--) {
        lochan_status status =
            age ? manifest_read(change->table->storage, &change->arena, &manifest, change->err)
                : LOCHAN_OK;
        if (status == LOCHAN_NOT_FOUND || status == LOCHAN_CORRUPT) continue;
        TRY(status);
        uint32_t number;
        for (size_t i = 0; i < manifest.count; i++)
            TRY(name_set_add(kept, bytes_of(manifest.files[i].name), &number, change->err));
    }
    return LOCHAN_OK;
}

static bool is_stale(const char *name, uint32_t live_version, const struct name_set *kept) {
    uint32_t version = manifest_parse_name(name);
    if (version) return version + MANIFESTS_KEPT <= live_version;
    if (history_file_parse_name(name, &(struct history_file){0}))
        return name_set_find(kept, bytes_of(name)) == NAME_ABSENT;
    return storage_is_temporary_name(name);
}

/* This comes before an archival and not after it, so that Hudi's readers, which do not look again,
 * have until the next one to finish with a manifest. */
static lochan_status sweep(struct change *change) {
    struct storage *storage = change->table->storage;
    const struct manifest *live = &change->manifest;
    struct name_set kept = {0};
    struct storage_listing listing;
    lochan_status status;
    TRY_OR_DONE(note_kept_files(change, &kept));
    TRY_OR_DONE(storage_list_names(storage, live->folder, &change->arena, &listing, change->err));
    for (size_t i = 0; i < listing.count; i++) {
        if (!is_stale(listing.entries[i].name, live->version, &kept)) continue;
        const char *path = storage_join(&change->arena, live->folder, listing.entries[i].name);
        TRY_OR_DONE(path ? storage_discard(storage, path, change->err)
                         : error_no_memory(change->err));
    }
done:
    name_set_release(&kept);
    return status;
}

/* ---- Archiving ---- */

/* An instant with the paths of its files, which its name does not tell: a compaction completes as a
 * commit. */
struct departure {
    const struct instant *instant;
    const char *requested, *inflight; /* either may be NULL */
    bool is_archived;                 /* by an archiver that did not finish */
};

struct move {
    struct change change;
    const struct timeline *timeline;
    struct departure *departures;
    size_t count;
    struct buffer completed; /* const char *: paths, oldest first. A clean can have several */
};

static lochan_status find_files(struct move *move, struct instant_list list) {
    struct change *change = &move->change;
    struct storage_listing listing;
    const char *folder = move->timeline->folder;
    TRY(storage_list_names(change->table->storage, folder, &change->arena, &listing, change->err));
    for (size_t i = 0; i < listing.count; i++) {
        const char *path = storage_join(&change->arena, folder, listing.entries[i].name);
        if (!path) return error_no_memory(change->err);
        struct instant file;
        if (!instant_parse_name((char *)listing.entries[i].name, &file)) continue;
        const struct instant *found =
            bsearch(&file, list.instants, list.count, sizeof file, instant_compare);
        if (!found) continue;
        struct departure *departure = &move->departures[found - list.instants];
        if (file.state == INSTANT_REQUESTED) departure->requested = path;
        if (file.state == INSTANT_INFLIGHT) departure->inflight = path;
        if (file.state == INSTANT_COMPLETED)
            buffer_append(&move->completed, (const void *)&path, sizeof path);
    }
    return buffer_status(&move->completed, change->err);
}

/* The plan is the requested file, but for a rollback's. A replacecommit's inflight file takes its
 * place. */
static lochan_status add_row(struct move *move, const struct departure *departure,
                             struct arena *scratch) {
    struct storage *storage = move->change.table->storage;
    lochan_error *err = move->change.err;
    const struct instant *instant = departure->instant;
    const char *path = instant_path(scratch, move->timeline->folder, instant, INSTANT_COMPLETED);
    if (!path) return error_no_memory(err);
    struct bytes metadata, plan = {0};
    TRY(storage_read_all(storage, path, scratch, &metadata, err));
    if (departure->inflight && instant_is(instant, "replacecommit"))
        TRY(storage_read_all(storage, departure->inflight, scratch, &plan, err));
    if (departure->requested && !plan.size && !instant_is(instant, "rollback"))
        TRY(storage_read_all(storage, departure->requested, scratch, &plan, err));
    return archive_file_add(move->change.file, instant, metadata, plan, err);
}

static lochan_status write_history(struct move *move, const struct table_lock *lock) {
    struct change *change = &move->change;
    const char *first = NULL, *last = NULL;
    for (struct departure *each = move->departures; each < move->departures + move->count; each++) {
        TRY(history_holds(change->table->storage, move->timeline, each->instant, &each->is_archived,
                          change->err));
        if (each->is_archived) continue;
        last = each->instant->time;
        if (!first) first = last;
    }
    /* The manifest that holds them may be the unsynced work of an archiver that was killed. */
    if (!first) return manifest_publish(change->table->storage, &change->manifest, change->err);
    TRY(archive_file_create(change->table, &change->manifest, first, last, 0, &change->file,
                            change->err));
    for (size_t i = 0; i < move->count; i++) {
        if (move->departures[i].is_archived) continue;
        struct arena scratch = {0};
        lochan_status status = add_row(move, &move->departures[i], &scratch);
        arena_release(&scratch);
        TRY(status);
    }
    struct history_file entry;
    TRY(archive_file_finish(change->file, &entry, change->err));
    return publish(change, lock, &entry, NULL);
}

/* A disk need not keep two removals in order unless a sync lies between them. */
static lochan_status remove_files(const struct move *move) {
    struct storage *storage = move->change.table->storage;
    lochan_error *err = move->change.err;
    for (size_t i = 0; i < move->count; i++) {
        const struct departure *departure = &move->departures[i];
        if (instant_is_write(departure->instant))
            TRY(markers_remove(storage, departure->instant->time, err));
        if (departure->requested) TRY(storage_remove(storage, departure->requested, err));
        if (departure->inflight) TRY(storage_remove(storage, departure->inflight, err));
    }
    const char *const *paths = BUFFER_ITEMS(&move->completed, const char *);
    for (size_t i = 0; i < BUFFER_COUNT(&move->completed, const char *); i++) {
        TRY(storage_sync(storage, err));
        TRY(storage_remove(storage, paths[i], err));
    }
    return storage_sync(storage, err);
}

static lochan_status carry_out(struct move *move, const struct table_lock *lock,
                               struct instant_list list) {
    move->departures = arena_alloc(&move->change.arena, list.count, sizeof *move->departures);
    if (!move->departures) return error_no_memory(move->change.err);
    for (size_t i = 0; i < list.count; i++) move->departures[i].instant = &list.instants[i];
    TRY(find_files(move, list));
    TRY(change_load(&move->change));
    TRY(sweep(&move->change));
    TRY(write_history(move, lock));
    return remove_files(move);
}

lochan_status archive_instants(const struct locked_table *locked, const struct table_lock *lock,
                               struct instant_list instants, lochan_error *err) {
    if (!instants.count) return LOCHAN_OK;
    struct move move = {.change = {.table = locked->table, .err = err},
                        .timeline = &locked->timeline,
                        .count = instants.count};
    lochan_status status = carry_out(&move, lock, instants);
    buffer_release(&move.completed);
    change_release(&move.change);
    return status;
}

/* ---- Merging ---- */

struct merge {
    struct change change;
    struct table_lock *lock;
    bool *inputs; /* for each of the manifest's files; NULL if there is nothing to merge */
    const char *first, *last;
    unsigned level;
};

/* The oldest files of the lowest level that has enough. */
static lochan_status choose_inputs(struct merge *merge) {
    const struct manifest *manifest = &merge->change.manifest;
    for (merge->level = 0; merge->level < TOP_LEVEL; merge->level++) {
        bool *inputs = arena_alloc(&merge->change.arena, manifest->count, sizeof *inputs);
        if (!inputs) return error_no_memory(merge->change.err);
        size_t count = 0;
        for (size_t i = 0; i < manifest->count && count < MERGE_FILES; i++) {
            const struct history_file *file = &manifest->files[i];
            if (file->level != merge->level || file->size_bytes >= FULL_FILE_BYTES) continue;
            if (!count++ || strcmp(file->first, merge->first) < 0) merge->first = file->first;
            merge->last = file->last;
            inputs[i] = true;
        }
        if (count < MERGE_FILES) continue;
        merge->inputs = inputs;
        break;
    }
    return LOCHAN_OK;
}

/* Takes the lock, and says whether Hudi has left the history alone since the manifest was read. */
static lochan_status lock_unchanged(struct merge *merge, bool *is_unchanged) {
    struct change *change = &merge->change;
    const struct table *table = change->table;
    struct manifest now;
    TRY(lock_acquire(table, table->settings.lock_wait_ms, &merge->lock, change->err));
    TRY(manifest_load(table->storage, table->layout.timeline_folder, &change->arena, &now,
                      change->err));
    *is_unchanged = now.version == change->manifest.version;
    return LOCHAN_OK;
}

/* Hudi removes any file that no manifest names, and may do so without writing a manifest. */
static lochan_status check_still_there(struct change *change, const struct history_file *entry) {
    const char *path = storage_join(&change->arena, change->manifest.folder, entry->name);
    if (!path) return error_no_memory(change->err);
    struct storage_entry found;
    TRY(storage_stat(change->table->storage, path, &found, change->err));
    return found.size == entry->size_bytes
               ? LOCHAN_OK
               : error_set(change->err, LOCHAN_CONFLICT, "another writer has replaced %s", path);
}

static lochan_status merge_once(struct merge *merge, bool *merged) {
    struct change *change = &merge->change;
    *merged = false;
    TRY(change_load(change));
    TRY(choose_inputs(merge));
    bool is_wanted = merge->inputs;
    if (is_wanted) TRY(lock_unchanged(merge, &is_wanted));
    if (!is_wanted) return LOCHAN_OK;
    TRY(archive_file_create(change->table, &change->manifest, merge->first, merge->last,
                            merge->level + 1, &change->file, change->err));
    lock_release(merge->lock);
    merge->lock = NULL;

    for (size_t i = 0; i < change->manifest.count; i++)
        if (merge->inputs[i])
            TRY(archive_file_add_all(change->file, &change->manifest.files[i], change->err));
    struct history_file entry;
    TRY(archive_file_finish(change->file, &entry, change->err));

    TRY(lock_unchanged(merge, merged));
    if (!*merged) return LOCHAN_OK;
    TRY(check_still_there(change, &entry));
    return publish(change, merge->lock, &entry, merge->inputs);
}

lochan_status archive_merge(const struct table *table, lochan_error *err) {
    for (bool merged = true; merged;) {
        struct merge merge = {.change = {.table = table, .err = err}};
        lochan_status status = merge_once(&merge, &merged);
        lock_release(merge.lock);
        change_release(&merge.change);
        TRY(error_wrap(err, status, "merging the history's files"));
    }
    return LOCHAN_OK;
}
