/* Drains a scan's Arrow stream, as a program that uses the library would.
 *
 *   scan_arrow TABLE COLUMN [OPTION=VALUE...]
 *
 * Prints the count of rows and a checksum of COLUMN: the sum, modulo 2^64, of its integers, dates,
 * timestamps or unscaled decimals, or of the lengths of its text. Nulls count as 0. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "lochan/lochan.h"

/* Of a decimal, the low half. */
static uint64_t value_at(const char *format, const struct ArrowArray *column, int64_t row) {
    const int32_t *narrow = column->buffers[1];
    const uint64_t *wide = column->buffers[1];
    if (*format == 'u' || *format == 'z') return (uint64_t)(narrow[row + 1] - narrow[row]);
    if (*format == 'i' || format[1] == 'd') return (uint64_t)(int64_t)narrow[row];
    return wide[*format == 'd' ? 2 * row : row];
}

static uint64_t sum_of(const char *format, const struct ArrowArray *column) {
    const uint8_t *validity = column->buffers[0];
    uint64_t sum = 0;
    for (int64_t row = column->offset; row < column->offset + column->length; row++)
        if (!validity || validity[row / 8] >> row % 8 & 1) sum += value_at(format, column, row);
    return sum;
}

/* Returns what went wrong, or NULL. */
static const char *add_up(struct ArrowArrayStream *stream, const struct ArrowSchema *schema,
                          const char *name) {
    int64_t index = 0, rows = 0;
    while (index < schema->n_children && strcmp(schema->children[index]->name, name) != 0) index++;
    if (index == schema->n_children) return "the scan has no such column";
    const char *format = schema->children[index]->format;
    if (!strchr("iltduz", *format)) return "the column's type has no checksum";
    uint64_t checksum = 0;
    for (;;) {
        struct ArrowArray batch;
        if (stream->get_next(stream, &batch) != 0) return stream->get_last_error(stream);
        if (!batch.release) break;
        rows += batch.length;
        checksum += sum_of(format, batch.children[index]);
        batch.release(&batch);
    }
    printf("%" PRId64 " %" PRIu64 "\n", rows, checksum);
    return NULL;
}

static bool open_stream(const char *location, char **settings, struct ArrowArrayStream *out,
                        lochan_error *err) {
    lochan_options *options = NULL;
    lochan_table *table = NULL;
    lochan_rows *rows = NULL;
    lochan_status status = lochan_options_new(&options, err);
    for (; status == LOCHAN_OK && *settings; settings++) {
        char *equals = strchr(*settings, '=');
        if (equals) *equals = '\0';
        status = lochan_options_set(options, *settings, equals ? equals + 1 : "true", err);
    }
    if (status == LOCHAN_OK) status = lochan_table_open(location, &table, err);
    if (status == LOCHAN_OK) status = lochan_scan(table, options, &rows, err);
    if (status == LOCHAN_OK) status = lochan_rows_to_arrow(rows, out, err);
    lochan_table_close(table);
    lochan_options_free(options);
    return status == LOCHAN_OK;
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fputs("usage: scan_arrow TABLE COLUMN [OPTION=VALUE...]\n", stderr);
        return 2;
    }
    lochan_error err;
    struct ArrowArrayStream stream = {0};
    struct ArrowSchema schema = {0};
    const char *failure = !open_stream(argv[1], argv + 3, &stream, &err) ? err.message
                          : stream.get_schema(&stream, &schema) != 0
                              ? stream.get_last_error(&stream)
                              : add_up(&stream, &schema, argv[2]);
    if (failure) fprintf(stderr, "scan_arrow: %s\n", failure);
    if (schema.release) schema.release(&schema);
    if (stream.release) stream.release(&stream);
    return failure != NULL;
}
