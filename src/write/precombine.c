#include "write/precombine.h"

/* Hashing a stride of keys before probing lets the cache misses of a large set overlap. */
enum { STRIDE = 32 };

struct combiner {
    const struct staged_rows *staged;
    const struct staged_partition *partition;
    struct key_shard shard;
    bool refuse_repeats;
    struct winners *winners;
    const struct piece *piece;
    const struct column *columns; /* the piece's keys */
    struct buffer taken; /* uint32_t: its rows whose ordering values are still to be copied */
};

static void copy_taken_orderings(struct combiner *combiner) {
    column_append_rows(&combiner->winners->ordering, &combiner->columns[KEY_ORDERING],
                       BUFFER_ITEMS(&combiner->taken, uint32_t),
                       BUFFER_COUNT(&combiner->taken, uint32_t));
    combiner->taken.size = 0;
}

static lochan_status refuse_key(const struct combiner *combiner, uint32_t row, const char *reason,
                                lochan_error *err) {
    struct bytes key = column_bytes(&combiner->columns[KEY_TEXT], row);
    error_store(err, LOCHAN_REFUSED, "the key '%.*s' %s", BYTES_QUOTED(key), reason);
    return staged_row_wrap(combiner->staged, combiner->partition, combiner->piece->first_row + row,
                           NULL, LOCHAN_REFUSED, err);
}

static lochan_status combine_row(struct combiner *combiner, uint32_t row, uint64_t hash,
                                 lochan_error *err) {
    struct winners *winners = combiner->winners;
    const struct column *ordering = &combiner->columns[KEY_ORDERING];
    bool ordered = ordering->length && !column_is_null(ordering, row);
    struct winner newer = {.row = combiner->piece->first_row + row,
                           .is_delete = combiner->columns[KEY_IS_DELETE].values.data[row],
                           .unconditional = !ordered};

    uint32_t key;
    TRY(key_set_add(&winners->keys, column_bytes(&combiner->columns[KEY_TEXT], row), hash, &key,
                    err));
    if (key == BUFFER_COUNT(&winners->by_key, struct winner)) {
        if (!buffer_extend(&winners->by_key, sizeof newer)) return error_no_memory(err);
    } else {
        if (combiner->refuse_repeats)
            return refuse_key(
                combiner, row,
                "is repeated in the input; use upsert, --drop-duplicates or --allow-duplicates",
                err);
        winners->beaten_count++;
        const struct winner *older = winner_of(winners, key);
        if (ordered) {
            copy_taken_orderings(combiner);
            TRY(column_status(&winners->ordering, err));
            if (!newer_wins(ordering, row, &winners->ordering, older->ordering_row))
                return LOCHAN_OK;
        }
        const struct write_shape *shape = combiner->staged->shape;
        if (older->is_delete && !newer.is_delete && shape->is_partial &&
            shape->operation == OPERATION_UPSERT)
            return refuse_key(combiner, row,
                              "is deleted and then written again, so --missing keep would bring "
                              "back deleted values; write this row in a later batch",
                              err);
        newer.unconditional |= older->unconditional;
    }
    newer.ordering_row =
        (uint32_t)(winners->ordering.length + BUFFER_COUNT(&combiner->taken, uint32_t));
    if (ordering->length) buffer_append(&combiner->taken, &row, sizeof row);
    *winner_of(winners, key) = newer;
    return LOCHAN_OK;
}

/* By the hash's top bits, which the key set does not use to place a key. */
static bool in_shard(struct key_shard shard, uint64_t hash) {
    return ((hash >> 32) * shard.count) >> 32 == shard.index;
}

static lochan_status combine_piece(struct combiner *combiner, lochan_error *err) {
    uint32_t row_count = (uint32_t)combiner->piece->row_count;
    if (!buffer_reserve(&combiner->taken, row_count * sizeof(uint32_t)))
        return error_no_memory(err);
    for (uint32_t begin = 0; begin < row_count; begin += STRIDE) {
        uint64_t hashes[STRIDE];
        uint32_t rows[STRIDE], count = 0;
        for (uint32_t row = begin; row < MIN(begin + STRIDE, row_count); row++) {
            rows[count] = row;
            hashes[count] = hash_bytes(column_bytes(&combiner->columns[KEY_TEXT], row));
            count += in_shard(combiner->shard, hashes[count]);
        }
        for (uint32_t i = 0; i < count; i++) key_set_prefetch(&combiner->winners->keys, hashes[i]);
        for (uint32_t i = 0; i < count; i++) TRY(combine_row(combiner, rows[i], hashes[i], err));
    }
    copy_taken_orderings(combiner);
    return column_status(&combiner->winners->ordering, err);
}

lochan_status precombine(const struct staged_rows *staged, const struct staged_partition *partition,
                         struct key_shard shard, bool refuse_repeats, struct winners *out,
                         lochan_error *err) {
    const struct field *key_schema = staged->shape->key_schema;
    TRY(key_set_init(&out->keys, partition->row_count / shard.count, err));
    TRY(column_init(&out->ordering, &key_schema->children[KEY_ORDERING], err));
    struct combiner combiner = {.staged = staged,
                                .partition = partition,
                                .shard = shard,
                                .refuse_repeats = refuse_repeats,
                                .winners = out};
    struct batch_view view = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < partition->piece_count; i++) {
        combiner.piece = &partition->pieces[i];
        TRY_OR_DONE(batch_store_get(staged->store, &combiner.piece->keys, key_schema, &view, err));
        combiner.columns = view.batch.columns;
        TRY_OR_DONE(combine_piece(&combiner, err));
    }
done:
    batch_view_release(&view);
    buffer_release(&combiner.taken);
    return status;
}

void winners_release(struct winners *winners) {
    key_set_release(&winners->keys);
    buffer_release(&winners->by_key);
    column_release(&winners->ordering);
}
