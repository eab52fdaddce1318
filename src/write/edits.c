#include "write/edits.h"

#include "base/memory.h"

/* ---- Sorting ---- */

static uint64_t key_of(const struct edit *edit, bool by_position) {
    return by_position ? edit->position : edit->row;
}

/* A radix sort, which is stable. */
static lochan_status sort_edits(struct buffer *buffer, bool by_position, lochan_error *err) {
    enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };
    size_t count = BUFFER_COUNT(buffer, struct edit);
    uint64_t all_bits = 0, last = 0;
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        uint64_t key = key_of(&BUFFER_ITEMS(buffer, struct edit)[i], by_position);
        is_sorted &= last <= key;
        all_bits |= last = key;
    }
    if (is_sorted) return LOCHAN_OK;
    struct buffer other = {0};
    if (!buffer_extend(&other, buffer->size)) return error_no_memory(err);
    for (unsigned shift = 0; shift < 64 && all_bits >> shift; shift += DIGIT_BITS) {
        const struct edit *from = BUFFER_ITEMS(buffer, struct edit);
        struct edit *to = BUFFER_ITEMS(&other, struct edit);
        size_t starts[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(key_of(&from[i], by_position) >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++) starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(key_of(&from[i], by_position) >> shift) % DIGITS]++] = from[i];
        struct buffer sorted = other;
        other = *buffer;
        *buffer = sorted;
    }
    buffer_release(&other);
    return LOCHAN_OK;
}

lochan_status edits_sort_by_position(struct buffer *edits, lochan_error *err) {
    return sort_edits(edits, true, err);
}

/* ---- Lists ---- */

lochan_status edit_list_seal(struct edit_list *list, struct batch_store *store, lochan_error *err) {
    if (!list->pending.size) return LOCHAN_OK;
    list->store = store;
    TRY(sort_edits(&list->pending, false, err));
    struct stored_batch run;
    TRY(batch_store_put_bytes(store, buffer_bytes(&list->pending), &run, err));
    buffer_release(&list->pending);
    buffer_append(&list->runs, &run, sizeof run);
    return buffer_status(&list->runs, err);
}

void edit_list_release(struct edit_list *list) {
    buffer_release(&list->pending);
    buffer_release(&list->runs);
}

/* ---- Reading: the runs are merged ---- */

enum { EDITS_A_READ = 256 };

struct run_cursor {
    const struct stored_batch *run;
    uint64_t read_bytes;
    size_t next, count;
    struct edit edits[EDITS_A_READ];
};

/* Leaves `count` 0 at the end of the run. */
static lochan_status read_on(const struct edit_reader *reader, struct run_cursor *cursor,
                             lochan_error *err) {
    size_t size = (size_t)MIN(cursor->run->size_bytes - cursor->read_bytes, sizeof cursor->edits);
    TRY(batch_store_get_bytes(reader->list->store, cursor->run, cursor->read_bytes, cursor->edits,
                              size, err));
    cursor->read_bytes += size;
    cursor->next = 0;
    cursor->count = size / sizeof(struct edit);
    return LOCHAN_OK;
}

static uint32_t next_row(const struct run_cursor *cursor) {
    return cursor->edits[cursor->next].row;
}

static void sift_down(struct edit_reader *reader, size_t at) {
    struct run_cursor **heap = reader->heap;
    for (size_t child = 2 * at + 1; child < reader->heap_size; at = child, child = 2 * at + 1) {
        child += child + 1 < reader->heap_size && next_row(heap[child + 1]) < next_row(heap[child]);
        if (next_row(heap[at]) <= next_row(heap[child])) return;
        struct run_cursor *parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

lochan_status edit_reader_start(struct edit_reader *reader, const struct edit_list *list,
                                unsigned kinds, lochan_error *err) {
    edit_reader_release(reader);
    if (list->pending.size) return error_set(err, LOCHAN_USAGE, "the edits were not sealed");
    size_t count = list->kinds & kinds ? BUFFER_COUNT(&list->runs, struct stored_batch) : 0;
    *reader = (struct edit_reader){
        .list = list,
        .kinds = kinds,
        .cursors = mem_calloc(count, sizeof(struct run_cursor)),
        .heap = (struct run_cursor **)mem_calloc(count, sizeof(struct run_cursor *))};
    if (!reader->cursors || !reader->heap) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        reader->cursors[i].run = &BUFFER_ITEMS(&list->runs, struct stored_batch)[i];
        reader->heap[reader->heap_size++] = &reader->cursors[i];
        TRY(read_on(reader, &reader->cursors[i], err));
    }
    for (size_t at = count / 2; at--;) sift_down(reader, at);
    return LOCHAN_OK;
}

void edit_reader_release(struct edit_reader *reader) {
    mem_free(reader->cursors);
    mem_free((void *)reader->heap);
    buffer_release(&reader->taken);
    buffer_release(&reader->rows);
    *reader = (struct edit_reader){0};
}

lochan_status edit_reader_next(struct edit_reader *reader, size_t most, size_t *count,
                               lochan_error *err) {
    most = (size_t)MIN(most, reader->list->count);
    buffer_clear(&reader->taken);
    buffer_clear(&reader->rows);
    struct edit *edits = buffer_extend(&reader->taken, most * sizeof *edits);
    uint32_t *rows = buffer_extend(&reader->rows, most * sizeof *rows);
    if (!edits || !rows) return error_no_memory(err);
    size_t taken = 0;
    while (taken < most && reader->heap_size) {
        struct run_cursor *least = reader->heap[0];
        edits[taken] = least->edits[least->next++];
        rows[taken] = edits[taken].row;
        taken += reader->kinds >> edits[taken].kind & 1;
        if (least->next == least->count) TRY(read_on(reader, least, err));
        if (least->count == 0) reader->heap[0] = reader->heap[--reader->heap_size];
        sift_down(reader, 0);
    }
    reader->taken.size = taken * sizeof *edits;
    reader->rows.size = taken * sizeof *rows;
    *count = taken;
    return LOCHAN_OK;
}
