#include "column/batch.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"

lochan_status batch_init(struct batch *batch, const struct field *schema, lochan_error *err) {
    *batch = (struct batch){.schema = schema};
    batch->columns = mem_calloc(schema->child_count, sizeof *batch->columns);
    if (!batch->columns) return error_no_memory(err);
    for (size_t i = 0; i < schema->child_count; i++)
        TRY(column_init(&batch->columns[i], &schema->children[i], err));
    return LOCHAN_OK;
}

void batch_release(struct batch *batch) {
    for (size_t i = 0; batch->columns && i < batch->schema->child_count; i++)
        column_release(&batch->columns[i]);
    mem_free(batch->columns);
    buffer_release(&batch->origin.lines);
    *batch = (struct batch){0};
}

void batch_clear(struct batch *batch) {
    for (size_t i = 0; i < batch->schema->child_count; i++) column_clear(&batch->columns[i]);
    batch->row_count = 0;
    batch->origin.source = NULL;
    batch->origin.first_row = 0;
    buffer_clear(&batch->origin.lines);
}

lochan_status batch_status(const struct batch *batch, lochan_error *err) {
    for (size_t i = 0; i < batch->schema->child_count; i++)
        TRY(column_status(&batch->columns[i], err));
    return buffer_status(&batch->origin.lines, err);
}

size_t batch_size_bytes(const struct batch *batch) {
    size_t size = 0;
    for (size_t i = 0; i < batch->schema->child_count; i++)
        size += column_size_bytes(&batch->columns[i]);
    return size;
}

void batch_append_range(struct batch *to, const struct batch *from, size_t begin, size_t count) {
    for (size_t i = 0; i < to->schema->child_count; i++)
        column_append_range(&to->columns[i], &from->columns[i], begin, count);
    to->row_count += count;
}

void batch_append_rows(struct batch *to, const struct batch *from, const uint32_t *rows,
                       size_t count) {
    for (size_t i = 0; i < to->schema->child_count; i++)
        column_append_rows(&to->columns[i], &from->columns[i], rows, count);
    to->row_count += count;
}

lochan_status origin_wrap(const struct row_origin *origin, size_t row, const char *column,
                          lochan_status status, lochan_error *err) {
    char line[32] = "";
    if (row < BUFFER_COUNT(&origin->lines, uint64_t))
        (void)snprintf(line, sizeof line, " (line %" PRIu64 ")",
                       BUFFER_ITEMS(&origin->lines, uint64_t)[row]);
    return error_wrap(err, status, "%s%srow %" PRIu64 "%s%s%s",
                      origin->source ? origin->source : "", origin->source ? ", " : "",
                      origin->first_row + row + 1, line, column ? ", column " : "",
                      column ? column : "");
}
