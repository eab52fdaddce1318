/* The positions and keys of the rows that meet a condition, for deleting them. */
#include "scan/file_scan.h"

struct search {
    const struct row_finder *finder;
    struct scan_plan plan;
    struct selection with_key;
    _Atomic uint64_t slices_done;
};

static lochan_status pass_on_matches(const struct search *search, size_t slice,
                                     struct file_scan *scan, lochan_error *err) {
    for (;;) {
        struct found_rows found = {.slice = slice};
        TRY(file_scan_next(scan, &found.count, err));
        if (found.count == 0) return LOCHAN_OK;
        found.rows = BUFFER_ITEMS(&scan->matches, uint32_t);
        found.first_position = scan->rows.origin.first_row;
        if (search->finder->wants_keys) found.keys = file_scan_column(scan, 0);
        TRY(search->finder->take(search->finder->argument, &found, err));
    }
}

static lochan_status search_slice(void *argument, size_t index, lochan_error *err) {
    struct search *search = argument;
    const struct scan_plan *plan = &search->plan;
    struct file_scan_request request = {
        .selection = search->finder->wants_keys ? &search->with_key : &plan->rows,
        .state = &plan->state,
        .slice = index,
    };
    struct file_scan scan;
    lochan_status status = file_scan_open(&scan, plan, request, err);
    if (status == LOCHAN_OK) status = pass_on_matches(search, index, &scan, err);
    file_scan_close(&scan);
    TRY(status);
    TRY(search->finder->end_slice(search->finder->argument, index, err));
    return context_progress(plan->table->context, "finding rows", ++search->slices_done,
                            plan->state.slices.count, err);
}

static lochan_status search_slices(struct search *search, struct arena *arena, lochan_error *err) {
    static const size_t key = META_RECORD_KEY;
    const struct scan_plan *plan = &search->plan;
    TRY(selection_make(plan->whole, plan->rows.condition, &key, 1, arena, &search->with_key, err));
    TRY(search->finder->begin(search->finder->argument, plan->state.slices, err));
    return pool_run(plan->table->context->pool, plan->state.slices.count, search_slice, search,
                    err);
}

lochan_status scan_find_rows(const struct table *table, const char *condition,
                             struct scan_counts *counts, struct arena *arena,
                             const struct row_finder *finder, lochan_error *err) {
    if (!condition) return error_set(err, LOCHAN_USAGE, "a condition is needed");
    struct search search = {.finder = finder};
    struct scan_request request = {.condition = condition, .no_columns = true};
    lochan_status status = scan_plan_make(table, &request, counts, arena, &search.plan, err);
    if (status == LOCHAN_OK) status = search_slices(&search, arena, err);
    scan_plan_release(&search.plan);
    return status;
}
