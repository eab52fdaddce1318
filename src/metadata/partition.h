/* A kind of metadata partition: how its entries follow from the data table. The metadata table
 * calls these functions, and takes care of file groups, instants and failures. */
#ifndef LOCHAN_METADATA_PARTITION_H
#define LOCHAN_METADATA_PARTITION_H

#include "commit/companion.h"
#include "metadata/definitions.h"
#include "metadata/reader.h"
#include "metadata/sink.h"

/* One partition's part in one commit of the metadata table. */
struct metadata_job {
    /* The data table at the snapshot before the event, or at the one to build from. It has no
     * schema if it has no commit; an event's schema is in its commit. */
    const struct table *table;
    const char *time; /* the instant of the metadata table's commit */
    const struct index_definition *definition;
    struct definitions definitions; /* of every partition */
    struct name_list partitions;    /* all that the table has or is being given */
    /* Takes the entries. It has the partition's shards, as the zeroed range; but none at first if
     * the definition `is_partitioned`. */
    struct metadata_sink *sink;
    struct metadata_reader *reader; /* of this partition, at the snapshot; NULL for a new one */
    struct arena *arena;            /* lasts until the entries are written; not thread-safe */
    /* The same for every partition's job of one commit: NULL at first, and for what one kind
     * works out and another needs, such as the statistics of the new files. Lives in `arena`. */
    void **shared_statistics;
    /* For a kind that `follows_rows`. Either other processes have read the rows, and the job only
     * checks the event and adds groups; or it is one of theirs, and its groups are only named. */
    bool skips_rows, is_collecting;
    /* Set this if the entries are right only as long as no rival commits first. If one does, the
     * function is called again under the table's lock, with the table as it is then. */
    bool needs_latest_snapshot;
    /* Set this to have the definition list other columns once the commit has landed. */
    struct name_list new_source_fields;
};

struct partition_ops {
    const char *name;           /* of the partition; or, if it ends in `_`, how such names begin */
    const char *file_id_prefix; /* "col-stats"; NULL for the name with `-` in the place of `_` */
    const char *needs;          /* a partition without which this one is dropped too, or NULL */
    bool follows_rows; /* it has an entry for each, and a file group's need no other group's */

    /* The switches that ask for a partition (hoodie.metadata.*.enable, .index.secondary.column and
     * .index.drop) are the metadata table's; any other option of a kind is the kind's own. A new
     * secondary index comes with its column in `source_fields`.
     *
     * For a new partition: fills in `definition`, which has its name and version 1, and chooses the
     * number of file groups; 0 if `build` adds them. `job->sink` is NULL. May refuse. */
    lochan_status (*define)(const struct metadata_job *job, struct index_definition *definition,
                            size_t *group_count, lochan_error *err);
    /* Gives the entries of the whole snapshot. */
    lochan_status (*build)(struct metadata_job *job, lochan_error *err);
    /* Gives the entries of a write, compaction or clustering. */
    lochan_status (*commit)(struct metadata_job *job, const struct table_event *event,
                            lochan_error *err);
    /* Gives the entries for files that were deleted. May be NULL. */
    lochan_status (*clean)(struct metadata_job *job, const struct obsolete_list *files,
                           lochan_error *err);
};

/* NULL for a partition that lochan cannot maintain. The list of kinds is in partition.c. */
const struct partition_ops *partition_ops_find(const char *partition);

/* For a partition whose file groups come in sets, as in the partitioned record index: adds the
 * groups "<prefix>-0000-0" and on, to the table and to the sink. They go away with a commit
 * that fails. Sets `needs_latest_snapshot`, since a rival may add the same. */
lochan_status metadata_add_groups(struct metadata_job *job, const char *prefix, size_t count,
                                  struct shard_range *out, lochan_error *err);

static inline enum metadata_sharding metadata_sharding_of(const struct index_definition *index) {
    return index->version == 2 && index->type && !strcmp(index->type, "secondary_index")
               ? SHARD_BY_SECONDARY_VALUE
               : SHARD_BY_KEY;
}

#endif
