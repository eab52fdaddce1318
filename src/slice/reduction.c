#include "slice/reduction.h"

#include "base/memory.h"

enum {
    /* What a key takes in the key set, the outcomes and the matches, beyond its text. */
    KEY_OVERHEAD_BYTES = 80,
    LEAST_SHARD_BYTES = 1 << 16,
    MOST_SHARD_BYTES = 1 << 30,
    MOST_SHARDS = 1 << 12,
};

static const struct outcome no_outcome = {LOG_NOTHING, NO_RECORD, NO_ORDERING, NO_RECORD};

/* ---- One record against its key's outcome ---- */

static void meet_delete(struct reduction *reduction, struct outcome *outcome, uint32_t ordering) {
    if (outcome->kind == LOG_DELETE && outcome->ordering == NO_ORDERING) return;
    if (ordering != NO_ORDERING && ordering_is_unconditional(&reduction->ordering, ordering))
        ordering = NO_ORDERING;
    if (ordering_newer_wins(&reduction->ordering, ordering, outcome->ordering))
        *outcome = (struct outcome){LOG_DELETE, NO_RECORD, ordering, NO_RECORD};
}

/* The winner of two rows supplies the columns that it has, and the loser the others. */
static void meet_row(struct reduction *reduction, struct outcome *outcome, struct outcome row) {
    uint32_t *fallbacks = BUFFER_ITEMS(&reduction->merge->fallbacks, uint32_t);
    if (fallbacks) fallbacks[row.record] = NO_RECORD;
    bool wins = ordering_newer_wins(&reduction->ordering, row.ordering, outcome->ordering);
    struct outcome winner = wins ? row : *outcome, loser = wins ? *outcome : row;
    if (fallbacks && winner.partial_end != NO_RECORD && loser.kind == LOG_ROW) {
        fallbacks[winner.partial_end] = loser.record;
        winner.partial_end = loser.partial_end;
        if (winner.ordering == NO_ORDERING) winner.ordering = loser.ordering;
    }
    *outcome = winner;
}

/* Sets `out` to NULL if the key is none of the reduction's. */
static lochan_status find_outcome(struct reduction *reduction, const struct column *keys,
                                  size_t row, struct outcome **out, lochan_error *err) {
    /* Hashing a key twice costs less than waiting for its slot. */
    enum { LOOKAHEAD = 8 };
    if (row + LOOKAHEAD < keys->length)
        key_set_prefetch(reduction->keys, hash_bytes(column_bytes(keys, row + LOOKAHEAD)));
    struct bytes text = column_bytes(keys, row);
    uint64_t hash = hash_bytes(text);
    uint32_t key = KEY_ABSENT;
    if (reduction->keys != &reduction->found)
        key = key_set_find(reduction->keys, text, hash);
    else if ((hash >> 32 & (reduction->shard.count - 1)) == reduction->shard.index)
        TRY(key_set_add(&reduction->found, text, hash, &key, err));
    if (key == BUFFER_COUNT(&reduction->outcomes, struct outcome))
        buffer_append(&reduction->outcomes, &no_outcome, sizeof no_outcome);
    TRY(buffer_status(&reduction->outcomes, err));
    *out = key == KEY_ABSENT ? NULL : outcome_of(reduction, key);
    return LOCHAN_OK;
}

/* ---- Reading the blocks ---- */

/* Once most values are those of beaten records, keeps only the others. */
static lochan_status drop_beaten_ordering(struct reduction *reduction, lochan_error *err) {
    size_t key_count = key_set_count(reduction->keys), count = 0;
    if (reduction->ordering.values.row_count <= 2 * key_count + BATCH_TARGET_ROWS) return LOCHAN_OK;
    uint32_t *rows = mem_calloc(key_count, sizeof *rows);
    if (!rows) return error_no_memory(err);
    for (uint32_t key = 0; key < key_count; key++) {
        struct outcome *outcome = outcome_of(reduction, key);
        if (outcome->ordering == NO_ORDERING) continue;
        rows[count] = outcome->ordering;
        outcome->ordering = (uint32_t)count++;
    }
    lochan_status status = ordering_keep(&reduction->ordering, rows, count, err);
    mem_free(rows);
    return status;
}

static bool outgrows_budget(const struct reduction *reduction) {
    if (reduction->keys != &reduction->found || reduction->shard.count == MOST_SHARDS) return false;
    uint64_t budget = reduction->merge->source.memory_bytes;
    budget = budget ? MIN(MAX(budget, LEAST_SHARD_BYTES), MOST_SHARD_BYTES) : MOST_SHARD_BYTES;
    size_t key_count = key_set_count(reduction->keys);
    /* A key has up to two values from the logs, and later one from the base file. */
    size_t ordering_bytes = 3 * batch_size_bytes(&reduction->ordering.values) /
                            MAX(reduction->ordering.values.row_count, 1);
    return key_count > 1 &&
           reduction->found.keys.values.size + key_count * (KEY_OVERHEAD_BYTES + ordering_bytes) >
               budget;
}

static lochan_status end_batch(struct reduction *reduction, size_t count, lochan_error *err) {
    reduction->merge->logs.counts.records += count;
    reduction->overflowed = outgrows_budget(reduction);
    return drop_beaten_ordering(reduction, err);
}

static lochan_status reduce_deletes(struct reduction *reduction, const struct batch *deletes,
                                    lochan_error *err) {
    uint32_t first;
    TRY(ordering_add(&reduction->ordering, NULL, deletes, &first, err));
    for (uint32_t row = 0; row < deletes->row_count; row++) {
        struct outcome *outcome;
        TRY(find_outcome(reduction, deletes->columns, row, &outcome, err));
        if (outcome)
            meet_delete(reduction, outcome,
                        reduction->ordering.field_count ? first + row : NO_ORDERING);
    }
    return end_batch(reduction, deletes->row_count, err);
}

static lochan_status read_delete_block(struct reduction *reduction,
                                       const struct counted_block *block, lochan_error *err) {
    struct row_cursor cursor = {0};
    struct batch deletes = {0};
    lochan_status status;
    TRY(log_set_deletes(&reduction->merge->logs, block,
                        reduction->ordering.field_count ? reduction->ordering.values.schema : NULL,
                        &cursor.source, err));
    TRY_OR_DONE(batch_init(&deletes, cursor.source->schema, err));
    do {
        TRY_OR_DONE(row_cursor_next(&cursor, &deletes, err));
        TRY_OR_DONE(reduce_deletes(reduction, &deletes, err));
    } while (deletes.row_count && !reduction->overflowed);
done:
    batch_release(&deletes);
    row_part_close(cursor.part);
    row_source_close(cursor.source);
    return status;
}

/* Reads the key, the delete marker if the table has one, and the ordering values. */
struct row_reader {
    struct projector projector;
    struct batch rows;
    const struct column *marker;
    bool is_partial, has_ordering; /* of the block at hand */
};

static lochan_status number_rows(struct merge *merge, const struct batch *rows, lochan_error *err) {
    if (rows->columns->null_count)
        return error_set(err, LOCHAN_CORRUPT, "%s has rows without a record key",
                         rows->origin.source);
    TRY(merge_check_record_count(merge, rows->row_count, err));
    merge->record_count += (uint32_t)rows->row_count;
    size_t size = merge->logs.has_partial_blocks ? merge->record_count * sizeof(uint32_t) : 0;
    if (size > merge->fallbacks.size)
        buffer_fill(&merge->fallbacks, 0xff, size - merge->fallbacks.size);
    return buffer_status(&merge->fallbacks, err);
}

static lochan_status reduce_rows(struct reduction *reduction, const struct row_reader *reader,
                                 lochan_error *err) {
    const struct batch *rows = &reader->rows;
    uint32_t first_record = reduction->merge->record_count, first_ordering;
    TRY(number_rows(reduction->merge, rows, err));
    TRY(ordering_add(&reduction->ordering, &reader->projector, rows, &first_ordering, err));
    for (uint32_t row = 0; row < rows->row_count; row++) {
        struct outcome *outcome;
        TRY(find_outcome(reduction, rows->columns, row, &outcome, err));
        if (!outcome) continue;
        uint32_t record = first_record + row;
        uint32_t ordering = reader->has_ordering ? first_ordering + row : NO_ORDERING;
        if (reader->marker && column_integer(reader->marker, row))
            meet_delete(reduction, outcome, ordering);
        else
            meet_row(reduction, outcome,
                     (struct outcome){LOG_ROW, record, ordering,
                                      reader->is_partial ? record : NO_RECORD});
    }
    return end_batch(reduction, rows->row_count, err);
}

/* A partial update that leaves the ordering fields alone does not compete. */
static bool block_has_ordering(const struct reduction *reduction, const struct counted_block *block,
                               const struct field *stored) {
    const struct field *columns = reduction->merge->source.schema->children;
    for (size_t i = 0; i < reduction->ordering.field_count; i++)
        if (!block->partial ||
            field_match(stored, columns[reduction->ordering.paths[i].steps[0]].name) !=
                FIELD_ABSENT)
            return true;
    return false;
}

static lochan_status read_data_block(struct reduction *reduction, struct row_reader *reader,
                                     const struct counted_block *block, lochan_error *err) {
    struct projected_rows rows = {0};
    lochan_status status;
    TRY_OR_DONE(log_set_rows(&reduction->merge->logs, block, &reader->projector, &rows, err));
    reader->is_partial = block->partial;
    reader->has_ordering = block_has_ordering(reduction, block, rows.stored.schema);
    do {
        TRY_OR_DONE(projected_rows_next(&rows, &reader->rows, err));
        TRY_OR_DONE(reduce_rows(reduction, reader, err));
    } while (reader->rows.row_count && !reduction->overflowed);
done:
    projected_rows_close(&rows);
    return status;
}

static lochan_status open_row_reader(struct reduction *reduction, struct row_reader *reader,
                                     lochan_error *err) {
    const struct field *schema = reduction->merge->source.schema;
    size_t marker = field_find(schema, DELETE_MARKER_COLUMN);
    bool has_marker = marker != FIELD_ABSENT && schema->children[marker].type == TYPE_BOOL;
    TRY(ordering_project(&reduction->ordering, (size_t[]){META_RECORD_KEY, marker},
                         has_marker ? 2 : 1, &reader->projector, err));
    TRY(batch_init(&reader->rows, &reader->projector.schema, err));
    reader->marker = has_marker ? &reader->rows.columns[1] : NULL;
    return LOCHAN_OK;
}

static lochan_status read_blocks(struct reduction *reduction, lochan_error *err) {
    struct merge *merge = reduction->merge;
    struct row_reader reader = {0};
    lochan_status status;
    merge->logs.counts.records = merge->record_count = 0;
    TRY_OR_DONE(ordering_init(&reduction->ordering, &merge->source, err));
    TRY_OR_DONE(open_row_reader(reduction, &reader, err));
    for (size_t i = 0; i < log_set_count(&merge->logs) && !reduction->overflowed; i++) {
        struct counted_block *block = log_set_block(&merge->logs, i);
        block->first_record = merge->record_count;
        TRY_OR_DONE(block->type == LOG_BLOCK_DELETE
                        ? read_delete_block(reduction, block, err)
                        : read_data_block(reduction, &reader, block, err));
        block->record_count = merge->record_count - block->first_record;
    }
done:
    batch_release(&reader.rows);
    projector_release(&reader.projector);
    return status;
}

lochan_status reduce_shard(struct reduction *reduction, struct merge *merge,
                           struct hash_shard shard, lochan_error *err) {
    *reduction = (struct reduction){.merge = merge, .keys = &reduction->found, .shard = shard};
    TRY(key_set_init(&reduction->found, 0, err));
    return read_blocks(reduction, err);
}

lochan_status reduce_keys(struct reduction *reduction, struct merge *merge,
                          const struct key_set *keys, lochan_error *err) {
    *reduction = (struct reduction){.merge = merge, .keys = keys};
    for (size_t key = 0; key < key_set_count(keys); key++)
        buffer_append(&reduction->outcomes, &no_outcome, sizeof no_outcome);
    TRY(buffer_status(&reduction->outcomes, err));
    return read_blocks(reduction, err);
}

void reduction_release(struct reduction *reduction) {
    key_set_release(&reduction->found);
    buffer_release(&reduction->outcomes);
    ordering_release(&reduction->ordering);
    mem_free(reduction->base_ordering);
}

lochan_status reduction_add_keys(struct reduction *reduction, const struct column *keys,
                                 uint32_t *numbers, lochan_error *err) {
    for (size_t row = 0; row < keys->length; row++) {
        struct outcome *outcome;
        TRY(find_outcome(reduction, keys, row, &outcome, err));
        numbers[row] = outcome ? (uint32_t)(outcome - outcome_of(reduction, 0)) : KEY_ABSENT;
    }
    reduction->overflowed = outgrows_budget(reduction);
    return LOCHAN_OK;
}

/* Numbers the base rows whose ordering values are needed, and lists their positions. */
static lochan_status choose_contested(struct reduction *reduction, const struct base_match *matches,
                                      size_t count, enum base_need need, struct buffer *positions,
                                      lochan_error *err) {
    struct base_bounds bounds = {0};
    lochan_status status = LOCHAN_OK;
    if (need == NEED_WINNER)
        TRY_OR_DONE(
            ordering_read_bounds(&reduction->ordering, reduction->merge->base, &bounds, err));
    for (size_t i = 0; i < count; i++) {
        uint32_t newer = outcome_of(reduction, matches[i].key)->ordering;
        bool is_needed = need == NEED_VALUE || !ordering_surely_wins(&reduction->ordering, newer,
                                                                     &bounds, matches[i].position);
        reduction->base_ordering[i] =
            is_needed ? (uint32_t)BUFFER_COUNT(positions, uint64_t) : NO_ORDERING;
        if (is_needed) buffer_append(positions, &matches[i].position, sizeof(uint64_t));
    }
    status = buffer_status(positions, err);
done:
    zone_map_release(&bounds.map);
    return status;
}

lochan_status reduction_meet_base(struct reduction *reduction, const struct base_match *matches,
                                  size_t count, enum base_need need, lochan_error *err) {
    if (count == 0 || reduction->ordering.field_count == 0) return LOCHAN_OK;
    TRY(merge_open_base(reduction->merge, err));
    reduction->base_ordering = mem_calloc(count, sizeof *reduction->base_ordering);
    if (!reduction->base_ordering) return error_no_memory(err);
    struct buffer positions = {0};
    uint32_t first = 0;
    lochan_status status = choose_contested(reduction, matches, count, need, &positions, err);
    if (status == LOCHAN_OK && positions.size)
        status = ordering_add_base_rows(&reduction->ordering, reduction->merge->base,
                                        BUFFER_ITEMS(&positions, uint64_t),
                                        BUFFER_COUNT(&positions, uint64_t), &first, err);
    buffer_release(&positions);
    for (size_t i = 0; i < count; i++)
        if (reduction->base_ordering[i] != NO_ORDERING) reduction->base_ordering[i] += first;
    return status;
}
