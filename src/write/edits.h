/* The changes that a write will make to one file group. They are added in any order, put aside in
 * sorted runs, and read back in the order of their staged rows, so that any number of them and
 * their rows can be gone through in little memory. */
#ifndef LOCHAN_WRITE_EDITS_H
#define LOCHAN_WRITE_EDITS_H

#include "column/store.h"

/* Every edit has won already. An ordered delete differs only in a log, where it goes on beating
 * older rows. */
enum edit_kind { EDIT_ROW, EDIT_ORDERED_DELETE, EDIT_DELETE, EDIT_KIND_COUNT };

/* In a slice without logs there is one for each changed row, and else one for each key. */
struct edit {
    uint64_t position; /* in the base file, or NO_POSITION */
    uint32_t row;      /* in the partition plan's `edited` */
    enum edit_kind kind;
};

/* A zeroed list is empty. */
struct edit_list {
    uint64_t count;
    unsigned kinds;        /* a bit for each that it has */
    struct buffer pending; /* struct edit */
    const struct batch_store *store;
    struct buffer runs; /* struct stored_batch */
};

static inline lochan_status edit_list_add(struct edit_list *list, struct edit edit,
                                          lochan_error *err) {
    list->count++;
    list->kinds |= 1U << edit.kind;
    buffer_append(&list->pending, &edit, sizeof edit);
    return buffer_status(&list->pending, err);
}

static inline bool edit_list_has(const struct edit_list *list, enum edit_kind kind) {
    return list->kinds & 1U << kind;
}

/* Puts the edits since the last call aside as a run. The store is borrowed, and always the same. */
lochan_status edit_list_seal(struct edit_list *list, struct batch_store *store, lochan_error *err);
void edit_list_release(struct edit_list *list);

#define EDITS_OF_ALL_KINDS (~0U)

struct edit_reader {
    const struct edit_list *list;
    unsigned kinds;
    struct run_cursor *cursors;
    struct run_cursor **heap;
    size_t heap_size;
    struct buffer taken; /* struct edit */
    struct buffer rows;  /* uint32_t: the row of each of those */
};

/* Reads the edits of these kinds from a sealed list. A reader is zeroed or has been used; release
 * it in any case. */
lochan_status edit_reader_start(struct edit_reader *reader, const struct edit_list *list,
                                unsigned kinds, lochan_error *err);
void edit_reader_release(struct edit_reader *reader);

/* Replaces `taken` and `rows` with up to `most` edits, and with none at the end. */
lochan_status edit_reader_next(struct edit_reader *reader, size_t most, size_t *count,
                               lochan_error *err);

static inline const struct edit *edit_reader_edits(const struct edit_reader *reader) {
    return BUFFER_ITEMS(&reader->taken, struct edit);
}

static inline const uint32_t *edit_reader_rows(const struct edit_reader *reader) {
    return BUFFER_ITEMS(&reader->rows, uint32_t);
}

/* `edits` holds struct edit, all with a position. */
lochan_status edits_sort_by_position(struct buffer *edits, lochan_error *err);

#endif
