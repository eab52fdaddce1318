/* Having the kinds of partition write their entries. */
#ifndef LOCHAN_METADATA_ENTRIES_H
#define LOCHAN_METADATA_ENTRIES_H

#include "metadata/partition.h"

/* The logs that other processes have written for the partitions that follow rows (drafting.h). */
struct drafted_entries {
    const struct write_stat *files;
    const char *const *folders; /* one for each */
    size_t count;
    /* The metadata table's latest completion before they began. */
    char horizon[INSTANT_TEXT_BYTES];
    bool needs_latest_snapshot;
};

/* One partition's files of one instant. */
struct entry_files {
    struct index_definition definition;
    const char *time;
    struct buffer stats;        /* struct write_stat */
    bool needs_latest_snapshot; /* this and the next as the job left them */
    struct name_list new_source_fields;
};

/* What the partitions of one commit, or of one build, share. A zeroed one is empty. */
struct entry_batch {
    struct arena arena;
    struct name_list partitions; /* as a job has them */
    struct definitions definitions;
    void *shared_statistics;
    struct entry_files *parts;
    size_t count;
};

void entry_batch_release(struct entry_batch *batch);

/* Refuses the first partition in the table's properties that lochan cannot maintain. Else gives the
 * batch a part for each, at `time`. */
lochan_status entries_open(const struct table *table, const char *time, struct entry_batch *batch,
                           lochan_error *err);

bool entries_follow_rows(const struct entry_files *part);

/* Writes the part's logs for an event, or moves in those of `drafted`, which may be NULL.
 * LOCHAN_NOT_FOUND if the partition has no file group. */
lochan_status entries_write(const struct table *table, struct entry_batch *batch,
                            struct entry_files *part, const struct table_event *event,
                            const struct drafted_entries *drafted, lochan_error *err);

/* Packs the entries of those logs instead. Nothing is written. */
lochan_status entries_pack(const struct table *table, struct entry_batch *batch,
                           struct entry_files *part, const struct table_event *event,
                           struct sink_parcels parcels, lochan_error *err);

/* Completes the definition of a new partition, or refuses it. Nothing is written. */
lochan_status entries_define(const struct table *table, struct entry_batch *batch,
                             struct entry_files *part, size_t *group_count, lochan_error *err);

/* Writes a new partition's folder, file groups and base files. */
lochan_status entries_build(const struct table *table, struct entry_batch *batch,
                            struct entry_files *part, size_t group_count, lochan_error *err);

#endif
