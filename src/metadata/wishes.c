#include "metadata/wishes.h"

#include "column/field.h"
#include "metadata/bloom_filters.h"
#include "metadata/stats/columns.h"
#include "metadata/store.h"
#include "table/field_path.h"
#include "table/layout.h"

/* Each partition comes after the one that it needs. */
static const struct {
    enum option_id option;
    const char *partition;
} switches[] = {
    {OPTION_METADATA, FILES_PARTITION},
    {OPTION_METADATA_COLUMN_STATS, COLUMN_STATS},
    {OPTION_METADATA_PARTITION_STATS, PARTITION_STATS},
    {OPTION_METADATA_BLOOM_FILTERS, BLOOM_FILTERS},
    {OPTION_METADATA_RECORD_INDEX, RECORD_INDEX_PARTITION},
    {OPTION_METADATA_PARTITIONED_INDEX, RECORD_INDEX_PARTITION},
};

static bool is_on(const char *value) { return value && !strcmp(value, "true"); }
static bool is_off(const char *value) { return value && !strcmp(value, "false"); }

/* NULL for the partition files. */
static const char *needed_by(const char *partition) {
    const struct partition_ops *ops = partition_ops_find(partition);
    if (ops && ops->needs) return ops->needs;
    return strcmp(partition, FILES_PARTITION) ? FILES_PARTITION : NULL;
}

lochan_status wishes_index_form(const struct table *table, bool *needs_record_index,
                                bool *is_partitioned, lochan_error *err) {
    struct arena scratch = {0};
    const char *index = NULL;
    lochan_status status =
        option_value(table->options, &table->properties, OPTION_INDEX, &scratch, &index, err);
    int64_t kind = status == LOCHAN_OK ? option_number(OPTION_INDEX, index) : INDEX_UNKNOWN;
    *is_partitioned = kind == INDEX_PARTITIONED_RECORD;
    *needs_record_index = *is_partitioned || kind == INDEX_RECORD;
    arena_release(&scratch);
    return status;
}

/* ---- What is asked for ---- */

struct search {
    const struct table *table;
    struct entry_batch *batch;
    struct buffer found; /* struct entry_files */
    const char *values[OPTION_COUNT];
    bool is_partitioned;
    lochan_error *err;
};

/* `column` is a secondary index's; one that is being built again has it in its old definition. */
static lochan_status wish(struct search *search, const char *partition, const char *column) {
    if (metadata_is_listed(&search->table->properties, partition)) return LOCHAN_OK;
    for (size_t i = 0; i < BUFFER_COUNT(&search->found, struct entry_files); i++)
        if (!strcmp(BUFFER_ITEMS(&search->found, struct entry_files)[i].definition.name, partition))
            return LOCHAN_OK;
    const char *needed = needed_by(partition);
    if (needed) TRY(wish(search, needed, NULL));
    struct entry_files part = {.definition = {.name = partition, .version = 1}};
    if (column)
        part.definition.source_fields =
            (struct name_list){(const char **)arena_copy(&search->batch->arena,
                                                         (const void *)&column, 1, sizeof column),
                               1};
    if (column && !part.definition.source_fields.names) return error_no_memory(search->err);
    part.definition.is_partitioned =
        search->is_partitioned && !strcmp(partition, RECORD_INDEX_PARTITION);
    buffer_append(&search->found, &part, sizeof part);
    return buffer_status(&search->found, search->err);
}

static bool has_secondary_on(const struct search *search, const char *column) {
    const struct definitions *all = &search->batch->definitions;
    for (const struct index_definition *each = all->items; each < all->items + all->count; each++)
        if (metadata_is_secondary(each->name) && each->source_fields.count == 1 &&
            !strcmp(each->source_fields.names[0], column) &&
            metadata_is_listed(&search->table->properties, each->name))
            return true;
    return false;
}

static lochan_status wish_secondary(struct search *search) {
    const struct field *schema = search->table->schema;
    struct arena *arena = &search->batch->arena;
    struct name_list columns;
    TRY(layout_split_fields(search->values[OPTION_METADATA_SECONDARY], arena, &columns,
                            search->err));
    for (size_t i = 0; i < columns.count; i++) {
        struct field_path path;
        if (!schema || !field_path_find(schema, columns.names[i], &path))
            return error_set(search->err, LOCHAN_USAGE, "%s: the table has no column %s",
                             option_catalogue[OPTION_METADATA_SECONDARY].name, columns.names[i]);
        const char *column = field_path_name(schema, &path, arena);
        char *partition = column ? arena_printf(arena, SECONDARY_PREFIX "%s", column) : NULL;
        if (!partition) return error_no_memory(search->err);
        /* The name goes into file ids, where Hudi allows no dot. */
        for (char *dot; (dot = strchr(partition, '.'));) *dot = '_';
        if (!has_secondary_on(search, column)) TRY(wish(search, partition, column));
    }
    return LOCHAN_OK;
}

/* A secondary index goes with its column, which a restore may have taken away. */
static lochan_status wish_again(struct search *search, struct name_list partitions) {
    const struct field *schema = search->table->schema;
    for (size_t i = 0; i < partitions.count; i++) {
        const char *name = partitions.names[i];
        struct name_list fields = definitions_find(search->batch->definitions, name).source_fields;
        if (!metadata_is_secondary(name))
            TRY(wish(search, name, NULL));
        else if (fields.count && schema &&
                 field_path_find(schema, fields.names[0], &(struct field_path){0}))
            TRY(wish(search, name, fields.names[0]));
    }
    return LOCHAN_OK;
}

static lochan_status wish_switched_on(struct search *search) {
    const char **values = search->values;
    /* As on Spark, the statistics of partitions come with those of columns. */
    if (!values[OPTION_METADATA_PARTITION_STATS])
        values[OPTION_METADATA_PARTITION_STATS] = values[OPTION_METADATA_COLUMN_STATS];
    if (!search->table->layout.partition_fields.count ||
        is_off(values[OPTION_METADATA_COLUMN_STATS]))
        values[OPTION_METADATA_PARTITION_STATS] = NULL;
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (is_on(values[switches[i].option])) TRY(wish(search, switches[i].partition, NULL));
    return values[OPTION_METADATA_SECONDARY] ? wish_secondary(search) : LOCHAN_OK;
}

static lochan_status find_wishes(struct search *search) {
    const struct table *table = search->table;
    struct entry_batch *batch = search->batch;
    lochan_error *err = search->err;
    const char *owed = properties_get(&table->properties, PROPERTY_METADATA_REBUILD);
    struct name_list again;
    bool needs_record_index;
    for (enum option_id id = OPTION_METADATA; id <= OPTION_METADATA_SECONDARY; id++)
        TRY(option_value(table->options, &table->properties, id, &batch->arena, &search->values[id],
                         err));
    TRY(wishes_index_form(table, &needs_record_index, &search->is_partitioned, err));
    if (owed || search->values[OPTION_METADATA_SECONDARY])
        TRY(definitions_read(table->storage, &table->properties, &batch->arena, &batch->definitions,
                             err));
    if (!needs_record_index)
        search->is_partitioned =
            is_on(search->values[OPTION_METADATA_PARTITIONED_INDEX]) ||
            (owed && definitions_find(batch->definitions, RECORD_INDEX_PARTITION).is_partitioned);
    if (needs_record_index) TRY(wish(search, RECORD_INDEX_PARTITION, NULL));
    TRY(layout_split_fields(owed ? owed : "", &batch->arena, &again, err));
    TRY(wish_again(search, again));
    return is_off(search->values[OPTION_METADATA]) ? LOCHAN_OK : wish_switched_on(search);
}

static lochan_status take_wishes(const struct search *search) {
    struct entry_batch *batch = search->batch;
    size_t count = BUFFER_COUNT(&search->found, struct entry_files);
    struct name_list listed;
    TRY(metadata_list(&search->table->properties, false, &batch->arena, &listed, search->err));
    batch->parts = arena_copy(&batch->arena, search->found.data, count, sizeof *batch->parts);
    const char **names =
        (const char **)arena_alloc(&batch->arena, listed.count + count, sizeof *names);
    if (!batch->parts || !names) return error_no_memory(search->err);
    batch->count = count;
    batch->partitions = (struct name_list){names, listed.count + count};
    for (size_t i = 0; i < listed.count; i++) names[i] = listed.names[i];
    for (size_t i = 0; i < count; i++) names[listed.count + i] = batch->parts[i].definition.name;
    return LOCHAN_OK;
}

lochan_status wishes_find_missing(const struct table *table, struct entry_batch *batch,
                                  lochan_error *err) {
    struct search search = {.table = table, .batch = batch, .err = err};
    lochan_status status = find_wishes(&search);
    if (status == LOCHAN_OK && search.found.size) status = take_wishes(&search);
    buffer_release(&search.found);
    return status;
}

/* ---- What is no longer wanted ---- */

static lochan_status forget(struct table *table, enum option_id id, lochan_error *err) {
    return table_set_property(table, option_key(id).text, NULL, err);
}

static bool goes_with(const char *partition, const char *dropped) {
    for (; partition; partition = needed_by(partition))
        if (!strcmp(partition, dropped)) return true;
    return false;
}

struct withdrawal {
    struct table *table;
    const struct given_options *changes;
    struct name_list droppable, *dropped;
    lochan_error *err;
};

/* An option that these very changes switch on stays, so that a partition can be built afresh. */
static lochan_status withdraw(const struct withdrawal *withdrawal, const char *partition) {
    struct table *table = withdrawal->table;
    const char *const *changed = withdrawal->changes->values;
    for (size_t i = 0; i < withdrawal->droppable.count; i++) {
        const char *name = withdrawal->droppable.names[i];
        if (!goes_with(name, partition) || name_list_has(*withdrawal->dropped, name)) continue;
        withdrawal->dropped->names[withdrawal->dropped->count++] = name;
        if (metadata_is_secondary(name) && !changed[OPTION_METADATA_SECONDARY])
            TRY(forget(table, OPTION_METADATA_SECONDARY, withdrawal->err));
    }
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (goes_with(switches[i].partition, partition) && !changed[switches[i].option])
            TRY(table_set_property(table, option_key(switches[i].option).text,
                                   strcmp(partition, PARTITION_STATS) ? NULL : "false",
                                   withdrawal->err));
    return LOCHAN_OK;
}

static lochan_status withdraw_named(const struct withdrawal *withdrawal, struct arena *arena) {
    const char *text = withdrawal->changes->values[OPTION_METADATA_DROP];
    struct name_list named;
    TRY(layout_split_fields(text ? text : "", arena, &named, withdrawal->err));
    for (size_t i = 0; i < named.count; i++) {
        if (!name_list_has(withdrawal->droppable, named.names[i]))
            return error_set(withdrawal->err, LOCHAN_REFUSED,
                             "the metadata table has no partition %s; `lochan describe` lists them",
                             named.names[i]);
        TRY(withdraw(withdrawal, named.names[i]));
    }
    return forget(withdrawal->table, OPTION_METADATA_DROP, withdrawal->err);
}

/* The two forms of the record index share a partition. A switch drops only its own form, and an
 * index the other one. */
static lochan_status withdraw_switched_off(const struct withdrawal *withdrawal,
                                           struct arena *arena) {
    const struct table *table = withdrawal->table;
    const char *const *changed = withdrawal->changes->values;
    struct definitions definitions;
    bool is_needed, wants_partitioned;
    TRY(definitions_read(table->storage, &table->properties, arena, &definitions, withdrawal->err));
    TRY(wishes_index_form(table, &is_needed, &wants_partitioned, withdrawal->err));
    bool is_partitioned = definitions_find(definitions, RECORD_INDEX_PARTITION).is_partitioned;
    enum option_id other_form =
        is_partitioned ? OPTION_METADATA_RECORD_INDEX : OPTION_METADATA_PARTITIONED_INDEX;
    for (size_t i = 0; i < COUNT_OF(switches); i++) {
        if (!is_off(changed[switches[i].option]) || switches[i].option == other_form) continue;
        if (is_needed && goes_with(RECORD_INDEX_PARTITION, switches[i].partition))
            return error_set(withdrawal->err, LOCHAN_REFUSED,
                             "the table's index needs what %s=false would drop; change that first",
                             withdrawal->changes->names[switches[i].option]);
        TRY(withdraw(withdrawal, switches[i].partition));
    }
    return is_needed && wants_partitioned != is_partitioned &&
                   metadata_is_listed(&table->properties, RECORD_INDEX_PARTITION)
               ? withdraw(withdrawal, RECORD_INDEX_PARTITION)
               : LOCHAN_OK;
}

/* table_configure has passed the same changes, and warned of what there was to warn of. */
static lochan_status resolve(const struct properties *changes, struct arena *arena,
                             struct given_options *out, lochan_error *err) {
    *out = (struct given_options){0};
    for (size_t i = 0; i < properties_count(changes); i++) {
        struct property change = properties_at(changes, i);
        enum option_id id = option_find(change.key);
        if (id == OPTION_COUNT || !*change.value) continue;
        out->names[id] = change.key;
        TRY(option_parse(id, change.key, change.value, arena, &out->values[id], err));
    }
    return LOCHAN_OK;
}

/* A partition that is asked for but could not be built can be dropped too, or every write would try
 * again. A wish that is at fault may be the one that these changes withdraw. */
static lochan_status list_droppable(const struct table *table, struct arena *arena,
                                    struct name_list *out, lochan_error *err) {
    struct name_list listed;
    TRY(metadata_list(&table->properties, true, arena, &listed, err));
    struct entry_batch missing = {0};
    lochan_status status = wishes_find_missing(table, &missing, err);
    if (status == LOCHAN_USAGE) status = LOCHAN_OK;
    *out = (struct name_list){
        (const char **)arena_alloc(arena, listed.count + missing.count, sizeof *out->names), 0};
    if (!out->names) TRY_OR_DONE(error_no_memory(err));
    for (size_t i = 0; i < listed.count; i++) out->names[out->count++] = listed.names[i];
    for (size_t i = 0; i < missing.count; i++) {
        const char *name = arena_strdup(arena, missing.parts[i].definition.name);
        if (!name) TRY_OR_DONE(error_no_memory(err));
        out->names[out->count++] = name;
    }
done:
    entry_batch_release(&missing);
    return status;
}

lochan_status wishes_withdraw(struct table *table, const struct properties *changes,
                              struct arena *arena, struct name_list *out, lochan_error *err) {
    struct given_options given;
    struct withdrawal withdrawal = {table, &given, .dropped = out, .err = err};
    TRY(resolve(changes, arena, &given, err));
    TRY(list_droppable(table, arena, &withdrawal.droppable, err));
    *out = (struct name_list){
        (const char **)arena_alloc(arena, withdrawal.droppable.count, sizeof *out->names), 0};
    if (!out->names) return error_no_memory(err);
    TRY(withdraw_named(&withdrawal, arena));
    TRY(withdraw_switched_off(&withdrawal, arena));
    /* A partition that is asked for brings the metadata table back. */
    for (enum option_id id = OPTION_METADATA + 1; id <= OPTION_METADATA_SECONDARY; id++)
        if (given.values[id] && !is_off(given.values[id]) && !given.values[OPTION_METADATA] &&
            is_off(option_stored(&table->properties, OPTION_METADATA)))
            TRY(forget(table, OPTION_METADATA, err));
    return LOCHAN_OK;
}
