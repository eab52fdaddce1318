/* A plan lists absolute paths, which in a copied table point at the original. So files are always
 * found afresh in this table, by the instant in their names, and a plan's paths are never used. */
#include "commit/rollback.h"

#include "base/system.h"
#include "commit/companion.h"
#include "commit/drafts.h"
#include "commit/markers.h"
#include "table/file_view.h"
#include "table/heartbeat.h"
#include "table/index_change.h"
#include "table/instant_file.h"
#include "table/partition.h"
#include "table/ring.h"

lochan_status removal_add(struct removal *removal, struct storage *storage, const char *path,
                          lochan_error *err) {
    if (name_set_find(&removal->paths, bytes_of(path)) != NAME_ABSENT) return LOCHAN_OK;
    struct storage_entry entry;
    uint32_t number;
    lochan_status status = storage_stat(storage, path, &entry, err);
    if (status != LOCHAN_OK) return status == LOCHAN_NOT_FOUND ? LOCHAN_OK : status;
    removal->bytes += entry.size;
    return name_set_add(&removal->paths, bytes_of(path), &number, err);
}

struct doomed_file {
    const char *partition, *path;
    uint32_t write;            /* the number of its time */
    const char *absolute_path; /* NULL for a temporary file, which the records leave out */
};

/* What failed writes left among the data. */
struct debris {
    struct name_set times;
    struct arena arena;
    struct buffer partitions; /* const char * */
    struct buffer files;      /* struct doomed_file */
};

static void debris_release(struct debris *debris) {
    name_set_release(&debris->times);
    buffer_release(&debris->files);
    buffer_release(&debris->partitions);
    arena_release(&debris->arena);
}

static struct name_list partitions_of(const struct debris *debris) {
    return (struct name_list){BUFFER_ITEMS(&debris->partitions, const char *),
                              BUFFER_COUNT(&debris->partitions, const char *)};
}

static lochan_status add_time(struct debris *debris, const char *time, lochan_error *err) {
    uint32_t number;
    return name_set_add(&debris->times, bytes_of(time), &number, err);
}

static uint32_t write_of(const struct debris *debris, const char *name) {
    struct base_file_name base;
    struct log_file_name log;
    if (log_file_parse_name(name, &log))
        return name_set_find(&debris->times, bytes_of(log.instant));
    return base_file_parse_name(name, &base) ? name_set_find(&debris->times, bytes_of(base.instant))
                                             : NAME_ABSENT;
}

static lochan_status search_partition(struct storage *storage, const char *partition,
                                      struct debris *debris, lochan_error *err) {
    struct storage_listing listing;
    TRY(storage_list_names(storage, partition, &debris->arena, &listing, err));
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i].name;
        uint32_t write = write_of(debris, name);
        bool is_data = write != NAME_ABSENT;
        if (listing.entries[i].is_folder || !(is_data || storage_is_temporary_name(name))) continue;
        struct doomed_file file = {partition, storage_join(&debris->arena, partition, name), write,
                                   NULL};
        if (file.path && is_data)
            file.absolute_path = storage_join(&debris->arena, storage_location(storage), file.path);
        if (!file.path || (is_data && !file.absolute_path)) return error_no_memory(err);
        buffer_append(&debris->files, &file, sizeof file);
    }
    return buffer_status(&debris->files, err);
}

/* Searches the partitions that `debris` has, or else all. */
static lochan_status search(struct storage *storage, struct debris *debris, bool has_partitions,
                            lochan_error *err) {
    if (!has_partitions) {
        const char *root = "";
        buffer_append(&debris->partitions, (const void *)&root, sizeof root);
        TRY(partition_find_all(storage, root, &debris->arena, &debris->partitions, err));
    }
    struct name_list partitions = partitions_of(debris);
    for (size_t i = 0; i < partitions.count; i++)
        TRY(search_partition(storage, partitions.names[i], debris, err));
    return LOCHAN_OK;
}

static lochan_status find_debris(struct storage *storage, const char *time, struct debris *debris,
                                 lochan_error *err) {
    bool has_markers;
    TRY(add_time(debris, time, err));
    TRY(markers_find_partitions(storage, time, &debris->arena, &debris->partitions, &has_markers,
                                err));
    return search(storage, debris, has_markers, err);
}

lochan_status rollback_survey(struct storage *storage, const struct name_set *times,
                              struct removal *removal, lochan_error *err) {
    struct debris debris = {0};
    lochan_status status;
    for (size_t i = 0; i < name_set_count(times); i++)
        TRY_OR_DONE(add_time(&debris, (const char *)name_set_get(times, i).data, err));
    TRY_OR_DONE(search(storage, &debris, false, err));
    const struct doomed_file *files = BUFFER_ITEMS(&debris.files, struct doomed_file);
    for (size_t i = 0; i < BUFFER_COUNT(&debris.files, struct doomed_file); i++)
        if (files[i].absolute_path) TRY_OR_DONE(removal_add(removal, storage, files[i].path, err));
done:
    debris_release(&debris);
    return status;
}

lochan_status rollback_empty_partitions(const struct locked_table *locked, const char *time,
                                        struct name_list partitions, lochan_error *err) {
    for (size_t i = 0; i < locked->timeline.count; i++) {
        const struct instant *other = &locked->timeline.instants[i];
        if (instant_is_pending(other) && instant_makes_files(other) &&
            strcmp(other->time, time) != 0)
            return LOCHAN_OK;
    }
    for (size_t i = 0; i < partitions.count; i++)
        TRY(partition_remove_if_empty(locked->table->storage, partitions.names[i], err));
    return LOCHAN_OK;
}

static lochan_status remove_debris(const struct locked_table *locked, const char *time,
                                   const struct debris *debris, lochan_error *err) {
    const struct doomed_file *files = BUFFER_ITEMS(&debris->files, struct doomed_file);
    for (size_t i = 0; i < BUFFER_COUNT(&debris->files, struct doomed_file); i++)
        TRY(storage_remove(locked->table->storage, files[i].path, err));
    return rollback_empty_partitions(locked, time, partitions_of(debris), err);
}

lochan_status rollback_orphans(const struct locked_table *locked, const char *time,
                               lochan_error *err) {
    TRY(companions_undo(locked, time, NULL, err));
    struct debris debris = {0};
    lochan_status status = find_debris(locked->table->storage, time, &debris, err);
    if (status == LOCHAN_OK) status = remove_debris(locked, time, &debris, err);
    debris_release(&debris);
    return status == LOCHAN_OK ? storage_sync(locked->table->storage, err) : status;
}

/* Beside its rings, a resize may have logs that have no marker of its own: Hudi copies each write
 * into the new buckets, under the resize's instant. */
static lochan_status remove_resize(struct storage *storage, const char *time, lochan_error *err) {
    bool has_rings;
    TRY(storage_has_folder(storage, RING_FOLDER, &has_rings, err));
    if (!has_rings) return LOCHAN_OK;
    struct debris debris = {0};
    lochan_status status;
    TRY_OR_DONE(add_time(&debris, time, err));
    TRY_OR_DONE(search(storage, &debris, false, err));
    const struct doomed_file *files = BUFFER_ITEMS(&debris.files, struct doomed_file);
    for (size_t i = 0; i < BUFFER_COUNT(&debris.files, struct doomed_file); i++)
        if (files[i].absolute_path) TRY_OR_DONE(storage_remove(storage, files[i].path, err));
    status = rings_remove(storage, time, err);
done:
    debris_release(&debris);
    return status;
}

lochan_status rollback_erase_instant(const struct table *table, const struct instant *instant,
                                     lochan_error *err) {
    const char *folder = table->layout.timeline_folder;
    if (instant_is(instant, "replacecommit") || instant_is(instant, "clustering"))
        TRY(remove_resize(table->storage, instant->time, err));
    TRY(storage_sync(table->storage, err));
    TRY(instant_file_remove(table->storage, folder, instant, INSTANT_INFLIGHT, err));
    TRY(instant_file_remove(table->storage, folder, instant, INSTANT_REQUESTED, err));
    return storage_sync(table->storage, err);
}

lochan_status rollback_withdraw(const struct locked_table *locked, const struct instant *plan,
                                lochan_error *err) {
    TRY(rollback_orphans(locked, plan->time, err));
    TRY(rollback_erase_instant(locked->table, plan, err));
    if (instant_is(plan, "clustering")) TRY(index_change_finish(locked->table->storage, err));
    return rollback_forget_writer(locked->table->storage, plan->time, err);
}

lochan_status rollback_forget_writer(struct storage *storage, const char *time, lochan_error *err) {
    TRY(drafts_remove(storage, time, err));
    TRY(markers_remove(storage, time, err));
    return heartbeat_remove(storage, time, err);
}

/* ---- The records. Each function returns NULL if there is no memory. ---- */

json_t *rollback_instant_info(const struct instant *instant) {
    return json_pack("{s:s,s:s}", "commitTime", instant->time, "action", instant->action);
}

static json_t *plan_record(const struct instant *failed, const struct debris *debris) {
    const struct doomed_file *files = BUFFER_ITEMS(&debris->files, struct doomed_file);
    json_t *requests = json_array();
    for (size_t i = 0; i < BUFFER_COUNT(&debris->files, struct doomed_file); i++) {
        if (!files[i].absolute_path) continue;
        json_t *request = json_pack(
            "{s:o,s:s,s:s,s:[o],s:{}}", "partitionPath", json_string_nocheck(files[i].partition),
            "fileId", "", "latestBaseInstant", "", "filesToBeDeleted",
            json_string_nocheck(files[i].absolute_path), "logBlocksToBeDeleted");
        if (json_array_append_new(requests, request) == 0) continue;
        json_decref(requests);
        return NULL;
    }
    return json_pack("{s:o,s:o}", "instantToRollback", rollback_instant_info(failed),
                     "RollbackRequests", requests);
}

static json_t *partition_record(void) {
    return json_pack("{s:[],s:[],s:{},s:{}}", "successDeleteFiles", "failedDeleteFiles",
                     "rollbackLogFiles", "logFilesFromFailedCommit");
}

static json_t *outcome_record(const struct instant *rollback, const struct instant *failed,
                              const struct debris *debris, double started) {
    const struct doomed_file *files = BUFFER_ITEMS(&debris->files, struct doomed_file);
    json_t *partitions = json_object();
    uint32_t write = name_set_find(&debris->times, bytes_of(failed->time));
    int count = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&debris->files, struct doomed_file); i++) {
        if (files[i].write != write) continue;
        json_t *entry = record_entry(partitions, files[i].partition, partition_record);
        count++;
        if (!json_object_set_new(entry, "partitionPath", json_string_nocheck(files[i].partition)) &&
            !json_array_append_new(json_object_get(entry, "successDeleteFiles"),
                                   json_string_nocheck(files[i].absolute_path)))
            continue;
        json_decref(partitions);
        return NULL;
    }
    return json_pack("{s:s,s:I,s:i,s:[s],s:o,s:[o]}", "startRollbackTime", rollback->time,
                     "timeTakenInMillis", (json_int_t)((system_seconds() - started) * 1000),
                     "totalFilesDeleted", count, "commitsRollback", failed->time,
                     "partitionMetadata", partitions, "instantsRollback",
                     rollback_instant_info(failed));
}

/* ---- Rolling back ---- */

static lochan_status carry_out(const struct locked_table *locked, const struct instant *failed,
                               const struct instant *resumed, const struct debris *debris,
                               lochan_error *err) {
    struct storage *storage = locked->table->storage;
    const char *folder = locked->timeline.folder;
    double started = system_seconds();
    char time[INSTANT_TEXT_BYTES], completion[INSTANT_TEXT_BYTES];
    struct instant rollback = {time, completion, "rollback", INSTANT_REQUESTED};
    if (resumed) {
        rollback.time = resumed->time;
    } else {
        TRY(instant_clock_next(locked->clock, &locked->timeline, time, err));
        TRY(instant_file_write(storage, folder, &rollback, RECORD_ROLLBACK_PLAN,
                               plan_record(failed, debris), err));
    }
    rollback.state = INSTANT_INFLIGHT;
    if (!resumed || resumed->state == INSTANT_REQUESTED)
        TRY(instant_file_write(storage, folder, &rollback, RECORD_NONE, NULL, err));

    TRY(companions_undo(locked, failed->time, rollback.time, err));
    TRY(remove_debris(locked, failed->time, debris, err));
    TRY(rollback_erase_instant(locked->table, failed, err));
    TRY(rollback_forget_writer(storage, failed->time, err));

    rollback.state = INSTANT_COMPLETED;
    TRY(instant_clock_next(locked->clock, &locked->timeline, completion, err));
    return instant_file_write(storage, folder, &rollback, RECORD_ROLLBACK,
                              outcome_record(&rollback, failed, debris, started), err);
}

lochan_status rollback_run(const struct locked_table *locked, const struct instant *failed,
                           const struct instant *resumed, lochan_error *err) {
    struct debris debris = {0};
    lochan_status status = find_debris(locked->table->storage, failed->time, &debris, err);
    if (status == LOCHAN_OK) status = carry_out(locked, failed, resumed, &debris, err);
    debris_release(&debris);
    return error_wrap(err, status, "rolling back the failed write %s", failed->time);
}

lochan_status rollback_all_after(struct locked_table *locked, const char *time,
                                 const struct instant *restore, json_t *records,
                                 lochan_error *err) {
    const struct timeline *timeline = &locked->timeline;
    struct storage *storage = locked->table->storage;
    double started = system_seconds();
    struct debris debris = {0};
    lochan_status status;
    for (size_t i = timeline->count; i-- && strcmp(timeline->instants[i].time, time) > 0;)
        if (instant_makes_files(&timeline->instants[i]))
            TRY_OR_DONE(add_time(&debris, timeline->instants[i].time, err));
    TRY_OR_DONE(search(storage, &debris, false, err));
    TRY_OR_DONE(remove_debris(locked, "", &debris, err));
    for (size_t i = 0; i < name_set_count(&debris.times); i++) {
        const struct instant *write =
            timeline_find_write(timeline, (const char *)name_set_get(&debris.times, i).data);
        json_t *record = json_pack("[o]", outcome_record(restore, write, &debris, started));
        TRY_OR_DONE(json_object_set_new(records, write->time, record) ? error_no_memory(err)
                                                                      : LOCHAN_OK);
        TRY_OR_DONE(rollback_forget_writer(storage, write->time, err));
        TRY_OR_DONE(rollback_erase_instant(locked->table, write, err));
    }
    TRY_OR_DONE(locked_table_relist(locked, err));
    status = rollback_empty_partitions(locked, "", partitions_of(&debris), err);
done:
    debris_release(&debris);
    return status;
}

static bool consists_of(const char *text, const char *alphabet) {
    return text && *text && strlen(text) < INSTANT_TEXT_BYTES && !text[strspn(text, alphabet)];
}

lochan_status rollback_read_target(const struct locked_table *locked,
                                   const struct instant *rollback, struct arena *arena,
                                   struct instant *target, lochan_error *err) {
    *target = (struct instant){0};
    json_t *plan;
    lochan_status status = instant_file_read(locked->table->storage, locked->timeline.folder,
                                             rollback, INSTANT_REQUESTED, &plan, err);
    if (status == LOCHAN_NOT_FOUND || status == LOCHAN_CORRUPT) return LOCHAN_OK;
    const json_t *info = json_object_get(plan, "instantToRollback");
    const char *time = record_text(info, "commitTime"), *action = record_text(info, "action");
    /* Both become parts of paths. */
    if (consists_of(time, "0123456789") && consists_of(action, "abcdefghijklmnopqrstuvwxyz")) {
        target->time = arena_strdup(arena, time);
        target->action = arena_strdup(arena, action);
        if (!target->time || !target->action) status = error_no_memory(err);
    }
    json_decref(plan);
    return status;
}
