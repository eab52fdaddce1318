/* A top-level column: its leaves, read in step. */
#include <inttypes.h>

#include "base/memory.h"
#include "format/parquet/read/assemble.h"
#include "format/parquet/read/leaf_reader.h"

struct parquet_column {
    struct parquet_reader *reader;
    const struct field *field;
    uint64_t next_row;
    struct outlines outlines;
    size_t leaf_count;
    struct leaf_reader leaves[];
};

lochan_status parquet_column_open(struct parquet_reader *reader, size_t column,
                                  struct parquet_column **out, lochan_error *err) {
    const struct parquet_layout *layout = parquet_layout(reader);
    *out = NULL;
    TRY(parquet_check_column(reader, column, err));
    size_t first = layout->first_leaves[column], count = layout->first_leaves[column + 1] - first;
    struct parquet_column *opened = mem_calloc(1, sizeof *opened + count * sizeof *opened->leaves);
    if (!opened) return error_no_memory(err);
    opened->reader = reader;
    opened->field = &layout->schema.children[column];
    opened->leaf_count = count;
    for (size_t i = 0; i < count; i++)
        leaf_reader_init(&opened->leaves[i], reader, first + i, &opened->outlines);
    *out = opened;
    return LOCHAN_OK;
}

void parquet_column_close(struct parquet_column *column) {
    if (!column) return;
    for (size_t i = 0; i < column->leaf_count; i++) leaf_reader_release(&column->leaves[i]);
    outlines_release(&column->outlines);
    mem_free(column);
}

void parquet_expect_column(const struct parquet_reader *reader, size_t column) {
    const struct parquet_footer *footer = parquet_footer(reader);
    const size_t *first_leaves = parquet_layout(reader)->first_leaves;
    for (size_t group = 0; group < footer->row_group_count; group++)
        for (size_t leaf = first_leaves[column]; leaf < first_leaves[column + 1]; leaf++) {
            struct parquet_extent pages = footer->row_groups[group].chunks[leaf].pages;
            storage_reader_expect(parquet_file(reader), pages.offset, pages.size);
        }
}

static lochan_status wrap(const struct parquet_column *column, lochan_status status,
                          lochan_error *err) {
    if (status == LOCHAN_OK) return status;
    return error_wrap(err, status, "%s, column %s",
                      storage_reader_name(parquet_file(column->reader)), column->field->name);
}

/* Checks that the rows can come next, and lets nothing before them come later. */
static lochan_status move_to(struct parquet_column *column, struct row_range rows,
                             lochan_error *err) {
    if (rows.begin < column->next_row || rows.end < rows.begin ||
        rows.end > parquet_footer(column->reader)->row_count)
        return wrap(column,
                    error_set(err, LOCHAN_USAGE,
                              "rows %" PRIu64 " to %" PRIu64 " are out of order or past the end",
                              rows.begin + 1, rows.end),
                    err);
    column->next_row = rows.begin;
    return LOCHAN_OK;
}

/* With `positions`, `rows` starts at 0 and counts them. */
static lochan_status read_leaves(struct parquet_column *column, struct row_range rows,
                                 const uint64_t *positions, struct column *out, lochan_error *err) {
    TRY(column_status(out, err));
    for (size_t i = 0; i < column->leaf_count; i++) {
        struct leaf_reader *leaf = &column->leaves[i];
        outlines_start(&column->outlines, leaf->leaf,
                       i + 1 < column->leaf_count ? leaf[1].leaf : NULL);
        TRY(positions ? leaf_reader_take(leaf, positions, rows.end, out, err)
                      : leaf_reader_read(leaf, rows, out, err));
        size_t agreed = 0;
        lochan_status status = outlines_check(&column->outlines, &agreed, err);
        if (status == LOCHAN_OK) continue;
        uint64_t row = MIN(rows.begin + agreed, rows.end - 1);
        error_wrap(err, status, "row %" PRIu64, (positions ? positions[row] : row) + 1);
        return parquet_wrap_error(column->reader, leaf->leaf_index, status, err);
    }
    return wrap(column, assemble_check(out, err), err);
}

lochan_status parquet_column_read(struct parquet_column *column, struct row_range rows,
                                  struct column *out, lochan_error *err) {
    TRY(move_to(column, rows, err));
    column->next_row = rows.end;
    return read_leaves(column, rows, NULL, out, err);
}

lochan_status parquet_column_fit(struct parquet_column *column, size_t bytes,
                                 struct row_range *rows, lochan_error *err) {
    TRY(move_to(column, *rows, err));
    for (size_t i = 0; i < column->leaf_count && rows->begin < rows->end; i++)
        TRY(leaf_reader_fit(&column->leaves[i], bytes / column->leaf_count, rows, err));
    return LOCHAN_OK;
}

static lochan_status take(struct parquet_column *column, const uint64_t *positions, size_t count,
                          struct column *out, lochan_error *err) {
    for (size_t i = 0; i < count; i++) {
        TRY(move_to(column, (struct row_range){positions[i], positions[i] + 1}, err));
        column->next_row++;
    }
    return read_leaves(column, (struct row_range){0, count}, positions, out, err);
}

lochan_status parquet_take(struct parquet_reader *reader, size_t column, const uint64_t *positions,
                           size_t count, struct column *out, lochan_error *err) {
    struct parquet_column *opened;
    TRY(parquet_column_open(reader, column, &opened, err));
    lochan_status status = take(opened, positions, count, out, err);
    parquet_column_close(opened);
    return status;
}
