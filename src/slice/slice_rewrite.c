#include "slice/slice_rewrite.h"

#include "slice/fetch.h"

struct rewriter {
    const struct slice_rewrite *request;
    struct arena arena;
    struct merge merge;
    struct projector projector;
    struct fetch fetch;
    struct base_writer *writer;
    struct batch edit_meta; /* the meta columns of the edits */
    struct batch edit_rows; /* a view of those and of the edits' own columns */
    struct buffer changes;  /* struct change */
    size_t next_change;
    struct batch rows;                /* of the changes at hand */
    struct buffer positions, sources; /* those of one row group */
};

static const struct change *changes_left(const struct rewriter *rewriter, size_t *count) {
    *count = BUFFER_COUNT(&rewriter->changes, struct change) - rewriter->next_change;
    return *count ? BUFFER_ITEMS(&rewriter->changes, struct change) + rewriter->next_change : NULL;
}

/* Gives the edits the meta columns that log rows have. The writer supplies the last two. */
static lochan_status stamp_edits(struct rewriter *rewriter, lochan_error *err) {
    const struct key_edits *edits = rewriter->request->edits;
    const struct base_format *format = rewriter->request->format;
    size_t count = edits->rows->row_count;
    struct field *meta = arena_copy(&rewriter->arena, format->schema, 1, sizeof *meta);
    struct column *columns =
        arena_alloc(&rewriter->arena, format->schema->child_count, sizeof *columns);
    uint32_t *keys = arena_alloc(&rewriter->arena, count, sizeof *keys);
    if (!meta || !columns || !keys) return error_no_memory(err);
    meta->child_count = META_COLUMN_COUNT;
    TRY(batch_init(&rewriter->edit_meta, meta, err));

    struct column *stamps = rewriter->edit_meta.columns;
    for (uint32_t key = 0; key < key_set_count(edits->keys); key++)
        if (edits->sources[key] != PARQUET_DELETE_ROW) keys[edits->sources[key]] = key;
    for (size_t row = 0; row < count; row++)
        column_append_bytes(&stamps[META_COMMIT_TIME], bytes_of(format->instant));
    TRY(row_counter_take(rewriter->request->counter, format->instant, count,
                         &stamps[META_COMMIT_SEQNO], err));
    column_append_rows(&stamps[META_RECORD_KEY], &edits->keys->keys, keys, count);
    column_append_nulls(&stamps[META_PARTITION_PATH], count);
    column_append_nulls(&stamps[META_FILE_NAME], count);

    for (size_t i = 0; i < format->schema->child_count; i++)
        columns[i] =
            i < META_COLUMN_COUNT ? stamps[i] : edits->rows->columns[i - META_COLUMN_COUNT];
    rewriter->edit_rows =
        (struct batch){.schema = format->schema, .row_count = count, .columns = columns};
    rewriter->fetch.edit_rows = &rewriter->edit_rows;
    return batch_status(&rewriter->edit_meta, err);
}

/* Writes the changes that lie in a row group. Their rows begin at `*next_row` of those fetched. */
static lochan_status merge_row_group(struct rewriter *rewriter, size_t index, uint32_t *next_row,
                                     lochan_error *err) {
    uint64_t end = row_group_end(&base_writer_previous(rewriter->writer)->row_groups[index]);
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
    struct row_edits edits = {.count = count,
                              .positions = BUFFER_ITEMS(&rewriter->positions, uint64_t),
                              .sources = BUFFER_ITEMS(&rewriter->sources, uint32_t),
                              .rows = &rewriter->rows,
                              .are_stored = true};
    return base_writer_merge(rewriter->writer, index, &edits, err);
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
        size_t more = count;
        while (more < left && changes[more].position < row_group_end(&footer->row_groups[*end]))
            more++;
        if (more > fitting && *end > first) break;
        count = more;
    }
    return fetch_rows(&rewriter->fetch, changes, count, &rewriter->rows, err);
}

static lochan_status merge_base_rows(struct rewriter *rewriter, lochan_error *err) {
    size_t group_count = base_writer_previous(rewriter->writer)->row_group_count;
    for (size_t group = 0, end; group < group_count;) {
        TRY(fetch_row_groups(rewriter, group, &end, err));
        for (uint32_t next_row = 0; group < end; group++)
            TRY(merge_row_group(rewriter, group, &next_row, err));
    }
    return LOCHAN_OK;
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
    if (request->edits) TRY(stamp_edits(rewriter, err));
    return merge_decide(&rewriter->merge, request->edits, &rewriter->changes, err);
}

lochan_status slice_rewrite(const struct slice_rewrite *rewrite, struct write_stat *stat,
                            struct log_counts *counts, lochan_error *err) {
    const struct file_slice *slice = rewrite->slice;
    struct base_format format = *rewrite->format;
    format.kept = NULL;
    struct rewriter rewriter = {.request = rewrite};
    rewriter.fetch = (struct fetch){.merge = &rewriter.merge, .projector = &rewriter.projector};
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
    batch_release(&rewriter.edit_meta);
    projector_release(&rewriter.projector);
    merge_close(&rewriter.merge);
    buffer_release(&rewriter.changes);
    buffer_release(&rewriter.positions);
    buffer_release(&rewriter.sources);
    arena_release(&rewriter.arena);
    return status;
}
