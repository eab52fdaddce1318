/* The public functions that read rows. */
#include "api/rows.h"

#include "api/input.h"
#include "api/report.h"
#include "api/task.h"
#include "base/memory.h"
#include "column/arrow.h"
#include "column/read_ahead.h"
#include "format/output/output.h"
#include "scan/scan.h"
#include "split/scan.h"
#include "table/budget.h"

/* A source that also owns everything that its inner source borrows. */
struct lochan_rows {
    struct row_source base;
    struct row_source *inner;
    struct call call;
    struct scan_counts counts;
    const char *resume_point;
    bool used;
};

void lochan_rows_free(lochan_rows *rows) {
    if (!rows) return;
    row_source_close(rows->inner);
    call_end(&rows->call);
    mem_free(rows);
}

static lochan_status claim_part(struct row_source *base, struct row_part **out, lochan_error *err) {
    struct row_source *inner = ((lochan_rows *)base)->inner;
    return inner->claim(inner, out, err);
}

static void close_rows(struct row_source *base) { lochan_rows_free((lochan_rows *)base); }

/* Gives the rows to the caller, or frees them if `status` is a failure. */
static lochan_status hand_over(lochan_rows *rows, lochan_status status, lochan_rows **out) {
    if (status != LOCHAN_OK) {
        lochan_rows_free(rows);
        return status;
    }
    rows->base = *rows->inner;
    rows->base.claim = claim_part;
    rows->base.close = close_rows;
    *out = rows;
    return LOCHAN_OK;
}

static lochan_status open_scan(lochan_table *table, const struct key_list *keys,
                               const lochan_options *options, lochan_rows **out,
                               lochan_error *err) {
    lochan_rows *rows = mem_calloc(1, sizeof *rows);
    if (!rows) return error_no_memory(err);
    lochan_status status = call_start(&rows->call, table, options, OPERATION_READ, err);
    if (status == LOCHAN_OK)
        status = scan_open(rows->call.table, keys, &rows->counts, &rows->inner, &rows->resume_point,
                           err);
    return hand_over(rows, status, out);
}

lochan_status lochan_scan(lochan_table *table, const lochan_options *options, lochan_rows **out,
                          lochan_error *err) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(table);
    return open_scan(table, NULL, options, out, err);
}

lochan_status lochan_get(lochan_table *table, const char *const *keys, size_t key_count,
                         const lochan_options *options, lochan_rows **out, lochan_error *err) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(table);
    if (key_count) REQUIRE(keys);
    for (size_t i = 0; i < key_count; i++) REQUIRE(keys[i]);
    struct bytes *texts = mem_calloc(key_count, sizeof *texts);
    if (!texts) return error_no_memory(err);
    for (size_t i = 0; i < key_count; i++) texts[i] = bytes_of(keys[i]);
    lochan_status status =
        open_scan(table, &(struct key_list){texts, key_count}, options, out, err);
    mem_free(texts);
    return status;
}

lochan_status lochan_task_scan(lochan_bytes task, const lochan_options *options, lochan_rows **out,
                               lochan_error *err) {
    REQUIRE(out);
    *out = NULL;
    lochan_rows *rows = mem_calloc(1, sizeof *rows);
    if (!rows) return error_no_memory(err);
    struct worker worker = {0};
    lochan_status status = call_start_task(&rows->call, task, options, &worker, err);
    if (status == LOCHAN_OK)
        status = split_scan_open(&worker, &rows->counts, &rows->inner, &rows->resume_point, err);
    return hand_over(rows, status, out);
}

const char *lochan_rows_resume_point(const lochan_rows *rows) {
    return rows ? rows->resume_point : NULL;
}

static lochan_status open_input(lochan_rows *rows, lochan_input *input, lochan_error *err) {
    TRY(call_refuse_scan_options(&rows->call, err));
    struct source_list list;
    lochan_status status = source_list_open(&rows->call, input, &list, err);
    if (status == LOCHAN_OK) status = source_chain(list.sources, list.count, &rows->inner, err);
    rows->counts.files_considered = rows->counts.files_read = list.count;
    source_list_close(&list);
    return status;
}

lochan_status lochan_read(lochan_input *input, const lochan_options *options, lochan_rows **out,
                          lochan_error *err) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(input);
    lochan_rows *rows = mem_calloc(1, sizeof *rows);
    if (!rows) return error_no_memory(err);
    lochan_status status = call_start_without_table(&rows->call, options, err);
    if (status == LOCHAN_OK) status = open_input(rows, input, err);
    return hand_over(rows, status, out);
}

lochan_status rows_open(rows_opener *open, void *argument, lochan_rows **out, lochan_error *err) {
    lochan_rows *rows = mem_calloc(1, sizeof *rows);
    if (!rows) return error_no_memory(err);
    return hand_over(rows, open(argument, &rows->call, &rows->counts, &rows->inner, err), out);
}

static lochan_status use_up(lochan_rows *rows, lochan_error *err) {
    if (rows->used) return error_set(err, LOCHAN_USAGE, "the rows have been read already");
    rows->used = true;
    return LOCHAN_OK;
}

lochan_status lochan_rows_to_arrow(lochan_rows *rows, struct ArrowArrayStream *out,
                                   lochan_error *err) {
    if (out)
        *out = (struct ArrowArrayStream){0};
    else
        lochan_rows_free(rows);
    REQUIRE(out);
    REQUIRE(rows);
    lochan_status status = use_up(rows, err);
    if (status != LOCHAN_OK) {
        lochan_rows_free(rows);
        return status;
    }
    /* Only a scan is read ahead: an input may be the caller's own stream, which must not be called
     * behind the caller's back. */
    struct row_source *source = &rows->base;
    if (rows->call.table)
        TRY(source_read_ahead(source, rows->call.context.pool,
                              (size_t)budget_bytes(rows->call.table, SHARE_READ_AHEAD), &source,
                              err));
    return arrow_export(source, out, err);
}

static json_t *report_ruled_out(const struct scan_counts *counts) {
    json_t *files = json_object();
    for (enum pruning_step step = 0; step < PRUNING_STEP_COUNT; step++)
        files = report_join(files, json_pack("{so}", pruning_step_name(step),
                                             report_count(counts->files_ruled_out[step])));
    // clang-format off
    return json_pack("{s{so so} so}",
                     "partitions",
                     "name", report_count(counts->partitions_by_name),
                     "partition_stats", report_count(counts->partitions_by_stats),
                     "files", files);
    // clang-format on
}

lochan_status lochan_rows_write(lochan_rows *rows, const char *format, int descriptor,
                                lochan_report **report, lochan_error *err) {
    if (report) *report = NULL;
    REQUIRE(rows);
    REQUIRE(format);
    if (descriptor < 0) return error_set(err, LOCHAN_USAGE, "the descriptor is negative");
    TRY(use_up(rows, err));
    uint64_t row_count = 0;
    TRY(output_write(&rows->call.context, rows->inner, format, descriptor, &row_count, err));
    // clang-format off
    json_t *counts = json_pack("{so so so so so}",
                               "rows", report_count(row_count),
                               "rows_read", report_count(MAX(rows->counts.rows_read, row_count)),
                               "files_considered", report_count(rows->counts.files_considered),
                               "files_read", report_count(rows->counts.files_read),
                               "ruled_out", report_ruled_out(&rows->counts));
    // clang-format on
    if (rows->resume_point)
        counts = report_join(counts, json_pack("{ss}", "resume_point", rows->resume_point));
    return report_finish(counts, report, err);
}
