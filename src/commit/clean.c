/* A plan lists absolute paths, which in a copied table point at the original. So only the names are
 * taken from it, and a file is deleted only if this table has it and does not need it. */
#include "commit/clean.h"

#include <stdio.h>

#include "base/system.h"
#include "commit/companion.h"
#include "commit/maintenance.h"
#include "commit/rollback.h"
#include "table/file_view.h"

#define PLANNED_FILES "filePathsToBeDeletedPerPartition"

enum { RECORD_VERSION = 2 };

void clean_job_release(struct clean_job *job) {
    json_decref(job->plan);
    obsolete_release(&job->files);
}

static struct instant instant_of(const struct clean_job *job, enum instant_state state) {
    return (struct instant){.time = job->time, .action = "clean", .state = state};
}

/* Hudi takes an empty inflight file for debris, so both files hold the plan. */
static lochan_status write_plan(const struct locked_table *locked, const struct clean_job *job,
                                enum instant_state state, lochan_error *err) {
    struct instant clean = instant_of(job, state);
    return instant_file_write(locked->table->storage, locked->timeline.folder, &clean,
                              RECORD_CLEAN_PLAN, json_incref(job->plan), err);
}

/* ---- A new plan. A function that makes a record returns NULL if there is no memory. ---- */

static json_t *planned_files(const struct table *table, const struct obsolete_list *files) {
    json_t *partitions = json_object();
    struct buffer path = {0};
    bool failed = false;
    for (size_t i = 0; i < obsolete_count(files) && !failed; i++) {
        const struct obsolete_file *file = obsolete_at(files, i);
        buffer_clear(&path);
        buffer_printf(&path, "%s/%s", storage_location(table->storage), file->path);
        json_t *info = json_pack("{s:o,s:b}", "filePath", json_string_nocheck(buffer_text(&path)),
                                 "isBootstrapBaseFile", false);
        failed = json_array_append_new(record_entry(partitions, file->partition, json_array), info);
    }
    buffer_release(&path);
    if (!failed) return partitions;
    json_decref(partitions);
    return NULL;
}

static json_t *retained_instant(const struct timeline *timeline, const char *time) {
    if (!time) return json_null();
    const struct instant *write = timeline_find_write(timeline, time);
    return json_pack("{s:s,s:s,s:s}", "timestamp", time, "action", write ? write->action : "commit",
                     "state", "COMPLETED");
}

lochan_status clean_begin(const struct locked_table *locked, struct clean_terms terms,
                          struct clean_job *job, lochan_error *err) {
    const struct timeline *timeline = &locked->timeline;
    const struct instant *last = timeline_last_commit(timeline);
    // clang-format off
    job->plan = json_pack("{s:o,s:s,s:s,s:{},s:i,s:o,s:[],s:O}",
        "earliestInstantToRetain", retained_instant(timeline, terms.earliest_retained),
        "lastCompletedCommitTimestamp", last ? last->time : "",
        "policy", terms.policy,
        "filesToBeDeletedPerPartition",
        "version", RECORD_VERSION,
        PLANNED_FILES, planned_files(locked->table, &job->files),
        "partitionsToBeDeleted",
        "extraMetadata", terms.extra);
    // clang-format on
    if (!job->plan) return error_no_memory(err);
    TRY(instant_clock_next(locked->clock, timeline, job->time, err));
    TRY(write_plan(locked, job, INSTANT_REQUESTED, err));
    return write_plan(locked, job, INSTANT_INFLIGHT, err);
}

/* ---- A pending plan ---- */

static lochan_status read_plan(const struct locked_table *locked, const struct instant *pending,
                               json_t **plan, lochan_error *err) {
    for (enum instant_state state = INSTANT_REQUESTED; state <= pending->state && !*plan; state++) {
        lochan_status status = instant_file_read(locked->table->storage, locked->timeline.folder,
                                                 pending, state, plan, err);
        if (status != LOCHAN_NOT_FOUND && status != LOCHAN_CORRUPT) TRY(status);
    }
    return LOCHAN_OK;
}

/* Version 1 of a plan has names where version 2 has records. */
static json_t *files_of(const json_t *plan) {
    json_t *files = json_object_get(plan, PLANNED_FILES);
    return json_object_size(files) ? files : json_object_get(plan, "filesToBeDeletedPerPartition");
}

static const char *name_of(const json_t *file) {
    const char *path =
        json_is_string(file) ? json_string_value(file) : record_text(file, "filePath");
    const char *slash = path ? strrchr(path, '/') : NULL;
    return slash ? slash + 1 : path;
}

/* What may go from those of the plan's partitions that the table has. `paths` numbers `files`. */
struct allowance {
    struct obsolete_list files;
    struct name_set paths;
};

static lochan_status find_allowance(const struct table *table, const json_t *planned,
                                    struct allowance *out, lochan_error *err) {
    struct name_list all;
    TRY(view_partitions(table, &out->files.arena, &all, err));
    struct name_list partitions = {all.names, 0};
    for (size_t i = 0; i < all.count; i++)
        if (json_object_get(planned, all.names[i]))
            partitions.names[partitions.count++] = all.names[i];
    TRY(obsolete_find(table, (struct obsolete_rule){0}, partitions, &out->files, err));
    uint32_t number;
    for (size_t i = 0; i < obsolete_count(&out->files); i++)
        TRY(name_set_add(&out->paths, bytes_of(obsolete_at(&out->files, i)->path), &number, err));
    return LOCHAN_OK;
}

/* A file that an earlier attempt deleted belongs in the record too. */
static lochan_status take_file(const struct table *table, struct allowance *allowance,
                               const char *partition, const char *name, struct clean_job *job,
                               lochan_error *err) {
    const char *path = storage_join(&allowance->files.arena, partition, name);
    if (!path) return error_no_memory(err);
    uint32_t number = name_set_find(&allowance->paths, bytes_of(path));
    if (number != NAME_ABSENT)
        return obsolete_add(&job->files, partition, name,
                            obsolete_at(&allowance->files, number)->ends_group, err);
    struct storage_entry entry;
    lochan_status status = storage_stat(table->storage, path, &entry, err);
    if (status == LOCHAN_NOT_FOUND) return obsolete_add(&job->files, partition, name, true, err);
    if (status == LOCHAN_IO || status == LOCHAN_NO_MEMORY) return status;
    context_warn(table->context,
                 "the clean %s lists %s, which is not an obsolete file of this table and stays",
                 job->time, path);
    return LOCHAN_OK;
}

static lochan_status take_files(const struct table *table, struct allowance *allowance,
                                struct clean_job *job, lochan_error *err) {
    json_t *planned = files_of(job->plan), *files;
    const char *partition;
    TRY(find_allowance(table, planned, allowance, err));
    json_object_foreach(planned, partition, files) {
        for (size_t i = 0; i < json_array_size(files); i++) {
            const char *name = name_of(json_array_get(files, i));
            if (name && *name) TRY(take_file(table, allowance, partition, name, job, err));
        }
    }
    return LOCHAN_OK;
}

lochan_status clean_resume(const struct locked_table *locked, const struct instant *pending,
                           struct clean_job *job, lochan_error *err) {
    const struct table *table = locked->table;
    (void)snprintf(job->time, sizeof job->time, "%s", pending->time);
    TRY(read_plan(locked, pending, &job->plan, err));
    if (!job->plan) {
        /* Hudi writes a plan in place and without the lock, so a young one may be under way. */
        const struct settings *settings = &table->settings;
        int64_t patience_ms =
            settings->heartbeat_interval_ms * settings->heartbeat_tolerated_misses;
        if (settings->dry_run || instant_clock_age_ms(locked->clock, pending->time) < patience_ms)
            return LOCHAN_OK;
        context_warn(table->context, "withdrew the clean %s, which has no readable plan",
                     job->time);
        TRY(companions_undo(locked, pending->time, NULL, err));
        return rollback_erase_instant(table, pending, err);
    }
    struct allowance allowance = {0};
    lochan_status status = take_files(table, &allowance, job, err);
    name_set_release(&allowance.paths);
    obsolete_release(&allowance.files);
    if (status != LOCHAN_OK || table->settings.dry_run || pending->state == INSTANT_INFLIGHT)
        return status;
    return write_plan(locked, job, INSTANT_INFLIGHT, err);
}

/* ---- Finishing ---- */

static const char *text_or_empty(const json_t *record, const char *field) {
    const char *text = record_text(record, field);
    return text ? text : "";
}

static json_t *deleted_files(const struct clean_job *job) {
    json_t *partitions = json_object();
    for (size_t first = 0, end = 0; first < obsolete_count(&job->files); first = end) {
        const char *partition = obsolete_at(&job->files, first)->partition;
        json_t *names = json_array();
        bool failed = false;
        for (; end < obsolete_count(&job->files) &&
               !strcmp(obsolete_at(&job->files, end)->partition, partition);
             end++)
            failed |= json_array_append_new(
                          names, json_string_nocheck(obsolete_at(&job->files, end)->name)) != 0;
        json_t *entry = json_pack(
            "{s:o,s:s,s:O,s:O,s:[],s:b}", "partitionPath", json_string_nocheck(partition), "policy",
            text_or_empty(job->plan, "policy"), "deletePathPatterns", names, "successDeleteFiles",
            names, "failedDeleteFiles", "isPartitionDeleted", false);
        json_decref(names);
        if (json_object_set_new_nocheck(partitions, partition, entry) == 0 && !failed) continue;
        json_decref(partitions);
        return NULL;
    }
    return partitions;
}

struct ending {
    struct clean_job *job;
    double started;
    struct table_event event;
};

static json_t *outcome_record(const struct ending *ending) {
    const struct clean_job *job = ending->job;
    // clang-format off
    return json_pack("{s:s,s:I,s:i,s:s,s:s,s:o,s:i,s:{},s:O?}",
        "startCleanTime", job->time,
        "timeTakenInMillis", (json_int_t)((system_seconds() - ending->started) * 1000),
        "totalFilesDeleted", (int)obsolete_count(&job->files),
        "earliestCommitToRetain",
            text_or_empty(json_object_get(job->plan, "earliestInstantToRetain"), "timestamp"),
        "lastCompletedCommitTimestamp", text_or_empty(job->plan, "lastCompletedCommitTimestamp"),
        "partitionMetadata", deleted_files(job),
        "version", RECORD_VERSION,
        "bootstrapPartitionMetadata",
        "extraMetadata", json_object_get(job->plan, "extraMetadata"));
    // clang-format on
}

static lochan_status remove_emptied_partitions(const struct locked_table *locked,
                                               const struct obsolete_list *files,
                                               lochan_error *err) {
    const char *last = "";
    for (size_t i = 0; i < obsolete_count(files); i++) {
        const struct obsolete_file *file = obsolete_at(files, i);
        if (!file->ends_group || !*file->partition || strcmp(file->partition, last) == 0) continue;
        last = file->partition;
        TRY(rollback_empty_partitions(locked, "", (struct name_list){&last, 1}, err));
    }
    return LOCHAN_OK;
}

static lochan_status complete(struct table *table, struct locked_table *locked, void *argument,
                              lochan_error *err) {
    const struct ending *ending = argument;
    struct clean_job *job = ending->job;
    struct instant clean = instant_of(job, INSTANT_INFLIGHT);
    const struct instant *now = timeline_find(&locked->timeline, &clean);
    if (!now || !instant_is_pending(now)) return LOCHAN_OK;
    TRY(table_reread_metadata_lists(table, err));
    TRY(remove_emptied_partitions(locked, &job->files, err));
    TRY(companions_complete(locked, &ending->event, err));
    return maintenance_complete(locked, clean, RECORD_CLEAN, outcome_record(ending),
                                job->completion, err);
}

enum { REMOTE_BATCH_FILES = 1000 };

static lochan_status delete_files(const struct table *table, const struct obsolete_file *files,
                                  size_t count, struct removal *removal, lochan_error *err) {
    for (size_t i = 0, ahead = 0; i < count; i++) {
        while (ahead < MIN(i + STORAGE_FORESIGHT, count))
            storage_foresee(table->storage, STORAGE_STAT, files[ahead++].path);
        TRY(removal_add(removal, table->storage, files[i].path, err));
    }
    return table->settings.dry_run ? LOCHAN_OK : obsolete_delete(table->storage, files, count, err);
}

lochan_status clean_finish(struct table *table, struct clean_job *job, struct removal *removal,
                           lochan_error *err) {
    struct ending ending = {
        job, system_seconds(), {EVENT_CLEAN, job->time, .cleaned = &job->files}};
    size_t count = obsolete_count(&job->files);
    size_t at_once = storage_is_remote(table->storage) ? REMOTE_BATCH_FILES : 1;
    for (size_t i = 0; i < count; i += at_once) {
        TRY(context_progress(table->context, "cleaning", i, count, err));
        TRY(delete_files(table, obsolete_at(&job->files, i), MIN(at_once, count - i), removal,
                         err));
    }
    if (table->settings.dry_run) return LOCHAN_OK;
    TRY(companions_prepare(table, &ending.event, err));
    /* Once the clean is complete, a replacecommit that hides these files may be archived. */
    TRY(storage_sync(table->storage, err));
    TRY(maintenance_run(table, complete, &ending, err));
    ending.event.completion = job->completion;
    if (*job->completion) companions_committed(table, &ending.event);
    return LOCHAN_OK;
}
