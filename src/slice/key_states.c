#include "slice/key_states.h"

#include "base/memory.h"
#include "slice/fetch.h"
#include "slice/reduction.h"

static lochan_status reduce(const struct slice_source *source, const struct key_lookup *lookup,
                            enum base_need need, struct merge *merge, struct reduction *reduction,
                            lochan_error *err) {
    TRY(merge_open(merge, source, err));
    TRY(reduce_keys(reduction, merge, lookup->keys, err));
    return reduction_meet_base(reduction, lookup->matches, lookup->match_count, need, err);
}

static void describe_keys(const struct reduction *reduction, const struct key_lookup *lookup,
                          struct key_state *states) {
    for (uint32_t key = 0; key < key_set_count(lookup->keys); key++) {
        const struct outcome *outcome = outcome_of(reduction, key);
        states[key] = (struct key_state){.live_rows = outcome->kind == LOG_ROW,
                                         .log = outcome->kind,
                                         .log_wins = outcome->kind != LOG_NOTHING,
                                         .log_ordering = outcome->ordering,
                                         .base_ordering = NO_ORDERING};
    }
    for (size_t i = 0; i < lookup->match_count; i++) {
        struct key_state *state = &states[lookup->matches[i].key];
        bool beaten = reduction_beats_base(reduction, lookup->matches[i].key, i);
        if (state->base_rows++ == 0) state->live_rows = 0;
        state->live_rows += !beaten || state->log == LOG_ROW;
        state->log_wins &= beaten;
        uint32_t ordering = reduction_base_ordering(reduction, i);
        if (ordering_newer_wins(&reduction->ordering, ordering, state->base_ordering))
            state->base_ordering = ordering;
    }
}

lochan_status slice_key_states(const struct slice_source *source, const struct key_lookup *lookup,
                               struct key_states *out, lochan_error *err) {
    struct merge merge = {0};
    struct reduction reduction = {0};
    lochan_status status;
    TRY_OR_DONE(reduce(source, lookup, NEED_VALUE, &merge, &reduction, err));
    out->by_key =
        arena_alloc(&reduction.ordering.arena, key_set_count(lookup->keys), sizeof *out->by_key);
    if (!out->by_key) TRY_OR_DONE(error_no_memory(err));
    describe_keys(&reduction, lookup, out->by_key);
    out->ordering = reduction.ordering.values;
    out->arena = reduction.ordering.arena;
    reduction.ordering = (struct ordering){0};
done:
    reduction_release(&reduction);
    merge_close(&merge);
    return status;
}

void key_states_release(struct key_states *states) {
    batch_release(&states->ordering);
    arena_release(&states->arena);
    *states = (struct key_states){0};
}

/* Where the values of the keys come from. They are read into one batch: the rows from the logs, the
 * rows from the base file, and a row of nulls. */
struct value_plan {
    struct buffer changes;   /* struct change, for the rows from the logs */
    struct buffer positions; /* uint64_t, for the others */
    uint32_t *rows;          /* for each key, a row of that batch */
};

/* Sets for each key where its first live row is. That has no record if it is a base row which the
 * logs leave alone. */
static void find_live_rows(const struct reduction *reduction, const struct key_lookup *lookup,
                           struct change *live) {
    for (uint32_t key = 0; key < key_set_count(lookup->keys); key++)
        live[key] = (struct change){NO_POSITION, outcome_of(reduction, key)->record};
    for (size_t i = 0; i < lookup->match_count; i++) {
        uint32_t key = lookup->matches[i].key;
        if (live[key].position != NO_POSITION) continue;
        if (!reduction_beats_base(reduction, key, i))
            live[key] = (struct change){lookup->matches[i].position, NO_RECORD};
        else if (live[key].record != NO_RECORD)
            live[key].position = lookup->matches[i].position;
    }
}

static lochan_status plan_values(const struct reduction *reduction, const struct key_lookup *lookup,
                                 struct value_plan *plan, lochan_error *err) {
    size_t key_count = key_set_count(lookup->keys);
    plan->rows = mem_calloc(key_count, sizeof *plan->rows);
    struct change *live = plan->rows ? mem_calloc(key_count, sizeof *live) : NULL;
    if (!live) return error_no_memory(err);
    find_live_rows(reduction, lookup, live);
    uint32_t row = 0;
    for (uint32_t key = 0; key < key_count; key++) {
        if (live[key].record == NO_RECORD) continue;
        buffer_append(&plan->changes, &live[key], sizeof *live);
        plan->rows[key] = row++;
    }
    for (size_t i = 0; i < lookup->match_count; i++) {
        struct base_match match = lookup->matches[i];
        if (live[match.key].record != NO_RECORD || live[match.key].position != match.position)
            continue;
        buffer_append(&plan->positions, &match.position, sizeof match.position);
        plan->rows[match.key] = row++;
    }
    for (uint32_t key = 0; key < key_count; key++)
        if (live[key].record == NO_RECORD && live[key].position == NO_POSITION)
            plan->rows[key] = row;
    mem_free(live);
    TRY(buffer_status(&plan->changes, err));
    return buffer_status(&plan->positions, err);
}

/* Uses `out` for the base rows on the way. */
static lochan_status read_values(struct fetch *fetch, const struct value_plan *plan,
                                 size_t key_count, struct batch *out, lochan_error *err) {
    struct batch all = {0};
    size_t base_count = BUFFER_COUNT(&plan->positions, uint64_t);
    lochan_status status;
    TRY_OR_DONE(batch_init(&all, out->schema, err));
    TRY_OR_DONE(fetch_rows(fetch, BUFFER_ITEMS(&plan->changes, struct change),
                           BUFFER_COUNT(&plan->changes, struct change), &all, err));
    if (base_count) {
        TRY_OR_DONE(merge_open_base(fetch->merge, err));
        TRY_OR_DONE(projector_take(fetch->projector, fetch->merge->base,
                                   BUFFER_ITEMS(&plan->positions, uint64_t), base_count, out, err));
        batch_append_range(&all, out, 0, base_count);
    }
    for (size_t i = 0; i < all.schema->child_count; i++) column_append_nulls(&all.columns[i], 1);
    TRY_OR_DONE(batch_status(&all, err));
    batch_clear(out);
    batch_append_rows(out, &all, plan->rows, key_count);
    status = batch_status(out, err);
done:
    batch_release(&all);
    return status;
}

lochan_status slice_key_values(const struct slice_source *source, const struct key_lookup *lookup,
                               const size_t *columns, struct batch *out, lochan_error *err) {
    struct merge merge = {0};
    struct reduction reduction = {0};
    struct projector projector = {0};
    struct fetch fetch = {.merge = &merge, .projector = &projector};
    struct value_plan plan = {0};
    lochan_status status;
    TRY_OR_DONE(reduce(source, lookup, NEED_WINNER, &merge, &reduction, err));
    TRY_OR_DONE(plan_values(&reduction, lookup, &plan, err));
    TRY_OR_DONE(projector_init(&projector, source, columns, out->schema->child_count, err));
    status = read_values(&fetch, &plan, key_set_count(lookup->keys), out, err);
done:
    buffer_release(&plan.changes);
    buffer_release(&plan.positions);
    mem_free(plan.rows);
    fetch_release(&fetch);
    projector_release(&projector);
    reduction_release(&reduction);
    merge_close(&merge);
    return status;
}
