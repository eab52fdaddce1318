/* A bucket index among the table's properties. lochan has keys of its own for it, and also writes
 * Hudi's: Spark takes its defaults from there, and refuses a job whose options contradict them. */
#include <strings.h>

#include "table/bucket_map.h"
#include "table/index_change.h"
#include "table/layout.h"

#define NON_BLOCKING "hoodie.write.concurrency.mode=NON_BLOCKING_CONCURRENCY_CONTROL"
#define PER_PARTITION_FOLDER BUCKET_INDEX_FOLDER "/partition_bucket_index_meta"

static const enum option_id hudi_options[] = {OPTION_INDEX, OPTION_BUCKET_ENGINE, OPTION_BUCKETS,
                                              OPTION_HASH_FIELDS};

enum index_kind layout_stored_index(const struct properties *properties) {
    const char *name = option_stored(properties, OPTION_INDEX);
    const struct choice *choice = name ? option_choice(OPTION_INDEX, name) : NULL;
    return choice && choice->code > 0 ? (enum index_kind)choice->code : INDEX_UNKNOWN;
}

static lochan_status join_hash_fields(struct table *table, const char *names, const char **out,
                                      lochan_error *err) {
    struct name_list fields;
    TRY(bucket_hash_fields(&table->layout, names, &table->arena, &fields, err));
    *out = "";
    for (size_t i = 0; *out && i < fields.count; i++)
        *out = arena_printf(&table->arena, "%s%s%s", *out, i ? "," : "", fields.names[i]);
    return *out ? LOCHAN_OK : error_no_memory(err);
}

lochan_status bucket_layout_same_fields(struct table *table, const char *given, const char *stored,
                                        bool *same, lochan_error *err) {
    TRY(join_hash_fields(table, given, &given, err));
    TRY(join_hash_fields(table, stored, &stored, err));
    *same = !strcmp(given, stored);
    return LOCHAN_OK;
}

lochan_status bucket_layout_publish(struct table *table, lochan_error *err) {
    const char *values[COUNT_OF(hudi_options)] = {0};
    enum index_kind kind = layout_stored_index(&table->properties);
    if (index_kind_has_buckets(kind)) {
        values[0] = "BUCKET";
        values[1] = kind == INDEX_BUCKET ? "SIMPLE" : "CONSISTENT_HASHING";
        values[2] = option_stored(&table->properties, OPTION_BUCKETS);
        TRY(join_hash_fields(table, option_stored(&table->properties, OPTION_HASH_FIELDS),
                             &values[3], err));
        TRY(table_set_property(table, option_key(OPTION_HASH_FIELDS).text, values[3], err));
    }
    for (size_t i = 0; i < COUNT_OF(hudi_options); i++)
        TRY(table_set_property(table, option_catalogue[hudi_options[i]].name, values[i], err));
    return LOCHAN_OK;
}

static const char *hudi_value(const struct table *table, enum option_id id) {
    const char *value = properties_get(&table->properties, option_catalogue[id].name);
    return value && *value ? value : NULL;
}

lochan_status bucket_layout_follow(struct table *table, lochan_error *err) {
    const char *type = hudi_value(table, OPTION_INDEX);
    if (!type || strcasecmp(type, "BUCKET") != 0) return LOCHAN_OK;
    struct properties hudis = {0};
    struct given_options given;
    lochan_status status;
    for (size_t i = 0; i < COUNT_OF(hudi_options); i++)
        TRY_OR_DONE(properties_set(&hudis, option_catalogue[hudi_options[i]].name,
                                   hudi_value(table, hudi_options[i]), err));
    TRY_OR_DONE(
        options_resolve(table->context, &hudis, OPERATION_CONFIG, &table->arena, &given, err));
    status = layout_reconcile(table, &given, false, err);
done:
    properties_release(&hudis);
    return error_wrap(err, status, "the table's properties");
}

lochan_status bucket_layout_allow_replacing(const struct table *table, const char *command,
                                            lochan_error *err) {
    if (!table->settings.is_non_blocking) return LOCHAN_OK;
    return error_set(err, LOCHAN_REFUSED,
                     "%s does not go with " NON_BLOCKING ": it replaces file groups, which Hudi's "
                     "writers in that mode would go on writing to. If there are none, give --set "
                     "hoodie.write.concurrency.mode=OPTIMISTIC_CONCURRENCY_CONTROL",
                     command);
}

lochan_status bucket_layout_check_concurrency(const struct table *table,
                                              const struct settings *settings, lochan_error *err) {
    if (!settings->is_non_blocking ||
        (settings->index == INDEX_BUCKET && table->layout.table_type == TABLE_MERGE_ON_READ))
        return LOCHAN_OK;
    return error_set(err, LOCHAN_REFUSED, NON_BLOCKING " needs --type mor and --index bucket");
}

lochan_status bucket_layout_check(struct table *table, lochan_error *err) {
    TRY(bucket_layout_check_concurrency(table, &table->settings, err));
    if (table->reindexes || table->operation == OPERATION_OVERWRITE)
        TRY(bucket_layout_allow_replacing(table, table->reindexes ? "reindex" : "overwrite", err));
    if (!table->reindexes && index_change_is_undone(table))
        return error_set(err, LOCHAN_REFUSED,
                         "another writer has undone the reindex %s, so the files may not suit the "
                         "index; run `lochan reindex` again",
                         properties_get(&table->properties, PROPERTY_INDEX_SINCE));
    if (!index_kind_has_buckets(table->settings.index)) {
        if (table->reindexes ||
            !(hudi_value(table, OPTION_BUCKETS) || hudi_value(table, OPTION_HASH_FIELDS)))
            return LOCHAN_OK;
        return error_set(err, LOCHAN_REFUSED,
                         "the table's properties are those of a bucket index; give --index bucket, "
                         "or run `lochan reindex`");
    }
    if (table->settings.index == INDEX_CONSISTENT_BUCKET &&
        table->layout.table_type == TABLE_COPY_ON_WRITE)
        return error_set(err, LOCHAN_REFUSED,
                         "Hudi has the index consistent-bucket only for merge-on-read tables "
                         "(--type mor)");
    struct bucket_scheme scheme;
    return bucket_scheme_of(&table->layout, &table->settings, &table->arena, &scheme, err);
}

void bucket_layout_foresee_rules(struct storage *storage) {
    storage_foresee(storage, STORAGE_FOLDER, PER_PARTITION_FOLDER);
}

lochan_status bucket_layout_has_rules(struct storage *storage, bool *out, lochan_error *err) {
    return storage_has_folder(storage, PER_PARTITION_FOLDER, out, err);
}

/* One random id in 400,000 starts with four zeros and four more digits. */
static bool all_are_buckets(struct slice_list files) {
    for (size_t i = 0; i < files.count; i++)
        if (bucket_of_file_id(files.files[i].file_id) >= 10000) return false;
    return files.count > 0;
}

lochan_status bucket_layout_recognize(const struct table *table, struct slice_list files,
                                      lochan_error *err) {
    enum index_kind kind = layout_stored_index(&table->properties);
    bool has_rings;
    TRY(storage_has_folder(table->storage, RING_FOLDER, &has_rings, err));
    if (has_rings && kind != INDEX_CONSISTENT_BUCKET)
        return error_set(err, LOCHAN_REFUSED,
                         "the table has a bucket index with rings (" RING_FOLDER
                         "); give --index consistent-bucket --buckets N, or run `lochan reindex`");
    if (has_rings || kind == INDEX_BUCKET || !all_are_buckets(files)) return LOCHAN_OK;
    return error_set(err, LOCHAN_REFUSED,
                     "the table has a bucket index (its file ids, such as %s, are bucket numbers); "
                     "give --index bucket --buckets N, or run `lochan reindex`",
                     files.files[0].file_id);
}
