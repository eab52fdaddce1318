#include "format/output/output.h"

#include <unistd.h>

#include "base/utf8.h"
#include "column/ordered.h"

static const struct {
    const char *name;
    lochan_status (*write)(struct output *output, lochan_error *err);
} formats[] = {
    {"table", output_table},
    {"csv", output_csv},
    {"jsonl", output_jsonl},
    {"parquet", output_parquet},
};

lochan_status output_write(struct context *context, struct row_source *source, const char *format,
                           int descriptor, uint64_t *row_count, lochan_error *err) {
    size_t chosen = 0;
    while (chosen < COUNT_OF(formats) && strcmp(formats[chosen].name, format) != 0) chosen++;
    if (chosen == COUNT_OF(formats))
        return error_set(err, LOCHAN_USAGE,
                         "the format must be table, csv, jsonl or parquet, not '%s'", format);

    struct output output = {
        .context = context, .source = source, .is_terminal = isatty(descriptor)};
    TRY(storage_writer_from_descriptor(descriptor, "the rows", &output.file, err));
    lochan_status status = formats[chosen].write(&output, err);
    if (status == LOCHAN_OK) status = storage_finish(output.file, err);
    storage_writer_close(output.file);
    *row_count = output.row_count;
    return status;
}

lochan_status output_count_rows(struct output *output, size_t count, lochan_error *err) {
    output->row_count += count;
    return context_progress(output->context, "writing rows", output->row_count,
                            output->source->expected_rows, err);
}

enum { TEXT_AHEAD_BYTES = 64 << 20 };

struct text_sink {
    struct ordered_sink sink;
    struct output *output;
    output_formatter formatter;
    const void *format;
};

static lochan_status hold_text(struct ordered_sink *base, struct batch *rows,
                               struct held_rows *held, lochan_error *err) {
    const struct text_sink *sink = (struct text_sink *)base;
    sink->formatter(sink->format, rows, &held->scratch, &held->data);
    held->size_bytes = held->data.size;
    return buffer_status(&held->data, err);
}

static lochan_status write_text(struct ordered_sink *base, struct held_rows *held,
                                lochan_error *err) {
    struct output *output = ((struct text_sink *)base)->output;
    TRY(storage_write(output->file, buffer_bytes(&held->data), err));
    return output_count_rows(output, held->row_count, err);
}

lochan_status output_in_order(struct output *output, output_formatter formatter, const void *format,
                              lochan_error *err) {
    struct pool *pool = output->context->pool;
    size_t ahead_bytes =
        MIN(TEXT_AHEAD_BYTES, TEXT_AHEAD_BYTES / 4 * (pool_thread_count(pool) - 1));
    struct text_sink sink = {
        .sink = {.ahead_bytes = ahead_bytes, .hold = hold_text, .deliver = write_text},
        .output = output,
        .formatter = formatter,
        .format = format};
    return ordered_read(pool, output->source, &sink.sink, err);
}

static void append_escape(struct buffer *out, unsigned code, bool as_json) {
    if (code == '\n' || code == '\r' || code == '\t')
        buffer_append_text(out, code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t");
    else if (as_json)
        buffer_printf(out, "\\u%04x", code);
    else
        buffer_printf(out, "\\x%02x", code);
}

void output_escape_controls(struct buffer *text, size_t begin, bool as_json,
                            struct buffer *scratch) {
    while (begin < text->size && text->data[begin] >= 0x20 && text->data[begin] < 0x7f) begin++;
    if (begin >= text->size) return;
    buffer_clear(scratch);
    buffer_append(scratch, text->data + begin, text->size - begin);
    text->failed |= scratch->failed;
    text->size = begin;
    for (size_t at = 0, size; at < scratch->size; at += MAX(size, 1)) {
        uint32_t code = 0;
        size = utf8_decode((struct bytes){scratch->data + at, scratch->size - at}, &code);
        if (size == 0 || code < 0x20 || (code >= 0x7f && code < 0xa0))
            append_escape(text, size ? code : scratch->data[at], as_json);
        else
            buffer_append(text, scratch->data + at, size);
    }
}
