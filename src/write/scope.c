#include "write/scope.h"

#include "base/memory.h"
#include "table/budget.h"
#include "write/distinct.h"

enum {
    /* What a key takes in the key set, the winners and the index, beyond its staged size. */
    KEY_OVERHEAD_BYTES = 112,
    MOST_SHARD_BYTES = 1 << 30,
    LEAST_SHARD_BYTES = 1 << 12,
};

static bool may_meet_stored_keys(const struct scope *scope) {
    if (!scope->table->exists && !scope->table->settings.is_non_blocking) return false;
    if (scope_is_global(scope)) return true;
    const struct partition_plan *partition = &scope->plan->partitions[scope->partition];
    return !partition->is_overwritten && partition->file_count;
}

static lochan_status plan_shard(struct scope scope, struct key_shard shard, lochan_error *err) {
    lochan_status status;
    TRY_OR_DONE(precombine(scope.plan->staged, scope.rows, shard, scope_refuses_duplicates(&scope),
                           &scope.winners, err));
    if (may_meet_stored_keys(&scope) && key_set_count(&scope.winners.keys))
        TRY_OR_DONE(candidates_meet(&scope, err));
    TRY_OR_DONE(decide(&scope, err));
    for (size_t i = 0; i < candidate_count(&scope); i++)
        TRY_OR_DONE(plan_seal_edits(scope.plan, candidate_at(&scope, i)->file, err));
done:
    candidates_release(&scope);
    winners_release(&scope.winners);
    return status;
}

uint64_t scope_key_bytes(const struct staged_partition *rows) {
    return rows->key_bytes + rows->row_count * KEY_OVERHEAD_BYTES;
}

size_t scope_shard_count(const struct staged_partition *rows, uint64_t budget_bytes) {
    return 1 + scope_key_bytes(rows) / MAX(MIN(budget_bytes, MOST_SHARD_BYTES), LEAST_SHARD_BYTES);
}

static uint64_t budget_of_scope(const struct scope *scope) {
    size_t at_once = scope_is_global(scope)
                         ? 1
                         : MIN(budget_lanes(scope->table), scope->plan->staged->partition_count);
    return budget_bytes(scope->table, SHARE_PLANNED_KEYS) / at_once;
}

static void take_all_as_new(const struct scope *scope) {
    struct write_plan *plan = scope->plan;
    bool is_global = scope_is_global(scope);
    size_t end = is_global ? plan->staged->partition_count : scope->partition + 1;
    for (size_t i = is_global ? 0 : scope->partition; i < end; i++)
        plan_take_all_rows(&plan->partitions[i]);
    scope_assume_absence(scope);
    scope->counts->inserted += scope->rows->row_count;
}

lochan_status scope_plan(struct scope scope, lochan_error *err) {
    uint64_t budget = budget_of_scope(&scope);
    size_t count = scope_shard_count(scope.rows, budget);
    bool are_new = false;
    if (!may_meet_stored_keys(&scope) && !scope.request->take &&
        scope.plan->shape->operation != OPERATION_DELETE)
        TRY(rows_are_distinct(scope.table->context->pool, scope.plan->staged, scope.rows, budget,
                              &are_new, err));
    if (are_new) {
        take_all_as_new(&scope);
        return scope_is_global(&scope)
                   ? context_progress(scope.table->context, "locating", 1, 1, err)
                   : LOCHAN_OK;
    }
    for (struct key_shard shard = {0, count}; shard.index < count; shard.index++) {
        TRY(plan_shard(scope, shard, err));
        if (scope_is_global(&scope))
            TRY(context_progress(scope.table->context, "locating", shard.index + 1, shard.count,
                                 err));
    }
    if (count > 1) mem_give_back();
    return LOCHAN_OK;
}
