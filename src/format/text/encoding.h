/* Telling a text's encoding, and turning it into UTF-8. */
#ifndef LOCHAN_FORMAT_TEXT_ENCODING_H
#define LOCHAN_FORMAT_TEXT_ENCODING_H

#include "format/text/feed.h"

#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* `named` is the user's word or NULL. A byte order mark overrules it. */
lochan_status encoding_choose(struct bytes head, const char *named, enum encoding *out,
                              lochan_error *err);
/* Appends to `out` and returns the bytes used. Unless `last`, half a character is left unused. */
size_t encoding_decode(enum encoding encoding, struct bytes raw, bool last, struct buffer *out);
/* Refuses invalid UTF-8, naming --encoding. */
lochan_status encoding_check(struct bytes text, lochan_error *err);

static inline bool starts_with(struct bytes text, const char *prefix) {
    size_t size = strlen(prefix);
    return text.size >= size && memcmp(text.data, prefix, size) == 0;
}

#endif
