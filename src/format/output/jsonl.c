/* JSON Lines: an object a row, with a member for every column. */
#include "format/output/output.h"

#include "column/value_text.h"

struct jsonl {
    struct column names; /* for each column, the text that goes before its value */
    bool is_terminal;
};

static void format_rows(const void *format, const struct batch *rows, struct buffer *scratch,
                        struct buffer *out) {
    const struct jsonl *jsonl = format;
    for (size_t row = 0; row < rows->row_count; row++) {
        size_t begin = out->size;
        buffer_append_byte(out, '{');
        for (size_t i = 0; i < rows->schema->child_count; i++) {
            buffer_append_bytes(out, column_bytes(&jsonl->names, i));
            value_format_json(&rows->columns[i], row, out);
        }
        if (jsonl->is_terminal) output_escape_controls(out, begin, true, scratch);
        buffer_append_text(out, "}\n");
    }
}

static lochan_status spell_names(const struct field *schema, struct column *out,
                                 lochan_error *err) {
    static const struct field text = {.name = "name", .type = TYPE_STRING};
    TRY(column_init(out, &text, err));
    for (size_t i = 0; i < schema->child_count; i++) {
        if (i) buffer_append_byte(&out->values, ',');
        format_json_string(bytes_of(schema->children[i].name), &out->values);
        buffer_append_byte(&out->values, ':');
        column_end_value(out);
    }
    return column_status(out, err);
}

lochan_status output_jsonl(struct output *output, lochan_error *err) {
    struct jsonl jsonl = {.is_terminal = output->is_terminal};
    lochan_status status = spell_names(output->source->schema, &jsonl.names, err);
    if (status == LOCHAN_OK) status = output_in_order(output, format_rows, &jsonl, err);
    column_release(&jsonl.names);
    return status;
}
