#include "index/state/find.h"

#include <stdlib.h>

#include "base/memory.h"
#include "slice/key_states.h"

enum {
    KEYS_A_TASK = 256,
    MOST_TASKS_A_THREAD = 4,
    /* The share of the memory setting for the logs that the threads are reading. */
    LOGS_MEMORY_DIVISOR = 4,
};

struct finding {
    struct open_state *state;
    struct directory_lookup *lookup;
    struct arena arena;
    bool *is_trusted;        /* by a group's place in the catalogue */
    struct buffer uncovered; /* struct file_slice: those for which no trusted group stands */
    struct numbered_key *keys;
    size_t task_count;
    const struct state_group **group_of; /* by key */
    bool *is_repeated;                   /* by key: another group of that partition has it too */
    _Atomic uint64_t bytes_read;
};

/* ---- Which groups can be believed ---- */

static bool is_in_scope(const struct finding *finding, const char *partition) {
    return !finding->lookup->partition || !strcmp(finding->lookup->partition, partition);
}

static lochan_status compare_partition(struct finding *finding, const struct group_finder *finder,
                                       const char *partition, lochan_error *err) {
    struct slice_list slices;
    TRY(view_slices(finding->lookup->table, partition, &finding->arena, &slices, err));
    for (size_t i = 0; i < slices.count; i++) {
        const struct file_slice *slice = &slices.files[i];
        const struct state_group *group =
            group_finder_find(finder, (struct file_group_id){partition, slice->file_id});
        if (group && group->number != GROUP_WITHOUT_ENTRIES &&
            group->signature == slice_signature(slice))
            finding->is_trusted[group - catalogue_group(&finding->state->catalogue, 0)] = true;
        else
            buffer_append(&finding->uncovered, slice, sizeof *slice);
    }
    return buffer_status(&finding->uncovered, err);
}

/* A current state answers for all but the expired groups, whose partitions must be listed. */
static lochan_status trust_current(struct finding *finding, struct name_set *to_list,
                                   lochan_error *err) {
    const struct catalogue *catalogue = &finding->state->catalogue;
    for (size_t i = 0; i < catalogue_count(catalogue); i++) {
        const struct state_group *group = catalogue_group(catalogue, i);
        uint32_t number;
        if (!is_in_scope(finding, group->id.partition)) continue;
        finding->is_trusted[i] = group->number != GROUP_WITHOUT_ENTRIES;
        if (!finding->is_trusted[i])
            TRY(name_set_add(to_list, bytes_of(group->id.partition), &number, err));
    }
    return LOCHAN_OK;
}

static lochan_status trust_none_yet(struct finding *finding, struct name_set *to_list,
                                    lochan_error *err) {
    struct name_list all = {&finding->lookup->partition, 1};
    uint32_t number;
    if (!finding->lookup->partition)
        TRY(view_partitions(finding->lookup->table, &finding->arena, &all, err));
    for (size_t i = 0; i < all.count; i++)
        TRY(name_set_add(to_list, bytes_of(all.names[i]), &number, err));
    return LOCHAN_OK;
}

static lochan_status choose_trusted(struct finding *finding, lochan_error *err) {
    const struct open_state *state = finding->state;
    struct name_set to_list = {0};
    struct group_finder finder = {0};
    lochan_status status;
    finding->is_trusted =
        arena_alloc(&finding->arena, catalogue_count(&state->catalogue), sizeof(bool));
    TRY_OR_DONE(finding->is_trusted ? LOCHAN_OK : error_no_memory(err));
    TRY_OR_DONE((state->is_current ? trust_current : trust_none_yet)(finding, &to_list, err));
    if (name_set_count(&to_list))
        TRY_OR_DONE(group_finder_make(&state->catalogue, &finding->arena, &finder, err));
    for (size_t i = 0; i < name_set_count(&to_list); i++)
        TRY_OR_DONE(
            compare_partition(finding, &finder, (const char *)name_set_get(&to_list, i).data, err));
done:
    name_set_release(&to_list);
    return status;
}

/* ---- In the store ---- */

static void note_entry(void *argument, uint32_t key, uint32_t number) {
    struct finding *finding = argument;
    const struct catalogue *catalogue = &finding->state->catalogue;
    const struct state_group *group = catalogue_find(catalogue, number);
    if (!group || !finding->is_trusted[group - catalogue_group(catalogue, 0)]) return;
    if (!finding->group_of[key])
        finding->group_of[key] = group;
    else if (!strcmp(finding->group_of[key]->id.partition, group->id.partition))
        finding->is_repeated[key] = true;
}

static lochan_status search_range(void *argument, size_t task, lochan_error *err) {
    struct finding *finding = argument;
    size_t count = key_set_count(finding->lookup->keys), begin = count * task / finding->task_count;
    struct store_search search = {.partition = finding->lookup->partition,
                                  .keys = finding->keys + begin,
                                  .key_count = count * (task + 1) / finding->task_count - begin,
                                  .found = note_entry,
                                  .argument = finding};
    lochan_status status = store_search(finding->state->store, &search, err);
    finding->bytes_read += search.bytes_read;
    return status;
}

static int compare_keys(const void *a, const void *b) {
    return bytes_compare(((const struct numbered_key *)a)->text,
                         ((const struct numbered_key *)b)->text);
}

static lochan_status search_store(struct finding *finding, lochan_error *err) {
    struct pool *pool = finding->lookup->table->context->pool;
    size_t count = key_set_count(finding->lookup->keys);
    finding->keys = arena_alloc(&finding->arena, count, sizeof *finding->keys);
    finding->group_of =
        (const struct state_group **)arena_alloc(&finding->arena, count, sizeof(void *));
    finding->is_repeated = arena_alloc(&finding->arena, count, sizeof(bool));
    if (!finding->keys || !finding->group_of || !finding->is_repeated) return error_no_memory(err);
    for (uint32_t i = 0; i < count; i++)
        finding->keys[i] = (struct numbered_key){column_bytes(&finding->lookup->keys->keys, i), i};
    qsort(finding->keys, count, sizeof *finding->keys, compare_keys);
    finding->task_count =
        MIN(1 + count / KEYS_A_TASK, MOST_TASKS_A_THREAD * pool_thread_count(pool));
    return pool_run(pool, finding->task_count, search_range, finding, err);
}

/* A key that several groups hold gets no file id, which has the caller search its partition. */
static lochan_status place_found_keys(struct finding *finding, lochan_error *err) {
    struct directory_lookup *lookup = finding->lookup;
    const struct state_group *last = NULL;
    uint32_t place = INDEX_NOWHERE;
    for (size_t i = 0; i < key_set_count(lookup->keys); i++) {
        uint32_t key = finding->keys[i].number;
        const struct state_group *group = finding->group_of[key];
        if (!group) continue;
        if (group != last || finding->is_repeated[key])
            TRY(directory_add_place(lookup, bytes_of(group->id.partition),
                                    bytes_of(finding->is_repeated[key] ? "" : group->id.file_id),
                                    &place, err));
        last = finding->is_repeated[key] ? NULL : group;
        lookup->place_of[key] = place;
    }
    return LOCHAN_OK;
}

/* ---- In the files ---- */

struct file_search {
    struct directory_lookup *lookup;
    struct index_lookup files;
    const struct field *schema;
};

/* Leaves a match for each key that the slice shows, whether or not its base file has it. */
static lochan_status merge_logs(void *argument, size_t file, lochan_error *err) {
    const struct file_search *search = argument;
    const struct table *table = search->files.table;
    const struct slice_source source = {.table = table,
                                        .slice = &search->files.files.files[file],
                                        .schema = search->schema,
                                        .memory_bytes = table->settings.memory_bytes /
                                                        LOGS_MEMORY_DIVISOR /
                                                        pool_thread_count(table->context->pool)};
    if (!source.slice->log_count) return LOCHAN_OK;
    struct buffer *matches = &search->files.findings[file].matches;
    const struct key_lookup keys = {search->files.keys, BUFFER_ITEMS(matches, struct base_match),
                                    BUFFER_COUNT(matches, struct base_match)};
    struct key_states states = {0};
    lochan_status status = slice_key_states(&source, &keys, &states, err);
    buffer_clear(matches);
    for (uint32_t key = 0; status == LOCHAN_OK && key < key_set_count(keys.keys); key++)
        if (states.by_key[key].live_rows)
            buffer_append(matches, &(struct base_match){.key = key}, sizeof(struct base_match));
    key_states_release(&states);
    return status == LOCHAN_OK ? buffer_status(matches, err) : status;
}

static lochan_status place_matches(const struct file_search *search, size_t file,
                                   lochan_error *err) {
    struct directory_lookup *lookup = search->lookup;
    const struct file_slice *slice = &search->files.files.files[file];
    const struct index_finding *found = &search->files.findings[file];
    lookup->bytes_read += found->bytes_read;
    if (!found->matches.size) return LOCHAN_OK;
    uint32_t here;
    TRY(directory_add_place(lookup, bytes_of(slice->partition), bytes_of(slice->file_id), &here,
                            err));
    for (size_t i = 0; i < BUFFER_COUNT(&found->matches, struct base_match); i++) {
        uint32_t *place =
            &lookup->place_of[BUFFER_ITEMS(&found->matches, struct base_match)[i].key];
        if (*place == INDEX_NOWHERE)
            *place = here;
        else if (*place != here)
            TRY(directory_add_place(lookup, bytes_of(slice->partition), bytes_of(""), place, err));
    }
    return LOCHAN_OK;
}

static lochan_status search_files(struct finding *finding, lochan_error *err) {
    const struct table *table = finding->lookup->table;
    size_t count = BUFFER_COUNT(&finding->uncovered, struct file_slice);
    struct file_search search = {
        .lookup = finding->lookup,
        .files = {.table = table,
                  .keys = finding->lookup->keys,
                  .files = {BUFFER_ITEMS(&finding->uncovered, struct file_slice), count},
                  .findings = arena_alloc(&finding->arena, count, sizeof(struct index_finding))}};
    if (!search.files.findings) return error_no_memory(err);
    lochan_status status;
    TRY_OR_DONE(schema_with_meta_columns(table->schema, &finding->arena, &search.schema, err));
    TRY_OR_DONE(bloom_index.locate(&search.files, err));
    TRY_OR_DONE(pool_run(table->context->pool, count, merge_logs, &search, err));
    for (size_t i = 0; i < count; i++) TRY_OR_DONE(place_matches(&search, i, err));
done:
    for (size_t i = 0; i < count; i++) buffer_release(&search.files.findings[i].matches);
    return status;
}

/* Sets `is_damaged`, and no place, if the store fails. */
static lochan_status find(struct open_state *state, struct directory_lookup *lookup,
                          lochan_error *err) {
    struct finding finding = {.state = state, .lookup = lookup};
    lochan_status status;
    TRY_OR_DONE(choose_trusted(&finding, err));
    if (state->store) {
        status = search_store(&finding, err);
        if (status == LOCHAN_CORRUPT) state->is_damaged = true;
        TRY_OR_DONE(status);
        TRY_OR_DONE(place_found_keys(&finding, err));
        lookup->bytes_read += finding.bytes_read;
    }
    if (finding.uncovered.size) status = search_files(&finding, err);
done:
    buffer_release(&finding.uncovered);
    arena_release(&finding.arena);
    return status;
}

lochan_status state_find(struct open_state *state, struct directory_lookup *lookup,
                         lochan_error *err) {
    if (!lookup->table->exists || !key_set_count(lookup->keys)) return LOCHAN_OK;
    lochan_status status = state->is_damaged ? LOCHAN_CORRUPT : find(state, lookup, err);
    if (status != LOCHAN_CORRUPT || !state->is_damaged) return status;
    return find(&(struct open_state){0}, lookup, err);
}
