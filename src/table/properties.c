#include "table/properties.h"

#include "base/limits.h"
#include "base/utf8.h"

static struct property *find(const struct properties *properties, const char *key) {
    struct property *entries = BUFFER_ITEMS(&properties->entries, struct property);
    for (size_t i = 0; i < properties_count(properties); i++)
        if (!strcmp(entries[i].key, key)) return &entries[i];
    return NULL;
}

const char *properties_get(const struct properties *properties, const char *key) {
    const struct property *entry = find(properties, key);
    return entry ? entry->value : NULL;
}

static void remove_entry(struct properties *properties, struct property *entry) {
    properties->entries.size -= sizeof *entry;
    size_t offset = (size_t)((uint8_t *)entry - properties->entries.data);
    memmove(entry, entry + 1, properties->entries.size - offset);
}

lochan_status properties_set(struct properties *properties, const char *key, const char *value,
                             lochan_error *err) {
    struct property *entry = find(properties, key);
    if (!value) {
        if (entry) remove_entry(properties, entry);
        return LOCHAN_OK;
    }
    struct property copy = {entry ? entry->key : arena_strdup(&properties->text, key),
                            arena_strdup(&properties->text, value)};
    if (copy.key && copy.value && !entry) entry = buffer_extend(&properties->entries, sizeof copy);
    properties->entries.failed = false; /* the map is whole, and may be tried again */
    if (!copy.value || !entry) return error_no_memory(err);
    *entry = copy;
    return LOCHAN_OK;
}

lochan_status properties_set_all(struct properties *to, const struct properties *from,
                                 lochan_error *err) {
    for (size_t i = 0; i < properties_count(from); i++)
        TRY(properties_set(to, properties_at(from, i).key, properties_at(from, i).value, err));
    return LOCHAN_OK;
}

void properties_release(struct properties *properties) {
    arena_release(&properties->text);
    buffer_release(&properties->entries);
}

/* ---- Reading ---- */

static const char escape_letters[] = "tnrf", escaped_controls[] = "\t\n\r\f";

enum { END = -1, HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, AFTER_SURROGATES = 0xE000 };

struct scanner {
    struct bytes file;
    size_t at;
    bool latin1, broken;
};

static int peek(const struct scanner *in) {
    return in->at < in->file.size ? in->file.data[in->at] : END;
}

static bool take(struct scanner *in, int expected) {
    if (peek(in) != expected) return false;
    in->at++;
    return true;
}

static bool is_blank(int c) { return c == ' ' || c == '\t' || c == '\f'; }
static bool ends_line(int c) { return c == '\n' || c == '\r' || c == END; }

/* A backslash at the end of a line joins the next one to it, less its indentation. */
static void skip_continuations(struct scanner *in) {
    while (take(in, '\\')) {
        if (!ends_line(peek(in))) {
            in->at--;
            return;
        }
        take(in, '\r');
        take(in, '\n');
        while (is_blank(peek(in))) in->at++;
    }
}

static void skip_blanks(struct scanner *in) {
    for (skip_continuations(in); is_blank(peek(in)); skip_continuations(in)) in->at++;
}

static uint32_t read_code_unit(struct scanner *in) {
    uint32_t unit = 0;
    for (int i = 0; i < 4 && !in->broken; i++) {
        int c = peek(in), letter = c | 0x20;
        if (c >= '0' && c <= '9')
            unit = unit * 16 + (uint32_t)(c - '0');
        else if (letter >= 'a' && letter <= 'f')
            unit = unit * 16 + (uint32_t)(letter - 'a' + 10);
        else
            in->broken = true;
        in->at += !in->broken;
    }
    return unit;
}

static void read_unicode_escape(struct scanner *in, struct buffer *out) {
    uint32_t code = read_code_unit(in);
    if (code >= HIGH_SURROGATE && code < LOW_SURROGATE && take(in, '\\') && take(in, 'u')) {
        uint32_t low = read_code_unit(in);
        if (low >= LOW_SURROGATE && low < AFTER_SURROGATES)
            code = 0x10000 + ((code - HIGH_SURROGATE) << 10) + (low - LOW_SURROGATE);
    }
    if (!code || (code >= HIGH_SURROGATE && code < AFTER_SURROGATES)) in->broken = true;
    if (!in->broken) utf8_append(out, code);
}

static void read_text(struct scanner *in, bool is_key, struct buffer *out) {
    for (skip_continuations(in); !in->broken && !ends_line(peek(in)); skip_continuations(in)) {
        int c = peek(in);
        if (is_key && (is_blank(c) || c == '=' || c == ':')) return;
        bool escaped = take(in, '\\');
        c = in->file.data[in->at++];
        const char *letter = escaped ? strchr(escape_letters, c) : NULL;
        if (!c)
            in->broken = true;
        else if (escaped && c == 'u')
            read_unicode_escape(in, out);
        else if (letter)
            buffer_append_byte(out, (uint8_t)escaped_controls[letter - escape_letters]);
        else if (in->latin1)
            utf8_append(out, (uint32_t)c);
        else
            buffer_append_byte(out, (uint8_t)c);
    }
}

/* Moves to the start of a key, if there is one more. */
static bool find_entry(struct scanner *in) {
    for (skip_blanks(in); peek(in) != END; skip_blanks(in)) {
        if (take(in, '#') || take(in, '!'))
            while (!ends_line(peek(in))) in->at++;
        else if (!take(in, '\n') && !take(in, '\r'))
            return true;
    }
    return false;
}

static size_t line_number(const struct scanner *in) {
    size_t line = 1;
    for (size_t i = 0; i < in->at; i++) line += in->file.data[i] == '\n';
    return line;
}

lochan_status properties_parse(struct properties *properties, struct bytes file,
                               lochan_error *err) {
    struct scanner in = {.file = file, .latin1 = !utf8_is_valid(file)};
    if (file.size >= 3 && !memcmp(file.data, "\xEF\xBB\xBF", 3)) in.at = 3;
    struct buffer key = {0}, value = {0};
    lochan_status status = LOCHAN_OK;
    while (status == LOCHAN_OK && find_entry(&in)) {
        buffer_clear(&key);
        buffer_clear(&value);
        read_text(&in, true, &key);
        skip_blanks(&in);
        if (take(&in, '=') || take(&in, ':')) skip_blanks(&in);
        read_text(&in, false, &value);
        if (in.broken)
            status = error_set(err, LOCHAN_CORRUPT, "line %zu has a NUL or a broken \\u escape",
                               line_number(&in));
        else if (!buffer_text(&key) || !buffer_text(&value))
            status = error_no_memory(err);
        else
            status = properties_set(properties, buffer_text(&key), buffer_text(&value), err);
        if (status == LOCHAN_OK && properties_count(properties) > LIMIT_PROPERTIES)
            status = error_set(err, LOCHAN_UNSUPPORTED, "it has over %d keys", LIMIT_PROPERTIES);
    }
    buffer_release(&key);
    buffer_release(&value);
    return status;
}

/* ---- Writing ---- */

static void append_unicode_escape(struct buffer *out, uint32_t code) {
    if (code >= 0x10000) {
        buffer_printf(out, "\\u%04X", HIGH_SURROGATE + ((code - 0x10000) >> 10));
        code = LOW_SURROGATE + (code & 0x3FF);
    }
    buffer_printf(out, "\\u%04X", code);
}

static void append_escaped(struct buffer *out, const char *text, bool is_key) {
    struct bytes all = bytes_of(text);
    for (size_t at = 0, size; at < all.size; at += size) {
        uint32_t code;
        size = utf8_decode((struct bytes){all.data + at, all.size - at}, &code);
        if (!size) {
            size = 1;
            code = all.data[at];
        }
        const char *control = code < ' ' ? strchr(escaped_controls, (int)code) : NULL;
        if (control) {
            buffer_printf(out, "\\%c", escape_letters[control - escaped_controls]);
        } else if (code < ' ' || code > '~') {
            append_unicode_escape(out, code);
        } else {
            if (strchr("\\:=#!", (int)code) || (code == ' ' && (is_key || at == 0)))
                buffer_append_byte(out, '\\');
            buffer_append_byte(out, (uint8_t)code);
        }
    }
}

void properties_format(const struct properties *properties, struct buffer *out) {
    for (size_t i = 0; i < properties_count(properties); i++) {
        append_escaped(out, properties_at(properties, i).key, true);
        buffer_append_byte(out, '=');
        append_escaped(out, properties_at(properties, i).value, false);
        buffer_append_byte(out, '\n');
    }
}
