#include "format/parquet/write/chunk.h"
#include "format/parquet/write/encoding.h"

/* A dictionary is judged on this many values, or at the end of a page on at least the fewer. */
#define TRIAL_VALUES 2048
#define TRIAL_LEAST_VALUES 32

/* The name in the format's first version, which Hudi's own files use. */
#define DICTIONARY_ENCODING PARQUET_PLAIN_DICTIONARY

/* ---- Storing a body ---- */

static struct page_record put_page(struct parquet_page_header header, size_t body_size,
                                   struct bytes stored, struct buffer *out) {
    header.uncompressed_bytes = (int32_t)body_size;
    header.compressed_bytes = (int32_t)stored.size;
    header.has_crc = true;
    header.crc = parquet_crc(stored);
    header.definition_encoding = header.repetition_encoding = PARQUET_RLE;
    size_t start = out->size;
    encode_page_header(&header, out);
    struct page_record record = {.header = header, .header_size = out->size - start};
    buffer_append_bytes(out, stored);
    return record;
}

static lochan_status add_record(struct chunk *chunk, struct page_record record, size_t null_count,
                                const struct bounds *bounds, lochan_error *err) {
    TRY(buffer_status(&chunk->pages, err));
    TRY(bounds_store(chunk->leaf, bounds, null_count, &chunk->bounds, &record.statistics, err));
    buffer_append(&chunk->records, &record, sizeof record);
    return buffer_status(&chunk->records, err);
}

static lochan_status begin_body(const struct chunk *chunk, struct workspace *work,
                                const struct entries *rows, lochan_error *err) {
    const struct parquet_leaf *leaf = chunk->leaf;
    size_t count = rows->end.entry;
    if (count > INT32_MAX)
        return error_set(err, LOCHAN_REFUSED, "a row of %zu values is too large", count);
    buffer_clear(&work->body);
    if (leaf->max_repetition)
        encode_levels(rows->repetition, count, leaf->max_repetition, &work->scratch, &work->body);
    if (leaf->max_definition)
        encode_levels(rows->definition, count, leaf->max_definition, &work->scratch, &work->body);
    return LOCHAN_OK;
}

static lochan_status end_body(struct chunk *chunk, struct workspace *work,
                              const struct entries *rows, enum parquet_encoding encoding,
                              const struct bounds *bounds, lochan_error *err) {
    TRY(buffer_status(&work->body, err));
    if (chunk->habits.encoding != encoding)
        chunk->habits = (struct compression_habits){.encoding = encoding};
    TRY(compress_by_habit(chunk->options, &chunk->habits, work, err));
    struct parquet_page_header header = {
        .type = PARQUET_DATA_PAGE, .value_count = (int32_t)rows->end.entry, .encoding = encoding};
    struct page_record record =
        put_page(header, work->body.size, buffer_bytes(&work->compressed), &chunk->pages);
    size_t plain_bytes = encoding == PARQUET_DELTA_BYTE_ARRAY ? rows->values.plain.size : 0;
    TRY(parquet_check_page_size(&record.header, plain_bytes, LOCHAN_REFUSED, err));
    record.row_count = rows->end.row;
    return add_record(chunk, record, rows->end.entry - rows->end.value, bounds, err);
}

lochan_status chunk_copy_page(struct chunk *chunk, const struct parquet_page *page,
                              size_t row_count, size_t null_count, const struct bounds *bounds,
                              lochan_error *err) {
    struct page_record record = {.header = page->header,
                                 .header_size = page->raw.size - page->body.size,
                                 .row_count = row_count};
    buffer_append_bytes(&chunk->pages, page->raw);
    return add_record(chunk, record, null_count, bounds, err);
}

/* ---- Dictionary pages ---- */

lochan_status chunk_encode_dictionary(struct chunk *chunk, struct workspace *work,
                                      lochan_error *err) {
    struct bytes body = chunk->dictionary.entries.values.plain;
    TRY(compress_body(chunk->options, body, work, err));
    struct parquet_page_header header = {.type = PARQUET_DICTIONARY_PAGE,
                                         .value_count =
                                             (int32_t)dictionary_count(&chunk->dictionary),
                                         .encoding = DICTIONARY_ENCODING};
    buffer_clear(&chunk->dictionary_page);
    chunk->dictionary_record =
        put_page(header, body.size, buffer_bytes(&work->compressed), &chunk->dictionary_page);
    TRY(buffer_status(&chunk->dictionary_page, err));
    return parquet_check_page_size(&chunk->dictionary_record.header, 0, LOCHAN_REFUSED, err);
}

/* Among n values drawn from d distinct ones, about n * n / 2d repeat an earlier one. So a small
 * sample tells whether the dictionary will stay within half of its limit. A value that repeats its
 * neighbour says nothing of that, but long runs of them pay in any case. */
static bool dictionary_promises(const struct chunk *chunk) {
    size_t seen = chunk->trial_values, distinct = dictionary_count(&chunk->dictionary);
    if (distinct <= seen / 4) return true;
    size_t capacity =
        chunk->dictionary_limit_bytes / (dictionary_bytes(&chunk->dictionary) / distinct);
    size_t draws = seen - chunk->trial_repeats;
    return draws > distinct && (draws - distinct) * capacity >= draws * draws;
}

static void judge_dictionary(struct chunk *chunk, const uint32_t *numbers, size_t count) {
    chunk->trial_values += count;
    for (size_t i = 1; i < count; i++) chunk->trial_repeats += numbers[i] == numbers[i - 1];
    if (chunk->trial_values >= TRIAL_LEAST_VALUES)
        chunk->dictionary_state = dictionary_promises(chunk) ? DICTIONARY_OPEN : DICTIONARY_CLOSED;
}

lochan_status chunk_number_rows(struct chunk *chunk, struct workspace *work, struct entries *rows,
                                lochan_error *err) {
    struct dictionary *dictionary = &chunk->dictionary;
    size_t count = rows->end.value, count_before = dictionary_count(dictionary), done = 0;
    buffer_clear(&work->numbers);
    uint32_t *numbers = buffer_extend(&work->numbers, count * sizeof *numbers);
    if (!numbers) return error_no_memory(err);

    const uint8_t *at = rows->values.plain.data;
    if (chunk->dictionary_state == DICTIONARY_ON_TRIAL) {
        done = MIN(count, TRIAL_VALUES);
        TRY(dictionary_number(dictionary, &at, done, numbers, err));
        judge_dictionary(chunk, numbers, done);
    }
    if (chunk_uses_dictionary(chunk))
        TRY(dictionary_number(dictionary, &at, count - done, numbers + done, err));
    if (dictionary_count(dictionary) > count_before &&
        dictionary_bytes(dictionary) > chunk->dictionary_limit_bytes)
        chunk->dictionary_state = DICTIONARY_FULL;
    if (!chunk_uses_dictionary(chunk)) {
        dictionary_truncate(dictionary, count_before);
        return LOCHAN_OK;
    }
    entries_use_numbers(rows, &dictionary->entries, numbers);
    return LOCHAN_OK;
}

/* Starts the values of a page that uses the dictionary, and returns the width of its numbers. */
static unsigned put_bit_width(const struct chunk *chunk, struct buffer *body) {
    unsigned bits = bits_to_hold(MAX(dictionary_count(&chunk->dictionary), 2) - 1);
    buffer_append_byte(body, (uint8_t)bits);
    return bits;
}

lochan_status chunk_encode_run(struct chunk *chunk, struct workspace *work,
                               const struct entries *rows, lochan_error *err) {
    const uint8_t *at = rows->values.plain.data;
    uint32_t number;
    TRY(dictionary_number(&chunk->dictionary, &at, 1, &number, err));
    chunk->trial_values += rows->end.value;
    chunk->trial_repeats += rows->end.value - 1;
    struct bounds bounds = {0};
    bounds_include(chunk->leaf, &bounds,
                   parquet_value_at(&chunk->dictionary.entries.values, number));
    TRY(begin_body(chunk, work, rows, err));
    encode_hybrid_run(number, rows->end.value, put_bit_width(chunk, &work->body), &work->body);
    return end_body(chunk, work, rows, DICTIONARY_ENCODING, &bounds, err);
}

static bool is_run(const struct parquet_values *values) {
    if (values->count < 2) return false;
    const uint8_t *second = values->plain.data;
    plain_next(&second, values->width);
    size_t stride = (size_t)(second - values->plain.data);
    return values->plain.size == stride * values->count &&
           memcmp(values->plain.data, second, values->plain.size - stride) == 0;
}

/* ---- Other pages ---- */

static enum parquet_encoding put_values(const struct chunk *chunk, struct workspace *work,
                                        const struct parquet_values *values, bool as_deltas) {
    if (chunk->leaf->element->physical == PARQUET_BOOLEAN) {
        encode_booleans(values->plain, &work->body);
    } else if (!as_deltas) {
        buffer_append_bytes(&work->body, values->plain);
    } else if (values->width) {
        encode_delta_integers(values, &work->body);
        return PARQUET_DELTA_BINARY_PACKED;
    } else {
        encode_delta_bytes(values, &work->scratch, &work->body);
        return PARQUET_DELTA_BYTE_ARRAY;
    }
    return PARQUET_PLAIN;
}

/* Settles the matter for the chunk by compressing one page's values both ways. */
static lochan_status try_deltas(struct chunk *chunk, struct workspace *work,
                                const struct parquet_values *values, lochan_error *err) {
    size_t sizes[2];
    for (size_t as_deltas = 0; as_deltas < 2; as_deltas++) {
        buffer_clear(&work->body);
        put_values(chunk, work, values, as_deltas);
        TRY(buffer_status(&work->body, err));
        TRY(compress_body(chunk->options, buffer_bytes(&work->body), work, err));
        sizes[as_deltas] = work->compressed.size;
    }
    chunk->delta_state = sizes[1] < sizes[0] ? DELTA_PAYS : DELTA_DOES_NOT_PAY;
    return LOCHAN_OK;
}

lochan_status chunk_encode_page(struct chunk *chunk, struct workspace *work,
                                const struct entries *rows, const struct bounds *bounds,
                                lochan_error *err) {
    struct entries page = *rows;
    if (!page.dictionary && chunk_uses_dictionary(chunk)) {
        if (is_run(&page.values) &&
            dictionary_bytes(&chunk->dictionary) < chunk->dictionary_limit_bytes)
            return chunk_encode_run(chunk, work, rows, err);
        TRY(chunk_number_rows(chunk, work, &page, err));
    }

    struct bounds measured = {0};
    /* Numbers are quicker to scan than to look up. Text is better compared once for each value. */
    bool scan =
        chunk->leaf->order != PARQUET_ORDER_BYTES && chunk->leaf->order != PARQUET_ORDER_DECIMAL;
    if (!bounds && !bounds_measure(chunk->leaf, scan ? rows : &page, &work->scratch, &measured))
        return error_no_memory(err);

    if (!page.dictionary && page.end.value && chunk->delta_state == DELTA_UNTRIED)
        TRY(try_deltas(chunk, work, &page.values, err));
    TRY(begin_body(chunk, work, &page, err));
    enum parquet_encoding encoding = DICTIONARY_ENCODING;
    if (page.dictionary)
        encode_hybrid(entries_numbers(&page), page.end.value, put_bit_width(chunk, &work->body),
                      &work->body);
    else
        encoding = put_values(chunk, work, &page.values,
                              page.end.value && chunk->delta_state == DELTA_PAYS);
    return end_body(chunk, work, &page, encoding, bounds ? bounds : &measured, err);
}
