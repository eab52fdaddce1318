/* Letting the winners of a batch compete with what one file slice holds for their keys. */
#include "base/memory.h"
#include "slice/base_reader.h"
#include "slice/delta_writer.h"
#include "slice/key_states.h"
#include "write/scope.h"

/* Hudi takes a stored null for the int 0, which it then fails to compare with most types. */
static void weigh(const struct scope *scope, const struct column *stored, size_t row,
                  struct meeting *meeting) {
    const struct winners *winners = &scope->winners;
    const struct winner *winner = winner_of(winners, meeting->key);
    bool is_newer = !column_is_null(&winners->ordering, winner->ordering_row) &&
                    newer_wins(&winners->ordering, winner->ordering_row, stored, row);
    meeting->wins &= is_newer || winner->unconditional;
    meeting->wins_in_log &= is_newer && !column_is_null(stored, row);
}

/* ---- A slice without logs ---- */

static bool needs_stored_ordering(const struct scope *scope, const struct meeting *meetings,
                                  size_t count) {
    const struct write_shape *shape = scope->plan->shape;
    if (!shape->ranks_rows || shape->operation == OPERATION_INSERT ||
        shape->operation == OPERATION_OVERWRITE)
        return false;
    bool may_log = scope->table->layout.table_type == TABLE_MERGE_ON_READ;
    for (size_t i = 0; i < count; i++) {
        const struct winner *winner = winner_of(&scope->winners, meetings[i].key);
        if (!winner->unconditional || (may_log && !winner->is_delete)) return true;
    }
    return false;
}

static lochan_status weigh_base_rows(const struct scope *scope, const struct file_slice *slice,
                                     struct meeting *meetings, size_t count, lochan_error *err) {
    const struct write_shape *shape = scope->plan->shape;
    struct field projection = {.name = "",
                               .type = TYPE_STRUCT,
                               .child_count = 1,
                               .children = &shape->row_schema->children[shape->ordering.steps[0]]};
    struct parquet_reader *reader = NULL;
    struct batch stored = {0};
    uint64_t *positions = mem_calloc(count, sizeof *positions);
    if (!positions) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) positions[i] = meetings[i].position;
    lochan_status status;
    TRY_OR_DONE(batch_init(&stored, &projection, err));
    TRY_OR_DONE(base_open(scope->table, slice, &reader, err));
    TRY_OR_DONE(base_take(reader, positions, count, &stored, err));
    const struct column *ordering = column_path_follow(&shape->ordering, stored.columns);
    for (size_t i = 0; i < count; i++) weigh(scope, ordering, i, &meetings[i]);
done:
    batch_release(&stored);
    parquet_close(reader);
    mem_free(positions);
    return status;
}

static lochan_status meet_base_rows(const struct scope *scope, const struct file_slice *slice,
                                    struct key_lookup lookup, struct buffer *out,
                                    lochan_error *err) {
    size_t count = lookup.match_count;
    struct meeting *meetings = buffer_extend(out, count * sizeof *meetings);
    uint8_t *seen = meetings ? mem_calloc(key_set_count(lookup.keys) / 8 + 1, 1) : NULL;
    if (!seen) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        struct base_match match = lookup.matches[i];
        meetings[i] =
            (struct meeting){match.position, match.key, 1, true, true, bit_get(seen, match.key)};
        bit_set(seen, match.key);
    }
    mem_free(seen);
    return needs_stored_ordering(scope, meetings, count)
               ? weigh_base_rows(scope, slice, meetings, count, err)
               : LOCHAN_OK;
}

/* ---- A slice with logs ---- */

/* The keys to ask a slice about, numbered afresh so that the cost goes by their count. */
struct question {
    struct key_set keys;
    struct buffer matches;  /* struct base_match */
    struct buffer meetings; /* struct meeting, by the keys' new numbers */
};

static lochan_status ask_about(struct question *question, const struct key_set *keys,
                               struct base_match match, lochan_error *err) {
    struct bytes text = column_bytes(&keys->keys, match.key);
    struct meeting meeting = {match.position, match.key, .wins = true, .wins_in_log = true};
    TRY(key_set_add(&question->keys, text, hash_bytes(text), &match.key, err));
    if (match.key == BUFFER_COUNT(&question->meetings, struct meeting))
        buffer_append(&question->meetings, &meeting, sizeof meeting);
    if (match.position != NO_POSITION) buffer_append(&question->matches, &match, sizeof match);
    TRY(buffer_status(&question->matches, err));
    return buffer_status(&question->meetings, err);
}

/* A log may hold a key alone, where no index of base files sees it. */
static bool may_hide_keys(const struct file_slice *slice) {
    for (size_t i = 0; i < slice->log_count; i++)
        if (!delta_adds_no_keys(&slice->logs[i])) return true;
    return slice->log_count && !slice->name;
}

static lochan_status pose(const struct candidate *candidate, struct key_lookup lookup,
                          struct question *question, lochan_error *err) {
    size_t named = named_count(candidate), hidden_count = 0;
    if (may_hide_keys(&candidate->file->file))
        hidden_count = named ? named : key_set_count(lookup.keys);
    TRY(key_set_init(&question->keys, MAX(lookup.match_count, hidden_count), err));
    for (size_t i = 0; i < lookup.match_count; i++)
        TRY(ask_about(question, lookup.keys, lookup.matches[i], err));
    for (uint32_t i = 0; i < hidden_count; i++) {
        struct base_match hidden = {NO_POSITION, named ? named_key(candidate, i) : i};
        TRY(ask_about(question, lookup.keys, hidden, err));
    }
    return LOCHAN_OK;
}

static void weigh_state(const struct scope *scope, const struct key_state *state,
                        const struct batch *ordering, struct meeting *meeting) {
    meeting->live_rows = state->live_rows;
    meeting->is_repeated = state->base_rows > 1;
    if (!scope->plan->shape->ranks_rows) return;
    bool is_erased = state->log == LOG_DELETE && state->log_ordering == NO_ORDERING;
    if (state->log_ordering != NO_ORDERING)
        weigh(scope, ordering->columns, state->log_ordering, meeting);
    if (state->base_ordering != NO_ORDERING)
        weigh(scope, ordering->columns, state->base_ordering, meeting);
    /* An unconditional delete holds the int 0 too, so Hudi may fail on a record that follows it. */
    meeting->wins_in_log &= !is_erased;
    meeting->wins |= is_erased || scope->plan->shape->operation == OPERATION_INSERT;
}

static lochan_status meet_states(const struct scope *scope, struct candidate *candidate,
                                 struct key_lookup lookup, lochan_error *err) {
    struct buffer *out = &candidate->meetings;
    struct slice_source source =
        plan_slice_source(scope->table, scope->plan->shape, &candidate->file->file);
    struct question question = {0};
    struct key_states states = {0};
    lochan_status status;
    TRY_OR_DONE(pose(candidate, lookup, &question, err));
    lookup = key_lookup_of(&question.keys, &question.matches);
    TRY_OR_DONE(slice_key_states(&source, &lookup, &states, err));
    for (size_t i = 0; i < key_set_count(&question.keys); i++) {
        const struct key_state *state = &states.by_key[i];
        if (state->base_rows == 0 && state->log == LOG_NOTHING) continue;
        struct meeting *meeting = &BUFFER_ITEMS(&question.meetings, struct meeting)[i];
        weigh_state(scope, state, &states.ordering, meeting);
        buffer_append(out, meeting, sizeof *meeting);
    }
    status = buffer_status(out, err);
done:
    key_states_release(&states);
    key_set_release(&question.keys);
    buffer_release(&question.matches);
    buffer_release(&question.meetings);
    return status;
}

lochan_status compete(const struct scope *scope, struct candidate *candidate, lochan_error *err) {
    const struct file_slice *slice = &candidate->file->file;
    struct key_lookup lookup = key_lookup_of(&scope->winners.keys, &candidate->finding.matches);
    if (lookup.match_count == 0 && !may_hide_keys(slice)) return LOCHAN_OK;
    return slice->log_count ? meet_states(scope, candidate, lookup, err)
                            : meet_base_rows(scope, slice, lookup, &candidate->meetings, err);
}
