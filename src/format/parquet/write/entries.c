#include "format/parquet/write/entries.h"

lochan_status entries_of_page(const struct parquet_leaf *leaf, struct parquet_decoded *page,
                              size_t row_count, const struct parquet_dictionary *dictionary,
                              struct buffer *starts, struct entries *out, lochan_error *err) {
    if (page->row_count != row_count || (page->repetition && page->repetition[0]))
        return error_set(err, LOCHAN_CORRUPT, "a page does not hold the %zu rows that it should",
                         row_count);
    *out = (struct entries){.max_definition = leaf->max_definition,
                            .repetition = page->repetition,
                            .definition = page->definition,
                            .values = page->values};
    struct parquet_values *values = &out->values;
    out->end = (struct mark){page->row_count, page->entry_count, values->count, 0};
    if (page->indices) entries_use_numbers(out, dictionary, page->indices);
    if (values->width)
        values->plain.size = values->count * values->width;
    else
        TRY(parquet_values_index(values, starts, err));
    out->end.byte = values->plain.size;
    return LOCHAN_OK;
}

static size_t count_values(const struct entries *entries, size_t begin, size_t end) {
    if (!entries->definition) return end - begin;
    size_t count = 0;
    for (size_t i = begin; i < end; i++) count += entries->definition[i] == entries->max_definition;
    return count;
}

struct mark entries_advance(const struct entries *entries, struct mark from, size_t rows) {
    if (from.row + rows == entries->end.row) return entries->end;
    struct mark to = {.row = from.row + rows, .entry = from.entry + rows};
    if (entries->repetition) {
        /* Another row follows, so its first entry ends the search. */
        to.entry = from.entry;
        while (rows) rows -= entries->repetition[++to.entry] == 0;
    }
    to.value = from.value + count_values(entries, from.entry, to.entry);

    const struct parquet_values *values = &entries->values;
    if (values->width) {
        to.byte = to.value * values->width;
    } else if (values->starts) {
        to.byte = values->starts[to.value];
    } else {
        to.byte = from.byte;
        for (size_t i = from.value; i < to.value; i++)
            to.byte += 4 + (size_t)load_le32(values->plain.data + to.byte);
    }
    return to;
}

size_t entries_plain_bytes(const struct entries *entries) {
    struct mark end = entries->end;
    if (entries->dictionary && end.value) {
        const struct parquet_values *distinct = &entries->dictionary->values;
        end.byte = end.value * (distinct->plain.size / distinct->count);
    }
    return mark_weight(end);
}

void entry_list_spell_levels(struct entry_list *list, uint8_t max_definition) {
    if (list->definition.size < list->end.entry)
        buffer_fill(&list->definition, max_definition, list->end.entry - list->definition.size);
}

lochan_status entry_list_view(struct entry_list *list, const struct parquet_leaf *leaf,
                              struct entries *out, lochan_error *err) {
    bool all_values = list->end.value == list->end.entry;
    if (!all_values) entry_list_spell_levels(list, leaf->max_definition);
    if (!buffer_reserve(&list->values, 0) || list->values.failed || list->repetition.failed ||
        list->definition.failed)
        return error_no_memory(err);
    *out = (struct entries){
        .end = list->end,
        .max_definition = leaf->max_definition,
        .repetition = leaf->max_repetition ? list->repetition.data : NULL,
        .definition = all_values ? NULL : list->definition.data,
        .values = {.count = list->end.value,
                   .width = leaf->width,
                   .plain = buffer_bytes(&list->values)},
    };
    return LOCHAN_OK;
}

/* Counts rows whose values have been appended. */
static void add_levels(struct entry_list *list, const struct entries *from, struct mark begin,
                       struct mark end) {
    size_t count = end.entry - begin.entry, value_count = end.value - begin.value;
    if (from->repetition) buffer_append(&list->repetition, from->repetition + begin.entry, count);
    if (value_count < count) {
        entry_list_spell_levels(list, from->max_definition);
        buffer_append(&list->definition, from->definition + begin.entry, count);
    }
    list->end.row += end.row - begin.row;
    list->end.entry += count;
    list->end.value += value_count;
    list->end.byte = list->values.size;
}

void entry_list_copy(struct entry_list *list, const struct entries *from, struct mark begin,
                     struct mark end) {
    if (end.byte > begin.byte)
        buffer_append(&list->values, from->values.plain.data + begin.byte, end.byte - begin.byte);
    add_levels(list, from, begin, end);
}

void entry_list_expand(struct entry_list *list, const struct entries *from, struct mark begin,
                       struct mark end) {
    if (!from->dictionary) {
        entry_list_copy(list, from, begin, end);
        return;
    }
    const struct parquet_values *distinct = &from->dictionary->values;
    size_t length_bytes = distinct->width ? 0 : 4;
    for (size_t i = begin.value; i < end.value; i++) {
        struct bytes value = parquet_value_at(distinct, entries_numbers(from)[i]);
        uint8_t *to = buffer_extend(&list->values, length_bytes + value.size);
        if (!to) break;
        copy_with_slack(to, value.data - length_bytes, length_bytes + value.size);
    }
    add_levels(list, from, begin, end);
}

void entry_list_truncate(struct entry_list *list, struct mark end) {
    list->end = end;
    list->repetition.size = MIN(list->repetition.size, end.entry);
    list->definition.size = MIN(list->definition.size, end.entry);
    list->values.size = MIN(list->values.size, end.byte);
}

void entry_list_release(struct entry_list *list) {
    buffer_release(&list->repetition);
    buffer_release(&list->definition);
    buffer_release(&list->values);
}
