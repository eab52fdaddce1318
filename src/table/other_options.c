/* Names that come along when a Spark or Flink job's settings are pasted in, and that have no option
 * here. One that would change the rows or the table is refused; tuning for an engine is accepted.
 */
#include <fnmatch.h>
#include <strings.h>

#include "base/ascii.h"
#include "table/options.h"

#define WRITE "hoodie.datasource.write."

/* The first rule that matches decides, and these come before the two lists below. */
struct rule {
    const char *patterns; /* between spaces, with * for any text */
    const char *accepted; /* the values, between spaces, that ask for nothing lochan lacks */
    const char *reason;
};

/* clang-format off */
static const struct rule read_rules[] = {
    {"connector", "hudi", "lochan writes Hudi tables"},
    {"hoodie.datasource.read.begin.instanttime read.start-commit read.end-commit", NULL,
     "its meaning differs between Hudi's releases; give --since (exclusive) and --until"},
    {"read.streaming.enabled", "false", "a scan ends; repeat it with --since"},
    {"hoodie.datasource.query.incremental.format", "latest_state",
     "a scan gives each row's latest state, and with --deletes the deleted rows"},
    {"hoodie.datasource.merge.type", "payload_combine", "a scan merges logs by key"},
    {"hoodie.datasource.read.paths hoodie.datasource.read.incr.path.glob "
     "hoodie.datasource.read.incr.filters", NULL, "a scan chooses its rows with --where"},
};

static const struct rule write_rules[] = {
    {"hoodie.bucket.index.partition.expressions", NULL,
     "lochan has one bucket count for all partitions"},
    {"hoodie.index.hbase.zkquorum hoodie.index.hbase.zkport hoodie.index.hbase.zknode.path", NULL,
     "lochan reaches HBase through its REST gateway; give --hbase-gateway "
     "(lochan.index.hbase.gateway) instead"},
    {"hoodie.index.hbase.security.authentication", "simple", "lochan does not log in to HBase"},
    {"hoodie.index.class", NULL, "lochan runs no Java classes"},
    {"hoodie.metadata.index.expression.enable", "false", "only Spark computes an expression index"},
    {"hoodie.metadata.auto.initialize", "true", "lochan builds a metadata table from every file"},
    {"hoodie.table.metadata.partitions*", NULL, "hoodie.metadata.* ask for its partitions"},
    {"hoodie.log.compaction.enable hoodie.log.compaction.inline", "false",
     "lochan compacts logs only into base files"},
    {"hoodie.clustering.*.enabled hoodie.clustering.schedule.inline hoodie.datasource.clustering.* "
     "clustering.*.enabled", "false",
     "lochan clusters with hoodie.clustering.inline, or when `lochan cluster` is run"},
    {"hoodie.layout.optimize.strategy", "linear", "lochan sorts by one column after another"},
    {"hoodie.table.cdc.enabled cdc.enabled changelog.enabled hoodie.allow.operation.metadata.field",
     "false", "lochan does not log changes"},
    {"hoodie.bootstrap.base.path", NULL, "lochan does not bootstrap tables"},
    {"hoodie.schema.on.read.enable " WRITE "reconcile.schema " WRITE "schema.allow.auto.* "
     "hoodie.write.set.null.for.missing.columns", "false",
     "a schema changes through --add-columns and --missing"},
    {"hoodie.populate.meta.fields", "true", "lochan always writes the meta columns"},
    {WRITE "drop.partition.columns", "false", "lochan always stores the partition columns"},
    {"hoodie.table.base.file.format hoodie.base.file.format hoodie.table.ro.file.format", "parquet",
     "base files are Parquet"},
    {"hoodie.table.multiple.base.file.formats.enable hoodie.partition.metafile.use.base.format "
     "hoodie.parquet.writelegacyformat.enabled", "false", "lochan writes Hudi's default files"},
    {"hoodie.parquet.outputtimestamptype", "TIMESTAMP_MICROS", "the schema sets a timestamp's unit"},
    {"hoodie.write.record.merge.custom.* hoodie.record.merge.property.* hoodie.payload.delete.* "
     "hoodie.table.partial.update.mode hoodie.keygen.timebased.date.time.parser.class "
     "hoodie.precommit.validators* hoodie.bulkinsert.user.defined.partitioner.class",
     NULL, "lochan runs no Java classes"},
    {WRITE "record.merger.impls record.merger.impls",
     "org.apache.hudi.common.model.HoodieAvroRecordMerger", "lochan runs no Java classes"},
    {"hoodie.compaction.record.merger.strategy",
     "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5 ce9acb64-bde0-424c-9b91-f6ebba25356d",
     "lochan runs no Java classes"},
    {"hoodie.combine.before.upsert", "true", "an upsert keeps one row for each key"},
    {"hoodie.combine.before.insert write.precombine write.insert.drop.duplicates", "false",
     "an insert takes --drop-duplicates"},
    {WRITE "partitions.to.delete", NULL, "delete takes --where"},
    {"write.partition.format", NULL, "folders are formatted by hoodie.keygen.timebased.*"},
    {"hoodie.write.lock.provider",
     "org.apache.hudi.client.transaction.lock.FileSystemBasedLockProvider "
     "org.apache.hudi.client.transaction.lock.StorageBasedLockProvider "
     "org.apache.hudi.client.transaction.lock.InProcessLockProvider",
     "lochan takes the lock of FileSystemBasedLockProvider, or on S3 of StorageBasedLockProvider, "
     "and every writer must use that one"},
    {"hoodie.write.commit.callback.on", "false", "lochan calls nothing after a commit"},
};

/* They tune an engine that is not here, or set something that lochan works out. */
static const char harmless[] =
    "*parallelism *.tasks *.use.caching *.storage.level hoodie.memory.* hoodie.embed.timeline.* "
    "hoodie.filesystem.view.* hoodie.write.buffer.* hoodie.write.executor.* hoodie.write.markers.* "
    "hoodie.markers.* hoodie.write.lock.* hoodie.metrics.* hoodie.copyonwrite.* hoodie.record.size.* "
    "hoodie.index.bloom.num_entries hoodie.bloom.index.filter.dynamic.max.entries "
    "hoodie.bloom.index.bucketized.* hoodie.bloom.index.keys.per.bucket "
    "hoodie.bucket.index.partition.rule.type hoodie.storage.layout.* "
    "hoodie.bloom.index.use.treebased.filter hoodie.parquet.bloom.filter.enabled "
    "hoodie.parquet.compression.ratio hoodie.parquet.field_id.* hoodie.bulkinsert.sort.mode "
    "hoodie.combine.before.delete hoodie.merge.* hoodie.avro.schema.validate hoodie.logfile.* "
    "hoodie.rollback.* hoodie.consistency.check.* hoodie.common.* hoodie.metadata.* "
    "hoodie.clustering.* hoodie.compaction.* hoodie.datasource.compaction.* compaction.* "
    "hoodie.index.hbase.*qps* hoodie.index.hbase.sleep.* hoodie.index.hbase.zk.* "
    "hoodie.index.hbase.*.autocompute hoodie.index.hbase.desired_* hoodie.index.hbase.rollback.sync "
    "hoodie.table.cdc.* hoodie.write.auto.upgrade "
    "hoodie.write.concurrency.* hoodie.write.complex.keygen.validation.enable hoodie.auto.commit "
    "hoodie.*.failed.writes* hoodie.enable.data.skipping hoodie.file.index.enable "
    "hoodie.datasource.read.* " WRITE "row.writer.enable " WRITE "streaming.* "
    "write.task.max.size write.batch.size write.merge.max_memory write.sort.memory write.retry.* "
    "write.rate.limit write.bulk_insert.* index.bootstrap.enabled "
    "hoodie.clean.async* hoodie.clean.*multiple* hoodie.clean*.incremental.* hoodie.clean.trigger.* "
    "hoodie.clean.max.commits hoodie.clean*.delete.bootstrap.base.file clean.async.enabled "
    "hoodie.archive.* hoodie.commits.archival.* read.* spark.*";

/* An ingest passes them to its Kafka client. */
static const char for_kafka[] = "kafka.* properties.* ssl.* sasl.* security.protocol";

/* Passing over these in silence could send a write to another store, or as another user. */
static const char for_s3[] = "fs.s3a.* spark.hadoop.fs.s3a.* hadoop.fs.s3a.* hoodie.aws.*";

/* They ask for work beside the write, which changes no row and is not done. */
static const char side_work[] =
    "hoodie.datasource.hive_sync.* hoodie.datasource.meta*sync.* hoodie.meta.sync.* hive_sync.*";
/* clang-format on */

enum { MAX_NAME_BYTES = 128, MOST_SLIPS = 2 };

static bool matches_any(const char *patterns, const char *text, int flags) {
    struct bytes word;
    while (next_word(&patterns, &word)) {
        char pattern[MAX_NAME_BYTES] = "";
        memcpy(pattern, word.data, MIN(word.size, sizeof pattern - 1));
        if (!fnmatch(pattern, text, flags)) return true;
    }
    return false;
}

static const struct rule *find_rule(const struct rule *rules, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (matches_any(rules[i].patterns, name, 0)) return &rules[i];
    return NULL;
}

struct suggestion {
    struct bytes unknown, nearest;
    size_t distance;
};

static void consider(struct suggestion *suggestion, const char *names) {
    struct bytes name;
    while (next_word(&names, &name)) {
        size_t size = suggestion->unknown.size, least = MAX(size, name.size) - MIN(size, name.size);
        if (least >= suggestion->distance || memchr(name.data, '*', name.size)) continue;
        size_t distance = edit_distance(suggestion->unknown, name);
        if (distance >= suggestion->distance) continue;
        suggestion->distance = distance;
        suggestion->nearest = name;
    }
}

/* Says nothing unless a known name is fewer than `edits` away. */
static void warn_of_unknown(struct context *context, const char *name, size_t edits) {
    struct suggestion suggestion = {.unknown = bytes_of(name), .distance = edits};
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        consider(&suggestion, option_catalogue[i].name);
        consider(&suggestion, option_catalogue[i].aliases);
    }
    for (size_t i = 0; i < COUNT_OF(write_rules); i++)
        consider(&suggestion, write_rules[i].patterns);
    if (!suggestion.nearest.size) return;
    context_warn(context, "the unknown option %s is ignored; the nearest known one is %.*s", name,
                 BYTES_QUOTED(suggestion.nearest));
}

lochan_status option_judge_other(struct context *context, struct property entry,
                                 enum operation operation, lochan_error *err) {
    /* Passing over a pasted dict or .option() call would make a table without its key. */
    if (strpbrk(entry.key, "\"'"))
        return error_set(err, LOCHAN_USAGE,
                         "the option %s has quotes in its name; write it as NAME=VALUE, without "
                         "quotes or a comma",
                         entry.key);
    const struct rule *rule = find_rule(read_rules, COUNT_OF(read_rules), entry.key);
    if (!rule) {
        rule = find_rule(write_rules, COUNT_OF(write_rules), entry.key);
        if (rule && (operation == OPERATION_READ || operation == OPERATION_CHECK)) return LOCHAN_OK;
    }
    if (rule) {
        if (!*entry.value || matches_any(rule->accepted, entry.value, FNM_CASEFOLD))
            return LOCHAN_OK;
        return error_set(err, LOCHAN_UNSUPPORTED, "%s=%s is not supported: %s", entry.key,
                         entry.value, rule->reason);
    }
    if (matches_any(for_s3, entry.key, 0)) {
        context_warn(context, "%s has no effect: lochan takes S3's settings from AWS_* variables",
                     entry.key);
        return LOCHAN_OK;
    }
    if (matches_any(for_kafka, entry.key, 0)) return LOCHAN_OK;
    /* The harmless patterns also cover slips in names that matter. */
    if (matches_any(harmless, entry.key, 0))
        warn_of_unknown(context, entry.key, MOST_SLIPS + 1);
    else if (!matches_any(side_work, entry.key, 0))
        warn_of_unknown(context, entry.key, SIZE_MAX);
    else if (operation != OPERATION_READ && strcasecmp(entry.value, "false") != 0)
        context_warn(context, "%s has no effect: lochan does not update catalogs", entry.key);
    return LOCHAN_OK;
}
