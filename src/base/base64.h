/* Standard base64, padded, without line breaks. */
#ifndef LOCHAN_BASE_BASE64_H
#define LOCHAN_BASE_BASE64_H

#include "base/buffer.h"

void base64_encode(struct bytes raw, struct buffer *out);
/* Appends to `out`. Returns false if `text` is not base64 or `out` has failed. */
bool base64_decode(struct bytes text, struct buffer *out);
/* The value of each character, or 0xff. */
extern const uint8_t base64_values[256];

#endif
