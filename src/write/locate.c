#include "write/locate.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/system.h"
#include "format/log/writer.h"
#include "write/compete.h"

enum {
    /* The share of the memory setting for the keys of the partitions being planned. */
    KEYS_MEMORY_DIVISOR = 2,
    /* What a key takes in the key set, the winners and the index, beyond its staged size. */
    KEY_OVERHEAD_BYTES = 80,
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
    struct buffer *meetings; /* struct meeting; an array for each file */
    uint8_t *outcomes;       /* by key */
};

static lochan_status compete_in_file(void *argument, size_t file, lochan_error *err) {
    const struct locator *locator = argument;
    struct contest contest = {locator->table, locator->staged->shape, &locator->winners};
    struct buffer *matches = &locator->lookup.findings[file].matches;
    lochan_status status = compete(&contest, &locator->lookup.files.files[file], matches,
                                   &locator->meetings[file], err);
    buffer_release(matches);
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

static enum edit_kind kind_of_edit(const struct locator *locator, const struct meeting *meeting) {
    const struct winner *winner = winner_of(&locator->winners, meeting->key);
    if (!winner->is_delete) return EDIT_ROW;
    const struct column *ordering = &locator->winners.ordering;
    struct log_deletes deletes = {.ordering = &ordering, .ordering_count = 1};
    bool is_ordered = locator->table->layout.table_type == TABLE_MERGE_ON_READ &&
                      !winner->unconditional && meeting->wins_in_log &&
                      log_can_carry_delete(&deletes, winner->ordering_row);
    return is_ordered ? EDIT_ORDERED_DELETE : EDIT_DELETE;
}

static lochan_status add_edit(struct locator *locator, const struct meeting *meeting,
                              struct file_plan *file, lochan_error *err) {
    struct edit edit = {meeting->position, winner_of(&locator->winners, meeting->key)->row,
                        kind_of_edit(locator, meeting)};
    if (edit.kind == EDIT_ROW && meeting->is_repeated && file->file.log_count &&
        locator->staged->shape->is_partial)
        return plan_refuse_copies(&file->file, err);
    file->needs_base |= meeting->is_repeated || (edit.kind == EDIT_ROW && !meeting->wins_in_log);
    locator->outcomes[meeting->key] = OUTCOME_APPLIED;
    buffer_append(&file->edits, &edit, sizeof edit);
    return buffer_status(&file->edits, err);
}

/* The steps by which meetings are recorded. Each is taken in all files before the next. */
typedef lochan_status (*meeting_step)(struct locator *locator, const struct meeting *meeting,
                                      struct file_plan *file, lochan_error *err);

static lochan_status change_live_rows(struct locator *locator, const struct meeting *meeting,
                                      struct file_plan *file, lochan_error *err) {
    file->holds_keys = true;
    if (meeting->live_rows == 0) return LOCHAN_OK;
    if (!meeting->wins || locator->staged->shape->operation == OPERATION_INSERT) {
        locator->outcomes[meeting->key] = MAX(locator->outcomes[meeting->key], OUTCOME_IGNORED);
        /* An earlier copy of the key may have won. */
        file->needs_base |= meeting->is_repeated && !file->file.log_count;
        return LOCHAN_OK;
    }
    struct write_result *counts = &locator->plan->counts;
    bool is_delete = winner_of(&locator->winners, meeting->key)->is_delete;
    *(is_delete ? &counts->deleted : &counts->updated) += meeting->live_rows;
    return add_edit(locator, meeting, file, err);
}

static bool is_new_row(const struct locator *locator, uint32_t key) {
    return locator->outcomes[key] == OUTCOME_ABSENT &&
           !winner_of(&locator->winners, key)->is_delete;
}

static lochan_status lose_to_delete(struct locator *locator, const struct meeting *meeting,
                                    struct file_plan *file, lochan_error *err) {
    (void)file, (void)err;
    if (!meeting->wins && is_new_row(locator, meeting->key))
        locator->outcomes[meeting->key] = OUTCOME_IGNORED;
    return LOCHAN_OK;
}

/* A deleted key that a base file still has comes back in that file group. Anywhere else, Hudi's
 * index would find it twice. A pending compaction drops the key, and would leave it in a log alone.
 */
static lochan_status revive(struct locator *locator, const struct meeting *meeting,
                            struct file_plan *file, lochan_error *err) {
    if (meeting->position == NO_POSITION || !is_new_row(locator, meeting->key)) return LOCHAN_OK;
    locator->plan->counts.inserted++;
    locator->plan->assumes_absence = file->revives = true;
    file->needs_base |= file->file.pending_compaction != NULL;
    return add_edit(locator, meeting, file, err);
}

static lochan_status record_meetings(struct locator *locator, meeting_step step,
                                     lochan_error *err) {
    for (size_t file = 0; file < locator->lookup.files.count; file++) {
        const struct buffer *meetings = &locator->meetings[file];
        for (size_t i = 0; i < BUFFER_COUNT(meetings, struct meeting); i++)
            TRY(step(locator, &BUFFER_ITEMS(meetings, struct meeting)[i],
                     &locator->plan->files[file], err));
    }
    return LOCHAN_OK;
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
        if (winner->is_delete) continue;
        bit_set(plan->inserts, winner->row);
        plan->new_row_count++;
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

    for (size_t i = 0; i < lookup->files.count; i++) {
        counts->index.false_positives += lookup->findings[i].false_positives;
        counts->index.files_read += lookup->findings[i].was_read && !was_read[i];
        was_read[i] |= lookup->findings[i].was_read;
    }
    TRY(pool_run(table->context->pool, lookup->files.count, compete_in_file, locator, err));
    TRY(record_meetings(locator, change_live_rows, err));
    TRY(record_meetings(locator, lose_to_delete, err));
    return record_meetings(locator, revive, err);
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
    locator.meetings = mem_calloc(lookup->files.count, sizeof *locator.meetings);
    if (!lookup->findings || !locator.outcomes || !locator.meetings)
        TRY_OR_DONE(error_no_memory(err));
    if (lookup->files.count && key_set_count(lookup->keys))
        TRY_OR_DONE(look_up(&locator, was_read, err));
    status = record_outcomes(&locator, err);
done:
    for (size_t i = 0; lookup->findings && i < lookup->files.count; i++)
        buffer_release(&lookup->findings[i].matches);
    for (size_t i = 0; locator.meetings && i < lookup->files.count; i++)
        buffer_release(&locator.meetings[i]);
    mem_free(locator.meetings);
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
