#include "format/text/csv_split.h"

#include "base/limits.h"
#include "format/text/notation.h"

void csv_split_start(struct csv_splitter *splitter, struct buffer *text, uint8_t delimiter) {
    const char wanted[4] = {(char)delimiter, '"', '\n', '\r'};
    *splitter = (struct csv_splitter){
        .data = text->data,
        .finder = finder_over(buffer_bytes(text), wanted),
        .fields = splitter->fields,
    };
}

static bool only_spaces(const uint8_t *data, size_t begin, size_t end) {
    while (begin < end && data[begin] == ' ') begin++;
    return begin == end;
}

static bool is_followed_by(struct bytes text, size_t place, uint8_t byte) {
    return place + 1 < text.size && text.data[place + 1] == byte;
}

static bool ends_line(struct bytes text, size_t place) {
    return text.data[place] == '\n' ||
           (text.data[place] == '\r' && !is_followed_by(text, place, '\n'));
}

static size_t undouble_quotes(uint8_t *data, size_t size) {
    size_t kept = 0;
    for (size_t i = 0; i < size; i += data[i] == '"' ? 2 : 1) data[kept++] = data[i];
    return kept;
}

/* `*place` moves from the opening quote to the byte that ends the field. */
static lochan_status split_quoted(struct csv_splitter *splitter, struct finder *finder,
                                  size_t *place, struct csv_field *field, lochan_error *err) {
    struct bytes text = finder->text;
    size_t begin = *place + 1, end;
    bool doubled = false;
    for (;;) {
        end = finder_next(finder);
        if (end == text.size) return error_set(err, LOCHAN_REFUSED, "a quote is never closed");
        if (text.data[end] != '"') {
            splitter->lines += ends_line(text, end);
            continue;
        }
        if (!is_followed_by(text, end, '"')) break;
        finder_next(finder);
        doubled = true;
    }
    *place = finder_next(finder);
    if (!only_spaces(text.data, end + 1, *place) ||
        (*place < text.size && text.data[*place] == '"'))
        return error_set(err, LOCHAN_REFUSED,
                         "text follows the closing quote of \"%.*s\"; a quote inside a quoted "
                         "field is written twice",
                         BYTES_QUOTED(((struct bytes){text.data + begin, end - begin})));
    size_t size = doubled ? undouble_quotes(splitter->data + begin, end - begin) : end - begin;
    *field = (struct csv_field){text.data + begin, (uint32_t)size, true};
    return LOCHAN_OK;
}

static lochan_status grow_fields(struct buffer *fields, lochan_error *err) {
    if (BUFFER_COUNT(fields, struct csv_field) > LIMIT_FIELDS)
        return error_set(err, LOCHAN_REFUSED, "there are more than %d fields", LIMIT_FIELDS);
    return buffer_grow(fields, sizeof(struct csv_field)) ? LOCHAN_OK : error_no_memory(err);
}

lochan_status csv_split_record(struct csv_splitter *splitter, lochan_error *err) {
    struct finder finder = splitter->finder; /* a copy, which can stay in registers */
    const struct bytes text = finder.text;
    struct buffer *fields = &splitter->fields;
    size_t begin = splitter->at, place;
    buffer_clear(fields);
    for (;;) {
        if (fields->capacity - fields->size < sizeof(struct csv_field))
            TRY(grow_fields(fields, err));
        struct csv_field *field = (void *)(fields->data + fields->size);
        place = finder_next(&finder);
        *field = (struct csv_field){text.data + begin, (uint32_t)(place - begin), false};
        if (place < text.size && text.data[place] == '"') {
            if (!only_spaces(text.data, begin, place)) continue;
            TRY(split_quoted(splitter, &finder, &place, field, err));
        }
        fields->size += sizeof *field;
        if (place == text.size || text.data[place] != (uint8_t)finder.wanted) break;
        begin = place + 1;
    }
    if (place < text.size && !ends_line(text, place)) place = finder_next(&finder);
    splitter->finder.window = finder.window;
    splitter->finder.pending = finder.pending;
    splitter->at = MIN(place + 1, text.size);
    splitter->lines++;
    return LOCHAN_OK;
}

size_t csv_used_width(const struct csv_splitter *splitter) {
    const struct csv_field *fields = BUFFER_ITEMS(&splitter->fields, struct csv_field);
    size_t width = BUFFER_COUNT(&splitter->fields, struct csv_field);
    while (width && without_padding(csv_text(fields[width - 1])).size == 0) width--;
    return width;
}

static bool starts_field(struct bytes text, size_t place, uint8_t delimiter) {
    for (; place; place--) {
        uint8_t before = text.data[place - 1];
        if (before == delimiter || before == '\n' || before == '\r') return true;
        if (before != ' ') return false;
    }
    return true;
}

size_t csv_whole_records(struct bytes text, uint8_t delimiter) {
    /* What the last byte means depends on the next. */
    size_t limit = text.size ? text.size - 1 : 0, size = 0;
    if (!memchr(text.data, '"', limit)) {
        for (size = limit; size && !ends_line(text, size - 1);) size--;
        return size;
    }
    struct finder finder = finder_over(text, "\"\"\n\r");
    bool quoted = false;
    for (size_t place; (place = finder_next(&finder)) < limit;) {
        if (text.data[place] != '"') {
            if (!quoted && ends_line(text, place)) size = place + 1;
        } else if (!quoted) {
            quoted = starts_field(text, place, delimiter);
        } else if (text.data[place + 1] == '"') {
            finder_next(&finder);
        } else {
            quoted = false;
        }
    }
    return size;
}
