/* First come the base rows that no change touches, then the rows that the changes bring in. */
#include "slice/slice_reader.h"

#include "base/limits.h"
#include "base/memory.h"
#include "column/drop.h"
#include "slice/fetch.h"

struct slice_reader {
    struct merge merge;
    struct projector projector;

    struct projected_rows base; /* without a source once no base row is left */
    struct buffer superseded;   /* uint64_t positions, ascending */
    size_t next_superseded;
    struct buffer dropped; /* uint32_t rows of the batch at hand */

    struct buffer changes; /* struct change, without deletes, by record */
    size_t next_change;
    struct fetch fetch;
    struct batch fetched;
    size_t next_fetched;
};

static int compare_records(const void *a, const void *b) {
    return ORDER_OF(((const struct change *)a)->record, ((const struct change *)b)->record);
}

static lochan_status plan_changes(struct slice_reader *reader, lochan_error *err) {
    TRY(merge_decide(&reader->merge, NULL, &reader->changes, err));
    struct change *changes = BUFFER_ITEMS(&reader->changes, struct change);
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&reader->changes, struct change); i++) {
        if (changes[i].position != NO_POSITION)
            buffer_append(&reader->superseded, &changes[i].position, sizeof(uint64_t));
        if (changes[i].record != NO_RECORD) changes[kept++] = changes[i];
    }
    reader->changes.size = kept * sizeof *changes;
    buffer_sort(&reader->changes, sizeof *changes, compare_records);
    return buffer_status(&reader->superseded, err);
}

static lochan_status open_base_rows(struct slice_reader *reader,
                                    const struct slice_projection *projection, lochan_error *err) {
    TRY(merge_open_base(&reader->merge, err));
    struct parquet_reader *base = reader->merge.base;
    struct projector *projector = &reader->projector;
    if (!base) return LOCHAN_OK;
    /* Statistics know nothing of a computed key. */
    if (!projection->choose_rows || projector->keygen)
        return projected_rows_of_base(&reader->base, projector, base, NULL, err);
    size_t *sources = mem_calloc(projector->read.child_count, sizeof *sources);
    if (!sources) return error_no_memory(err);
    struct buffer ranges = {0};
    lochan_status status;
    TRY_OR_DONE(projector_sources(projector, base, sources, err));
    TRY_OR_DONE(projection->choose_rows(projection->argument, base, sources, &ranges, err));
    if (ranges.size) status = projected_rows_of_base(&reader->base, projector, base, &ranges, err);
done:
    buffer_release(&ranges);
    mem_free(sources);
    return status;
}

lochan_status slice_reader_open(const struct slice_source *source,
                                const struct slice_projection *projection,
                                struct slice_reader **out, lochan_error *err) {
    struct slice_reader *reader = *out = mem_calloc(1, sizeof *reader);
    if (!reader) return error_no_memory(err);
    reader->fetch = (struct fetch){.merge = &reader->merge, .projector = &reader->projector};
    TRY(merge_open(&reader->merge, source, err));
    TRY(projector_init(&reader->projector, source, projection->columns, projection->column_count,
                       err));
    TRY(plan_changes(reader, err));
    TRY(open_base_rows(reader, projection, err));
    return batch_init(&reader->fetched, &reader->projector.schema, err);
}

void slice_reader_close(struct slice_reader *reader) {
    if (!reader) return;
    batch_release(&reader->fetched);
    fetch_release(&reader->fetch);
    projected_rows_close(&reader->base);
    projector_release(&reader->projector);
    merge_close(&reader->merge);
    buffer_release(&reader->superseded);
    buffer_release(&reader->dropped);
    buffer_release(&reader->changes);
    mem_free(reader);
}

static lochan_status drop_superseded(struct slice_reader *reader, struct batch *rows,
                                     lochan_error *err) {
    const uint64_t *positions = BUFFER_ITEMS(&reader->superseded, uint64_t);
    size_t count = BUFFER_COUNT(&reader->superseded, uint64_t), *next = &reader->next_superseded;
    uint64_t first = rows->origin.first_row;
    buffer_clear(&reader->dropped);
    for (; *next < count && positions[*next] < first + rows->row_count; ++*next)
        if (positions[*next] >= first)
            buffer_append(&reader->dropped, &(uint32_t){(uint32_t)(positions[*next] - first)},
                          sizeof(uint32_t));
    TRY(buffer_status(&reader->dropped, err));
    return batch_drop_rows(rows, BUFFER_ITEMS(&reader->dropped, uint32_t),
                           BUFFER_COUNT(&reader->dropped, uint32_t), err);
}

/* A chain of partial updates reaches back into blocks already passed, so each fetch reads those
 * again, and had better be large. */
static lochan_status fetch_more(struct slice_reader *reader, lochan_error *err) {
    size_t count = BUFFER_COUNT(&reader->changes, struct change) - reader->next_change;
    if (count == 0) return LOCHAN_OK;
    const struct change *changes =
        BUFFER_ITEMS(&reader->changes, struct change) + reader->next_change;
    if (!reader->merge.logs.has_partial_blocks) count = MIN(count, BATCH_TARGET_ROWS);
    count = fetch_fitting(&reader->fetch, changes, count);
    reader->next_change += count;
    reader->next_fetched = 0;
    return fetch_rows(&reader->fetch, changes, count, &reader->fetched, err);
}

static lochan_status next_log_rows(struct slice_reader *reader, struct batch *out,
                                   lochan_error *err) {
    const struct batch *fetched = &reader->fetched;
    if (reader->next_fetched == fetched->row_count) TRY(fetch_more(reader, err));
    size_t row_bytes = 1 + batch_size_bytes(fetched) / MAX(fetched->row_count, 1);
    size_t count = MIN(fetched->row_count - reader->next_fetched,
                       MIN(BATCH_TARGET_ROWS, 1 + BATCH_TARGET_BYTES / row_bytes));
    batch_clear(out);
    batch_append_range(out, fetched, reader->next_fetched, count);
    reader->next_fetched += count;
    return batch_status(out, err);
}

lochan_status slice_reader_next(struct slice_reader *reader, struct batch *out, lochan_error *err) {
    while (reader->base.cursor.source) {
        TRY(projected_rows_next(&reader->base, out, err));
        if (out->row_count == 0) projected_rows_close(&reader->base);
        TRY(drop_superseded(reader, out, err));
        if (out->row_count) return LOCHAN_OK;
    }
    return next_log_rows(reader, out, err);
}
