#include "base/base64.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

#define VALUE(c)                                                                                   \
    ((c) >= 'A' && (c) <= 'Z'   ? (uint8_t)((c) - 'A')                                             \
     : (c) >= 'a' && (c) <= 'z' ? (uint8_t)((c) - 'a' + 26)                                        \
     : (c) >= '0' && (c) <= '9' ? (uint8_t)((c) - '0' + 52)                                        \
     : (c) == '+'               ? 62                                                               \
     : (c) == '/'               ? 63                                                               \
                                : 0xff)
#define VALUES_4(c) VALUE(c), VALUE((c) + 1), VALUE((c) + 2), VALUE((c) + 3)
#define VALUES_16(c) VALUES_4(c), VALUES_4((c) + 4), VALUES_4((c) + 8), VALUES_4((c) + 12)
#define VALUES_64(c) VALUES_16(c), VALUES_16((c) + 16), VALUES_16((c) + 32), VALUES_16((c) + 48)

const uint8_t base64_values[256] = {VALUES_64(0), VALUES_64(64), VALUES_64(128), VALUES_64(192)};

void base64_encode(struct bytes raw, struct buffer *out) {
    uint8_t *to = buffer_extend(out, (raw.size + 2) / 3 * 4);
    if (!to) return;
    for (size_t i = 0; i < raw.size; i += 3, to += 4) {
        size_t left = raw.size - i;
        uint32_t group = (uint32_t)raw.data[i] << 16 |
                         (left > 1 ? (uint32_t)raw.data[i + 1] << 8 : 0) |
                         (left > 2 ? raw.data[i + 2] : 0);
        to[0] = alphabet[group >> 18];
        to[1] = alphabet[(group >> 12) & 63];
        to[2] = left > 1 ? alphabet[(group >> 6) & 63] : '=';
        to[3] = left > 2 ? alphabet[group & 63] : '=';
    }
}

bool base64_decode(struct bytes text, struct buffer *out) {
    if (text.size % 4 != 0 || !buffer_reserve(out, text.size / 4 * 3)) return false;
    size_t padding = 0;
    while (padding < MIN(text.size, 2) && text.data[text.size - 1 - padding] == '=') padding++;
    size_t digits = text.size - padding;

    uint8_t *to = out->data + out->size;
    uint32_t seen = 0;
    for (size_t i = 0; i < text.size; i += 4, to += 3) {
        uint32_t a = base64_values[text.data[i]], b = base64_values[text.data[i + 1]];
        uint32_t c = i + 2 < digits ? base64_values[text.data[i + 2]] : 0;
        uint32_t d = i + 3 < digits ? base64_values[text.data[i + 3]] : 0;
        seen |= a | b | c | d;
        store_be32(to, a << 26 | b << 20 | c << 14 | d << 8);
    }
    if (seen > 63) return false;
    out->size += text.size / 4 * 3 - padding;
    return true;
}
