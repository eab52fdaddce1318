#include "base/utf8.h"

#include <stdio.h>

size_t utf8_decode(struct bytes text, uint32_t *code_point) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text.size == 0) return 0;
    uint8_t lead = text.data[0];
    *code_point = lead;
    if (lead < 0x80) return 1;
    size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || size > text.size) return 0;
    uint32_t value = lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text.data[i] & 0xc0) != 0x80) return 0;
        value = value << 6 | (text.data[i] & 0x3fU);
    }
    if (value < least[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff)) return 0;
    *code_point = value;
    return size;
}

void utf8_append(struct buffer *out, uint32_t code_point) {
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    unsigned more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    buffer_append_byte(out, (uint8_t)(leads[more] | code_point >> (6 * more)));
    while (more--) buffer_append_byte(out, (uint8_t)(0x80 | ((code_point >> (6 * more)) & 0x3f)));
}

bool utf8_is_valid(struct bytes text) {
    enum { STRIDE = 32 };
    while (text.size) {
        uint64_t any = text.size < STRIDE ? 0x80 : 0;
        for (size_t i = 0; i < STRIDE && text.size >= STRIDE; i += 8)
            any |= load_le64(text.data + i);
        size_t at = any & 0x8080808080808080 ? 0 : STRIDE;
        while (at < MIN(text.size, STRIDE)) {
            uint32_t code_point;
            size_t size = utf8_decode((struct bytes){text.data + at, text.size - at}, &code_point);
            if (size == 0) return false;
            at += size;
        }
        text = (struct bytes){text.data + at, text.size - at};
    }
    return true;
}

/* U+E000 to U+FFFF, led by EE and EF, come after the surrogate pairs of UTF-16. */
static int java_rank(uint8_t byte) { return byte == 0xee || byte == 0xef ? byte + 0x10 : byte; }

int utf8_compare_as_java(struct bytes a, struct bytes b) {
    size_t shared = MIN(a.size, b.size), i = 0;
    while (i + 8 <= shared && load_le64(a.data + i) == load_le64(b.data + i)) i += 8;
    while (i < shared && a.data[i] == b.data[i]) i++;
    if (i < shared) return java_rank(a.data[i]) - java_rank(b.data[i]);
    return (a.size > b.size) - (a.size < b.size);
}

void utf8_make_printable(struct bytes text, char *to, size_t capacity) {
    enum { WIDEST = 4 };
    size_t used = 0;
    while (text.size && used + WIDEST < capacity) {
        uint32_t code_point = 0;
        size_t size = utf8_decode(text, &code_point);
        if (size == 0 || code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0)) {
            (void)snprintf(to + used, WIDEST + 1, "\\x%02x", text.data[0]);
            used += WIDEST;
            size = 1;
        } else {
            memcpy(to + used, text.data, size);
            used += size;
        }
        text = (struct bytes){text.data + size, text.size - size};
    }
    to[used] = 0;
}
