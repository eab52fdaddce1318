#include "write/stage.h"

#include <stdlib.h>

#include "base/memory.h"
#include "column/cast.h"
#include "table/budget.h"
#include "table/keys.h"
#include "write/row_checks.h"

struct staging {
    const struct table *table;
    const struct write_shape *shape;
    struct keygen *keygen;
    uint64_t expected_rows;

    pthread_mutex_t input_mutex; /* guards this group */
    struct row_source *const *sources;
    size_t sources_left;
    uint64_t next_part;

    pthread_mutex_t mutex; /* guards this group */
    struct staged_rows *out;
    /* Earlier parts run on after a failure, so that the error names the first bad row. */
    uint64_t failed_part;
    lochan_error failure;
};

/* One thread's state. */
struct stager {
    struct staging *staging;
    struct piece piece; /* the next, as far as it is known */
    struct batch read, rows, keys;
    struct batch piece_rows, piece_keys;
    struct name_set paths;
    struct buffer partitions, ends, order; /* uint32_t: by row, by partition, by row */
    struct buffer scratch;
};

static bool has_keys(const struct staging *staging) {
    return staging->table->layout.key_fields.count > 0;
}

static lochan_status make_keys(struct stager *stager, lochan_error *err) {
    const struct write_shape *shape = stager->staging->shape;
    const struct batch *rows = &stager->rows;
    struct column *columns = stager->keys.columns;
    size_t count = rows->row_count;
    batch_clear(&stager->keys);
    stager->keys.row_count = count;
    TRY(keygen_check_unambiguous(stager->staging->keygen, rows, err));
    TRY(keygen_keys(stager->staging->keygen, rows, &columns[KEY_TEXT], err));
    if (shape->ranks_rows)
        column_append_range(
            &columns[KEY_ORDERING],
            column_path_follow(&shape->ordering, &rows->columns[shape->ordering.steps[0]]), 0,
            count);
    if (shape->marker_column == FIELD_ABSENT)
        buffer_fill(&columns[KEY_IS_DELETE].values, true, count);
    else
        buffer_append(&columns[KEY_IS_DELETE].values,
                      rows->columns[shape->marker_column].values.data, count);
    column_add_rows(&columns[KEY_IS_DELETE], count, true);
    if (shape->operation == OPERATION_INSERT && rows->origin.lines.size) {
        buffer_append_bytes(&columns[KEY_SOURCE_LINE].values, buffer_bytes(&rows->origin.lines));
        column_add_rows(&columns[KEY_SOURCE_LINE], count, true);
    }
    return batch_status(&stager->keys, err);
}

static lochan_status record_piece(struct staging *staging, struct piece piece, struct bytes path,
                                  lochan_error *err) {
    struct staged_rows *out = staging->out;
    pthread_mutex_lock(&staging->mutex);
    lochan_status status = name_set_add(&out->paths, path, &piece.partition, err);
    buffer_append(&out->pieces, &piece, sizeof piece);
    if (status == LOCHAN_OK) status = buffer_status(&out->pieces, err);
    pthread_mutex_unlock(&staging->mutex);
    return status;
}

static void select_keys(struct stager *stager, const uint32_t *selection, size_t count) {
    struct batch *keys = &stager->piece_keys;
    batch_clear(keys);
    keys->row_count = count;
    for (size_t i = 0; i < KEY_COLUMN_COUNT; i++)
        if (stager->keys.columns[i].length)
            column_append_rows(&keys->columns[i], &stager->keys.columns[i], selection, count);
    const struct write_shape *shape = stager->staging->shape;
    if (shape->operation != OPERATION_INSERT && !shape->is_global) return;
    buffer_append(&keys->columns[KEY_SOURCE_ROW].values, selection, count * sizeof *selection);
    column_add_rows(&keys->columns[KEY_SOURCE_ROW], count, true);
}

/* `selection` is NULL for the whole batch. */
static lochan_status store_piece(struct stager *stager, uint32_t partition,
                                 const uint32_t *selection, size_t count, lochan_error *err) {
    struct staging *staging = stager->staging;
    struct piece piece = stager->piece;
    piece.row_count = count;
    if (staging->shape->operation != OPERATION_DELETE) {
        struct batch whole = {.schema = staging->shape->staged_schema,
                              .row_count = count,
                              .columns = stager->rows.columns};
        batch_clear(&stager->piece_rows);
        if (selection) batch_append_rows(&stager->piece_rows, &stager->rows, selection, count);
        TRY(batch_store_put(staging->out->store, selection ? &stager->piece_rows : &whole,
                            &stager->scratch, &piece.rows, err));
    }
    if (has_keys(staging)) {
        if (selection) select_keys(stager, selection, count);
        TRY(batch_store_put(staging->out->store, selection ? &stager->piece_keys : &stager->keys,
                            &stager->scratch, &piece.keys, err));
    }
    return record_piece(staging, piece, name_set_get(&stager->paths, partition), err);
}

static uint32_t *zeroed_numbers(struct buffer *buffer, size_t count) {
    buffer_clear(buffer);
    buffer_fill(buffer, 0, count * sizeof(uint32_t));
    return buffer->failed ? NULL : BUFFER_ITEMS(buffer, uint32_t);
}

static lochan_status split_by_partition(struct stager *stager, lochan_error *err) {
    size_t count = stager->rows.row_count;
    uint32_t *partitions = zeroed_numbers(&stager->partitions, count);
    if (!partitions) return error_no_memory(err);
    if (shape_has_partitions(stager->staging->shape))
        TRY(keygen_partitions(stager->staging->keygen, &stager->rows, &stager->paths, partitions,
                              err));
    else
        TRY(name_set_add(&stager->paths, bytes_of(""), partitions, err));
    if (memcmp(partitions, partitions + 1, (count - 1) * sizeof *partitions) == 0)
        return store_piece(stager, partitions[0], NULL, count, err);

    /* A counting sort, which keeps the order within each partition. */
    size_t partition_count = name_set_count(&stager->paths);
    uint32_t *ends = zeroed_numbers(&stager->ends, partition_count + 1),
             *order = zeroed_numbers(&stager->order, count);
    if (!ends || !order) return error_no_memory(err);
    for (size_t row = 0; row < count; row++) ends[partitions[row] + 1]++;
    for (size_t i = 1; i < partition_count; i++) ends[i] += ends[i - 1];
    for (uint32_t row = 0; row < count; row++) order[ends[partitions[row]]++] = row;
    for (uint32_t i = 0, begin = 0; i < partition_count; begin = ends[i++])
        if (ends[i] > begin) TRY(store_piece(stager, i, order + begin, ends[i] - begin, err));
    return LOCHAN_OK;
}

/* A table may store the marker as a column that cannot be null; its nulls hold false already. */
static void settle_marker(const struct write_shape *shape, struct batch *rows) {
    size_t index = shape->marker_column;
    if (index >= shape->table_schema->child_count || shape->table_schema->children[index].nullable)
        return;
    rows->columns[index].null_count = 0;
    buffer_clear(&rows->columns[index].validity);
}

static lochan_status stage_batch(struct stager *stager, lochan_error *err) {
    const struct staging *staging = stager->staging;
    const struct table *table = staging->table;
    TRY(batch_conform(&stager->read, &stager->rows, CONFORM_INPUT, err));
    settle_marker(staging->shape, &stager->rows);
    if (has_keys(staging)) TRY(make_keys(stager, err));
    TRY(check_rows(table, staging->shape, &stager->rows, err));
    TRY(promotions_observe(staging->shape->promotions, &stager->rows, err));
    if (stager->piece.part == 0 && stager->piece.batch == 0 &&
        ordering_looks_numeric(staging->shape, &stager->rows))
        context_warn(
            table->context,
            "the ordering column %s is text that looks numeric; as text, 9 is greater than 10",
            table->layout.ordering_field);
    stager->piece.first_source_row = stager->rows.origin.first_row;
    return split_by_partition(stager, err);
}

/* Counts rows as done, and tells whether the stager's part is still worth reading. */
static lochan_status advance(struct stager *stager, size_t row_count, bool *wanted,
                             lochan_error *err) {
    struct staging *staging = stager->staging;
    pthread_mutex_lock(&staging->mutex);
    uint64_t done = staging->out->row_count += row_count;
    *wanted = stager->piece.part < staging->failed_part;
    pthread_mutex_unlock(&staging->mutex);
    return context_progress(staging->table->context, "reading", done, staging->expected_rows, err);
}

/* Sets `wanted` to false if no later part is needed. */
static lochan_status stage_part(struct stager *stager, const struct row_source *source,
                                struct row_part *part, bool *wanted, lochan_error *err) {
    if (stager->read.schema != source->schema) {
        batch_release(&stager->read);
        TRY(batch_init(&stager->read, source->schema, err));
    }
    stager->piece.source = source->name;
    TRY(advance(stager, 0, wanted, err));
    for (stager->piece.batch = 0; *wanted; stager->piece.batch++) {
        batch_clear(&stager->read);
        TRY(part->next(part, &stager->read, err));
        size_t count = stager->read.row_count;
        if (count == 0) break;
        TRY(stage_batch(stager, err));
        TRY(advance(stager, count, wanted, err));
    }
    return LOCHAN_OK;
}

static lochan_status claim_part(struct stager *stager, struct row_source **source,
                                struct row_part **part, lochan_error *err) {
    struct staging *staging = stager->staging;
    lochan_status status = LOCHAN_OK;
    *part = NULL;
    pthread_mutex_lock(&staging->input_mutex);
    stager->piece.part = staging->next_part++;
    while (staging->sources_left && !*part) {
        *source = *staging->sources;
        status = (*source)->claim(*source, part, err);
        if (status != LOCHAN_OK) {
            staging->sources_left = 0;
        } else if (!*part) {
            staging->sources++;
            staging->sources_left--;
        }
    }
    pthread_mutex_unlock(&staging->input_mutex);
    return status;
}

static lochan_status stage_parts(struct stager *stager, lochan_error *err) {
    const struct write_shape *shape = stager->staging->shape;
    TRY(batch_init(&stager->rows, shape->input_schema, err));
    TRY(batch_init(&stager->keys, shape->key_schema, err));
    TRY(batch_init(&stager->piece_rows, shape->staged_schema, err));
    TRY(batch_init(&stager->piece_keys, shape->key_schema, err));
    for (bool wanted = true; wanted;) {
        struct row_source *source = NULL;
        struct row_part *part;
        TRY(claim_part(stager, &source, &part, err));
        if (!part) break;
        lochan_status status = stage_part(stager, source, part, &wanted, err);
        row_part_close(part);
        TRY(status);
    }
    return LOCHAN_OK;
}

static lochan_status run_stager(void *argument, size_t index, lochan_error *err) {
    (void)index;
    struct staging *staging = argument;
    struct stager stager = {.staging = staging};
    lochan_status status = stage_parts(&stager, err);

    pthread_mutex_lock(&staging->mutex);
    if (status != LOCHAN_OK && stager.piece.part < staging->failed_part) {
        staging->failed_part = stager.piece.part;
        staging->failure = *err;
        staging->failure.status = status;
    }
    pthread_mutex_unlock(&staging->mutex);

    struct batch *batches[] = {&stager.read, &stager.rows, &stager.keys, &stager.piece_rows,
                               &stager.piece_keys};
    struct buffer *buffers[] = {&stager.partitions, &stager.ends, &stager.order, &stager.scratch};
    for (size_t i = 0; i < COUNT_OF(batches); i++) batch_release(batches[i]);
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_release(buffers[i]);
    name_set_release(&stager.paths);
    return status;
}

int staged_compare_pieces(const void *left, const void *right) {
    const struct piece *a = left, *b = right;
    if (a->partition != b->partition) return ORDER_OF(a->partition, b->partition);
    return a->part != b->part ? ORDER_OF(a->part, b->part) : ORDER_OF(a->batch, b->batch);
}

static int compare_partitions(const void *a, const void *b) {
    return strcmp(((const struct staged_partition *)a)->path,
                  ((const struct staged_partition *)b)->path);
}

void staged_partition_take(struct staged_partition *partition, struct piece *piece) {
    if (partition->piece_count++ == 0) partition->pieces = piece;
    piece->first_row = (uint32_t)partition->row_count;
    partition->row_count += piece->row_count;
    partition->row_bytes += piece->rows.size_bytes;
    partition->key_bytes += piece->keys.size_bytes;
}

uint64_t staged_bytes(const struct staged_partition *partition, uint64_t row_count) {
    if (!partition || !row_count) return 0;
    return (partition->row_bytes + partition->key_bytes) / partition->row_count * row_count;
}

size_t staged_batch_rows(const struct staged_partition *partition) {
    return MIN(1 + BATCH_TARGET_BYTES / (1 + partition->row_bytes / partition->row_count),
               BATCH_TARGET_ROWS);
}

const struct piece *staged_piece_of(const struct staged_partition *partition, uint32_t row) {
    size_t low = 0, high = partition->piece_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(partition->pieces[middle].first_row <= row ? &low : &high) = middle;
    }
    return &partition->pieces[low];
}

static lochan_status join_partitions(struct staged_rows *staged, lochan_error *err) {
    if (staged->row_count > INT32_MAX)
        return error_set(err, LOCHAN_REFUSED,
                         "with a global index one write can take at most %d rows", INT32_MAX);
    struct piece *next = buffer_extend(&staged->whole_pieces, staged->pieces.size);
    if (!next) return error_no_memory(err);
    for (size_t i = 0; i < staged->partition_count; i++) {
        struct staged_partition *partition = &staged->partitions[i];
        partition->first_row = (uint32_t)staged->whole.row_count;
        for (size_t piece = 0; piece < partition->piece_count; piece++) {
            *next = partition->pieces[piece];
            staged_partition_take(&staged->whole, next++);
        }
    }
    return LOCHAN_OK;
}

static lochan_status group_pieces(struct staged_rows *staged, lochan_error *err) {
    struct piece *pieces = BUFFER_ITEMS(&staged->pieces, struct piece);
    size_t piece_count = BUFFER_COUNT(&staged->pieces, struct piece);
    if (piece_count == 0) return LOCHAN_OK;
    qsort(pieces, piece_count, sizeof *pieces, staged_compare_pieces);
    staged->partitions = mem_calloc(name_set_count(&staged->paths), sizeof *staged->partitions);
    if (!staged->partitions) return error_no_memory(err);
    staged->partition_count = name_set_count(&staged->paths);
    for (struct piece *piece = pieces; piece < pieces + piece_count; piece++) {
        struct staged_partition *partition = &staged->partitions[piece->partition];
        partition->path = (const char *)name_set_get(&staged->paths, piece->partition).data;
        staged_partition_take(partition, piece);
        if (partition->row_count > INT32_MAX)
            return error_set(err, LOCHAN_REFUSED,
                             "one write can take at most %d rows for one partition", INT32_MAX);
    }
    qsort(staged->partitions, staged->partition_count, sizeof *staged->partitions,
          compare_partitions);
    for (uint32_t i = 0; i < staged->partition_count; i++) {
        struct piece *own = pieces + (staged->partitions[i].pieces - pieces);
        for (size_t n = 0; n < staged->partitions[i].piece_count; n++) own[n].partition = i;
    }
    return staged->shape->is_global ? join_partitions(staged, err) : LOCHAN_OK;
}

/* The memory that holds a small part of a batch saves little, and its large rewrites need it. */
static lochan_status make_room_for_rewrites(const struct table *table, struct staged_rows *staged,
                                            lochan_error *err) {
    struct piece *pieces = BUFFER_ITEMS(&staged->pieces, struct piece);
    size_t count = BUFFER_COUNT(&staged->pieces, struct piece);
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].rows.size_bytes + pieces[i].keys.size_bytes;
    if (size / 2 < budget_bytes(table, SHARE_STAGED_ROWS)) return LOCHAN_OK;
    for (size_t i = 0; i < count; i++) {
        TRY(batch_store_evict(staged->store, &pieces[i].rows, err));
        TRY(batch_store_evict(staged->store, &pieces[i].keys, err));
    }
    batch_store_free_memory(staged->store);
    mem_give_back();
    return LOCHAN_OK;
}

lochan_status stage_rows(const struct table *table, const struct write_shape *shape,
                         struct row_source *const *sources, size_t source_count,
                         struct staged_rows *out, lochan_error *err) {
    struct staging staging = {
        .table = table,
        .shape = shape,
        .input_mutex = PTHREAD_MUTEX_INITIALIZER,
        .sources = sources,
        .sources_left = source_count,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .out = out,
        .failed_part = UINT64_MAX,
    };
    bool all_counted = true;
    for (size_t i = 0; i < source_count; i++) {
        staging.expected_rows += sources[i]->expected_rows;
        all_counted &= sources[i]->expected_rows > 0;
    }
    if (!all_counted) staging.expected_rows = 0;
    out->shape = shape;
    TRY(batch_store_open(budget_bytes(table, SHARE_STAGED_ROWS), &out->store, err));
    TRY(keygen_open(table, shape->input_schema, &staging.keygen, err));
    lochan_status status =
        pool_run(table->context->pool, budget_readers(table), run_stager, &staging, NULL);
    keygen_close(staging.keygen);
    if (status != LOCHAN_OK) {
        if (err) *err = staging.failure;
        return staging.failure.status;
    }
    if (table->exists) TRY(make_room_for_rewrites(table, out, err));
    return group_pieces(out, err);
}

void staged_rows_release(struct staged_rows *staged) {
    batch_store_close(staged->store);
    name_set_release(&staged->paths);
    buffer_release(&staged->pieces);
    buffer_release(&staged->whole_pieces);
    mem_free(staged->partitions);
}

lochan_status staged_row_wrap(const struct staged_rows *staged,
                              const struct staged_partition *partition, uint32_t row,
                              const char *column, lochan_status status, lochan_error *err) {
    const struct piece *piece = staged_piece_of(partition, row);
    row -= piece->first_row;
    struct batch_view view = {0};
    if (batch_store_get(staged->store, &piece->keys, staged->shape->key_schema, &view, NULL) ==
        LOCHAN_OK) {
        const struct column *rows = &view.batch.columns[KEY_SOURCE_ROW],
                            *lines = &view.batch.columns[KEY_SOURCE_LINE];
        struct row_origin origin = {piece->source,
                                    piece->first_source_row +
                                        (rows->length ? COLUMN_VALUES(rows, uint32_t)[row] : row),
                                    {0}};
        if (lines->length)
            origin.lines = (struct buffer){.data = lines->values.data + row * sizeof(uint64_t),
                                           .size = sizeof(uint64_t)};
        origin_wrap(&origin, 0, column, status, err);
    }
    batch_view_release(&view);
    return status;
}
