#include "text.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

size_t text_print(FILE *to, const char *text, size_t widest) {
    size_t width = 0;
    for (size_t left = strlen(text), size; left; text += size, left -= size) {
        if (width >= widest) {
            if (to) fputs("…", to);
            return width + 1;
        }
        wchar_t character = 0;
        mbstate_t state = {0};
        size = mbrtowc(&character, text, left, &state);
        if (size > left || character < 0x20 || (character >= 0x7f && character < 0xa0) ||
            character > 0x10ffff) {
            if (to) fprintf(to, "\\x%02x", (unsigned char)*text);
            width += 4;
            size = 1;
        } else {
            if (to) fwrite(text, 1, size, to);
            width += wcwidth(character) < 0 ? 1 : (size_t)wcwidth(character);
        }
    }
    return width;
}

char *text_printable(const char *text) {
    char *printable = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&printable, &size);
    if (!memory) return NULL;
    text_print(memory, text, SIZE_MAX);
    if (fclose(memory) == 0) return printable;
    free(printable);
    return NULL;
}

void text_print_json(FILE *to, const char *json) {
    for (const unsigned char *at = (const unsigned char *)json; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
            fprintf(to, "\\u%04x", *++at);
        else if (*at == 0x7f)
            fputs("\\u007f", to);
        else
            fputc(*at, to);
    }
    fputc('\n', to);
}

struct size_text text_of_size(int64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (int64_t rest = bytes; rest >= 1024; rest /= 1024) unit++;
    double amount = (double)bytes / (double)(INT64_C(1) << (10 * unit));
    struct size_text size;
    snprintf(size.text, sizeof size.text, "%.*f %s", unit ? 1 : 0, amount, units[unit]);
    return size;
}
