/* A parcel is a run of sections, as metadata_sink_pack makes them. */
#include "metadata/drafting.h"

#include "metadata/key_changes.h"
#include "metadata/store.h"

static lochan_status count_groups(const struct table *table, const struct index_definition *index,
                                  size_t *count, lochan_error *err) {
    struct metadata_read_options options = {.partition = index->name,
                                            .sharding = metadata_sharding_of(index)};
    struct metadata_reader *reader = NULL;
    lochan_status status = metadata_reader_open(table, &options, &reader, err);
    if (status == LOCHAN_OK) *count += metadata_reader_slices(reader).count;
    metadata_reader_close(reader);
    return status;
}

static lochan_status survey(const struct table *table, const struct entry_batch *batch,
                            struct commit_metadata *commit, struct arena *arena,
                            size_t *group_count, lochan_error *err) {
    bool follows_values = false;
    for (const struct entry_files *part = batch->parts; part < batch->parts + batch->count;
         part++) {
        if (!entries_follow_rows(part)) continue;
        follows_values |= strcmp(part->definition.name, RECORD_INDEX_PARTITION) != 0;
        /* Each data partition has groups of its own, which the commit may have to add. */
        if (part->definition.is_partitioned)
            *group_count += commit->stat_count;
        else
            TRY(count_groups(table, &part->definition, group_count, err));
    }
    TRY(key_changes_narrow(table, follows_values, arena, commit, err));
    if (!commit->stat_count) *group_count = 0;
    return LOCHAN_OK;
}

lochan_status drafting_begin(const struct table *table, struct commit_metadata *commit,
                             struct arena *arena, struct drafted_entries *out, size_t *group_count,
                             lochan_error *err) {
    *group_count = 0;
    if (!metadata_is_listed(&table->properties, RECORD_INDEX_PARTITION)) return LOCHAN_OK;
    struct timeline own;
    struct entry_batch batch = {0};
    lochan_status status;
    TRY_OR_DONE(store_list(table, &own, err));
    const char *horizon = store_last_completion(&own);
    memcpy(out->horizon, horizon, strlen(horizon) + 1);
    TRY_OR_DONE(entries_open(table, "", &batch, err));
    status = survey(table, &batch, commit, arena, group_count, err);
done:
    entry_batch_release(&batch);
    timeline_release(&own);
    return status;
}

lochan_status drafting_collect(const struct table *table, const char *time,
                               const struct commit_metadata *commit, struct sink_parcels parcels,
                               bool *needs_latest_snapshot, lochan_error *err) {
    struct table_event event = {EVENT_WRITE, time, .commit = commit};
    struct entry_batch batch = {0};
    lochan_status status;
    TRY_OR_DONE(entries_open(table, time, &batch, err));
    for (struct entry_files *part = batch.parts; part < batch.parts + batch.count; part++) {
        if (!entries_follow_rows(part)) continue;
        TRY_OR_DONE(entries_pack(table, &batch, part, &event, parcels, err));
        *needs_latest_snapshot |= part->needs_latest_snapshot;
    }
done:
    entry_batch_release(&batch);
    return status;
}

static lochan_status unpack_sections(struct metadata_sink *sink, struct bytes partition,
                                     struct bytes parcel, lochan_error *err) {
    for (struct cursor in = cursor_over(parcel); in.left;) {
        struct sink_section section;
        TRY(sink_section_take(&in, &section, err));
        if (bytes_equal(section.partition, partition))
            TRY(metadata_sink_unpack(sink, &section, err));
    }
    return LOCHAN_OK;
}

static lochan_status find_partitions(struct bytes parcel, struct name_set *out, lochan_error *err) {
    for (struct cursor in = cursor_over(parcel); in.left;) {
        struct sink_section section;
        TRY(sink_section_take(&in, &section, err));
        TRY(name_set_add(out, section.partition, &(uint32_t){0}, err));
    }
    return LOCHAN_OK;
}

lochan_status drafting_write(const struct table *table, const char *time, const char *folder,
                             const struct bytes *parcels, size_t count, struct arena *arena,
                             struct buffer *stats, lochan_error *err) {
    struct name_set partitions = {0};
    struct metadata_sink *sink = NULL;
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < count; i++) TRY_OR_DONE(find_partitions(parcels[i], &partitions, err));
    for (size_t number = 0; number < name_set_count(&partitions); number++) {
        struct bytes name = name_set_get(&partitions, number);
        struct metadata_sink_options options = {(const char *)name.data, .draft_folder = folder};
        TRY_OR_DONE(metadata_sink_open(table, &options, &sink, err));
        for (size_t i = 0; i < count; i++)
            TRY_OR_DONE(unpack_sections(sink, name, parcels[i], err));
        TRY_OR_DONE(metadata_sink_finish(sink, time, arena, stats, err));
        metadata_sink_close(sink);
        sink = NULL;
    }
done:
    metadata_sink_close(sink);
    name_set_release(&partitions);
    return status;
}
