/* UTF-8: checking, decoding, Java's order, and making text safe to show. */
#ifndef LOCHAN_BASE_UTF8_H
#define LOCHAN_BASE_UTF8_H

#include "base/buffer.h"

/* Decodes the first character and returns its length, or 0 if it is absent or malformed. */
size_t utf8_decode(struct bytes text, uint32_t *code_point);
void utf8_append(struct buffer *out, uint32_t code_point);
bool utf8_is_valid(struct bytes text);

/* Orders as java.lang.String does, by UTF-16 code unit. */
int utf8_compare_as_java(struct bytes a, struct bytes b);

/* Copies as much as fits, NUL-terminated, with control characters and malformed bytes as \xNN. */
void utf8_make_printable(struct bytes text, char *to, size_t capacity);

#endif
