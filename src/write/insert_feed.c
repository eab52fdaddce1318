#include "write/insert_feed.h"

lochan_status insert_feed_init(struct insert_feed *feed, const struct staged_rows *staged,
                               const struct partition_plan *partition, struct insert_share share,
                               lochan_error *err) {
    *feed = (struct insert_feed){.fetcher = {.staged = staged},
                                 .partition = partition,
                                 .first = share.first,
                                 .rows_left = share.row_count};
    TRY(batch_init(&feed->selected_rows, staged->shape->row_schema, err));
    return column_init(&feed->selected_keys, &staged->shape->key_schema->children[KEY_TEXT], err);
}

void insert_feed_release(struct insert_feed *feed) {
    fetcher_release(&feed->fetcher);
    batch_view_release(&feed->rows);
    batch_view_release(&feed->keys);
    buffer_release(&feed->selection);
    batch_release(&feed->selected_rows);
    column_release(&feed->selected_keys);
}

static bool has_keys(const struct piece *piece) { return piece->keys.row_count > 0; }

/* Moves to the next new row, and loads its piece. */
static lochan_status seek_insert(struct insert_feed *feed, lochan_error *err) {
    const struct piece *piece = feed->piece ? feed->piece : feed->first;
    size_t row = piece->first_row + feed->next_row;
    while (!bit_get(feed->partition->inserts, row)) row++;
    while (row >= piece->first_row + piece->row_count) piece++;
    feed->next_row = row - piece->first_row;
    if (piece == feed->piece) return LOCHAN_OK;
    feed->piece = piece;
    const struct staged_rows *staged = feed->fetcher.staged;
    if (has_keys(piece))
        TRY(batch_store_get(staged->store, &piece->keys, staged->shape->key_schema, &feed->keys,
                            err));
    return batch_store_get(staged->store, &piece->rows, staged->shape->staged_schema, &feed->rows,
                           err);
}

lochan_status insert_feed_step(struct insert_feed *feed, uint64_t room_bytes,
                               struct base_writer *writer, lochan_error *err) {
    /* A row's share of the meta columns and the bloom filter, beyond its key. */
    enum { META_BYTES = 40 };
    TRY(seek_insert(feed, err));
    const struct piece *piece = feed->piece;
    uint64_t row_bytes =
        (piece->rows.size_bytes + piece->keys.size_bytes) / piece->row_count + META_BYTES;
    size_t most = MAX(MIN(room_bytes / row_bytes, piece->row_count), 1), count = 0;

    buffer_clear(&feed->selection);
    uint32_t *selection = buffer_extend(&feed->selection, most * sizeof *selection);
    if (!selection) return error_no_memory(err);
    size_t row = feed->next_row;
    for (; row < piece->row_count && count < most; row++) {
        selection[count] = (uint32_t)row;
        count += bit_get(feed->partition->inserts, piece->first_row + row);
    }
    feed->next_row = row;
    feed->rows_left -= count;

    const struct column *keys = has_keys(piece) ? &feed->keys.batch.columns[KEY_TEXT] : NULL;
    if (count == piece->row_count && feed->rows.batch.schema == feed->selected_rows.schema)
        return base_writer_append(writer, &feed->rows.batch, keys, err);
    column_clear(&feed->selected_keys);
    TRY(fetcher_take_viewed(&feed->fetcher, &feed->rows.batch, selection, count,
                            &feed->selected_rows, err));
    if (keys) column_append_rows(&feed->selected_keys, keys, selection, count);
    TRY(column_status(&feed->selected_keys, err));
    return base_writer_append(writer, &feed->selected_rows, keys ? &feed->selected_keys : NULL,
                              err);
}
