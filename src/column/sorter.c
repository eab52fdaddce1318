/* Rows are sorted a budget at a time into runs, which wait in a scratch file and are then merged.
 * If all rows fit the budget, they are handed out from where they are. */
#include "column/sorter.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/memory.h"
#include "column/store.h"

/* The merge holds a chunk of each run, so wide rows make for short chunks. */
enum { CHUNK_ROWS = 1024, CHUNK_BYTES = 128 << 10, OUTPUT_CHUNKS = 4 };

struct run {
    size_t next_chunk, end_chunk;
    struct batch_view chunk;
    size_t row;
};

struct sorter {
    const size_t *keys;
    size_t key_count;
    uint64_t budget_bytes;
    struct batch held, chunk;
    struct buffer order; /* uint32_t: the held rows, sorted */
    size_t handed_out;   /* of them */
    size_t chunk_rows;   /* for the widest rows so far */
    bool is_draining;

    struct batch_store *store;
    struct buffer chunks, scratch; /* struct stored_batch; bytes */
    struct buffer runs;            /* struct run */
    struct run **heap;
    size_t heap_size;
};

lochan_status sorter_open(const struct field *schema, const size_t *keys, size_t key_count,
                          uint64_t budget_bytes, struct sorter **out, lochan_error *err) {
    struct sorter *sorter = *out = mem_alloc(sizeof *sorter);
    if (!sorter) return error_no_memory(err);
    *sorter = (struct sorter){.keys = keys,
                              .key_count = key_count,
                              .chunk_rows = CHUNK_ROWS,
                              .budget_bytes = MIN(budget_bytes, LIMIT_COLUMN_OFFSET / 2)};
    TRY(batch_init(&sorter->held, schema, err));
    TRY(batch_init(&sorter->chunk, schema, err));
    return batch_store_open(0, &sorter->store, err);
}

void sorter_close(struct sorter *sorter) {
    if (!sorter) return;
    for (size_t i = 0; i < BUFFER_COUNT(&sorter->runs, struct run); i++)
        batch_view_release(&BUFFER_ITEMS(&sorter->runs, struct run)[i].chunk);
    batch_release(&sorter->held);
    batch_release(&sorter->chunk);
    batch_store_close(sorter->store);
    buffer_release(&sorter->order);
    buffer_release(&sorter->chunks);
    buffer_release(&sorter->scratch);
    buffer_release(&sorter->runs);
    mem_free((void *)sorter->heap);
    mem_free(sorter);
}

static int compare_rows(const struct sorter *sorter, const struct batch *a, size_t a_row,
                        const struct batch *b, size_t b_row) {
    for (size_t i = 0; i < sorter->key_count; i++) {
        const struct column *x = &a->columns[sorter->keys[i]], *y = &b->columns[sorter->keys[i]];
        bool x_null = column_is_null(x, a_row), y_null = column_is_null(y, b_row);
        int order = x_null || y_null ? y_null - x_null : column_compare(x, a_row, y, b_row);
        if (order) return order;
    }
    return 0;
}

static int compare_held(const void *left, const void *right, void *argument) {
    const struct sorter *sorter = argument;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = compare_rows(sorter, &sorter->held, a, &sorter->held, b);
    return order ? order : ORDER_OF(a, b);
}

static lochan_status sort_held(struct sorter *sorter, lochan_error *err) {
    buffer_clear(&sorter->order);
    uint32_t *order = buffer_extend(&sorter->order, sorter->held.row_count * sizeof *order);
    if (!order) return error_no_memory(err);
    for (uint32_t row = 0; row < sorter->held.row_count; row++) order[row] = row;
    qsort_r(order, sorter->held.row_count, sizeof *order, compare_held, sorter);
    sorter->handed_out = 0;
    uint64_t row_bytes = 1 + batch_size_bytes(&sorter->held) / MAX(sorter->held.row_count, 1);
    sorter->chunk_rows = (size_t)MIN(sorter->chunk_rows, 1 + CHUNK_BYTES / row_bytes);
    return LOCHAN_OK;
}

static void take_held(struct sorter *sorter, size_t most, struct batch *out) {
    size_t count = MIN(most, sorter->held.row_count - sorter->handed_out);
    batch_clear(out);
    batch_append_rows(out, &sorter->held,
                      BUFFER_ITEMS(&sorter->order, uint32_t) + sorter->handed_out, count);
    sorter->handed_out += count;
}

static lochan_status store_run(struct sorter *sorter, lochan_error *err) {
    TRY(sort_held(sorter, err));
    struct run run = {.next_chunk = BUFFER_COUNT(&sorter->chunks, struct stored_batch)};
    while (sorter->handed_out < sorter->held.row_count) {
        take_held(sorter, sorter->chunk_rows, &sorter->chunk);
        struct stored_batch *stored = buffer_extend(&sorter->chunks, sizeof *stored);
        if (!stored) return error_no_memory(err);
        TRY(batch_store_put(sorter->store, &sorter->chunk, &sorter->scratch, stored, err));
    }
    run.end_chunk = BUFFER_COUNT(&sorter->chunks, struct stored_batch);
    buffer_append(&sorter->runs, &run, sizeof run);
    batch_clear(&sorter->held);
    return buffer_status(&sorter->runs, err);
}

lochan_status sorter_add(struct sorter *sorter, const struct batch *rows, lochan_error *err) {
    if (sorter->held.row_count &&
        batch_size_bytes(&sorter->held) + batch_size_bytes(rows) > sorter->budget_bytes)
        TRY(store_run(sorter, err));
    batch_append_range(&sorter->held, rows, 0, rows->row_count);
    return batch_status(&sorter->held, err);
}

static bool comes_before(const struct sorter *sorter, const struct run *a, const struct run *b) {
    int order = compare_rows(sorter, &a->chunk.batch, a->row, &b->chunk.batch, b->row);
    return order ? order < 0 : a < b;
}

static void sift_down(struct sorter *sorter, size_t at) {
    struct run **heap = sorter->heap;
    for (size_t child = 2 * at + 1; child < sorter->heap_size; at = child, child = 2 * at + 1) {
        if (child + 1 < sorter->heap_size && comes_before(sorter, heap[child + 1], heap[child]))
            child++;
        if (comes_before(sorter, heap[at], heap[child])) return;
        struct run *parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static lochan_status load_chunk(const struct sorter *sorter, struct run *run, lochan_error *err) {
    run->row = 0;
    return batch_store_get(sorter->store,
                           &BUFFER_ITEMS(&sorter->chunks, struct stored_batch)[run->next_chunk++],
                           sorter->chunk.schema, &run->chunk, err);
}

static lochan_status start_merge(struct sorter *sorter, lochan_error *err) {
    if (sorter->held.row_count) TRY(store_run(sorter, err));
    batch_release(&sorter->held);
    size_t count = BUFFER_COUNT(&sorter->runs, struct run);
    sorter->heap = (struct run **)mem_calloc(count, sizeof(struct run *));
    if (!sorter->heap) return error_no_memory(err);
    for (; sorter->heap_size < count; sorter->heap_size++) {
        sorter->heap[sorter->heap_size] =
            &BUFFER_ITEMS(&sorter->runs, struct run)[sorter->heap_size];
        TRY(load_chunk(sorter, sorter->heap[sorter->heap_size], err));
    }
    for (size_t at = count / 2; at--;) sift_down(sorter, at);
    return LOCHAN_OK;
}

static lochan_status merge_runs(struct sorter *sorter, struct batch *out, lochan_error *err) {
    batch_clear(out);
    while (sorter->heap_size && out->row_count < OUTPUT_CHUNKS * sorter->chunk_rows) {
        struct run *run = sorter->heap[0];
        batch_append_range(out, &run->chunk.batch, run->row++, 1);
        if (run->row == run->chunk.batch.row_count) {
            if (run->next_chunk < run->end_chunk)
                TRY(load_chunk(sorter, run, err));
            else
                sorter->heap[0] = sorter->heap[--sorter->heap_size];
        }
        sift_down(sorter, 0);
    }
    return LOCHAN_OK;
}

lochan_status sorter_next(struct sorter *sorter, struct batch *out, lochan_error *err) {
    bool has_runs = sorter->runs.size > 0;
    if (!sorter->is_draining) TRY(has_runs ? start_merge(sorter, err) : sort_held(sorter, err));
    sorter->is_draining = true;
    if (has_runs)
        TRY(merge_runs(sorter, out, err));
    else
        take_held(sorter, OUTPUT_CHUNKS * sorter->chunk_rows, out);
    return batch_status(out, err);
}
