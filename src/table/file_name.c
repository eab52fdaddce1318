/* The names of base files and logs. */
#include "table/file_view.h"

/* A listing parses thousands of names, and on runs this short strspn is the slower. */
static size_t count_digits(const char *text) {
    size_t count = 0;
    while (text[count] >= '0' && text[count] <= '9') count++;
    return count;
}

/* Takes the digits of an instant time, and returns what follows them; or NULL. */
static const char *take_instant(const char *text, char instant[INSTANT_TEXT_BYTES]) {
    size_t length = count_digits(text);
    if (!length || length >= INSTANT_TEXT_BYTES) return NULL;
    memcpy(instant, text, length);
    instant[length] = '\0';
    return text + length;
}

bool base_file_parse_name(const char *name, struct base_file_name *out) {
    const char *token = strchr(name, '_'), *time = token ? strchr(token + 1, '_') : NULL;
    if (*name == '.' || token == name || !time) return false;
    const char *end = take_instant(time + 1, out->instant);
    if (!end || *end != '.') return false;
    out->file_id = (struct bytes){(const uint8_t *)name, (size_t)(token - name)};
    out->format = end + 1;
    return !strchr(out->format, '.');
}

/* Hudi passes over a log whose token is not three numbers. Returns the token's end, or NULL. */
static const char *skip_write_token(const char *text) {
    for (int part = 0; part < 3; part++) {
        if (part && *text++ != '-') return NULL;
        size_t length = count_digits(text);
        if (!length) return NULL;
        text += length;
    }
    return text;
}

/* A checksum or a macOS resource fork has such a name with something added. */
bool log_file_parse_name(const char *name, struct log_file_name *out) {
    if (*name++ != '.') return false;
    size_t id_length = strcspn(name, "._");
    if (!id_length || name[id_length] != '_') return false;
    *out = (struct log_file_name){.file_id = {(const uint8_t *)name, id_length}};
    const char *rest = take_instant(name + id_length + 1, out->instant);
    if (!rest || strncmp(rest, ".log.", 5) != 0) return false;
    rest += 5;
    size_t digits = count_digits(rest);
    if (!digits || digits > 18) return false;
    while (digits--) out->version = out->version * 10 + (uint64_t)(*rest++ - '0');
    if (!*rest) return true;
    const char *end = *rest == '_' ? skip_write_token(++rest) : NULL;
    if (!end) return false;
    out->write_token = (struct bytes){(const uint8_t *)rest, (size_t)(end - rest)};
    out->is_change_capture = strcmp(end, ".cdc") == 0;
    return !*end || out->is_change_capture;
}
