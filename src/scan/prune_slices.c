#include "scan/prune_slices.h"

#include "scan/prune_keys.h"
#include "scan/prune_stats.h"

static const struct {
    const char *name;
    slice_pruner *run;
} steps[PRUNING_STEP_COUNT] = {
    [PRUNING_BUCKET] = {"bucket", prune_by_bucket},

    [PRUNING_RECORD_INDEX] = {"record_index", prune_by_record_index},
    [PRUNING_SECONDARY_INDEX] = {"secondary_index", prune_by_secondary_indexes},

    [PRUNING_COLUMN_STATS] = {"column_stats", prune_by_column_stats},
};

const char *pruning_step_name(enum pruning_step step) { return steps[step].name; }

static lochan_status run_step(struct slice_pruning *pruning, slice_pruner *run, lochan_error *err) {
    struct slice_list *slices = &pruning->slices;
    pruning->is_ruled_out = arena_alloc(pruning->scratch, slices->count, sizeof(bool));
    if (!pruning->is_ruled_out) return error_no_memory(err);
    TRY(run(pruning, err));
    size_t kept = 0;
    for (size_t i = 0; i < slices->count; i++)
        if (!pruning->is_ruled_out[i]) slices->files[kept++] = slices->files[i];
    slices->count = kept;
    return LOCHAN_OK;
}

lochan_status prune_slices(struct slice_pruning *pruning, struct scan_counts *counts,
                           lochan_error *err) {
    for (size_t i = 0; i < PRUNING_STEP_COUNT && pruning->slices.count; i++) {
        size_t before = pruning->slices.count;
        struct arena scratch = {0};
        pruning->scratch = &scratch;
        lochan_status status = run_step(pruning, steps[i].run, err);
        pruning->scratch = NULL;
        arena_release(&scratch);
        TRY(status);
        counts->files_ruled_out[i] += before - pruning->slices.count;
    }
    return LOCHAN_OK;
}

static bool pins_in_children(const struct test *test, const struct field *field,
                             struct buffer *values) {
    size_t before = values->size;
    bool all = test->kind == TEST_ALL;
    for (size_t i = 0; i < test->count; i++) {
        if (test_pins_values(&test->children[i], field, values) != all) continue;
        if (!all) values->size = before;
        return all;
    }
    return !all;
}

bool test_pins_values(const struct test *test, const struct field *field, struct buffer *values) {
    if (test->kind == TEST_CONSTANT) return test->negated;
    if (test->kind == TEST_ALL || test->kind == TEST_ANY)
        return pins_in_children(test, field, values);
    bool is_one = test->kind == TEST_VALUE && test->orders == ORDER_EQUAL;
    if (test->subject.field != field || !(is_one || (test->kind == TEST_SET && !test->negated)))
        return false;
    buffer_append(values, test->values, (is_one ? 1 : test->count) * sizeof *test->values);
    return true;
}
