#include "scan/file_scan.h"

#include "base/memory.h"
#include "column/cast.h"
#include "column/schema.h"
#include "scan/prune.h"

/* Sets `sources[i]` to the file's column for child i of the plan's `read`, or FIELD_ABSENT. Names
 * are matched against the whole schema, so that a column cannot pass for an unread look-alike. */
static lochan_status find_sources(const struct scan_plan *plan, const struct field *stored,
                                  size_t *sources, lochan_error *err) {
    size_t *all = mem_calloc(plan->whole->child_count, sizeof *all);
    lochan_status status =
        all ? schema_sources(stored, plan->whole, all, err) : error_no_memory(err);
    for (size_t i = 0; status == LOCHAN_OK && i < plan->read.child_count; i++)
        sources[i] = all[plan->read_columns[i]];
    mem_free(all);
    return status;
}

static lochan_status choose_rows(const struct scan_plan *plan, struct parquet_reader *reader,
                                 const size_t *sources, uint64_t wanted_rows, struct buffer *ranges,
                                 lochan_error *err) {
    if (plan->condition) return prune_rows(reader, plan->condition, sources, ranges, err);
    struct row_range first = {0, MIN(parquet_footer(reader)->row_count, wanted_rows)};
    if (first.end) buffer_append(ranges, &first, sizeof first);
    return buffer_status(ranges, err);
}

/* Moves `reader`. */
static lochan_status open_source(struct file_scan *scan, struct parquet_reader *reader,
                                 uint64_t wanted_rows, lochan_error *err) {
    const struct scan_plan *plan = scan->plan;
    struct buffer ranges = {0};
    size_t *sources = mem_calloc(plan->read.child_count, sizeof *sources);
    lochan_status status;
    TRY_OR_DONE(sources ? find_sources(plan, parquet_schema(reader), sources, err)
                        : error_no_memory(err));
    TRY_OR_DONE(choose_rows(plan, reader, sources, wanted_rows, &ranges, err));
    if (ranges.size == 0) goto done;
    struct parquet_selection selection = {.columns = sources,
                                          .rows = BUFFER_ITEMS(&ranges, struct row_range),
                                          .range_count = BUFFER_COUNT(&ranges, struct row_range)};
    for (size_t i = 0; i < plan->read.child_count; i++)
        if (sources[i] != FIELD_ABSENT) sources[selection.column_count++] = sources[i];
    status = parquet_source(reader, &selection, &scan->cursor.source, err);
    reader = NULL;
done:
    parquet_close(reader);
    buffer_release(&ranges);
    mem_free(sources);
    return status;
}

lochan_status file_scan_open(struct file_scan *scan, const struct scan_plan *plan,
                             const struct file_slice *file, uint64_t wanted_rows,
                             lochan_error *err) {
    *scan = (struct file_scan){.plan = plan};
    struct storage_reader *bytes;
    struct parquet_reader *reader;
    TRY(storage_open_reader(plan->table->storage, file->path, &bytes, err));
    TRY(parquet_open(bytes, &reader, err));
    TRY(open_source(scan, reader, wanted_rows, err));
    if (!scan->cursor.source) return LOCHAN_OK;
    plan->counts->files_read++;
    TRY(batch_init(&scan->stored, scan->cursor.source->schema, err));
    return batch_init(&scan->rows, &plan->read, err);
}

lochan_status file_scan_next(struct file_scan *scan, size_t *count, lochan_error *err) {
    const struct scan_plan *plan = scan->plan;
    *count = 0;
    while (scan->cursor.source && *count == 0) {
        TRY(row_cursor_next(&scan->cursor, &scan->stored, err));
        if (scan->stored.row_count == 0) break;
        plan->counts->rows_read += scan->stored.row_count;
        TRY(batch_conform(&scan->stored, &scan->rows, CONFORM_STORED, err));
        if (plan->condition)
            TRY(condition_select(plan->condition, &scan->rows, &scan->matches, err));
        *count = plan->condition ? BUFFER_COUNT(&scan->matches, uint32_t) : scan->rows.row_count;
    }
    return LOCHAN_OK;
}

void file_scan_close(struct file_scan *scan) {
    batch_release(&scan->stored);
    batch_release(&scan->rows);
    buffer_release(&scan->matches);
    row_part_close(scan->cursor.part);
    row_source_close(scan->cursor.source);
    *scan = (struct file_scan){0};
}
