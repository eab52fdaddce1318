#include "slice/key_edits.h"

lochan_status key_edits_init(struct key_edits *edits, const struct base_format *format,
                             uint64_t budget_bytes, lochan_error *err) {
    *edits = (struct key_edits){
        .format = format, .key_schema = *format->schema, .meta_schema = *format->schema};
    edits->key_schema.children += META_RECORD_KEY;
    edits->key_schema.child_count = 1;
    edits->meta_schema.child_count = META_COLUMN_COUNT;
    TRY(batch_init(&edits->stamps, &edits->meta_schema, err));
    return batch_store_open(budget_bytes, &edits->store, err);
}

void key_edits_release(struct key_edits *edits) {
    batch_store_close(edits->store);
    batch_release(&edits->stamps);
    buffer_release(&edits->chunks);
    buffer_release(&edits->columns);
    buffer_release(&edits->scratch);
}

/* Gives the rows the meta columns that log rows have. The base writer supplies the last two. */
static lochan_status store_rows(struct key_edits *edits, const struct column *keys,
                                const struct batch *rows, struct row_counter *counter,
                                struct stored_batch *out, lochan_error *err) {
    const struct base_format *format = edits->format;
    struct column *stamps = edits->stamps.columns;
    size_t count = rows->row_count;
    batch_clear(&edits->stamps);
    for (size_t row = 0; row < count; row++)
        column_append_bytes(&stamps[META_COMMIT_TIME], bytes_of(format->instant));
    TRY(row_counter_take(counter, format->instant, count, &stamps[META_COMMIT_SEQNO], err));
    column_append_range(&stamps[META_RECORD_KEY], keys, 0, count);
    column_append_nulls(&stamps[META_PARTITION_PATH], count);
    column_append_nulls(&stamps[META_FILE_NAME], count);

    buffer_clear(&edits->columns);
    buffer_append(&edits->columns, stamps, META_COLUMN_COUNT * sizeof *stamps);
    buffer_append(&edits->columns, rows->columns, rows->schema->child_count * sizeof *stamps);
    TRY(buffer_status(&edits->columns, err));
    struct batch whole = {.schema = format->schema,
                          .row_count = count,
                          .columns = BUFFER_ITEMS(&edits->columns, struct column)};
    return batch_store_put(edits->store, &whole, &edits->scratch, out, err);
}

lochan_status key_edits_add(struct key_edits *edits, const struct column *keys,
                            const struct batch *rows, struct row_counter *counter,
                            lochan_error *err) {
    if (!keys->length) return LOCHAN_OK;
    struct edit_chunk chunk = {.first_row = edits->row_count};
    struct column lent = *keys;
    struct batch only_keys = {
        .schema = &edits->key_schema, .row_count = keys->length, .columns = &lent};
    TRY(batch_store_put(edits->store, &only_keys, &edits->scratch, &chunk.keys, err));
    if (rows) TRY(store_rows(edits, keys, rows, counter, &chunk.rows, err));
    edits->row_count += (uint32_t)chunk.rows.row_count;
    edits->row_bytes += chunk.rows.size_bytes;
    buffer_append(&edits->chunks, &chunk, sizeof chunk);
    return buffer_status(&edits->chunks, err);
}

lochan_status key_edits_view_rows(const struct key_edits *edits, uint32_t row,
                                  struct batch_view *view, uint32_t *first_row, lochan_error *err) {
    /* The last that starts at or before the row: a chunk of deletes starts where the next does. */
    size_t low = 0;
    for (size_t high = key_edits_chunk_count(edits); low + 1 < high;) {
        size_t middle = (low + high) / 2;
        *(key_edits_chunk(edits, middle)->first_row <= row ? &low : &high) = middle;
    }
    const struct edit_chunk *chunk = key_edits_chunk(edits, low);
    *first_row = chunk->first_row;
    return batch_store_get(edits->store, &chunk->rows, edits->format->schema, view, err);
}
