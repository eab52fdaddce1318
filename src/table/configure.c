/* Options against a table that exists: checking them, storing them and listing them. */
#include <strings.h>

#include "base/system.h"
#include "base/time_zone.h"
#include "table/field_path.h"
#include "table/index_change.h"
#include "table/layout.h"

static bool same_field(const struct table *table, const char *given, const char *stored) {
    struct field_path a, b;
    if (!strcasecmp(given, stored)) return true;
    return table->schema && field_path_find(table->schema, given, &a) &&
           field_path_find(table->schema, stored, &b) && a.field == b.field;
}

/* A partition field may be given with its kind or without. */
static lochan_status compare_fields(struct table *table, enum option_id id, const char *given,
                                    const char *stored, bool *same, lochan_error *err) {
    struct name_list ours = table->layout.partition_fields, theirs;
    if (id != OPTION_PARTITION) TRY(layout_split_fields(stored, &table->arena, &ours, err));
    TRY(layout_split_fields(given, &table->arena, &theirs, err));
    *same = ours.count == theirs.count;
    for (size_t i = 0; *same && i < ours.count; i++) {
        const char *name = theirs.names[i], *kind = strrchr(name, ':');
        if (id == OPTION_PARTITION && kind &&
            !strcasecmp(kind, table->layout.partition_is_time[i] ? ":timestamp" : ":simple"))
            name = arena_printf(&table->arena, "%.*s", (int)(kind - name), name);
        if (!name) return error_no_memory(err);
        *same = same_field(table, name, ours.names[i]);
    }
    return LOCHAN_OK;
}

/* Two zones are the same if their clocks agree through the coming year. */
static lochan_status compare_zones(struct table *table, const char *given, const char *stored,
                                   bool *same, lochan_error *err) {
    const int64_t day = 86400, now = system_clock_ms() / 1000;
    const struct time_zone *a, *b;
    TRY(time_zone_open(given, &table->arena, &a, err));
    TRY(time_zone_open(stored, &table->arena, &b, err));
    *same = true;
    for (int64_t at = now; at < now + 366 * day; at += day)
        *same &= time_zone_offset(a, at) == time_zone_offset(b, at);
    return LOCHAN_OK;
}

static bool has_collections(const struct field *field) {
    bool found = field->type == TYPE_LIST || field->type == TYPE_MAP;
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = has_collections(&field->children[i]);
    return found;
}

/* Any other change of the index needs a reindex. */
static bool can_change_index(const struct table *table, const char *value) {
    static const int families[INDEX_KIND_COUNT] = {
        [INDEX_BLOOM] = 1, [INDEX_SIMPLE] = 1, [INDEX_GLOBAL_BLOOM] = 2, [INDEX_GLOBAL_SIMPLE] = 2};
    int family = families[layout_stored_index(&table->properties)];
    bool is_untried =
        table->layout.is_foreign && !properties_get(&table->properties, PROPERTY_FILES_CHECKED);
    return is_untried || (family && family == families[option_number(OPTION_INDEX, value)]);
}

/* Whether a value can be recorded in the place of what the table has, or lacks. */
static bool is_open(const struct table *table, enum option_id id, const char *value,
                    bool configuring) {
    bool stored = option_stored(&table->properties, id);
    if (id == OPTION_INDEX) return !stored || (configuring && can_change_index(table, value));
    if (id == OPTION_BUCKETS || id == OPTION_HASH_FIELDS)
        return !index_is_proven(table) &&
               !(stored && properties_get(&table->properties, option_catalogue[id].name));
    if (id == OPTION_TIMELINE_ZONE) {
        const char *clock = option_stored(&table->properties, OPTION_TIMELINE_CLOCK);
        return (!stored || configuring) && (!clock || strcasecmp(clock, "UTC") != 0);
    }
    if (id == OPTION_TWO_LEVEL_LISTS && (!table->schema || !has_collections(table->schema)))
        return true;
    return !stored && table->layout.is_foreign && id >= OPTION_HIVE_STYLE &&
           id != OPTION_TIMELINE_CLOCK;
}

static lochan_status record(struct table *table, enum option_id id, const char *value,
                            lochan_error *err) {
    if (id <= OPTION_KEY_TIMESTAMPS)
        TRY(table_set_property(table, PROPERTY_KEYS_CHECKED, NULL, err));
    return table_set_property(table, option_key(id).text, value, err);
}

static lochan_status check_agrees(struct table *table, enum option_id id, const char *name,
                                  const char *given, lochan_error *err) {
    const char *stored;
    TRY(layout_value(table, id, &table->arena, &stored, err));
    bool same = stored ? !strcasecmp(given, stored) : id == OPTION_DATABASE;
    if (id == OPTION_HASH_FIELDS)
        TRY(bucket_layout_same_fields(table, given, stored, &same, err));
    else if (option_catalogue[id].kind == KIND_FIELDS)
        TRY(compare_fields(table, id, given, stored, &same, err));
    else if (option_catalogue[id].kind == KIND_ZONE && stored && !same)
        TRY(compare_zones(table, given, stored, &same, err));
    else if (id == OPTION_TIME_INPUT_FORMAT || id == OPTION_TIME_OUTPUT_FORMAT)
        same = stored && !strcmp(given, stored);
    if (same) return LOCHAN_OK;
    return error_set(err, LOCHAN_REFUSED, "%s%s%s contradicts the table, which has %s%s", name,
                     name[0] == '-' ? " " : "=", given, stored ? stored : "none",
                     id >= OPTION_INDEX && id <= OPTION_STATE_GLOBAL
                         ? "; `lochan reindex` can change that"
                         : "");
}

/* The address can be changed as tuning can, but the index is of no use without one. */
static lochan_status record_hbase_address(struct table *table, const struct given_options *given,
                                          lochan_error *err) {
    const char *index = given->values[OPTION_INDEX];
    if (option_number(OPTION_INDEX, index) != INDEX_HBASE) return LOCHAN_OK;
    for (enum option_id id = OPTION_HBASE_GATEWAY; id <= OPTION_HBASE_TABLE; id++)
        if (given->values[id] && !option_stored(&table->properties, id))
            TRY(record(table, id, given->values[id], err));
    return LOCHAN_OK;
}

lochan_status layout_reconcile(struct table *table, const struct given_options *given,
                               bool configuring, lochan_error *err) {
    for (enum option_id id = 0; id < OPTION_FIRST_TUNING; id++) {
        const char *value = given->values[id];
        if (!value || !layout_uses(table, id)) continue;
        TRY(is_open(table, id, value, configuring)
                ? record(table, id, value, err)
                : check_agrees(table, id, given->names[id], value, err));
    }
    TRY(record_hbase_address(table, given, err));
    TRY(layout_read(table, err));
    return layout_bind(table, err);
}

/* ---- The command config ---- */

static lochan_status check_change(struct table *table, struct property change, lochan_error *err) {
    enum option_id id = option_find(change.key);
    if (id == OPTION_COUNT) return LOCHAN_OK;
    if (id >= OPTION_FIRST_PER_RUN)
        return error_set(err, LOCHAN_USAGE, "%s holds for one run, and cannot be stored",
                         change.key);
    if (*change.value) return LOCHAN_OK;
    if (id >= OPTION_FIRST_TUNING) return record(table, id, NULL, err);
    if (!option_stored(&table->properties, id)) return LOCHAN_OK;
    return error_set(err, LOCHAN_REFUSED, "%s is part of the table's layout, and cannot be reset",
                     change.key);
}

lochan_status table_configure(struct table *table, const struct properties *changes,
                              lochan_error *err) {
    if (!properties_count(changes)) return LOCHAN_OK;
    TRY(features_check(table->storage, &table->properties, true, err));
    struct properties kept = {0};
    struct given_options given;
    lochan_status status;
    for (size_t i = 0; i < properties_count(changes); i++) {
        struct property change = properties_at(changes, i);
        TRY_OR_DONE(check_change(table, change, err));
        if (*change.value) TRY_OR_DONE(properties_set(&kept, change.key, change.value, err));
    }
    TRY_OR_DONE(
        options_resolve(table->context, &kept, OPERATION_CONFIG, &table->arena, &given, err));
    TRY_OR_DONE(layout_reconcile(table, &given, true, err));
    for (enum option_id id = OPTION_FIRST_TUNING; id < OPTION_FIRST_PER_RUN; id++)
        if (given.values[id]) TRY_OR_DONE(record(table, id, given.values[id], err));
    /* What would be refused together in a new table is not stored either. */
    struct settings stored;
    TRY_OR_DONE(
        settings_build(&given, &table->properties, OPERATION_CREATE, &table->arena, &stored, err));
    TRY_OR_DONE(bucket_layout_check_concurrency(table, &stored, err));
    status = settings_build(table->options, &table->properties, table->operation, &table->arena,
                            &table->settings, err);
done:
    properties_release(&kept);
    return status;
}

lochan_status table_list_settings(const struct table *table, struct arena *arena,
                                  const struct setting_entry **out, size_t *count,
                                  lochan_error *err) {
    struct setting_entry *entries = arena_alloc(arena, OPTION_FIRST_PER_RUN, sizeof *entries);
    if (!entries) return error_no_memory(err);
    *out = entries;
    *count = 0;
    for (enum option_id id = 0; id < OPTION_FIRST_PER_RUN; id++) {
        struct setting_entry entry = {option_catalogue[id].name, table->options->values[id],
                                      "option"};
        if (!entry.value || id < OPTION_FIRST_TUNING) {
            TRY(layout_value(table, id, arena, &entry.value, err));
            entry.origin = option_stored(&table->properties, id) ? "table" : "default";
        }
        if (entry.value && layout_uses(table, id)) entries[(*count)++] = entry;
    }
    return LOCHAN_OK;
}
