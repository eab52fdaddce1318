/* A build takes its snapshot under the table's lock, writes without it, and under the lock again
 * completes a deltacommit for each partition and lists them. If anything has completed on the data
 * table meanwhile, it starts over and keeps the lock. A write that is pending all the while finds
 * the new list when it commits. */
#include "metadata/build.h"

#include <stdio.h>
#include <stdlib.h>

#include "commit/conflict.h"
#include "commit/maintenance.h"
#include "commit/rollback.h"
#include "commit/transaction.h"
#include "metadata/metadata_table.h"
#include "metadata/stats/columns.h"
#include "metadata/store.h"
#include "metadata/wishes.h"
#include "table/index_change.h"
#include "table/lock.h"

/* How Hudi's instants for a build begin. Three digits follow. */
#define BUILD_TIME_PREFIX "00000000000000"

lochan_status build_check_no_indexer(const struct timeline *timeline, lochan_error *err) {
    for (size_t i = 0; i < timeline->count; i++)
        if (instant_is_pending(&timeline->instants[i]) &&
            instant_is(&timeline->instants[i], "indexing"))
            return error_set(err, LOCHAN_UNSUPPORTED,
                             "lochan cannot write while the indexing %s is pending; let Hudi's "
                             "indexer finish, or drop its partition with `lochan config TABLE "
                             "hoodie.metadata.index.drop=NAME`",
                             timeline->instants[i].time);
    return LOCHAN_OK;
}

lochan_status build_check_options(const struct table *table, lochan_error *err) {
    const struct given_options *given = table->options;
    const char *enabled = given->values[OPTION_METADATA];
    bool is_needed, is_partitioned;
    if (given->values[OPTION_METADATA_DROP])
        return error_set(err, LOCHAN_USAGE, "%s is for the command config",
                         given->names[OPTION_METADATA_DROP]);
    if (!enabled || strcmp(enabled, "false") != 0) return LOCHAN_OK;
    TRY(wishes_index_form(table, &is_needed, &is_partitioned, err));
    if (is_needed)
        return error_set(err, LOCHAN_USAGE, "%s=false disagrees with the index, which needs it",
                         given->names[OPTION_METADATA]);
    if (table->layout.has_metadata_table)
        context_warn(table->context,
                     "the metadata table is kept up to date all the same; %s=false drops it only "
                     "in the command config",
                     given->names[OPTION_METADATA]);
    return LOCHAN_OK;
}

/* ---- The lists ---- */

/* Sets a property to those of `names` that are not in `without`, for table_save to record. */
static lochan_status set_list(struct table *table, const char *key, struct name_list names,
                              struct name_list without, lochan_error *err) {
    struct buffer text = {0};
    for (size_t i = 0; i < names.count; i++)
        if (!name_list_has(without, names.names[i]))
            buffer_printf(&text, "%s%s", text.size ? "," : "", names.names[i]);
    const char *value = text.size ? buffer_text(&text) : NULL;
    lochan_status status = buffer_status(&text, err);
    if (status == LOCHAN_OK) status = table_set_property(table, key, value, err);
    buffer_release(&text);
    return status;
}

static lochan_status take_from_list(struct table *table, const char *key, struct name_list dropped,
                                    lochan_error *err) {
    const char *text = properties_get(&table->properties, key);
    struct name_list names;
    if (!text || !*text) return LOCHAN_OK;
    TRY(layout_split_fields(text, &table->arena, &names, err));
    return set_list(table, key, names, dropped, err);
}

static lochan_status unlist(struct table *table, struct name_list dropped, lochan_error *err) {
    TRY(take_from_list(table, PROPERTY_METADATA_PARTITIONS, dropped, err));
    return take_from_list(table, PROPERTY_METADATA_UNFINISHED, dropped, err);
}

/* Records the shorter lists, which is what protects readers, and then removes the folders. */
static lochan_status remove_unlisted(struct table *table, struct name_list dropped,
                                     lochan_error *err) {
    TRY(table_save(table, err));
    if (name_list_has(dropped, FILES_PARTITION))
        return storage_remove_tree(table->storage, METADATA_FOLDER, err);
    for (size_t i = 0; i < dropped.count; i++)
        TRY(store_remove_partition(table, dropped.names[i], err));
    return LOCHAN_OK;
}

static lochan_status suspend_held(struct table *table, lochan_error *err) {
    struct name_list all;
    TRY(metadata_list(&table->properties, true, &table->arena, &all, err));
    TRY(set_list(table, PROPERTY_METADATA_REBUILD, all, (struct name_list){0}, err));
    TRY(unlist(table, all, err));
    return remove_unlisted(table, all, err);
}

lochan_status build_suspend(struct table *table, lochan_error *err) {
    struct storage_hold *hold;
    TRY(store_hold(table, 0, &hold, err));
    lochan_status status = suspend_held(table, err);
    storage_hold_release(hold);
    return status;
}

/* ---- Building ---- */

struct build {
    struct table *table;
    struct entry_batch batch;
    const char *listed; /* as the properties had it at the snapshot */
    bool is_done;
};

static const char *listed_text(const struct table *table) {
    const char *text = properties_get(&table->properties, PROPERTY_METADATA_PARTITIONS);
    return text ? text : "";
}

/* Readers take a file from before the timeline's start for committed, so once that has moved on a
 * build cannot have one of Hudi's early times. */
static lochan_status choose_time(const struct locked_table *locked, const struct timeline *own,
                                 size_t number, char time[INSTANT_TEXT_BYTES], lochan_error *err) {
    size_t prefix = strlen(BUILD_TIME_PREFIX), next = 0;
    for (size_t i = 0; i < own->count && !strncmp(own->instants[i].time, BUILD_TIME_PREFIX, prefix);
         i++)
        next = strtoul(own->instants[i].time + prefix, NULL, 10) + 1;
    if ((next || !own->count) && next + number < 1000) {
        (void)snprintf(time, INSTANT_TEXT_BYTES, BUILD_TIME_PREFIX "%03zu", next + number);
        return LOCHAN_OK;
    }
    TRY(instant_clock_next(locked->clock, &locked->timeline, time, err));
    return instant_clock_next(locked->clock, own, time, err);
}

static lochan_status begin_instants(struct build *build, const struct locked_table *locked,
                                    struct timeline *own, lochan_error *err) {
    struct entry_batch *batch = &build->batch;
    if (metadata_is_listed(&build->table->properties, FILES_PARTITION))
        TRY(store_sweep(locked, own, err));
    else
        TRY(store_create(build->table, err));
    for (size_t i = 0; i < batch->count; i++) {
        char time[INSTANT_TEXT_BYTES];
        TRY(choose_time(locked, own, i, time, err));
        batch->parts[i].time = arena_strdup(&batch->arena, time);
        if (!batch->parts[i].time) return error_no_memory(err);
        TRY(store_begin(build->table, time, NULL, err));
    }
    return storage_sync(build->table->storage, err);
}

/* The table's timeline and lists are the present ones. */
static lochan_status begin(struct build *build, const struct locked_table *locked,
                           lochan_error *err) {
    entry_batch_release(&build->batch);
    TRY(wishes_find_missing(build->table, &build->batch, err));
    build->listed = listed_text(build->table);
    build->is_done = !build->batch.count;
    if (build->is_done) return LOCHAN_OK;
    struct timeline own = {0};
    lochan_status status = begin_instants(build, locked, &own, err);
    timeline_release(&own);
    return status;
}

/* Leaves the batch with the definitions of the old partitions and the new. */
static lochan_status define_all(const struct table *table, struct entry_batch *batch,
                                size_t **group_counts, lochan_error *err) {
    struct definitions old;
    TRY(definitions_read(table->storage, &table->properties, &batch->arena, &old, err));
    struct index_definition *all = arena_alloc(&batch->arena, batch->partitions.count, sizeof *all);
    *group_counts = arena_alloc(&batch->arena, batch->count, sizeof **group_counts);
    if (!all || !*group_counts) return error_no_memory(err);
    batch->definitions = (struct definitions){all, batch->partitions.count - batch->count};
    for (size_t i = 0; i < batch->definitions.count; i++)
        all[i] = definitions_find(old, batch->partitions.names[i]);
    for (size_t i = 0; i < batch->count; i++) {
        TRY(entries_define(table, batch, &batch->parts[i], &(*group_counts)[i], err));
        all[batch->definitions.count++] = batch->parts[i].definition;
    }
    return LOCHAN_OK;
}

static lochan_status fill(struct build *build, lochan_error *err) {
    struct entry_batch *batch = &build->batch;
    size_t *group_counts;
    TRY(define_all(build->table, batch, &group_counts, err));
    for (size_t i = 0; i < batch->count; i++)
        TRY(entries_build(build->table, batch, &batch->parts[i], group_counts[i], err));
    return storage_sync(build->table->storage, err);
}

static lochan_status publish(struct build *build, const struct locked_table *locked,
                             const struct timeline *own, lochan_error *err) {
    struct table *table = build->table;
    struct entry_batch *batch = &build->batch;
    for (const struct entry_files *part = batch->parts; part < batch->parts + batch->count;
         part++) {
        TRY(store_complete(locked, own, part->time, "BULK_INSERT", &part->stats, err));
        TRY(definitions_store(table, &table->properties, &part->definition, err));
        if (part->definition.type && !properties_get(&table->properties, PROPERTY_DEFINITIONS))
            TRY(table_set_property(table, PROPERTY_DEFINITIONS, DEFINITIONS_PATH, err));
    }
    name_list_sort(batch->partitions);
    TRY(set_list(table, PROPERTY_METADATA_PARTITIONS, batch->partitions, (struct name_list){0},
                 err));
    TRY(table_set_property(table, PROPERTY_METADATA_REBUILD, NULL, err));
    build->is_done = true;
    return table_save(table, err);
}

static lochan_status build_locked(struct build *build, const struct locked_table *locked,
                                  lochan_error *err) {
    struct timeline own = {0};
    lochan_status status;
    TRY_OR_DONE(begin(build, locked, err));
    if (build->is_done) goto done;
    TRY_OR_DONE(fill(build, err));
    TRY_OR_DONE(store_list(build->table, &own, err));
    status = publish(build, locked, &own, err);
done:
    timeline_release(&own);
    return status;
}

static lochan_status take_snapshot(struct table *table, struct locked_table *locked,
                                   lochan_error *err) {
    TRY(conflict_check_restore(&locked->timeline, err));
    TRY(build_check_no_indexer(&locked->timeline, err));
    TRY(maintenance_admit(table, locked, err));
    return table_reload(table, err);
}

static lochan_status start(struct table *table, struct locked_table *locked, void *argument,
                           lochan_error *err) {
    bool is_lost;
    TRY(take_snapshot(table, locked, err));
    TRY(store_is_lost(table, &is_lost, err));
    if (is_lost) TRY(suspend_held(table, err));
    return (timeline_last_commit(&table->timeline) ? begin : build_locked)(argument, locked, err);
}

/* Whether `a` has a completed write or clean that is not completed in `b`, nor archived from it. */
static bool has_more_than(const struct timeline *a, const struct timeline *b) {
    for (const struct instant *each = a->instants; each < a->instants + a->count; each++) {
        if (instant_is_pending(each) || !(instant_is_write(each) || instant_is(each, "clean")))
            continue;
        const struct instant *same = timeline_find(b, each);
        if (same ? instant_is_pending(same) : !timeline_is_committed(b, each->time)) return true;
    }
    return false;
}

static bool is_current(const struct build *build, const struct locked_table *locked,
                       const struct timeline *own) {
    for (size_t i = 0; i < build->batch.count; i++)
        if (!timeline_find_write(own, build->batch.parts[i].time)) return false;
    return !has_more_than(&locked->timeline, &build->table->timeline) &&
           !has_more_than(&build->table->timeline, &locked->timeline) &&
           !timeline_pending_restore(&locked->timeline) &&
           !strcmp(build->listed, listed_text(build->table));
}

struct ending {
    struct build *build;
    lochan_status filled; /* `err` has its message */
};

static lochan_status finish(struct table *table, struct locked_table *locked, void *argument,
                            lochan_error *err) {
    const struct ending *ending = argument;
    struct timeline own = {0};
    lochan_status status;
    TRY_OR_DONE(table_reread_metadata_lists(table, err));
    TRY_OR_DONE(store_list(table, &own, err));
    if (ending->filled == LOCHAN_OK && is_current(ending->build, locked, &own)) {
        status = publish(ending->build, locked, &own, err);
    } else {
        TRY_OR_DONE(take_snapshot(table, locked, err));
        status = build_locked(ending->build, locked, err);
    }
done:
    timeline_release(&own);
    return status;
}

/* What a failed build wrote is not listed, and goes with the next build or compaction. */
static lochan_status build_held(struct table *table, lochan_error *err) {
    struct build build = {.table = table};
    lochan_status status = maintenance_run(table, start, &build, err);
    if (status == LOCHAN_OK && !build.is_done) {
        status = fill(&build, err);
        /* A clean may have taken a file of the snapshot. */
        if (status == LOCHAN_OK || status == LOCHAN_NOT_FOUND || status == LOCHAN_CONFLICT)
            status = maintenance_run(table, finish, &(struct ending){&build, status}, err);
    }
    entry_batch_release(&build.batch);
    return status;
}

static lochan_status lacks_partitions(const struct table *table, bool *lacks, lochan_error *err) {
    struct entry_batch batch = {0};
    lochan_status status = wishes_find_missing(table, &batch, err);
    *lacks = batch.count;
    entry_batch_release(&batch);
    return status;
}

lochan_status metadata_check_missing(const struct table *table, lochan_error *err) {
    struct entry_batch batch = {0};
    size_t *group_counts;
    lochan_status status = wishes_find_missing(table, &batch, err);
    if (status == LOCHAN_OK && batch.count) status = define_all(table, &batch, &group_counts, err);
    entry_batch_release(&batch);
    return status;
}

static lochan_status build_missing(struct table *table, lochan_error *err) {
    if (table->settings.dry_run || !table->exists) return LOCHAN_OK;
    struct storage_hold *hold;
    TRY(store_hold(table, table->settings.lock_wait_ms, &hold, err));
    lochan_status status = build_held(table, err);
    storage_hold_release(hold);
    return status;
}

lochan_status metadata_build_missing(struct table *table, lochan_error *err) {
    bool lacks;
    TRY(lacks_partitions(table, &lacks, err));
    return lacks ? build_missing(table, err) : LOCHAN_OK;
}

void metadata_catch_up(struct table *table) {
    lochan_error problem;
    if (metadata_build_missing(table, &problem) != LOCHAN_OK)
        context_warn(table->context,
                     "the metadata table lacks a partition, which the next write tries to build "
                     "again: %s",
                     problem.message);
}

lochan_status metadata_build_for_index(struct table *table, lochan_error *err) {
    bool is_needed, is_partitioned;
    TRY(wishes_index_form(table, &is_needed, &is_partitioned, err));
    if (!is_needed) return LOCHAN_OK;
    bool is_lost;
    TRY(store_is_lost(table, &is_lost, err));
    /* A build records the index, which the write may yet find to be the wrong one. */
    bool is_due =
        index_is_proven(table) && !metadata_is_listed(&table->properties, RECORD_INDEX_PARTITION);
    return is_lost || is_due ? build_missing(table, err) : LOCHAN_OK;
}

lochan_status build_if_empty(struct table *table, const struct locked_table *locked,
                             lochan_error *err) {
    bool lacks;
    if (timeline_last_commit(&locked->timeline) || timeline_last_commit(&table->timeline))
        return LOCHAN_OK;
    TRY(lacks_partitions(table, &lacks, err));
    if (!lacks) return LOCHAN_OK;
    TRY(table_reread_metadata_lists(table, err));
    struct storage_hold *hold;
    lochan_status status = store_hold(table, 0, &hold, err);
    /* Its holder is about to build the same. */
    if (status != LOCHAN_OK) return status == LOCHAN_CONFLICT ? LOCHAN_OK : status;
    struct build build = {.table = table};
    status = build_locked(&build, locked, err);
    entry_batch_release(&build.batch);
    storage_hold_release(hold);
    return status;
}

/* ---- Dropping ---- */

/* Hudi would build an index again whose definition is left, or go on with its pending instant. */
static lochan_status forget_dropped(const struct locked_table *locked, struct name_list dropped,
                                    lochan_error *err) {
    const struct table *table = locked->table;
    const char *unfinished = properties_get(&table->properties, PROPERTY_METADATA_UNFINISHED);
    for (size_t i = 0; i < dropped.count; i++)
        TRY(definitions_store(table, &table->properties,
                              &(struct index_definition){.name = dropped.names[i]}, err));
    for (size_t i = 0; i < locked->timeline.count && !(unfinished && *unfinished); i++) {
        const struct instant *instant = &locked->timeline.instants[i];
        if (instant_is_pending(instant) && instant_is(instant, "indexing"))
            TRY(rollback_erase_instant(table, instant, err));
    }
    return LOCHAN_OK;
}

struct reconfiguration {
    const struct properties *changes;
    struct name_list dropped;
};

static lochan_status reconfigure(struct table *table, struct locked_table *locked, void *argument,
                                 lochan_error *err) {
    struct reconfiguration *change = argument;
    TRY(table_reread_metadata_lists(table, err));
    TRY(wishes_withdraw(table, change->changes, &table->arena, &change->dropped, err));
    TRY(unlist(table, change->dropped, err));
    TRY(take_from_list(table, PROPERTY_METADATA_REBUILD, change->dropped, err));
    TRY(metadata_check_missing(table, err));
    if (table->settings.dry_run) return LOCHAN_OK;
    if (!change->dropped.count) return table_save(table, err);
    TRY(remove_unlisted(table, change->dropped, err));
    return forget_dropped(locked, change->dropped, err);
}

static bool changes_any(const struct properties *changes, enum option_id first,
                        enum option_id last) {
    for (size_t i = 0; i < properties_count(changes); i++) {
        enum option_id id = option_find(properties_at(changes, i).key);
        if (id >= first && id <= last) return true;
    }
    return false;
}

/* The lock is taken without a clock, which a table whose zone is unknown does not have. */
static lochan_status reconfigure_held(struct table *table, const struct properties *changes,
                                      lochan_error *err) {
    struct locked_table locked = {.table = table};
    struct table_lock *lock = NULL;
    lochan_status status = LOCHAN_OK;
    if (!table->settings.dry_run)
        TRY_OR_DONE(lock_acquire(table, table->settings.lock_wait_ms, &lock, err));
    TRY_OR_DONE(locked_table_relist(&locked, err));
    status = reconfigure(table, &locked, &(struct reconfiguration){changes, {0}}, err);
done:
    lock_release(lock);
    timeline_release(&locked.timeline);
    return status;
}

lochan_status metadata_configure(struct table *table, const struct properties *changes,
                                 lochan_error *err) {
    if (changes_any(changes, OPTION_STATS_COLUMNS, OPTION_STATS_COLUMNS))
        TRY(stats_columns_check(table, err));
    if (!changes_any(changes, OPTION_INDEX, OPTION_INDEX) &&
        !changes_any(changes, OPTION_METADATA, OPTION_METADATA_DROP))
        return table->settings.dry_run ? LOCHAN_OK : commit_save_table(table, err);
    struct storage_hold *hold = NULL;
    if (!table->settings.dry_run) TRY(store_hold(table, table->settings.lock_wait_ms, &hold, err));
    lochan_status status = reconfigure_held(table, changes, err);
    storage_hold_release(hold);
    TRY(status);
    return error_wrap(err, metadata_build_missing(table, err),
                      "the settings are stored, and the next write will try again");
}
