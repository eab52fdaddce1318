#include "format/parquet/write/patch.h"

#include "format/parquet/write/shred.h"

/* One old row gives way to the fresh rows up to `fresh_end`: the next one, or none for a delete. */
struct change {
    struct mark old_begin, old_end, fresh_end;
};

/* Compares by bits the last row of `fresh`, from `begin`, with the old row of a change. */
static bool same_row(const struct entries *old, const struct change *change,
                     const struct entries *fresh, struct mark begin) {
    struct mark at = change->old_begin;
    size_t count = change->old_end.entry - at.entry, values = change->old_end.value - at.value;
    if (fresh->end.entry - begin.entry != count || fresh->end.value - begin.value != values)
        return false;
    if (old->repetition &&
        memcmp(old->repetition + at.entry, fresh->repetition + begin.entry, count) != 0)
        return false;
    if (values < count &&
        memcmp(old->definition + at.entry, fresh->definition + begin.entry, count) != 0)
        return false;
    for (; values; values--)
        if (!bytes_equal(entries_next_value(old, &at), entries_next_value(fresh, &begin)))
            return false;
    return true;
}

static bool touches_bounds(const struct parquet_leaf *leaf, const struct entries *old,
                           const struct change *change, const struct bounds *bounds) {
    if (!bounds) return true;
    for (struct mark at = change->old_begin; at.value < change->old_end.value;) {
        struct bytes value = entries_next_value(old, &at);
        if (!bounds->has_values || leaf_compare(leaf, value, bounds->min) <= 0 ||
            leaf_compare(leaf, value, bounds->max) >= 0)
            return true;
    }
    return false;
}

lochan_status patch_compare(struct patch *patch, const struct parquet_leaf *leaf,
                            struct workspace *work, const struct parquet_edits *edits, size_t begin,
                            size_t end, uint64_t position, const struct bounds *bounds,
                            lochan_error *err) {
    const struct entries *old = &patch->old;
    entry_list_clear(&work->fresh);
    buffer_clear(&work->changes);
    patch->moves_bounds = false;
    struct change change = {0};
    for (size_t i = begin; i < end; i++) {
        bool deletes = edits->sources[i] == PARQUET_DELETE_ROW;
        if (!deletes && edits->rules[leaf->column] == PARQUET_RULE_KEEP) continue;
        size_t row = (size_t)(edits->positions[i] - position);
        change.old_begin = entries_advance(old, change.old_end, row - change.old_end.row);
        change.old_end = entries_advance(old, change.old_begin, 1);
        if (!deletes) {
            struct mark before = work->fresh.end;
            struct entries fresh;
            TRY(shred(leaf, &edits->inputs[leaf->column], edits->sources[i], 1, &work->fresh, err));
            TRY(entry_list_view(&work->fresh, leaf, &fresh, err));
            if (same_row(old, &change, &fresh, before)) {
                entry_list_truncate(&work->fresh, before);
                continue;
            }
        }
        change.fresh_end = work->fresh.end;
        buffer_append(&work->changes, &change, sizeof change);
        patch->moves_bounds = patch->moves_bounds || touches_bounds(leaf, old, &change, bounds);
    }
    patch->changes_anything = work->changes.size > 0;
    return buffer_status(&work->changes, err);
}

/* Gives fresh values numbers at the end of the source's dictionary, which is never written. */
static lochan_status number_in_source(struct workspace *work, struct entries *fresh,
                                      lochan_error *err) {
    size_t first = dictionary_count(&work->source_dictionary), count = fresh->end.value;
    TRY(dictionary_extend(&work->source_dictionary, &fresh->values, err));
    buffer_clear(&work->numbers);
    uint32_t *numbers = buffer_extend(&work->numbers, count * sizeof *numbers);
    if (!numbers) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) numbers[i] = (uint32_t)(first + i);
    entries_use_numbers(fresh, &work->source_dictionary.entries, numbers);
    return LOCHAN_OK;
}

/* `old` and `fresh` hold their values in the same way. */
static lochan_status interleave(const struct parquet_leaf *leaf, const struct entries *old,
                                const struct entries *fresh, struct workspace *work,
                                struct entries *out, lochan_error *err) {
    const struct change *changes = BUFFER_ITEMS(&work->changes, struct change);
    struct mark old_at = {0}, fresh_at = {0};
    entry_list_clear(&work->patched);
    for (size_t i = 0; i < BUFFER_COUNT(&work->changes, struct change); i++) {
        struct mark fresh_end = changes[i].fresh_end;
        if (fresh->dictionary) fresh_end.byte = fresh_end.value * sizeof(uint32_t);
        entry_list_copy(&work->patched, old, old_at, changes[i].old_begin);
        entry_list_copy(&work->patched, fresh, fresh_at, fresh_end);
        old_at = changes[i].old_end;
        fresh_at = fresh_end;
    }
    entry_list_copy(&work->patched, old, old_at, old->end);
    TRY(entry_list_view(&work->patched, leaf, out, err));
    out->dictionary = fresh->dictionary;
    out->values.width = fresh->values.width;
    return LOCHAN_OK;
}

lochan_status patch_apply(const struct patch *patch, struct chunk *chunk, struct workspace *work,
                          bool shares_dictionary, const struct bounds *bounds, lochan_error *err) {
    struct entries fresh, rows;
    TRY(entry_list_view(&work->fresh, chunk->leaf, &fresh, err));
    struct bounds widened = {0};
    if (!patch->moves_bounds) {
        widened = *bounds;
        if (!bounds_measure(chunk->leaf, &fresh, &work->scratch, &widened))
            return error_no_memory(err);
    }

    size_t source_count = dictionary_count(&work->source_dictionary);
    if (patch->old.dictionary && shares_dictionary && chunk_uses_dictionary(chunk))
        TRY(chunk_number_rows(chunk, work, &fresh, err));
    if (patch->old.dictionary && !fresh.dictionary) TRY(number_in_source(work, &fresh, err));
    TRY(interleave(chunk->leaf, &patch->old, &fresh, work, &rows, err));
    /* Bounds that were cut short can outlive every value. */
    bool remeasure = patch->moves_bounds || !rows.end.value;
    TRY(chunk_add_rows(chunk, work, &rows, remeasure ? NULL : &widened, err));
    dictionary_truncate(&work->source_dictionary, source_count);
    return LOCHAN_OK;
}
