/* Finding options by name, among a caller's options and a table's properties. */
#include "table/options.h"

#include <stdio.h>

struct option_key option_key(enum option_id id) {
    const char *name = option_catalogue[id].name;
    if (!strncmp(name, "hoodie.", 7) || !strncmp(name, "lochan.", 7)) name += 7;
    struct option_key key;
    (void)snprintf(key.text, sizeof key.text, "lochan.%s", name);
    return key;
}

static bool has_name(enum option_id id, const char *name) {
    const struct option *option = &option_catalogue[id];
    if (!strcmp(option->name, name)) return true;
    if (option->megabyte_alias && !strcmp(option->megabyte_alias, name)) return true;
    struct bytes alias;
    for (const char *rest = option->aliases; next_word(&rest, &alias);)
        if (bytes_is(alias, name)) return true;
    return id < OPTION_FIRST_PER_RUN && !strncmp(name, "lochan.", 7) &&
           !strcmp(option_key(id).text, name);
}

enum option_id option_find(const char *name) {
    enum option_id id = 0;
    while (id < OPTION_COUNT && !has_name(id, name)) id++;
    return id;
}

/* Hudi reads a key's older names too. */
static const char *stored_by_hudi(const struct properties *properties, enum option_id id) {
    const char *value = properties_get(properties, option_catalogue[id].name);
    for (size_t i = 0; !value && i < properties_count(properties); i++) {
        struct property entry = properties_at(properties, i);
        if (!strncmp(entry.key, "hoodie.", 7) && has_name(id, entry.key)) value = entry.value;
    }
    return value;
}

const char *option_stored(const struct properties *properties, enum option_id id) {
    if (id >= OPTION_FIRST_PER_RUN) return NULL;
    const char *value =
        option_catalogue[id].is_hudi_property ? stored_by_hudi(properties, id) : NULL;
    if (!value || !*value) value = properties_get(properties, option_key(id).text);
    return value && *value ? value : NULL;
}

lochan_status option_value(const struct given_options *given, const struct properties *stored,
                           enum option_id id, struct arena *arena, const char **out,
                           lochan_error *err) {
    *out = given ? given->values[id] : NULL;
    const char *text = *out ? NULL : option_stored(stored, id);
    if (text) {
        lochan_status status = option_parse(id, option_catalogue[id].name, text, arena, out, err);
        TRY(error_wrap(err, status == LOCHAN_USAGE ? LOCHAN_REFUSED : status,
                       "the table's properties"));
    }
    if (!*out) *out = option_catalogue[id].fallback;
    return LOCHAN_OK;
}

static bool is_flag(enum option_id id, const char *name) {
    return id != OPTION_PATH && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz-")];
}

static lochan_status resolve_entry(enum option_id id, struct property entry, struct arena *arena,
                                   struct given_options *out, lochan_error *err) {
    const char *name = arena_printf(arena, "%s%s", is_flag(id, entry.key) ? "--" : "", entry.key);
    if (!name) return error_no_memory(err);
    const char *value;
    TRY(option_parse(id, name, entry.value, arena, &value, err));
    if (!value) return LOCHAN_OK;
    if (out->values[id] && strcmp(out->values[id], value) != 0)
        return error_set(err, LOCHAN_USAGE, "%s and %s disagree: '%s' and '%s'", out->names[id],
                         name, out->values[id], value);
    out->values[id] = value;
    out->names[id] = name;
    return LOCHAN_OK;
}

/* Hudi names both bucket indexes BUCKET, and tells them apart by a second option. */
static lochan_status join_bucket_engine(struct arena *arena, struct given_options *given,
                                        lochan_error *err) {
    const char **index = &given->values[OPTION_INDEX];
    if (option_number(OPTION_INDEX, *index) != INDEX_BUCKET ||
        option_number(OPTION_BUCKET_ENGINE, given->values[OPTION_BUCKET_ENGINE]) !=
            INDEX_CONSISTENT_BUCKET)
        return LOCHAN_OK;
    return option_parse(OPTION_INDEX, given->names[OPTION_INDEX], "consistent-bucket", arena, index,
                        err);
}

static bool concerns_reads(enum option_id id) {
    return id >= OPTION_FIRST_FOR_READS || id == OPTION_METADATA || id == OPTION_TIMELINE_ZONE ||
           id == OPTION_BUCKET_PRUNING || (id >= OPTION_MOVE && id <= OPTION_PRUNE_KEYS);
}

lochan_status options_resolve(struct context *context, const struct properties *options,
                              enum operation operation, struct arena *arena,
                              struct given_options *out, lochan_error *err) {
    *out = (struct given_options){0};
    for (size_t i = 0; options && i < properties_count(options); i++) {
        struct property entry = properties_at(options, i);
        enum option_id id = option_find(entry.key);
        if (id == OPTION_COUNT)
            TRY(option_judge_other(context, entry, operation, err));
        else if (operation != OPERATION_READ || concerns_reads(id))
            TRY(resolve_entry(id, entry, arena, out, err));
    }
    return join_bucket_engine(arena, out, err);
}
