/* CSV as RFC 4180 has it, with line feeds. An empty field is null and "" is empty text. */
#include "format/output/output.h"

#include "column/value_text.h"

/* Besides what the RFC asks for, this protects whatever a reader that guesses the dialect could
 * take for a delimiter, for padding or for a byte order mark. */
static bool needs_quotes(struct bytes text) {
    static const bool special[256] = {[','] = true, ['"'] = true,  ['\n'] = true, ['\r'] = true,
                                      [';'] = true, ['\t'] = true, ['|'] = true};
    if (text.size == 0 || text.data[0] == ' ' || text.data[text.size - 1] == ' ') return true;
    bool found = text.data[0] == 0xef;
    for (size_t i = 0; i < text.size; i++) found |= special[text.data[i]];
    return found;
}

static void append_field(struct bytes text, struct buffer *out) {
    if (!needs_quotes(text)) {
        buffer_append_bytes(out, text);
        return;
    }
    if (!buffer_reserve(out, 2 * text.size + 2)) return;
    uint8_t *to = out->data + out->size;
    *to++ = '"';
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"') *to++ = '"';
        *to++ = text.data[i];
    }
    *to++ = '"';
    out->size = (size_t)(to - out->data);
}

static void append_value(const struct column *column, size_t row, struct buffer *scratch,
                         struct buffer *out) {
    enum type type = column->field->type;
    if (type == TYPE_NULL || column_is_null(column, row)) return;
    if (type == TYPE_STRING) {
        append_field(column_bytes(column, row), out);
    } else if (type_width(type)) {
        value_format(column, row, out);
    } else {
        buffer_clear(scratch);
        value_format(column, row, scratch);
        out->failed |= scratch->failed;
        append_field(buffer_bytes(scratch), out);
    }
}

static void end_line(const struct output *output, size_t begin, struct buffer *scratch,
                     struct buffer *out) {
    if (output->is_terminal) output_escape_controls(out, begin, false, scratch);
    buffer_append_byte(out, '\n');
}

static void format_rows(const void *output, const struct batch *rows, struct buffer *scratch,
                        struct buffer *out) {
    for (size_t row = 0; row < rows->row_count; row++) {
        size_t begin = out->size;
        for (size_t i = 0; i < rows->schema->child_count; i++) {
            if (i) buffer_append_byte(out, ',');
            append_value(&rows->columns[i], row, scratch, out);
        }
        end_line(output, begin, scratch, out);
    }
}

lochan_status output_csv(struct output *output, lochan_error *err) {
    const struct field *schema = output->source->schema;
    struct buffer header = {0}, scratch = {0};
    for (size_t i = 0; i < schema->child_count; i++) {
        if (i) buffer_append_byte(&header, ',');
        append_field(bytes_of(schema->children[i].name), &header);
    }
    end_line(output, 0, &scratch, &header);
    lochan_status status = buffer_status(&header, err);
    if (status == LOCHAN_OK) status = storage_write(output->file, buffer_bytes(&header), err);
    buffer_release(&header);
    buffer_release(&scratch);
    return status == LOCHAN_OK ? output_in_order(output, format_rows, output, err) : status;
}
