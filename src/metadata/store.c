#include "metadata/store.h"

#include "base/system.h"
#include "commit/maintenance.h"
#include "commit/rollback.h"
#include "metadata/definitions.h"
#include "metadata/record.h"
#include "table/file_view.h"
#include "table/heartbeat.h"
#include "table/layout.h"
#include "table/lock.h"
#include "table/partition.h"
#include "table/properties_file.h"

#define GUARD ".hoodie/.locks/lochan-metadata"
#define PROPERTIES_FILE METADATA_FOLDER "/.hoodie/hoodie.properties"

enum { PAUSE_MS = 10 };

struct table store_as_table(const struct table *table) {
    return (struct table){
        .context = table->context,
        .storage = table->storage,
        .exists = true,
        .operation = table->operation,
        .options = table->options,
        .settings = table->settings,
        .layout = {.table_type = TABLE_MERGE_ON_READ,
                   .version = table->layout.version,
                   .timeline_folder = METADATA_TIMELINE_FOLDER,
                   .timeline_zone = table->layout.timeline_zone,
                   .is_metadata_table = true},
    };
}

lochan_status store_hold(const struct table *table, int64_t wait_ms, struct storage_hold **out,
                         lochan_error *err) {
    double deadline = system_seconds() + (double)wait_ms / 1000;
    for (;;) {
        lochan_status status = lock_hold_guard(table->storage, GUARD, out, err);
        if (status != LOCHAN_CONFLICT) return status;
        if (system_seconds() >= deadline)
            return error_set(err, LOCHAN_CONFLICT,
                             "another process is building or compacting the metadata table");
        TRY(context_progress(table->context, "waiting for the metadata table", 0, 0, err));
        system_sleep_ms(PAUSE_MS);
    }
}

/* ---- Folders ---- */

lochan_status store_is_lost(const struct table *table, bool *out, lochan_error *err) {
    *out = false;
    if (!table->layout.has_metadata_table) return LOCHAN_OK;
    lochan_status status =
        storage_stat(table->storage, PROPERTIES_FILE, &(struct storage_entry){0}, err);
    *out = status == LOCHAN_NOT_FOUND;
    return *out ? LOCHAN_OK : status;
}

static lochan_status make_properties(const struct table *table, struct arena *arena,
                                     struct properties *out, lochan_error *err) {
    const char *version = table->layout.version == 9 ? "9" : "8";
    const char *name = arena_printf(arena, "%s_metadata", table->layout.name);
    if (!name) return error_no_memory(err);
    const struct property entries[] = {
        {"hoodie.table.name", name},
        {"hoodie.table.type", "MERGE_ON_READ"},
        {"hoodie.table.version", version},
        {"hoodie.table.initial.version", version},
        {"hoodie.table.base.file.format", "HFILE"},
        {"hoodie.populate.meta.fields", "false"},
        {"hoodie.table.recordkey.fields", "key"},
        {"hoodie.table.keygenerator.type", "HOODIE_TABLE_METADATA"},
        {"hoodie.record.merge.mode", "CUSTOM"},
        {"hoodie.record.merge.strategy.id", "00000000-0000-0000-0000-000000000000"},
        {"hoodie.compaction.payload.class", "org.apache.hudi.metadata.HoodieMetadataPayload"},
        {"hoodie.datasource.write.drop.partition.columns", "false"},
        {"hoodie.timeline.layout.version", "2"},
        {"hoodie.timeline.path", "timeline"},
        {"hoodie.timeline.history.path", "history"},
        {"hoodie.archivelog.folder", "history"},
        {"hoodie.table.timeline.timezone",
         option_stored(&table->properties, OPTION_TIMELINE_CLOCK)},
    };
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        TRY(properties_set(out, entries[i].key, entries[i].value, err));
    const char *checksum = arena_printf(arena, "%lu", (unsigned long)properties_checksum(out));
    return checksum ? properties_set(out, "hoodie.table.checksum", checksum, err)
                    : error_no_memory(err);
}

lochan_status store_create(const struct table *table, lochan_error *err) {
    struct arena scratch = {0};
    struct properties properties = {0};
    struct buffer text = {0};
    lochan_status status;
    TRY_OR_DONE(make_properties(table, &scratch, &properties, err));
    properties_format(&properties, &text);
    TRY_OR_DONE(buffer_status(&text, err));
    TRY_OR_DONE(storage_remove_tree(table->storage, METADATA_FOLDER, err));
    TRY_OR_DONE(storage_make_folder(table->storage, METADATA_TIMELINE_FOLDER "/history", err));
    status = storage_put(table->storage, PROPERTIES_FILE, buffer_bytes(&text),
                         STORAGE_PUBLISH_LAZILY, err);
done:
    buffer_release(&text);
    properties_release(&properties);
    arena_release(&scratch);
    return status;
}

lochan_status store_remove_partition(const struct table *table, const char *partition,
                                     lochan_error *err) {
    struct arena scratch = {0};
    /* The name may come from the table's properties, and no other folder is a partition's. */
    if (!*partition || *partition == '.' || strchr(partition, '/')) return LOCHAN_OK;
    const char *folder = storage_join(&scratch, METADATA_FOLDER, partition);
    lochan_status status =
        folder ? storage_remove_tree(table->storage, folder, err) : error_no_memory(err);
    arena_release(&scratch);
    return status;
}

lochan_status store_create_partition(const struct table *table, const char *partition,
                                     const char *time, size_t group_count, lochan_error *err) {
    TRY(store_remove_partition(table, partition, err));
    struct arena scratch = {0};
    const char *path = arena_printf(&scratch, METADATA_FOLDER "/%s/" PARTITION_MARKER, partition);
    const char *body = arena_printf(
        &scratch,
        "#partition metadata\ncommitTime=%s\npartitionDepth=1\n" STORE_GROUP_COUNT "=%zu\n", time,
        group_count);
    lochan_status status = path && body ? storage_put(table->storage, path, bytes_of(body),
                                                      STORAGE_PUBLISH_LAZILY, err)
                                        : error_no_memory(err);
    arena_release(&scratch);
    return status;
}

/* ---- Instants ---- */

lochan_status store_begin(const struct table *table, const char *time, json_t *plan,
                          lochan_error *err) {
    struct instant instant = {.time = time, .action = plan ? "compaction" : "deltacommit"};
    TRY(instant_file_write(table->storage, METADATA_TIMELINE_FOLDER, &instant,
                           plan ? RECORD_COMPACTION_PLAN : RECORD_NONE, plan, err));
    instant.state = INSTANT_INFLIGHT;
    return instant_file_write(table->storage, METADATA_TIMELINE_FOLDER, &instant, RECORD_NONE, NULL,
                              err);
}

lochan_status store_complete(const struct locked_table *locked, const struct timeline *own,
                             const char *time, const char *operation, const struct buffer *stats,
                             lochan_error *err) {
    struct arena scratch = {0};
    char completion[INSTANT_TEXT_BYTES];
    struct commit_metadata commit = {
        .operation = operation,
        .schema = metadata_schema_json(locked->table->layout.version, false, &scratch),
        .stats = BUFFER_ITEMS(stats, struct write_stat),
        .stat_count = BUFFER_COUNT(stats, struct write_stat),
    };
    struct locked_table store = {locked->table, locked->clock, *own};
    struct instant instant = {.time = time,
                              .action = strcmp(operation, "COMPACT") ? "deltacommit" : "commit"};
    lochan_status status =
        maintenance_complete(&store, instant, RECORD_COMMIT,
                             commit.schema ? commit_to_record(&commit) : NULL, completion, err);
    arena_release(&scratch);
    return status;
}

static bool is_file_of(const char *name, const char *time) {
    struct base_file_name base;
    struct log_file_name log;
    if (log_file_parse_name(name, &log)) return strcmp(log.instant, time) == 0;
    return base_file_parse_name(name, &base) && strcmp(base.instant, time) == 0;
}

static lochan_status remove_file(struct storage *storage, const char *partition, const char *name,
                                 struct arena *scratch, lochan_error *err) {
    const char *path = arena_printf(scratch, METADATA_FOLDER "/%s/%s", partition, name);
    return path ? storage_remove(storage, path, err) : error_no_memory(err);
}

static lochan_status remove_files_in(struct storage *storage, const char *partition,
                                     const char *time, struct arena *scratch, lochan_error *err) {
    const char *folder = storage_join(scratch, METADATA_FOLDER, partition);
    if (!folder) return error_no_memory(err);
    struct storage_listing listing;
    TRY(storage_list_names(storage, folder, scratch, &listing, err));
    for (size_t i = 0; i < listing.count; i++)
        if (is_file_of(listing.entries[i].name, time))
            TRY(remove_file(storage, partition, listing.entries[i].name, scratch, err));
    return LOCHAN_OK;
}

static bool is_partition(const struct storage_entry *entry) {
    return entry->is_folder && *entry->name != '.';
}

lochan_status store_remove_files(const struct table *table, const char *partition, const char *time,
                                 lochan_error *err) {
    struct arena scratch = {0};
    struct storage_listing folders = {0};
    lochan_status status =
        partition ? remove_files_in(table->storage, partition, time, &scratch, err)
                  : storage_list_names(table->storage, METADATA_FOLDER, &scratch, &folders, err);
    for (size_t i = 0; i < folders.count && status == LOCHAN_OK; i++)
        if (is_partition(&folders.entries[i]))
            status = remove_files_in(table->storage, folders.entries[i].name, time, &scratch, err);
    arena_release(&scratch);
    return status;
}

lochan_status store_remove_listed(const struct table *table, const struct buffer *stats,
                                  lochan_error *err) {
    const struct write_stat *files = BUFFER_ITEMS(stats, struct write_stat);
    struct arena scratch = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < BUFFER_COUNT(stats, struct write_stat) && status == LOCHAN_OK; i++)
        if (files[i].file_name)
            status =
                remove_file(table->storage, files[i].partition, files[i].file_name, &scratch, err);
    arena_release(&scratch);
    return status;
}

lochan_status store_erase(const struct table *table, const struct instant *instant,
                          lochan_error *err) {
    if (!instant_is_pending(instant)) {
        TRY(instant_file_remove(table->storage, METADATA_TIMELINE_FOLDER, instant,
                                INSTANT_COMPLETED, err));
        TRY(storage_sync(table->storage, err));
    }
    TRY(store_remove_files(table, NULL, instant->time, err));
    struct table store = store_as_table(table);
    return rollback_erase_instant(&store, instant, err);
}

/* Hudi may have taken the instant off the timeline while its writer went on writing logs. */
lochan_status store_undo(const struct table *table, const char *time, lochan_error *err) {
    struct timeline own;
    lochan_status status = store_list(table, &own, err);
    if (status == LOCHAN_OK && own.count) {
        const struct instant *instant = timeline_find_write(&own, time);
        if (!instant)
            status = store_remove_files(table, NULL, time, err);
        else if (instant_is(instant, "deltacommit"))
            status = store_erase(table, instant, err);
    }
    timeline_release(&own);
    return error_wrap(err, status, "undoing %s in the metadata table", time);
}

const struct instant *store_find_source(const struct timeline *timeline, const char *time) {
    const struct instant *write = timeline_find_write(timeline, time);
    return write ? write
                 : timeline_find(timeline, &(struct instant){.time = time, .action = "clean"});
}

const char *store_last_completion(const struct timeline *timeline) {
    const struct instant *last = timeline_last_completed(timeline);
    return last ? last->completion : "";
}

const struct instant *store_compaction(const struct timeline *own, size_t age) {
    for (size_t i = own->count; i--;)
        if (instant_is_commit(&own->instants[i]) && instant_is(&own->instants[i], "commit") &&
            !age--)
            return &own->instants[i];
    return NULL;
}

/* ---- Sweeping ---- */

/* Hudi compacts and builds under the table's lock, and lochan under the hold. Whoever finishes a
 * pending clean or plan makes its commit in the metadata table anew. */
static lochan_status is_debris(const struct locked_table *locked, const struct instant *instant,
                               bool *out, lochan_error *err) {
    const struct instant *source = store_find_source(&locked->timeline, instant->time);
    if (!source || !instant_is_pending(source) || !instant_is(instant, "deltacommit")) {
        *out = instant_is_pending(instant) &&
               (instant_makes_files(instant) || instant_is(instant, "rollback"));
        return LOCHAN_OK;
    }
    enum liveness liveness = WRITER_DEAD;
    if (!instant_is(source, "clean"))
        TRY(heartbeat_probe(locked->table, source->time, &liveness, err));
    *out = liveness == WRITER_DEAD;
    return LOCHAN_OK;
}

static lochan_status sweep_folders(const struct table *table, bool has_temporaries,
                                   struct arena *scratch, lochan_error *err) {
    struct name_list listed;
    struct storage_listing listing;
    TRY(metadata_list(&table->properties, true, scratch, &listed, err));
    TRY(storage_list_names(table->storage, METADATA_FOLDER, scratch, &listing, err));
    for (size_t i = 0; i < listing.count; i++)
        if (is_partition(&listing.entries[i]) && !name_list_has(listed, listing.entries[i].name))
            TRY(store_remove_partition(table, listing.entries[i].name, err));
    if (!has_temporaries) return LOCHAN_OK;
    TRY(storage_list_names(table->storage, METADATA_TIMELINE_FOLDER, scratch, &listing, err));
    for (size_t i = 0; i < listing.count; i++)
        if (storage_is_temporary_name(listing.entries[i].name))
            TRY(remove_file(table->storage, ".hoodie/timeline", listing.entries[i].name, scratch,
                            err));
    return LOCHAN_OK;
}

lochan_status store_sweep(const struct locked_table *locked, struct timeline *own,
                          lochan_error *err) {
    const struct table *table = locked->table;
    TRY(store_list(table, own, err));
    TRY(sweep_folders(table, own->has_temporaries, &own->arena, err));
    bool changed = false;
    for (size_t i = 0; i < own->count; i++) {
        bool debris;
        TRY(is_debris(locked, &own->instants[i], &debris, err));
        if (debris) TRY(store_erase(table, &own->instants[i], err));
        changed |= debris;
    }
    if (!changed) return LOCHAN_OK;
    timeline_release(own);
    return store_list(table, own, err);
}
