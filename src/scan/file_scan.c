#include "scan/file_scan.h"

#include "scan/cleans.h"
#include "scan/past.h"
#include "scan/prune.h"
#include "scan/prune_keys.h"
#include "table/budget.h"

uint64_t scan_memory_share(const struct table *table) {
    return budget_of_thread(table, SHARE_SCANNED_LOGS);
}

/* The merge puts back each row that a log changes, and the condition is tested after it. So
 * ruling out a row's newer version never uncovers an older one. */
static lochan_status choose_rows(void *argument, struct parquet_reader *base, const size_t *sources,
                                 struct buffer *ranges, lochan_error *err) {
    const struct file_scan *scan = argument;
    const struct condition *condition = scan->selection->condition;
    if (condition && scan->plan->pinned.slots)
        return prune_rows_by_keys(scan->plan->table, scan->slice, &scan->plan->pinned, ranges, err);
    if (condition) return prune_rows(base, condition, sources, ranges, err);
    struct row_range first = {0, MIN(parquet_footer(base)->row_count, scan->wanted_rows)};
    buffer_clear(ranges);
    if (first.end) buffer_append(ranges, &first, sizeof first);
    return buffer_status(ranges, err);
}

static bool is_gone(const struct file_scan *scan, const char *path) {
    struct storage_entry entry;
    return storage_stat(scan->plan->table->storage, path, &entry, NULL) == LOCHAN_NOT_FOUND;
}

static lochan_status explain_loss(const struct file_scan *scan, lochan_status status,
                                  lochan_error *err) {
    if (status != LOCHAN_NOT_FOUND && status != LOCHAN_IO) return status;
    const struct file_slice *slice = scan->slice;
    for (size_t i = 0; i <= slice->log_count; i++) {
        const char *path = i < slice->log_count ? slice->logs[i].path : slice->path;
        if (path && is_gone(scan, path)) return cleans_took(path, err);
    }
    return status;
}

lochan_status file_scan_open(struct file_scan *scan, const struct scan_plan *plan,
                             struct file_scan_request request, lochan_error *err) {
    const struct file_slice *slice = &request.state->slices.files[request.slice];
    const struct selection *selection = request.selection;
    /* Logs may delete the first rows. */
    *scan = (struct file_scan){.plan = plan,
                               .selection = selection,
                               .slice = slice,
                               .wanted_rows = slice->log_count ? 0 : request.wanted_rows,
                               .is_counted = request.is_counted};
    struct slice_source source = {
        .table = plan->table,
        .slice = slice,
        .schema = plan->whole,
        .until = view_time_bound(request.state->time),
        .memory_bytes = scan_memory_share(plan->table),
    };
    struct slice_projection projection = {
        .columns = selection->read_columns,
        .column_count = selection->read.child_count,
        .choose_rows = selection->condition || scan->wanted_rows ? choose_rows : NULL,
        .argument = scan,
    };
    TRY(batch_init(&scan->rows, &selection->read, err));
    return explain_loss(scan, slice_reader_open(&source, &projection, &scan->reader, err), err);
}

lochan_status file_scan_next(struct file_scan *scan, size_t *count, lochan_error *err) {
    const struct condition *condition = scan->selection->condition;
    for (*count = 0; *count == 0;) {
        TRY(explain_loss(scan, slice_reader_next(scan->reader, &scan->rows, err), err));
        if (scan->rows.row_count == 0) break;
        scan->plan->counts->files_read += !scan->is_counted;
        scan->plan->counts->rows_read += scan->rows.row_count;
        scan->is_counted = true;
        if (condition) TRY(condition_select(condition, &scan->rows, &scan->matches, err));
        *count = condition ? BUFFER_COUNT(&scan->matches, uint32_t) : scan->rows.row_count;
    }
    return LOCHAN_OK;
}

void file_scan_take(struct file_scan *scan, const uint32_t *rows, size_t count, bool as_deleted,
                    struct batch *out) {
    for (size_t i = 0; i < out->schema->child_count; i++) {
        struct column *to = &out->columns[i];
        if (scan->selection->places[i] == FIELD_ABSENT) {
            buffer_fill(&to->values, as_deleted, count);
            column_add_rows(to, count, true);
        } else if (count == scan->rows.row_count) {
            column_swap(to, file_scan_column(scan, i));
        } else if (rows) {
            column_append_rows(to, file_scan_column(scan, i), rows, count);
        } else {
            column_append_range(to, file_scan_column(scan, i), 0, count);
        }
    }
    out->row_count = count;
    out->origin.source = scan->slice->path ? scan->slice->path : scan->slice->logs->path;
    out->origin.first_row = scan->rows.origin.first_row;
}

void file_scan_close(struct file_scan *scan) {
    slice_reader_close(scan->reader);
    batch_release(&scan->rows);
    buffer_release(&scan->matches);
    *scan = (struct file_scan){0};
}
