/* A savepoint has the time of its commit. Cleaning spares its files, and archival stops at it. */
#include "base/system.h"
#include "commit/conflict.h"
#include "commit/rollback.h"
#include "service/undo.h"

static json_t *partition_record(void) { return json_pack("{s:[]}", "savepointDataFile"); }

static bool add_name(json_t *partitions, const char *partition, const char *name) {
    json_t *entry = record_entry(partitions, partition, partition_record);
    return !json_object_set_new(entry, "partitionPath", json_string_nocheck(partition)) &&
           !json_array_append_new(json_object_get(entry, "savepointDataFile"),
                                  json_string_nocheck(name));
}

/* NULL if there is no memory. */
static json_t *savepoint_record(struct slice_list slices) {
    json_t *partitions = json_object();
    bool is_whole = true;
    for (const struct file_slice *slice = slices.files; slice < slices.files + slices.count;
         slice++) {
        if (slice->name) is_whole &= add_name(partitions, slice->partition, slice->name);
        for (size_t i = 0; i < slice->log_count; i++)
            is_whole &= add_name(partitions, slice->partition, slice->logs[i].name);
    }
    json_t *record = is_whole ? json_pack("{s:s,s:I,s:s,s:O}", "savepointedBy", "lochan",
                                          "savepointedAt", (json_int_t)system_clock_ms(),
                                          "comments", "", "partitionMetadata", partitions)
                              : NULL;
    json_decref(partitions);
    return record;
}

static lochan_status check_commit(const struct timeline *timeline, const char *time,
                                  lochan_error *err) {
    const struct instant *write = timeline_find_write(timeline, time);
    if (!write || instant_is_pending(write))
        return error_set(
            err, LOCHAN_REFUSED,
            "%s is not a completed commit of the active timeline; `lochan timeline` lists them",
            time);
    for (const struct instant *earlier = timeline->instants; earlier < write; earlier++)
        if (instant_is_pending(earlier) && instant_is_write(earlier))
            return error_set(err, LOCHAN_REFUSED,
                             "the earlier write %s is pending, and would change the table as it "
                             "was at %s; wait for it, or roll it back",
                             earlier->time, time);
    return LOCHAN_OK;
}

static lochan_status publish(const struct locked_table *locked, const struct undo_request *request,
                             struct slice_list slices, lochan_error *err) {
    struct instant savepoint = {
        .time = request->time, .action = "savepoint", .state = INSTANT_INFLIGHT};
    const struct instant *present = timeline_find(&locked->timeline, &savepoint);
    struct undo_result *result = request->result;
    memcpy(result->instant, request->time, strlen(request->time) + 1);
    if (present && !instant_is_pending(present)) {
        memcpy(result->completion, present->completion, strlen(present->completion) + 1);
        return LOCHAN_OK;
    }
    if (!present)
        TRY(instant_file_write(locked->table->storage, locked->timeline.folder, &savepoint,
                               RECORD_NONE, NULL, err));
    return maintenance_complete(locked, savepoint, RECORD_SAVEPOINT, savepoint_record(slices),
                                result->completion, err);
}

static lochan_status create(struct table *table, struct locked_table *locked, void *argument,
                            lochan_error *err) {
    const struct undo_request *request = argument;
    TRY(maintenance_prepare(table, locked, err));
    TRY(check_commit(&locked->timeline, request->time, err));
    struct arena scratch = {0};
    struct slice_list slices = {0};
    lochan_status status = undo_list_state(table, request->time, &scratch, &slices, err);
    for (size_t i = 0; i < slices.count; i++)
        request->result->saved_files += (slices.files[i].name != NULL) + slices.files[i].log_count;
    if (status == LOCHAN_OK && !table->settings.dry_run)
        status = publish(locked, request, slices, err);
    arena_release(&scratch);
    return status;
}

lochan_status savepoint_create(struct table *table, const char *time, struct undo_result *result,
                               lochan_error *err) {
    return undo_run(table, create, time, result, err);
}

static lochan_status discard(struct table *table, struct locked_table *locked, void *argument,
                             lochan_error *err) {
    const struct undo_request *request = argument;
    const struct instant *savepoint = savepoint_find(&locked->timeline, request->time);
    TRY(conflict_check_restore(&locked->timeline, err));
    if (!savepoint)
        return error_set(err, LOCHAN_REFUSED, "there is no savepoint %s", request->time);
    if (table->settings.dry_run) return LOCHAN_OK;
    memcpy(request->result->instant, request->time, strlen(request->time) + 1);
    if (!instant_is_pending(savepoint))
        TRY(instant_file_remove(table->storage, locked->timeline.folder, savepoint,
                                INSTANT_COMPLETED, err));
    return rollback_erase_instant(table, savepoint, err);
}

lochan_status savepoint_delete(struct table *table, const char *time, struct undo_result *result,
                               lochan_error *err) {
    return undo_run(table, discard, time, result, err);
}
