#include "table/budget.h"

enum {
    MIB = 1 << 20,
    ALL_SHARES = 16,
    USUAL_BYTES = 512 * MIB,
    LANE_BYTES = 128 * MIB,
    READER_BYTES = 48 * MIB,
    THREAD_BYTES = 32 * MIB,
    /* The least that the work on any file takes: its footer, pages and a compressor. */
    FILE_BYTES = 4 * MIB,
};

/* Half is left to the page cache, and to the program that the library may be a part of. */
uint64_t budget_default_bytes(uint64_t limit_bytes) {
    return MAX(MIN(USUAL_BYTES, limit_bytes / 2), 16 * (uint64_t)MIB);
}

size_t budget_row_group_bytes(uint64_t memory_bytes) {
    return (size_t)MAX(MIN(memory_bytes / 12, 32 * (uint64_t)MIB), 4 * (uint64_t)MIB);
}

size_t budget_threads(const struct settings *settings) {
    if (settings->threads) return settings->threads;
    return (size_t)MIN(MAX(settings->memory_bytes / THREAD_BYTES, 2), pool_usable_processors());
}

/* Remote storage has a cache of its own. */
static uint64_t working_bytes(const struct table *table) {
    uint64_t all = table->settings.memory_bytes;
    return table->storage && storage_is_remote(table->storage) ? all / 4 * 3 : all;
}

uint64_t budget_bytes(const struct table *table, enum budget_share share) {
    return working_bytes(table) / ALL_SHARES * share;
}

static size_t threads_with(const struct table *table, uint64_t bytes_each) {
    return (size_t)MIN(MAX(working_bytes(table) / bytes_each, 2),
                       pool_thread_count(table->context->pool));
}

size_t budget_lanes(const struct table *table) { return threads_with(table, LANE_BYTES); }

size_t budget_readers(const struct table *table) { return threads_with(table, READER_BYTES); }

uint64_t budget_weigh_slice(const struct file_slice *slice) {
    enum { LOG_GROWTH = 4 };
    uint64_t weight = FILE_BYTES + slice->size_bytes;
    for (size_t i = 0; i < slice->log_count; i++) weight += LOG_GROWTH * slice->logs[i].size_bytes;
    return weight;
}

uint64_t budget_weigh_rows(uint64_t size_bytes) { return FILE_BYTES + 3 * size_bytes; }

lochan_status budget_run(const struct table *table, size_t count, pool_task task, pool_weigh weigh,
                         void *argument, lochan_error *err) {
    size_t lanes = budget_lanes(table);
    struct pool_limit limit = {weigh, working_bytes(table) / 3 * 2 / lanes, lanes};
    return pool_run_limited(table->context->pool, count, task, argument, limit, err);
}
