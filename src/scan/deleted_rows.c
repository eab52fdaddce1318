/* A round takes the keys of as many old slices as fit in memory, and crosses off those that any new
 * slice of the partition has, since a key may have moved. Only the old slices with a key left over
 * are then read in full. */
#include "scan/deleted_rows.h"

#include "base/memory.h"
#include "column/key_set.h"
#include "scan/file_scan.h"

/* Besides its text: an offset, a flag, and hash slots at their emptiest. */
enum { BYTES_PER_KEY = 40 };

struct deleted_rows {
    const struct scan_plan *plan;
    size_t slice, round_end, end; /* old slices: the one being read, and those beyond */
    struct key_set keys;
    struct buffer is_gone; /* a byte for each key; cleared once its row is out */
    size_t gone_count;
    struct buffer key_ends; /* size_t: the count of keys after each slice of the round */
    struct file_scan scan;  /* zeroed between slices */
    struct buffer chosen;   /* uint32_t */
};

typedef lochan_status (*key_step)(struct deleted_rows *deleted, struct bytes key,
                                  lochan_error *err);

static lochan_status add_key(struct deleted_rows *deleted, struct bytes key, lochan_error *err) {
    uint32_t number;
    TRY(key_set_add(&deleted->keys, key, hash_bytes(key), &number, err));
    if (number < deleted->is_gone.size) return LOCHAN_OK;
    deleted->gone_count++;
    buffer_append_byte(&deleted->is_gone, true);
    return buffer_status(&deleted->is_gone, err);
}

/* Returns whether the key counted as gone until now. */
static bool cross_off(struct deleted_rows *deleted, struct bytes key) {
    uint32_t number = key_set_find(&deleted->keys, key, hash_bytes(key));
    if (number == KEY_ABSENT || !deleted->is_gone.data[number]) return false;
    deleted->is_gone.data[number] = false;
    deleted->gone_count--;
    return true;
}

static lochan_status keep_key(struct deleted_rows *deleted, struct bytes key, lochan_error *err) {
    (void)err;
    cross_off(deleted, key);
    return LOCHAN_OK;
}

static lochan_status for_each_key(struct deleted_rows *deleted, const struct table_state *state,
                                  size_t slice, key_step step, lochan_error *err) {
    const struct scan_plan *plan = deleted->plan;
    struct file_scan_request request = {.selection = &plan->keys,
                                        .state = state,
                                        .slice = slice,
                                        .is_counted = state == &plan->state};
    struct file_scan scan;
    lochan_status status;
    TRY_OR_DONE(file_scan_open(&scan, plan, request, err));
    for (size_t count = 1; count;) {
        TRY_OR_DONE(file_scan_next(&scan, &count, err));
        for (size_t row = 0; row < count; row++)
            TRY_OR_DONE(step(deleted, column_bytes(file_scan_column(&scan, 0), row), err));
    }
done:
    file_scan_close(&scan);
    return status;
}

static bool is_full(const struct deleted_rows *deleted) {
    return deleted->keys.keys.values.size + deleted->is_gone.size * BYTES_PER_KEY >
           scan_memory_share(deleted->plan->table);
}

static lochan_status begin_round(struct deleted_rows *deleted, lochan_error *err) {
    const struct scan_plan *plan = deleted->plan;
    key_set_release(&deleted->keys);
    buffer_clear(&deleted->is_gone);
    buffer_clear(&deleted->key_ends);
    deleted->gone_count = 0;
    TRY(key_set_init(&deleted->keys, 0, err));
    do {
        TRY(for_each_key(deleted, &plan->old_state, deleted->round_end++, add_key, err));
        buffer_append(&deleted->key_ends, &deleted->is_gone.size, sizeof(size_t));
    } while (deleted->round_end < deleted->end && !is_full(deleted));

    const char *partition = plan->old_state.slices.files[deleted->slice].partition;
    for (size_t i = 0; deleted->gone_count && i < plan->state.slices.count; i++)
        if (strcmp(plan->state.slices.files[i].partition, partition) == 0)
            TRY(for_each_key(deleted, &plan->state, i, keep_key, err));
    return buffer_status(&deleted->key_ends, err);
}

static bool slice_lost_keys(const struct deleted_rows *deleted) {
    const size_t *ends = BUFFER_ITEMS(&deleted->key_ends, size_t);
    size_t index = BUFFER_COUNT(&deleted->key_ends, size_t) - (deleted->round_end - deleted->slice);
    size_t first = index ? ends[index - 1] : 0;
    return first < ends[index] && memchr(deleted->is_gone.data + first, true, ends[index] - first);
}

/* Leaves `out` empty at the end of the slice. */
static lochan_status take_lost_rows(struct deleted_rows *deleted, uint64_t most, struct batch *out,
                                    lochan_error *err) {
    struct file_scan *scan = &deleted->scan;
    struct buffer *chosen = &deleted->chosen;
    for (buffer_clear(chosen); !chosen->size;) {
        size_t count;
        TRY(file_scan_next(scan, &count, err));
        if (count == 0) return LOCHAN_OK;
        const struct column *keys = file_scan_column(scan, out->schema->child_count);
        for (size_t i = 0; i < count; i++) {
            uint32_t row = file_scan_match(scan, i);
            if (cross_off(deleted, column_bytes(keys, row)))
                buffer_append(chosen, &row, sizeof row);
        }
        TRY(buffer_status(chosen, err));
    }
    file_scan_take(scan, BUFFER_ITEMS(chosen, uint32_t),
                   (size_t)MIN(BUFFER_COUNT(chosen, uint32_t), most), true, out);
    return LOCHAN_OK;
}

lochan_status deleted_rows_next(struct deleted_rows *deleted, uint64_t most, struct batch *out,
                                lochan_error *err) {
    const struct scan_plan *plan = deleted->plan;
    for (; deleted->slice < deleted->end; deleted->slice++) {
        if (deleted->slice == deleted->round_end) TRY(begin_round(deleted, err));
        if (!deleted->scan.plan) {
            if (!slice_lost_keys(deleted)) continue;
            struct file_scan_request request = {.selection = &plan->old_rows,
                                                .state = &plan->old_state,
                                                .slice = deleted->slice,
                                                .is_counted = true};
            TRY(file_scan_open(&deleted->scan, plan, request, err));
        }
        TRY(take_lost_rows(deleted, most, out, err));
        if (out->row_count) break;
        file_scan_close(&deleted->scan);
    }
    return LOCHAN_OK;
}

lochan_status deleted_rows_open(const struct scan_plan *plan, size_t first, size_t end,
                                struct deleted_rows **out, lochan_error *err) {
    *out = mem_alloc(sizeof **out);
    if (!*out) return error_no_memory(err);
    **out = (struct deleted_rows){.plan = plan, .slice = first, .round_end = first, .end = end};
    return LOCHAN_OK;
}

void deleted_rows_close(struct deleted_rows *deleted) {
    if (!deleted) return;
    file_scan_close(&deleted->scan);
    key_set_release(&deleted->keys);
    buffer_release(&deleted->is_gone);
    buffer_release(&deleted->key_ends);
    buffer_release(&deleted->chosen);
    mem_free(deleted);
}
