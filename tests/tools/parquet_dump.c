/* Prints what the Parquet reader makes of a file, a JSON object a line, with each column's buffers
 * as they are. tests/e2e/parquet_dump.py turns them into Arrow arrays.
 *
 *   parquet_dump FILE rows          every batch
 *   parquet_dump FILE ranges        the batches of the ranges on standard input: BEGIN END ...
 *   parquet_dump FILE take          the rows at the positions on standard input
 *   parquet_dump FILE groups|pages  each column's zones
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/base64.h"
#include "format/parquet/reader.h"

static void print_buffer(const char *name, const struct buffer *buffer) {
    struct buffer text = {0};
    base64_encode(buffer_bytes(buffer), &text);
    printf("\"%s\":\"%s\",", name, buffer_text(&text));
    buffer_release(&text);
}

static void print_columns(const struct column *columns, size_t count) {
    static const char *const types[] = {"null",   "bool",    "int32", "int64",     "float",
                                        "double", "decimal", "date",  "timestamp", "string",
                                        "binary", "struct",  "list",  "map"};
    static const char *const units[] = {
        [UNIT_MILLIS] = "ms", [UNIT_MICROS] = "us", [UNIT_NANOS] = "ns"};
    printf("\"columns\":[");
    for (size_t i = 0; i < count; i++) {
        const struct column *column = &columns[i];
        const struct field *field = column->field;
        struct buffer name = {0};
        buffer_append_text(&name, field->name);
        printf("%s{\"type\":\"%s\",\"nullable\":%d,\"precision\":%d,\"scale\":%d,\"unit\":\"%s\","
               "\"local\":%d,\"length\":%zu,\"null_count\":%zu,",
               i ? "," : "", types[field->type], field->nullable, field->precision, field->scale,
               units[field->unit], field->local, column->length, column->null_count);
        print_buffer("name", &name);
        print_buffer("validity", &column->validity);
        print_buffer("offsets", &column->offsets);
        print_buffer("values", &column->values);
        print_columns(column->children, field->child_count);
        printf("}");
        buffer_release(&name);
    }
    printf("]");
}

static void print_batch(const struct batch *batch) {
    printf("{\"first_row\":%" PRIu64 ",", batch->origin.first_row);
    print_columns(batch->columns, batch->schema->child_count);
    printf("}\n");
}

/* The last batch has no rows, so even an empty file shows its schema. Moves `reader`. */
static lochan_status print_rows(struct parquet_reader *reader,
                                const struct parquet_selection *selection, lochan_error *err) {
    struct row_cursor cursor = {0};
    struct batch batch;
    TRY(parquet_source(reader, selection, &cursor.source, err));
    lochan_status status = batch_init(&batch, cursor.source->schema, err);
    while (status == LOCHAN_OK && (status = row_cursor_next(&cursor, &batch, err)) == LOCHAN_OK) {
        print_batch(&batch);
        if (batch.row_count == 0) break;
    }
    batch_release(&batch);
    row_part_close(cursor.part);
    row_source_close(cursor.source);
    return status;
}

static lochan_status print_taken(struct parquet_reader *reader, const struct buffer *positions,
                                 lochan_error *err) {
    struct batch batch;
    lochan_status status = batch_init(&batch, parquet_schema(reader), err);
    for (size_t i = 0; status == LOCHAN_OK && i < batch.schema->child_count; i++)
        status = parquet_take(reader, i, BUFFER_ITEMS(positions, uint64_t),
                              BUFFER_COUNT(positions, uint64_t), &batch.columns[i], err);
    if (status == LOCHAN_OK) print_batch(&batch);
    batch_release(&batch);
    return status;
}

static lochan_status print_zones(struct parquet_reader *reader, bool by_page, lochan_error *err) {
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; status == LOCHAN_OK && i < parquet_schema(reader)->child_count; i++) {
        struct zone_map map = {0};
        status = parquet_zones(reader, i, by_page, &map, err);
        if (status == LOCHAN_OK) {
            printf("{");
            print_buffer("zones", &map.zones);
            print_columns((struct column[]){map.least, map.greatest}, 2);
            printf("}\n");
        }
        zone_map_release(&map);
    }
    return status;
}

static lochan_status dump(const char *path, const char *mode, const struct buffer *numbers,
                          lochan_error *err) {
    struct storage_reader *file;
    struct parquet_reader *reader;
    TRY(storage_open_local_reader(path, &file, err));
    TRY(parquet_open(file, &reader, err));
    struct parquet_selection ranges = {
        .rows = BUFFER_ITEMS(numbers, struct row_range),
        .range_count = BUFFER_COUNT(numbers, struct row_range),
    };
    if (strcmp(mode, "rows") == 0) return print_rows(reader, NULL, err);
    if (strcmp(mode, "ranges") == 0) return print_rows(reader, &ranges, err);
    lochan_status status = strcmp(mode, "take") == 0
                               ? print_taken(reader, numbers, err)
                               : print_zones(reader, strcmp(mode, "pages") == 0, err);
    parquet_close(reader);
    return status;
}

int main(int argc, char **argv) {
    struct buffer numbers = {0};
    if (argc != 3 || !buffer_reserve(&numbers, 0)) return 2;
    for (char word[24]; scanf("%23s", word) == 1;)
        buffer_append(&numbers, &(uint64_t){strtoull(word, NULL, 10)}, sizeof(uint64_t));
    lochan_error err;
    lochan_status status = dump(argv[1], argv[2], &numbers, &err);
    if (status != LOCHAN_OK) fprintf(stderr, "%s\n", err.message);
    buffer_release(&numbers);
    return status == LOCHAN_OK ? 0 : 3;
}
