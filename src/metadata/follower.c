/* How the metadata table follows the data table.
 *
 * Each write, compaction, clustering and clean T is a deltacommit T of the metadata table. (L)
 * marks a step under the data table's lock, which is the only lock.
 *
 *   prepared       T.deltacommit.requested and .inflight; one sync; the logs; the data's own sync
 *   completed  (L) the checks, then T_C.deltacommit, and next the data table's commit
 *
 * Invariants, which hold after a kill or a power cut at any point:
 *
 *   1. A partition that hoodie.properties lists has every completed instant of the data table. The
 *      list is read again under the lock, and the logs are made anew if they no longer fit it.
 *   2. T counts only once it has completed on the data table. So it is undone here before it leaves
 *      the data table's timeline, and never compacted while it is pending there (upkeep.c).
 *   3. A file of the metadata table exists only while its instant is on that timeline or archived.
 *   4. A partition is listed after it is built, and only if nothing has completed since the
 *      snapshot that it was built from (build.c). It is unlisted before any of it is removed.
 *   5. A completed T is undone by removing its logs only if nothing was made from them. Otherwise
 *      the partitions are unlisted first, and built again afterwards.
 *
 * A clean has no single owner, so all of its part is done under the lock. */
#include "base/memory.h"
#include "commit/maintenance.h"
#include "metadata/build.h"
#include "metadata/entries.h"
#include "metadata/file_lister.h"
#include "metadata/metadata_table.h"
#include "metadata/store.h"
#include "metadata/upkeep.h"

struct follower {
    struct companion companion;
    struct table *table;
    const struct drafted_entries *drafted; /* for the next commit, or NULL */
    struct entry_batch prepared;
    /* The latest completions, on either timeline, that the prepared logs took into account. */
    char data_horizon[INSTANT_TEXT_BYTES], own_horizon[INSTANT_TEXT_BYTES];
    bool has_begun; /* an instant of the metadata table is this process's to undo */
    bool is_upkeep_due;
};

static struct follower *follower_of(struct companion *self) { return (struct follower *)self; }

static void latest_completion(const struct timeline *timeline, char out[INSTANT_TEXT_BYTES]) {
    const char *latest = store_last_completion(timeline);
    memcpy(out, latest, strlen(latest) + 1);
}

/* Logs that were neither completed nor aborted belong to a plan that another engine has finished.
 */
static lochan_status drop_prepared(struct follower *follower, lochan_error *err) {
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < follower->prepared.count && status == LOCHAN_OK; i++)
        status = store_remove_listed(follower->table, &follower->prepared.parts[i].stats, err);
    entry_batch_release(&follower->prepared);
    return status;
}

/* ---- Committing ---- */

static lochan_status vet(struct companion *self, lochan_error *err) {
    return metadata_check_missing(follower_of(self)->table, err);
}

static lochan_status admit(struct companion *self, const struct locked_table *locked,
                           lochan_error *err) {
    TRY(build_check_no_indexer(&locked->timeline, err));
    return build_if_empty(follower_of(self)->table, locked, err);
}

static lochan_status write_all(struct follower *follower, const struct table *snapshot,
                               const struct table_event *event,
                               const struct drafted_entries *drafted, lochan_error *err) {
    struct entry_batch *batch = &follower->prepared;
    follower->has_begun = true;
    /* Whoever listed a partition had synced these folders first. */
    TRY(storage_note_durable(snapshot->storage, METADATA_TIMELINE_FOLDER, err));
    TRY(store_begin(snapshot, event->time, NULL, err));
    TRY(storage_sync(snapshot->storage, err));
    for (size_t i = 0; i < batch->count; i++)
        TRY(entries_write(snapshot, batch, &batch->parts[i], event, drafted, err));
    return LOCHAN_OK;
}

static lochan_status prepare(struct companion *self, const struct table_event *event,
                             lochan_error *err) {
    struct follower *follower = follower_of(self);
    const struct table *table = follower->table;
    TRY(drop_prepared(follower, err));
    follower->has_begun = false;
    if (event->kind == EVENT_CLEAN || !metadata_is_listed(&table->properties, FILES_PARTITION))
        return LOCHAN_OK;
    struct timeline own;
    lochan_status status = store_list(table, &own, err);
    /* Only the holder of the lock can tell whose an instant of the same time is. */
    bool can_begin = own.count && !timeline_find_write(&own, event->time);
    latest_completion(&own, follower->own_horizon);
    /* A partition that was built again while the drafts were made has other file groups. */
    if (follower->drafted)
        memcpy(follower->own_horizon, follower->drafted->horizon, sizeof follower->own_horizon);
    latest_completion(&table->timeline, follower->data_horizon);
    timeline_release(&own);
    if (status != LOCHAN_OK || !can_begin) return status;
    TRY(entries_open(table, event->time, &follower->prepared, err));
    status = write_all(follower, table, event, follower->drafted, err);
    /* A partition may have been dropped or rebuilt meanwhile. If not, the fault is met again. */
    if (status != LOCHAN_NOT_FOUND && status != LOCHAN_CONFLICT && status != LOCHAN_EXISTS)
        return status;
    return drop_prepared(follower, err);
}

static bool same_names(struct name_list a, struct name_list b) {
    for (size_t i = 0; i < a.count; i++)
        if (!name_list_has(b, a.names[i])) return false;
    return a.count == b.count;
}

static lochan_status is_defined_alike(const struct follower *follower, struct arena *scratch,
                                      bool *alike, lochan_error *err) {
    const struct table *table = follower->table;
    const struct entry_batch *batch = &follower->prepared;
    struct name_list listed;
    struct definitions now;
    TRY(metadata_list(&table->properties, true, scratch, &listed, err));
    TRY(definitions_read(table->storage, &table->properties, scratch, &now, err));
    *alike = same_names(batch->partitions, listed);
    for (size_t i = 0; i < batch->count; i++) {
        const struct index_definition *then = &batch->parts[i].definition;
        *alike &= same_names(then->source_fields, definitions_find(now, then->name).source_fields);
    }
    return LOCHAN_OK;
}

/* Hudi rolls back what it finds pending. A deltacommit that the data table lacks has built a
 * partition. */
static bool is_undisturbed(const struct follower *follower, const struct locked_table *locked,
                           const struct timeline *own, const char *time) {
    const struct instant *ours = timeline_find_write(own, time);
    if (!ours || ours->state != INSTANT_INFLIGHT) return false;
    for (const struct instant *each = own->instants; each < own->instants + own->count; each++)
        if (instant_is_commit(each) && instant_is(each, "deltacommit") &&
            strcmp(each->completion, follower->own_horizon) > 0 &&
            !store_find_source(&locked->timeline, each->time))
            return false;
    return true;
}

static bool needs_latest_snapshot(const struct entry_batch *batch) {
    for (size_t i = 0; i < batch->count; i++)
        if (batch->parts[i].needs_latest_snapshot) return true;
    return false;
}

static lochan_status write_stale_parts(struct entry_batch *batch, const struct table *snapshot,
                                       const struct table_event *event, lochan_error *err) {
    for (struct entry_files *part = batch->parts; part < batch->parts + batch->count; part++) {
        if (!part->needs_latest_snapshot) continue;
        TRY(store_remove_files(snapshot, part->definition.name, event->time, err));
        buffer_clear(&part->stats);
        TRY(entries_write(snapshot, batch, part, event, NULL, err));
    }
    return LOCHAN_OK;
}

static lochan_status write_anew(struct follower *follower, const struct table *snapshot,
                                const struct table_event *event, lochan_error *err) {
    entry_batch_release(&follower->prepared);
    TRY(entries_open(snapshot, event->time, &follower->prepared, err));
    TRY(store_undo(snapshot, event->time, err));
    return write_all(follower, snapshot, event, NULL, err);
}

/* Writes all the logs, or those that a rival has made stale, on the table as it is now. */
static lochan_status write_locked(struct follower *follower, const struct table_event *event,
                                  bool all, lochan_error *err) {
    struct table now = *follower->table;
    now.timeline = (struct timeline){0};
    lochan_status status;
    TRY_OR_DONE(timeline_load(now.storage, now.layout.timeline_folder, &now.timeline, err));
    TRY_OR_DONE(all ? write_anew(follower, &now, event, err)
                    : write_stale_parts(&follower->prepared, &now, event, err));
    status = storage_sync(now.storage, err);
done:
    timeline_release(&now.timeline);
    return status == LOCHAN_NOT_FOUND ? error_wrap(err, LOCHAN_CORRUPT, "committing") : status;
}

static lochan_status publish(struct follower *follower, const struct locked_table *locked,
                             const struct timeline *own, const char *time, lochan_error *err) {
    struct buffer stats = {0};
    for (size_t i = 0; i < follower->prepared.count; i++)
        buffer_append_bytes(&stats, buffer_bytes(&follower->prepared.parts[i].stats));
    /* From here on the logs may count, so that only an abort or a rollback may remove them. */
    for (size_t i = 0; i < follower->prepared.count; i++)
        buffer_clear(&follower->prepared.parts[i].stats);
    lochan_status status = buffer_status(&stats, err);
    if (status == LOCHAN_OK)
        status = store_complete(locked, own, time, "UPSERT_PREPPED", &stats, err);
    buffer_release(&stats);
    return error_wrap(err, status, "committing to the metadata table");
}

/* Their entries say how a group's keys changed, and are merged in the order of requested times. */
static lochan_status refuse_shared_groups(const struct table *table, struct arena *scratch,
                                          lochan_error *err) {
    struct name_list listed;
    TRY(metadata_list(&table->properties, true, scratch, &listed, err));
    for (const char *const *name = listed.names; name < listed.names + listed.count; name++)
        if (strcmp(*name, RECORD_INDEX_PARTITION) == 0 ||
            strncmp(*name, SECONDARY_PREFIX, strlen(SECONDARY_PREFIX)) == 0)
            return error_set(err, LOCHAN_CONFLICT,
                             "a concurrent write changed the same file group, and the metadata "
                             "table's %s cannot follow both",
                             *name);
    return LOCHAN_OK;
}

static lochan_status complete_listed(struct follower *follower, const struct locked_table *locked,
                                     struct timeline *own, const struct table_event *event,
                                     lochan_error *err) {
    const struct table *table = follower->table;
    bool alike;
    char horizon[INSTANT_TEXT_BYTES];
    TRY(store_list(table, own, err));
    /* As in Hudi, deleting the metadata table's folder asks for a new one. */
    if (!timeline_last_commit(own)) return build_suspend(follower->table, err);
    if (event->shares_groups) TRY(refuse_shared_groups(table, &own->arena, err));
    TRY(is_defined_alike(follower, &own->arena, &alike, err));
    latest_completion(&locked->timeline, horizon);
    if (!alike || !is_undisturbed(follower, locked, own, event->time))
        TRY(write_locked(follower, event, true, err));
    else if (needs_latest_snapshot(&follower->prepared) &&
             strcmp(horizon, follower->data_horizon) != 0)
        TRY(write_locked(follower, event, false, err));
    TRY(upkeep_is_due(table, own, 1, &follower->is_upkeep_due, err));
    return publish(follower, locked, own, event->time, err);
}

static lochan_status complete(struct companion *self, const struct locked_table *locked,
                              const struct table_event *event, lochan_error *err) {
    struct follower *follower = follower_of(self);
    struct timeline own = {0};
    lochan_status status = LOCHAN_OK;
    follower->is_upkeep_due = false;
    TRY(build_check_no_indexer(&locked->timeline, err));
    if (follower->table->layout.has_metadata_table)
        status = complete_listed(follower, locked, &own, event, err);
    else if (follower->has_begun)
        status = store_undo(follower->table, event->time, err);
    timeline_release(&own);
    if (!follower->table->layout.has_metadata_table) entry_batch_release(&follower->prepared);
    return status;
}

struct redefinition {
    const struct entry_files *part;
    const struct table_event *event;
};

/* A commit that has come between has no entries for the new columns. The next one starts over. */
static lochan_status redefine(struct table *table, struct locked_table *locked, void *argument,
                              lochan_error *err) {
    const struct redefinition *change = argument;
    struct index_definition definition = change->part->definition;
    char latest[INSTANT_TEXT_BYTES];
    latest_completion(&locked->timeline, latest);
    TRY(table_reread_metadata_lists(table, err));
    if (strcmp(latest, change->event->completion) != 0 ||
        !metadata_is_listed(&table->properties, definition.name))
        return LOCHAN_OK;
    TRY(table_set_property(table, PROPERTY_METADATA_REDEFINED, change->event->time, err));
    if (!properties_get(&table->properties, PROPERTY_DEFINITIONS))
        TRY(table_set_property(table, PROPERTY_DEFINITIONS, DEFINITIONS_PATH, err));
    TRY(table_save(table, err));
    definition.source_fields = change->part->new_source_fields;
    if (!definition.type) definition.type = definition.function = definition.name;
    return definitions_store(table, &table->properties, &definition, err);
}

static lochan_status committed(struct companion *self, const struct table_event *event,
                               lochan_error *err) {
    struct follower *follower = follower_of(self);
    struct entry_batch *batch = &follower->prepared;
    lochan_status status = LOCHAN_OK;
    follower->has_begun = false;
    for (size_t i = 0; i < batch->count && status == LOCHAN_OK; i++)
        if (batch->parts[i].new_source_fields.names)
            status = maintenance_run(follower->table, redefine,
                                     &(struct redefinition){&batch->parts[i], event}, err);
    entry_batch_release(batch);
    return status == LOCHAN_OK && follower->is_upkeep_due ? upkeep_run(follower->table, err)
                                                          : status;
}

/* ---- Undoing ---- */

static lochan_status abort_instant(struct companion *self, const char *time, lochan_error *err) {
    struct follower *follower = follower_of(self);
    bool has_begun = follower->has_begun;
    follower->has_begun = false;
    entry_batch_release(&follower->prepared);
    return has_begun ? store_undo(follower->table, time, err) : LOCHAN_OK;
}

static lochan_status undo(struct companion *self, const struct locked_table *locked,
                          const char *time, const char *rollback, lochan_error *err) {
    (void)self;
    (void)rollback;
    return store_undo(locked->table, time, err);
}

/* Whether nothing has happened to the metadata table since its deltacommit `time` but cleans. */
static bool is_last_change(const struct timeline *own, const struct timeline *data,
                           const char *time) {
    const struct instant *last = timeline_find_write(own, time);
    if (!last || instant_is_pending(last)) return false;
    for (const struct instant *each = own->instants; each < own->instants + own->count; each++) {
        const struct instant *source = store_find_source(data, each->time);
        if (instant_makes_files(each) && !(source && instant_is(source, "clean")) &&
            (instant_is_pending(each) || strcmp(each->completion, last->completion) > 0))
            return false;
    }
    return true;
}

static lochan_status retract(struct companion *self, const struct locked_table *locked,
                             const char *first, bool restoring, lochan_error *err) {
    struct table *table = follower_of(self)->table;
    TRY(table_reread_metadata_lists(table, err));
    if (!table->layout.has_metadata_table) return LOCHAN_OK;
    const char *redefined = properties_get(&table->properties, PROPERTY_METADATA_REDEFINED);
    bool must_rebuild = restoring || (redefined && !strcmp(redefined, first));
    struct timeline own = {0};
    lochan_status status = must_rebuild ? LOCHAN_OK : store_list(table, &own, err);
    if (status == LOCHAN_OK && (must_rebuild || !is_last_change(&own, &locked->timeline, first)))
        status = build_suspend(table, err);
    timeline_release(&own);
    return status;
}

/* A restore that Hudi began may have no instant left to retract. */
static lochan_status restore(struct companion *self, const struct locked_table *locked,
                             const char *savepoint, const char *time, lochan_error *err) {
    (void)time;
    return retract(self, locked, savepoint, true, err);
}

/* ---- The rest ---- */

/* Hudi expects what is only in the metadata table's logs to be on the active timeline. */
static lochan_status limit_archival(struct companion *self, const struct locked_table *locked,
                                    char time[INSTANT_TEXT_BYTES], lochan_error *err) {
    (void)self;
    const struct timeline *data = &locked->timeline;
    if (!locked->table->layout.has_metadata_table) return LOCHAN_OK;
    struct timeline own;
    lochan_status status = store_list(locked->table, &own, err);
    const struct instant *compaction = store_compaction(&own, 0);
    for (size_t i = 0; i < data->count && !*time; i++)
        if (instant_is_commit(&data->instants[i]) &&
            (!compaction || strcmp(data->instants[i].completion, compaction->time) > 0))
            memcpy(time, data->instants[i].time, strlen(data->instants[i].time) + 1);
    timeline_release(&own);
    return status;
}

static void close_follower(struct companion *self) {
    struct follower *follower = follower_of(self);
    lochan_error problem;
    if (drop_prepared(follower, &problem) != LOCHAN_OK)
        context_warn(follower->table->context, "a log stays in the metadata table: %s",
                     problem.message);
    file_lister_detach(follower->table);
    mem_free(follower);
}

static const struct companion_ops follower_ops = {
    .vet = vet,
    .admit = admit,
    .prepare = prepare,
    .complete = complete,
    .committed = committed,
    .abort = abort_instant,
    .retract = retract,
    .undo = undo,
    .restore = restore,
    .limit_archival = limit_archival,
    .close = close_follower,
};

void metadata_offer_drafts(const struct table *table, const struct drafted_entries *drafted) {
    struct companion *follower = companions_find(table, &follower_ops);
    if (follower) follower_of(follower)->drafted = drafted;
}

lochan_status metadata_attach(struct table *table, lochan_error *err) {
    struct follower *follower = mem_alloc(sizeof *follower);
    if (!follower) return error_no_memory(err);
    *follower = (struct follower){.companion.ops = &follower_ops, .table = table};
    companions_attach(table, &follower->companion);
    if (table->operation == OPERATION_READ) return file_lister_attach(table, err);
    if (table->operation == OPERATION_CONFIG) return LOCHAN_OK;
    TRY(build_check_options(table, err));
    TRY(build_check_no_indexer(&table->timeline, err));
    struct entry_batch batch = {0};
    lochan_status status = entries_open(table, "", &batch, err);
    entry_batch_release(&batch);
    return status;
}
