/* Appends fill each page. A splice leaves every page that it changes, but for a chunk's last,
 * between half and twice as full, so that its neighbours need not change with it. */
#include "format/parquet/write/chunk.h"

#include "format/parquet/write/shred.h"

static void restart_dictionary(struct chunk *chunk) {
    bool wanted =
        !chunk->options->no_dictionaries && chunk->leaf->element->physical != PARQUET_BOOLEAN;
    dictionary_reset(&chunk->dictionary, chunk->leaf->width);
    chunk->dictionary_state = wanted ? DICTIONARY_ON_TRIAL : DICTIONARY_CLOSED;
    chunk->dictionary_limit_bytes = chunk->options->dictionary_bytes;
    chunk->trial_values = chunk->trial_repeats = 0;
    buffer_clear(&chunk->dictionary_page);
}

void chunk_reset(struct chunk *chunk) {
    chunk->carried_from = NULL;
    buffer_clear(&chunk->pages);
    buffer_clear(&chunk->records);
    arena_release(&chunk->bounds);
    if (chunk->shrinkage == 0)
        chunk->shrinkage = chunk->options->codec == PARQUET_UNCOMPRESSED ? 1 : 0.4;
    chunk->ends_with_spliced_page = false;
    entry_list_clear(&chunk->open);
    chunk->run_rows = 0;
    restart_dictionary(chunk);

    int32_t physical = chunk->leaf->element->physical;
    bool has_deltas = physical == PARQUET_INT32 || physical == PARQUET_INT64 ||
                      (physical == PARQUET_BYTE_ARRAY && chunk->leaf->order == PARQUET_ORDER_BYTES);
    chunk->delta_state =
        has_deltas && chunk->options->delta_encodings ? DELTA_UNTRIED : DELTA_DOES_NOT_PAY;
    chunk->habits = (struct compression_habits){0};
}

void chunk_release(struct chunk *chunk) {
    buffer_release(&chunk->pages);
    buffer_release(&chunk->records);
    arena_release(&chunk->bounds);
    entry_list_release(&chunk->open);
    buffer_release(&chunk->run_value);
    dictionary_release(&chunk->dictionary);
    buffer_release(&chunk->dictionary_page);
}

uint64_t chunk_size_bytes(const struct chunk *chunk) {
    if (chunk->carried_from) {
        const struct parquet_row_group *groups = parquet_footer(chunk->carried_from)->row_groups;
        return groups[chunk->carried_row_group].chunks[chunk->leaf_index].pages.size;
    }
    return chunk->pages.size + (uint64_t)((double)mark_weight(chunk->open.end) * chunk->shrinkage) +
           MAX(chunk->dictionary_page.size, dictionary_bytes(&chunk->dictionary) / 3);
}

/* ---- The open page ---- */

static lochan_status seal_run(struct chunk *chunk, struct workspace *work, lochan_error *err) {
    size_t count = chunk->run_rows;
    struct entries rows = {.end = {count, count, count, 0},
                           .values.plain = buffer_bytes(&chunk->run_value)};
    chunk->run_rows = 0;
    return chunk_encode_run(chunk, work, &rows, err);
}

lochan_status chunk_seal(struct chunk *chunk, struct workspace *work, lochan_error *err) {
    if (chunk->run_rows) return seal_run(chunk, work, err);
    if (!chunk->open.end.row) return LOCHAN_OK;
    struct entries rows;
    size_t size_before = chunk->pages.size;
    TRY(entry_list_view(&chunk->open, chunk->leaf, &rows, err));
    TRY(chunk_encode_page(chunk, work, &rows, NULL, err));
    chunk->shrinkage = (double)(chunk->pages.size - size_before) /
                       (double)MAX(mark_weight(rows.end), chunk->options->page_bytes / 8 + 1);
    entry_list_clear(&chunk->open);
    return LOCHAN_OK;
}

static bool is_underfull(const struct chunk *chunk, size_t rows, size_t weight) {
    return rows * 2 < chunk->options->page_rows && weight * 2 < chunk->options->page_bytes;
}

static size_t room(size_t limit, size_t used) { return limit > used ? limit - used : 0; }

/* At least one, if the open page is empty. */
static size_t rows_that_fit(const struct chunk *chunk, const struct parquet_input *input,
                            size_t begin, size_t count) {
    size_t room_bytes = room(chunk->options->page_bytes, mark_weight(chunk->open.end));
    size_t high = MIN(count, room(chunk->options->page_rows, chunk->open.end.row));
    size_t low = chunk->open.end.row ? 0 : 1;
    for (size_t guess = high; low < high; guess = low + (high - low + 1) / 2) {
        if (shred_weight(chunk->leaf, input, begin, guess) <= room_bytes)
            low = guess;
        else
            high = guess - 1;
    }
    return low;
}

/* Adds to `open` as many rows as fit, and ends the page if it is full. */
static lochan_status fill_page(struct chunk *chunk, struct workspace *work,
                               const struct parquet_input *input, size_t begin, size_t count,
                               size_t *taken, lochan_error *err) {
    *taken = rows_that_fit(chunk, input, begin, count);
    TRY(shred(chunk->leaf, input, begin, *taken, &chunk->open, err));
    bool full = *taken < count || chunk->open.end.row >= chunk->options->page_rows;
    return full ? chunk_seal(chunk, work, err) : LOCHAN_OK;
}

static struct bytes run_constant(const struct chunk *chunk) {
    return (struct bytes){chunk->run_value.data + 4, chunk->run_value.size - 4};
}

/* Makes way for rows of other values. */
static lochan_status end_run(struct chunk *chunk, struct workspace *work, lochan_error *err) {
    if (!chunk->run_rows) return LOCHAN_OK;
    if (!is_underfull(chunk, chunk->run_rows, chunk->run_rows * chunk->run_value.size))
        return seal_run(chunk, work, err);
    struct parquet_input input = {.constant = run_constant(chunk)};
    size_t count = chunk->run_rows;
    chunk->run_rows = 0;
    return shred(chunk->leaf, &input, 0, count, &chunk->open, err);
}

static lochan_status extend_run(struct chunk *chunk, struct workspace *work, struct bytes constant,
                                size_t count, size_t *taken, lochan_error *err) {
    if (!chunk->run_rows) {
        uint32_t size = (uint32_t)constant.size;
        buffer_clear(&chunk->run_value);
        buffer_append(&chunk->run_value, &size, sizeof size);
        buffer_append_bytes(&chunk->run_value, constant);
        TRY(buffer_status(&chunk->run_value, err));
    }
    *taken = MIN(count, chunk->options->page_rows - chunk->run_rows);
    chunk->run_rows += *taken;
    return chunk->run_rows == chunk->options->page_rows ? seal_run(chunk, work, err) : LOCHAN_OK;
}

lochan_status chunk_append(struct chunk *chunk, struct workspace *work,
                           const struct parquet_input *input, size_t begin, size_t count,
                           lochan_error *err) {
    if (chunk->run_rows && (input->column || !bytes_equal(input->constant, run_constant(chunk))))
        TRY(end_run(chunk, work, err));
    for (size_t taken; count; begin += taken, count -= taken) {
        if (!input->column && !chunk->open.end.row && chunk_uses_dictionary(chunk) &&
            dictionary_bytes(&chunk->dictionary) < chunk->dictionary_limit_bytes)
            TRY(extend_run(chunk, work, input->constant, count, &taken, err));
        else
            TRY(fill_page(chunk, work, input, begin, count, &taken, err));
    }
    return LOCHAN_OK;
}

/* ---- Rows of other pages ---- */

/* Passes rows through the open page. One is not ended if what is left would be underfull. */
static lochan_status pour(struct chunk *chunk, struct workspace *work, const struct entries *rows,
                          lochan_error *err) {
    size_t row_weight = entries_plain_bytes(rows) / MAX(rows->end.row, 1) + 1;
    for (struct mark at = {0}; at.row < rows->end.row;) {
        size_t left = rows->end.row - at.row;
        size_t room_rows = room(chunk->options->page_rows, chunk->open.end.row);
        size_t room_bytes = room(chunk->options->page_bytes, mark_weight(chunk->open.end));
        size_t count = MIN(MIN(left, room_rows), (room_bytes + row_weight - 1) / row_weight);
        if (!count && is_underfull(chunk, left, left * row_weight)) count = left;
        if (!count) TRY(chunk_seal(chunk, work, err));
        struct mark next = entries_advance(rows, at, count);
        entry_list_expand(&chunk->open, rows, at, next);
        at = next;
    }
    return buffer_status(&chunk->open.values, err);
}

lochan_status chunk_add_rows(struct chunk *chunk, struct workspace *work,
                             const struct entries *rows, const struct bounds *bounds,
                             lochan_error *err) {
    TRY(end_run(chunk, work, err));
    bool is_foreign = rows->dictionary && rows->dictionary != &chunk->dictionary.entries;
    bool is_overfull = rows->end.row / 2 > chunk->options->page_rows ||
                       mark_weight(rows->end) / 2 > chunk->options->page_bytes;
    if (chunk_has_open_page(chunk) || is_foreign || is_overfull ||
        is_underfull(chunk, rows->end.row, entries_plain_bytes(rows)))
        return pour(chunk, work, rows, err);
    return chunk_encode_page(chunk, work, rows, bounds, err);
}

lochan_status chunk_settle(struct chunk *chunk, struct workspace *work, lochan_error *err) {
    TRY(end_run(chunk, work, err));
    if (is_underfull(chunk, chunk->open.end.row, mark_weight(chunk->open.end))) return LOCHAN_OK;
    return chunk_seal(chunk, work, err);
}

/* Moves the last page to `work`, where what is added next cannot overwrite it. */
static lochan_status pop_page(struct chunk *chunk, struct workspace *work, struct entries *rows,
                              lochan_error *err) {
    struct page_record last = chunk_records(chunk)[chunk_page_count(chunk) - 1];
    size_t size = last.header_size + (size_t)last.header.compressed_bytes;
    chunk->records.size -= sizeof last;
    chunk->pages.size -= size;
    buffer_clear(&work->reopened);
    buffer_append(&work->reopened, chunk->pages.data + chunk->pages.size, size);
    TRY(buffer_status(&work->reopened, err));

    struct parquet_page page = {
        .header = last.header,
        .raw = buffer_bytes(&work->reopened),
        .body = {work->reopened.data + last.header_size, size - last.header_size}};
    TRY(parquet_decode_page(chunk->options->codec, chunk->leaf, &page,
                            dictionary_count(&chunk->dictionary), &work->decoded, err));
    return entries_of_page(chunk->leaf, &work->decoded, last.row_count, &chunk->dictionary.entries,
                           &work->starts, rows, err);
}

lochan_status chunk_reopen(struct chunk *chunk, struct workspace *work, lochan_error *err) {
    if (!chunk->ends_with_spliced_page) return LOCHAN_OK;
    chunk->ends_with_spliced_page = false;
    if (!chunk_has_open_page(chunk) && chunk_page_count(chunk)) {
        const struct page_record *last = &chunk_records(chunk)[chunk_page_count(chunk) - 1];
        if (last->row_count >= chunk->options->page_rows ||
            (size_t)last->header.uncompressed_bytes >= chunk->options->page_bytes)
            return LOCHAN_OK;
        struct entries rows;
        TRY(pop_page(chunk, work, &rows, err));
        TRY(pour(chunk, work, &rows, err));
    }
    /* What was decided on less than a page of values is decided again. */
    if (!chunk_page_count(chunk)) restart_dictionary(chunk);
    return LOCHAN_OK;
}

lochan_status chunk_finish(struct chunk *chunk, struct workspace *work, lochan_error *err) {
    TRY(chunk_seal(chunk, work, err));
    if (!parquet_encoding_is_dictionary(chunk_records(chunk)[0].header.encoding)) {
        buffer_clear(&chunk->dictionary_page);
        return LOCHAN_OK;
    }
    if (chunk->dictionary_page.size &&
        (size_t)chunk->dictionary_record.header.value_count == dictionary_count(&chunk->dictionary))
        return LOCHAN_OK;
    return chunk_encode_dictionary(chunk, work, err);
}
