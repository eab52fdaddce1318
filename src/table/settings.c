#include "table/settings.h"

#include "base/cgroup.h"
#include "column/value_text.h"
#include "table/budget.h"
#include "table/options.h"

/* Every option's value for one run. */
struct values {
    const char *of[OPTION_COUNT];
    const struct given_options *given;
};

static int64_t number(const struct values *values, enum option_id id) {
    return option_number(id, values->of[id]);
}

static uint64_t memory_of(const struct values *values) {
    return values->of[OPTION_MEMORY] ? (uint64_t)number(values, OPTION_MEMORY)
                                     : budget_default_bytes(cgroup_memory_limit());
}

static bool is_chosen(const struct values *values, const struct properties *stored,
                      enum option_id id) {
    return values->given->values[id] || option_stored(stored, id);
}

static lochan_status disagree(const struct values *values, enum option_id a, enum option_id b,
                              lochan_error *err) {
    return error_set(err, LOCHAN_USAGE, "%s and %s disagree", values->given->names[a],
                     values->given->names[b]);
}

static bool is_write(enum operation operation) { return operation >= OPERATION_UPSERT; }

static lochan_status apply_hudi_operation(const struct values *values, enum operation operation,
                                          struct settings *out, lochan_error *err) {
    static const enum operation commands[] = {
        [HUDI_UPSERT] = OPERATION_UPSERT,
        [HUDI_INSERT] = OPERATION_INSERT,
        [HUDI_BULK_INSERT] = OPERATION_INSERT,
        [HUDI_OVERWRITE] = OPERATION_OVERWRITE,
        [HUDI_OVERWRITE_TABLE] = OPERATION_OVERWRITE,
        [HUDI_DELETE] = OPERATION_DELETE,
    };
    if (!values->of[OPTION_OPERATION] || !is_write(operation) || operation == OPERATION_SERVICE)
        return LOCHAN_OK;
    int64_t asked = number(values, OPTION_OPERATION);
    if (commands[asked] != operation)
        return error_set(err, LOCHAN_USAGE, "%s=%s disagrees with the command",
                         values->given->names[OPTION_OPERATION], values->of[OPTION_OPERATION]);
    if (values->of[OPTION_ALL] && out->overwrite_all != (asked == HUDI_OVERWRITE_TABLE))
        return disagree(values, OPTION_OPERATION, OPTION_ALL, err);
    out->bulk |= asked == HUDI_BULK_INSERT;
    out->overwrite_all = asked == HUDI_OVERWRITE_TABLE;
    return LOCHAN_OK;
}

static lochan_status choose_duplicates(const struct values *values, enum operation operation,
                                       struct settings *out, lochan_error *err) {
    bool drop = number(values, OPTION_DROP_DUPLICATES);
    bool allow = number(values, OPTION_ALLOW_DUPLICATES);
    if (drop && allow)
        return disagree(values, OPTION_DROP_DUPLICATES, OPTION_ALLOW_DUPLICATES, err);
    /* Spark would turn such an upsert into an insert. */
    if (drop && operation == OPERATION_UPSERT)
        return error_set(err, LOCHAN_USAGE, "%s is for insert: an upsert replaces a stored row",
                         values->given->names[OPTION_DROP_DUPLICATES]);
    out->duplicates = drop ? DUPLICATES_DROP : allow ? DUPLICATES_ALLOW : DUPLICATES_REFUSE;
    if (!values->of[OPTION_DUPLICATE_POLICY] || operation != OPERATION_INSERT) return LOCHAN_OK;
    enum duplicate_policy policy = (enum duplicate_policy)number(values, OPTION_DUPLICATE_POLICY);
    if ((drop || allow) && policy != out->duplicates)
        return disagree(values, OPTION_DUPLICATE_POLICY,
                        drop ? OPTION_DROP_DUPLICATES : OPTION_ALLOW_DUPLICATES, err);
    out->duplicates = policy;
    return LOCHAN_OK;
}

static lochan_status choose_query(const struct values *values, struct query_settings *out,
                                  lochan_error *err) {
    int64_t type = number(values, OPTION_QUERY_TYPE);
    bool by_flag = number(values, OPTION_READ_OPTIMIZED);
    *out = (struct query_settings){.as_of = values->of[OPTION_AS_OF],
                                   .since = values->of[OPTION_SINCE],
                                   .until = values->of[OPTION_UNTIL],
                                   .read_optimized = by_flag || type == HUDI_READ_OPTIMIZED,
                                   .deletes = number(values, OPTION_DELETES)};
    if (!out->since && (out->deletes || type == HUDI_INCREMENTAL))
        return error_set(err, LOCHAN_USAGE, "%s needs --since",
                         out->deletes ? "--deletes" : "hoodie.datasource.query.type=incremental");
    if (!out->since && !out->until) return LOCHAN_OK;
    enum option_id bound = out->since ? OPTION_SINCE : OPTION_UNTIL;
    if (out->as_of) return disagree(values, OPTION_AS_OF, bound, err);
    if (by_flag) return disagree(values, OPTION_READ_OPTIMIZED, bound, err);
    return out->read_optimized ? disagree(values, OPTION_QUERY_TYPE, bound, err) : LOCHAN_OK;
}

static struct input_options input_options_of(const struct values *values) {
    return (struct input_options){
        .format = (enum input_format)number(values, OPTION_INPUT_FORMAT),
        .delimiter = (char)number(values, OPTION_DELIMITER),
        .decimal_mark = (char)number(values, OPTION_DECIMAL_MARK),
        .date_order = (enum date_order)number(values, OPTION_DATE_ORDER),
        .header_line = (uint64_t)number(values, OPTION_HEADER_LINE),
        .encoding = values->of[OPTION_ENCODING],
        .null_text = values->of[OPTION_NULL_TEXT],
        .absent_is_not_null = number(values, OPTION_MISSING) == MISSING_KEEP,
    };
}

static struct parquet_write_options parquet_options_of(const struct values *values) {
    struct parquet_write_options options = {
        .codec = (enum parquet_codec)number(values, OPTION_CODEC),
        .codec_level = (int)number(values, OPTION_CODEC_LEVEL),
        .page_bytes = (size_t)number(values, OPTION_PAGE_SIZE),
        .page_rows = (size_t)number(values, OPTION_PAGE_ROWS),
        .dictionary_bytes = (size_t)number(values, OPTION_DICTIONARY_SIZE),
        .row_group_bytes = values->of[OPTION_ROW_GROUP_SIZE]
                               ? (size_t)number(values, OPTION_ROW_GROUP_SIZE)
                               : budget_row_group_bytes(memory_of(values)),
        .no_dictionaries = !number(values, OPTION_DICTIONARIES),
        .delta_encodings = number(values, OPTION_DELTA_ENCODINGS),
        .two_level_lists = number(values, OPTION_TWO_LEVEL_LISTS),
    };
    if (options.codec == PARQUET_ZSTD && !options.codec_level) options.codec_level = 1;
    if (options.codec == PARQUET_GZIP) options.codec_level = MIN(options.codec_level, 9);
    return options;
}

static struct bloom_settings bloom_settings_of(const struct values *values) {
    struct bloom_settings bloom = {.dynamic = number(values, OPTION_BLOOM_TYPE),
                                   .prune_by_ranges = number(values, OPTION_BLOOM_RANGES)};
    const char *rate = values->of[OPTION_BLOOM_RATE];
    if (rate && !parse_double(bytes_of(rate), &bloom.false_positive_rate))
        bloom.false_positive_rate = 0;
    /* A stored filter costs more to read than the one in a footer on a local disk. */
    bool is_chosen = values->of[OPTION_BLOOM_METADATA];
    bloom.uses_stored_filters = is_chosen && number(values, OPTION_BLOOM_METADATA);
    bloom.uses_stored_ranges = !is_chosen || bloom.uses_stored_filters;
    return bloom;
}

static struct stats_settings stats_settings_of(const struct values *values) {
    const char *columns = values->of[OPTION_STATS_COLUMNS];
    return (struct stats_settings){
        .columns = columns && *columns ? columns : NULL,
        .most_columns = (size_t)number(values, OPTION_STATS_MOST_COLUMNS),
        .column_groups = (size_t)number(values, OPTION_COLUMN_STATS_GROUPS),
        .partition_groups = (size_t)number(values, OPTION_PARTITION_STATS_GROUPS),
        .filter_groups = (size_t)number(values, OPTION_BLOOM_FILTER_GROUPS),
    };
}

static struct record_index_settings record_index_settings_of(const struct values *values) {
    return (struct record_index_settings){
        .groups = {(size_t)number(values, OPTION_RECORD_GROUPS_LEAST),
                   (size_t)number(values, OPTION_RECORD_GROUPS_MOST)},
        .partition_groups = {(size_t)number(values, OPTION_PARTITION_GROUPS_LEAST),
                             (size_t)number(values, OPTION_PARTITION_GROUPS_MOST)},
        .pruning_is_chosen = values->of[OPTION_PRUNE_KEYS] != NULL,
        .prunes = number(values, OPTION_PRUNE_KEYS),
    };
}

static struct index_settings index_settings_of(const struct values *values) {
    static const enum option_id own_switches[INDEX_KIND_COUNT] = {
        [INDEX_GLOBAL_BLOOM] = OPTION_MOVE_BLOOM,
        [INDEX_GLOBAL_SIMPLE] = OPTION_MOVE_SIMPLE,
        [INDEX_RECORD] = OPTION_MOVE_RECORD,
        [INDEX_HBASE] = OPTION_MOVE_HBASE,
    };
    struct index_settings indexing = {
        .appends_blindly = number(values, OPTION_BLIND_APPEND),
        .folder_pruning_is_chosen = values->of[OPTION_PRUNE_FOLDERS] != NULL,
        .prunes_folders = number(values, OPTION_PRUNE_FOLDERS),
        .bucket_count = (uint32_t)number(values, OPTION_BUCKETS),
        .hash_fields = values->of[OPTION_HASH_FIELDS],
        .prunes_buckets = number(values, OPTION_BUCKET_PRUNING),
        .least_buckets = (uint32_t)number(values, OPTION_LEAST_BUCKETS),
        .most_buckets = (uint32_t)number(values, OPTION_MOST_BUCKETS),
        .state_is_global = number(values, OPTION_STATE_GLOBAL),
        .state_folder = values->of[OPTION_STATE_FOLDER],
        .hbase = {.gateway = values->of[OPTION_HBASE_GATEWAY],
                  .table = values->of[OPTION_HBASE_TABLE],
                  .get_batch = (size_t)number(values, OPTION_HBASE_GET_BATCH),
                  .put_batch = (size_t)number(values, OPTION_HBASE_PUT_BATCH),
                  .timeout_ms = number(values, OPTION_HBASE_TIMEOUT),
                  .attempts = (int)number(values, OPTION_HBASE_ATTEMPTS)},
    };
    double days;
    if (parse_double(bytes_of(values->of[OPTION_STATE_TTL]), &days) && days > 0)
        indexing.state_ttl_ms = MAX((int64_t)(days * 24 * 60 * 60 * 1000), 1);
    (void)parse_double(bytes_of(values->of[OPTION_BUCKET_SPLIT]), &indexing.split_factor);
    (void)parse_double(bytes_of(values->of[OPTION_BUCKET_MERGE]), &indexing.merge_factor);
    for (size_t kind = 0; kind < INDEX_KIND_COUNT; kind++) {
        enum option_id own = own_switches[kind];
        indexing.moves_rows[kind] = number(values, own && values->of[own] ? own : OPTION_MOVE);
    }
    return indexing;
}

static lochan_status check_bucket_options(const struct given_options *given, enum index_kind kind,
                                          lochan_error *err) {
    static const enum option_id ids[] = {OPTION_BUCKETS, OPTION_HASH_FIELDS, OPTION_BUCKET_ENGINE};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        const char *name = given->names[ids[i]], *value = given->values[ids[i]];
        if (!value || !*value) continue;
        if (ids[i] == OPTION_BUCKET_ENGINE ? option_number(ids[i], value) != kind
                                           : !index_kind_has_buckets(kind))
            return error_set(err, LOCHAN_REFUSED, "%s%s%s does not go with the index %s", name,
                             name[0] == '-' ? " " : "=", value,
                             kind ? index_kind_name(kind) : "bloom");
    }
    return LOCHAN_OK;
}

static struct compaction_settings compaction_settings_of(const struct values *values) {
    struct compaction_settings compaction = {
        .inline_is_chosen = values->of[OPTION_COMPACT_INLINE] != NULL,
        .runs_inline = number(values, OPTION_COMPACT_INLINE),
        .schedules_inline = number(values, OPTION_COMPACT_SCHEDULE),
        .trigger = (enum compaction_trigger)number(values, OPTION_COMPACT_TRIGGER),
        .max_delta_commits = (uint64_t)number(values, OPTION_COMPACT_COMMITS),
        .max_delta_seconds = number(values, OPTION_COMPACT_SECONDS),
        .window_zone = values->of[OPTION_COMPACT_WINDOW_ZONE],
    };
    const char *window = values->of[OPTION_COMPACT_WINDOW];
    if (window) (void)daily_window_parse(window, &compaction.window);
    return compaction;
}

static struct clustering_settings clustering_settings_of(const struct values *values) {
    return (struct clustering_settings){
        .runs_inline = number(values, OPTION_CLUSTER_INLINE),
        .max_commits = (uint64_t)number(values, OPTION_CLUSTER_COMMITS),
        .sort_columns = values->of[OPTION_CLUSTER_SORT],
        .small_file_bytes = (uint64_t)number(values, OPTION_CLUSTER_SMALL_SIZE),
        .target_file_bytes = (uint64_t)number(values, OPTION_CLUSTER_TARGET_SIZE),
        .group_bytes = (uint64_t)number(values, OPTION_CLUSTER_GROUP_SIZE),
    };
}

static lochan_status choose_archival(const struct values *values, const struct properties *stored,
                                     enum operation operation, struct archive_settings *out,
                                     lochan_error *err) {
    *out = (struct archive_settings){
        .is_automatic = number(values, OPTION_ARCHIVE_AUTOMATIC),
        .is_chosen = is_chosen(values, stored, OPTION_ARCHIVE_AUTOMATIC),
        .min_commits = (size_t)number(values, OPTION_KEEP_MIN_COMMITS),
        .max_commits = (size_t)number(values, OPTION_KEEP_MAX_COMMITS),
    };
    if (out->min_commits < out->max_commits) return LOCHAN_OK;
    if (operation != OPERATION_READ && operation != OPERATION_CONFIG)
        return error_set(err, LOCHAN_USAGE,
                         "hoodie.keep.max.commits=%zu must be above hoodie.keep.min.commits=%zu",
                         out->max_commits, out->min_commits);
    out->max_commits = out->min_commits + 1;
    return LOCHAN_OK;
}

/* As in Hudi, a retention that is the only one chosen implies its policy. */
static struct clean_settings clean_settings_of(const struct values *values,
                                               const struct properties *stored) {
    int64_t policy = (is_chosen(values, stored, OPTION_CLEAN_COMMITS) ? CLEAN_BY_COMMITS : 0) |
                     (is_chosen(values, stored, OPTION_CLEAN_HOURS) ? CLEAN_BY_HOURS : 0) |
                     (is_chosen(values, stored, OPTION_CLEAN_VERSIONS) ? CLEAN_BY_VERSIONS : 0);
    if (policy != CLEAN_BY_COMMITS && policy != CLEAN_BY_HOURS && policy != CLEAN_BY_VERSIONS)
        policy = CLEAN_BY_COMMITS | CLEAN_BY_HOURS;
    if (values->of[OPTION_CLEAN_POLICY]) policy = number(values, OPTION_CLEAN_POLICY);
    return (struct clean_settings){
        .is_chosen = values->of[OPTION_CLEAN_AUTOMATIC] != NULL,
        .is_automatic =
            !values->of[OPTION_CLEAN_AUTOMATIC] || number(values, OPTION_CLEAN_AUTOMATIC),
        .commits = policy & CLEAN_BY_COMMITS ? (size_t)number(values, OPTION_CLEAN_COMMITS) : 0,
        .versions = policy & CLEAN_BY_VERSIONS ? (size_t)number(values, OPTION_CLEAN_VERSIONS) : 0,
        .by_hours = policy & CLEAN_BY_HOURS,
        .hours = number(values, OPTION_CLEAN_HOURS),
    };
}

/* A heartbeat on remote storage is a lease, so renewals are at least as frequent as beats. */
static struct storage_settings storage_settings_of(const struct values *values) {
    int64_t lease_ms = number(values, OPTION_LEASE) * 1000;
    return (struct storage_settings){
        .lease_ms = lease_ms,
        .renew_ms = MIN(lease_ms / 10, number(values, OPTION_HEARTBEAT_INTERVAL)),
        .memory_bytes = (size_t)memory_of(values),
        .has_single_writer = number(values, OPTION_SINGLE_WRITER),
    };
}

static struct ingest_settings ingest_settings_of(const struct values *values) {
    return (struct ingest_settings){
        .once = number(values, OPTION_ONCE),
        .reset = number(values, OPTION_RESET),
        .start = values->of[OPTION_START],
        .source_table = values->of[OPTION_SOURCE_TABLE],
        .commit_seconds = number(values, OPTION_COMMIT_SECONDS),
        .commit_changes = (uint64_t)number(values, OPTION_COMMIT_CHANGES),
        .dead_letter_file = values->of[OPTION_DEAD_LETTERS],
        .metrics_file = values->of[OPTION_METRICS],
        .zone = values->of[OPTION_SOURCE_ZONE],
        .time_units = values->of[OPTION_TIME_UNITS],
        .decimals = (enum decimal_spelling)number(values, OPTION_DECIMALS),
        .placeholder = values->of[OPTION_PLACEHOLDER],
    };
}

static struct settings settings_of(const struct values *values) {
    return (struct settings){
        .threads = (size_t)number(values, OPTION_THREADS),
        .memory_bytes = memory_of(values),
        .task_bytes = (uint64_t)number(values, OPTION_TASK_SIZE),
        .input = input_options_of(values),
        .schema_file = values->of[OPTION_SCHEMA],
        .bulk = number(values, OPTION_BULK),
        .overwrite_all = number(values, OPTION_ALL),
        .add_columns = number(values, OPTION_ADD_COLUMNS),
        .missing = (enum missing_policy)number(values, OPTION_MISSING),
        .batch_id = values->of[OPTION_BATCH_ID],
        .dry_run = number(values, OPTION_DRY_RUN),
        .index = (enum index_kind)number(values, OPTION_INDEX),
        .indexing = index_settings_of(values),
        .bloom = bloom_settings_of(values),
        .stats = stats_settings_of(values),
        .record_index = record_index_settings_of(values),
        .target_file_bytes = (uint64_t)number(values, OPTION_TARGET_FILE_SIZE),
        .small_file_bytes = (uint64_t)number(values, OPTION_SMALL_FILE_SIZE),
        .parquet = parquet_options_of(values),
        .splice = number(values, OPTION_SPLICE),
        .is_non_blocking = number(values, OPTION_CONCURRENCY),
        .conflict_retries = (unsigned)number(values, OPTION_CONFLICT_RETRIES),
        .lock_wait_ms = number(values, OPTION_LOCK_WAIT),
        .lock_folder = values->of[OPTION_LOCK_FOLDER],
        .heartbeat_interval_ms = number(values, OPTION_HEARTBEAT_INTERVAL),
        .heartbeat_tolerated_misses = (unsigned)number(values, OPTION_HEARTBEAT_MISSES),
        .storage = storage_settings_of(values),
        .ingest = ingest_settings_of(values),
        .compaction = compaction_settings_of(values),
        .clustering = clustering_settings_of(values),
        .repair = number(values, OPTION_REPAIR),
        .replay = number(values, OPTION_REPLAY),
        .sample_percent = (unsigned)number(values, OPTION_SAMPLE),
        .schedule_only = number(values, OPTION_SCHEDULE),
        .only_if_due = number(values, OPTION_IF_DUE),
        .columns = values->of[OPTION_COLUMNS],
        .where = values->of[OPTION_WHERE],
        .limit = values->of[OPTION_LIMIT] ? (uint64_t)number(values, OPTION_LIMIT) : UINT64_MAX,
        .meta = number(values, OPTION_META),
        .archived = number(values, OPTION_ARCHIVED),
    };
}

lochan_status settings_build(const struct given_options *given, const struct properties *stored,
                             enum operation operation, struct arena *arena, struct settings *out,
                             lochan_error *err) {
    struct values values = {.given = given};
    for (enum option_id id = OPTION_INDEX; id < OPTION_COUNT; id++) {
        lochan_status status = option_value(given, stored, id, arena, &values.of[id], err);
        /* A stored value that this release cannot use stands in the way of writes only, so that
         * the table can be read and the value put right. */
        if (status == LOCHAN_NO_MEMORY || is_write(operation)) TRY(status);
        if (status != LOCHAN_OK) values.of[id] = option_catalogue[id].fallback;
    }
    *out = settings_of(&values);
    out->codec_chosen = is_chosen(&values, stored, OPTION_CODEC);
    out->clean = clean_settings_of(&values, stored);
    if (out->batch_id && !*out->batch_id)
        return error_set(err, LOCHAN_USAGE, "--batch-id is empty");
    TRY(check_bucket_options(given, out->index, err));
    if (given->values[OPTION_HBASE_GATEWAY] || given->values[OPTION_HBASE_TABLE] ||
        operation == OPERATION_CREATE || is_write(operation))
        TRY(hbase_settings_check(&out->indexing.hbase, out->index == INDEX_HBASE, err));
    TRY(choose_archival(&values, stored, operation, &out->archive, err));
    TRY(choose_query(&values, &out->query, err));
    TRY(apply_hudi_operation(&values, operation, out, err));
    return choose_duplicates(&values, operation, out, err);
}

lochan_status settings_without_table(struct context *context, const struct properties *options,
                                     enum operation operation, struct arena *arena,
                                     struct settings *out, lochan_error *err) {
    struct given_options given;
    TRY(options_resolve(context, options, operation, arena, &given, err));
    return settings_build(&given, &(struct properties){0}, operation, arena, out, err);
}

const char *index_kind_name(enum index_kind kind) {
    const struct choice *choice = option_catalogue[OPTION_INDEX].choices;
    while (choice->value && choice->code != (int)kind) choice++;
    return choice->value;
}
