/* Rows for people and for other programs. */
#ifndef LOCHAN_FORMAT_OUTPUT_OUTPUT_H
#define LOCHAN_FORMAT_OUTPUT_OUTPUT_H

#include "base/context.h"
#include "column/source.h"
#include "storage/storage.h"

/* One source on its way to one descriptor. */
struct output {
    struct context *context;
    struct row_source *source;
    struct storage_writer *file;
    bool is_terminal;
    uint64_t row_count; /* written so far */
};

/* Writes all rows of `source`, in order, as "table", "csv", "jsonl" or "parquet". An unknown format
 * is refused before any row is read. The source and the descriptor stay open. */
lochan_status output_write(struct context *context, struct row_source *source, const char *format,
                           int descriptor, uint64_t *row_count, lochan_error *err);

/* ---- For the formats ---- */

lochan_status output_csv(struct output *output, lochan_error *err);
lochan_status output_jsonl(struct output *output, lochan_error *err);
lochan_status output_table(struct output *output, lochan_error *err);
lochan_status output_parquet(struct output *output, lochan_error *err);

/* Counts rows that were written, and reports the progress. */
lochan_status output_count_rows(struct output *output, size_t count, lochan_error *err);

/* Appends the text of a batch to `out`, setting `out->failed` if memory runs out. It is called from
 * several threads at once, each with its own `scratch`. */
typedef void (*output_formatter)(const void *format, const struct batch *rows,
                                 struct buffer *scratch, struct buffer *out);

/* Reads and formats parts on all threads, and writes them in order. */
lochan_status output_in_order(struct output *output, output_formatter formatter, const void *format,
                              lochan_error *err);

/* Spells out the control characters and malformed bytes from offset `begin` on: as \u00NN if
 * `as_json`, else as \n, \t or \xNN. */
void output_escape_controls(struct buffer *text, size_t begin, bool as_json,
                            struct buffer *scratch);

#endif
