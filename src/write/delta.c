#include "write/delta.h"

#include "base/limits.h"
#include "slice/delta_writer.h"
#include "slice/slice_rewrite.h"
#include "table/budget.h"
#include "write/fetch.h"
#include "write/kept.h"

/* Turns runs of edits of one kind into keys and whole rows. */
struct loader {
    const struct delta *delta;
    size_t most_at_once;
    struct edit_reader reader;
    struct fetcher fetcher;
    struct batch keys, rows;
    struct kept_values kept;
};

/* Takes a run, whose rows are loaded only if the kind is EDIT_ROW. */
typedef lochan_status (*run_taker)(void *argument, const struct loader *loader, enum edit_kind kind,
                                   lochan_error *err);

/* Each run of a partial update costs a pass over the slice, so those are as long as they may be. */
static size_t run_length(const struct delta *delta) {
    enum { EDIT_OVERHEAD_BYTES = 96 };
    uint64_t row_bytes = EDIT_OVERHEAD_BYTES + staged_bytes(delta->partition->edited, 1);
    uint64_t room = budget_of_lane(delta->format->table, SHARE_REPLACEMENTS) / 2;
    room = MIN(room, delta->plan->shape->is_partial ? LIMIT_COLUMN_OFFSET / 2 : BATCH_TARGET_BYTES);
    return (size_t)(1 + room / row_bytes);
}

static lochan_status take_runs(struct loader *loader, enum edit_kind kind, run_taker take,
                               void *argument, lochan_error *err) {
    const struct delta *delta = loader->delta;
    TRY(edit_reader_start(&loader->reader, &delta->file->edits, 1U << kind, err));
    for (;;) {
        size_t count;
        TRY(edit_reader_next(&loader->reader, loader->most_at_once, &count, err));
        if (count == 0) return LOCHAN_OK;
        const uint32_t *rows = edit_reader_rows(&loader->reader);
        TRY(fetcher_take_keys(&loader->fetcher, rows, count, &loader->keys, err));
        if (kind == EDIT_ROW) {
            TRY(fetcher_take_rows(&loader->fetcher, rows, count, &loader->rows, err));
            TRY(kept_fill(&loader->kept, delta->format->table, &delta->file->file,
                          edit_reader_edits(&loader->reader), &loader->keys.columns[KEY_TEXT],
                          &loader->rows, err));
        }
        TRY(take(argument, loader, kind, err));
    }
}

static lochan_status load_edits(const struct delta *delta, run_taker take, void *argument,
                                lochan_error *err) {
    const struct write_shape *shape = delta->plan->shape;
    struct loader loader = {
        .delta = delta,
        .most_at_once = run_length(delta),
        .fetcher = {.staged = delta->plan->staged, .partition = delta->partition->edited}};
    lochan_status status;
    TRY_OR_DONE(batch_init(&loader.keys, shape->key_schema, err));
    TRY_OR_DONE(batch_init(
        &loader.rows,
        shape->operation == OPERATION_DELETE ? shape->table_schema : shape->row_schema, err));
    TRY_OR_DONE(kept_init(&loader.kept, shape, err));
    for (enum edit_kind kind = 0; kind < EDIT_KIND_COUNT; kind++)
        TRY_OR_DONE(take_runs(&loader, kind, take, argument, err));
done:
    edit_reader_release(&loader.reader);
    fetcher_release(&loader.fetcher);
    batch_release(&loader.keys);
    batch_release(&loader.rows);
    kept_release(&loader.kept);
    return status;
}

static lochan_status log_run(void *writer, const struct loader *loader, enum edit_kind kind,
                             lochan_error *err) {
    const struct column *keys = &loader->keys.columns[KEY_TEXT];
    if (kind == EDIT_ROW) return delta_writer_update(writer, &loader->rows, keys, err);
    return delta_writer_delete(
        writer, keys, kind == EDIT_ORDERED_DELETE ? &loader->keys.columns[KEY_ORDERING] : NULL,
        err);
}

lochan_status delta_write_log(const struct delta *delta, lochan_error *err) {
    struct delta_writer *writer = NULL;
    lochan_status status;
    plan_describe_log(delta->file, delta->stat);
    TRY_OR_DONE(delta_writer_open(delta->format, delta->stat, delta->counter, &writer, err));
    TRY_OR_DONE(load_edits(delta, log_run, writer, err));
    status = delta_writer_finish(writer, err);
done:
    delta_writer_close(writer);
    return status;
}

static lochan_status keep_run(void *edits, const struct loader *loader, enum edit_kind kind,
                              lochan_error *err) {
    return key_edits_add(edits, &loader->keys.columns[KEY_TEXT],
                         kind == EDIT_ROW ? &loader->rows : NULL, loader->delta->counter, err);
}

lochan_status delta_write_base(const struct delta *delta, lochan_error *err) {
    uint64_t budget_bytes = budget_of_lane(delta->format->table, SHARE_REPLACEMENTS);
    struct key_edits edits;
    struct slice_rewrite rewrite = {
        .format = delta->format,
        .slice = &delta->file->file,
        .file_name = delta->stat->file_name,
        .memory_bytes = budget_bytes - budget_bytes / 4,
        .edits = &edits,
        .counter = delta->counter,
    };
    lochan_status status;
    TRY_OR_DONE(key_edits_init(&edits, delta->format, budget_bytes / 4, err));
    TRY_OR_DONE(load_edits(delta, keep_run, &edits, err));
    status = slice_rewrite(&rewrite, delta->stat, NULL, err);
done:
    key_edits_release(&edits);
    return status;
}
