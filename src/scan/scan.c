/* A snapshot as a source of rows. Each file is a part, opened when it is first read. Under a limit
 * all files make one part, since which rows come first cannot be settled in parallel. */
#include "scan/scan.h"

#include "base/memory.h"
#include "scan/file_scan.h"

struct scan_source {
    struct row_source source;
    struct arena arena;
    struct scan_plan plan;
    size_t next_file;
};

struct scan_part {
    struct row_part part;
    const struct scan_plan *plan;
    size_t file, end_file; /* the one being read, and the first beyond the part */
    uint64_t rows_left;
    struct file_scan scan; /* zeroed between files */
};

static void copy_matches(struct file_scan *scan, size_t count, struct batch *out) {
    const struct scan_plan *plan = scan->plan;
    for (size_t i = 0; i < plan->output.child_count; i++) {
        struct column *from = &scan->rows.columns[plan->output_columns[i]];
        if (count == scan->rows.row_count)
            column_swap(&out->columns[i], from);
        else if (plan->condition)
            column_append_rows(&out->columns[i], from, BUFFER_ITEMS(&scan->matches, uint32_t),
                               count);
        else
            column_append_range(&out->columns[i], from, 0, count);
    }
    out->row_count = count;
}

static lochan_status part_next(struct row_part *base, struct batch *out, lochan_error *err) {
    struct scan_part *part = (struct scan_part *)base;
    batch_clear(out);
    for (; part->rows_left && part->file < part->end_file; part->file++) {
        const struct file_slice *file = &part->plan->files.files[part->file];
        if (!part->scan.plan)
            TRY(file_scan_open(&part->scan, part->plan, file, part->rows_left, err));
        size_t count;
        TRY(file_scan_next(&part->scan, &count, err));
        if (count) {
            copy_matches(&part->scan, (size_t)MIN(count, part->rows_left), out);
            part->rows_left -= out->row_count;
            out->origin.source = file->path;
            out->origin.first_row = part->scan.rows.origin.first_row;
            break;
        }
        file_scan_close(&part->scan);
    }
    return batch_status(out, err);
}

static void part_close(struct row_part *base) {
    file_scan_close(&((struct scan_part *)base)->scan);
    mem_free(base);
}

static lochan_status source_claim(struct row_source *base, struct row_part **out,
                                  lochan_error *err) {
    struct scan_source *source = (struct scan_source *)base;
    const struct scan_plan *plan = &source->plan;
    *out = NULL;
    if (source->next_file == plan->files.count) return LOCHAN_OK;
    struct scan_part *part = mem_alloc(sizeof *part);
    if (!part) return error_no_memory(err);
    uint64_t limit = plan->table->settings.limit;
    *part = (struct scan_part){
        .part = {.next = part_next, .close = part_close},
        .plan = plan,
        .file = source->next_file,
        .end_file = limit == UINT64_MAX ? source->next_file + 1 : plan->files.count,
        .rows_left = limit,
    };
    source->next_file = part->end_file;
    *out = &part->part;
    return LOCHAN_OK;
}

static void source_close(struct row_source *base) {
    arena_release(&((struct scan_source *)base)->arena);
    mem_free(base);
}

lochan_status scan_open(const struct table *table, struct scan_counts *counts,
                        struct row_source **out, lochan_error *err) {
    *out = NULL;
    struct scan_source *source = mem_calloc(1, sizeof *source);
    if (!source) return error_no_memory(err);
    source->source = (struct row_source){.schema = &source->plan.output,
                                         .name = storage_location(table->storage),
                                         .claim = source_claim,
                                         .close = source_close};
    const struct settings *settings = &table->settings;
    struct scan_request request = {
        .condition = settings->where, .columns = settings->columns, .meta = settings->meta};
    lochan_status status =
        scan_plan_make(table, request, counts, &source->arena, &source->plan, err);
    if (status == LOCHAN_OK)
        *out = &source->source;
    else
        source_close(&source->source);
    return status;
}
