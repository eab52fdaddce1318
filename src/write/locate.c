#include "write/locate.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/system.h"
#include "slice/base_reader.h"
#include "write/precombine.h"

enum {
    /* The share of the memory setting for the keys of the partitions being planned. */
    KEYS_MEMORY_DIVISOR = 2,
    /* What a key takes in the key set, the winners and the index, beyond its staged size. */
    KEY_OVERHEAD_BYTES = 64,
    MOST_SHARD_BYTES = 1 << 30,
    LEAST_SHARD_BYTES = 1 << 16,
};

/* What became of a key; a later one outranks an earlier, for a key that is stored twice. */
enum outcome { OUTCOME_ABSENT, OUTCOME_IGNORED, OUTCOME_APPLIED };

/* The work on one shard of a partition's keys. */
struct locator {
    const struct table *table;
    const struct staged_rows *staged;
    struct partition_plan *plan;
    struct winners winners;
    struct index_lookup lookup;
    uint8_t *outcomes; /* by key */
};

/* Marks the matches that lose to their stored row, with the position LOST. */
#define LOST UINT64_MAX

static lochan_status compete_with_stored(void *argument, size_t file, lochan_error *err) {
    const struct locator *locator = argument;
    const struct write_shape *shape = locator->staged->shape;
    struct index_match *matches =
        BUFFER_ITEMS(&locator->lookup.findings[file].matches, struct index_match);
    size_t count = BUFFER_COUNT(&locator->lookup.findings[file].matches, struct index_match);
    bool contested = false;
    for (size_t i = 0; i < count && !contested; i++)
        contested = !winner_of(&locator->winners, matches[i].key)->unconditional;
    if (!contested) return LOCHAN_OK;

    struct field projection = {.name = "",
                               .type = TYPE_STRUCT,
                               .child_count = 1,
                               .children = &shape->row_schema->children[shape->ordering.steps[0]]};
    struct parquet_reader *reader = NULL;
    struct batch stored = {0};
    uint64_t *positions = mem_calloc(count, sizeof *positions);
    if (!positions) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) positions[i] = matches[i].position;
    lochan_status status;
    TRY_OR_DONE(batch_init(&stored, &projection, err));
    TRY_OR_DONE(base_open(locator->table, &locator->lookup.files.files[file], &reader, err));
    TRY_OR_DONE(base_take(reader, positions, count, &stored, err));
    const struct column *ordering = column_path_follow(&shape->ordering, stored.columns);
    for (size_t i = 0; i < count; i++) {
        const struct winner *winner = winner_of(&locator->winners, matches[i].key);
        if (!winner->unconditional &&
            !newer_wins(&locator->winners.ordering, winner->ordering_row, ordering, i))
            matches[i].position = LOST;
    }
done:
    batch_release(&stored);
    parquet_close(reader);
    mem_free(positions);
    return status;
}

static lochan_status refuse_stored_key(const struct locator *locator, uint32_t key,
                                       lochan_error *err) {
    struct bytes text = column_bytes(&locator->winners.keys.keys, key);
    error_store(err, LOCHAN_REFUSED,
                "the key '%.*s' is already in the table; use upsert, --drop-duplicates or "
                "--allow-duplicates",
                BYTES_QUOTED(text));
    return staged_row_wrap(locator->staged, locator->plan->staged,
                           winner_of(&locator->winners, key)->row, NULL, LOCHAN_REFUSED, err);
}

static lochan_status record_matches(struct locator *locator, const struct index_finding *finding,
                                    struct file_plan *file, lochan_error *err) {
    struct write_result *counts = &locator->plan->counts;
    bool inserting = locator->staged->shape->operation == OPERATION_INSERT;
    for (size_t i = 0; i < BUFFER_COUNT(&finding->matches, struct index_match); i++) {
        struct index_match match = BUFFER_ITEMS(&finding->matches, struct index_match)[i];
        const struct winner *winner = winner_of(&locator->winners, match.key);
        bool applied = !inserting && match.position != LOST;
        file->holds_keys = true;
        locator->outcomes[match.key] =
            MAX(locator->outcomes[match.key], applied ? OUTCOME_APPLIED : OUTCOME_IGNORED);
        if (!applied) continue;
        struct edit edit = {match.position, winner->is_delete ? PARQUET_DELETE_ROW : winner->row};
        buffer_append(&file->edits, &edit, sizeof edit);
        *(winner->is_delete ? &counts->deleted : &counts->updated) += 1;
    }
    return buffer_status(&file->edits, err);
}

static bool refuses_duplicates(const struct locator *locator) {
    return locator->staged->shape->operation == OPERATION_INSERT &&
           locator->table->settings.duplicates == DUPLICATES_REFUSE;
}

static lochan_status record_outcomes(struct locator *locator, lochan_error *err) {
    struct partition_plan *plan = locator->plan;
    plan->counts.ignored += locator->winners.beaten_count;
    for (uint32_t key = 0; key < key_set_count(&locator->winners.keys); key++) {
        const struct winner *winner = winner_of(&locator->winners, key);
        if (locator->outcomes[key] == OUTCOME_IGNORED && refuses_duplicates(locator))
            return refuse_stored_key(locator, key, err);
        plan->counts.ignored += locator->outcomes[key] == OUTCOME_IGNORED;
        if (locator->outcomes[key] != OUTCOME_ABSENT) continue;
        plan->assumes_absence = true;
        *(winner->is_delete ? &plan->counts.not_found : &plan->counts.inserted) += 1;
        if (!winner->is_delete) bit_set(plan->inserts, winner->row);
    }
    return LOCHAN_OK;
}

static lochan_status look_up(struct locator *locator, bool *was_read, lochan_error *err) {
    const struct table *table = locator->table;
    struct index_lookup *lookup = &locator->lookup;
    struct write_result *counts = &locator->plan->counts;
    double start = system_seconds();
    TRY(index_of_kind(table->settings.index)->locate(lookup, err));
    counts->index_seconds += system_seconds() - start;

    const struct write_shape *shape = locator->staged->shape;
    if (shape->operation != OPERATION_INSERT && shape->ranks_rows)
        TRY(pool_run(table->context->pool, lookup->files.count, compete_with_stored, locator, err));
    for (size_t i = 0; i < lookup->files.count; i++) {
        counts->index.false_positives += lookup->findings[i].false_positives;
        counts->index.files_read += lookup->findings[i].was_read && !was_read[i];
        was_read[i] |= lookup->findings[i].was_read;
        TRY(record_matches(locator, &lookup->findings[i], &locator->plan->files[i], err));
    }
    return LOCHAN_OK;
}

static lochan_status locate_shard(struct locator locator, struct key_shard shard, bool *was_read,
                                  lochan_error *err) {
    struct index_lookup *lookup = &locator.lookup;
    lochan_status status;
    TRY_OR_DONE(precombine(locator.staged, locator.plan->staged, shard,
                           refuses_duplicates(&locator), &locator.winners, err));
    lookup->keys = &locator.winners.keys;
    lookup->findings = mem_calloc(lookup->files.count, sizeof *lookup->findings);
    locator.outcomes = mem_calloc(key_set_count(lookup->keys), 1);
    if (!lookup->findings || !locator.outcomes) TRY_OR_DONE(error_no_memory(err));
    if (lookup->files.count && key_set_count(lookup->keys))
        TRY_OR_DONE(look_up(&locator, was_read, err));
    status = record_outcomes(&locator, err);
done:
    for (size_t i = 0; lookup->findings && i < lookup->files.count; i++)
        buffer_release(&lookup->findings[i].matches);
    mem_free(lookup->findings);
    mem_free(locator.outcomes);
    winners_release(&locator.winners);
    return status;
}

static size_t shard_count(const struct table *table, const struct staged_rows *staged,
                          const struct staged_partition *partition) {
    size_t at_once = MIN(pool_thread_count(table->context->pool), staged->partition_count);
    uint64_t budget =
        MAX(MIN(table->settings.memory_bytes / KEYS_MEMORY_DIVISOR / at_once, MOST_SHARD_BYTES),
            LEAST_SHARD_BYTES);
    return 1 + (partition->key_bytes + partition->row_count * KEY_OVERHEAD_BYTES) / budget;
}

static int compare_edits(const void *a, const void *b) {
    return ORDER_OF(((const struct edit *)a)->position, ((const struct edit *)b)->position);
}

lochan_status locate_rows(const struct table *table, const struct staged_rows *staged,
                          struct slice_list files, struct partition_plan *plan, lochan_error *err) {
    struct locator locator = {
        .table = table, .staged = staged, .plan = plan, .lookup = {.table = table, .files = files}};
    bool *was_read = arena_alloc(&plan->arena, files.count, sizeof *was_read);
    if (!was_read) return error_no_memory(err);
    plan->counts.index.files_considered = files.count;
    struct key_shard shard = {.count = shard_count(table, staged, plan->staged)};
    for (; shard.index < shard.count; shard.index++)
        TRY(locate_shard(locator, shard, was_read, err));
    for (size_t i = 0; shard.count > 1 && i < files.count; i++) {
        struct buffer *edits = &plan->files[i].edits;
        if (edits->size)
            qsort(edits->data, BUFFER_COUNT(edits, struct edit), sizeof(struct edit),
                  compare_edits);
    }
    return LOCHAN_OK;
}
