#include "base/ascii.h"

static uint8_t lower(uint8_t c) { return c >= 'A' && c <= 'Z' ? c | 0x20 : c; }

bool bytes_is_word(struct bytes text, const char *word) {
    if (text.size != strlen(word)) return false;
    for (size_t i = 0; i < text.size; i++)
        if (lower(text.data[i]) != (uint8_t)word[i]) return false;
    return true;
}

static int hex_digit(char digit) {
    uint8_t c = lower((uint8_t)digit);
    return c >= '0' && c <= '9' ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

int hex_pair(const char *digits) {
    int high = hex_digit(digits[0]), low = high < 0 ? -1 : hex_digit(digits[1]);
    return low < 0 ? -1 : high * 16 + low;
}

size_t edit_distance(struct bytes a, struct bytes b) {
    enum { MAX_NAME_BYTES = 128 };
    size_t row[MAX_NAME_BYTES + 1], width = MIN(b.size, MAX_NAME_BYTES);
    for (size_t j = 0; j <= width; j++) row[j] = j;
    for (size_t i = 0; i < MIN(a.size, MAX_NAME_BYTES); i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < width; j++) {
            size_t replace = diagonal + (lower(a.data[i]) != lower(b.data[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN(replace, MIN(row[j], diagonal) + 1);
        }
    }
    return row[width];
}
