/* Upserts files into a table of orders, creating it if need be, and counts its paid orders.
 *
 *     cc upsert.c $(pkg-config --cflags --libs lochan) -o upsert
 *     ./upsert TABLE FILE...
 *
 * The files are CSV, JSON Lines or Parquet, with the columns order_id, dt, status and ts. */
#include <inttypes.h>
#include <stdio.h>

#include <lochan/lochan.h>

static lochan_status upsert_files(lochan_table *table, char **paths, int count, lochan_error *err) {
    lochan_options *layout = NULL;
    lochan_input *input = NULL;
    lochan_report *report = NULL;

    lochan_status status = lochan_options_new(&layout, err);
    if (status == LOCHAN_OK) status = lochan_options_set(layout, "key", "order_id", err);
    if (status == LOCHAN_OK) status = lochan_options_set(layout, "partition", "dt", err);
    if (status == LOCHAN_OK) status = lochan_options_set(layout, "order-by", "ts", err);

    /* Rows that are already in memory go in through lochan_input_add_stream. */
    if (status == LOCHAN_OK) status = lochan_input_new(&input, err);
    for (int i = 0; i < count && status == LOCHAN_OK; i++)
        status = lochan_input_add_file(input, paths[i], err);

    if (status == LOCHAN_OK) status = lochan_upsert(table, input, layout, &report, err);
    if (status == LOCHAN_OK)
        printf("commit %s: %" PRId64 " inserted, %" PRId64 " updated\n",
               lochan_report_text(report, "instant"), lochan_report_count(report, "inserted"),
               lochan_report_count(report, "updated"));

    lochan_report_free(report);
    lochan_input_free(input);
    lochan_options_free(layout);
    return status;
}

/* Takes the stream's batches one by one. Any library that speaks Arrow can take it instead. */
static lochan_status print_row_count(struct ArrowArrayStream *stream, lochan_error *err) {
    int64_t count = 0;
    for (;;) {
        struct ArrowArray batch;
        if (stream->get_next(stream, &batch) != 0) {
            snprintf(err->message, sizeof err->message, "%s", stream->get_last_error(stream));
            return LOCHAN_IO;
        }
        if (!batch.release) break;
        count += batch.length;
        batch.release(&batch);
    }
    printf("paid orders: %" PRId64 "\n", count);
    return LOCHAN_OK;
}

static lochan_status count_paid_orders(lochan_table *table, lochan_error *err) {
    lochan_options *query = NULL;
    lochan_rows *rows = NULL;
    struct ArrowArrayStream stream = {0};

    lochan_status status = lochan_options_new(&query, err);
    if (status == LOCHAN_OK) status = lochan_options_set(query, "where", "status = 'PAID'", err);
    if (status == LOCHAN_OK) status = lochan_scan(table, query, &rows, err);
    if (status == LOCHAN_OK) status = lochan_rows_to_arrow(rows, &stream, err); /* moves rows */
    if (status == LOCHAN_OK) status = print_row_count(&stream, err);

    if (stream.release) stream.release(&stream);
    lochan_options_free(query);
    return status;
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fprintf(stderr, "usage: upsert TABLE FILE...\n");
        return 2;
    }
    lochan_error err;
    lochan_table *table = NULL;
    lochan_status status = lochan_table_open(argv[1], &table, &err);
    if (status == LOCHAN_OK) status = upsert_files(table, argv + 2, argc - 2, &err);
    if (status == LOCHAN_OK) status = count_paid_orders(table, &err);
    lochan_table_close(table);

    if (status != LOCHAN_OK) fprintf(stderr, "upsert: %s\n", err.message);
    return status != LOCHAN_OK;
}
