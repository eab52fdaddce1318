#include "base/limits.h"
#include "table/options.h"
#include "table/table.h"

#define WRITE "hoodie.datasource.write."
#define KEYGEN "org.apache.hudi.keygen."
#define MODEL "org.apache.hudi.common.model."
#define TIMEBASED(name) "hoodie.keygen.timebased." name
#define OLD_TIMEBASED(name)                                                                        \
    "hoodie.deltastreamer.keygen.timebased." name " hoodie.streamer.keygen.timebased." name

#define KIB ((int64_t)1 << 10)
#define MIB (KIB << 10)
#define GIB (MIB << 10)

/* clang-format off */

static const struct choice table_types[] = {
    {"COPY_ON_WRITE", TABLE_COPY_ON_WRITE, "cow"},
    {"MERGE_ON_READ", TABLE_MERGE_ON_READ, "mor"},
    {0},
};

static const struct choice table_versions[] = {
    {"8", 8, NULL},
    {"9", 9, NULL},
    {"6", CHOICE_UNSUPPORTED, "1 2 3 4 5 7"},
    {0},
};

/* A merge mode also goes by its strategy's id and by its payload classes. */
static const struct choice merge_modes[] = {
    {"EVENT_TIME_ORDERING", MERGE_EVENT_TIME, "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5 "
     MODEL "DefaultHoodieRecordPayload " MODEL "EventTimeAvroPayload"},
    {"COMMIT_TIME_ORDERING", MERGE_COMMIT_TIME, "ce9acb64-bde0-424c-9b91-f6ebba25356d "
     MODEL "OverwriteWithLatestAvroPayload"},
    {"CUSTOM", CHOICE_UNSUPPORTED, ANY_OTHER_CHOICE},
    {0},
};

/* The code says whether it is non-blocking. lochan never takes itself for the only writer. */
static const struct choice concurrency_modes[] = {
    {"OPTIMISTIC_CONCURRENCY_CONTROL", false, "SINGLE_WRITER"},
    {"NON_BLOCKING_CONCURRENCY_CONTROL", true, NULL},
    {0},
};

#define KEY_GENERATOR(type, class) \
    {type, 0, type "_AVRO " KEYGEN class "KeyGenerator " KEYGEN class "AvroKeyGenerator"}

static const struct choice key_generators[] = {
    KEY_GENERATOR("SIMPLE", "Simple"),
    KEY_GENERATOR("COMPLEX", "Complex"),
    KEY_GENERATOR("NON_PARTITION", "Nonpartitioned"),
    KEY_GENERATOR("TIMESTAMP", "TimestampBased"),
    KEY_GENERATOR("CUSTOM", "Custom"),
    {"USER_PROVIDED", CHOICE_UNSUPPORTED, ANY_OTHER_CHOICE},
    {0},
};

static const struct choice time_types[] = {
    {"UNIX_TIMESTAMP", TIME_SECONDS, NULL},
    {"EPOCHMILLISECONDS", TIME_MILLIS, NULL},
    {"EPOCHMICROSECONDS", TIME_MICROS, NULL},
    {"SCALAR", TIME_SCALAR, NULL},
    {"DATE_STRING", TIME_TEXT, NULL},
    {"MIXED", TIME_TEXT, NULL},
    {0},
};

/* Milliseconds in the unit or, below -1, units in a millisecond. */
static const struct choice time_units[] = {
    {"DAYS", 86400000, NULL},
    {"HOURS", 3600000, NULL},
    {"MINUTES", 60000, NULL},
    {"SECONDS", 1000, NULL},
    {"MILLISECONDS", 1, NULL},
    {"MICROSECONDS", -1000, NULL},
    {"NANOSECONDS", -1000000, NULL},
    {0},
};

static const struct choice key_timestamps[] = {
    {"raw", TIMESTAMPS_RAW, "false"},
    {"text", TIMESTAMPS_TEXT, "true"},
    {"millis", TIMESTAMPS_MILLIS, NULL},
    {0},
};

static const struct choice timeline_clocks[] = {{"UTC", 0, NULL}, {"LOCAL", 1, NULL}, {0}};

static const struct choice indexes[] = {
    {"bloom", INDEX_BLOOM, NULL},
    {"simple", INDEX_SIMPLE, NULL},
    {"global-bloom", INDEX_GLOBAL_BLOOM, "GLOBAL_BLOOM"},
    {"global-simple", INDEX_GLOBAL_SIMPLE, "GLOBAL_SIMPLE"},

    {"bucket", INDEX_BUCKET, NULL},
    {"consistent-bucket", INDEX_CONSISTENT_BUCKET, NULL},

    {"record", INDEX_RECORD, "RECORD_INDEX GLOBAL_RECORD_LEVEL_INDEX"},
    {"partitioned-record", INDEX_PARTITIONED_RECORD, "RECORD_LEVEL_INDEX PARTITIONED_RECORD_INDEX"},

    {"state", INDEX_STATE, "FLINK_STATE"},

    {"hbase", INDEX_HBASE, NULL},

    {"INMEMORY", CHOICE_UNSUPPORTED, NULL},
    {0},
};

static const struct choice bucket_engines[] = {
    {"SIMPLE", INDEX_BUCKET, NULL},
    {"CONSISTENT_HASHING", INDEX_CONSISTENT_BUCKET, NULL},
    {0},
};

static const struct choice bloom_types[] = {{"DYNAMIC_V0", 1, NULL}, {"SIMPLE", 0, NULL}, {0}};

static const struct choice codecs[] = {
    {"zstd", PARQUET_ZSTD, NULL},
    {"snappy", PARQUET_SNAPPY, NULL},
    {"gzip", PARQUET_GZIP, NULL},
    {"lz4_raw", PARQUET_LZ4_RAW, NULL},
    {"uncompressed", PARQUET_UNCOMPRESSED, "none"},
    {"lz4", CHOICE_UNSUPPORTED, "lzo brotli"},
    {0},
};

static const struct choice operations[] = {
    {"upsert", HUDI_UPSERT, NULL},
    {"insert", HUDI_INSERT, NULL},
    {"bulk_insert", HUDI_BULK_INSERT, NULL},
    {"insert_overwrite", HUDI_OVERWRITE, NULL},
    {"insert_overwrite_table", HUDI_OVERWRITE_TABLE, NULL},
    {"delete", HUDI_DELETE, NULL},
    {"delete_partition", CHOICE_UNSUPPORTED, "bootstrap"},
    {0},
};

static const struct choice duplicate_policies[] = {
    {"fail", DUPLICATES_REFUSE, NULL},
    {"drop", DUPLICATES_DROP, NULL},
    {"none", DUPLICATES_ALLOW, NULL},
    {0},
};

static const struct choice compaction_triggers[] = {
    {"NUM_COMMITS", TRIGGER_COMMITS, NULL},
    {"NUM_COMMITS_AFTER_LAST_REQUEST", TRIGGER_COMMITS_AFTER_REQUEST, NULL},
    {"TIME_ELAPSED", TRIGGER_TIME, NULL},
    {"NUM_AND_TIME", TRIGGER_COMMITS_AND_TIME, NULL},
    {"NUM_OR_TIME", TRIGGER_COMMITS_OR_TIME, NULL},
    {0},
};

static const struct choice clean_policies[] = {
    {"KEEP_LATEST_COMMITS", CLEAN_BY_COMMITS, NULL},
    {"KEEP_LATEST_BY_HOURS", CLEAN_BY_HOURS, NULL},
    {"KEEP_LATEST_FILE_VERSIONS", CLEAN_BY_VERSIONS, NULL},
    {0},
};

static const struct choice missing_policies[] = {
    {"null", MISSING_NULL, NULL},
    {"keep", MISSING_KEEP, NULL},
    {0},
};

static const struct choice query_types[] = {
    {"snapshot", HUDI_SNAPSHOT, NULL},
    {"read_optimized", HUDI_READ_OPTIMIZED, NULL},
    {"incremental", HUDI_INCREMENTAL, NULL},
    {0},
};

static const struct choice input_formats[] = {
    {"csv", INPUT_CSV, NULL},
    {"jsonl", INPUT_JSONL, "ndjson"},
    {"parquet", INPUT_PARQUET, NULL},
    {"canal", INPUT_CANAL, "canal-json"},
    {"debezium", INPUT_DEBEZIUM, "debezium-json"},
    {0},
};

static const struct choice decimal_spellings[] = {
    {"precise", DECIMALS_PRECISE, "base64"}, {"string", DECIMALS_STRING, "double"}, {0}};

static const struct choice decimal_marks[] = {{".", '.', "point"}, {",", ',', "comma"}, {0}};

static const struct choice date_orders[] = {
    {"dmy", DATE_ORDER_DMY, NULL},
    {"mdy", DATE_ORDER_MDY, NULL},
    {0},
};

static const struct choice encodings[] = {
    {"utf-8", 0, "utf8"},
    {"utf-16le", 0, NULL},
    {"utf-16be", 0, NULL},
    {"latin1", 0, "latin-1 iso-8859-1"},
    {"windows-1252", 0, "cp1252"},
    {0},
};

#define HUDI_PROPERTY .is_hudi_property = true
#define TIME_OPTION(key, of_kind) \
    .name = TIMEBASED(key), .kind = (of_kind), .aliases = OLD_TIMEBASED(key), HUDI_PROPERTY
#define RANGE(from, to) .least = (from), .most = (to)

const struct option option_catalogue[OPTION_COUNT] = {
    [OPTION_NAME] = {"hoodie.table.name", KIND_WORD, .aliases = WRITE "table.name", HUDI_PROPERTY},
    [OPTION_DATABASE] = {"hoodie.database.name", KIND_WORD, HUDI_PROPERTY},
    [OPTION_TYPE] = {"hoodie.table.type", KIND_CHOICE, "COPY_ON_WRITE",
        "type " WRITE "table.type " WRITE "storage.type table.type",
        .choices = table_types, HUDI_PROPERTY},
    [OPTION_VERSION] = {"hoodie.table.version", KIND_CHOICE,
        .aliases = "table-version hoodie.write.table.version",
        .choices = table_versions, HUDI_PROPERTY},
    [OPTION_KEY] = {"hoodie.table.recordkey.fields", KIND_FIELDS,
        .aliases = "key " WRITE "recordkey.field primaryKey", HUDI_PROPERTY},
    [OPTION_PARTITION] = {"hoodie.table.partition.fields", KIND_FIELDS,
        .aliases = "partition " WRITE "partitionpath.field", HUDI_PROPERTY},
    [OPTION_ORDER_BY] = {"hoodie.table.precombine.field", KIND_FIELDS,
        .aliases = "order-by " WRITE "precombine.field write.precombine.field precombine.field "
                   "preCombineField hoodie.table.ordering.fields ordering.fields "
                   "hoodie.payload.ordering.field", HUDI_PROPERTY},
    [OPTION_MERGE_MODE] = {"hoodie.record.merge.mode", KIND_CHOICE,
        .aliases = "hoodie.write.record.merge.mode hoodie.record.merge.strategy.id "
                   "hoodie.write.record.merge.strategy.id " WRITE "record.merger.strategy "
                   "hoodie.compaction.payload.class " WRITE "payload.class payload.class "
                   "write.payload.class",
        .choices = merge_modes, HUDI_PROPERTY},
    [OPTION_KEY_GENERATOR] = {"hoodie.table.keygenerator.type", KIND_CHOICE,
        .aliases = "hoodie.table.keygenerator.class " WRITE "keygenerator.class "
                   WRITE "keygenerator.type",
        .choices = key_generators, HUDI_PROPERTY},
    [OPTION_HIVE_STYLE] = {WRITE "hive_style_partitioning", KIND_SWITCH, "false", HUDI_PROPERTY},
    [OPTION_URL_ENCODE] = {WRITE "partitionpath.urlencode", KIND_SWITCH, "false", HUDI_PROPERTY},
    [OPTION_TIME_TYPE] = {TIME_OPTION("timestamp.type", KIND_CHOICE), .choices = time_types},
    [OPTION_TIME_UNIT] = {TIME_OPTION("timestamp.scalar.time.unit", KIND_CHOICE),
        .fallback = "SECONDS", .choices = time_units},
    [OPTION_TIME_INPUT_FORMAT] = {TIME_OPTION("input.dateformat", KIND_WORD)},
    [OPTION_TIME_FORMAT_DELIMITER] = {
        TIME_OPTION("input.dateformat.list.delimiter.regex", KIND_WORD)},
    [OPTION_TIME_OUTPUT_FORMAT] = {TIME_OPTION("output.dateformat", KIND_WORD)},
    [OPTION_TIME_ZONE] = {TIME_OPTION("timezone", KIND_ZONE)},
    [OPTION_TIME_INPUT_ZONE] = {TIME_OPTION("input.timezone", KIND_ZONE)},
    [OPTION_TIME_OUTPUT_ZONE] = {TIME_OPTION("output.timezone", KIND_ZONE)},
    [OPTION_BARE_KEY] = {"hoodie.write.complex.keygen.new.encoding", KIND_SWITCH, HUDI_PROPERTY},
    [OPTION_KEY_TIMESTAMPS] = {"lochan.key.timestamps", KIND_CHOICE, "raw",
        WRITE "keygenerator.consistent.logical.timestamp.enabled", .choices = key_timestamps},
    [OPTION_TIMELINE_CLOCK] = {"hoodie.table.timeline.timezone", KIND_CHOICE, "LOCAL",
        .choices = timeline_clocks, HUDI_PROPERTY},
    [OPTION_TIMELINE_ZONE] = {"lochan.timeline.zone", KIND_ZONE, .aliases = "timeline-zone"},
    [OPTION_INDEX] = {"hoodie.index.type", KIND_CHOICE, .aliases = "index index.type",
        .choices = indexes},
    [OPTION_BUCKETS] = {"hoodie.bucket.index.num.buckets", KIND_NUMBER, .aliases = "buckets",
        RANGE(1, LIMIT_BUCKETS)},
    [OPTION_HASH_FIELDS] = {"hoodie.bucket.index.hash.field", .kind = KIND_FIELDS},
    [OPTION_STATE_GLOBAL] = {"index.global.enabled", KIND_SWITCH, .fallback = "true"},
    [OPTION_TWO_LEVEL_LISTS] = {"parquet.avro.write-old-list-structure", KIND_SWITCH,
        .fallback = "true"},

    [OPTION_BLOOM_RATE] = {"hoodie.index.bloom.fpp", .kind = KIND_RATE},
    [OPTION_BLOOM_TYPE] = {"hoodie.bloom.index.filter.type", KIND_CHOICE, "DYNAMIC_V0",
        .choices = bloom_types},
    [OPTION_BLOOM_RANGES] = {"hoodie.bloom.index.prune.by.ranges", KIND_SWITCH, .fallback = "true"},
    [OPTION_BLOOM_METADATA] = {"hoodie.bloom.index.use.metadata", .kind = KIND_SWITCH},
    [OPTION_STATS_COLUMNS] = {"hoodie.metadata.index.column.stats.column.list", .kind = KIND_FIELDS},
    [OPTION_STATS_MOST_COLUMNS] = {"hoodie.metadata.index.column.stats.max.columns.to.index",
        KIND_NUMBER, "32", RANGE(1, 100000)},
    [OPTION_COLUMN_STATS_GROUPS] = {"hoodie.metadata.index.column.stats.file.group.count",
        KIND_NUMBER, "2", RANGE(1, 9999)},
    [OPTION_PARTITION_STATS_GROUPS] = {"hoodie.metadata.index.partition.stats.file.group.count",
        KIND_NUMBER, "1", RANGE(1, 9999)},
    [OPTION_BLOOM_FILTER_GROUPS] = {"hoodie.metadata.index.bloom.filter.file.group.count",
        KIND_NUMBER, "4", RANGE(1, 9999)},
    [OPTION_MOVE] = {"lochan.index.update.partition.path", KIND_SWITCH, .fallback = "true"},
    [OPTION_MOVE_BLOOM] = {"hoodie.bloom.index.update.partition.path", .kind = KIND_SWITCH},
    [OPTION_MOVE_SIMPLE] = {"hoodie.simple.index.update.partition.path", .kind = KIND_SWITCH},
    [OPTION_MOVE_RECORD] = {"hoodie.record.index.update.partition.path", .kind = KIND_SWITCH},
    [OPTION_MOVE_HBASE] = {"hoodie.hbase.index.update.partition.path", .kind = KIND_SWITCH},
    [OPTION_STATE_FOLDER] = {"lochan.index.state.path", .kind = KIND_WORD},
    [OPTION_STATE_TTL] = {"index.state.ttl", KIND_DAYS, .fallback = "0"},
    [OPTION_PRUNE_KEYS] = {"lochan.scan.prune.by.record.index", .kind = KIND_SWITCH},
    [OPTION_PRUNE_FOLDERS] = {"lochan.scan.prune.folders", .kind = KIND_SWITCH},
    [OPTION_BLIND_APPEND] = {"lochan.write.blind.append", KIND_SWITCH, .fallback = "true"},
    [OPTION_BUCKET_PRUNING] = {"hoodie.bucket.index.query.pruning", KIND_SWITCH,
        .fallback = "true"},
    [OPTION_BUCKET_SPLIT] = {"hoodie.bucket.index.split.threshold", KIND_FACTOR, .fallback = "2.0"},
    [OPTION_BUCKET_MERGE] = {"hoodie.bucket.index.merge.threshold", KIND_FACTOR, .fallback = "0.2"},
    [OPTION_LEAST_BUCKETS] = {"hoodie.bucket.index.min.num.buckets", KIND_NUMBER,
        RANGE(1, LIMIT_BUCKETS)},
    [OPTION_MOST_BUCKETS] = {"hoodie.bucket.index.max.num.buckets", KIND_NUMBER,
        RANGE(1, LIMIT_BUCKETS)},
    [OPTION_HBASE_GATEWAY] = {"lochan.index.hbase.gateway", KIND_WORD, .aliases = "hbase-gateway"},
    [OPTION_HBASE_TABLE] = {"hoodie.index.hbase.table", KIND_WORD, .aliases = "hbase-table"},
    [OPTION_HBASE_GET_BATCH] = {"hoodie.index.hbase.get.batch.size", KIND_NUMBER, "500",
        RANGE(1, 100000)},
    [OPTION_HBASE_PUT_BATCH] = {"hoodie.index.hbase.put.batch.size", KIND_NUMBER, "2000",
        RANGE(1, 100000)},
    [OPTION_HBASE_TIMEOUT] = {"lochan.index.hbase.timeout_ms", KIND_NUMBER, "30000",
        RANGE(1, INT32_MAX)},
    [OPTION_HBASE_ATTEMPTS] = {"lochan.index.hbase.attempts", KIND_NUMBER, "5", RANGE(1, 100)},
    [OPTION_TARGET_FILE_SIZE] = {"hoodie.parquet.max.file.size", KIND_SIZE, "125829120",
        RANGE(1, 1024 * GIB), .megabyte_alias = "write.parquet.max.file.size"},
    [OPTION_SMALL_FILE_SIZE] = {"hoodie.parquet.small.file.limit", KIND_SIZE, "104857600",
        RANGE(-1, 1024 * GIB)},
    [OPTION_RECORD_GROUPS_LEAST] = {"hoodie.metadata.record.index.min.filegroup.count",
        KIND_NUMBER, "10", "hoodie.metadata.global.record.level.index.min.filegroup.count",
        RANGE(1, 10000)},
    [OPTION_RECORD_GROUPS_MOST] = {"hoodie.metadata.record.index.max.filegroup.count",
        KIND_NUMBER, "10000", "hoodie.metadata.global.record.level.index.max.filegroup.count",
        RANGE(1, 10000)},
    [OPTION_PARTITION_GROUPS_LEAST] = {"hoodie.metadata.record.level.index.min.filegroup.count",
        KIND_NUMBER, "1", "hoodie.metadata.partitioned.record.index.min.filegroup.count",
        RANGE(1, 10000)},
    [OPTION_PARTITION_GROUPS_MOST] = {"hoodie.metadata.record.level.index.max.filegroup.count",
        KIND_NUMBER, "10", "hoodie.metadata.partitioned.record.index.max.filegroup.count",
        RANGE(1, 10000)},
    [OPTION_CODEC] = {"hoodie.parquet.compression.codec", KIND_CHOICE, "zstd", .choices = codecs},
    [OPTION_CODEC_LEVEL] = {"lochan.parquet.compression.level", KIND_NUMBER,
        .aliases = "parquet.compression.codec.zstd.level", RANGE(1, 22)},
    [OPTION_PAGE_SIZE] = {"hoodie.parquet.page.size", KIND_SIZE, RANGE(1, GIB),
        .megabyte_alias = "write.parquet.page.size"},
    [OPTION_PAGE_ROWS] = {"lochan.parquet.page.rows", KIND_NUMBER,
        .aliases = "parquet.page.row.count.limit", RANGE(1, INT32_MAX)},
    [OPTION_DICTIONARY_SIZE] = {"lochan.parquet.dictionary.size", KIND_SIZE,
        .aliases = "parquet.dictionary.page.size", RANGE(1, GIB)},
    [OPTION_ROW_GROUP_SIZE] = {"hoodie.parquet.block.size", KIND_SIZE, RANGE(1, 1024 * GIB),
        .megabyte_alias = "write.parquet.block.size"},
    [OPTION_DICTIONARIES] = {"hoodie.parquet.dictionary.enabled", KIND_SWITCH, .fallback = "true"},
    [OPTION_DELTA_ENCODINGS] = {"lochan.parquet.delta.encodings", KIND_SWITCH, .fallback = "false"},
    [OPTION_SPLICE] = {"lochan.write.splice", KIND_SWITCH, .fallback = "true"},
    [OPTION_CONCURRENCY] = {"hoodie.write.concurrency.mode", KIND_CHOICE,
        "OPTIMISTIC_CONCURRENCY_CONTROL", .choices = concurrency_modes},
    [OPTION_CONFLICT_RETRIES] = {"hoodie.write.num.retries.on.conflict.failures", KIND_NUMBER, "10",
        RANGE(0, 1000000)},
    [OPTION_LOCK_WAIT] = {"hoodie.write.lock.wait_time_ms", KIND_NUMBER, "60000",
        RANGE(0, INT32_MAX)},
    [OPTION_LOCK_FOLDER] = {"hoodie.write.lock.filesystem.path", .kind = KIND_WORD},
    [OPTION_LEASE] = {"hoodie.write.lock.storage.validity.timeout.secs", KIND_NUMBER, "45",
        RANGE(1, 86400)},
    [OPTION_SINGLE_WRITER] = {"lochan.storage.single.writer", KIND_SWITCH, .fallback = "false"},
    [OPTION_HEARTBEAT_INTERVAL] = {"hoodie.client.heartbeat.interval_in_ms", KIND_NUMBER, "60000",
        RANGE(1, INT32_MAX)},
    [OPTION_HEARTBEAT_MISSES] = {"hoodie.client.heartbeat.tolerable.misses", KIND_NUMBER, "2",
        RANGE(1, 1000000)},
    [OPTION_COMPACT_INLINE] = {"hoodie.compact.inline", .kind = KIND_SWITCH},
    [OPTION_COMPACT_SCHEDULE] = {"hoodie.compact.schedule.inline", KIND_SWITCH, .fallback = "false"},
    [OPTION_COMPACT_TRIGGER] = {"hoodie.compact.inline.trigger.strategy", KIND_CHOICE, "NUM_COMMITS",
        "hoodie.compact.trigger.strategy compaction.trigger.strategy",
        .choices = compaction_triggers},
    [OPTION_COMPACT_COMMITS] = {"hoodie.compact.inline.max.delta.commits", KIND_NUMBER, "5",
        "compaction.delta_commits", RANGE(1, INT32_MAX)},
    [OPTION_COMPACT_SECONDS] = {"hoodie.compact.inline.max.delta.seconds", KIND_NUMBER, "3600",
        "compaction.delta_seconds", RANGE(0, INT32_MAX)},
    [OPTION_COMPACT_WINDOW] = {"lochan.compact.window", .kind = KIND_WINDOW},
    [OPTION_COMPACT_WINDOW_ZONE] = {"lochan.compact.window.zone", KIND_ZONE, .fallback = "UTC"},
    [OPTION_CLUSTER_INLINE] = {"hoodie.clustering.inline", KIND_SWITCH, .fallback = "false"},
    [OPTION_CLUSTER_COMMITS] = {"hoodie.clustering.inline.max.commits", KIND_NUMBER, "4",
        "clustering.delta_commits", RANGE(1, INT32_MAX)},
    [OPTION_CLUSTER_SORT] = {"hoodie.clustering.plan.strategy.sort.columns", KIND_FIELDS,
        .aliases = "sort-by clustering.plan.strategy.sort.columns"},
    [OPTION_CLUSTER_SMALL_SIZE] = {"hoodie.clustering.plan.strategy.small.file.limit", KIND_SIZE,
        RANGE(1, 1024 * GIB)},
    [OPTION_CLUSTER_TARGET_SIZE] = {"hoodie.clustering.plan.strategy.target.file.max.bytes",
        KIND_SIZE, RANGE(1, 1024 * GIB)},
    [OPTION_CLUSTER_GROUP_SIZE] = {"hoodie.clustering.plan.strategy.max.bytes.per.group", KIND_SIZE,
        "2147483648", RANGE(1, GIB << 20)},
    [OPTION_ARCHIVE_AUTOMATIC] = {"hoodie.archive.automatic", KIND_SWITCH, .fallback = "true"},
    [OPTION_KEEP_MIN_COMMITS] = {"hoodie.keep.min.commits", KIND_NUMBER, "20",
        "archive.min_commits", RANGE(1, INT32_MAX)},
    [OPTION_KEEP_MAX_COMMITS] = {"hoodie.keep.max.commits", KIND_NUMBER, "30",
        "archive.max_commits", RANGE(2, INT32_MAX)},
    [OPTION_CLEAN_AUTOMATIC] = {"hoodie.clean.automatic", .kind = KIND_SWITCH},
    [OPTION_CLEAN_POLICY] = {"hoodie.clean.policy", KIND_CHOICE,
        .aliases = "hoodie.cleaner.policy clean.policy", .choices = clean_policies},
    [OPTION_CLEAN_COMMITS] = {"hoodie.clean.commits.retained", KIND_NUMBER, "10",
        "hoodie.cleaner.commits.retained clean.retain_commits", RANGE(1, INT32_MAX)},
    [OPTION_CLEAN_HOURS] = {"hoodie.clean.hours.retained", KIND_NUMBER, "24",
        "hoodie.cleaner.hours.retained clean.retain_hours", RANGE(0, INT32_MAX)},
    [OPTION_CLEAN_VERSIONS] = {"hoodie.clean.fileversions.retained", KIND_NUMBER, "3",
        "hoodie.cleaner.fileversions.retained clean.retain_file_versions", RANGE(1, INT32_MAX)},
    [OPTION_METADATA] = {"hoodie.metadata.enable", KIND_SWITCH, .aliases = "metadata.enabled"},
    [OPTION_METADATA_COLUMN_STATS] = {"hoodie.metadata.index.column.stats.enable",
        .kind = KIND_SWITCH},
    [OPTION_METADATA_PARTITION_STATS] = {"hoodie.metadata.index.partition.stats.enable",
        .kind = KIND_SWITCH},
    [OPTION_METADATA_BLOOM_FILTERS] = {"hoodie.metadata.index.bloom.filter.enable",
        .kind = KIND_SWITCH},
    [OPTION_METADATA_RECORD_INDEX] = {"hoodie.metadata.record.index.enable", KIND_SWITCH,
        .aliases = "hoodie.metadata.global.record.level.index.enable"},
    [OPTION_METADATA_PARTITIONED_INDEX] = {"hoodie.metadata.record.level.index.enable",
        .kind = KIND_SWITCH},
    [OPTION_METADATA_SECONDARY] = {"hoodie.metadata.index.secondary.column", .kind = KIND_FIELDS},
    [OPTION_METADATA_DROP] = {"hoodie.metadata.index.drop", .kind = KIND_FIELDS},
    [OPTION_METADATA_COMPACT_COMMITS] = {"hoodie.metadata.compact.max.delta.commits", KIND_NUMBER,
        "10", "metadata.compaction.delta_commits", RANGE(1, INT32_MAX)},

    [OPTION_OPERATION] = {WRITE "operation", KIND_CHOICE, .aliases = "write.operation",
        .choices = operations},
    [OPTION_BUCKET_ENGINE] = {"hoodie.index.bucket.engine", KIND_CHOICE, .choices = bucket_engines},
    [OPTION_BULK] = {"bulk", .kind = KIND_SWITCH},
    [OPTION_DROP_DUPLICATES] = {"drop-duplicates", KIND_SWITCH,
        .aliases = WRITE "insert.drop.duplicates"},
    [OPTION_ALLOW_DUPLICATES] = {"allow-duplicates", .kind = KIND_SWITCH},
    [OPTION_DUPLICATE_POLICY] = {"hoodie.datasource.insert.dup.policy", KIND_CHOICE,
        .choices = duplicate_policies},
    [OPTION_ALL] = {"all", .kind = KIND_SWITCH},
    [OPTION_ADD_COLUMNS] = {"add-columns", .kind = KIND_SWITCH},
    [OPTION_MISSING] = {"missing", KIND_CHOICE, .choices = missing_policies},
    [OPTION_BATCH_ID] = {"batch-id", .kind = KIND_TEXT},
    [OPTION_DRY_RUN] = {"dry-run", .kind = KIND_SWITCH},
    [OPTION_REPAIR] = {"repair", .kind = KIND_SWITCH},
    [OPTION_REPLAY] = {"replay", .kind = KIND_SWITCH},
    [OPTION_SAMPLE] = {"sample", KIND_NUMBER, "10", RANGE(1, 100)},
    [OPTION_SCHEDULE] = {"schedule", .kind = KIND_SWITCH},
    [OPTION_IF_DUE] = {"if-due", .kind = KIND_SWITCH},
    [OPTION_SCHEMA] = {"schema", .kind = KIND_TEXT},
    [OPTION_ONCE] = {"once", .kind = KIND_SWITCH},
    [OPTION_START] = {"start", .kind = KIND_WORD},
    [OPTION_RESET] = {"reset", .kind = KIND_SWITCH},
    [OPTION_SOURCE_TABLE] = {"source-table", .kind = KIND_WORD},
    [OPTION_COMMIT_SECONDS] = {"commit-seconds", KIND_NUMBER, "60",
        RANGE(0, INT32_MAX)},
    [OPTION_COMMIT_CHANGES] = {"commit-changes", KIND_NUMBER, "1000000",
        "hoodie.streamer.kafka.source.maxEvents", RANGE(1, INT32_MAX)},
    [OPTION_DEAD_LETTERS] = {"dead-letters", .kind = KIND_TEXT},
    [OPTION_METRICS] = {"metrics", .kind = KIND_TEXT},
    [OPTION_SOURCE_ZONE] = {"source-zone", .kind = KIND_ZONE},
    [OPTION_TIME_UNITS] = {"time-units", .kind = KIND_FIELDS},
    [OPTION_DECIMALS] = {"decimals", KIND_CHOICE, .aliases = "decimal.handling.mode",
        .choices = decimal_spellings},
    [OPTION_PLACEHOLDER] = {"unavailable.value.placeholder", KIND_WORD,
        .fallback = "__debezium_unavailable_value"},

    [OPTION_PATH] = {"hoodie.base.path", KIND_WORD, .aliases = "path"},
    [OPTION_THREADS] = {"threads", KIND_NUMBER, RANGE(0, LIMIT_THREADS)},
    [OPTION_MEMORY] = {"memory", KIND_SIZE, RANGE(16 * KIB, GIB << 20)},
    [OPTION_TASK_SIZE] = {"task-size", KIND_SIZE, "134217728", RANGE(KIB, GIB << 10)},
    [OPTION_COLUMNS] = {"columns", .kind = KIND_TEXT},
    [OPTION_WHERE] = {"where", .kind = KIND_TEXT},
    [OPTION_LIMIT] = {"limit", KIND_NUMBER, RANGE(0, INT64_MAX)},
    [OPTION_META] = {"meta", .kind = KIND_SWITCH},
    [OPTION_ARCHIVED] = {"archived", .kind = KIND_SWITCH},
    [OPTION_QUERY_TYPE] = {"hoodie.datasource.query.type", KIND_CHOICE, .choices = query_types},
    [OPTION_READ_OPTIMIZED] = {"read-optimized", .kind = KIND_SWITCH},
    [OPTION_AS_OF] = {"as-of", KIND_TEXT, .aliases = "as.of.instant"},
    [OPTION_SINCE] = {"since", .kind = KIND_TEXT},
    [OPTION_UNTIL] = {"until", KIND_TEXT, .aliases = "hoodie.datasource.read.end.instanttime"},
    [OPTION_DELETES] = {"deletes", .kind = KIND_SWITCH},
    [OPTION_INPUT_FORMAT] = {"input-format", KIND_CHOICE, .choices = input_formats},
    [OPTION_DELIMITER] = {"delimiter", .kind = KIND_CHARACTER},
    [OPTION_DECIMAL_MARK] = {"decimal-mark", KIND_CHOICE, .choices = decimal_marks},
    [OPTION_DATE_ORDER] = {"date-order", KIND_CHOICE, .choices = date_orders},
    [OPTION_HEADER_LINE] = {"header-line", KIND_NUMBER, RANGE(1, INT64_MAX)},
    [OPTION_ENCODING] = {"encoding", KIND_CHOICE, .choices = encodings},
    [OPTION_NULL_TEXT] = {"null-text", .kind = KIND_TEXT},
};

/* clang-format on */
