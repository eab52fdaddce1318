#include "format/parquet/write/splice.h"

#include "format/parquet/write/patch.h"

/* A smaller dictionary is not worth a count of the entries that are still in use. */
#define LEAST_AUDITED_ENTRIES 16

struct splice {
    struct chunk *chunk;
    struct workspace *work;
    struct parquet_reader *from;
    const struct parquet_row_group *group;
    const struct parquet_chunk *source;
    const struct parquet_edits *edits;
    size_t first_edit; /* those before it are known to change nothing */

    struct arena arena;
    struct parquet_page_index index;
    bool has_read_dictionary;
    bool shares_dictionary; /* the chunk's begins with the source's entries */
};

/* ---- Reading the source ---- */

static uint64_t page_position(const struct splice *splice, size_t page) {
    const struct parquet_page_index *index = &splice->index;
    return splice->group->first_row +
           (page < index->page_count ? index->locations[page].first_row : splice->group->row_count);
}

static size_t page_rows(const struct splice *splice, size_t page) {
    return (size_t)(page_position(splice, page + 1) - page_position(splice, page));
}

/* For a file without page indexes. Its leaves do not repeat, so a header counts rows. */
static lochan_status list_pages(struct splice *splice, struct buffer *locations,
                                lochan_error *err) {
    struct parquet_walk *walk = &splice->work->walk;
    uint64_t rows = 0;
    while (rows < splice->group->row_count && !parquet_walk_is_done(walk)) {
        struct parquet_page page;
        TRY(parquet_walk_next(walk, &page, err));
        if (!parquet_page_holds_data(&page.header) || !page.header.value_count) continue;
        struct parquet_page_location location = {page.extent, rows};
        buffer_append(locations, &location, sizeof location);
        rows += (uint64_t)page.header.value_count;
    }
    TRY(buffer_status(locations, err));
    if (rows != splice->group->row_count)
        return error_set(err, LOCHAN_CORRUPT, "the pages do not add up to their row group");
    splice->index.page_count = BUFFER_COUNT(locations, struct parquet_page_location);
    splice->index.locations = arena_copy(&splice->arena, locations->data, locations->size, 1);
    return splice->index.locations ? LOCHAN_OK : error_no_memory(err);
}

static lochan_status find_pages(struct splice *splice, lochan_error *err) {
    struct storage_reader *file = parquet_file(splice->from);
    parquet_walk_start(&splice->work->walk, file, splice->source);
    dictionary_reset(&splice->work->source_dictionary, splice->chunk->leaf->width);
    TRY(parquet_load_page_index(file, splice->source, splice->group->row_count, true,
                                &splice->arena, &splice->index, err));
    if (splice->index.page_count) return LOCHAN_OK;
    if (splice->chunk->leaf->max_repetition)
        return error_set(err, LOCHAN_CORRUPT, "the offset index lists no page");
    struct buffer locations = {0};
    lochan_status status = list_pages(splice, &locations, err);
    buffer_release(&locations);
    return status;
}

static bool has_dictionary(const struct splice *splice) {
    return splice->index.locations[0].extent.offset > splice->source->pages.offset;
}

/* Loads the dictionary page, and the first time decodes it too. */
static lochan_status read_dictionary(struct splice *splice, struct parquet_page *page,
                                     lochan_error *err) {
    struct workspace *work = splice->work;
    work->walk.offset = splice->source->pages.offset;
    TRY(parquet_walk_next(&work->walk, page, err));
    if (page->header.type != PARQUET_DICTIONARY_PAGE)
        return error_set(err, LOCHAN_CORRUPT, "the first page is not in the offset index");
    TRY(parquet_walk_load(&work->walk, page, err));
    if (splice->has_read_dictionary) return LOCHAN_OK;
    splice->has_read_dictionary = true;
    return dictionary_decode(&work->source_dictionary, splice->source->codec, splice->chunk->leaf,
                             page, err);
}

static lochan_status load_page(struct splice *splice, size_t number, struct parquet_page *page,
                               lochan_error *err) {
    struct parquet_walk *walk = &splice->work->walk;
    if (!splice->has_read_dictionary && has_dictionary(splice))
        TRY(read_dictionary(splice, page, err));
    walk->offset = splice->index.locations[number].extent.offset;
    TRY(parquet_walk_next(walk, page, err));
    size_t entries = (size_t)page->header.value_count, rows = page_rows(splice, number);
    if (!parquet_page_holds_data(&page->header) ||
        (splice->chunk->leaf->max_repetition ? entries < rows : entries != rows))
        return error_set(err, LOCHAN_CORRUPT, "page %zu is not as the offset index says", number);
    return parquet_walk_load(walk, page, err);
}

static lochan_status decode_page(struct splice *splice, size_t number,
                                 const struct parquet_page *page, struct entries *rows,
                                 lochan_error *err) {
    struct workspace *work = splice->work;
    const struct parquet_leaf *leaf = splice->chunk->leaf;
    TRY(parquet_decode_page(splice->source->codec, leaf, page,
                            dictionary_count(&work->source_dictionary), &work->decoded, err));
    return entries_of_page(leaf, &work->decoded, page_rows(splice, number),
                           &work->source_dictionary.entries, &work->starts, rows, err);
}

/* Sets `bounds` and returns it, if the column index has all that a copy of the page needs. */
static const struct bounds *indexed_bounds(const struct splice *splice, size_t number,
                                           const struct parquet_page *page, struct bounds *bounds) {
    if (!splice->index.statistics) return NULL;
    const struct parquet_statistics *known = &splice->index.statistics[number];
    *bounds =
        (struct bounds){.has_values = !known->null_page, .min = known->min, .max = known->max};
    if (!parquet_null_count_is_trusted(parquet_footer(splice->from), splice->chunk->leaf, known) ||
        known->null_page != (known->null_count == page->header.value_count))
        return NULL;
    return known->null_page || bounds_are_usable(splice->from, splice->chunk->leaf_index, known)
               ? bounds
               : NULL;
}

/* ---- Finding the first change ---- */

static bool replaces_values(const struct splice *splice) {
    return splice->edits->count &&
           splice->edits->rules[splice->chunk->leaf->column] == PARQUET_RULE_REPLACE;
}

static bool has_delete(const struct parquet_edits *edits, size_t begin, size_t end) {
    for (size_t i = begin; i < end; i++)
        if (edits->sources[i] == PARQUET_DELETE_ROW) return true;
    return false;
}

/* The end of the edits from `begin` on that lie in a page, or before it. */
static size_t end_of_edits(const struct splice *splice, size_t begin, size_t page) {
    uint64_t end = page_position(splice, page + 1);
    while (begin < splice->edits->count && splice->edits->positions[begin] < end) begin++;
    return begin;
}

/* Moves `first_edit` to the first page that changes, or past all edits. */
static lochan_status skip_idle_edits(struct splice *splice, lochan_error *err) {
    for (size_t number = 0; number < splice->index.page_count; number++) {
        size_t end = end_of_edits(splice, splice->first_edit, number);
        if (end == splice->first_edit) continue;
        struct parquet_page page;
        struct patch patch;
        TRY(load_page(splice, number, &page, err));
        TRY(decode_page(splice, number, &page, &patch.old, err));
        TRY(patch_compare(&patch, splice->chunk->leaf, splice->work, splice->edits,
                          splice->first_edit, end, page_position(splice, number), NULL, err));
        if (patch.changes_anything) break;
        splice->first_edit = end;
    }
    return LOCHAN_OK;
}

/* ---- Rewriting ---- */

static bool may_copy(const struct splice *splice, const struct parquet_page *page) {
    const struct chunk *chunk = splice->chunk;
    if (chunk_has_open_page(chunk) || splice->source->codec != chunk->options->codec) return false;
    if (!parquet_encoding_is_dictionary(page->header.encoding))
        return !chunk_uses_dictionary(chunk);
    return splice->shares_dictionary && chunk_uses_dictionary(chunk);
}

/* For a page that has been decoded and does not change. */
static lochan_status keep_rows(struct splice *splice, const struct parquet_page *page,
                               struct entries *rows, const struct bounds *known,
                               lochan_error *err) {
    struct chunk *chunk = splice->chunk;
    if (may_copy(splice, page)) {
        struct bounds measured = {0};
        if (!known && !bounds_measure(chunk->leaf, rows, &splice->work->scratch, &measured))
            return error_no_memory(err);
        return chunk_copy_page(chunk, page, rows->end.row, rows->end.entry - rows->end.value,
                               known ? known : &measured, err);
    }
    if (rows->dictionary && splice->shares_dictionary && chunk_uses_dictionary(chunk))
        rows->dictionary = &chunk->dictionary.entries;
    return chunk_add_rows(chunk, splice->work, rows, known, err);
}

/* `keep_encoding` has the chunk give up its dictionary where the source did. */
static lochan_status rewrite_page(struct splice *splice, size_t number, size_t begin, size_t end,
                                  bool keep_encoding, size_t *entry_count, lochan_error *err) {
    struct chunk *chunk = splice->chunk;
    struct parquet_page page;
    TRY(chunk_settle(chunk, splice->work, err));
    TRY(load_page(splice, number, &page, err));
    *entry_count += (size_t)page.header.value_count;
    if (keep_encoding && chunk_uses_dictionary(chunk) &&
        !parquet_encoding_is_dictionary(page.header.encoding))
        chunk->dictionary_state = DICTIONARY_CLOSED;

    struct bounds storage;
    const struct bounds *bounds = indexed_bounds(splice, number, &page, &storage);
    bool is_edited = replaces_values(splice) ? begin < end : has_delete(splice->edits, begin, end);
    if (!is_edited && bounds && may_copy(splice, &page))
        return chunk_copy_page(chunk, &page, page_rows(splice, number),
                               (size_t)splice->index.statistics[number].null_count, bounds, err);

    struct patch patch;
    TRY(decode_page(splice, number, &page, &patch.old, err));
    TRY(patch_compare(&patch, chunk->leaf, splice->work, splice->edits, begin, end,
                      page_position(splice, number), bounds, err));
    if (!patch.changes_anything) return keep_rows(splice, &page, &patch.old, bounds, err);
    return patch_apply(&patch, chunk, splice->work, splice->shares_dictionary, bounds, err);
}

static lochan_status rewrite_pages(struct splice *splice, bool keep_encoding, lochan_error *err) {
    size_t entry_count = 0;
    for (size_t number = 0, begin = splice->first_edit; number < splice->index.page_count;
         number++) {
        if (!page_rows(splice, number)) continue;
        size_t end = end_of_edits(splice, begin, number);
        TRY(rewrite_page(splice, number, begin, end, keep_encoding, &entry_count, err));
        begin = end;
    }
    if (entry_count != (uint64_t)splice->source->value_count)
        return error_set(err, LOCHAN_CORRUPT, "the pages do not add up to their chunk");
    splice->chunk->ends_with_spliced_page = true;
    return LOCHAN_OK;
}

/* Starts the chunk with the source's dictionary, so that the pages that use it can be copied. It
 * may grow to twice the limit, since giving it up means rewriting them all. */
static lochan_status share_dictionary(struct splice *splice, lochan_error *err) {
    struct chunk *chunk = splice->chunk;
    struct parquet_page page;
    TRY(read_dictionary(splice, &page, err));
    const struct parquet_values *values = &splice->work->source_dictionary.entries.values;
    /* After many deletes. */
    if (values->count / 2 > (uint64_t)splice->source->value_count) return LOCHAN_OK;
    TRY(dictionary_extend(&chunk->dictionary, values, err));
    chunk->dictionary_state = DICTIONARY_OPEN;
    chunk->dictionary_limit_bytes = 2 * chunk->options->dictionary_bytes;
    splice->shares_dictionary = true;
    if (splice->source->codec != chunk->options->codec) return LOCHAN_OK;
    buffer_append_bytes(&chunk->dictionary_page, page.raw);
    chunk->dictionary_record =
        (struct page_record){.header = page.header, .header_size = page.raw.size - page.body.size};
    return buffer_status(&chunk->dictionary_page, err);
}

/* Counting the entries in use takes a pass over the pages, so it is done only each time that the
 * dictionary doubles, and when it fills up. */
static bool is_due_for_audit(const struct splice *splice) {
    size_t before = dictionary_count(&splice->work->source_dictionary);
    size_t after = dictionary_count(&splice->chunk->dictionary);
    return splice->chunk->dictionary_state == DICTIONARY_FULL ||
           (after >= LEAST_AUDITED_ENTRIES && (before ^ after) > before);
}

static lochan_status audit_dictionary(struct splice *splice, bool *is_stale, lochan_error *err) {
    size_t count = dictionary_count(&splice->work->source_dictionary), used_count = 0;
    bool *used = arena_alloc(&splice->arena, count, sizeof *used);
    if (!used) return error_no_memory(err);
    for (size_t number = 0; number < splice->index.page_count; number++) {
        if (!page_rows(splice, number)) continue;
        struct parquet_page page;
        struct entries rows;
        TRY(load_page(splice, number, &page, err));
        if (!parquet_encoding_is_dictionary(page.header.encoding)) break;
        TRY(decode_page(splice, number, &page, &rows, err));
        for (size_t i = 0; i < rows.end.value; i++) used[entries_numbers(&rows)[i]] = true;
    }
    for (size_t i = 0; i < count; i++) used_count += used[i];
    *is_stale = used_count * 4 < count * 3;
    return LOCHAN_OK;
}

static lochan_status rewrite_into_empty_chunk(struct splice *splice, lochan_error *err) {
    if (has_dictionary(splice) && chunk_uses_dictionary(splice->chunk))
        TRY(share_dictionary(splice, err));
    TRY(rewrite_pages(splice, splice->shares_dictionary || !has_dictionary(splice), err));
    if (!splice->shares_dictionary) return LOCHAN_OK;
    /* The dictionary has not yet grown by the values of the open page. */
    TRY(chunk_seal(splice->chunk, splice->work, err));
    bool is_stale = false;
    if (is_due_for_audit(splice)) TRY(audit_dictionary(splice, &is_stale, err));
    if (!is_stale) return LOCHAN_OK;
    chunk_reset(splice->chunk);
    splice->shares_dictionary = false;
    return rewrite_pages(splice, false, err);
}

static lochan_status run(struct splice *splice, bool may_carry, lochan_error *err) {
    struct chunk *chunk = splice->chunk;
    const struct parquet_edits *edits = splice->edits;
    bool is_empty = !chunk_page_count(chunk) && !chunk_has_open_page(chunk);
    may_carry = may_carry && is_empty && splice->source->codec == chunk->options->codec &&
                !has_delete(edits, 0, edits->count);
    if (!may_carry || replaces_values(splice)) TRY(find_pages(splice, err));
    if (may_carry && replaces_values(splice)) {
        TRY(skip_idle_edits(splice, err));
        may_carry = splice->first_edit == edits->count;
    }
    if (!may_carry)
        return is_empty ? rewrite_into_empty_chunk(splice, err) : rewrite_pages(splice, false, err);
    chunk->carried_from = splice->from;
    chunk->carried_row_group = (size_t)(splice->group - parquet_footer(splice->from)->row_groups);
    return LOCHAN_OK;
}

static lochan_status splice_from(struct chunk *chunk, struct workspace *work,
                                 struct parquet_reader *from, size_t row_group,
                                 const struct parquet_edits *edits, lochan_error *err) {
    static const struct parquet_edits none;
    const struct parquet_row_group *group = &parquet_footer(from)->row_groups[row_group];
    struct splice splice = {.chunk = chunk,
                            .work = work,
                            .from = from,
                            .group = group,
                            .source = &group->chunks[chunk->leaf_index],
                            .edits = edits ? edits : &none};
    lochan_status status = run(&splice, edits != NULL, err);
    arena_release(&splice.arena);
    return parquet_wrap_error(from, chunk->leaf_index, status, err);
}

lochan_status splice_resume(struct chunk *chunk, struct workspace *work, lochan_error *err) {
    struct parquet_reader *from = chunk->carried_from;
    chunk->carried_from = NULL;
    if (from) TRY(splice_from(chunk, work, from, chunk->carried_row_group, NULL, err));
    return chunk_reopen(chunk, work, err);
}

lochan_status splice_chunk(struct chunk *chunk, struct workspace *work, struct parquet_reader *from,
                           size_t row_group, const struct parquet_edits *edits, lochan_error *err) {
    TRY(splice_resume(chunk, work, err));
    return splice_from(chunk, work, from, row_group, edits, err);
}
