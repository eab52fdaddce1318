#include "write/scope.h"

#include "base/memory.h"
#include "table/budget.h"

enum {
    /* What a key takes in the key set, the winners and the index, beyond its staged size. */
    KEY_OVERHEAD_BYTES = 112,
    MOST_SHARD_BYTES = 1 << 30,
    LEAST_SHARD_BYTES = 1 << 12,
};

static lochan_status plan_shard(struct scope scope, struct key_shard shard, lochan_error *err) {
    lochan_status status;
    TRY_OR_DONE(precombine(scope.plan->staged, scope.rows, shard, scope_refuses_duplicates(&scope),
                           &scope.winners, err));
    if ((scope.table->exists || scope.table->settings.is_non_blocking) &&
        key_set_count(&scope.winners.keys))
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

static size_t shard_count(const struct scope *scope) {
    size_t at_once = scope_is_global(scope)
                         ? 1
                         : MIN(budget_lanes(scope->table), scope->plan->staged->partition_count);
    return scope_shard_count(scope->rows, budget_bytes(scope->table, SHARE_PLANNED_KEYS) / at_once);
}

lochan_status scope_plan(struct scope scope, lochan_error *err) {
    size_t count = shard_count(&scope);
    for (struct key_shard shard = {0, count}; shard.index < count; shard.index++) {
        TRY(plan_shard(scope, shard, err));
        if (scope_is_global(&scope))
            TRY(context_progress(scope.table->context, "locating", shard.index + 1, shard.count,
                                 err));
    }
    if (count > 1) mem_give_back();
    return LOCHAN_OK;
}
