/* Asking the index, in whichever shape, which file groups may hold the keys of a shard. */
#include "base/memory.h"
#include "base/system.h"
#include "write/scope.h"

static lochan_status add_candidate(struct scope *scope, size_t partition, struct file_plan *file,
                                   lochan_error *err) {
    buffer_append(&scope->candidates, &(struct candidate){.partition = partition, .file = file},
                  sizeof(struct candidate));
    return buffer_status(&scope->candidates, err);
}

/* A copy to free with mem_free, or NULL. */
static struct file_slice *slices_of(const struct partition_plan *partition) {
    struct file_slice *slices = mem_calloc(partition->file_count, sizeof *slices);
    for (size_t i = 0; slices && i < partition->file_count; i++)
        slices[i] = partition->files[i].file;
    return slices;
}

/* ---- Files that are searched for every key ---- */

static lochan_status add_searched(struct scope *scope, size_t number, lochan_error *err) {
    const struct partition_plan *partition = &scope->plan->partitions[number];
    for (size_t i = 0; !partition->is_overwritten && i < partition->file_count; i++)
        TRY(add_candidate(scope, number, &partition->files[i], err));
    return LOCHAN_OK;
}

/* Searches all the candidates so far. */
static lochan_status search_files(struct scope *scope, const struct index_ops *ops,
                                  lochan_error *err) {
    size_t count = candidate_count(scope);
    if (count == 0) return LOCHAN_OK;
    struct index_lookup lookup = {.table = scope->table,
                                  .keys = &scope->winners.keys,
                                  .files = {mem_calloc(count, sizeof(struct file_slice)), count},
                                  .findings = mem_calloc(count, sizeof *lookup.findings)};
    lochan_status status;
    if (!lookup.files.files || !lookup.findings) TRY_OR_DONE(error_no_memory(err));
    for (size_t i = 0; i < count; i++) lookup.files.files[i] = candidate_at(scope, i)->file->file;
    double start = system_seconds();
    status = ops->locate(&lookup, err);
    scope->counts->index_seconds += system_seconds() - start;
    for (size_t i = 0; i < count; i++) candidate_at(scope, i)->finding = lookup.findings[i];
done:
    mem_free(lookup.files.files);
    mem_free(lookup.findings);
    return status;
}

static lochan_status gather_searched(struct scope *scope, lochan_error *err) {
    if (!scope_is_global(scope)) TRY(add_searched(scope, scope->partition, err));
    for (size_t i = 0; scope_is_global(scope) && i < scope->plan->partition_count; i++)
        TRY(add_searched(scope, i, err));
    return search_files(scope, scope->request->index->ops, err);
}

/* ---- Files that the index names ---- */

/* A place or a file, as the index numbers them. */
struct named_group {
    size_t partition;
    struct file_plan *file; /* NULL to pass over its keys */
    size_t candidate;       /* its number plus 1, once it has one */
};

static lochan_status add_named(struct scope *scope, const uint32_t *group_of,
                               struct named_group *groups, lochan_error *err) {
    for (uint32_t key = 0; key < key_set_count(&scope->winners.keys); key++) {
        struct named_group *group = group_of[key] == INDEX_NOWHERE ? NULL : &groups[group_of[key]];
        if (!group || !group->file) continue;
        if (!group->candidate) {
            TRY(add_candidate(scope, group->partition, group->file, err));
            group->candidate = candidate_count(scope);
        }
        struct buffer *named = &candidate_at(scope, group->candidate - 1)->named;
        buffer_append(named, &key, sizeof key);
        TRY(buffer_status(named, err));
    }
    return LOCHAN_OK;
}

static lochan_status gather_computed(struct scope *scope, lochan_error *err) {
    const struct partition_plan *partition = &scope->plan->partitions[scope->partition];
    size_t key_count = key_set_count(&scope->winners.keys);
    struct index *index = scope->request->index;
    struct computed_lookup lookup = {.table = scope->table,
                                     .keys = &scope->winners.keys,
                                     .partition = partition->path,
                                     .files = {slices_of(partition), partition->file_count},
                                     .file_of = mem_calloc(key_count, sizeof *lookup.file_of)};
    struct named_group *groups = mem_calloc(partition->file_count, sizeof *groups);
    lochan_status status;
    if (!lookup.files.files || !lookup.file_of || !groups) TRY_OR_DONE(error_no_memory(err));
    for (size_t i = 0; i < key_count; i++) lookup.file_of[i] = INDEX_NOWHERE;
    for (size_t i = 0; i < partition->file_count; i++)
        groups[i] = (struct named_group){scope->partition, &partition->files[i], 0};
    double start = system_seconds();
    TRY_OR_DONE(index->ops->compute(index, &lookup, err));
    scope->counts->index_seconds += system_seconds() - start;
    status = add_named(scope, lookup.file_of, groups, err);
done:
    mem_free(lookup.files.files);
    mem_free(lookup.file_of);
    mem_free(groups);
    return status;
}

/* Lists the partitions that the places name, and no others. */
static lochan_status find_places(struct scope *scope, const struct index_place *places,
                                 size_t count, struct named_group *groups, lochan_error *err) {
    struct write_plan *plan = scope->plan;
    for (size_t i = 0; i < count; i++) {
        groups[i].partition = scope->partition;
        if (scope_is_global(scope))
            TRY(plan_want_partition(plan, places[i].partition, &groups[i].partition, err));
    }
    if (scope_is_global(scope)) TRY(plan_list_wanted(scope->table, plan, err));
    for (size_t i = 0; i < count; i++) {
        const struct partition_plan *partition = &plan->partitions[groups[i].partition];
        if (!partition->is_overwritten)
            groups[i].file = plan_find_file(partition, places[i].file_id);
    }
    return LOCHAN_OK;
}

/* Another writer may have clustered or overwritten a group without telling the directory. Its keys
 * are then in the same partition, or nowhere. */
static lochan_status search_for_lost(struct scope *scope, struct named_group *groups, size_t count,
                                     lochan_error *err) {
    bool *is_searched = mem_calloc(scope->plan->partition_count, sizeof *is_searched);
    if (!is_searched) return error_no_memory(err);
    lochan_status status;
    for (size_t i = 0; i < count; i++) {
        if (groups[i].file || is_searched[groups[i].partition]) continue;
        is_searched[groups[i].partition] = true;
        TRY_OR_DONE(add_searched(scope, groups[i].partition, err));
    }
    for (size_t i = 0; i < count; i++)
        if (is_searched[groups[i].partition]) groups[i].file = NULL;
    status = search_files(scope, &bloom_index, err);
done:
    mem_free(is_searched);
    return status;
}

static void expect_new_rows(struct scope *scope, const uint32_t *place_of) {
    for (size_t key = 0; key < key_set_count(&scope->winners.keys); key++) {
        const struct winner *winner = winner_of(&scope->winners, key);
        if (place_of[key] == INDEX_NOWHERE && !winner->is_delete)
            scope->plan->partitions[winner->partition].expects_new_rows = true;
    }
}

static lochan_status gather_listed(struct scope *scope, lochan_error *err) {
    struct index *index = scope->request->index;
    struct directory_lookup lookup;
    struct named_group *groups = NULL;
    lochan_status status;
    TRY_OR_DONE(directory_lookup_init(&lookup, scope->table, &scope->winners.keys,
                                      scope_is_global(scope) ? NULL : scope->rows->path, err));
    double start = system_seconds();
    TRY_OR_DONE(index->ops->find(index, &lookup, err));
    scope->counts->index_seconds += system_seconds() - start;
    scope->counts->index.bytes_read += lookup.bytes_read;

    size_t count = BUFFER_COUNT(&lookup.places, struct index_place);
    groups = mem_calloc(count, sizeof *groups);
    if (!groups) TRY_OR_DONE(error_no_memory(err));
    TRY_OR_DONE(
        find_places(scope, BUFFER_ITEMS(&lookup.places, struct index_place), count, groups, err));
    TRY_OR_DONE(search_for_lost(scope, groups, count, err));
    expect_new_rows(scope, lookup.place_of);
    status = add_named(scope, lookup.place_of, groups, err);
done:
    mem_free(groups);
    directory_lookup_release(&lookup);
    return status;
}

/* Finds the rows of a named file's own keys, so that the cost goes by their count. */
static lochan_status search_named(const struct scope *scope, struct candidate *candidate,
                                  lochan_error *err) {
    struct key_set keys = {0};
    struct index_lookup lookup = {.table = scope->table,
                                  .keys = &keys,
                                  .files = {&candidate->file->file, 1},
                                  .is_named = true,
                                  .findings = &candidate->finding};
    lochan_status status;
    TRY_OR_DONE(key_set_init(&keys, named_count(candidate), err));
    for (size_t i = 0; i < named_count(candidate); i++) {
        struct bytes text = column_bytes(&scope->winners.keys.keys, named_key(candidate, i));
        uint32_t number;
        TRY_OR_DONE(key_set_add(&keys, text, hash_bytes(text), &number, err));
    }
    TRY_OR_DONE(bloom_index.locate(&lookup, err));
    struct base_match *matches = BUFFER_ITEMS(&candidate->finding.matches, struct base_match);
    for (size_t i = 0; i < BUFFER_COUNT(&candidate->finding.matches, struct base_match); i++)
        matches[i].key = named_key(candidate, matches[i].key);
done:
    key_set_release(&keys);
    return status;
}

/* ---- Meeting ---- */

static lochan_status meet_candidate(void *argument, size_t index, lochan_error *err) {
    const struct scope *scope = argument;
    struct candidate *candidate = candidate_at(scope, index);
    if (named_count(candidate)) {
        TRY(blind_try(scope, candidate, err));
        if (candidate->is_blind) return LOCHAN_OK;
        TRY(search_named(scope, candidate, err));
    }
    lochan_status status = compete(scope, candidate, err);
    buffer_release(&candidate->finding.matches);
    return status == LOCHAN_OK ? blind_try_after_looking(scope, candidate, err) : status;
}

static enum funnel_depth depth_of(const struct candidate *candidate) {
    const struct index_finding *finding = &candidate->finding;
    if (finding->was_read) return FUNNEL_READ;
    if (candidate->is_blind || finding->out_of_range || !candidate->file->file.path)
        return FUNNEL_CONSIDERED;
    return finding->filtered_out ? FUNNEL_IN_RANGE : FUNNEL_PAST_FILTER;
}

lochan_status candidates_meet(struct scope *scope, lochan_error *err) {
    switch (scope_shape(scope)) {
    case SHAPE_SEARCH: TRY(gather_searched(scope, err)); break;
    case SHAPE_DIRECTORY: TRY(gather_listed(scope, err)); break;
    case SHAPE_COMPUTED: TRY(gather_computed(scope, err)); break;
    }
    TRY(pool_run(scope->table->context->pool, candidate_count(scope), meet_candidate, scope, err));
    for (size_t i = 0; i < candidate_count(scope); i++) {
        const struct candidate *candidate = candidate_at(scope, i);
        candidate->file->funnel_depth = MAX(candidate->file->funnel_depth, depth_of(candidate));
        scope->counts->index.false_positives += candidate->finding.false_positives;
        scope->counts->index.bytes_read += candidate->finding.bytes_read;
    }
    return LOCHAN_OK;
}

void candidates_release(struct scope *scope) {
    for (size_t i = 0; i < candidate_count(scope); i++) {
        struct candidate *candidate = candidate_at(scope, i);
        buffer_release(&candidate->named);
        buffer_release(&candidate->finding.matches);
        buffer_release(&candidate->meetings);
    }
    buffer_release(&scope->candidates);
}
