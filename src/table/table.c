/* Opening, saving and refreshing a table. */
#include "table/table.h"

#include "base/memory.h"
#include "table/budget.h"
#include "table/history_file.h"
#include "table/index_change.h"
#include "table/layout.h"
#include "table/partition.h"
#include "table/properties_file.h"

#define USUAL_TIMELINE_FOLDER ".hoodie/timeline"

static bool same_text(const char *a, const char *b) { return a && b ? !strcmp(a, b) : a == b; }

lochan_status table_set_property(struct table *table, const char *key, const char *value,
                                 lochan_error *err) {
    if (same_text(properties_get(&table->properties, key), value)) return LOCHAN_OK;
    table->has_unsaved_properties = true;
    return properties_set(&table->properties, key, value, err);
}

static void note_metadata_table(struct table *table) {
    const char *finished = properties_get(&table->properties, PROPERTY_METADATA_PARTITIONS);
    const char *unfinished = properties_get(&table->properties, PROPERTY_METADATA_UNFINISHED);
    table->layout.has_metadata_table = (finished && *finished) || (unfinished && *unfinished);
}

/* ---- Opening ---- */

/* Sets `out` to something in the root that no creator of a table leaves there, or to NULL. */
static lochan_status find_stray_entry(struct table *table, const char **out, lochan_error *err) {
    struct storage_listing listing;
    struct storage_entry root;
    *out = NULL;
    if (storage_stat(table->storage, "", &root, NULL) == LOCHAN_OK && !root.is_folder)
        return error_set(err, LOCHAN_REFUSED,
                         "%s is a file, not a table's folder; the table comes before the files",
                         storage_location(table->storage));
    TRY(storage_list(table->storage, "", &table->arena, &listing, err));
    for (size_t i = 0; i < listing.count && !*out; i++) {
        const char *name = listing.entries[i].name;
        bool hidden = name[0] == '.' && strcmp(name, PARTITION_MARKER) != 0;
        if (!hidden && strcmp(name, "lost+found") != 0) *out = name;
    }
    TRY(storage_list(table->storage, USUAL_TIMELINE_FOLDER, &table->arena, &listing, err));
    for (size_t i = 0; i < listing.count && !*out; i++)
        if (!listing.entries[i].is_folder) *out = "a timeline without hoodie.properties";
    return LOCHAN_OK;
}

static lochan_status read_properties(struct table *table, lochan_error *err) {
    lochan_status status = properties_read_settled(table->storage, &table->saved_properties,
                                                   &table->has_unsaved_properties, err);
    if (status == LOCHAN_NOT_FOUND && table_is_for_writing(table) &&
        table->operation != OPERATION_DELETE && table->operation != OPERATION_SERVICE) {
        const char *stray;
        TRY(find_stray_entry(table, &stray, err));
        if (!stray) return LOCHAN_OK;
        /* It may be a rival's, who has just created the table. */
        status = properties_file_read(table->storage, &table->saved_properties, err);
        if (status == LOCHAN_NOT_FOUND)
            return error_set(err, LOCHAN_REFUSED,
                             "%s is not a table, and not empty either: it holds %s",
                             storage_location(table->storage), stray);
    }
    TRY(status);
    table->exists = true;
    return properties_set_all(&table->properties, &table->saved_properties, err);
}

/* Flink's settings name the table's path. */
static lochan_status check_path(const struct table *table, lochan_error *err) {
    const char *path = table->options->values[OPTION_PATH],
               *ours = storage_location(table->storage);
    if (!path) return LOCHAN_OK;
    struct storage *named = NULL;
    lochan_status status = storage_open(path, &named, err);
    if (status == LOCHAN_NO_MEMORY) return status;
    bool same = status == LOCHAN_OK && !strcmp(storage_location(named), ours);
    storage_close(named);
    if (same) return LOCHAN_OK;
    if (storage_scheme_length(path) && strchr(path, '@')) path = "..."; /* It may hold keys. */
    return error_set(err, LOCHAN_USAGE, "%s=%s disagrees with the table's path, %s",
                     table->options->names[OPTION_PATH], path, ours);
}

/* The properties were read before the timeline, whose files may be in other buckets by now. */
static lochan_status check_buckets_stand(const struct table *table, lochan_error *err) {
    if (!table->exists || !index_kind_has_buckets(layout_stored_index(&table->properties)))
        return LOCHAN_OK;
    struct properties now = {0};
    lochan_status status = properties_read_settled(table->storage, &now, NULL, err);
    if (status == LOCHAN_OK) status = index_change_check(table, &now, err);
    properties_release(&now);
    return status;
}

/* A write of rows looks back less far, since each commit that is read adds to its time. */
static lochan_status note_listed_files(const struct table *table, struct timeline *timeline,
                                       lochan_error *err) {
    return timeline_note_listed_files(table->storage, timeline, table_takes_rows(table) ? 1 : 8,
                                      err);
}

static lochan_status load_timeline(const struct table *table, struct timeline *out,
                                   lochan_error *err) {
    TRY(timeline_load(table->storage, table->layout.timeline_folder, out, err));
    TRY(check_buckets_stand(table, err));
    return note_listed_files(table, out, err);
}

static lochan_status open_existing(struct table *table, lochan_error *err) {
    bool writing = table_is_for_writing(table);
    if (table->operation == OPERATION_CREATE)
        return error_set(err, LOCHAN_EXISTS, "there is already a table at %s",
                         storage_location(table->storage));
    TRY(features_check(table->storage, &table->properties, writing, err));
    note_metadata_table(table);
    TRY(layout_read(table, err));
    TRY(load_timeline(table, &table->timeline, err));
    /* Whoever committed had synced the folders first. */
    if (writing && table->timeline.latest_write)
        TRY(storage_note_durable(table->storage, table->layout.timeline_folder, err));
    TRY(table_load_schema(table, err));
    if (writing && !table->reindexes) TRY(bucket_layout_follow(table, err));
    TRY(layout_reconcile(table, table->options, false, err));
    return writing && table->layout.is_foreign ? features_adopt(table, err) : LOCHAN_OK;
}

/* Threads that wait for replies leave processors idle, so there are more, as memory allows. */
static void prepare_storage(struct table *table) {
    enum { BYTES_A_THREAD = 64 << 20, MOST_WAITING_THREADS = 16 };
    struct settings *settings = &table->settings;
    storage_configure(table->storage, &settings->storage);
    if (storage_is_remote(table->storage) && !settings->threads)
        settings->threads = MAX(budget_threads(settings),
                                MIN(settings->memory_bytes / BYTES_A_THREAD, MOST_WAITING_THREADS));
}

static lochan_status open_table(struct table *table, const struct properties *options,
                                lochan_error *err) {
    struct given_options *given = arena_alloc(&table->arena, 1, sizeof *given);
    if (!given) return error_no_memory(err);
    table->options = given;
    TRY(options_resolve(table->context, options, table->operation, &table->arena, given, err));
    if (table->operation == OPERATION_CHECK) table->operation = OPERATION_READ;
    struct given_options index = {0};
    if (table->reindexes) index_change_split(given, &index);
    TRY(check_path(table, err));
    features_foresee(table->storage, table_is_for_writing(table));
    storage_foresee(table->storage, STORAGE_LISTING, USUAL_TIMELINE_FOLDER);
    TRY(read_properties(table, err));
    TRY(table->exists ? open_existing(table, err) : new_table_propose(table, err));
    table->timeline.folder = table->layout.timeline_folder;
    TRY(settings_build(given, &table->properties, table->operation, &table->arena, &table->settings,
                       err));
    prepare_storage(table);
    if (table->reindexes) TRY(index_change_propose(table, &index, err));
    table->settings.parquet.root_name = table->schema ? table->schema->name : NULL;
    return table_is_for_writing(table) ? bucket_layout_check(table, err) : LOCHAN_OK;
}

static lochan_status open_once(struct context *context, struct storage *storage,
                               const struct properties *options, enum operation operation,
                               struct table **out, lochan_error *err) {
    struct table *table = mem_alloc(sizeof *table);
    if (!table) return error_no_memory(err);
    *table = (struct table){.context = context, .storage = storage, .operation = operation};
    table->reindexes = operation == OPERATION_REINDEX;
    if (table->reindexes) table->operation = OPERATION_SERVICE;
    lochan_status status = open_table(table, options, err);
    if (status == LOCHAN_OK)
        *out = table;
    else
        table_close(table);
    return status;
}

lochan_status table_open(struct context *context, struct storage *storage,
                         const struct properties *options, enum operation operation,
                         struct table **out, lochan_error *err) {
    lochan_status status = open_once(context, storage, options, operation, out, err);
    /* A reindex has just completed, and a second attempt sees its index. */
    return status == LOCHAN_CONFLICT ? open_once(context, storage, options, operation, out, err)
                                     : status;
}

static lochan_status take_image(struct table *table, const struct properties *options,
                                const struct table_image *image, lochan_error *err) {
    struct given_options *given = arena_alloc(&table->arena, 1, sizeof *given);
    if (!given) return error_no_memory(err);
    table->options = given;
    TRY(options_resolve(table->context, options, table->operation, &table->arena, given, err));
    TRY(properties_set_all(&table->properties, &image->properties, err));
    note_metadata_table(table);
    TRY(layout_read(table, err));
    TRY(layout_reconcile(table, given, false, err));
    TRY(timeline_adopt(&image->timeline, &table->timeline, err));
    TRY(settings_build(given, &table->properties, table->operation, &table->arena, &table->settings,
                       err));
    prepare_storage(table);
    table->settings.parquet.root_name = table->schema ? table->schema->name : NULL;
    return LOCHAN_OK;
}

lochan_status table_open_image(struct context *context, struct storage *storage,
                               const struct properties *options, enum operation operation,
                               const struct table_image *image, struct table **out,
                               lochan_error *err) {
    struct table *table = mem_alloc(sizeof *table);
    if (!table) return error_no_memory(err);
    *table = (struct table){.context = context,
                            .storage = storage,
                            .exists = image->exists,
                            .operation = operation,
                            .schema = image->schema,
                            .schema_json = image->schema_json};
    lochan_status status = take_image(table, options, image, err);
    if (status == LOCHAN_OK)
        *out = table;
    else
        table_close(table);
    return status;
}

void table_close(struct table *table) {
    if (!table) return;
    timeline_release(&table->timeline);
    timeline_release(&table->after_commit);
    properties_release(&table->properties);
    properties_release(&table->saved_properties);
    properties_release(&table->index_changes);
    arena_release(&table->arena);
    mem_free(table);
}

/* ---- Saving ---- */

/* Compares the options before `end`. */
static lochan_status check_same_layout(const struct properties *ours, const struct properties *now,
                                       enum option_id end, lochan_error *err) {
    for (enum option_id id = 0; id < end; id++) {
        const char *theirs = option_stored(now, id);
        if (!same_text(option_stored(ours, id), theirs))
            return error_set(err, LOCHAN_CONFLICT, "another writer has given the table %s=%s",
                             option_catalogue[id].name, theirs ? theirs : "");
    }
    return LOCHAN_OK;
}

/* The table's own map is changed and not replaced, because the layout points into it. */
static lochan_status take_properties(struct table *table, const struct properties *saved,
                                     lochan_error *err) {
    struct properties copy = {0};
    lochan_status status = properties_set_all(&copy, saved, err);
    if (status == LOCHAN_OK) {
        buffer_clear(&table->properties.entries);
        status = properties_set_all(&table->properties, &copy, err);
    }
    properties_release(&table->saved_properties);
    table->saved_properties = copy;
    return status;
}

static lochan_status note_saved(struct table *table) {
    table->exists = true;
    table->has_unsaved_properties = false;
    note_metadata_table(table);
    return LOCHAN_OK;
}

/* The write comes last, so that a change which landed is never reported as a failure. */
static lochan_status save_properties(struct table *table, const struct properties *properties,
                                     enum storage_put_mode mode, lochan_error *err) {
    TRY(take_properties(table, properties, err));
    TRY(properties_file_write(table->storage, &table->properties, mode, err));
    return note_saved(table);
}

static lochan_status join_rival(struct table *table, const struct properties *now,
                                lochan_error *err) {
    TRY(check_same_layout(&table->properties, now, OPTION_FIRST_TUNING, err));
    if (!same_text(properties_get(now, PROPERTY_CREATE_SCHEMA),
                   properties_get(&table->properties, PROPERTY_CREATE_SCHEMA)))
        return error_set(err, LOCHAN_CONFLICT,
                         "another writer has created the table with other columns");
    TRY(take_properties(table, now, err));
    return note_saved(table);
}

static lochan_status create(struct table *table, struct properties *now, lochan_error *err) {
    static const char *const folders[] = {
        ".hoodie/timeline/history",
        ".hoodie/.temp",
        ".hoodie/.schema",
        ".hoodie/.aux/.bootstrap/.partitions",
        ".hoodie/.aux/.bootstrap/.fileids",
    };
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        TRY(storage_make_folder(table->storage, folders[i], err));
    lochan_status status = save_properties(table, &table->properties, STORAGE_PUBLISH, err);
    if (status != LOCHAN_EXISTS) return status;
    TRY(properties_file_read(table->storage, now, err));
    return join_rival(table, now, err);
}

/* Makes in `now` the changes that this table has made to the keys of `keys`. */
static lochan_status replay_changes(const struct table *table, const struct properties *keys,
                                    struct properties *now, lochan_error *err) {
    for (size_t i = 0; i < properties_count(keys); i++) {
        const char *key = properties_at(keys, i).key, *theirs = properties_get(now, key);
        const char *before = properties_get(&table->saved_properties, key);
        const char *ours = properties_get(&table->properties, key);
        if (same_text(ours, before) || same_text(ours, theirs)) continue;
        if (!same_text(theirs, before) && option_find(key) < OPTION_FIRST_TUNING)
            return error_set(err, LOCHAN_CONFLICT, "another writer has recorded %s=%s", key,
                             theirs ? theirs : "");
        TRY(properties_set(now, key, ours, err));
    }
    return LOCHAN_OK;
}

static lochan_status update(struct table *table, struct properties *now, lochan_error *err) {
    TRY(replay_changes(table, &table->properties, now, err));
    TRY(replay_changes(table, &table->saved_properties, now, err));
    return save_properties(table, now, STORAGE_REPLACE, err);
}

/* Reads the properties as they are now, and checks that the table is still the one that was opened.
 * LOCHAN_NOT_FOUND if it is not there. */
static lochan_status reread(const struct table *table, struct properties *now, lochan_error *err) {
    features_foresee(table->storage, table->operation != OPERATION_READ);
    TRY(properties_read_settled(table->storage, now, NULL, err));
    if (table->exists) TRY(index_change_check(table, now, err));
    TRY(features_check(table->storage, now, table->operation != OPERATION_READ, err));
    return check_same_layout(&table->properties, now, OPTION_HIVE_STYLE, err);
}

void table_foresee_reread(const struct table *table) {
    properties_file_foresee(table->storage);
    features_foresee(table->storage, table->operation != OPERATION_READ);
}

lochan_status table_save(struct table *table, lochan_error *err) {
    if (table->exists && !table->has_unsaved_properties) return LOCHAN_OK;
    struct properties now = {0};
    lochan_status status = reread(table, &now, err);
    if (status == LOCHAN_OK)
        status = table->exists ? update(table, &now, err) : join_rival(table, &now, err);
    else if (status == LOCHAN_NOT_FOUND && !table->exists)
        status = create(table, &now, err);
    properties_release(&now);
    return status;
}

lochan_status table_check_still_writable(const struct table *table, lochan_error *err) {
    struct properties now = {0};
    lochan_status status = reread(table, &now, err);
    properties_release(&now);
    return status;
}

/* ---- Refreshing ---- */

static lochan_status take_property(struct table *table, const struct properties *now,
                                   const char *key, lochan_error *err) {
    const char *value = properties_get(now, key);
    if (!same_text(properties_get(&table->properties, key), value))
        TRY(properties_set(&table->properties, key, value, err));
    if (!same_text(properties_get(&table->saved_properties, key), value))
        TRY(properties_set(&table->saved_properties, key, value, err));
    return LOCHAN_OK;
}

/* Whoever drops a partition withdraws the options that ask for it. By those that it was opened
 * with, this table would build the partition again. Its own unsaved changes stay. */
static lochan_status take_metadata_wishes(struct table *table, const struct properties *now,
                                          lochan_error *err) {
    for (enum option_id id = OPTION_METADATA; id < OPTION_METADATA_DROP; id++) {
        struct option_key key = option_key(id);
        if (same_text(properties_get(&table->properties, key.text),
                      properties_get(&table->saved_properties, key.text)))
            TRY(take_property(table, now, key.text, err));
    }
    return LOCHAN_OK;
}

static lochan_status take_metadata_lists(struct table *table, const struct properties *now,
                                         lochan_error *err) {
    static const char *const keys[] = {PROPERTY_METADATA_PARTITIONS, PROPERTY_METADATA_UNFINISHED,
                                       PROPERTY_DEFINITIONS, PROPERTY_METADATA_REBUILD,
                                       PROPERTY_METADATA_REDEFINED};
    if (!same_text(properties_get(&table->saved_properties, PROPERTY_METADATA_PARTITIONS),
                   properties_get(now, PROPERTY_METADATA_PARTITIONS)))
        TRY(take_metadata_wishes(table, now, err));
    for (size_t i = 0; i < COUNT_OF(keys); i++) TRY(take_property(table, now, keys[i], err));
    note_metadata_table(table);
    return LOCHAN_OK;
}

lochan_status table_reread_metadata_lists(struct table *table, lochan_error *err) {
    struct properties now = {0};
    lochan_status status = reread(table, &now, err);
    if (status == LOCHAN_OK) status = take_metadata_lists(table, &now, err);
    properties_release(&now);
    return status;
}

static lochan_status reload_timeline(struct table *table, lochan_error *err) {
    struct timeline fresh = {0};
    lochan_status status = load_timeline(table, &fresh, err);
    timeline_release(status == LOCHAN_OK ? &table->timeline : &fresh);
    if (status == LOCHAN_OK) table->timeline = fresh;
    return status;
}

lochan_status table_reload(struct table *table, lochan_error *err) {
    TRY(table_reread_metadata_lists(table, err));
    TRY(reload_timeline(table, err));
    return table_load_schema(table, err);
}

void table_note_commit(struct table *table, struct timeline *listing, const char *time,
                       const char *completion) {
    timeline_release(&table->after_commit);
    if (!storage_is_remote(table->storage) || !timeline_complete(listing, time, completion)) return;
    table->after_commit = *listing;
    *listing = (struct timeline){0};
}

lochan_status table_reload_after_commit(struct table *table, lochan_error *err) {
    struct timeline *known = &table->after_commit;
    if (!known->count) return table_reload(table, err);
    manifest_foresee(table->storage, known->folder);
    TRY(timeline_load_listed(table->storage, known, err));
    TRY(note_listed_files(table, known, err));
    timeline_release(&table->timeline);
    table->timeline = *known;
    *known = (struct timeline){0};
    return table_load_schema(table, err);
}

lochan_status table_refresh(struct table *table, lochan_error *err) {
    struct properties now = {0};
    lochan_status status = reread(table, &now, err);
    if (status == LOCHAN_OK && !table->exists) status = join_rival(table, &now, err);
    if (status == LOCHAN_OK) status = take_metadata_lists(table, &now, err);
    properties_release(&now);
    if (status == LOCHAN_NOT_FOUND && !table->exists) return LOCHAN_OK;
    TRY(status);
    TRY(reload_timeline(table, err));

    const struct field *schema = table->schema;
    const char *json = table->schema_json;
    status = table_load_schema(table, err);
    if (!schema) return status == LOCHAN_OK ? layout_bind(table, err) : status;
    if (status == LOCHAN_OK && !field_same_type(table->schema, schema))
        status = error_set(err, LOCHAN_CONFLICT, "another writer has changed the table's schema");
    /* Batches point at the fields that they were made with. */
    table->schema = schema;
    table->schema_json = json;
    return status;
}

/* A global index that does not move rows updates them in their old folders. That is the default of
 * Hudi's record and HBase indexes, and Hudi records nothing of it. */
bool table_may_have_strays(const struct table *table) {
    const struct index_settings *indexing = &table->settings.indexing;
    enum index_kind kind = table->settings.index;
    if (indexing->folder_pruning_is_chosen) return !indexing->prunes_folders;
    if (index_kind_is_global(kind, indexing))
        return table->layout.is_foreign || !indexing->moves_rows[kind];
    const char *indexes = properties_get(&table->properties, PROPERTY_METADATA_PARTITIONS);
    return !index_is_proven(table) && indexes && strstr(indexes, "record_index");
}
