#include "split/sections.h"

#include <stdlib.h>

#include "table/budget.h"
#include "write/bucket_rows.h"
#include "write/fetch.h"

/* ---- Packing ---- */

struct packer {
    const struct table *table;
    const struct partition_plan *partition;
    struct buffer *parcel;
    struct buffer labels;
    size_t section_count;
    struct fetcher fetcher;
    struct edit_reader edits;
    struct batch rows, keys;
    struct buffer selection; /* uint32_t: the rows to pack next, ascending */
    struct buffer section;
    struct arena arena;
};

/* Where the selected rows go. `edits` has one for each, or is NULL if they are new. */
struct label {
    const char *file_id;
    uint32_t empty_bucket; /* plus 1 */
    const struct edit *edits;
};

static bool has_keys(const struct table *table) { return table->layout.key_fields.count > 0; }

static size_t section_rows(const struct staged_partition *staged) {
    uint64_t row_bytes = 1 + staged->row_bytes / MAX(staged->row_count, 1);
    return MIN(BATCH_TARGET_ROWS, 1 + BATCH_TARGET_BYTES / row_bytes);
}

static lochan_status pack_section(struct packer *packer, struct label label, size_t first,
                                  size_t count, lochan_error *err) {
    const uint32_t *rows = BUFFER_ITEMS(&packer->selection, uint32_t) + first;
    TRY(fetcher_take_staged(&packer->fetcher, rows, count, &packer->rows, err));
    if (has_keys(packer->table))
        TRY(fetcher_take_keys(&packer->fetcher, rows, count, &packer->keys, err));
    if (!label.edits) column_clear(&packer->keys.columns[KEY_ORDERING]);

    struct buffer *section = &packer->section;
    buffer_clear(section);
    message_put_text(section, packer->partition->path);
    message_put_text(section, label.edits ? label.file_id : NULL);
    message_put_batch(section, &packer->rows);
    message_put_batch(section, &packer->keys);
    for (size_t i = first; label.edits && i < first + count; i++) {
        message_put_number(section, label.edits[i].position + 1);
        message_put_number(section, label.edits[i].kind);
    }
    message_put_bytes(packer->parcel, buffer_bytes(section));
    packer->section_count++;
    message_put_text(&packer->labels, label.file_id);
    message_put_number(&packer->labels, label.empty_bucket);
    message_put_number(&packer->labels, section->size);
    return buffer_status(section, err);
}

static lochan_status pack_selection(struct packer *packer, struct label label, lochan_error *err) {
    TRY(buffer_status(&packer->selection, err));
    size_t count = BUFFER_COUNT(&packer->selection, uint32_t),
           most = section_rows(packer->fetcher.partition);
    for (size_t first = 0; first < count; first += most)
        TRY(pack_section(packer, label, first, MIN(most, count - first), err));
    buffer_clear(&packer->selection);
    return LOCHAN_OK;
}

static lochan_status pack_edits(struct packer *packer, const struct file_plan *file,
                                lochan_error *err) {
    if (!file->edits.count) return LOCHAN_OK;
    struct edit_reader *reader = &packer->edits;
    packer->fetcher.partition = packer->partition->edited;
    TRY(edit_reader_start(reader, &file->edits, EDITS_OF_ALL_KINDS, err));
    for (size_t count = 1; count;) {
        TRY(edit_reader_next(reader, section_rows(packer->fetcher.partition), &count, err));
        buffer_append_bytes(&packer->selection, buffer_bytes(&reader->rows));
        struct label label = {.file_id = file->file.file_id, .edits = edit_reader_edits(reader)};
        TRY(pack_selection(packer, label, err));
    }
    return LOCHAN_OK;
}

static int compare_numbers(const void *a, const void *b) {
    return ORDER_OF(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Sets `order` to each selected row, below its bucket. */
static lochan_status sort_by_bucket(struct packer *packer, const struct bucket_map *map,
                                    uint64_t *order, size_t count, lochan_error *err) {
    const uint32_t *rows = BUFFER_ITEMS(&packer->selection, uint32_t);
    for (size_t first = 0; first < count; first += packer->keys.row_count) {
        TRY(fetcher_take_keys(&packer->fetcher, rows + first, MIN(count - first, BATCH_TARGET_ROWS),
                              &packer->keys, err));
        for (size_t i = 0; i < packer->keys.row_count; i++) {
            uint64_t bucket = bucket_of_key(map, column_bytes(&packer->keys.columns[KEY_TEXT], i));
            order[first + i] = bucket << 32 | rows[first + i];
        }
    }
    qsort(order, count, sizeof *order, compare_numbers);
    return LOCHAN_OK;
}

static lochan_status pack_buckets(struct packer *packer, lochan_error *err) {
    const struct partition_plan *partition = packer->partition;
    struct bucket_map map;
    TRY(bucket_rows_open_map(packer->table, partition, false, &packer->arena, &map, err));
    size_t count = BUFFER_COUNT(&packer->selection, uint32_t);
    uint64_t *order = arena_alloc(&packer->arena, count, sizeof *order);
    if (!order) return error_no_memory(err);
    TRY(sort_by_bucket(packer, &map, order, count, err));
    buffer_clear(&packer->selection);
    for (size_t next = 0; next < count;) {
        uint32_t bucket = (uint32_t)(order[next] >> 32), file = map.file_of[bucket];
        for (; next < count && order[next] >> 32 == bucket; next++)
            buffer_append(&packer->selection, &(uint32_t){(uint32_t)order[next]}, sizeof(uint32_t));
        TRY(pack_selection(packer,
                           file == BUCKET_EMPTY
                               ? (struct label){.empty_bucket = bucket + 1}
                               : (struct label){.file_id = partition->files[file].file.file_id},
                           err));
    }
    return LOCHAN_OK;
}

static lochan_status pack_new_rows(struct packer *packer, lochan_error *err) {
    const struct partition_plan *partition = packer->partition;
    if (!partition->new_row_count) return LOCHAN_OK;
    for (uint32_t row = 0; row < partition->staged->row_count; row++)
        if (bit_get(partition->inserts, row)) buffer_append(&packer->selection, &row, sizeof row);
    TRY(buffer_status(&packer->selection, err));
    packer->fetcher.partition = partition->staged;
    return packer->table->settings.index == INDEX_BUCKET
               ? pack_buckets(packer, err)
               : pack_selection(packer, (struct label){0}, err);
}

lochan_status sections_pack(const struct table *table, const struct write_plan *plan,
                            const struct partition_plan *partition, struct buffer *parcel,
                            struct buffer *labels, lochan_error *err) {
    struct packer packer = {table, partition, parcel, .fetcher.staged = plan->staged};
    lochan_status status;
    TRY_OR_DONE(batch_init(&packer.rows, plan->shape->staged_schema, err));
    TRY_OR_DONE(batch_init(&packer.keys, plan->shape->key_schema, err));
    TRY_OR_DONE(pack_new_rows(&packer, err));
    for (size_t i = 0; i < partition->file_count; i++)
        TRY_OR_DONE(pack_edits(&packer, &partition->files[i], err));
    message_put_number(labels, packer.section_count);
    buffer_append_bytes(labels, buffer_bytes(&packer.labels));
    status = buffer_status(&packer.labels, err);
done:
    fetcher_release(&packer.fetcher);
    edit_reader_release(&packer.edits);
    batch_release(&packer.rows);
    batch_release(&packer.keys);
    buffer_release(&packer.labels);
    buffer_release(&packer.selection);
    buffer_release(&packer.section);
    arena_release(&packer.arena);
    return status;
}

/* ---- Unpacking ---- */

/* Each section becomes a piece. */
struct unpacked_partition {
    struct staged_partition staged;
    struct buffer pieces;  /* struct piece */
    struct buffer inserts; /* a bit for each row */
};

struct unpacker {
    struct unpacked *out;
    struct batch rows, keys;
    struct buffer scratch;
};

static struct unpacked_partition *unpacked_at(const struct unpacked *unpacked, size_t number) {
    return &BUFFER_ITEMS(&unpacked->partitions, struct unpacked_partition)[number];
}

static lochan_status keep_up_with_plan(struct unpacked *unpacked, lochan_error *err) {
    size_t size = unpacked->plan.partition_count * sizeof(struct unpacked_partition);
    buffer_fill(&unpacked->partitions, 0, size - unpacked->partitions.size);
    return buffer_status(&unpacked->partitions, err);
}

static lochan_status add_piece(struct unpacker *unpacker, struct cursor *in, uint32_t number,
                               struct piece *out, lochan_error *err) {
    struct unpacked_partition *partition = unpacked_at(unpacker->out, number);
    struct batch_store *store = unpacker->out->staged.store;
    TRY(message_take_batch(in, &unpacker->rows, err));
    TRY(message_take_batch(in, &unpacker->keys, err));
    *out = (struct piece){.partition = number, .row_count = unpacker->rows.row_count, .source = ""};
    TRY(batch_store_put(store, &unpacker->rows, &unpacker->scratch, &out->rows, err));
    if (unpacker->keys.row_count)
        TRY(batch_store_put(store, &unpacker->keys, &unpacker->scratch, &out->keys, err));
    staged_partition_take(&partition->staged, out);
    if (partition->staged.row_count > INT32_MAX)
        return error_set(err, LOCHAN_REFUSED, "one task can write at most %d rows of a partition",
                         INT32_MAX);
    buffer_append(&partition->pieces, out, sizeof *out);
    buffer_fill(&partition->inserts, 0,
                partition->staged.row_count / 8 + 1 - partition->inserts.size);
    TRY(buffer_status(&partition->inserts, err));
    return buffer_status(&partition->pieces, err);
}

static lochan_status unpack_section(struct unpacker *unpacker, struct cursor *in,
                                    lochan_error *err) {
    size_t number;
    TRY(plan_want_partition(&unpacker->out->plan, message_take_text(in), &number, err));
    TRY(keep_up_with_plan(unpacker->out, err));
    const char *file_id = message_take_optional_text(in);
    struct partition_plan *partition = &unpacker->out->plan.partitions[number];
    struct file_plan *file = file_id ? plan_find_file(partition, file_id) : NULL;
    in->failed |= file_id && !file;
    struct piece piece;
    TRY(add_piece(unpacker, in, (uint32_t)number, &piece, err));
    for (uint32_t row = piece.first_row; row < piece.first_row + piece.row_count; row++) {
        if (file) {
            struct edit edit = {.position = message_take_number(in) - 1, .row = row};
            edit.kind = (enum edit_kind)message_take_number(in);
            in->failed |= (unsigned)edit.kind >= EDIT_KIND_COUNT;
            if (!in->failed) TRY(edit_list_add(&file->edits, edit, err));
        } else {
            bit_set(unpacked_at(unpacker->out, number)->inserts.data, row);
            partition->new_row_count++;
        }
    }
    TRY(message_status(in, err));
    return file ? plan_seal_edits(&unpacker->out->plan, file, err) : LOCHAN_OK;
}

static lochan_status unpack_parcels(struct worker *worker, struct unpacker *unpacker,
                                    lochan_error *err) {
    const struct write_shape *shape = unpacker->out->plan.shape;
    TRY(batch_init(&unpacker->rows, shape->staged_schema, err));
    TRY(batch_init(&unpacker->keys, shape->key_schema, err));
    for (size_t i = 0; i < worker->parcel_count; i++) {
        for (struct cursor parcel = worker_parcel(worker, i); parcel.left;) {
            struct cursor section = cursor_over(message_take_bytes(&parcel));
            TRY(unpack_section(unpacker, &section, err));
        }
    }
    return LOCHAN_OK;
}

lochan_status sections_unpack(struct worker *worker, struct unpacked *unpacked, lochan_error *err) {
    struct write_plan *plan = &unpacked->plan;
    unpacked->staged.shape = plan->shape;
    plan->staged = &unpacked->staged;
    TRY(keep_up_with_plan(unpacked, err));
    TRY(batch_store_open(budget_bytes(worker->table, SHARE_STAGED_ROWS), &unpacked->staged.store,
                         err));
    TRY(batch_store_open(budget_bytes(worker->table, SHARE_EDITS), &plan->edit_store, err));
    struct unpacker unpacker = {.out = unpacked};
    lochan_status status = unpack_parcels(worker, &unpacker, err);
    batch_release(&unpacker.rows);
    batch_release(&unpacker.keys);
    buffer_release(&unpacker.scratch);
    TRY(status);
    unpacked->staged.partition_count = plan->partition_count;
    for (size_t i = 0; i < plan->partition_count; i++) {
        struct unpacked_partition *rows = unpacked_at(unpacked, i);
        struct partition_plan *partition = &plan->partitions[i];
        rows->staged.path = partition->path;
        rows->staged.pieces = BUFFER_ITEMS(&rows->pieces, struct piece);
        partition->staged = partition->edited = &rows->staged;
        partition->inserts = rows->inserts.data;
    }
    return LOCHAN_OK;
}

void unpacked_release(struct unpacked *unpacked) {
    for (size_t i = 0; i < BUFFER_COUNT(&unpacked->partitions, struct unpacked_partition); i++) {
        buffer_release(&unpacked_at(unpacked, i)->pieces);
        buffer_release(&unpacked_at(unpacked, i)->inserts);
    }
    buffer_release(&unpacked->partitions);
    staged_rows_release(&unpacked->staged);
    write_plan_release(&unpacked->plan);
}
