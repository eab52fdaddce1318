#include "metadata/entries.h"

#include "metadata/shard_file.h"
#include "metadata/store.h"

void entry_batch_release(struct entry_batch *batch) {
    for (size_t i = 0; i < batch->count; i++) buffer_release(&batch->parts[i].stats);
    arena_release(&batch->arena);
    *batch = (struct entry_batch){0};
}

static lochan_status check_maintainable(const struct table *table,
                                        const struct index_definition *definition,
                                        lochan_error *err) {
    const char *name = definition->name, *fault = NULL;
    const struct partition_ops *ops = partition_ops_find(name);
    if (!metadata_is_listed(&table->properties, name))
        fault = "which another writer has not finished building";
    else if (!ops)
        fault = strncmp(name, "expr_index_", 11) ? "of a kind that lochan does not know"
                                                 : "an expression index, which only Spark computes";
    else if (!definition->version)
        fault = "in a version that lochan does not know";
    else if (!metadata_is_listed(&table->properties, FILES_PARTITION))
        fault = "but not the partition files";
    if (!fault) return LOCHAN_OK;
    return error_set(err, LOCHAN_UNSUPPORTED,
                     "the metadata table has %s, %s. A write would leave it wrong; `lochan config "
                     "TABLE hoodie.metadata.index.drop=%s` drops it",
                     name, fault, name);
}

lochan_status entries_open(const struct table *table, const char *time, struct entry_batch *batch,
                           lochan_error *err) {
    TRY(metadata_list(&table->properties, true, &batch->arena, &batch->partitions, err));
    if (!batch->partitions.count) return LOCHAN_OK;
    TRY(definitions_read(table->storage, &table->properties, &batch->arena, &batch->definitions,
                         err));
    batch->parts = arena_alloc(&batch->arena, batch->partitions.count, sizeof *batch->parts);
    time = arena_strdup(&batch->arena, time);
    if (!batch->parts || !time) return error_no_memory(err);
    while (batch->count < batch->partitions.count) {
        struct entry_files *part = &batch->parts[batch->count];
        part->definition =
            definitions_find(batch->definitions, batch->partitions.names[batch->count++]);
        part->time = time;
        TRY(check_maintainable(table, &part->definition, err));
    }
    return LOCHAN_OK;
}

static struct metadata_job job_of(const struct table *table, struct entry_batch *batch,
                                  const struct entry_files *part) {
    return (struct metadata_job){.table = table,
                                 .time = part->time,
                                 .definition = &part->definition,
                                 .definitions = batch->definitions,
                                 .partitions = batch->partitions,
                                 .arena = &batch->arena,
                                 .shared_statistics = &batch->shared_statistics};
}

static lochan_status open_sink(struct metadata_job *job, bool writes_base_files,
                               lochan_error *err) {
    struct metadata_sink_options options = {.partition = job->definition->name,
                                            .sharding = metadata_sharding_of(job->definition),
                                            .writes_base_files = writes_base_files};
    return metadata_sink_open(job->table, &options, &job->sink, err);
}

static lochan_status open_shards(struct metadata_job *job, lochan_error *err) {
    struct metadata_read_options options = {.partition = job->definition->name,
                                            .sharding = metadata_sharding_of(job->definition)};
    TRY(metadata_reader_open(job->table, &options, &job->reader, err));
    if (job->definition->is_partitioned) return LOCHAN_OK;
    struct slice_list groups = metadata_reader_slices(job->reader);
    if (!groups.count)
        return error_set(err, LOCHAN_NOT_FOUND,
                         "it has no file group; `lochan config TABLE "
                         "hoodie.metadata.index.drop=%s` drops it",
                         job->definition->name);
    return metadata_sink_add_shards(job->sink, groups, &(struct shard_range){0}, err);
}

bool entries_follow_rows(const struct entry_files *part) {
    return partition_ops_find(part->definition.name)->follows_rows;
}

struct adoption {
    struct storage *storage;
    const struct drafted_entries *drafted;
    const char *partition;
};

static lochan_status move_draft(void *argument, size_t index, lochan_error *err) {
    const struct adoption *all = argument;
    const struct write_stat *file = &all->drafted->files[index];
    if (strcmp(file->partition, all->partition) != 0) return LOCHAN_OK;
    struct arena scratch = {0};
    const char *name = storage_join(&scratch, file->partition, file->file_name);
    const char *from = name ? storage_join(&scratch, all->drafted->folders[index], name) : NULL,
               *to = name ? storage_join(&scratch, METADATA_FOLDER, name) : NULL;
    lochan_status status =
        from && to ? storage_move(all->storage, from, to, err) : error_no_memory(err);
    arena_release(&scratch);
    return status;
}

/* They are listed first, so that a failure leaves none that is unknown. */
static lochan_status adopt_drafts(const struct table *table, struct entry_batch *batch,
                                  struct entry_files *part, const struct drafted_entries *drafted,
                                  lochan_error *err) {
    struct adoption all = {table->storage, drafted, part->definition.name};
    for (size_t i = 0; i < drafted->count; i++) {
        struct write_stat stat = drafted->files[i];
        if (strcmp(stat.partition, all.partition) != 0) continue;
        TRY(shard_file_keep_stat(&stat, &batch->arena, err));
        buffer_append(&part->stats, &stat, sizeof stat);
    }
    TRY(buffer_status(&part->stats, err));
    return storage_overlap(table->storage, drafted->count, move_draft, &all, err);
}

lochan_status entries_write(const struct table *table, struct entry_batch *batch,
                            struct entry_files *part, const struct table_event *event,
                            const struct drafted_entries *drafted, lochan_error *err) {
    const struct partition_ops *ops = partition_ops_find(part->definition.name);
    if (event->kind == EVENT_CLEAN && !ops->clean) return LOCHAN_OK;
    struct metadata_job job = job_of(table, batch, part);
    bool adopts = job.skips_rows = drafted && ops->follows_rows;
    lochan_status status;
    TRY_OR_DONE(open_sink(&job, false, err));
    TRY_OR_DONE(open_shards(&job, err));
    TRY_OR_DONE(event->kind == EVENT_CLEAN ? ops->clean(&job, event->cleaned, err)
                                           : ops->commit(&job, event, err));
    status = adopts ? adopt_drafts(table, batch, part, drafted, err)
                    : metadata_sink_finish(job.sink, part->time, &batch->arena, &part->stats, err);
    part->needs_latest_snapshot =
        job.needs_latest_snapshot || (adopts && drafted->needs_latest_snapshot);
    part->new_source_fields = job.new_source_fields;
done:
    metadata_sink_close(job.sink);
    metadata_reader_close(job.reader);
    return error_wrap(err, status, "updating the metadata table's %s", part->definition.name);
}

lochan_status entries_pack(const struct table *table, struct entry_batch *batch,
                           struct entry_files *part, const struct table_event *event,
                           struct sink_parcels parcels, lochan_error *err) {
    struct metadata_job job = job_of(table, batch, part);
    job.is_collecting = true;
    lochan_status status;
    TRY_OR_DONE(open_sink(&job, false, err));
    TRY_OR_DONE(open_shards(&job, err));
    TRY_OR_DONE(partition_ops_find(part->definition.name)->commit(&job, event, err));
    status = metadata_sink_pack(job.sink, parcels, err);
    part->needs_latest_snapshot = job.needs_latest_snapshot;
done:
    metadata_sink_close(job.sink);
    metadata_reader_close(job.reader);
    return error_wrap(err, status, "updating the metadata table's %s", part->definition.name);
}

lochan_status metadata_add_groups(struct metadata_job *job, const char *prefix, size_t count,
                                  struct shard_range *out, lochan_error *err) {
    struct slice_list groups = {arena_alloc(job->arena, count, sizeof *groups.files), count};
    if (!groups.files) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        const char *id = groups.files[i].file_id =
            arena_printf(job->arena, "%s-%04zu-0", prefix, i);
        if (!id) return error_no_memory(err);
        if (!job->is_collecting)
            TRY(metadata_create_shard(job->table, job->definition->name, id, job->time, err));
    }
    job->needs_latest_snapshot = true;
    return metadata_sink_add_shards(job->sink, groups, out, err);
}

lochan_status entries_define(const struct table *table, struct entry_batch *batch,
                             struct entry_files *part, size_t *group_count, lochan_error *err) {
    const char *name = part->definition.name;
    const struct partition_ops *ops = partition_ops_find(name);
    if (!ops) return error_set(err, LOCHAN_UNSUPPORTED, "lochan cannot build %s", name);
    struct metadata_job job = job_of(table, batch, part);
    return error_wrap(err, ops->define(&job, &part->definition, group_count, err),
                      "the metadata table's %s", name);
}

static lochan_status add_first_groups(struct metadata_job *job, const struct partition_ops *ops,
                                      size_t count, lochan_error *err) {
    char *prefix =
        arena_strdup(job->arena, ops->file_id_prefix ? ops->file_id_prefix : job->definition->name);
    if (!prefix) return error_no_memory(err);
    for (char *at = prefix; (at = strchr(at, '_'));) *at = '-';
    return metadata_add_groups(job, prefix, count, &(struct shard_range){0}, err);
}

lochan_status entries_build(const struct table *table, struct entry_batch *batch,
                            struct entry_files *part, size_t group_count, lochan_error *err) {
    const char *name = part->definition.name;
    const struct partition_ops *ops = partition_ops_find(name);
    struct metadata_job job = job_of(table, batch, part);
    lochan_status status;
    TRY_OR_DONE(store_create_partition(table, name, part->time, group_count, err));
    TRY_OR_DONE(open_sink(&job, true, err));
    if (group_count) TRY_OR_DONE(add_first_groups(&job, ops, group_count, err));
    TRY_OR_DONE(ops->build(&job, err));
    status = metadata_sink_finish(job.sink, part->time, &batch->arena, &part->stats, err);
done:
    metadata_sink_close(job.sink);
    return error_wrap(err, status, "building the metadata table's %s", name);
}
