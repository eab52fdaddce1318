/* What becomes of each key, given what it met. */
#include "base/memory.h"
#include "write/scope.h"

/* A later one outranks an earlier, for a key that is stored twice. */
enum outcome {
    OUTCOME_ABSENT,
    OUTCOME_IGNORED,
    OUTCOME_MOVED,
    OUTCOME_APPLIED,
    OUTCOME_ADDED, /* to a file group that had to take it */
    OUTCOME_APPENDED,
};

struct decider {
    struct scope *scope;
    const struct write_shape *shape;
    uint8_t *outcomes;               /* by key */
    const struct file_slice **homes; /* by key; NULL unless verdicts are wanted */
};

static const struct winner *winner_at(const struct decider *decider, uint32_t key) {
    return winner_of(&decider->scope->winners, key);
}

static void settle(struct decider *decider, uint32_t key, enum outcome outcome,
                   const struct candidate *candidate) {
    if (outcome <= decider->outcomes[key]) return;
    decider->outcomes[key] = (uint8_t)outcome;
    if (decider->homes) decider->homes[key] = &candidate->file->file;
}

static enum edit_kind kind_of_delete(const struct decider *decider, const struct meeting *meeting) {
    const struct winner *winner = winner_at(decider, meeting->key);
    const struct column *ordering = &decider->scope->winners.ordering;
    struct log_deletes deletes = {.ordering = &ordering, .ordering_count = 1};
    bool is_ordered = decider->scope->table->layout.table_type == TABLE_MERGE_ON_READ &&
                      !winner->unconditional && meeting->wins_in_log &&
                      log_can_carry_delete(&deletes, winner->ordering_row);
    return is_ordered ? EDIT_ORDERED_DELETE : EDIT_DELETE;
}

static lochan_status add_edit(struct decider *decider, const struct meeting *meeting,
                              const struct candidate *candidate, bool deletes, lochan_error *err) {
    struct file_plan *file = candidate->file;
    const struct winner *winner = winner_at(decider, meeting->key);
    struct edit edit = {meeting->position, winner->row,
                        deletes ? kind_of_delete(decider, meeting) : EDIT_ROW};
    if (!deletes && meeting->is_repeated && file->file.log_count && decider->shape->is_partial)
        return plan_refuse_copies(&file->file, err);
    /* An overwrite is a replacecommit, in which Hudi never puts a log of another file group. */
    file->needs_base |= meeting->is_repeated || (!deletes && !meeting->wins_in_log) ||
                        decider->shape->operation == OPERATION_OVERWRITE;
    file->by_key |= meeting->position == NO_POSITION;
    file->is_blind |= candidate->is_blind;
    if (!deletes && winner->partition != candidate->partition)
        decider->scope->plan->leaves_strays = true;
    return edit_list_add(&file->edits, edit, err);
}

/* ---- The steps. Each is taken in all files before the next. ---- */

typedef lochan_status (*meeting_step)(struct decider *decider, const struct meeting *meeting,
                                      const struct candidate *candidate, lochan_error *err);

static bool prevails(const struct decider *decider, const struct meeting *meeting) {
    enum operation operation = decider->shape->operation;
    return operation == OPERATION_OVERWRITE || (meeting->wins && operation != OPERATION_INSERT);
}

/* The counts, of enum unknown_count, that a winner leaves open if it is appended unweighed. */
static unsigned counts_left_open(const struct decider *decider, const struct winner *winner) {
    unsigned if_stored = winner->is_delete ? UNKNOWN_DELETED : UNKNOWN_UPDATED, others = 0;
    if (!winner->unconditional) others |= UNKNOWN_IGNORED;
    if (scope_shape(decider->scope) == SHAPE_COMPUTED)
        others |= winner->is_delete ? UNKNOWN_NOT_FOUND : UNKNOWN_INSERTED;
    return others ? others | if_stored : 0;
}

static void rely_on(const struct decider *decider, const struct candidate *candidate) {
    candidate->file->holds_keys |=
        !candidate->is_blind || !decider->scope->table->settings.is_non_blocking;
}

static lochan_status change_live_rows(struct decider *decider, const struct meeting *meeting,
                                      const struct candidate *candidate, lochan_error *err) {
    struct file_plan *file = candidate->file;
    rely_on(decider, candidate);
    if (meeting->live_rows == 0) return LOCHAN_OK;
    if (!prevails(decider, meeting)) {
        settle(decider, meeting->key, OUTCOME_IGNORED, candidate);
        /* An earlier copy of the key may have won. */
        file->needs_base |= meeting->is_repeated && !file->file.log_count;
        return LOCHAN_OK;
    }
    const struct winner *winner = winner_at(decider, meeting->key);
    if (scope_moves_out(decider->scope, candidate, winner)) return LOCHAN_OK;
    struct write_result *counts = decider->scope->counts;
    unsigned open = candidate->is_blind ? counts_left_open(decider, winner) : 0;
    counts->unknown |= open;
    *(open                ? &counts->appended
      : winner->is_delete ? &counts->deleted
                          : &counts->updated) += meeting->live_rows;
    settle(decider, meeting->key, open ? OUTCOME_APPENDED : OUTCOME_APPLIED, candidate);
    return add_edit(decider, meeting, candidate, winner->is_delete, err);
}

/* A key that is stored several times arrives in its new partition once. An overwrite's row is new,
 * whatever it displaces. */
static lochan_status move_out(struct decider *decider, const struct meeting *meeting,
                              const struct candidate *candidate, lochan_error *err) {
    const struct winner *winner = winner_at(decider, meeting->key);
    if (meeting->live_rows == 0 || !prevails(decider, meeting) ||
        !scope_moves_out(decider->scope, candidate, winner))
        return LOCHAN_OK;
    bool moves = decider->outcomes[meeting->key] < OUTCOME_MOVED &&
                 decider->shape->operation != OPERATION_OVERWRITE;
    struct write_result *counts = decider->scope->counts;
    counts->moved += moves;
    counts->updated += moves;
    counts->deleted += meeting->live_rows - moves;
    if (moves) settle(decider, meeting->key, OUTCOME_MOVED, candidate);
    if (moves && decider->shape->is_partial)
        TRY(edit_list_add(&candidate->file->carried,
                          (struct edit){meeting->position, winner->row, EDIT_ROW}, err));
    return add_edit(decider, meeting, candidate, true, err);
}

static bool is_new_row(const struct decider *decider, uint32_t key) {
    return decider->outcomes[key] == OUTCOME_ABSENT && !winner_at(decider, key)->is_delete;
}

static lochan_status lose_to_delete(struct decider *decider, const struct meeting *meeting,
                                    const struct candidate *candidate, lochan_error *err) {
    (void)err;
    if (!meeting->wins && is_new_row(decider, meeting->key))
        settle(decider, meeting->key, OUTCOME_IGNORED, candidate);
    return LOCHAN_OK;
}

static lochan_status add_to_group(struct decider *decider, const struct meeting *meeting,
                                  const struct candidate *candidate, lochan_error *err) {
    if (!is_new_row(decider, meeting->key)) return LOCHAN_OK;
    decider->scope->counts->inserted++;
    settle(decider, meeting->key, OUTCOME_ADDED, candidate);
    return add_edit(decider, meeting, candidate, false, err);
}

/* A deleted key that a base file still has comes back in that file group. Anywhere else, Hudi's
 * index would find it twice. A pending compaction drops the key, and would leave it in a log alone.
 */
static lochan_status revive(struct decider *decider, const struct meeting *meeting,
                            const struct candidate *candidate, lochan_error *err) {
    if (meeting->position == NO_POSITION || !is_new_row(decider, meeting->key)) return LOCHAN_OK;
    struct file_plan *file = candidate->file;
    scope_assume_absence(decider->scope);
    file->revives = true;
    file->needs_base |= file->file.pending_compaction != NULL;
    return add_to_group(decider, meeting, candidate, err);
}

static lochan_status take_step(struct decider *decider, meeting_step step, lochan_error *err) {
    for (size_t i = 0; i < candidate_count(decider->scope); i++) {
        const struct candidate *candidate = candidate_at(decider->scope, i);
        const struct meeting *meetings = BUFFER_ITEMS(&candidate->meetings, struct meeting);
        for (size_t n = 0; n < BUFFER_COUNT(&candidate->meetings, struct meeting); n++)
            TRY(step(decider, &meetings[n], candidate, err));
    }
    return LOCHAN_OK;
}

/* A computed index leaves no choice of file group, and finds a key in a log as well. */
static lochan_status add_to_own_group(struct decider *decider, const struct candidate *candidate,
                                      lochan_error *err) {
    bool logs = decider->scope->table->layout.table_type == TABLE_MERGE_ON_READ;
    rely_on(decider, candidate);
    candidate->file->adds_keys = logs;
    for (size_t i = 0; i < named_count(candidate); i++) {
        struct meeting meeting = {NO_POSITION, named_key(candidate, i), 0, true, true, false};
        if (logs) TRY(add_to_group(decider, &meeting, candidate, err));
        if (decider->homes) decider->homes[meeting.key] = &candidate->file->file;
    }
    return LOCHAN_OK;
}

static lochan_status take_steps(struct decider *decider, lochan_error *err) {
    const struct scope *scope = decider->scope;
    TRY(take_step(decider, change_live_rows, err));
    /* To these, as to Hudi's, a deleted key is absent, wherever a base file may still have it. */
    if (scope_moves_rows(scope)) return take_step(decider, move_out, err);
    if (scope_shape(scope) == SHAPE_DIRECTORY) return LOCHAN_OK;

    if (scope_is_global(scope))
        return decider->shape->operation == OPERATION_OVERWRITE ? LOCHAN_OK
                                                                : take_step(decider, revive, err);
    TRY(take_step(decider, lose_to_delete, err));
    if (scope_shape(scope) == SHAPE_SEARCH) return take_step(decider, revive, err);
    TRY(take_step(decider, add_to_group, err));
    for (size_t i = 0; i < candidate_count(scope); i++)
        TRY(add_to_own_group(decider, candidate_at(scope, i), err));
    return LOCHAN_OK;
}

/* ---- The keys' outcomes ---- */

static lochan_status refuse_stored_key(const struct scope *scope, uint32_t key, lochan_error *err) {
    struct bytes text = column_bytes(&scope->winners.keys.keys, key);
    error_store(err, LOCHAN_REFUSED,
                "the key '%.*s' is already in the table; use upsert, --drop-duplicates or "
                "--allow-duplicates",
                BYTES_QUOTED(text));
    return staged_row_wrap(scope->plan->staged, scope->rows, winner_of(&scope->winners, key)->row,
                           NULL, LOCHAN_REFUSED, err);
}

static void add_new_row(struct scope *scope, const struct winner *winner) {
    struct partition_plan *partition = &scope->plan->partitions[winner->partition];
    bit_set(partition->inserts,
            winner->row - (scope_is_global(scope) ? partition->staged->first_row : 0));
    partition->new_row_count++;
}

static lochan_status record_outcomes(struct decider *decider, lochan_error *err) {
    struct scope *scope = decider->scope;
    scope->counts->ignored += scope->winners.beaten_count;
    for (uint32_t key = 0; key < key_set_count(&scope->winners.keys); key++) {
        const struct winner *winner = winner_at(decider, key);
        enum outcome outcome = decider->outcomes[key];
        if (outcome == OUTCOME_IGNORED && scope_refuses_duplicates(scope))
            return refuse_stored_key(scope, key, err);
        scope->counts->ignored += outcome == OUTCOME_IGNORED;
        /* A partial row must first take along its stored values. */
        if (outcome == OUTCOME_MOVED && !decider->shape->is_partial) add_new_row(scope, winner);
        if (outcome != OUTCOME_ABSENT) continue;
        scope_assume_absence(scope);
        *(winner->is_delete ? &scope->counts->not_found : &scope->counts->inserted) += 1;
        if (!winner->is_delete) add_new_row(scope, winner);
    }
    return LOCHAN_OK;
}

static enum verdict verdict_of(enum outcome outcome, bool is_delete) {
    switch (outcome) {
    case OUTCOME_ABSENT: return is_delete ? VERDICT_NOT_FOUND : VERDICT_INSERT;
    case OUTCOME_IGNORED: return VERDICT_IGNORED;
    case OUTCOME_MOVED: return VERDICT_MOVE;
    case OUTCOME_APPLIED: return is_delete ? VERDICT_DELETE : VERDICT_UPDATE;
    case OUTCOME_ADDED: return VERDICT_INSERT;
    default: return VERDICT_APPEND;
    }
}

static lochan_status give_verdicts(const struct decider *decider, lochan_error *err) {
    const struct scope *scope = decider->scope;
    lochan_status status = LOCHAN_OK;
    pthread_mutex_lock(&scope->plan->verdict_mutex);
    for (uint32_t key = 0; status == LOCHAN_OK && key < key_set_count(&scope->winners.keys);
         key++) {
        const struct winner *winner = winner_at(decider, key);
        struct key_verdict verdict = {
            .key = column_bytes(&scope->winners.keys.keys, key),
            .verdict = verdict_of(decider->outcomes[key], winner->is_delete),
            .partition = shape_has_partitions(decider->shape)
                             ? scope->plan->partitions[winner->partition].path
                             : NULL,
            .file = decider->homes[key],
        };
        status = scope->request->take(scope->request->argument, &verdict, err);
    }
    pthread_mutex_unlock(&scope->plan->verdict_mutex);
    return status;
}

lochan_status decide(struct scope *scope, lochan_error *err) {
    size_t count = key_set_count(&scope->winners.keys);
    struct decider decider = {scope, scope->plan->shape, mem_calloc(count, 1), NULL};
    lochan_status status;
    if (scope->request->take)
        decider.homes = (const struct file_slice **)mem_calloc(count, sizeof(void *));
    if (!decider.outcomes || (scope->request->take && !decider.homes))
        TRY_OR_DONE(error_no_memory(err));
    TRY_OR_DONE(take_steps(&decider, err));
    TRY_OR_DONE(record_outcomes(&decider, err));
    if (decider.homes) status = give_verdicts(&decider, err);
done:
    mem_free(decider.outcomes);
    mem_free((void *)decider.homes);
    return status;
}
