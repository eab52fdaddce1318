/* What one operation runs with: its options, over the table's stored settings, over the defaults.
 */
#ifndef LOCHAN_TABLE_SETTINGS_H
#define LOCHAN_TABLE_SETTINGS_H

#include "format/input.h"
#include "format/parquet/writer.h"
#include "table/properties.h"

enum operation {
    OPERATION_READ,
    OPERATION_CREATE,
    OPERATION_CONFIG,
    OPERATION_UPSERT,
    OPERATION_INSERT,
    OPERATION_OVERWRITE,
    OPERATION_DELETE,
};

enum index_kind { INDEX_UNKNOWN, INDEX_BLOOM, INDEX_SIMPLE };
enum duplicate_policy { DUPLICATES_REFUSE, DUPLICATES_DROP, DUPLICATES_ALLOW };
enum missing_policy { MISSING_REFUSE, MISSING_NULL, MISSING_KEEP };

struct bloom_settings {
    double false_positive_rate; /* hoodie.index.bloom.fpp; 0 for the default */
    bool dynamic;               /* hoodie.bloom.index.filter.type is DYNAMIC_V0, the default */
    bool prune_by_ranges;
};

struct settings {
    size_t threads;        /* 0 for one a processor */
    uint64_t memory_bytes; /* 512 MiB by default */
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
    struct bloom_settings bloom;
    uint64_t target_file_bytes;           /* hoodie.parquet.max.file.size */
    uint64_t small_file_bytes;            /* hoodie.parquet.small.file.limit */
    struct parquet_write_options parquet; /* with root_name and two_level_lists set */
    bool codec_chosen; /* by the user; otherwise a rewritten file keeps its own */
    bool splice;       /* lochan.write.splice; false sends every rewrite through the plain merge */
    unsigned conflict_retries; /* hoodie.write.num.retries.on.conflict.failures; 10 by default */
    int64_t lock_wait_ms;      /* hoodie.write.lock.wait_time_ms */
    const char *lock_folder;   /* hoodie.write.lock.filesystem.path, or NULL */
    int64_t heartbeat_interval_ms;
    unsigned heartbeat_tolerated_misses;

    /* Scans */
    const char *columns, *where;
    uint64_t limit; /* UINT64_MAX for none */
    bool meta;
};

/* The settings that `options` give where there is no table. Text lives in `arena`. */
lochan_status settings_without_table(struct context *context, const struct properties *options,
                                     enum operation operation, struct arena *arena,
                                     struct settings *out, lochan_error *err);

/* As --index spells it; NULL for INDEX_UNKNOWN. */
const char *index_kind_name(enum index_kind kind);

#endif
