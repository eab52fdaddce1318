/* Logs are merged in the order of their requested times. So a write that began first and commits
 * last is merged too early, which shows only where a key's two records tie. */
#include "slice/log_order.h"

#include "slice/reduction.h"

struct comparison {
    struct merge ours;
    const struct log_file *rivals, *clash;
    size_t rival_count;
};

static bool is_erasure(const struct outcome *outcome) {
    return outcome->kind == LOG_DELETE && outcome->ordering == NO_ORDERING;
}

static bool records_clash(const struct ordering *ordering, struct outcome ours,
                          struct outcome theirs, bool is_overtaken) {
    if (theirs.kind == LOG_NOTHING || (is_erasure(&ours) && is_erasure(&theirs))) return false;
    /* Hudi cannot weigh a record against an unconditional delete, so that needs a base file. */
    if (ordering->field_count && is_erasure(&theirs)) return true;
    return is_overtaken && ordering_newer_wins(ordering, ours.ordering, theirs.ordering) &&
           ordering_newer_wins(ordering, theirs.ordering, ours.ordering);
}

static lochan_status compare_with(struct comparison *all, const struct reduction *ours,
                                  const struct log_file *rival, lochan_error *err) {
    struct slice_source source = all->ours.source;
    struct file_slice slice = *source.slice;
    bool is_overtaken = strcmp(rival->instant, slice.logs->instant) > 0;
    slice.logs = rival;
    source.slice = &slice;
    struct merge merge = {0};
    struct reduction theirs = {0};
    lochan_status status;
    TRY_OR_DONE(merge_open(&merge, &source, err));
    TRY_OR_DONE(reduce_keys(&theirs, &merge, ours->keys, err));
    struct batch *values = &theirs.ordering.values;
    uint32_t first = (uint32_t)values->row_count;
    batch_append_range(values, &ours->ordering.values, 0, ours->ordering.values.row_count);
    TRY_OR_DONE(batch_status(values, err));
    for (uint32_t key = 0; key < key_set_count(ours->keys) && !all->clash; key++) {
        struct outcome own = *outcome_of(ours, key);
        if (own.ordering != NO_ORDERING) own.ordering += first;
        if (records_clash(&theirs.ordering, own, *outcome_of(&theirs, key), is_overtaken))
            all->clash = rival;
    }
done:
    reduction_release(&theirs);
    merge_close(&merge);
    return status;
}

static lochan_status compare_shard(struct comparison *all, struct hash_shard shard,
                                   lochan_error *err) {
    struct reduction ours;
    lochan_status status = reduce_shard(&ours, &all->ours, shard, err);
    bool overflowed = ours.overflowed;
    for (size_t i = 0; status == LOCHAN_OK && !overflowed && !all->clash && i < all->rival_count;
         i++)
        status = compare_with(all, &ours, &all->rivals[i], err);
    reduction_release(&ours);
    for (uint32_t half = 0; status == LOCHAN_OK && overflowed && !all->clash && half < 2; half++)
        status = compare_shard(
            all, (struct hash_shard){shard.index + half * shard.count, 2 * shard.count}, err);
    return status;
}

lochan_status log_order_find_clash(const struct slice_source *source, const struct log_file *rivals,
                                   size_t rival_count, const struct log_file **out,
                                   lochan_error *err) {
    struct comparison all = {.rivals = rivals, .rival_count = rival_count};
    lochan_status status = merge_open(&all.ours, source, err);
    if (status == LOCHAN_OK) status = compare_shard(&all, (struct hash_shard){0, 1}, err);
    merge_close(&all.ours);
    *out = all.clash;
    return status;
}
