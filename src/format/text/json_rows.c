/* Finding the objects of a JSON file: one to a line, spread over lines, or in one array. */
#include "format/text/json_values.h"

static struct finder find_braces(struct bytes text) { return finder_over(text, "{}\"\\"); }

/* Where the next object that is inside no other ends, or 0 if it does not. */
static size_t next_object_end(struct finder *finder) {
    struct bytes text = finder->text;
    size_t depth = 0, escaped = SIZE_MAX;
    bool in_string = false;
    for (size_t place; (place = finder_next(finder)) < text.size;) {
        uint8_t byte = text.data[place];
        if (place == escaped) continue;
        if (byte == '"')
            in_string = !in_string;
        else if (in_string)
            escaped = byte == '\\' ? place + 1 : escaped;
        else if (byte == '{')
            depth++;
        else if (byte == '}' && depth-- <= 1)
            return place + 1;
    }
    return 0;
}

static size_t pass_space(struct bytes text, size_t at) {
    while (at < text.size && is_json_space(text.data[at])) at++;
    return at;
}

static struct bytes text_from(struct bytes text, size_t at) {
    return (struct bytes){text.data + at, text.size - at};
}

static lochan_status read_head(struct text_file *file, struct feed *feed, lochan_error *err) {
    TRY(feed_fill(feed, 1 << 20, err));
    struct bytes text = buffer_bytes(&feed->text);
    text = text_from(text, pass_space(text, file->head_size));
    if (text.size == 0) return LOCHAN_OK;
    struct finder finder = find_braces(text);
    size_t end = next_object_end(&finder);
    const uint8_t *line_end = memchr(text.data, '\n', text.size);
    size_t line_size = line_end ? (size_t)(line_end - text.data) : text.size;
    bool alone = end && end <= line_size && pass_space(text, end) >= line_size;
    /* The first object of an indented file may be {}. */
    alone =
        alone && !memmem(text.data, text.size, "{\n", 2) && !memmem(text.data, text.size, "{\r", 2);
    file->json = text.data[0] == '[' ? JSON_IN_ARRAY : alone ? JSON_ONE_PER_LINE : JSON_SPREAD;
    return LOCHAN_OK;
}

static size_t cut(const struct text_file *file, struct bytes text) {
    if (file->json == JSON_ONE_PER_LINE) {
        const uint8_t *line_end = memrchr(text.data, '\n', text.size);
        return line_end ? (size_t)(line_end - text.data) + 1 : 0;
    }
    struct finder finder = find_braces(text);
    size_t size = 0;
    for (size_t end; (end = next_object_end(&finder));) size = end;
    return size;
}

static void start(struct block_reader *reader) { reader->at = 0; }

static void move_to(struct block_reader *reader, size_t end) {
    for (; reader->at < end; reader->at++) reader->lines += reader->text.data[reader->at] == '\n';
}

/* Moves to the next byte that is not white space and returns it, or -1 at the end. */
static int next_byte(struct block_reader *reader) {
    move_to(reader, pass_space(buffer_bytes(&reader->text), reader->at));
    reader->place.line = reader->lines;
    return reader->at < reader->text.size ? reader->text.data[reader->at] : -1;
}

/* Passes the `[` or `,` before an element, or the `]` that ends the file. */
static lochan_status pass_punctuation(struct block_reader *reader, lochan_error *err) {
    bool first = reader->place.block == 0 && reader->at == 0;
    int byte = next_byte(reader);
    if (byte < 0 && !reader->last) return LOCHAN_OK;
    if (byte == (first ? '[' : ',')) {
        reader->at++;
        byte = next_byte(reader);
        if (byte >= 0 && byte != ']') return LOCHAN_OK;
    }
    if (byte < 0) return error_set(err, LOCHAN_REFUSED, "the array is not closed");
    if (byte != ']') return error_set(err, LOCHAN_REFUSED, "a comma is missing between objects");
    reader->at++;
    if (next_byte(reader) < 0 && reader->last) return LOCHAN_OK;
    return error_set(err, LOCHAN_REFUSED, "more follows the array");
}

static lochan_status next(struct block_reader *reader, bool *found, lochan_error *err) {
    if (reader->file->json == JSON_IN_ARRAY) TRY(pass_punctuation(reader, err));
    int byte = next_byte(reader);
    *found = byte >= 0;
    if (!*found) return LOCHAN_OK;
    struct bytes record = text_from(buffer_bytes(&reader->text), reader->at);
    if (reader->file->json == JSON_ONE_PER_LINE || byte != '{') {
        const uint8_t *line_end = memchr(record.data, '\n', record.size);
        if (line_end) record.size = (size_t)(line_end - record.data);
        reader->at += record.size;
    } else {
        struct finder finder = find_braces(record);
        size_t end = next_object_end(&finder);
        if (end) record.size = end;
        move_to(reader, reader->at + record.size);
    }
    if (byte == '{') return json_parse(reader, record, err);
    return error_set(err, LOCHAN_REFUSED, "a row must be a JSON object, not '%.*s'",
                     BYTES_QUOTED(record));
}

const struct text_syntax json_syntax = {read_head, cut, start, next, json_note, json_append_row};
