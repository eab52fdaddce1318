#include "format/parquet/read/outline.h"

/* Empties it for the levels that `leaf` shares with the one before. */
static void start_outline(struct outline *outline, const struct parquet_leaf *leaf) {
    buffer_clear(&outline->levels);
    outline->repetition = outline->definition = 0;
    if (!leaf || leaf->steps->leads) return;
    const struct parquet_step *own = leaf->steps + 1;
    while (!own->leads) own++;
    outline->repetition = own->repetition;
    /* A map's key and value also share the level of its entries. */
    outline->definition = MAX(own[-1].defined, own->slot);
}

void outlines_start(struct outlines *outlines, const struct parquet_leaf *leaf,
                    const struct parquet_leaf *next) {
    struct outline spent = outlines->expected;
    outlines->expected = outlines->for_next;
    outlines->for_next = spent;
    start_outline(&outlines->found, leaf);
    start_outline(&outlines->for_next, next);
}

static void add_levels(struct outline *outline, struct entries entries) {
    const uint8_t repetition = outline->repetition, definition = outline->definition;
    if (definition == 0) return;
    uint16_t *restrict levels = buffer_extend(&outline->levels, entries.count * sizeof *levels);
    if (!levels) return;
    for (size_t i = 0; i < entries.count; i++)
        levels[i] = entries.definition ? MIN(entries.definition[i], definition) : definition;
    if (!entries.repetition) return;
    size_t kept = 0;
    for (size_t i = 0; i < entries.count; i++) {
        levels[kept] = (uint16_t)(entries.repetition[i] << 8 | levels[i]);
        kept += entries.repetition[i] <= repetition;
    }
    outline->levels.size -= (entries.count - kept) * sizeof *levels;
}

void outlines_add(struct outlines *outlines, struct entries entries) {
    add_levels(&outlines->found, entries);
    add_levels(&outlines->for_next, entries);
}

static bool continues_row(const struct buffer *levels, size_t at) {
    return at < BUFFER_COUNT(levels, uint16_t) && BUFFER_ITEMS(levels, uint16_t)[at] >> 8;
}

lochan_status outlines_check(const struct outlines *outlines, size_t *row, lochan_error *err) {
    if (outlines->found.definition == 0) return LOCHAN_OK;
    const struct buffer *expected = &outlines->expected.levels, *found = &outlines->found.levels;
    TRY(buffer_status(expected, err));
    TRY(buffer_status(found, err));
    if (bytes_equal(buffer_bytes(expected), buffer_bytes(found))) return LOCHAN_OK;
    size_t at = 0, common = MIN(expected->size, found->size) / sizeof(uint16_t), started = 0;
    for (; at < common && BUFFER_ITEMS(expected, uint16_t)[at] == BUFFER_ITEMS(found, uint16_t)[at];
         at++)
        started += !continues_row(found, at);
    *row = started - (started && (continues_row(expected, at) || continues_row(found, at)));
    return error_set(err, LOCHAN_CORRUPT, "its levels contradict those of the field before it");
}

void outlines_release(struct outlines *outlines) {
    buffer_release(&outlines->expected.levels);
    buffer_release(&outlines->found.levels);
    buffer_release(&outlines->for_next.levels);
}
