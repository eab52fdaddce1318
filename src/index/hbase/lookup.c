#include <stdatomic.h>

#include "base/limits.h"
#include "base/memory.h"
#include "index/hbase/follow.h"
#include "index/hbase/hbase.h"

struct hbase_state {
    struct gateway gateway;
    int64_t stamp; /* the control row's, after the last sync */
};

static lochan_status open_index(struct index *index, const struct table *table, lochan_error *err) {
    struct hbase_state *state = index->state = mem_calloc(1, sizeof *state);
    return state ? gateway_open(table, &state->gateway, err) : error_no_memory(err);
}

static void close_index(struct index *index) {
    struct hbase_state *state = index->state;
    if (state) gateway_close(&state->gateway);
    mem_free(state);
}

static lochan_status sync_index(struct index *index, const struct table *table, lochan_error *err) {
    struct hbase_state *state = index->state;
    struct hbase_control control;
    bool is_current = true;
    TRY(error_wrap(err, control_read(&state->gateway, table, &control, err), "the hbase index"));
    if (table->exists) TRY(hbase_is_current(table, &control, &is_current, err));
    if (!is_current) {
        TRY(hbase_follow(&state->gateway, table, err));
        TRY(control_read(&state->gateway, table, &control, err));
    }
    state->stamp = control.stamp;
    return LOCHAN_OK;
}

struct search {
    const struct gateway *gateway;
    struct directory_lookup *lookup;
    atomic_uint_fast64_t bytes, placed;
};

static lochan_status take_entry(void *argument, const struct hbase_row *row, lochan_error *err) {
    struct search *search = argument;
    struct directory_lookup *lookup = search->lookup;
    struct bytes partition = row->cells[HBASE_PARTITION].value;
    struct bytes file_id = row->cells[HBASE_FILE_ID].value;
    uint32_t key = key_set_find(lookup->keys, row->key, hash_bytes(row->key));
    char commit[INSTANT_TEXT_BYTES];
    (void)hbase_copy_time(row->cells[HBASE_COMMIT].value, commit);
    if (key == KEY_ABSENT || !*commit || !partition.data || !file_id.size)
        return error_set(err, LOCHAN_CORRUPT,
                         "the row '%.*s' is not an entry; truncate the HBase table %s, and the "
                         "next write fills it again",
                         BYTES_QUOTED(row->key), search->gateway->settings.table);
    if (!timeline_is_committed(&lookup->table->timeline, commit)) return LOCHAN_OK;
    search->placed++;
    return directory_add_place(lookup, partition, file_id, &lookup->place_of[key], err);
}

static lochan_status search_batch(void *argument, size_t batch, lochan_error *err) {
    struct search *search = argument;
    const struct column *keys = &search->lookup->keys->keys;
    size_t size = search->gateway->settings.get_batch;
    size_t first = batch * size, end = MIN(first + size, keys->length);
    for (size_t i = first; i < end; i++)
        if (column_bytes(keys, i).size > LIMIT_INDEX_KEY_BYTES)
            return error_set(err, LOCHAN_REFUSED,
                             "the key '%.*s...' is longer than the %d bytes that HBase allows",
                             BYTES_QUOTED(column_bytes(keys, i)), LIMIT_INDEX_KEY_BYTES);
    uint64_t bytes = 0;
    TRY(gateway_get(search->gateway, keys, first, end, take_entry, search, &bytes, err));
    search->bytes += bytes;
    return LOCHAN_OK;
}

/* HBase keeps no snapshots. An entry of a commit in the table's snapshot holds for that snapshot,
 * but a key without one may have lost it to a later commit. */
static lochan_status check_unmoved(const struct hbase_state *state, const struct table *table,
                                   lochan_error *err) {
    struct hbase_control now;
    TRY(control_read(&state->gateway, table, &now, err));
    if (now.stamp == state->stamp &&
        (!*now.step || timeline_is_committed(&table->timeline, now.step)))
        return LOCHAN_OK;
    return error_set(err, LOCHAN_CONFLICT,
                     "another writer has changed it since the table was read");
}

static lochan_status find_keys(struct index *index, struct directory_lookup *lookup,
                               lochan_error *err) {
    const struct hbase_state *state = index->state;
    const struct table *table = lookup->table;
    if (!table->exists) return LOCHAN_OK;
    struct search search = {.gateway = &state->gateway, .lookup = lookup};
    size_t count = key_set_count(lookup->keys), size = state->gateway.settings.get_batch;
    lochan_status status =
        pool_run(table->context->pool, (count + size - 1) / size, search_batch, &search, err);
    lookup->bytes_read += search.bytes;
    if (status == LOCHAN_OK && search.placed < count) status = check_unmoved(state, table, err);
    return error_wrap(err, status, "looking keys up in the hbase index");
}

const struct index_ops hbase_index = {
    .shape = SHAPE_DIRECTORY,
    .sees_logs = true,
    .open = open_index,
    .sync = sync_index,
    .close = close_index,
    .find = find_keys,
};
