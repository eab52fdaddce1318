#include "ingest/changes.h"

/* What a key takes in the set's slots and in `latest`. */
enum { KEY_OVERHEAD_BYTES = 24 };

void changes_spell_identity(const struct table *table, struct bytes key, struct bytes partition,
                            struct buffer *out) {
    buffer_clear(out);
    buffer_append_bytes(out, key);
    buffer_append_byte(out, 0);
    if (!index_kind_is_global(table->settings.index, &table->settings.indexing))
        buffer_append_bytes(out, partition);
}

/* A key may hold a NUL, and a partition cannot. */
struct bytes changes_key_of(const struct changes *changes, const struct change *change) {
    struct bytes key = column_bytes(&changes->identities.keys, change->key);
    while (key.data[--key.size]) continue;
    return key;
}

static lochan_status find_key(struct changes *changes, const struct row_reader *reader, size_t row,
                              uint32_t *out, lochan_error *err) {
    struct buffer *identity = &changes->identity;
    changes_spell_identity(
        reader->target->table, column_bytes(&reader->keys, row),
        name_set_get(&reader->paths, BUFFER_ITEMS(&reader->partitions, uint32_t)[row]), identity);
    struct bytes text = {(const uint8_t *)buffer_text(identity), identity->size};
    if (!text.data) return error_no_memory(err);
    TRY(key_set_add(&changes->identities, text, hash_bytes(text), out, err));
    if (*out == BUFFER_COUNT(&changes->latest, uint32_t))
        buffer_fill(&changes->latest, 0xff, sizeof(uint32_t));
    return buffer_status(&changes->latest, err);
}

/* A change follows those that arrived before it, unless the database's log says otherwise. */
static void link_change(struct changes *changes, uint32_t row) {
    struct change *all = BUFFER_ITEMS(&changes->items, struct change);
    uint32_t *link = BUFFER_ITEMS(&changes->latest, uint32_t) + all[row].key;
    while (*link != NO_CHANGE && log_position_precedes(&all[row].position, &all[*link].position))
        link = &all[*link].previous;
    all[row].previous = *link;
    *link = row;
}

static const struct message *keep_message(struct changes *changes, const struct message *message) {
    struct message *copy = arena_copy(&changes->messages, message, 1, sizeof *message);
    if (!copy) return NULL;
    copy->key.data = arena_copy(&changes->messages, message->key.data, message->key.size, 1);
    copy->value.data = arena_copy(&changes->messages, message->value.data, message->value.size, 1);
    changes->message_bytes += sizeof *message + message->key.size + message->value.size;
    return copy->key.data && copy->value.data ? copy : NULL;
}

lochan_status changes_add(struct changes *changes, const struct row_reader *reader,
                          const struct message *message, struct log_position position,
                          lochan_error *err) {
    if (changes->rows.schema != reader->rows.schema) {
        changes_release(changes);
        TRY(batch_init(&changes->rows, reader->rows.schema, err));
        TRY(key_set_init(&changes->identities, 0, err));
        changes->marker = reader->target->marker;
    }
    const struct gap *gap = BUFFER_ITEMS(&reader->gaps, struct gap);
    size_t gaps_left = BUFFER_COUNT(&reader->gaps, struct gap);
    const struct message *kept = gaps_left ? keep_message(changes, message) : NULL;
    if (gaps_left && !kept) return error_no_memory(err);
    for (size_t row = 0; row < reader->rows.row_count; row++) {
        struct change change = {.first_gap = (uint32_t)BUFFER_COUNT(&changes->gaps, struct gap),
                                .message = kept,
                                .position = position};
        for (; gaps_left && gap->row == row; gap++, gaps_left--, change.gap_count++)
            buffer_append(&changes->gaps, gap, sizeof *gap);
        TRY(find_key(changes, reader, row, &change.key, err));
        buffer_append(&changes->items, &change, sizeof change);
        TRY(buffer_status(&changes->items, err));
        link_change(changes, (uint32_t)(changes->rows.row_count + row));
    }
    batch_append_range(&changes->rows, &reader->rows, 0, reader->rows.row_count);
    TRY(buffer_status(&changes->gaps, err));
    return batch_status(&changes->rows, err);
}

size_t changes_size_bytes(const struct changes *changes) {
    if (!changes->rows.schema) return 0;
    return batch_size_bytes(&changes->rows) + changes->items.size + changes->gaps.size +
           changes->message_bytes + column_size_bytes(&changes->identities.keys) +
           key_set_count(&changes->identities) * KEY_OVERHEAD_BYTES;
}

lochan_status changes_clear(struct changes *changes, lochan_error *err) {
    if (!changes->rows.schema) return LOCHAN_OK;
    size_t key_count = key_set_count(&changes->identities);
    batch_clear(&changes->rows);
    buffer_clear(&changes->items);
    buffer_clear(&changes->gaps);
    buffer_clear(&changes->latest);
    arena_release(&changes->messages);
    changes->message_bytes = 0;
    key_set_release(&changes->identities);
    return key_set_init(&changes->identities, key_count, err);
}

void changes_release(struct changes *changes) {
    batch_release(&changes->rows);
    buffer_release(&changes->items);
    buffer_release(&changes->gaps);
    key_set_release(&changes->identities);
    buffer_release(&changes->latest);
    arena_release(&changes->messages);
    buffer_release(&changes->identity);
    *changes = (struct changes){0};
}
