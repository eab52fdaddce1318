#include "slice/slice_rewrite.h"

#include "slice/fetch.h"

struct rewriter {
    const struct slice_rewrite *request;
    struct arena arena;
    struct merge merge;
    struct projector projector;
    struct fetch fetch;
    struct base_writer *writer;
    struct buffer changes; /* struct change */
    size_t next_change;
    struct batch rows;                /* of the changes at hand */
    struct buffer positions, sources; /* those of one row group */
};

static const struct change *changes_left(const struct rewriter *rewriter, size_t *count) {
    *count = BUFFER_COUNT(&rewriter->changes, struct change) - rewriter->next_change;
    return *count ? BUFFER_ITEMS(&rewriter->changes, struct change) + rewriter->next_change : NULL;
}

/* Takes the next changes before position `end`. Their rows begin at `*next_row` of those fetched.
 */
static lochan_status take_changes(struct rewriter *rewriter, uint64_t end, uint32_t *next_row,
                                  struct row_edits *out, lochan_error *err) {
    size_t left, count = 0;
    const struct change *changes = changes_left(rewriter, &left);
    buffer_clear(&rewriter->positions);
    buffer_clear(&rewriter->sources);
    for (; count < left && changes[count].position < end; count++) {
        uint32_t source = changes[count].record == NO_RECORD ? PARQUET_DELETE_ROW : (*next_row)++;
        buffer_append(&rewriter->positions, &changes[count].position, sizeof(uint64_t));
        buffer_append(&rewriter->sources, &source, sizeof source);
    }
    /* With no edits the arrays must still be somewhere. */
    if (!buffer_reserve(&rewriter->positions, 0) || !buffer_reserve(&rewriter->sources, 0) ||
        rewriter->positions.failed || rewriter->sources.failed)
        return error_no_memory(err);
    rewriter->next_change += count;
    *out = (struct row_edits){.count = count,
                              .positions = BUFFER_ITEMS(&rewriter->positions, uint64_t),
                              .sources = BUFFER_ITEMS(&rewriter->sources, uint32_t),
                              .rows = &rewriter->rows,
                              .are_stored = true};
    return LOCHAN_OK;
}

/* The index after the last change in `group`, searching from `from`. */
static size_t changes_end(const struct change *changes, size_t count, size_t from,
                          const struct parquet_row_group *group) {
    while (from < count && changes[from].position < row_group_end(group)) from++;
    return from;
}

static bool each_row_group_fits(const struct rewriter *rewriter) {
    const struct parquet_footer *footer = base_writer_previous(rewriter->writer);
    size_t count;
    const struct change *changes = changes_left(rewriter, &count);
    for (size_t group = 0, begin = 0; group < footer->row_group_count && begin < count; group++) {
        size_t end = changes_end(changes, count, begin, &footer->row_groups[group]);
        if (fetch_fitting(&rewriter->fetch, changes + begin, end - begin) < end - begin)
            return false;
        begin = end;
    }
    return true;
}

/* Fetches the rows for as many row groups from `first` on as the budget allows, and at least for
 * one. Sets `end` to the row group after them. */
static lochan_status fetch_row_groups(struct rewriter *rewriter, size_t first, size_t *end,
                                      lochan_error *err) {
    const struct parquet_footer *footer = base_writer_previous(rewriter->writer);
    size_t left, count = 0;
    const struct change *changes = changes_left(rewriter, &left);
    size_t fitting = fetch_fitting(&rewriter->fetch, changes, left);
    for (*end = first; *end < footer->row_group_count; ++*end) {
        size_t more = changes_end(changes, left, count, &footer->row_groups[*end]);
        if (more > fitting && *end > first) break;
        count = more;
    }
    return fetch_rows(&rewriter->fetch, changes, count, &rewriter->rows, err);
}

static lochan_status merge_row_groups(struct rewriter *rewriter, lochan_error *err) {
    const struct parquet_footer *footer = base_writer_previous(rewriter->writer);
    for (size_t group = 0, end; group < footer->row_group_count;) {
        TRY(fetch_row_groups(rewriter, group, &end, err));
        for (uint32_t next_row = 0; group < end; group++) {
            struct row_edits edits;
            TRY(take_changes(rewriter, row_group_end(&footer->row_groups[group]), &next_row, &edits,
                             err));
            TRY(base_writer_merge(rewriter->writer, group, &edits, err));
        }
    }
    return LOCHAN_OK;
}

static lochan_status merge_in_steps(struct rewriter *rewriter, lochan_error *err) {
    uint64_t row_count = base_writer_previous(rewriter->writer)->row_count;
    for (uint64_t end = 0; end < row_count;) {
        size_t left;
        const struct change *changes = changes_left(rewriter, &left);
        size_t count = fetch_fitting(&rewriter->fetch, changes, left);
        end = count < left ? MIN(changes[count].position, row_count) : row_count;
        while (count && changes[count - 1].position >= end) count--;
        struct row_edits edits;
        TRY(fetch_rows(&rewriter->fetch, changes, count, &rewriter->rows, err));
        TRY(take_changes(rewriter, end, &(uint32_t){0}, &edits, err));
        TRY(base_writer_merge_until(rewriter->writer, end, &edits, err));
    }
    return LOCHAN_OK;
}

static lochan_status merge_base_rows(struct rewriter *rewriter, lochan_error *err) {
    return each_row_group_fits(rewriter) ? merge_row_groups(rewriter, err)
                                         : merge_in_steps(rewriter, err);
}

static lochan_status append_new_rows(struct rewriter *rewriter, lochan_error *err) {
    for (;;) {
        size_t count;
        const struct change *changes = changes_left(rewriter, &count);
        if (count == 0) return LOCHAN_OK;
        count = fetch_fitting(&rewriter->fetch, changes, count);
        rewriter->next_change += count;
        TRY(fetch_rows(&rewriter->fetch, changes, count, &rewriter->rows, err));
        TRY(base_writer_append_stored(rewriter->writer, &rewriter->rows, err));
    }
}

static lochan_status plan(struct rewriter *rewriter, lochan_error *err) {
    const struct slice_rewrite *request = rewriter->request;
    const struct field *schema = request->format->schema;
    struct slice_source source = {.table = request->format->table,
                                  .slice = request->slice,
                                  .schema = schema,
                                  .memory_bytes = request->memory_bytes};
    size_t *columns = arena_alloc(&rewriter->arena, schema->child_count, sizeof *columns);
    if (!columns) return error_no_memory(err);
    for (size_t i = 0; i < schema->child_count; i++) columns[i] = i;
    TRY(projector_init(&rewriter->projector, &source, columns, schema->child_count, err));
    TRY(batch_init(&rewriter->rows, schema, err));
    TRY(merge_open(&rewriter->merge, &source, err));
    return merge_decide(&rewriter->merge, request->edits, &rewriter->changes, err);
}

lochan_status slice_rewrite(const struct slice_rewrite *rewrite, struct write_stat *stat,
                            struct log_counts *counts, lochan_error *err) {
    const struct file_slice *slice = rewrite->slice;
    struct base_format format = *rewrite->format;
    format.kept = NULL;
    struct rewriter rewriter = {.request = rewrite};
    rewriter.fetch = (struct fetch){
        .merge = &rewriter.merge, .projector = &rewriter.projector, .edits = rewrite->edits};
    lochan_status status;
    TRY_OR_DONE(plan(&rewriter, err));
    TRY_OR_DONE(base_writer_open(&format, slice->partition, rewrite->file_name,
                                 slice->path ? slice : NULL, rewrite->counter, &rewriter.writer,
                                 err));
    if (slice->path) TRY_OR_DONE(merge_base_rows(&rewriter, err));
    TRY_OR_DONE(append_new_rows(&rewriter, err));
    TRY_OR_DONE(base_writer_finish(rewriter.writer, stat, err));
    if (counts) *counts = rewriter.merge.logs.counts;
done:
    base_writer_close(rewriter.writer);
    fetch_release(&rewriter.fetch);
    batch_release(&rewriter.rows);
    projector_release(&rewriter.projector);
    merge_close(&rewriter.merge);
    buffer_release(&rewriter.changes);
    buffer_release(&rewriter.positions);
    buffer_release(&rewriter.sources);
    arena_release(&rewriter.arena);
    return status;
}
