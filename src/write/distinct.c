/* Each thread deals the hashes of some pieces into bins, which are small enough to be searched for
 * repeats within the cache. If the hashes outgrow the budget, each pass takes some of the bins. */
#include "write/distinct.h"

#include <stdatomic.h>

#include "base/hash.h"
#include "base/memory.h"

enum {
    BIN_HASHES = 1 << 14,
    MOST_BINS_A_PASS = 1 << 10,
    MOST_DEALERS = 8,
    /* With the room that its bin has to spare. */
    HASH_BYTES = 10,
    SPARE_BYTES = 1024,
};

struct pass {
    const struct staged_rows *staged;
    const struct staged_partition *rows;
    size_t dealer_count, bin_count;
    uint64_t first_bin, all_bins; /* among those of all passes */
    struct buffer *bins;          /* uint64_t; for each dealer, its bins */
    atomic_bool has_failed;
};

/* Only repeats make a bin far fuller than the others. */
static void deal_keys(struct pass *pass, const struct batch *keys, struct buffer *bins,
                      size_t most_bytes) {
    if (memchr(keys->columns[KEY_IS_DELETE].values.data, true, keys->row_count))
        pass->has_failed = true;
    const struct column *texts = &keys->columns[KEY_TEXT];
    for (size_t row = 0; row < keys->row_count; row++) {
        uint64_t hash = hash_bytes(column_bytes(texts, row));
        uint64_t bin = ((hash >> 32) * pass->all_bins >> 32) - pass->first_bin;
        if (bin >= pass->bin_count) continue;
        buffer_append(&bins[bin], &hash, sizeof hash);
        if (bins[bin].size > most_bytes) pass->has_failed = true;
    }
}

static lochan_status deal_pieces(void *argument, size_t dealer, lochan_error *err) {
    struct pass *pass = argument;
    const struct staged_partition *rows = pass->rows;
    struct buffer *bins = &pass->bins[dealer * pass->bin_count];
    size_t begin = rows->piece_count * dealer / pass->dealer_count,
           end = rows->piece_count * (dealer + 1) / pass->dealer_count;
    size_t row_count = rows->pieces[end - 1].first_row + rows->pieces[end - 1].row_count -
                       rows->pieces[begin].first_row;
    size_t bin_bytes = row_count / pass->all_bins * HASH_BYTES;
    for (size_t bin = 0; bin < pass->bin_count; bin++) {
        buffer_clear(&bins[bin]);
        buffer_reserve(&bins[bin], bin_bytes);
    }
    struct batch_view view = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = begin; i < end && !pass->has_failed; i++) {
        TRY_OR_DONE(batch_store_get(pass->staged->store, &rows->pieces[i].keys,
                                    pass->staged->shape->key_schema, &view, err));
        deal_keys(pass, &view.batch, bins, 2 * bin_bytes + SPARE_BYTES);
    }
    for (size_t bin = 0; bin < pass->bin_count; bin++) TRY_OR_DONE(buffer_status(&bins[bin], err));
done:
    batch_view_release(&view);
    return status;
}

/* 0 marks an empty slot, so a hash of 0 passes for a repeat, which only costs time. */
static bool add_all(uint64_t *slots, size_t mask, const struct buffer *hashes) {
    for (size_t i = 0; i < BUFFER_COUNT(hashes, uint64_t); i++) {
        uint64_t hash = BUFFER_ITEMS(hashes, uint64_t)[i];
        size_t at = hash & mask;
        while (slots[at] && slots[at] != hash) at = (at + 1) & mask;
        if (slots[at] == hash) return false;
        slots[at] = hash;
    }
    return true;
}

static lochan_status search_bin(void *argument, size_t bin, lochan_error *err) {
    struct pass *pass = argument;
    if (pass->has_failed) return LOCHAN_OK;
    size_t count = 0, slot_count = 1;
    for (size_t dealer = 0; dealer < pass->dealer_count; dealer++)
        count += BUFFER_COUNT(&pass->bins[dealer * pass->bin_count + bin], uint64_t);
    while (slot_count < 3 * count) slot_count *= 2;
    uint64_t *slots = mem_calloc(slot_count, sizeof *slots);
    if (!slots) return error_no_memory(err);
    for (size_t dealer = 0; dealer < pass->dealer_count; dealer++)
        if (!add_all(slots, slot_count - 1, &pass->bins[dealer * pass->bin_count + bin]))
            pass->has_failed = true;
    mem_free(slots);
    return LOCHAN_OK;
}

lochan_status rows_are_distinct(struct pool *pool, const struct staged_rows *staged,
                                const struct staged_partition *rows, uint64_t budget_bytes,
                                bool *out, lochan_error *err) {
    uint64_t pass_count = 1 + rows->row_count * HASH_BYTES / budget_bytes;
    struct pass pass = {
        .staged = staged,
        .rows = rows,
        .dealer_count = MIN(MIN(pool_thread_count(pool), MOST_DEALERS), rows->piece_count),
        .bin_count = (size_t)MIN(1 + rows->row_count / pass_count / BIN_HASHES, MOST_BINS_A_PASS),
    };
    pass.all_bins = pass_count * pass.bin_count;
    pass.bins = mem_calloc(pass.dealer_count * pass.bin_count, sizeof *pass.bins);
    if (!pass.bins) return error_no_memory(err);
    lochan_status status = LOCHAN_OK;
    for (; pass.first_bin < pass.all_bins && !pass.has_failed; pass.first_bin += pass.bin_count) {
        TRY_OR_DONE(pool_run(pool, pass.dealer_count, deal_pieces, &pass, err));
        TRY_OR_DONE(pool_run(pool, pass.bin_count, search_bin, &pass, err));
    }
    *out = !pass.has_failed;
done:
    for (size_t i = 0; i < pass.dealer_count * pass.bin_count; i++) buffer_release(&pass.bins[i]);
    mem_free(pass.bins);
    return status;
}
