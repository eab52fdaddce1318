/* The coordinator of a split write, as its rounds share it. */
#ifndef LOCHAN_SPLIT_WRITE_STATE_H
#define LOCHAN_SPLIT_WRITE_STATE_H

#include "metadata/entries.h"
#include "split/columns.h"
#include "split/drafted.h"
#include "write/plan.h"

/* What the surveys found of one partition, and the shards that its keys go to. */
struct surveyed_partition {
    const char *path;
    uint64_t size_bytes;
    size_t first_shard, shard_count;
};

struct surveyed_part {
    uint64_t row_count;
    struct buffer partitions; /* uint32_t: their numbers, in the order of their paths */
};

#define SECTION_NONE UINT32_MAX

/* Rows of one shard that go the same way: to one file group, to one bucket that has none yet, or to
 * whichever files take a partition's new rows. */
struct section {
    uint32_t partition;    /* in the plan */
    uint32_t file, bucket; /* the first in the partition's plan; at most one is not SECTION_NONE */
    uint32_t shard;
    uint32_t writer; /* the task that takes it */
    uint64_t size_bytes;
};

/* What the last two rounds make. */
struct index_logs {
    size_t task_count;   /* of the last: each task before it makes as many parcels */
    size_t first_parcel; /* of those */
    bool is_declined;    /* the commit gets no drafts */
    struct drafted files;
    struct drafted_entries entries;
};

/* All that is made anew after a conflict. A zeroed attempt is safe to release. */
struct attempt {
    double started;
    struct write_plan plan; /* without rows or edits */
    struct buffer sections; /* struct section: each shard's together, in the order of its parcel */
    struct buffer located;  /* size_t: the parcel of each shard */
    struct buffer writers;  /* struct writer */
    struct transaction *transaction;
    const char *schema_json; /* of the commit */
    struct drafted files;
    struct index_logs index_logs;
};

/* A task of the round that writes data files. */
struct writer {
    struct buffer files;   /* const struct file_plan * */
    struct buffer parcels; /* size_t */
};

struct split_write {
    struct split split;
    struct write_result *result;
    struct arena arena;
    struct write_shape shape;
    struct buffer sources; /* as columns_put_sources wrote them */

    struct surveyed_part *parts;
    size_t part_count;
    struct name_set paths;
    struct buffer partitions; /* struct surveyed_partition, numbered as the paths */
    struct buffer *shards;    /* each holds size_t: its parcels, in the order of the parts */
    size_t shard_count;
    size_t routed_parcel_count;

    unsigned retry;
    bool may_append;
    struct attempt attempt;
};

/* split_start_round, with the start of the brief. */
void split_write_start_round(struct split_write *write, enum task_kind kind);

lochan_status attempt_start(struct split_write *write, lochan_error *err);
/* After a round: starts the next, commits, or starts another attempt. */
lochan_status attempt_advance(struct split_write *write, lochan_error *err);
void attempt_end(struct split_write *write);

/* Each starts the round of its name. */
typedef lochan_status round_function(struct split_write *write, lochan_error *err);
round_function survey_start, route_start, locate_start, deal_start, write_groups_start,
    collect_start, index_logs_start;

lochan_status survey_accept(struct split_write *write, size_t part, struct cursor *body,
                            lochan_error *err);
lochan_status locate_accept(struct split_write *write, size_t shard, struct cursor *body,
                            lochan_error *err);
lochan_status collect_accept(struct split_write *write, struct cursor *body, lochan_error *err);
lochan_status index_logs_accept(struct split_write *write, struct cursor *body, lochan_error *err);
/* After the last round; NULL if the commit must read the keys itself, or has none to read. */
const struct drafted_entries *index_logs_drafted(struct index_logs *logs);

/* Gives every section and every file that may change to a writer. */
lochan_status place_sections(struct split_write *write, lochan_error *err);

#endif
