/* A file as a row source. */
#include "base/limits.h"
#include "base/memory.h"
#include "format/parquet/read/leaf_reader.h"

struct file_source {
    struct row_source base;
    struct parquet_reader *reader;
    bool borrows_reader;
    struct arena arena;
    struct field schema;
    size_t *columns;
    const struct row_range *range, *ranges_end; /* those not yet handed out in full */
    size_t next_group;
};

struct group_part {
    struct row_part base;
    const struct file_source *source;
    const struct row_range *range;
    struct row_range left; /* of the row group */
    struct parquet_column *columns[];
};

/* The first of the selected rows within `window` that lie side by side. Moves `range` up to them.
 */
static struct row_range next_selected(const struct file_source *source,
                                      const struct row_range **range, struct row_range window) {
    for (; *range < source->ranges_end && (*range)->begin < window.end; ++*range) {
        uint64_t begin = MAX((*range)->begin, window.begin);
        if (begin < (*range)->end) return (struct row_range){begin, MIN((*range)->end, window.end)};
    }
    return (struct row_range){window.end, window.end};
}

/* A dictionary or a list can make a row of any size, so a batch fills in steps that each column
 * has agreed to. */
static lochan_status read_step(struct group_part *part, struct row_range rows, struct batch *out,
                               lochan_error *err) {
    size_t count = part->source->schema.child_count;
    size_t share = BATCH_TARGET_BYTES / MAX(count, 2);
    for (size_t i = 0; i < count; i++) TRY(parquet_column_fit(part->columns[i], share, &rows, err));
    for (size_t i = 0; i < count; i++)
        TRY(parquet_column_read(part->columns[i], rows, &out->columns[i], err));
    out->row_count += (size_t)(rows.end - rows.begin);
    return LOCHAN_OK;
}

static lochan_status next_batch(struct row_part *base, struct batch *out, lochan_error *err) {
    struct group_part *part = (struct group_part *)base;
    struct row_range rows = next_selected(part->source, &part->range, part->left);
    rows.end = MIN(rows.end, rows.begin + BATCH_TARGET_ROWS);
    batch_clear(out);
    out->origin.source = part->source->base.name;
    out->origin.first_row = rows.begin;
    while (rows.begin < rows.end &&
           (!out->row_count || batch_size_bytes(out) < BATCH_TARGET_BYTES)) {
        TRY(read_step(part, rows, out, err));
        rows.begin = out->origin.first_row + out->row_count;
    }
    part->left.begin = rows.begin;
    return batch_status(out, err);
}

static void close_part(struct row_part *base) {
    struct group_part *part = (struct group_part *)base;
    for (size_t i = 0; i < part->source->schema.child_count; i++)
        parquet_column_close(part->columns[i]);
    mem_free(part);
}

static lochan_status open_part(const struct file_source *source, struct row_range rows,
                               struct row_part **out, lochan_error *err) {
    size_t count = source->schema.child_count;
    struct group_part *part = mem_calloc(1, sizeof *part + count * sizeof *part->columns);
    if (!part) return error_no_memory(err);
    part->base = (struct row_part){.next = next_batch, .close = close_part};
    part->source = source;
    part->range = source->range;
    part->left = rows;
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < count && status == LOCHAN_OK; i++)
        status = parquet_column_open(source->reader, source->columns[i], &part->columns[i], err);
    if (status == LOCHAN_OK)
        *out = &part->base;
    else
        close_part(&part->base);
    return status;
}

static lochan_status claim(struct row_source *base, struct row_part **out, lochan_error *err) {
    struct file_source *source = (struct file_source *)base;
    const struct parquet_footer *footer = parquet_footer(source->reader);
    *out = NULL;
    while (source->next_group < footer->row_group_count) {
        const struct parquet_row_group *group = &footer->row_groups[source->next_group++];
        struct row_range rows = {group->first_row, row_group_end(group)};
        struct row_range first = next_selected(source, &source->range, rows);
        if (first.begin < first.end) return open_part(source, rows, out, err);
    }
    return LOCHAN_OK;
}

static void close_source(struct row_source *base) {
    struct file_source *source = (struct file_source *)base;
    if (!source->borrows_reader) parquet_close(source->reader);
    arena_release(&source->arena);
    mem_free(source);
}

static lochan_status select_columns(struct file_source *source, struct parquet_selection selection,
                                    lochan_error *err) {
    const struct field *all = parquet_schema(source->reader);
    size_t count = selection.columns ? selection.column_count : all->child_count;
    struct field *fields = arena_alloc(&source->arena, count, sizeof *fields);
    source->columns = arena_alloc(&source->arena, count, sizeof *source->columns);
    if (!fields || !source->columns) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        size_t column = source->columns[i] = selection.columns ? selection.columns[i] : i;
        TRY(parquet_check_column(source->reader, column, err));
        fields[i] = all->children[column];
    }
    source->schema = *all;
    source->schema.child_count = count;
    source->schema.children = fields;
    return LOCHAN_OK;
}

static lochan_status select_rows(struct file_source *source, struct parquet_selection selection,
                                 lochan_error *err) {
    struct row_range all = {0, parquet_footer(source->reader)->row_count};
    size_t count = selection.rows ? selection.range_count : 1;
    const struct row_range *ranges =
        arena_copy(&source->arena, selection.rows ? selection.rows : &all, count, sizeof all);
    if (!ranges) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        if ((i && ranges[i].begin < ranges[i - 1].end) || ranges[i].end < ranges[i].begin ||
            ranges[i].end > all.end)
            return error_set(err, LOCHAN_USAGE, "%s: ranges of rows are out of order or too long",
                             source->base.name);
        source->base.expected_rows += ranges[i].end - ranges[i].begin;
    }
    source->range = ranges;
    source->ranges_end = ranges + count;
    return LOCHAN_OK;
}

lochan_status parquet_source(struct parquet_reader *reader,
                             const struct parquet_selection *selection, struct row_source **out,
                             lochan_error *err) {
    struct file_source *source = mem_calloc(1, sizeof *source);
    struct parquet_selection chosen = selection ? *selection : (struct parquet_selection){0};
    *out = NULL;
    if (!source) {
        if (!chosen.borrows_reader) parquet_close(reader);
        return error_no_memory(err);
    }
    source->reader = reader;
    source->borrows_reader = chosen.borrows_reader;
    source->base = (struct row_source){
        .schema = &source->schema,
        .name = storage_reader_name(parquet_file(reader)),
        .claim = claim,
        .close = close_source,
    };
    lochan_status status = select_columns(source, chosen, err);
    if (status == LOCHAN_OK) status = select_rows(source, chosen, err);
    if (status == LOCHAN_OK)
        *out = &source->base;
    else
        close_source(&source->base);
    return status;
}
