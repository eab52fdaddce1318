/* struct commit_metadata, to and from Hudi's record of a commit or replacecommit. */
#include "format/avro/container.h"
#include "table/instant_file.h"

#define BATCH_ID_KEY "lochan.batch.id"
/* Hudi Streamer's. For Kafka the two have the same form, and an older Streamer knows only the
 * second. */
#define POSITION_KEY "streamer.checkpoint.key.v2"
#define OLD_POSITION_KEY "deltastreamer.checkpoint.key"
#define SOURCE_KEY "lochan.ingest.source"
#define SOURCE_TABLE_KEY "lochan.ingest.source.table"
/* Hudi's `prevCommit` for a new file group. */
#define NO_COMMIT "null"

/* Copies text out of a record. Failure sticks. */
struct copier {
    struct arena *arena;
    bool failed, damaged;
};

static const char *copy_text(struct copier *copier, const char *text) {
    const char *copy = text ? arena_strdup(copier->arena, text) : NULL;
    copier->failed |= text && !copy;
    return copy;
}

static const char *copy_unless_empty(struct copier *copier, const char *text) {
    return copy_text(copier, text && *text ? text : NULL);
}

static uint64_t count_of(const json_t *record, const char *field) {
    json_int_t count = json_integer_value(json_object_get(record, field));
    return count > 0 ? (uint64_t)count : 0;
}

static struct write_stat read_stat(struct copier *copier, const char *partition,
                                   const json_t *record) {
    const char *path = record_text(record, "path"), *previous = record_text(record, "prevCommit");
    const char *slash = path ? strrchr(path, '/') : NULL;
    const json_t *times = json_object_get(record, "runtimeStats");
    if (previous && strcmp(previous, NO_COMMIT) == 0) previous = NULL;
    copier->damaged |= !record_text(record, "fileId");
    return (struct write_stat){
        .partition = partition,
        .file_id = copy_text(copier, record_text(record, "fileId")),
        .file_name = copy_text(copier, slash  ? slash + 1
                                       : path ? path
                                              : ""),
        .previous_instant = copy_unless_empty(copier, previous),
        .previous_file_name = copy_unless_empty(copier, record_text(record, "prevBaseFile")),
        .rows = count_of(record, "numWrites"),
        .inserts = count_of(record, "numInserts"),
        .updates = count_of(record, "numUpdateWrites"),
        .deletes = count_of(record, "numDeletes"),
        .size_bytes = count_of(record, "fileSizeInBytes"),
        .milliseconds = count_of(times, "totalCreateTime") + count_of(times, "totalUpsertTime"),
    };
}

/* Room for the items of all the arrays in a map. */
static void *alloc_items(struct copier *copier, json_t *map, size_t item_size) {
    size_t count = 0;
    const char *key;
    json_t *items;
    json_object_foreach(map, key, items) count += json_array_size(items);
    void *room = arena_alloc(copier->arena, count, item_size);
    copier->failed |= !room;
    return room;
}

static void read_files(struct copier *copier, const json_t *record, struct commit_metadata *out) {
    json_t *written = json_object_get(record, "partitionToWriteStats");
    json_t *replaced = json_object_get(record, "partitionToReplaceFileIds");
    struct write_stat *stats = alloc_items(copier, written, sizeof *stats);
    struct file_group_id *groups = alloc_items(copier, replaced, sizeof *groups);
    if (!stats || !groups) return;
    copier->damaged |= record && !written;
    const char *key;
    json_t *items;
    json_object_foreach(written, key, items) {
        const char *partition = copy_text(copier, key);
        for (size_t i = 0; i < json_array_size(items); i++)
            stats[out->stat_count++] = read_stat(copier, partition, json_array_get(items, i));
    }
    json_object_foreach(replaced, key, items) {
        const char *partition = copy_text(copier, key);
        for (size_t i = 0; i < json_array_size(items); i++) {
            const char *file_id = json_string_value(json_array_get(items, i));
            copier->damaged |= !file_id;
            groups[out->replaced_count++] =
                (struct file_group_id){partition, copy_text(copier, file_id)};
        }
    }
    out->stats = stats;
    out->replaced = groups;
}

/* Streamer does not name its source, but a position in Kafka starts with the topic. */
static struct checkpoint read_checkpoint(struct copier *copier, const json_t *extra) {
    struct checkpoint found = {copy_text(copier, record_text(extra, SOURCE_KEY)),
                               copy_unless_empty(copier, record_text(extra, POSITION_KEY)),
                               copy_text(copier, record_text(extra, SOURCE_TABLE_KEY))};
    if (!found.position)
        found.position = copy_unless_empty(copier, record_text(extra, OLD_POSITION_KEY));
    if (found.source || !found.position) return found;
    found.source = arena_printf(copier->arena, CHECKPOINT_KAFKA "%.*s",
                                (int)strcspn(found.position, ","), found.position);
    copier->failed |= !found.source;
    return found;
}

lochan_status commit_from_record(const json_t *record, struct arena *arena,
                                 struct commit_metadata *out, lochan_error *err) {
    struct copier copier = {.arena = arena};
    const json_t *extra = json_object_get(record, "extraMetadata");
    const char *operation = record_text(record, "operationType");
    const char *internal_schema = record_text(extra, "latest_schema");
    *out = (struct commit_metadata){
        .operation = operation ? copy_text(&copier, operation) : "UNKNOWN",
        .schema = copy_unless_empty(&copier, record_text(extra, "schema")),
        .batch_id = copy_text(&copier, record_text(extra, BATCH_ID_KEY)),
        .checkpoint = read_checkpoint(&copier, extra),
        .has_internal_schema = internal_schema && *internal_schema,
    };
    read_files(&copier, record, out);
    if (copier.failed) return error_no_memory(err);
    if (copier.damaged) return error_set(err, LOCHAN_CORRUPT, "its list of files is damaged");
    return LOCHAN_OK;
}

bool commit_is_service(const struct commit_metadata *commit) {
    static const char *const services[] = {"CLUSTER", "COMPACT", "LOG_COMPACT", "INDEX"};
    for (size_t i = 0; commit->operation && i < COUNT_OF(services); i++)
        if (strcmp(commit->operation, services[i]) == 0) return true;
    return false;
}

lochan_status commit_read_batch_id(struct bytes file, struct arena *arena, const char **out,
                                   lochan_error *err) {
    *out = NULL;
    if (!avro_container_may_hold(file, BATCH_ID_KEY)) return LOCHAN_OK;
    json_t *record;
    TRY(instant_file_decode(file, &record, err));
    struct copier copier = {.arena = arena};
    *out = copy_text(&copier, record_text(json_object_get(record, "extraMetadata"), BATCH_ID_KEY));
    json_decref(record);
    return copier.failed ? error_no_memory(err) : LOCHAN_OK;
}

lochan_status commit_has_batch_id(struct bytes file, const char *batch_id, bool *has,
                                  lochan_error *err) {
    *has = false;
    if (!avro_container_may_hold(file, batch_id)) return LOCHAN_OK;
    struct arena scratch = {0};
    const char *found;
    lochan_status status = commit_read_batch_id(file, &scratch, &found, err);
    *has = found && strcmp(found, batch_id) == 0;
    arena_release(&scratch);
    return status;
}

/* Each returns whether it succeeded. */
static bool set_text(json_t *record, const char *field, const char *text) {
    return !text || json_object_set_new_nocheck(record, field, json_string_nocheck(text)) == 0;
}

static bool set_count(json_t *record, const char *field, uint64_t count) {
    return json_object_set_new_nocheck(record, field, json_integer((json_int_t)count)) == 0;
}

/* Each log is a file of its own, so it is the first version and starts at 0. */
static bool fill_log_stat(json_t *record, const struct write_stat *stat) {
    return set_count(record, "logVersion", 1) && set_count(record, "logOffset", 0) &&
           set_text(record, "baseFile", "") &&
           json_array_append_new(record_entry(record, "logFiles", json_array),
                                 json_string_nocheck(stat->file_name)) == 0;
}

static bool fill_stat(json_t *record, const struct write_stat *stat, struct arena *scratch) {
    /* Hudi reads these into primitives, so none may be null. */
    static const char *const zeros[] = {
        "totalWriteErrors",
        "totalLogRecords",
        "totalUpdatedRecordsCompacted",
        "totalLogBlocks",
        "totalCorruptLogBlock",
        "totalRollbackBlocks",
        "totalLogFilesCompacted",
        "totalLogReadTimeMs",
        "totalLogSizeCompacted",
        "numUpdates",
    };
    for (size_t i = 0; i < COUNT_OF(zeros); i++)
        if (!set_count(record, zeros[i], 0)) return false;
    if (write_stat_is_log(stat) && !fill_log_stat(record, stat)) return false;
    const char *path = storage_join(scratch, stat->partition, stat->file_name);
    const char *previous = stat->previous_instant;
    json_t *times = record_entry(record, "runtimeStats", json_object);
    return path && set_text(record, "fileId", stat->file_id) && set_text(record, "path", path) &&
           set_text(record, "partitionPath", stat->partition) &&
           set_text(record, "prevCommit", previous ? previous : NO_COMMIT) &&
           set_text(record, "prevBaseFile", stat->previous_file_name) &&
           set_count(record, "numWrites", stat->rows) &&
           set_count(record, "numInserts", stat->inserts) &&
           set_count(record, "numUpdateWrites", stat->updates) &&
           set_count(record, "numDeletes", stat->deletes) &&
           set_count(record, "totalWriteBytes", stat->size_bytes) &&
           set_count(record, "fileSizeInBytes", stat->size_bytes) &&
           set_count(times, "totalScanTime", 0) &&
           set_count(times, "totalCreateTime", previous ? 0 : stat->milliseconds) &&
           set_count(times, "totalUpsertTime", previous ? stat->milliseconds : 0);
}

static bool fill_checkpoint(json_t *extra, const struct checkpoint *checkpoint) {
    if (!checkpoint->position) return true;
    bool is_kafka = strncmp(checkpoint->source, CHECKPOINT_KAFKA, strlen(CHECKPOINT_KAFKA)) == 0;
    return set_text(extra, POSITION_KEY, checkpoint->position) &&
           set_text(extra, OLD_POSITION_KEY, is_kafka ? checkpoint->position : NULL) &&
           set_text(extra, SOURCE_KEY, checkpoint->source) &&
           set_text(extra, SOURCE_TABLE_KEY, checkpoint->source_table);
}

/* Hudi reads the maps unchecked, so they are there even if empty. */
static bool fill_commit(json_t *record, const struct commit_metadata *commit,
                        struct arena *scratch) {
    json_t *written = record_entry(record, "partitionToWriteStats", json_object);
    json_t *replaced = record_entry(record, "partitionToReplaceFileIds", json_object);
    json_t *extra = record_entry(record, "extraMetadata", json_object);
    if (!written || !replaced || !extra) return false;
    for (size_t i = 0; i < commit->stat_count; i++) {
        json_t *list = record_entry(written, commit->stats[i].partition, json_array);
        json_t *stat = json_object();
        if (json_array_append_new(list, stat) != 0) return false;
        if (!fill_stat(stat, &commit->stats[i], scratch)) return false;
    }
    for (size_t i = 0; i < commit->replaced_count; i++) {
        json_t *list = record_entry(replaced, commit->replaced[i].partition, json_array);
        if (json_array_append_new(list, json_string_nocheck(commit->replaced[i].file_id)) != 0)
            return false;
    }
    return set_text(extra, "schema", commit->schema) &&
           set_text(extra, BATCH_ID_KEY, commit->batch_id) &&
           fill_checkpoint(extra, &commit->checkpoint) &&
           set_text(record, "operationType", commit->operation) &&
           json_object_set_new_nocheck(
               record, "compacted", json_boolean(strcmp(commit->operation, "COMPACT") == 0)) == 0;
}

json_t *commit_to_record(const struct commit_metadata *commit) {
    struct arena scratch = {0};
    json_t *record = json_object();
    bool filled = fill_commit(record, commit, &scratch);
    arena_release(&scratch);
    if (filled) return record;
    json_decref(record);
    return NULL;
}
