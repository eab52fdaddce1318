/* The changes of one commit, as rows of the target, and the order of those of each key. */
#ifndef LOCHAN_INGEST_CHANGES_H
#define LOCHAN_INGEST_CHANGES_H

#include "column/key_set.h"
#include "column/source.h"
#include "ingest/feed/feed.h"
#include "ingest/row_reader.h"

#define NO_CHANGE UINT32_MAX

struct change {
    uint32_t key;      /* a number in `identities` */
    uint32_t previous; /* the change to the same key that took place before it, or NO_CHANGE */
    uint32_t first_gap, gap_count;
    const struct message *message; /* kept only if it has gaps */
    struct log_position position;
};

/* A zeroed one is empty. */
struct changes {
    struct batch rows;
    size_t marker;
    struct buffer items; /* struct change, by row */
    struct buffer gaps;  /* struct gap */
    /* A record key, a NUL and, unless the index is global, the partition. */
    struct key_set identities;
    struct buffer latest; /* uint32_t, by key: its last change */
    struct arena messages;
    size_t message_bytes;
    struct buffer identity;
};

/* Adds the rows that `reader` has made of the message. Its target's schema must not have changed
 * since the first of them. */
lochan_status changes_add(struct changes *changes, const struct row_reader *reader,
                          const struct message *message, struct log_position position,
                          lochan_error *err);
/* Replaces `out` with an identity. The caller checks it. */
void changes_spell_identity(const struct table *table, struct bytes key, struct bytes partition,
                            struct buffer *out);
struct bytes changes_key_of(const struct changes *changes, const struct change *change);
size_t changes_size_bytes(const struct changes *changes);
/* Keeps the memory, since the next commit is likely as large. */
lochan_status changes_clear(struct changes *changes, lochan_error *err);
/* Leaves it zeroed. */
void changes_release(struct changes *changes);

/* What a write's rows need to be known. */
struct settlement {
    struct table *table; /* as the write will see it */
    const char *name;
    /* Is told of a change with a gap that nothing fills. If it succeeds, the change is left out. */
    lochan_status (*reject)(void *argument, const struct message *message, lochan_error *err);
    void *argument;
};

/* The rows to write, with their gaps filled from earlier changes or from the table. Where the later
 * write wins, that is each key's last change alone. It borrows `changes`. */
lochan_status changes_open_source(const struct changes *changes,
                                  const struct settlement *settlement, struct row_source **out,
                                  lochan_error *err);

static inline const struct change *change_at(const struct changes *changes, size_t row) {
    return BUFFER_ITEMS(&changes->items, struct change) + row;
}

#endif
