/* The positions of the rows that meet a condition, for deleting them. */
#include "scan/file_scan.h"

struct search {
    struct scan_plan plan;
    struct buffer *positions; /* uint64_t; one array for each file */
    _Atomic uint64_t files_done;
};

static lochan_status collect_positions(struct file_scan *scan, struct buffer *positions,
                                       lochan_error *err) {
    for (;;) {
        size_t count;
        TRY(file_scan_next(scan, &count, err));
        if (count == 0) return LOCHAN_OK;
        uint64_t *to = buffer_extend(positions, count * sizeof *to);
        if (!to) return error_no_memory(err);
        for (size_t i = 0; i < count; i++)
            to[i] = scan->rows.origin.first_row + BUFFER_ITEMS(&scan->matches, uint32_t)[i];
    }
}

static lochan_status search_file(void *argument, size_t index, lochan_error *err) {
    struct search *search = argument;
    const struct scan_plan *plan = &search->plan;
    struct file_scan scan;
    lochan_status status = file_scan_open(&scan, plan, &plan->files.files[index], UINT64_MAX, err);
    if (status == LOCHAN_OK) status = collect_positions(&scan, &search->positions[index], err);
    file_scan_close(&scan);
    TRY(status);
    return context_progress(plan->table->context, "finding rows", ++search->files_done,
                            plan->files.count, err);
}

static lochan_status keep_matches(const struct file_slice *file, const struct buffer *positions,
                                  struct arena *arena, struct file_matches *out,
                                  lochan_error *err) {
    *out = (struct file_matches){.file = *file, .count = BUFFER_COUNT(positions, uint64_t)};
    out->positions = arena_copy(arena, positions->data, out->count, sizeof *out->positions);
    return out->positions ? LOCHAN_OK : error_no_memory(err);
}

lochan_status scan_find_rows(const struct table *table, const char *condition,
                             struct scan_counts *counts, struct arena *arena,
                             struct file_matches **out, size_t *file_count, lochan_error *err) {
    *file_count = 0;
    if (!condition) return error_set(err, LOCHAN_USAGE, "a condition is needed");
    struct search search = {0};
    struct scan_request request = {.condition = condition, .positions_only = true};
    TRY(scan_plan_make(table, request, counts, arena, &search.plan, err));
    const struct slice_list *files = &search.plan.files;
    search.positions = arena_alloc(arena, files->count, sizeof *search.positions);
    *out = arena_alloc(arena, files->count, sizeof **out);
    if (!search.positions || !*out) return error_no_memory(err);
    lochan_status status = pool_run(table->context->pool, files->count, search_file, &search, err);
    for (size_t i = 0; i < files->count; i++) {
        if (status == LOCHAN_OK && search.positions[i].size)
            status = keep_matches(&files->files[i], &search.positions[i], arena,
                                  &(*out)[(*file_count)++], err);
        buffer_release(&search.positions[i]);
    }
    return status;
}
