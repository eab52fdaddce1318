/* What one operation runs with: its options, over the table's stored settings, over the defaults.
 */
#ifndef LOCHAN_TABLE_SETTINGS_H
#define LOCHAN_TABLE_SETTINGS_H

#include "format/input.h"
#include "format/parquet/writer.h"
#include "storage/storage.h"
#include "table/index_settings.h"
#include "table/ingest_settings.h"
#include "table/properties.h"

enum operation {
    OPERATION_READ,
    OPERATION_CREATE,
    OPERATION_CONFIG,
    OPERATION_UPSERT,
    OPERATION_INSERT,
    OPERATION_OVERWRITE,
    OPERATION_DELETE,
    OPERATION_SERVICE, /* changes files or the timeline, and takes no rows */
    /* Only for table_open, which makes it a service that has the settings of another index. */
    OPERATION_REINDEX,
    /* Only for table_open, which makes it a read that heeds the options of a service. */
    OPERATION_CHECK,
};

enum duplicate_policy { DUPLICATES_REFUSE, DUPLICATES_DROP, DUPLICATES_ALLOW };
enum missing_policy { MISSING_REFUSE, MISSING_NULL, MISSING_KEEP };

struct bloom_settings {
    double false_positive_rate; /* hoodie.index.bloom.fpp; 0 for the default */
    bool dynamic;               /* hoodie.bloom.index.filter.type is DYNAMIC_V0, the default */
    bool prune_by_ranges;
    /* hoodie.bloom.index.use.metadata: what to take from the metadata table, if it has them. */
    bool uses_stored_ranges, uses_stored_filters;
};

/* The metadata table's statistics and filters. */
struct stats_settings {
    const char *columns;                                   /* with commas between them, or NULL */
    size_t most_columns;                                   /* of the default choice */
    size_t column_groups, partition_groups, filter_groups; /* file groups of a new partition */
};

struct group_bounds {
    size_t least, most;
};

struct record_index_settings {
    /* The file groups of a new record or secondary index, and of a partition in the other form. */
    struct group_bounds groups, partition_groups;
    bool pruning_is_chosen, prunes; /* lochan.scan.prune.by.record.index */
};

enum compaction_trigger {
    TRIGGER_COMMITS,
    TRIGGER_COMMITS_AFTER_REQUEST,
    TRIGGER_TIME,
    TRIGGER_COMMITS_AND_TIME,
    TRIGGER_COMMITS_OR_TIME
};

/* Minutes after midnight. It may span midnight, and is the whole day if both are equal. */
struct daily_window {
    int begin_minute, end_minute;
};

/* "22:00-06:30" */
bool daily_window_parse(const char *text, struct daily_window *out);

struct compaction_settings {
    bool inline_is_chosen; /* otherwise it runs inline on lochan's own tables */
    bool runs_inline, schedules_inline;
    enum compaction_trigger trigger;
    uint64_t max_delta_commits;
    int64_t max_delta_seconds;
    struct daily_window window;
    const char *window_zone;
};

struct clustering_settings {
    bool runs_inline;
    uint64_t max_commits;
    const char *sort_columns;                     /* with commas between them, or NULL */
    uint64_t small_file_bytes, target_file_bytes; /* 0 to follow the table's file size */
    uint64_t group_bytes;
};

/* The size at which a file takes no more rows: close enough to the target that estimates of the
 * last rows' size do not push it over. */
static inline uint64_t full_file_bytes(uint64_t target_bytes) {
    return target_bytes - target_bytes / 50;
}

struct archive_settings {
    bool is_automatic;  /* hoodie.archive.automatic */
    bool is_chosen;     /* that option is given or stored, not the default */
    size_t min_commits; /* hoodie.keep.min.commits, which is less than the next */
    size_t max_commits;
};

/* Which state of the table a scan reads. Times are as the user gave them, or NULL. */
struct query_settings {
    const char *as_of, *since, *until;
    bool read_optimized, deletes;
};

enum clean_policy { CLEAN_BY_COMMITS = 1, CLEAN_BY_HOURS = 2, CLEAN_BY_VERSIONS = 4 };

struct clean_settings {
    bool is_chosen, is_automatic; /* if not chosen, it is automatic on lochan's own tables */
    /* What the policy keeps. It does not go by a count that is 0. */
    size_t commits, versions;
    bool by_hours;
    int64_t hours;
};

struct settings {
    size_t threads;        /* 0 for one a processor */
    uint64_t memory_bytes; /* see budget.h */
    uint64_t task_bytes;   /* about what one task of a split operation handles */
    struct input_options input;
    const char *schema_file;

    /* Writes */
    bool bulk;
    enum duplicate_policy duplicates;
    bool overwrite_all;
    bool add_columns;
    enum missing_policy missing;
    const char *batch_id;
    bool dry_run;
    enum index_kind index;
    struct index_settings indexing;
    struct bloom_settings bloom;
    struct stats_settings stats;
    struct record_index_settings record_index;
    uint64_t target_file_bytes;           /* hoodie.parquet.max.file.size */
    uint64_t small_file_bytes;            /* hoodie.parquet.small.file.limit */
    struct parquet_write_options parquet; /* with root_name and two_level_lists set */
    bool codec_chosen; /* by the user; otherwise a rewritten file keeps its own */
    bool splice;       /* lochan.write.splice; false sends every rewrite through the plain merge */
    bool is_non_blocking;      /* hoodie.write.concurrency.mode */
    unsigned conflict_retries; /* hoodie.write.num.retries.on.conflict.failures; 10 by default */
    int64_t lock_wait_ms;      /* hoodie.write.lock.wait_time_ms */
    const char *lock_folder;   /* hoodie.write.lock.filesystem.path, or NULL */
    int64_t heartbeat_interval_ms;
    unsigned heartbeat_tolerated_misses;
    struct storage_settings storage;

    /* Advice */
    bool replay;
    unsigned sample_percent;

    struct ingest_settings ingest;

    /* Services */
    struct compaction_settings compaction;
    struct clustering_settings clustering;
    struct clean_settings clean;
    struct archive_settings archive;
    bool schedule_only, only_if_due, repair;

    /* Scans */
    const char *columns, *where;
    uint64_t limit; /* UINT64_MAX for none */
    bool meta;
    bool archived; /* the timeline is listed with its history */
    struct query_settings query;
};

/* The settings that `options` give where there is no table. Text lives in `arena`. */
lochan_status settings_without_table(struct context *context, const struct properties *options,
                                     enum operation operation, struct arena *arena,
                                     struct settings *out, lochan_error *err);

#endif
