/* The catalogue of options. Each has several names (the command's, Spark's, Flink's) and each of
 * its values one canonical spelling, so the rest of the library compares plain strings. */
#ifndef LOCHAN_TABLE_OPTIONS_H
#define LOCHAN_TABLE_OPTIONS_H

#include "base/context.h"
#include "table/settings.h"

enum option_id {
    /* The layout */
    OPTION_NAME,
    OPTION_DATABASE,
    OPTION_TYPE,
    OPTION_VERSION,
    OPTION_KEY,
    OPTION_PARTITION,
    OPTION_ORDER_BY,
    OPTION_MERGE_MODE,
    OPTION_KEY_GENERATOR,
    OPTION_HIVE_STYLE,
    OPTION_URL_ENCODE,
    OPTION_TIME_TYPE,
    OPTION_TIME_UNIT,
    OPTION_TIME_INPUT_FORMAT,
    OPTION_TIME_FORMAT_DELIMITER,
    OPTION_TIME_OUTPUT_FORMAT,
    OPTION_TIME_ZONE,
    OPTION_TIME_INPUT_ZONE,
    OPTION_TIME_OUTPUT_ZONE,
    OPTION_BARE_KEY,
    OPTION_KEY_TIMESTAMPS,
    OPTION_TIMELINE_CLOCK,
    OPTION_TIMELINE_ZONE,
    OPTION_INDEX,
    OPTION_BUCKETS,
    OPTION_HASH_FIELDS,
    OPTION_STATE_GLOBAL,
    OPTION_TWO_LEVEL_LISTS,
    /* Tuning */
    OPTION_BLOOM_RATE,
    OPTION_BLOOM_TYPE,
    OPTION_BLOOM_RANGES,
    OPTION_BLOOM_METADATA,
    OPTION_STATS_COLUMNS,
    OPTION_STATS_MOST_COLUMNS,
    OPTION_COLUMN_STATS_GROUPS,
    OPTION_PARTITION_STATS_GROUPS,
    OPTION_BLOOM_FILTER_GROUPS,
    OPTION_MOVE,
    OPTION_MOVE_BLOOM,
    OPTION_MOVE_SIMPLE,
    OPTION_MOVE_RECORD,
    OPTION_MOVE_HBASE,
    OPTION_PRUNE_FOLDERS,
    OPTION_PRUNE_KEYS,
    OPTION_BLIND_APPEND,
    OPTION_STATE_FOLDER,
    OPTION_STATE_TTL,
    OPTION_BUCKET_PRUNING,
    OPTION_BUCKET_SPLIT,
    OPTION_BUCKET_MERGE,
    OPTION_LEAST_BUCKETS,
    OPTION_MOST_BUCKETS,
    OPTION_HBASE_GATEWAY,
    OPTION_HBASE_TABLE,
    OPTION_HBASE_GET_BATCH,
    OPTION_HBASE_PUT_BATCH,
    OPTION_HBASE_TIMEOUT,
    OPTION_HBASE_ATTEMPTS,
    OPTION_TARGET_FILE_SIZE,
    OPTION_SMALL_FILE_SIZE,
    OPTION_RECORD_GROUPS_LEAST,
    OPTION_RECORD_GROUPS_MOST,
    OPTION_PARTITION_GROUPS_LEAST,
    OPTION_PARTITION_GROUPS_MOST,
    OPTION_CODEC,
    OPTION_CODEC_LEVEL,
    OPTION_PAGE_SIZE,
    OPTION_PAGE_ROWS,
    OPTION_DICTIONARY_SIZE,
    OPTION_ROW_GROUP_SIZE,
    OPTION_DICTIONARIES,
    OPTION_DELTA_ENCODINGS,
    OPTION_SPLICE,
    OPTION_CONCURRENCY,
    OPTION_CONFLICT_RETRIES,
    OPTION_LOCK_WAIT,
    OPTION_LOCK_FOLDER,
    OPTION_LEASE,
    OPTION_SINGLE_WRITER,
    OPTION_HEARTBEAT_INTERVAL,
    OPTION_HEARTBEAT_MISSES,
    OPTION_COMPACT_INLINE,
    OPTION_COMPACT_SCHEDULE,
    OPTION_COMPACT_TRIGGER,
    OPTION_COMPACT_COMMITS,
    OPTION_COMPACT_SECONDS,
    OPTION_COMPACT_WINDOW,
    OPTION_COMPACT_WINDOW_ZONE,
    OPTION_CLUSTER_INLINE,
    OPTION_CLUSTER_COMMITS,
    OPTION_CLUSTER_SORT,
    OPTION_CLUSTER_SMALL_SIZE,
    OPTION_CLUSTER_TARGET_SIZE,
    OPTION_CLUSTER_GROUP_SIZE,
    OPTION_ARCHIVE_AUTOMATIC,
    OPTION_KEEP_MIN_COMMITS,
    OPTION_KEEP_MAX_COMMITS,
    OPTION_CLEAN_AUTOMATIC,
    OPTION_CLEAN_POLICY,
    OPTION_CLEAN_COMMITS,
    OPTION_CLEAN_HOURS,
    OPTION_CLEAN_VERSIONS,
    OPTION_METADATA, /* from here to the drop: what asks for a partition of the metadata table */
    OPTION_METADATA_COLUMN_STATS,
    OPTION_METADATA_PARTITION_STATS,
    OPTION_METADATA_BLOOM_FILTERS,
    OPTION_METADATA_RECORD_INDEX,
    OPTION_METADATA_PARTITIONED_INDEX,
    OPTION_METADATA_SECONDARY,
    OPTION_METADATA_DROP,
    OPTION_METADATA_COMPACT_COMMITS,
    /* One write */
    OPTION_OPERATION,
    OPTION_BUCKET_ENGINE,
    OPTION_BULK,
    OPTION_DROP_DUPLICATES,
    OPTION_ALLOW_DUPLICATES,
    OPTION_DUPLICATE_POLICY,
    OPTION_ALL,
    OPTION_ADD_COLUMNS,
    OPTION_MISSING,
    OPTION_BATCH_ID,
    OPTION_DRY_RUN,
    OPTION_REPLAY,
    OPTION_SAMPLE,
    OPTION_SCHEDULE,
    OPTION_IF_DUE,
    OPTION_REPAIR,
    OPTION_SCHEMA,
    /* One ingest */
    OPTION_ONCE,
    OPTION_START,
    OPTION_RESET,
    OPTION_SOURCE_TABLE,
    OPTION_COMMIT_SECONDS,
    OPTION_COMMIT_CHANGES,
    OPTION_DEAD_LETTERS,
    OPTION_METRICS,
    OPTION_SOURCE_ZONE,
    OPTION_TIME_UNITS,
    OPTION_DECIMALS,
    OPTION_PLACEHOLDER,
    /* One run of any kind */
    OPTION_PATH,
    OPTION_THREADS,
    OPTION_MEMORY,
    OPTION_TASK_SIZE,
    OPTION_COLUMNS,
    OPTION_WHERE,
    OPTION_LIMIT,
    OPTION_META,
    OPTION_ARCHIVED,
    OPTION_QUERY_TYPE,
    OPTION_READ_OPTIMIZED,
    OPTION_AS_OF,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_DELETES,
    OPTION_INPUT_FORMAT,
    OPTION_DELIMITER,
    OPTION_DECIMAL_MARK,
    OPTION_DATE_ORDER,
    OPTION_HEADER_LINE,
    OPTION_ENCODING,
    OPTION_NULL_TEXT,
    OPTION_COUNT,

    OPTION_FIRST_TUNING = OPTION_BLOOM_RATE,
    OPTION_FIRST_PER_RUN = OPTION_OPERATION,
    OPTION_FIRST_FOR_READS = OPTION_PATH,
};

enum option_kind {
    KIND_TEXT,      /* as it is, even if empty */
    KIND_WORD,      /* trimmed; empty means not given */
    KIND_FIELDS,    /* names between commas; empty means none */
    KIND_SWITCH,    /* "true" or "false" */
    KIND_NUMBER,    /* from `least` to `most` */
    KIND_SIZE,      /* the same in bytes, with a unit if wished */
    KIND_RATE,      /* between 0 and 1 */
    KIND_DAYS,      /* not negative, with a fraction if wished */
    KIND_FACTOR,    /* 0 or more */
    KIND_CHARACTER, /* one byte */
    KIND_ZONE,
    KIND_WINDOW, /* of the day */
    KIND_CHOICE,
};

/* The code of a value that Hudi has and lochan does not. */
#define CHOICE_UNSUPPORTED (-1)
/* A choice with these spellings stands for every value not listed before it. */
#define ANY_OTHER_CHOICE "*"

struct choice {
    const char *value;
    int code;
    const char *spellings; /* other ones, between spaces; letter case never matters */
};

struct option {
    /* Hudi's name where it has one. If the table's properties have no key of Hudi's for the option,
     * it is stored under this name with "lochan." in the place of "hoodie.". */
    const char *name;
    enum option_kind kind;
    const char *fallback; /* the default, or NULL */
    const char *aliases;  /* between spaces; a flag comes first */
    int64_t least, most;
    const struct choice *choices; /* ends with a NULL value */
    bool is_hudi_property;        /* Hudi keeps it in the table, under `name` */
    const char *megabyte_alias;   /* Flink's name, whose value counts MiB */
};

extern const struct option option_catalogue[OPTION_COUNT];

enum time_type { TIME_SECONDS, TIME_MILLIS, TIME_MICROS, TIME_SCALAR, TIME_TEXT };

enum hudi_query { HUDI_SNAPSHOT, HUDI_READ_OPTIMIZED, HUDI_INCREMENTAL };

enum hudi_operation {
    HUDI_UPSERT,
    HUDI_INSERT,
    HUDI_BULK_INSERT,
    HUDI_OVERWRITE,
    HUDI_OVERWRITE_TABLE,
    HUDI_DELETE,
};

/* ---- Names ---- */

/* OPTION_COUNT if no option has the name. */
enum option_id option_find(const char *name);

struct option_key {
    char text[96];
};

/* Where lochan records the option: `option_key(id).text`. */
struct option_key option_key(enum option_id id);

/* For a name that no option has: accepts it, perhaps with a warning, or refuses it. */
lochan_status option_judge_other(struct context *context, struct property entry,
                                 enum operation operation, lochan_error *err);

/* Takes the first of the words, between spaces, that `*list` has. `*list` may be NULL. */
bool next_word(const char **list, struct bytes *word);

/* ---- Values ---- */

/* The canonical form of `text`, given under `name`; NULL if it counts as not given. A bad value is
 * LOCHAN_USAGE, or LOCHAN_UNSUPPORTED if Hudi would take it. */
lochan_status option_parse(enum option_id id, const char *name, const char *text,
                           struct arena *arena, const char **out, lochan_error *err);

/* NULL if the option does not have this value. */
const struct choice *option_choice(enum option_id id, const char *text);

/* A canonical switch, number, size, character or choice as a number; 0 for NULL. */
int64_t option_number(enum option_id id, const char *value);

/* What the properties say of an option, under Hudi's key or else lochan's; or NULL. */
const char *option_stored(const struct properties *properties, enum option_id id);

struct given_options {
    const char *values[OPTION_COUNT]; /* canonical; NULL where not given */
    const char *names[OPTION_COUNT];  /* as given, for messages; a flag has its dashes */
};

/* Sorts out a caller's options, which may be NULL. A read passes over those that concern writes, so
 * that one file of settings serves every command. */
lochan_status options_resolve(struct context *context, const struct properties *options,
                              enum operation operation, struct arena *arena,
                              struct given_options *out, lochan_error *err);

/* The given value, else the stored one, else the default; canonical, or NULL. */
lochan_status option_value(const struct given_options *given, const struct properties *stored,
                           enum option_id id, struct arena *arena, const char **out,
                           lochan_error *err);

/* Fills in all but `parquet.root_name`. */
lochan_status settings_build(const struct given_options *given, const struct properties *stored,
                             enum operation operation, struct arena *arena, struct settings *out,
                             lochan_error *err);

#endif
