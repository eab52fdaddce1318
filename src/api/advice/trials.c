/* The candidates, and their lookups on the table itself. */
#include "api/advice/advice.h"
#include "base/system.h"
#include "index/state/state.h"
#include "metadata/definitions.h"
#include "metadata/keys.h"
#include "write/write.h"

/* A lookup is timed again, for the best of its times, while that costs little. */
enum { MOST_ROUNDS = 3 };
#define ROUNDS_SECONDS 1.0

/* Building a state of more keys, only to try it, would take minutes. */
#define MOST_TRIAL_STATE_ROWS 30000000

static bool is_offered(const struct table *table, enum index_kind kind) {
    if (kind == table->settings.index) return true;
    if (kind == INDEX_HBASE || !index_of_kind(kind)) return false;
    if (kind == INDEX_PARTITIONED_RECORD && table->layout.version < 9) return false;
    if (kind == INDEX_CONSISTENT_BUCKET) return table->layout.table_type == TABLE_MERGE_ON_READ;
    /* Without partitions, each of these is another kind by a second name. */
    return table->layout.partition_fields.count ||
           (kind != INDEX_GLOBAL_BLOOM && kind != INDEX_GLOBAL_SIMPLE &&
            kind != INDEX_PARTITIONED_RECORD);
}

static void list_candidates(struct advice *advice) {
    static const enum index_kind plainest_first[] = {INDEX_BLOOM,
                                                     INDEX_GLOBAL_BLOOM,
                                                     INDEX_SIMPLE,
                                                     INDEX_GLOBAL_SIMPLE,
                                                     INDEX_PARTITIONED_RECORD,
                                                     INDEX_RECORD,
                                                     INDEX_STATE,
                                                     INDEX_BUCKET,
                                                     INDEX_CONSISTENT_BUCKET,
                                                     INDEX_HBASE};
    struct table *table = advice->table;
    struct index_settings *indexing = &table->settings.indexing;
    bool is_global = index_kind_is_global(table->settings.index, indexing);
    indexing->state_is_global = is_global;
    for (size_t i = 0; i < COUNT_OF(plainest_first); i++) {
        struct candidate candidate = {.kind = plainest_first[i]};
        if (!is_offered(table, candidate.kind)) continue;
        candidate.is_current = candidate.kind == table->settings.index;
        candidate.is_global = index_kind_is_global(candidate.kind, indexing);
        candidate.keeps_rule =
            candidate.is_global == is_global || !table->layout.partition_fields.count;
        advice->candidates[advice->candidate_count++] = candidate;
    }
}

static bool can_be_tried(const struct advice *advice, const struct candidate *candidate) {
    if (candidate->is_current) return true;
    if (candidate->kind == INDEX_STATE) return advice->survey.rows <= MOST_TRIAL_STATE_ROWS;
    const struct index_ops *ops = index_of_kind(candidate->kind);
    return ops && ops->shape == SHAPE_SEARCH;
}

static lochan_status time_round(struct advice *advice, struct index *index,
                                struct figure figures[FIGURE_COUNT], lochan_error *err) {
    const struct rehearsal rehearsal = {.index = index, .may_append = true};
    struct index_counts counts = {0};
    double lookup_seconds = 0, started = system_seconds(), count = (double)advice->batch_count;
    for (size_t i = 0; i < advice->batch_count; i++) {
        struct write_result result;
        TRY(advice_rehearse(advice, i, &rehearsal, &result, err));
        lookup_seconds += result.index_seconds;
        index_counts_add(&counts, &result.index);
    }
    double plan_seconds = (system_seconds() - started) / count;
    if (figures[PLAN_SECONDS].source && figures[PLAN_SECONDS].value < plan_seconds)
        return LOCHAN_OK;
    figures[PLAN_SECONDS] = measured(plan_seconds);
    figures[LOOKUP_SECONDS] = measured(lookup_seconds / count);
    figures[FILES_READ] = measured((double)counts.files_read / count);
    figures[BYTES_READ] = measured((double)counts.bytes_read / count);
    return LOCHAN_OK;
}

static lochan_status add_folder_bytes(struct storage *storage, const char *folder,
                                      struct arena *arena, uint64_t *bytes, lochan_error *err) {
    struct storage_listing listing;
    TRY(storage_list(storage, folder, arena, &listing, err));
    for (size_t i = 0; i < listing.count; i++) {
        const struct storage_entry *entry = &listing.entries[i];
        const char *path = storage_join(arena, folder, entry->name);
        if (!path) return error_no_memory(err);
        if (entry->is_folder)
            TRY(add_folder_bytes(storage, path, arena, bytes, err));
        else
            *bytes += entry->size;
    }
    return LOCHAN_OK;
}

static lochan_status measure_space(struct advice *advice, struct candidate *candidate,
                                   lochan_error *err) {
    struct storage *storage = NULL;
    uint64_t bytes = 0;
    lochan_status status = LOCHAN_OK;
    if (candidate->kind == INDEX_HBASE) return LOCHAN_OK;
    if (index_of_kind(candidate->kind)->has_filters) bytes = advice->survey.filter_bytes;
    if (candidate->kind == INDEX_RECORD || candidate->kind == INDEX_PARTITIONED_RECORD)
        status =
            add_folder_bytes(advice->table->storage, METADATA_FOLDER "/" RECORD_INDEX_PARTITION,
                             &advice->arena, &bytes, err);
    if (candidate->kind == INDEX_STATE) {
        if (state_index_open_folder(advice->table, &storage, NULL) != LOCHAN_OK) return LOCHAN_OK;
        status = add_folder_bytes(storage, "", &advice->arena, &bytes, err);
        storage_close(storage);
    }
    candidate->figures[SPACE_BYTES] = measured((double)bytes);
    return status;
}

static lochan_status try_index(struct advice *advice, struct candidate *candidate,
                               lochan_error *err) {
    struct index index = {0};
    lochan_status status;
    TRY_OR_DONE(index_open(advice->table, candidate->kind, &index, err));
    /* Building it is paid for once, and not by each write. */
    TRY_OR_DONE(index_sync(&index, advice->table, err));
    double until = system_seconds() + ROUNDS_SECONDS;
    for (int round = 0; round == 0 || (round < MOST_ROUNDS && system_seconds() < until); round++)
        TRY_OR_DONE(time_round(advice, &index, candidate->figures, err));
    status = measure_space(advice, candidate, err);
done:
    index_close(&index);
    return status;
}

lochan_status advice_try_indexes(struct advice *advice, lochan_error *err) {
    struct settings *settings = &advice->table->settings;
    list_candidates(advice);
    if (settings->index != INDEX_STATE) settings->indexing.state_folder = advice->work;
    for (size_t i = 0; i < advice->candidate_count; i++) {
        struct candidate *candidate = &advice->candidates[i];
        lochan_error problem;
        TRY(context_progress(advice->table->context, "trying", i, advice->candidate_count, err));
        if (can_be_tried(advice, candidate) && try_index(advice, candidate, &problem) != LOCHAN_OK)
            TRY(candidate_rule_out(advice, candidate, &problem, err));
    }
    return LOCHAN_OK;
}
