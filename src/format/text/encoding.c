#include "format/text/encoding.h"

#include <strings.h>

#include "base/utf8.h"

static lochan_status find_named(const char *name, enum encoding *out, lochan_error *err) {
    static const struct {
        const char *name;
        enum encoding encoding;
    } known[] = {
        {"utf-8", ENCODING_UTF8},        {"utf8", ENCODING_UTF8},
        {"utf-16le", ENCODING_UTF16LE},  {"utf-16be", ENCODING_UTF16BE},
        {"latin1", ENCODING_LATIN1},     {"latin-1", ENCODING_LATIN1},
        {"iso-8859-1", ENCODING_LATIN1}, {"windows-1252", ENCODING_1252},
        {"cp1252", ENCODING_1252},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        *out = known[i].encoding;
        if (strcasecmp(name, known[i].name) == 0) return LOCHAN_OK;
    }
    return error_set(err, LOCHAN_USAGE,
                     "--encoding takes utf-8, utf-16le, utf-16be, latin1 or windows-1252, not '%s'",
                     name);
}

/* UTF-16 gives itself away by the zero half of each ASCII character. */
static enum encoding guess(struct bytes head) {
    head.size = MIN(head.size, 1024);
    size_t zeros[2] = {0};
    for (size_t i = 0; i < head.size; i++) zeros[i % 2] += head.data[i] == 0;
    if (head.size < 2 || zeros[0] == zeros[1]) return ENCODING_UTF8;
    /* A zero within a line that is not the first may be a value in UTF-8. */
    const uint8_t *zero = memchr(head.data, 0, head.size);
    const uint8_t *line_end = memchr(head.data, '\n', head.size);
    struct bytes before_zero = {head.data, (size_t)(zero - head.data)};
    if (line_end && line_end < zero && utf8_is_valid(before_zero)) return ENCODING_UTF8;
    return zeros[1] > zeros[0] ? ENCODING_UTF16LE : ENCODING_UTF16BE;
}

lochan_status encoding_choose(struct bytes head, const char *named, enum encoding *out,
                              lochan_error *err) {
    if (named)
        TRY(find_named(named, out, err));
    else
        *out = guess(head);
    if (head.size >= 4 && (load_le32(head.data) == 0xfeff || load_be32(head.data) == 0xfeff))
        return error_set(err, LOCHAN_REFUSED, "the text is UTF-32: save it as UTF-8");
    if (starts_with(head, UTF8_BYTE_ORDER_MARK)) *out = ENCODING_UTF8;
    if (starts_with(head, "\xff\xfe")) *out = ENCODING_UTF16LE;
    if (starts_with(head, "\xfe\xff")) *out = ENCODING_UTF16BE;
    return LOCHAN_OK;
}

static void append_character(struct buffer *out, uint32_t code_point) {
    if (code_point < 0x80)
        buffer_append_byte(out, (uint8_t)code_point);
    else
        utf8_append(out, code_point);
}

static uint32_t utf16_unit(const uint8_t *at, bool big_endian) {
    return (uint32_t)at[big_endian] | (uint32_t)at[!big_endian] << 8;
}

/* A surrogate without its partner is passed on as it is, which UTF-8 forbids. */
static size_t decode_utf16(struct bytes raw, bool big_endian, bool last, struct buffer *out) {
    size_t at = 0;
    for (; raw.size - at >= (last ? 2U : 4U); at += 2) {
        uint32_t unit = utf16_unit(raw.data + at, big_endian);
        if (unit >> 10 == 0xd800 >> 10 && raw.size - at >= 4) {
            uint32_t low = utf16_unit(raw.data + at + 2, big_endian);
            if (low >> 10 == 0xdc00 >> 10) {
                unit = 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
                at += 2;
            }
        }
        append_character(out, unit);
    }
    if (last && at < raw.size) buffer_append_byte(out, 0xff);
    return last ? raw.size : at;
}

size_t encoding_decode(enum encoding encoding, struct bytes raw, bool last, struct buffer *out) {
    /* Where Windows-1252 differs from Latin-1: the bytes 80 to 9F. */
    static const uint16_t windows[32] = {
        0x20ac, 0x0081, 0x201a, 0x0192, 0x201e, 0x2026, 0x2020, 0x2021, 0x02c6, 0x2030, 0x0160,
        0x2039, 0x0152, 0x008d, 0x017d, 0x008f, 0x0090, 0x2018, 0x2019, 0x201c, 0x201d, 0x2022,
        0x2013, 0x2014, 0x02dc, 0x2122, 0x0161, 0x203a, 0x0153, 0x009d, 0x017e, 0x0178,
    };
    if (encoding == ENCODING_UTF16LE || encoding == ENCODING_UTF16BE)
        return decode_utf16(raw, encoding == ENCODING_UTF16BE, last, out);
    for (size_t i = 0; i < raw.size; i++) {
        uint8_t byte = raw.data[i];
        bool differs = encoding == ENCODING_1252 && byte >= 0x80 && byte < 0xa0;
        append_character(out, differs ? windows[byte - 0x80] : byte);
    }
    return raw.size;
}

lochan_status encoding_check(struct bytes text, lochan_error *err) {
    if (utf8_is_valid(text)) return LOCHAN_OK;
    return error_set(err, LOCHAN_REFUSED,
                     "'%.*s' is not valid UTF-8; name the file's encoding, such as "
                     "--encoding windows-1252",
                     BYTES_QUOTED(text));
}
