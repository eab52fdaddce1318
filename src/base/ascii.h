/* Small questions about ASCII text, answered without the locale. */
#ifndef LOCHAN_BASE_ASCII_H
#define LOCHAN_BASE_ASCII_H

#include "base/bytes.h"

/* Whether `text` is `word`, which is in lower case, in any letter case. */
bool bytes_is_word(struct bytes text, const char *word);

/* The byte that two hexadecimal digits spell, or -1. Reads no further than a NUL. */
int hex_pair(const char *digits);

/* Levenshtein's, in any letter case, between the starts of long names. */
size_t edit_distance(struct bytes a, struct bytes b);

#endif
