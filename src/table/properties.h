/* An ordered map of UTF-8 strings, and Java's file format for it. A zeroed map is empty. */
#ifndef LOCHAN_TABLE_PROPERTIES_H
#define LOCHAN_TABLE_PROPERTIES_H

#include "base/arena.h"
#include "base/buffer.h"

struct property {
    const char *key, *value;
};

struct properties {
    struct arena text;
    struct buffer entries; /* struct property */
};

static inline size_t properties_count(const struct properties *properties) {
    return BUFFER_COUNT(&properties->entries, struct property);
}

static inline struct property properties_at(const struct properties *properties, size_t index) {
    return BUFFER_ITEMS(&properties->entries, struct property)[index];
}

/* NULL if absent. Valid until the map is released. */
const char *properties_get(const struct properties *properties, const char *key);
/* Copies both. A NULL value removes the key. */
lochan_status properties_set(struct properties *properties, const char *key, const char *value,
                             lochan_error *err);
lochan_status properties_set_all(struct properties *to, const struct properties *from,
                                 lochan_error *err);
void properties_release(struct properties *properties);

/* Sets the entries of a file, read as UTF-8 if it is that and else as Latin-1. A broken escape is
 * LOCHAN_CORRUPT. */
lochan_status properties_parse(struct properties *properties, struct bytes file, lochan_error *err);
void properties_format(const struct properties *properties, struct buffer *out);

#endif
