/* From a commit's changes to the rows that it writes. */
#include "base/limits.h"
#include "base/memory.h"
#include "column/cast.h"
#include "ingest/changes.h"
#include "scan/scan.h"

/* Where a gap's value is: in a change, in a stored row, or with NO_CHANGE nowhere. */
struct filling {
    uint32_t row;
    bool is_stored;
};

struct settled {
    struct row_source source;
    const struct changes *changes;
    struct buffer rows; /* uint32_t: the changes to write, in order */
    bool takes_all;     /* of a key's changes, and not only the last */
    size_t claimed;
    struct arena arena;
    struct filling *fillings; /* by gap */
    struct batch stored;      /* the table's rows of the keys that have gaps */
    uint32_t *stored_row;     /* by key; one more than its row there, or 0 */
};

static const struct gap *gaps_of(const struct changes *changes, const struct change *change) {
    return BUFFER_ITEMS(&changes->gaps, struct gap) + change->first_gap;
}

static size_t find_gap(const struct changes *changes, const struct change *change, size_t column) {
    for (size_t i = 0; i < change->gap_count; i++)
        if (gaps_of(changes, change)[i].column == column) return change->first_gap + i;
    return FIELD_ABSENT;
}

/* ---- Choosing ---- */

/* An ordering column decides for itself, but a tie goes to the later change. */
static lochan_status choose_rows(struct settled *settled, lochan_error *err) {
    const struct changes *changes = settled->changes;
    for (size_t key = 0; key < key_set_count(&changes->identities); key++) {
        size_t first = BUFFER_COUNT(&settled->rows, uint32_t);
        for (uint32_t row = BUFFER_ITEMS(&changes->latest, uint32_t)[key]; row != NO_CHANGE;
             row = settled->takes_all ? change_at(changes, row)->previous : NO_CHANGE)
            buffer_append(&settled->rows, &row, sizeof row);
        TRY(buffer_status(&settled->rows, err));
        uint32_t *rows = BUFFER_ITEMS(&settled->rows, uint32_t);
        for (size_t last = BUFFER_COUNT(&settled->rows, uint32_t) - 1; first < last;
             first++, last--) {
            uint32_t row = rows[first];
            rows[first] = rows[last];
            rows[last] = row;
        }
    }
    return LOCHAN_OK;
}

/* ---- Stored rows ---- */

static lochan_status note_stored_rows(struct settled *settled, const struct table *table,
                                      const struct batch *scanned, struct buffer *identity,
                                      lochan_error *err) {
    for (size_t row = 0; row < scanned->row_count; row++) {
        changes_spell_identity(table, column_bytes(&scanned->columns[META_RECORD_KEY], row),
                               column_bytes(&scanned->columns[META_PARTITION_PATH], row), identity);
        TRY(buffer_status(identity, err));
        struct bytes text = buffer_bytes(identity);
        uint32_t key = key_set_find(&settled->changes->identities, text, hash_bytes(text));
        if (key != KEY_ABSENT)
            settled->stored_row[key] = (uint32_t)(settled->stored.row_count + row + 1);
    }
    return LOCHAN_OK;
}

static lochan_status read_stored_rows(struct settled *settled, struct table *table,
                                      const struct key_list *keys, lochan_error *err) {
    struct scan_counts counts = {0};
    struct row_cursor cursor = {0};
    struct batch scanned = {0}, conformed = {0};
    struct buffer identity = {0};
    const char *unused;
    lochan_status status;
    table->settings.meta = true;
    TRY_OR_DONE(scan_open(table, keys, &counts, &cursor.source, &unused, err));
    TRY_OR_DONE(batch_init(&scanned, cursor.source->schema, err));
    TRY_OR_DONE(batch_init(&conformed, settled->stored.schema, err));
    for (;;) {
        batch_clear(&scanned);
        TRY_OR_DONE(row_cursor_next(&cursor, &scanned, err));
        if (!scanned.row_count) break;
        TRY_OR_DONE(note_stored_rows(settled, table, &scanned, &identity, err));
        TRY_OR_DONE(batch_conform(&scanned, &conformed, CONFORM_STORED, err));
        batch_append_range(&settled->stored, &conformed, 0, conformed.row_count);
    }
    status = batch_status(&settled->stored, err);
done:
    batch_release(&scanned);
    batch_release(&conformed);
    buffer_release(&identity);
    row_part_close(cursor.part);
    row_source_close(cursor.source);
    return status;
}

/* ---- Filling ---- */

/* The nearest earlier change that has the value. A delete ends the search, and has none. */
static struct filling trace_gap(const struct changes *changes, const struct change *change,
                                size_t column) {
    for (uint32_t row = change->previous; row != NO_CHANGE;
         row = change_at(changes, row)->previous) {
        if (changes->rows.columns[changes->marker].values.data[row])
            return (struct filling){NO_CHANGE, false};
        if (find_gap(changes, change_at(changes, row), column) == FIELD_ABSENT)
            return (struct filling){row, false};
    }
    return (struct filling){NO_CHANGE, true};
}

/* Returns whether it needs the key's stored row. */
static bool trace_change(struct settled *settled, const struct change *change) {
    bool is_wanted = false;
    for (size_t gap = 0; gap < change->gap_count; gap++) {
        struct filling filling =
            trace_gap(settled->changes, change, gaps_of(settled->changes, change)[gap].column);
        settled->fillings[change->first_gap + gap] = filling;
        is_wanted |= filling.is_stored;
    }
    return is_wanted;
}

/* Appends to `wanted` the record keys whose stored rows are needed. */
static void trace_gaps(struct settled *settled, struct buffer *wanted) {
    const struct changes *changes = settled->changes;
    for (size_t i = 0; i < BUFFER_COUNT(&settled->rows, uint32_t); i++) {
        const struct change *change = change_at(changes, BUFFER_ITEMS(&settled->rows, uint32_t)[i]);
        if (!trace_change(settled, change)) continue;
        struct bytes key = changes_key_of(changes, change);
        buffer_append(wanted, &key, sizeof key);
    }
}

/* Returns a gap that nothing fills, or NULL. */
static const struct gap *fill_from_stored(struct settled *settled, const struct change *change) {
    for (size_t i = 0; i < change->gap_count; i++) {
        const struct gap *gap = &gaps_of(settled->changes, change)[i];
        struct filling *filling = &settled->fillings[change->first_gap + i];
        if (filling->is_stored) filling->row = settled->stored_row[change->key] - 1;
        if (filling->row == NO_CHANGE && !gap->may_be_null) return gap;
    }
    return NULL;
}

/* Rejects the change if it cannot be filled. Then the one that it had superseded takes its place,
 * or NO_CHANGE does. That one needs no stored row, or there is none. */
static lochan_status find_filled(struct settled *settled, const struct settlement *settlement,
                                 uint32_t *row, lochan_error *err) {
    while (*row != NO_CHANGE) {
        const struct change *change = change_at(settled->changes, *row);
        const struct gap *gap = fill_from_stored(settled, change);
        if (!gap) break;
        error_store(err, LOCHAN_REFUSED,
                    "it leaves the column %s as it was, but there is no earlier row of its key. If "
                    "the key has changed, Postgres needs REPLICA IDENTITY FULL",
                    settled->source.schema->children[gap->column].name);
        TRY(settlement->reject(settlement->argument, change->message, err));
        *row = settled->takes_all ? NO_CHANGE : change->previous;
        if (*row != NO_CHANGE) trace_change(settled, change_at(settled->changes, *row));
    }
    return LOCHAN_OK;
}

static lochan_status drop_unfilled(struct settled *settled, const struct settlement *settlement,
                                   lochan_error *err) {
    uint32_t *rows = BUFFER_ITEMS(&settled->rows, uint32_t);
    size_t kept = 0;
    for (size_t i = 0; i < BUFFER_COUNT(&settled->rows, uint32_t); i++) {
        TRY(find_filled(settled, settlement, &rows[i], err));
        if (rows[i] != NO_CHANGE) rows[kept++] = rows[i];
    }
    settled->rows.size = kept * sizeof *rows;
    return LOCHAN_OK;
}

static lochan_status fill_gaps(struct settled *settled, const struct settlement *settlement,
                               lochan_error *err) {
    const struct changes *changes = settled->changes;
    settled->fillings = arena_alloc(&settled->arena, BUFFER_COUNT(&changes->gaps, struct gap),
                                    sizeof(struct filling));
    settled->stored_row =
        arena_alloc(&settled->arena, key_set_count(&changes->identities), sizeof(uint32_t));
    if (!settled->fillings || !settled->stored_row) return error_no_memory(err);
    struct buffer wanted = {0};
    lochan_status status;
    trace_gaps(settled, &wanted);
    TRY_OR_DONE(buffer_status(&wanted, err));
    TRY_OR_DONE(batch_init(&settled->stored, changes->rows.schema, err));
    struct key_list keys = {BUFFER_ITEMS(&wanted, struct bytes),
                            BUFFER_COUNT(&wanted, struct bytes)};
    if (keys.count && settlement->table->exists)
        TRY_OR_DONE(read_stored_rows(settled, settlement->table, &keys, err));
    status = drop_unfilled(settled, settlement, err);
done:
    buffer_release(&wanted);
    return status;
}

/* ---- The source ---- */

struct settled_part {
    struct row_part part;
    const struct settled *settled;
    const uint32_t *rows;
    size_t count;
};

static void append_filled(const struct settled *settled, uint32_t row, struct batch *out) {
    const struct changes *changes = settled->changes;
    for (size_t i = 0; i < out->schema->child_count; i++) {
        size_t gap = find_gap(changes, change_at(changes, row), i);
        struct filling from =
            gap == FIELD_ABSENT ? (struct filling){row, false} : settled->fillings[gap];
        const struct batch *rows = from.is_stored ? &settled->stored : &changes->rows;
        if (from.row == NO_CHANGE)
            column_append_nulls(&out->columns[i], 1);
        else
            column_append_range(&out->columns[i], &rows->columns[i], from.row, 1);
    }
    out->row_count++;
}

static lochan_status part_next(struct row_part *base, struct batch *out, lochan_error *err) {
    struct settled_part *part = (struct settled_part *)base;
    batch_clear(out);
    out->origin.source = part->settled->source.name;
    if (part->settled->fillings)
        for (size_t i = 0; i < part->count; i++) append_filled(part->settled, part->rows[i], out);
    else if (part->count)
        batch_append_rows(out, &part->settled->changes->rows, part->rows, part->count);
    part->count = 0;
    return batch_status(out, err);
}

static void part_close(struct row_part *part) { mem_free(part); }

static lochan_status claim(struct row_source *base, struct row_part **out, lochan_error *err) {
    struct settled *settled = (struct settled *)base;
    size_t count =
        MIN(BUFFER_COUNT(&settled->rows, uint32_t) - settled->claimed, BATCH_TARGET_ROWS);
    *out = NULL;
    if (!count) return LOCHAN_OK;
    struct settled_part *part = mem_alloc(sizeof *part);
    if (!part) return error_no_memory(err);
    *part = (struct settled_part){{part_next, part_close},
                                  settled,
                                  BUFFER_ITEMS(&settled->rows, uint32_t) + settled->claimed,
                                  count};
    settled->claimed += count;
    *out = &part->part;
    return LOCHAN_OK;
}

static void close_source(struct row_source *base) {
    struct settled *settled = (struct settled *)base;
    buffer_release(&settled->rows);
    batch_release(&settled->stored);
    arena_release(&settled->arena);
    mem_free(settled);
}

lochan_status changes_open_source(const struct changes *changes,
                                  const struct settlement *settlement, struct row_source **out,
                                  lochan_error *err) {
    struct settled *settled = mem_calloc(1, sizeof *settled);
    if (!settled) return error_no_memory(err);
    settled->source = (struct row_source){.schema = changes->rows.schema,
                                          .name = settlement->name,
                                          .claim = claim,
                                          .close = close_source};
    settled->changes = changes;
    settled->takes_all = settlement->table->layout.merge_mode == MERGE_EVENT_TIME;
    lochan_status status = choose_rows(settled, err);
    if (status == LOCHAN_OK && changes->gaps.size) status = fill_gaps(settled, settlement, err);
    if (status != LOCHAN_OK) close_source(&settled->source);
    *out = status == LOCHAN_OK ? &settled->source : NULL;
    return status;
}
