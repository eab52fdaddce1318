#include "slice/plain_merge.h"

#include "base/memory.h"
#include "column/cast.h"

struct plain_merge {
    struct row_cursor cursor;
    uint64_t position; /* of the next row to merge */
    size_t next_row;   /* the same in `old_rows` */
    struct batch stored, old_rows, new_rows;
    struct parquet_input *inputs;
};

lochan_status plain_merge_open(struct parquet_reader *file, const struct field *schema,
                               struct plain_merge **out, lochan_error *err) {
    struct plain_merge *merge = *out = mem_calloc(1, sizeof *merge);
    if (!merge) return error_no_memory(err);
    merge->inputs = mem_calloc(schema->child_count, sizeof *merge->inputs);
    if (!merge->inputs) return error_no_memory(err);
    TRY(parquet_source(file, &(struct parquet_selection){.borrows_reader = true},
                       &merge->cursor.source, err));
    TRY(batch_init(&merge->stored, merge->cursor.source->schema, err));
    TRY(batch_init(&merge->old_rows, schema, err));
    return batch_init(&merge->new_rows, schema, err);
}

void plain_merge_close(struct plain_merge *merge) {
    if (!merge) return;
    batch_release(&merge->stored);
    batch_release(&merge->old_rows);
    batch_release(&merge->new_rows);
    row_part_close(merge->cursor.part);
    row_source_close(merge->cursor.source);
    mem_free(merge->inputs);
    mem_free(merge);
}

/* `edits` are those that fall on the next `count` rows. */
static void merge_column(const struct plain_merge *merge, size_t count,
                         const struct parquet_edits *edits, size_t index, struct column *out) {
    const struct parquet_input *input = &edits->inputs[index];
    const struct column *old = &merge->old_rows.columns[index];
    size_t next = merge->next_row;
    for (size_t i = 0; i < edits->count; i++) {
        bool is_delete = edits->sources[i] == PARQUET_DELETE_ROW;
        if (!is_delete && edits->rules[index] == PARQUET_RULE_KEEP) continue;
        size_t row = merge->next_row + (edits->positions[i] - merge->position);
        column_append_range(out, old, next, row - next);
        next = row + 1;
        if (is_delete) continue;
        if (input->column)
            column_append_range(out, input->column, edits->sources[i], 1);
        else
            column_append_bytes(out, input->constant);
    }
    column_append_range(out, old, next, merge->next_row + count - next);
}

static lochan_status merge_rows(struct plain_merge *merge, size_t row_count,
                                const struct parquet_edits *edits, struct parquet_writer *writer,
                                lochan_error *err) {
    batch_clear(&merge->new_rows);
    for (size_t i = 0; i < merge->new_rows.schema->child_count; i++) {
        merge->inputs[i] = edits->inputs[i];
        if (edits->rules[i] == PARQUET_RULE_CONSTANT) continue;
        merge->inputs[i].column = &merge->new_rows.columns[i];
        merge_column(merge, row_count, edits, i, &merge->new_rows.columns[i]);
    }
    TRY(batch_status(&merge->new_rows, err));
    for (size_t i = 0; i < edits->count; i++) row_count -= edits->sources[i] == PARQUET_DELETE_ROW;
    return parquet_writer_append(writer, merge->inputs, 0, row_count, err);
}

static lochan_status read_on(struct plain_merge *merge, lochan_error *err) {
    TRY(row_cursor_next(&merge->cursor, &merge->stored, err));
    if (merge->stored.row_count == 0)
        return error_set(err, LOCHAN_CORRUPT, "%s has fewer rows than its footer says",
                         merge->cursor.source->name);
    merge->next_row = 0;
    return batch_conform(&merge->stored, &merge->old_rows, CONFORM_STORED, err);
}

lochan_status plain_merge_until(struct plain_merge *merge, uint64_t end,
                                const struct parquet_edits *edits, struct parquet_writer *writer,
                                lochan_error *err) {
    for (size_t done = 0; merge->position < end;) {
        if (merge->next_row == merge->old_rows.row_count) TRY(read_on(merge, err));
        size_t count =
            (size_t)MIN(merge->old_rows.row_count - merge->next_row, end - merge->position);
        struct parquet_edits here = *edits;
        here.positions += done;
        here.sources += done;
        here.count = 0;
        while (done + here.count < edits->count &&
               here.positions[here.count] < merge->position + count)
            here.count++;
        TRY(merge_rows(merge, count, &here, writer, err));
        done += here.count;
        merge->position += count;
        merge->next_row += count;
    }
    return LOCHAN_OK;
}
