/* A compaction is planned and completed under the table's lock, and runs without it. It takes every
 * file group that has a log, since both tables archive up to the latest compaction. Archival and
 * cleaning follow it, as nothing can go between two compactions. */
#include "metadata/upkeep.h"

#include "commit/archive.h"
#include "commit/compaction_plan.h"
#include "commit/maintenance.h"
#include "commit/obsolete.h"
#include "metadata/entries.h"
#include "metadata/shard_file.h"
#include "metadata/store.h"
#include "table/options.h"

enum {
    ACTIVE_INSTANTS = 20, /* the least that archival leaves */
    MAX_VERSIONS = 4,     /* of a file group, should a pending instant hold archival up */
};

lochan_status upkeep_is_due(const struct table *table, const struct timeline *own, size_t coming,
                            bool *due, lochan_error *err) {
    struct arena scratch = {0};
    const char *limit;
    lochan_status status = option_value(table->options, &table->properties,
                                        OPTION_METADATA_COMPACT_COMMITS, &scratch, &limit, err);
    const struct instant *last = store_compaction(own, 0);
    for (const struct instant *each = own->instants; each < own->instants + own->count; each++)
        coming += instant_is_commit(each) && instant_is(each, "deltacommit") &&
                  (!last || strcmp(each->completion, last->time) > 0);
    *due = status == LOCHAN_OK &&
           (int64_t)coming >= option_number(OPTION_METADATA_COMPACT_COMMITS, limit);
    arena_release(&scratch);
    return status;
}

/* ---- Compaction ---- */

struct compaction {
    const struct table *table;
    char time[INSTANT_TEXT_BYTES]; /* empty if there is none */
    struct entry_batch batch;
    struct buffer readers; /* struct metadata_reader *, which own the slices' text */
    struct buffer slices;  /* struct file_slice */
    struct buffer stats;   /* struct write_stat, one for each slice */
    struct buffer arenas;  /* struct arena, likewise */
    bool has_files;        /* all are written and durable */
    bool is_completed;
};

static void compaction_release(struct compaction *compaction) {
    for (size_t i = 0; i < BUFFER_COUNT(&compaction->readers, struct metadata_reader *); i++)
        metadata_reader_close(BUFFER_ITEMS(&compaction->readers, struct metadata_reader *)[i]);
    for (size_t i = 0; i < BUFFER_COUNT(&compaction->arenas, struct arena); i++)
        arena_release(&BUFFER_ITEMS(&compaction->arenas, struct arena)[i]);
    buffer_release(&compaction->readers);
    buffer_release(&compaction->slices);
    buffer_release(&compaction->stats);
    buffer_release(&compaction->arenas);
    entry_batch_release(&compaction->batch);
}

static bool has_unsettled_commit(const struct timeline *own, const struct timeline *data) {
    for (size_t i = 0; i < own->count; i++) {
        const struct instant *source = store_find_source(data, own->instants[i].time);
        if (source && instant_is_pending(source) && instant_is_commit(&own->instants[i]))
            return true;
    }
    return false;
}

static lochan_status add_slices(struct compaction *compaction, const struct locked_table *locked,
                                const struct index_definition *definition, const char *time,
                                lochan_error *err) {
    struct metadata_read_options options = {.partition = definition->name,
                                            .sharding = metadata_sharding_of(definition),
                                            .snapshot = &locked->timeline,
                                            .completed_before = time};
    buffer_fill(&compaction->readers, 0, sizeof(struct metadata_reader *));
    TRY(buffer_status(&compaction->readers, err));
    struct metadata_reader **reader = BUFFER_ITEMS(&compaction->readers, struct metadata_reader *) +
                                      BUFFER_COUNT(&compaction->readers, struct metadata_reader *) -
                                      1;
    TRY(metadata_reader_open(compaction->table, &options, reader, err));
    struct slice_list slices = metadata_reader_slices(*reader);
    for (size_t i = 0; i < slices.count; i++)
        if (slices.files[i].log_count)
            buffer_append(&compaction->slices, &slices.files[i], sizeof *slices.files);
    return buffer_status(&compaction->slices, err);
}

static lochan_status plan_on(struct compaction *compaction, const struct locked_table *locked,
                             const struct timeline *own, lochan_error *err) {
    char time[INSTANT_TEXT_BYTES];
    bool due;
    TRY(upkeep_is_due(compaction->table, own, 0, &due, err));
    if (!due || has_unsettled_commit(own, &locked->timeline)) return LOCHAN_OK;
    TRY(instant_clock_next(locked->clock, &locked->timeline, time, err));
    TRY(instant_clock_next(locked->clock, own, time, err));
    TRY(entries_open(compaction->table, time, &compaction->batch, err));
    for (size_t i = 0; i < compaction->batch.count; i++)
        TRY(add_slices(compaction, locked, &compaction->batch.parts[i].definition, time, err));
    if (!compaction->slices.size) return LOCHAN_OK;
    json_t *record = compaction_plan_record(BUFFER_ITEMS(&compaction->slices, struct file_slice),
                                            BUFFER_COUNT(&compaction->slices, struct file_slice));
    if (!record) return error_no_memory(err);
    memcpy(compaction->time, time, sizeof time);
    return store_begin(compaction->table, time, record, err);
}

static lochan_status plan(struct table *table, struct locked_table *locked, void *argument,
                          lochan_error *err) {
    TRY(table_reread_metadata_lists(table, err));
    if (!table->layout.has_metadata_table || timeline_pending_restore(&locked->timeline))
        return LOCHAN_OK;
    struct timeline own = {0};
    lochan_status status = store_sweep(locked, &own, err);
    if (status == LOCHAN_OK) status = plan_on(argument, locked, &own, err);
    timeline_release(&own);
    return status;
}

static lochan_status compact_slice(void *argument, size_t index, lochan_error *err) {
    struct compaction *compaction = argument;
    return metadata_compact_shard(
        compaction->table, &BUFFER_ITEMS(&compaction->slices, struct file_slice)[index],
        compaction->time, &BUFFER_ITEMS(&compaction->arenas, struct arena)[index],
        &BUFFER_ITEMS(&compaction->stats, struct write_stat)[index], err);
}

static lochan_status write_files(struct compaction *compaction, lochan_error *err) {
    size_t count = BUFFER_COUNT(&compaction->slices, struct file_slice);
    buffer_fill(&compaction->stats, 0, count * sizeof(struct write_stat));
    buffer_fill(&compaction->arenas, 0, count * sizeof(struct arena));
    TRY(buffer_status(&compaction->stats, err));
    TRY(buffer_status(&compaction->arenas, err));
    TRY(pool_run(compaction->table->context->pool, count, compact_slice, compaction, err));
    TRY(storage_sync(compaction->table->storage, err));
    compaction->has_files = true;
    return LOCHAN_OK;
}

/* Hudi finishes a pending compaction that it finds, and then its files are the ones that count. */
static lochan_status finish(struct table *table, struct locked_table *locked, void *argument,
                            lochan_error *err) {
    struct compaction *compaction = argument;
    struct timeline own;
    lochan_status status;
    TRY_OR_DONE(store_list(table, &own, err));
    const struct instant *now = timeline_find_write(&own, compaction->time);
    if (now && now->state == INSTANT_INFLIGHT && compaction->has_files) {
        status = store_complete(locked, &own, compaction->time, "COMPACT", &compaction->stats, err);
        compaction->is_completed = status == LOCHAN_OK;
    } else if (now && instant_is_pending(now)) {
        status = store_erase(table, now, err);
    } else {
        TRY_OR_DONE(now ? store_remove_listed(table, &compaction->stats, err)
                        : store_remove_files(table, NULL, compaction->time, err));
        status = storage_sync(table->storage, err);
    }
done:
    timeline_release(&own);
    return status;
}

static lochan_status compact(struct table *table, bool *is_completed, lochan_error *err) {
    struct compaction compaction = {.table = table};
    lochan_status status = maintenance_run(table, plan, &compaction, err);
    if (*compaction.time) {
        if (status == LOCHAN_OK) status = write_files(&compaction, err);
        lochan_status finished =
            maintenance_run(table, finish, &compaction, status == LOCHAN_OK ? err : NULL);
        if (status == LOCHAN_OK) status = finished;
    }
    *is_completed = compaction.is_completed;
    compaction_release(&compaction);
    return error_wrap(err, status, "compacting the metadata table");
}

/* ---- Archival ---- */

/* An instant of the data table that is pending will get a deltacommit of its time, which must not
 * move the timeline's start back. */
static const char *first_pending(const struct timeline *own, const struct timeline *data) {
    const char *first = NULL;
    for (size_t i = data->count; i--;)
        if (instant_is_pending(&data->instants[i]) &&
            (instant_makes_files(&data->instants[i]) || instant_is(&data->instants[i], "clean")))
            first = data->instants[i].time;
    for (size_t i = 0; i < own->count; i++)
        if (instant_is_pending(&own->instants[i]) && instant_makes_files(&own->instants[i]) &&
            (!first || strcmp(own->instants[i].time, first) < 0))
            return own->instants[i].time;
    return first;
}

/* Hudi reads a log only while its instant is active. So those of the current slices stay, and for
 * readers that are under way those of the slices before. */
static size_t count_archivable(const struct timeline *own, const struct timeline *data) {
    const struct instant *before_last = store_compaction(own, 1);
    const char *pending = first_pending(own, data);
    size_t count = 0;
    for (size_t i = 0; before_last && i + ACTIVE_INSTANTS <= own->count; i++) {
        const struct instant *each = &own->instants[i];
        if (!instant_makes_files(each)) continue;
        if (pending && strcmp(each->time, pending) >= 0) break;
        count = i; /* this commit can be the first that stays */
        if (strcmp(each->completion, before_last->time) > 0) break;
    }
    return count;
}

static lochan_status archive_locked(const struct table *table, struct locked_table *store,
                                    const struct table_lock *lock, struct timeline *data,
                                    lochan_error *err) {
    const struct timeline *own = &store->timeline;
    TRY(timeline_list(table->storage, table->layout.timeline_folder, data, err));
    TRY(locked_table_relist(store, err));
    size_t count = count_archivable(own, data);
    struct instant_list chosen = {arena_alloc(&data->arena, count, sizeof *chosen.instants), 0};
    if (!chosen.instants) return error_no_memory(err);
    for (const struct instant *each = own->instants; each < own->instants + count; each++)
        if (!instant_is_pending(each) &&
            (instant_is_write(each) || instant_is(each, "clean") || instant_is(each, "rollback")))
            chosen.instants[chosen.count++] = *each;
    return archive_instants(store, lock, chosen, err);
}

static lochan_status archive(const struct table *table, lochan_error *err) {
    struct table store = store_as_table(table);
    struct locked_table locked = {.table = &store};
    struct timeline data = {0};
    struct storage_hold *hold = NULL;
    struct table_lock *lock;
    lochan_status status;
    TRY_OR_DONE(archive_hold(&store, &hold, err));
    if (!hold) goto done;
    TRY_OR_DONE(lock_acquire(table, table->settings.lock_wait_ms, &lock, err));
    status = archive_locked(table, &locked, lock, &data, err);
    lock_release(lock);
    if (status == LOCHAN_OK) status = archive_merge(&store, err);
done:
    storage_hold_release(hold);
    timeline_release(&data);
    timeline_release(&locked.timeline);
    return error_wrap(err, status, "archiving the metadata table");
}

/* ---- Cleaning ---- */

/* The oldest compaction whose slices stay, or NULL if all do. Hudi restores the metadata table to
 * any savepoint after its first active compaction, and takes those slices to be there. */
static const struct instant *oldest_kept(const struct timeline *own, const struct timeline *data) {
    size_t most = MAX_VERSIONS, age = 1;
    for (size_t i = 0; i < data->count; i++)
        if (instant_is(&data->instants[i], "savepoint")) most = SIZE_MAX;
    while (age + 1 < most && store_compaction(own, age + 1)) age++;
    return store_compaction(own, age);
}

static lochan_status find_obsolete(const struct table *table, struct table *store,
                                   struct obsolete_list *files, lochan_error *err) {
    struct timeline data;
    lochan_status status = timeline_list(table->storage, table->layout.timeline_folder, &data, err);
    const struct instant *kept = oldest_kept(&store->timeline, &data);
    timeline_release(&data);
    if (status != LOCHAN_OK || !kept) return status;
    struct name_list folders;
    TRY(metadata_list(&table->properties, false, &files->arena, &folders, err));
    for (size_t i = 0; i < folders.count; i++) {
        folders.names[i] = storage_join(&files->arena, METADATA_FOLDER, folders.names[i]);
        if (!folders.names[i]) return error_no_memory(err);
    }
    return obsolete_find(store, (struct obsolete_rule){.horizon = kept->completion}, folders, files,
                         err);
}

/* Nothing lists the metadata table's files, so no instant records that they are gone. */
static lochan_status clean(const struct table *table, lochan_error *err) {
    struct table store = store_as_table(table);
    struct obsolete_list files = {0};
    lochan_status status;
    TRY_OR_DONE(timeline_load(table->storage, METADATA_TIMELINE_FOLDER, &store.timeline, err));
    TRY_OR_DONE(find_obsolete(table, &store, &files, err));
    if (obsolete_count(&files))
        status =
            obsolete_delete(table->storage, obsolete_at(&files, 0), obsolete_count(&files), err);
done:
    obsolete_release(&files);
    timeline_release(&store.timeline);
    return error_wrap(err, status, "cleaning the metadata table");
}

lochan_status upkeep_run(struct table *table, lochan_error *err) {
    struct storage_hold *hold = NULL;
    bool compacted = false;
    lochan_status status = store_hold(table, 0, &hold, err);
    if (status != LOCHAN_OK) return status == LOCHAN_CONFLICT ? LOCHAN_OK : status;
    status = compact(table, &compacted, err);
    if (compacted) status = archive(table, err);
    if (compacted && status == LOCHAN_OK) status = clean(table, err);
    storage_hold_release(hold);
    return status;
}
