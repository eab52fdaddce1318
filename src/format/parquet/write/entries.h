/* Whole rows of one leaf, as a page holds them: levels for every entry, and the values that are not
 * null. Both writing and splicing move rows in this form, by runs. */
#ifndef LOCHAN_FORMAT_PARQUET_WRITE_ENTRIES_H
#define LOCHAN_FORMAT_PARQUET_WRITE_ENTRIES_H

#include "format/parquet/page.h"

/* A place between two rows, as the counts of what comes before it. */
struct mark {
    size_t row, entry, value, byte;
};

/* Borrowed rows. The lengths of byte arrays have been checked. */
struct entries {
    struct mark end;
    uint8_t max_definition;
    const uint8_t *repetition; /* NULL if the leaf does not repeat */
    const uint8_t *definition; /* NULL if every entry is a value */
    struct parquet_values values;
    /* If set, each value is a uint32_t: the number of an entry here. */
    const struct parquet_dictionary *dictionary;
};

/* Rows that grow at their end. A zeroed list is empty. */
struct entry_list {
    struct mark end;
    struct buffer repetition;
    struct buffer definition; /* may stop short, if the entries after it are values */
    struct buffer values;
};

/* Reads the value at `*at` in leaf form, and steps over it. */
static inline struct bytes plain_next(const uint8_t **at, size_t width) {
    struct bytes value = {width ? *at : *at + 4, width ? width : load_le32(*at)};
    *at = value.data + value.size;
    return value;
}

static inline const uint32_t *entries_numbers(const struct entries *entries) {
    return (const uint32_t *)(const void *)entries->values.plain.data;
}

/* Puts a number for each value in the place of the values. */
static inline void entries_use_numbers(struct entries *entries,
                                       const struct parquet_dictionary *dictionary,
                                       const uint32_t *numbers) {
    entries->dictionary = dictionary;
    entries->end.byte = entries->end.value * sizeof *numbers;
    entries->values =
        (struct parquet_values){.count = entries->end.value,
                                .width = sizeof *numbers,
                                .plain = {(const uint8_t *)numbers, entries->end.byte}};
}

/* The value at `*at`, looked up in the dictionary if there is one. Moves only `value` and `byte`.
 */
static inline struct bytes entries_next_value(const struct entries *entries, struct mark *at) {
    const uint8_t *next = entries->values.plain.data + at->byte;
    struct bytes value = plain_next(&next, entries->values.width);
    at->value++;
    at->byte = (size_t)(next - entries->values.plain.data);
    if (!entries->dictionary) return value;
    return parquet_value_at(&entries->dictionary->values, load_le32(value.data));
}

/* Checks that the page is `row_count` whole rows, of which there is at least one. Checks the
 * lengths of byte arrays, and keeps their places in `starts`. */
lochan_status entries_of_page(const struct parquet_leaf *leaf, struct parquet_decoded *page,
                              size_t row_count, const struct parquet_dictionary *dictionary,
                              struct buffer *starts, struct entries *out, lochan_error *err);
/* The place `rows` rows after `from`. */
struct mark entries_advance(const struct entries *entries, struct mark from, size_t rows);
/* About the size of the rows without a dictionary. */
size_t entries_plain_bytes(const struct entries *entries);

/* A view that lasts until the list changes. Fails if any append has. */
lochan_status entry_list_view(struct entry_list *list, const struct parquet_leaf *leaf,
                              struct entries *out, lochan_error *err);
/* Gives every entry its definition level, so that more levels can be appended. */
void entry_list_spell_levels(struct entry_list *list, uint8_t max_definition);
/* Appends rows as they are, so dictionary numbers stay numbers. */
void entry_list_copy(struct entry_list *list, const struct entries *from, struct mark begin,
                     struct mark end);
/* Appends rows with their values looked up in the dictionary, if they have one. */
void entry_list_expand(struct entry_list *list, const struct entries *from, struct mark begin,
                       struct mark end);
void entry_list_truncate(struct entry_list *list, struct mark end);
void entry_list_release(struct entry_list *list);

static inline void entry_list_clear(struct entry_list *list) {
    entry_list_truncate(list, (struct mark){0});
}

/* What counts towards the size of a page. Levels shrink well, but must not pile up unbounded. */
static inline size_t mark_weight(struct mark mark) { return mark.byte + (mark.entry - mark.row); }

#endif
