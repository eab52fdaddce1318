/* Edits are read in the order of their staged rows, and a file takes them in the order of their
 * positions. If they and their rows fit the budget, they are turned round in memory. If not, one
 * pass deals them into stretches of the file that do fit, which wait in a scratch file. */
#include "write/apply.h"

#include "base/limits.h"
#include "base/memory.h"
#include "column/scatter.h"
#include "write/fetch.h"

/* What an edit takes beyond two copies of its row: itself, its sorting and its sequence number. */
enum { EDIT_OVERHEAD_BYTES = 96 };

static const struct field dealt_edit_fields[] = {{.name = "position", .type = TYPE_INT64}};
static const struct field dealt_edit_schema = {
    .name = "", .type = TYPE_STRUCT, .child_count = 1, .children = dealt_edit_fields};

struct editor {
    const struct file_plan *file;
    struct base_writer *writer;
    const struct parquet_footer *footer;
    uint64_t budget_bytes;
    size_t most_edits; /* at hand at once */
    struct edit_reader reader;
    struct fetcher fetcher;

    /* Those at hand. The row of an edit is one of `fetched`. */
    struct buffer edits;
    struct batch fetched, replacements;
    struct buffer selection, sources; /* uint32_t */
    struct buffer positions;          /* uint64_t */

    /* The stretches are the row groups or, if one of those has too many edits, runs of `most_edits`
     * rows. Such a file cannot be spliced. */
    bool cuts_row_groups;
    struct batch_store *store;
    struct scatter deleted, replaced; /* positions */
    struct scatter rows;              /* for each of `replaced` */
    struct batch dealt_positions;
};

/* ---- Merging the edits at hand ---- */

/* Sets `out` to the edits from `*next` on that lie before position `end`, and moves past them. */
static lochan_status take_edits(struct editor *editor, size_t *next, uint64_t end,
                                struct row_edits *out, lochan_error *err) {
    const struct edit *edits = BUFFER_ITEMS(&editor->edits, struct edit);
    size_t first = *next;
    while (*next < BUFFER_COUNT(&editor->edits, struct edit) && edits[*next].position < end)
        ++*next;
    size_t count = *next - first;
    buffer_clear(&editor->positions);
    buffer_clear(&editor->sources);
    buffer_clear(&editor->selection);
    uint64_t *positions = buffer_extend(&editor->positions, count * sizeof *positions);
    uint32_t *sources = buffer_extend(&editor->sources, count * sizeof *sources);
    uint32_t *selection = buffer_extend(&editor->selection, count * sizeof *selection),
             selected = 0;
    if (!positions || !sources || !selection) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        const struct edit *edit = &edits[first + i];
        positions[i] = edit->position;
        sources[i] = edit->kind == EDIT_ROW ? selected : PARQUET_DELETE_ROW;
        if (edit->kind == EDIT_ROW) selection[selected++] = edit->row;
    }
    batch_clear(&editor->replacements);
    batch_append_rows(&editor->replacements, &editor->fetched, selection, selected);
    *out = (struct row_edits){count, positions, sources, &editor->replacements, false};
    return batch_status(&editor->replacements, err);
}

static lochan_status refuse_position(const struct editor *editor, lochan_error *err) {
    return error_set(err, LOCHAN_CORRUPT, "%s changed while it was being rewritten",
                     editor->file->file.path);
}

/* ---- All edits at once ---- */

static lochan_status load_edits(struct editor *editor, unsigned kinds, lochan_error *err) {
    size_t count;
    TRY(edit_reader_start(&editor->reader, &editor->file->edits, kinds, err));
    TRY(edit_reader_next(&editor->reader, SIZE_MAX, &count, err));
    struct edit *edits = buffer_extend(&editor->edits, count * sizeof *edits);
    if (!edits) return error_no_memory(err);
    for (uint32_t i = 0; i < count; i++) {
        edits[i] = edit_reader_edits(&editor->reader)[i];
        edits[i].row = i;
    }
    return LOCHAN_OK;
}

static lochan_status merge_at_once(struct editor *editor, lochan_error *err) {
    TRY(load_edits(editor, 1U << EDIT_ROW, err));
    if (editor->edits.size)
        TRY(fetcher_take_rows(&editor->fetcher, edit_reader_rows(&editor->reader),
                              BUFFER_COUNT(&editor->edits, struct edit), &editor->fetched, err));
    TRY(load_edits(editor, ~(1U << EDIT_ROW), err));
    TRY(edits_sort_by_position(&editor->edits, err));
    size_t next = 0;
    for (size_t group = 0; group < editor->footer->row_group_count; group++) {
        struct row_edits edits;
        TRY(take_edits(editor, &next, row_group_end(&editor->footer->row_groups[group]), &edits,
                       err));
        TRY(base_writer_merge(editor->writer, group, &edits, err));
    }
    return next == editor->file->edits.count ? LOCHAN_OK : refuse_position(editor, err);
}

/* ---- A stretch at a time ---- */

static size_t stretch_count(const struct editor *editor) {
    return editor->cuts_row_groups ? (size_t)(editor->footer->row_count / editor->most_edits + 1)
                                   : editor->footer->row_group_count;
}

static uint32_t stretch_of(const struct editor *editor, uint64_t position) {
    if (editor->cuts_row_groups) return (uint32_t)(position / editor->most_edits);
    size_t low = 0;
    for (size_t high = editor->footer->row_group_count; low + 1 < high;) {
        size_t middle = (low + high) / 2;
        *(editor->footer->row_groups[middle].first_row <= position ? &low : &high) = middle;
    }
    return (uint32_t)low;
}

static lochan_status choose_stretches(struct editor *editor, lochan_error *err) {
    struct buffer *counts = &editor->positions;
    buffer_fill(counts, 0, editor->footer->row_group_count * sizeof(uint64_t));
    TRY(buffer_status(counts, err));
    TRY(edit_reader_start(&editor->reader, &editor->file->edits, EDITS_OF_ALL_KINDS, err));
    bool is_too_full = false;
    for (size_t count = 1; count;) {
        TRY(edit_reader_next(&editor->reader, BATCH_TARGET_ROWS, &count, err));
        for (size_t i = 0; i < count; i++) {
            uint64_t position = edit_reader_edits(&editor->reader)[i].position;
            if (position >= editor->footer->row_count) return refuse_position(editor, err);
            is_too_full |=
                ++BUFFER_ITEMS(counts, uint64_t)[stretch_of(editor, position)] > editor->most_edits;
        }
    }
    editor->cuts_row_groups = is_too_full;
    return LOCHAN_OK;
}

static lochan_status deal_taken(struct editor *editor, size_t count, bool are_rows,
                                lochan_error *err) {
    struct batch *dealt = &editor->dealt_positions;
    batch_clear(dealt);
    buffer_clear(&editor->selection);
    uint64_t *positions = buffer_extend(&dealt->columns->values, count * sizeof *positions);
    uint32_t *stretches = buffer_extend(&editor->selection, count * sizeof *stretches);
    if (!positions || !stretches) return error_no_memory(err);
    column_add_rows(dealt->columns, dealt->row_count = count, true);
    for (size_t i = 0; i < count; i++) {
        positions[i] = edit_reader_edits(&editor->reader)[i].position;
        stretches[i] = stretch_of(editor, positions[i]);
    }
    TRY(scatter_add(are_rows ? &editor->replaced : &editor->deleted, dealt, stretches, err));
    if (!are_rows) return LOCHAN_OK;
    TRY(fetcher_take_rows(&editor->fetcher, edit_reader_rows(&editor->reader), count,
                          &editor->fetched, err));
    return scatter_add(&editor->rows, &editor->fetched, stretches, err);
}

static lochan_status deal_edits(struct editor *editor, bool are_rows, lochan_error *err) {
    unsigned kinds = are_rows ? 1U << EDIT_ROW : ~(1U << EDIT_ROW);
    struct scatter *positions = are_rows ? &editor->replaced : &editor->deleted;
    size_t most = MIN(editor->most_edits / 4 + 1, BATCH_TARGET_ROWS);
    TRY(edit_reader_start(&editor->reader, &editor->file->edits, kinds, err));
    for (size_t count = 1; count;) {
        TRY(edit_reader_next(&editor->reader, most, &count, err));
        if (count) TRY(deal_taken(editor, count, are_rows, err));
        if (count && positions->held_bytes + editor->rows.held_bytes < editor->budget_bytes / 2)
            continue;
        TRY(scatter_flush(positions, err));
        TRY(scatter_flush(&editor->rows, err));
    }
    return LOCHAN_OK;
}

static lochan_status load_positions(struct editor *editor, const struct scatter_bin *bin,
                                    enum edit_kind kind, lochan_error *err) {
    struct batch_view *view = &editor->fetcher.keys;
    uint32_t row = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&bin->chunks, struct stored_batch); i++) {
        TRY(batch_store_get(editor->store, &BUFFER_ITEMS(&bin->chunks, struct stored_batch)[i],
                            &dealt_edit_schema, view, err));
        struct edit *edits = buffer_extend(&editor->edits, view->batch.row_count * sizeof *edits);
        if (!edits) return error_no_memory(err);
        for (size_t n = 0; n < view->batch.row_count; n++)
            edits[n] = (struct edit){COLUMN_VALUES(view->batch.columns, uint64_t)[n], row++, kind};
    }
    return LOCHAN_OK;
}

static lochan_status merge_stretch(struct editor *editor, size_t stretch, lochan_error *err) {
    buffer_clear(&editor->edits);
    TRY(load_positions(editor, &editor->replaced.bins[stretch], EDIT_ROW, err));
    TRY(load_positions(editor, &editor->deleted.bins[stretch], EDIT_DELETE, err));
    TRY(edits_sort_by_position(&editor->edits, err));
    const struct buffer *chunks = &editor->rows.bins[stretch].chunks;
    struct batch_view *view = &editor->fetcher.rows;
    batch_clear(&editor->fetched);
    for (size_t i = 0; i < BUFFER_COUNT(chunks, struct stored_batch); i++) {
        TRY(batch_store_get(editor->store, &BUFFER_ITEMS(chunks, struct stored_batch)[i],
                            editor->fetched.schema, view, err));
        batch_append_range(&editor->fetched, &view->batch, 0, view->batch.row_count);
    }
    TRY(batch_status(&editor->fetched, err));
    struct row_edits edits;
    TRY(take_edits(editor, &(size_t){0}, UINT64_MAX, &edits, err));
    if (!editor->cuts_row_groups) return base_writer_merge(editor->writer, stretch, &edits, err);
    uint64_t end = MIN((stretch + 1) * (uint64_t)editor->most_edits, editor->footer->row_count);
    return base_writer_merge_until(editor->writer, end, &edits, err);
}

static lochan_status merge_in_stretches(struct editor *editor, lochan_error *err) {
    TRY(choose_stretches(editor, err));
    size_t count = stretch_count(editor);
    TRY(batch_store_open(0, &editor->store, err));
    TRY(batch_init(&editor->dealt_positions, &dealt_edit_schema, err));
    TRY(scatter_init(&editor->deleted, &dealt_edit_schema, count, editor->store, err));
    TRY(scatter_init(&editor->replaced, &dealt_edit_schema, count, editor->store, err));
    TRY(scatter_init(&editor->rows, editor->fetched.schema, count, editor->store, err));
    TRY(deal_edits(editor, true, err));
    TRY(deal_edits(editor, false, err));
    mem_give_back();
    for (size_t stretch = 0; stretch < count; stretch++) TRY(merge_stretch(editor, stretch, err));
    return LOCHAN_OK;
}

static void editor_release(struct editor *editor) {
    edit_reader_release(&editor->reader);
    fetcher_release(&editor->fetcher);
    batch_release(&editor->fetched);
    batch_release(&editor->replacements);
    batch_release(&editor->dealt_positions);
    scatter_release(&editor->deleted);
    scatter_release(&editor->replaced);
    scatter_release(&editor->rows);
    batch_store_close(editor->store);
    struct buffer *buffers[] = {&editor->edits, &editor->selection, &editor->sources,
                                &editor->positions};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_release(buffers[i]);
}

lochan_status apply_edits(const struct write_plan *plan, const struct partition_plan *partition,
                          const struct file_plan *file, uint64_t budget_bytes,
                          struct base_writer *writer, lochan_error *err) {
    const struct staged_partition *staged = partition->edited;
    const struct field *schema = plan->shape->operation == OPERATION_DELETE
                                     ? plan->shape->table_schema
                                     : plan->shape->row_schema;
    uint64_t edit_bytes =
        EDIT_OVERHEAD_BYTES + (staged ? 2 * staged->row_bytes / MAX(staged->row_count, 1) : 0);
    budget_bytes = MIN(budget_bytes, LIMIT_COLUMN_OFFSET / 2);
    struct editor editor = {.file = file,
                            .writer = writer,
                            .footer = base_writer_previous(writer),
                            .budget_bytes = budget_bytes,
                            .most_edits = (size_t)(1 + budget_bytes / edit_bytes),
                            .fetcher = {.staged = plan->staged, .partition = staged}};
    bool fits = file->edits.count <= editor.most_edits;
    lochan_status status;
    TRY_OR_DONE(batch_init(&editor.fetched, schema, err));
    TRY_OR_DONE(batch_init(&editor.replacements, schema, err));
    status = fits ? merge_at_once(&editor, err) : merge_in_stretches(&editor, err);
done:
    editor_release(&editor);
    if (!fits) mem_give_back();
    return status;
}
