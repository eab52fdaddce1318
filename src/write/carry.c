#include "write/carry.h"

#include <stdlib.h>

#include "write/fetch.h"
#include "write/kept.h"

struct carrier {
    const struct table *table;
    const struct staged_rows *staged;
    struct fetcher fetcher;
    struct kept_values kept;
    struct batch rows, keys, piece_rows, piece_keys;
    struct edit_reader reader;
    struct buffer scratch;
    struct buffer pieces; /* struct piece */
};

static lochan_status store_piece(struct carrier *carrier, uint32_t partition, size_t begin,
                                 size_t count, lochan_error *err) {
    struct piece piece = {.partition = partition,
                          .row_count = count,
                          .part = BUFFER_COUNT(&carrier->pieces, struct piece),
                          .source = carrier->staged->partitions[partition].pieces->source};
    batch_clear(&carrier->piece_rows);
    batch_append_range(&carrier->piece_rows, &carrier->rows, begin, count);
    batch_clear(&carrier->piece_keys);
    carrier->piece_keys.row_count = count;
    column_append_range(&carrier->piece_keys.columns[KEY_TEXT], &carrier->keys.columns[KEY_TEXT],
                        begin, count);
    struct batch_store *store = carrier->staged->store;
    TRY(batch_store_put(store, &carrier->piece_rows, &carrier->scratch, &piece.rows, err));
    TRY(batch_store_put(store, &carrier->piece_keys, &carrier->scratch, &piece.keys, err));
    buffer_append(&carrier->pieces, &piece, sizeof piece);
    return buffer_status(&carrier->pieces, err);
}

/* The edits ascend by row, and so by partition. */
static lochan_status carry_run(struct carrier *carrier, const struct file_slice *slice,
                               size_t count, lochan_error *err) {
    const struct edit *edits = edit_reader_edits(&carrier->reader);
    const uint32_t *rows = edit_reader_rows(&carrier->reader);
    TRY(fetcher_take_keys(&carrier->fetcher, rows, count, &carrier->keys, err));
    TRY(fetcher_take_staged(&carrier->fetcher, rows, count, &carrier->rows, err));
    TRY(kept_fill(&carrier->kept, carrier->table, slice, edits, &carrier->keys.columns[KEY_TEXT],
                  &carrier->rows, err));
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        uint32_t number = staged_piece_of(&carrier->staged->whole, rows[begin])->partition;
        const struct staged_partition *partition = &carrier->staged->partitions[number];
        while (end < count && rows[end] < partition->first_row + partition->row_count) end++;
        TRY(store_piece(carrier, number, begin, end - begin, err));
    }
    return LOCHAN_OK;
}

static lochan_status carry_file(struct carrier *carrier, const struct file_plan *file,
                                lochan_error *err) {
    size_t most = staged_batch_rows(&carrier->staged->whole);
    TRY(edit_reader_start(&carrier->reader, &file->carried, EDITS_OF_ALL_KINDS, err));
    for (size_t count = 1; count;) {
        TRY(edit_reader_next(&carrier->reader, most, &count, err));
        if (count) TRY(carry_run(carrier, &file->file, count, err));
    }
    return LOCHAN_OK;
}

/* Gives the partition's plan a copy of its staged rows that ends with these pieces. */
static lochan_status attach(struct partition_plan *plan, const struct piece *added, size_t count,
                            lochan_error *err) {
    const struct staged_partition *before = plan->staged;
    struct staged_partition *after = arena_copy(&plan->arena, before, 1, sizeof *before);
    struct piece *pieces = arena_alloc(&plan->arena, before->piece_count + count, sizeof *pieces);
    if (!after || !pieces) return error_no_memory(err);
    after->pieces = memcpy(pieces, before->pieces, before->piece_count * sizeof *pieces);
    for (size_t i = 0; i < count; i++) {
        pieces[after->piece_count] = added[i];
        staged_partition_take(after, &pieces[after->piece_count]);
    }
    uint8_t *inserts = arena_alloc(&plan->arena, after->row_count / 8 + 1, 1);
    if (!inserts) return error_no_memory(err);
    plan->inserts = memcpy(inserts, plan->inserts, before->row_count / 8 + 1);
    for (size_t row = before->row_count; row < after->row_count; row++) bit_set(inserts, row);
    plan->new_row_count += after->row_count - before->row_count;
    plan->staged = after;
    return LOCHAN_OK;
}

static lochan_status carry_all(struct carrier *carrier, struct write_plan *plan,
                               lochan_error *err) {
    TRY(kept_init(&carrier->kept, plan->shape, err));
    TRY(batch_init(&carrier->rows, plan->shape->staged_schema, err));
    TRY(batch_init(&carrier->piece_rows, plan->shape->staged_schema, err));
    TRY(batch_init(&carrier->keys, plan->shape->key_schema, err));
    TRY(batch_init(&carrier->piece_keys, plan->shape->key_schema, err));
    for (size_t i = 0; i < plan->partition_count; i++)
        for (size_t file = 0; file < plan->partitions[i].file_count; file++)
            TRY(carry_file(carrier, &plan->partitions[i].files[file], err));

    struct piece *pieces = BUFFER_ITEMS(&carrier->pieces, struct piece);
    size_t count = BUFFER_COUNT(&carrier->pieces, struct piece);
    if (count) qsort(pieces, count, sizeof *pieces, staged_compare_pieces);
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        while (end < count && pieces[end].partition == pieces[begin].partition) end++;
        TRY(attach(&plan->partitions[pieces[begin].partition], pieces + begin, end - begin, err));
    }
    return LOCHAN_OK;
}

lochan_status carry_moved_rows(const struct table *table, struct write_plan *plan,
                               lochan_error *err) {
    struct carrier carrier = {
        .table = table,
        .staged = plan->staged,
        .fetcher = {.staged = plan->staged, .partition = &plan->staged->whole}};
    lochan_status status = carry_all(&carrier, plan, err);
    fetcher_release(&carrier.fetcher);
    kept_release(&carrier.kept);
    batch_release(&carrier.rows);
    batch_release(&carrier.keys);
    batch_release(&carrier.piece_rows);
    batch_release(&carrier.piece_keys);
    edit_reader_release(&carrier.reader);
    buffer_release(&carrier.scratch);
    buffer_release(&carrier.pieces);
    return status;
}
