/* The distinct values of a chunk, numbered. It grows only at its end, so pages that are already
 * encoded stay valid. Values are told apart by their bits. A zeroed dictionary must be reset. */
#ifndef LOCHAN_FORMAT_PARQUET_WRITE_DICTIONARY_H
#define LOCHAN_FORMAT_PARQUET_WRITE_DICTIONARY_H

#include "format/parquet/write/entries.h"

struct dictionary {
    struct parquet_dictionary entries;
    struct buffer slots; /* a hash table, made when it is first needed */
    size_t hashed_count; /* how many of the entries are in it */
};

/* Empties it, for values of this width. */
void dictionary_reset(struct dictionary *dictionary, size_t width);
void dictionary_release(struct dictionary *dictionary);

static inline size_t dictionary_count(const struct dictionary *dictionary) {
    return dictionary->entries.values.count;
}
static inline size_t dictionary_bytes(const struct dictionary *dictionary) {
    return dictionary->entries.values.plain.size;
}

/* Fills an empty dictionary from a loaded page. */
lochan_status dictionary_decode(struct dictionary *dictionary, enum parquet_codec codec,
                                const struct parquet_leaf *leaf, const struct parquet_page *page,
                                lochan_error *err);
/* Adds every value, whether or not it is there already. */
lochan_status dictionary_extend(struct dictionary *dictionary, const struct parquet_values *values,
                                lochan_error *err);
/* Forgets the newest entries. */
void dictionary_truncate(struct dictionary *dictionary, size_t count);

/* Sets a number for each of `count` values from `*at` on, adding those that are new, and steps over
 * them. */
lochan_status dictionary_number(struct dictionary *dictionary, const uint8_t **at, size_t count,
                                uint32_t *numbers, lochan_error *err);

#endif
