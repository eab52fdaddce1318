/* Keeping the record index. */
#include "metadata/record_index.h"

#include "metadata/key_changes.h"
#include "metadata/repeats.h"
#include "slice/base_reader.h"
#include "table/instant_time.h"

/* ---- File groups ---- */

static lochan_status count_rows(const struct table *table, struct slice_list slices, uint64_t *rows,
                                lochan_error *err) {
    for (size_t i = 0; i < slices.count; i++) {
        if (!slices.files[i].path) continue;
        struct parquet_reader *reader = NULL;
        TRY(base_open(table, &slices.files[i], &reader, err));
        *rows += parquet_footer(reader)->row_count;
        parquet_close(reader);
    }
    return LOCHAN_OK;
}

lochan_status record_index_group_count(const struct table *table, struct slice_list slices,
                                       bool is_partitioned, size_t *out, lochan_error *err) {
    /* As Hudi has it: entries of 48 bytes fill half of 1 GiB. */
    enum { ROWS_A_GROUP = (1 << 30) / 48 / 2 };
    const struct record_index_settings *settings = &table->settings.record_index;
    struct group_bounds bounds = is_partitioned ? settings->partition_groups : settings->groups;
    uint64_t rows = 0;
    if (bounds.least < bounds.most) TRY(count_rows(table, slices, &rows, err));
    *out = (size_t)MIN(MAX(bounds.least, rows / ROWS_A_GROUP), bounds.most);
    return LOCHAN_OK;
}

static lochan_status define(const struct metadata_job *job, struct index_definition *definition,
                            size_t *group_count, lochan_error *err) {
    const struct table *table = job->table;
    if (!table->layout.has_meta_fields)
        return error_set(err, LOCHAN_UNSUPPORTED,
                         "a record index needs the meta columns (hoodie.populate.meta.fields)");
    if (definition->is_partitioned && table->layout.version < 9)
        return error_set(err, LOCHAN_REFUSED,
                         "the partitioned record index needs --table-version 9");
    if (table->layout.version >= 9) {
        definition->type = RECORD_INDEX_PARTITION;
        definition->function = "";
    }
    *group_count = 0;
    if (definition->is_partitioned) return LOCHAN_OK;
    struct slice_list slices;
    TRY(view_all_slices(table, job->arena, &slices, err));
    return record_index_group_count(table, slices, false, group_count, err);
}

/* ---- Entries ---- */

struct recorder {
    struct metadata_job *job;
    struct instant_clock clock;
    /* In the partitioned form, the shards of each data partition. */
    struct name_set partitions;
    struct buffer shards;         /* struct shard_range */
    struct repeat_check *repeats; /* NULL if the write has made sure itself */
};

/* `recorder` has only its job on entry. */
static lochan_status recorder_open(struct recorder *recorder, lochan_error *err) {
    const char *zone = recorder->job->table->layout.timeline_zone;
    return instant_clock_open(zone ? zone : "UTC", recorder->job->arena, &recorder->clock, err);
}

static void recorder_close(struct recorder *recorder) {
    repeat_check_close(recorder->repeats);
    name_set_release(&recorder->partitions);
    buffer_release(&recorder->shards);
}

static lochan_status find_or_add_groups(struct metadata_job *job, const char *partition,
                                        struct slice_list slices, struct shard_range *out,
                                        lochan_error *err) {
    struct shard_range stored = {0};
    struct record_index index = {job->reader, true, job->table};
    if (job->reader) TRY(record_index_shards(index, partition, &stored, err));
    if (stored.count) {
        struct file_slice *groups = metadata_reader_slices(job->reader).files + stored.first;
        return metadata_sink_add_shards(job->sink, (struct slice_list){groups, stored.count}, out,
                                        err);
    }
    size_t count;
    TRY(record_index_group_count(job->table, slices, true, &count, err));
    const char *prefix = record_index_group_prefix(job->arena, partition);
    return prefix ? metadata_add_groups(job, prefix, count, out, err) : error_no_memory(err);
}

/* Hudi expects groups for every partition that it finds listed, whether or not it has keys. New
 * groups are sized for `slices`. */
static lochan_status add_partition(struct recorder *recorder, const char *partition,
                                   struct slice_list slices, lochan_error *err) {
    if (!recorder->job->definition->is_partitioned) return LOCHAN_OK;
    uint32_t number;
    TRY(name_set_add(&recorder->partitions, bytes_of(partition), &number, err));
    if (number < BUFFER_COUNT(&recorder->shards, struct shard_range)) return LOCHAN_OK;
    struct shard_range shards;
    TRY(find_or_add_groups(recorder->job, partition, slices, &shards, err));
    buffer_append(&recorder->shards, &shards, sizeof shards);
    return buffer_status(&recorder->shards, err);
}

static lochan_status record_keys(void *argument, const struct changed_keys *changed,
                                 lochan_error *err) {
    const struct recorder *recorder = argument;
    if (recorder->repeats) TRY(repeat_check_take(recorder->repeats, changed, err));
    struct bytes partition = bytes_of(changed->group.partition);
    uint32_t number = name_set_find(&recorder->partitions, partition);
    struct shard_range shards = {0};
    if (number != NAME_ABSENT) shards = BUFFER_ITEMS(&recorder->shards, struct shard_range)[number];
    struct metadata_record record = {
        .type = METADATA_RECORD_LOCATION,
        .location = metadata_location_of(partition, bytes_of(changed->group.file_id),
                                         instant_clock_utc_ms(&recorder->clock, changed->instant))};
    return sink_put_column(recorder->job->sink, shards, changed->keys,
                           changed->change == KEYS_ADDED ? &record : NULL, err);
}

static lochan_status record_snapshot(struct recorder *recorder, lochan_error *err) {
    struct metadata_job *job = recorder->job;
    struct name_list partitions = {0};
    struct slice_list slices;
    TRY(recorder_open(recorder, err));
    TRY(view_all_slices(job->table, job->arena, &slices, err));
    if (job->definition->is_partitioned)
        TRY(view_partitions(job->table, job->arena, &partitions, err));
    for (size_t i = 0, end = 0; i < partitions.count; i++) {
        size_t begin = end;
        while (end < slices.count && !strcmp(slices.files[end].partition, partitions.names[i]))
            end++;
        TRY(add_partition(recorder, partitions.names[i],
                          (struct slice_list){slices.files + begin, end - begin}, err));
    }
    for (size_t i = 0; i < slices.count; i++)
        TRY(add_partition(recorder, slices.files[i].partition, (struct slice_list){0}, err));
    return key_changes_of_slices(
        job->table, slices, &(struct key_listener){.take = record_keys, .argument = recorder}, err);
}

static lochan_status build(struct metadata_job *job, lochan_error *err) {
    struct recorder recorder = {.job = job};
    lochan_status status = record_snapshot(&recorder, err);
    recorder_close(&recorder);
    return status;
}

/* Whether the write has looked for its new keys wherever the index wants them to be unique. */
static bool has_looked(const struct metadata_job *job) {
    const struct table *table = job->table;
    const struct settings *settings = &table->settings;
    if (table->operation == OPERATION_DELETE || !table->layout.key_fields.count) return true;
    if (table->operation == OPERATION_INSERT && settings->duplicates == DUPLICATES_ALLOW)
        return false;
    if (job->definition->is_partitioned || !table->layout.partition_fields.count) return true;
    return table->operation != OPERATION_OVERWRITE &&
           index_kind_is_global(settings->index, &settings->indexing);
}

static lochan_status record_commit(struct recorder *recorder, const struct table_event *event,
                                   lochan_error *err) {
    struct metadata_job *job = recorder->job;
    const struct commit_metadata *commit = event->commit;
    TRY(recorder_open(recorder, err));
    for (size_t i = 0; i < commit->stat_count; i++)
        TRY(add_partition(recorder, commit->stats[i].partition, (struct slice_list){0}, err));
    for (size_t i = 0; i < commit->replaced_count; i++)
        TRY(add_partition(recorder, commit->replaced[i].partition, (struct slice_list){0}, err));
    if (job->skips_rows) return LOCHAN_OK;
    if (event->kind == EVENT_WRITE && !has_looked(job))
        TRY(repeat_check_open(job, commit, &recorder->repeats, err));
    TRY(key_changes_of_commit(job->table, event->time, NULL, commit,
                              &(struct key_listener){.take = record_keys, .argument = recorder},
                              err));
    return recorder->repeats ? repeat_check_finish(recorder->repeats, err) : LOCHAN_OK;
}

static lochan_status follow_commit(struct metadata_job *job, const struct table_event *event,
                                   lochan_error *err) {
    if (event->kind == EVENT_COMPACTION) return LOCHAN_OK;
    struct recorder recorder = {.job = job};
    lochan_status status = record_commit(&recorder, event, err);
    recorder_close(&recorder);
    return status;
}

const struct partition_ops record_index_ops = {
    .name = RECORD_INDEX_PARTITION,
    .follows_rows = true,
    .define = define,
    .build = build,
    .commit = follow_commit,
};
