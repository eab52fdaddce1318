#include "base/base64.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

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

int base64_digit(uint8_t character) {
    if (character >= 'a' && character <= 'z') return character - 'a' + 26;
    if (character >= 'A' && character <= 'Z') return character - 'A';
    if (character >= '0' && character <= '9') return character - '0' + 52;
    return character == '+' ? 62 : character == '/' ? 63 : -1;
}

bool base64_decode(struct bytes text, struct buffer *out) {
    if (text.size % 4 != 0 || !buffer_reserve(out, text.size / 4 * 3)) return false;
    size_t padding = 0;
    while (padding < MIN(text.size, 2) && text.data[text.size - 1 - padding] == '=') padding++;
    size_t digits = text.size - padding;

    /* A table spares the loop the branches of base64_digit, which random data would mispredict. */
    uint8_t values[256];
    memset(values, 0xff, sizeof values);
    for (uint8_t i = 0; i < 64; i++) values[(uint8_t)alphabet[i]] = i;

    uint8_t *to = out->data + out->size;
    uint32_t seen = 0;
    for (size_t i = 0; i < text.size; i += 4, to += 3) {
        uint32_t a = values[text.data[i]], b = values[text.data[i + 1]];
        uint32_t c = i + 2 < digits ? values[text.data[i + 2]] : 0;
        uint32_t d = i + 3 < digits ? values[text.data[i + 3]] : 0;
        seen |= a | b | c | d;
        store_be32(to, a << 26 | b << 20 | c << 14 | d << 8);
    }
    if (seen > 63) return false;
    out->size += text.size / 4 * 3 - padding;
    return true;
}
