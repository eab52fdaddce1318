#include "write/bucket_rows.h"

#include "base/limits.h"
#include "table/budget.h"
#include "write/fetch.h"

/* An overwrite needs new ids, and is also a way out of a partition whose buckets are in disorder.
 */
lochan_status bucket_rows_open_map(const struct table *table,
                                   const struct partition_plan *partition, bool overwrites,
                                   struct arena *arena, struct bucket_map *out, lochan_error *err) {
    struct slice_list files = {arena_alloc(arena, partition->file_count, sizeof *files.files),
                               partition->file_count};
    if (!files.files) return error_no_memory(err);
    for (size_t i = 0; i < files.count; i++) files.files[i] = partition->files[i].file;
    struct bucket_scheme scheme;
    TRY(bucket_scheme_of(&table->layout, &table->settings, arena, &scheme, err));
    lochan_status status = bucket_map_open(table, &scheme, partition->path, files, arena, out, err);
    if (overwrites && status == LOCHAN_REFUSED)
        return bucket_map_make(&scheme, partition->path, arena, out, err);
    TRY(status);
    return overwrites ? bucket_map_renew(out, arena, err) : LOCHAN_OK;
}

/* Appends to `buckets` that of each of the piece's rows, or SCATTER_NOWHERE if it is not new. */
static lochan_status hash_piece(struct bucket_rows *rows, const struct piece *piece,
                                struct batch_view *keys, struct buffer *buckets,
                                lochan_error *err) {
    TRY(batch_store_get(rows->staged->store, &piece->keys, rows->staged->shape->key_schema, keys,
                        err));
    uint32_t *bucket = buffer_extend(buckets, piece->row_count * sizeof *bucket);
    if (!bucket) return error_no_memory(err);
    for (size_t row = 0; row < piece->row_count; row++) {
        bucket[row] = SCATTER_NOWHERE;
        if (!bit_get(rows->partition->inserts, piece->first_row + row)) continue;
        bucket[row] = bucket_of_key(&rows->map, column_bytes(&keys->batch.columns[KEY_TEXT], row));
        rows->counts[bucket[row]]++;
    }
    return LOCHAN_OK;
}

static lochan_status order_rows(struct bucket_rows *rows, struct fetcher *views,
                                lochan_error *err) {
    const struct staged_partition *staged = rows->partition->staged;
    for (size_t i = 0; i < staged->piece_count; i++)
        TRY(hash_piece(rows, &staged->pieces[i], &views->keys, &views->selection, err));
    rows->ends = arena_alloc(&rows->arena, rows->map.count, sizeof *rows->ends);
    rows->order = arena_alloc(&rows->arena, rows->partition->new_row_count, sizeof *rows->order);
    if (!rows->ends || !rows->order) return error_no_memory(err);
    for (size_t i = 1; i < rows->map.count; i++)
        rows->ends[i] = rows->ends[i - 1] + rows->counts[i - 1];
    const uint32_t *buckets = BUFFER_ITEMS(&views->selection, uint32_t);
    for (uint32_t row = 0; row < staged->row_count; row++)
        if (buckets[row] != SCATTER_NOWHERE) rows->order[rows->ends[buckets[row]]++] = row;
    return LOCHAN_OK;
}

static lochan_status deal_rows(struct bucket_rows *rows, uint64_t budget_bytes,
                               struct fetcher *views, lochan_error *err) {
    _Static_assert(KEY_TEXT == 0, "only the first column of the keys is dealt");
    const struct staged_partition *staged = rows->partition->staged;
    const struct write_shape *shape = rows->staged->shape;
    struct batch_store *store = rows->staged->store;
    rows->key_schema = *shape->key_schema;
    rows->key_schema.child_count = 1;
    TRY(scatter_init(&rows->rows, shape->staged_schema, rows->map.count, store, err));
    TRY(scatter_init(&rows->keys, &rows->key_schema, rows->map.count, store, err));
    for (size_t i = 0; i < staged->piece_count; i++) {
        const struct piece *piece = &staged->pieces[i];
        buffer_clear(&views->selection);
        TRY(hash_piece(rows, piece, &views->keys, &views->selection, err));
        TRY(batch_store_get(store, &piece->rows, shape->staged_schema, &views->rows, err));
        const uint32_t *buckets = BUFFER_ITEMS(&views->selection, uint32_t);
        TRY(scatter_add(&rows->rows, &views->rows.batch, buckets, err));
        TRY(scatter_add(&rows->keys, &views->keys.batch, buckets, err));
        if (i + 1 < staged->piece_count &&
            rows->rows.held_bytes + rows->keys.held_bytes < budget_bytes)
            continue;
        TRY(scatter_flush(&rows->rows, err));
        TRY(scatter_flush(&rows->keys, err));
    }
    return LOCHAN_OK;
}

static bool is_in_memory(const struct staged_partition *staged) {
    for (size_t i = 0; i < staged->piece_count; i++)
        if (!staged->pieces[i].rows.memory || !staged->pieces[i].keys.memory) return false;
    return true;
}

lochan_status bucket_rows_sort(const struct table *table, const struct write_plan *plan,
                               const struct partition_plan *partition, struct bucket_rows *out,
                               lochan_error *err) {
    out->staged = plan->staged;
    out->partition = partition;
    bool overwrites = plan->shape->operation == OPERATION_OVERWRITE;
    if (!partition->new_row_count && !(overwrites && partition->file_count)) return LOCHAN_OK;
    TRY(bucket_rows_open_map(table, partition, overwrites, &out->arena, &out->map, err));
    out->counts = arena_alloc(&out->arena, out->map.count, sizeof *out->counts);
    if (!out->counts) return error_no_memory(err);
    if (!partition->new_row_count) return LOCHAN_OK;
    uint64_t budget_bytes = budget_of_lane(table, SHARE_DEALT_ROWS);
    struct fetcher views = {0};
    lochan_status status =
        is_in_memory(partition->staged)
            ? order_rows(out, &views, err)
            : deal_rows(out, MIN(budget_bytes, LIMIT_COLUMN_OFFSET / 2), &views, err);
    fetcher_release(&views);
    return status;
}

void bucket_rows_release(struct bucket_rows *rows) {
    scatter_release(&rows->rows);
    scatter_release(&rows->keys);
    arena_release(&rows->arena);
}

/* ---- Writing ---- */

struct bucket_feed {
    struct fetcher fetcher;
    struct batch rows, keys;
};

static lochan_status write_ordered(const struct bucket_rows *rows, uint32_t bucket,
                                   struct bucket_feed *feed, struct base_writer *writer,
                                   lochan_error *err) {
    size_t most = staged_batch_rows(rows->partition->staged);
    TRY(batch_init(&feed->keys, rows->staged->shape->key_schema, err));
    for (size_t left = rows->counts[bucket], count; left; left -= count) {
        const uint32_t *next = rows->order + rows->ends[bucket] - left;
        count = MIN(left, most);
        TRY(fetcher_take_rows(&feed->fetcher, next, count, &feed->rows, err));
        TRY(fetcher_take_keys(&feed->fetcher, next, count, &feed->keys, err));
        TRY(base_writer_append(writer, &feed->rows, &feed->keys.columns[KEY_TEXT], err));
    }
    return LOCHAN_OK;
}

static lochan_status write_chunk(struct bucket_feed *feed, struct base_writer *writer,
                                 lochan_error *err) {
    struct fetcher *fetcher = &feed->fetcher;
    const struct batch *chunk = &fetcher->rows.batch;
    if (chunk->schema != feed->rows.schema) {
        for (uint32_t row = BUFFER_COUNT(&fetcher->selection, uint32_t); row < chunk->row_count;
             row++)
            buffer_append(&fetcher->selection, &row, sizeof row);
        TRY(buffer_status(&fetcher->selection, err));
        TRY(fetcher_take_viewed(fetcher, chunk, BUFFER_ITEMS(&fetcher->selection, uint32_t),
                                chunk->row_count, &feed->rows, err));
        chunk = &feed->rows;
    }
    return base_writer_append(writer, chunk, &fetcher->keys.batch.columns[KEY_TEXT], err);
}

static lochan_status write_dealt(const struct bucket_rows *rows, uint32_t bucket,
                                 struct bucket_feed *feed, struct base_writer *writer,
                                 lochan_error *err) {
    const struct buffer *row_chunks = &rows->rows.bins[bucket].chunks,
                        *key_chunks = &rows->keys.bins[bucket].chunks;
    for (size_t i = 0; i < BUFFER_COUNT(row_chunks, struct stored_batch); i++) {
        TRY(batch_store_get(rows->rows.store, &BUFFER_ITEMS(row_chunks, struct stored_batch)[i],
                            rows->rows.schema, &feed->fetcher.rows, err));
        TRY(batch_store_get(rows->keys.store, &BUFFER_ITEMS(key_chunks, struct stored_batch)[i],
                            rows->keys.schema, &feed->fetcher.keys, err));
        TRY(write_chunk(feed, writer, err));
    }
    return LOCHAN_OK;
}

lochan_status bucket_rows_write(const struct bucket_rows *rows, uint32_t bucket,
                                struct base_writer *writer, lochan_error *err) {
    struct bucket_feed feed = {
        .fetcher = {.staged = rows->staged, .partition = rows->partition->staged}};
    lochan_status status = batch_init(&feed.rows, rows->staged->shape->row_schema, err);
    if (status == LOCHAN_OK)
        status = rows->order ? write_ordered(rows, bucket, &feed, writer, err)
                             : write_dealt(rows, bucket, &feed, writer, err);
    fetcher_release(&feed.fetcher);
    batch_release(&feed.rows);
    batch_release(&feed.keys);
    return status;
}
