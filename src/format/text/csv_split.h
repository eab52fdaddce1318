/* Splitting CSV into records and fields. A record ends at LF, CRLF or CR. A quote opens a quoted
 * field only if nothing but spaces precedes it in the field; elsewhere it is a character. */
#ifndef LOCHAN_FORMAT_TEXT_CSV_SPLIT_H
#define LOCHAN_FORMAT_TEXT_CSV_SPLIT_H

#include "base/buffer.h"
#include "format/text/finder.h"

struct csv_field {
    const uint8_t *data;
    uint32_t size;
    bool quoted;
};

static inline struct bytes csv_text(struct csv_field field) {
    return (struct bytes){field.data, field.size};
}

struct csv_splitter {
    uint8_t *data;
    struct finder finder;
    size_t at;            /* the start of the next record */
    uint32_t lines;       /* before `at` */
    struct buffer fields; /* struct csv_field, of the latest record; the user releases it */
};

/* Doubled quotes are undone in place, so `text` changes as it is split. */
void csv_split_start(struct csv_splitter *splitter, struct buffer *text, uint8_t delimiter);

static inline bool csv_split_done(const struct csv_splitter *splitter) {
    return splitter->at >= splitter->finder.text.size;
}

/* After a failure `fields` holds those before the bad one. */
lochan_status csv_split_record(struct csv_splitter *splitter, lochan_error *err);

/* How many of the latest record's fields there are up to the last that is not blank. */
size_t csv_used_width(const struct csv_splitter *splitter);

/* The size of the whole records that `text` starts with, given that more follows. */
size_t csv_whole_records(struct bytes text, uint8_t delimiter);

#endif
