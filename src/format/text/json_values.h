/* JSON values as evidence and as values of columns: the rows of JSON Lines, and nested fields in
 * CSV. Each function works on the reader's `tokens`, and uses them up. */
#ifndef LOCHAN_FORMAT_TEXT_JSON_VALUES_H
#define LOCHAN_FORMAT_TEXT_JSON_VALUES_H

#include "format/text/text_file.h"

static inline bool is_json_space(uint8_t byte) {
    return is_padding(byte) || byte == '\n' || byte == '\r';
}

/* Sets the tokens. `text` lies in the reader's block. */
lochan_status json_parse(struct block_reader *reader, struct bytes text, lochan_error *err);
lochan_status json_note(struct block_reader *reader, struct shape *shape, lochan_error *err);
lochan_status json_append(struct block_reader *reader, const struct shape *shape,
                          struct column *out, lochan_error *err);
/* Appends an object as a row. */
lochan_status json_append_row(struct block_reader *reader, struct batch *out, lochan_error *err);

#endif
