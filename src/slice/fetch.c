#include "slice/fetch.h"

#include "base/limits.h"
#include "base/memory.h"

enum {
    LEAST_BUDGET_BYTES = 1 << 16,
    MOST_BUDGET_BYTES = 1 << 29,
    /* How much decoding may add: to each value, and to a compressed block as a factor. */
    VALUE_GROWTH_BYTES = 8,
    PARQUET_GROWTH = 8,
    WANTED_OVERHEAD_BYTES = 32,
};

static size_t column_count(const struct fetch *fetch) {
    return fetch->projector->schema.child_count;
}

/* The index of the block that holds a record of the logs. */
static size_t block_of(const struct merge *merge, uint32_t record) {
    size_t low = 0;
    for (size_t high = log_set_count(&merge->logs); low + 1 < high;) {
        size_t middle = (low + high) / 2;
        *(log_set_block(&merge->logs, middle)->first_record <= record ? &low : &high) = middle;
    }
    return low;
}

/* ---- Sizes ---- */

uint64_t fetch_size_bytes(const struct fetch *fetch, const struct change *change) {
    const struct merge *merge = fetch->merge;
    uint64_t size = 0;
    for (uint32_t record = change->record; record != NO_RECORD;
         record = merge_fallback(merge, record)) {
        size += WANTED_OVERHEAD_BYTES + column_count(fetch) * VALUE_GROWTH_BYTES;
        if (record >= merge->record_count) {
            size += fetch->edits->row_bytes / fetch->edits->row_count;
            break;
        }
        const struct counted_block *block = log_set_block(&merge->logs, block_of(merge, record));
        size += block->content_bytes * (block->type == LOG_BLOCK_PARQUET ? PARQUET_GROWTH : 1) /
                block->record_count;
    }
    /* Rows are held once in the order of the logs, and once in that of the changes. */
    return 2 * size;
}

uint64_t fetch_budget_bytes(const struct fetch *fetch) {
    uint64_t budget = fetch->merge->source.memory_bytes;
    return budget ? MIN(MAX(budget, LEAST_BUDGET_BYTES), MOST_BUDGET_BYTES) : MOST_BUDGET_BYTES;
}

size_t fetch_fitting(const struct fetch *fetch, const struct change *changes, size_t count) {
    uint64_t size = 0, budget = fetch_budget_bytes(fetch);
    for (size_t i = 0; i < count; i++) {
        size += fetch_size_bytes(fetch, &changes[i]);
        if (i && size > budget) return i;
    }
    return count;
}

/* ---- Reading records ---- */

static lochan_status open_block(struct fetch *fetch, size_t index, lochan_error *err) {
    struct log_set *logs = &fetch->merge->logs;
    projected_rows_close(&fetch->rows);
    fetch->block = log_set_block(logs, index);
    fetch->first_decoded = fetch->block->first_record;
    if (!fetch->decoded.schema) TRY(batch_init(&fetch->decoded, &fetch->projector->schema, err));
    batch_clear(&fetch->decoded);
    TRY(log_set_rows(logs, fetch->block, fetch->projector, &fetch->rows, err));
    if (!logs->has_partial_blocks) return LOCHAN_OK;

    size_t count = column_count(fetch);
    if (!fetch->supplied) fetch->supplied = mem_calloc(log_set_count(logs), MAX(count, 1));
    if (!fetch->supplied) return error_no_memory(err);
    for (size_t i = 0; i < count; i++)
        fetch->supplied[index * count + i] =
            !fetch->block->partial || fetch->projector->columns[i] == META_RECORD_KEY ||
            field_match(fetch->rows.stored.schema, fetch->projector->schema.children[i].name) !=
                FIELD_ABSENT;
    return LOCHAN_OK;
}

/* Brings a record of the logs into `decoded`. */
static lochan_status seek(struct fetch *fetch, uint32_t record, lochan_error *err) {
    if (!fetch->block || record < fetch->first_decoded ||
        record - fetch->block->first_record >= fetch->block->record_count)
        TRY(open_block(fetch, block_of(fetch->merge, record), err));
    while (record - fetch->first_decoded >= fetch->decoded.row_count) {
        fetch->first_decoded += (uint32_t)fetch->decoded.row_count;
        TRY(projected_rows_next(&fetch->rows, &fetch->decoded, err));
        if (fetch->decoded.row_count == 0)
            return error_set(err, LOCHAN_CORRUPT, "%s changed while it was read",
                             fetch->rows.cursor.source->name);
    }
    return LOCHAN_OK;
}

/* Sets `rows` to a batch that has a record of the logs or the edits, and `first` to the number of
 * its first row. */
static lochan_status find_record(struct fetch *fetch, uint32_t record, const struct batch **rows,
                                 uint32_t *first, lochan_error *err) {
    uint32_t logged = fetch->merge->record_count;
    if (record < logged) {
        TRY(seek(fetch, record, err));
        *rows = &fetch->decoded;
        *first = fetch->first_decoded;
        return LOCHAN_OK;
    }
    TRY(key_edits_view_rows(fetch->edits, record - logged, &fetch->edit_rows, first, err));
    *rows = &fetch->edit_rows.batch;
    *first += logged;
    return LOCHAN_OK;
}

/* A record or a base position, and which of the caller's requests it answers. */
struct wanted {
    uint64_t number;
    uint32_t request;
};

static int compare_wanted(const void *a, const void *b) {
    return ORDER_OF(((const struct wanted *)a)->number, ((const struct wanted *)b)->number);
}

/* Rows read in the order of their storage, and for each request the row that answers it. */
struct answers {
    struct buffer wanted;
    struct batch rows;
    uint32_t *by_request;
    bool in_order; /* request i is answered by row i */
};

static void want(struct answers *answers, uint64_t number) {
    struct wanted wanted = {number, (uint32_t)BUFFER_COUNT(&answers->wanted, struct wanted)};
    buffer_append(&answers->wanted, &wanted, sizeof wanted);
}

static lochan_status sort_wanted(const struct fetch *fetch, struct answers *answers,
                                 lochan_error *err) {
    TRY(buffer_status(&answers->wanted, err));
    buffer_sort(&answers->wanted, sizeof(struct wanted), compare_wanted);
    size_t count = BUFFER_COUNT(&answers->wanted, struct wanted);
    answers->by_request = mem_calloc(count, sizeof *answers->by_request);
    if (!answers->by_request) return error_no_memory(err);
    answers->in_order = true;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t request = BUFFER_ITEMS(&answers->wanted, struct wanted)[i].request;
        answers->by_request[request] = i;
        answers->in_order &= request == i;
    }
    return batch_init(&answers->rows, &fetch->projector->schema, err);
}

static void answers_release(struct answers *answers) {
    buffer_release(&answers->wanted);
    batch_release(&answers->rows);
    mem_free(answers->by_request);
}

static lochan_status read_records(struct fetch *fetch, struct answers *answers, lochan_error *err) {
    enum { ROWS_A_COPY = 1024 };
    TRY(sort_wanted(fetch, answers, err));
    const struct wanted *wanted = BUFFER_ITEMS(&answers->wanted, struct wanted);
    for (size_t i = 0, count = BUFFER_COUNT(&answers->wanted, struct wanted); i < count;) {
        const struct batch *from;
        uint32_t first;
        TRY(find_record(fetch, (uint32_t)wanted[i].number, &from, &first, err));
        while (i < count && wanted[i].number - first < from->row_count) {
            uint32_t rows[ROWS_A_COPY];
            size_t taken = 0;
            do rows[taken++] = (uint32_t)wanted[i++].number - first;
            while (i < count && taken < ROWS_A_COPY && wanted[i].number - first < from->row_count);
            batch_append_rows(&answers->rows, from, rows, taken);
        }
    }
    return batch_status(&answers->rows, err);
}

static lochan_status read_base_rows(struct fetch *fetch, struct answers *answers,
                                    lochan_error *err) {
    TRY(sort_wanted(fetch, answers, err));
    size_t count = BUFFER_COUNT(&answers->wanted, struct wanted);
    if (count == 0) return LOCHAN_OK;
    TRY(merge_open_base(fetch->merge, err));
    uint64_t *positions = mem_calloc(count, sizeof *positions);
    if (!positions) return error_no_memory(err);
    for (size_t i = 0; i < count; i++)
        positions[i] = BUFFER_ITEMS(&answers->wanted, struct wanted)[i].number;
    lochan_status status =
        projector_take(fetch->projector, fetch->merge->base, positions, count, &answers->rows, err);
    mem_free(positions);
    return status;
}

/* ---- Putting rows together ---- */

/* Whether a change's chain of records leaves columns to its base row. */
static bool needs_base(const struct merge *merge, const struct change *change) {
    if (!merge->logs.has_partial_blocks || change->position == NO_POSITION) return false;
    uint32_t last = change->record;
    while (merge_fallback(merge, last) != NO_RECORD) last = merge_fallback(merge, last);
    return last < merge->record_count &&
           log_set_block(&merge->logs, block_of(merge, last))->partial;
}

static bool supplies(const struct fetch *fetch, uint32_t record, size_t column) {
    return record >= fetch->merge->record_count ||
           fetch->supplied[block_of(fetch->merge, record) * column_count(fetch) + column];
}

/* Walks the chains in the order in which fetch_rows made its requests. */
static void assemble_column(const struct fetch *fetch, const struct change *changes, size_t count,
                            const struct answers *logs, const struct answers *base, size_t column,
                            struct column *out) {
    size_t log_request = 0, base_request = 0;
    for (size_t i = 0; i < count; i++) {
        if (changes[i].record == NO_RECORD) continue;
        const struct answers *from = NULL;
        size_t request = 0;
        for (uint32_t record = changes[i].record; record != NO_RECORD;
             record = merge_fallback(fetch->merge, record), log_request++) {
            if (from || !supplies(fetch, record, column)) continue;
            from = logs;
            request = log_request;
        }
        bool has_base = needs_base(fetch->merge, &changes[i]);
        if (has_base && !from) {
            from = base;
            request = base_request;
        }
        base_request += has_base;
        if (from)
            column_append_range(out, &from->rows.columns[column], from->by_request[request], 1);
        else
            column_append_nulls(out, 1);
    }
}

lochan_status fetch_rows(struct fetch *fetch, const struct change *changes, size_t count,
                         struct batch *out, lochan_error *err) {
    const struct merge *merge = fetch->merge;
    struct answers logs = {0}, base = {0};
    batch_clear(out);
    for (size_t i = 0; i < count; i++) {
        if (changes[i].record == NO_RECORD) continue;
        out->row_count++;
        for (uint32_t record = changes[i].record; record != NO_RECORD;
             record = merge_fallback(merge, record))
            want(&logs, record);
        if (needs_base(merge, &changes[i])) want(&base, changes[i].position);
    }
    lochan_status status;
    TRY_OR_DONE(read_records(fetch, &logs, err));
    TRY_OR_DONE(read_base_rows(fetch, &base, err));
    for (size_t i = 0; i < column_count(fetch); i++) {
        if (merge->logs.has_partial_blocks)
            assemble_column(fetch, changes, count, &logs, &base, i, &out->columns[i]);
        else if (logs.in_order)
            column_swap(&out->columns[i], &logs.rows.columns[i]);
        else
            column_append_rows(&out->columns[i], &logs.rows.columns[i], logs.by_request,
                               out->row_count);
    }
    status = batch_status(out, err);
done:
    answers_release(&logs);
    answers_release(&base);
    return status;
}

void fetch_release(struct fetch *fetch) {
    projected_rows_close(&fetch->rows);
    batch_release(&fetch->decoded);
    batch_view_release(&fetch->edit_rows);
    mem_free(fetch->supplied);
    *fetch = (struct fetch){0};
}
