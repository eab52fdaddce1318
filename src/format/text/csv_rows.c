/* The records of a CSV block as evidence and as rows. */
#include "format/text/encoding.h"
#include "format/text/json_values.h"

static const struct csv_field *fields_of(const struct block_reader *reader) {
    return BUFFER_ITEMS(&reader->splitter.fields, struct csv_field);
}

static size_t field_count(const struct block_reader *reader) {
    return BUFFER_COUNT(&reader->splitter.fields, struct csv_field);
}

static lochan_status fail_in(struct block_reader *reader, size_t column, lochan_status status) {
    const struct shape *shape = &reader->file->shape;
    if (column < shape_member_count(shape)) reader->column = shape_member_at(shape, column)->name;
    return status;
}

static size_t cut(const struct text_file *file, struct bytes text) {
    return csv_whole_records(text, file->csv.delimiter);
}

static void start(struct block_reader *reader) {
    csv_split_start(&reader->splitter, &reader->text, reader->file->csv.delimiter);
}

static bool is_blank_row(const struct block_reader *reader) {
    for (size_t i = 0; i < field_count(reader); i++) {
        struct csv_field field = fields_of(reader)[i];
        if (field.quoted || without_padding(csv_text(field)).size) return false;
    }
    return true;
}

static lochan_status check_width(const struct block_reader *reader, lochan_error *err) {
    const struct text_file *file = reader->file;
    size_t columns = shape_member_count(&file->shape), count = field_count(reader);
    bool surplus = count > columns && csv_used_width(&reader->splitter) > columns;
    if (count == file->csv.field_count && !surplus) return LOCHAN_OK;
    if (count >= columns && !surplus)
        return error_set(err, LOCHAN_REFUSED, "the row has %zu fields and the other rows have %zu",
                         count, file->csv.field_count);
    return error_set(err, LOCHAN_REFUSED,
                     "the row has %zu field%s and the header has %zu; if the file is misread, give "
                     "--delimiter or --header-line",
                     count, count == 1 ? "" : "s", columns);
}

static void strip_padding(struct block_reader *reader) {
    struct csv_field *fields = BUFFER_ITEMS(&reader->splitter.fields, struct csv_field);
    for (size_t i = 0; i < field_count(reader); i++) {
        struct bytes text = without_padding(csv_text(fields[i]));
        if (!fields[i].quoted)
            fields[i] = (struct csv_field){text.data, (uint32_t)text.size, false};
    }
}

static lochan_status next(struct block_reader *reader, bool *found, lochan_error *err) {
    struct csv_splitter *splitter = &reader->splitter;
    for (*found = false; !*found && !csv_split_done(splitter);) {
        reader->place.line = splitter->lines;
        lochan_status status = csv_split_record(splitter, err);
        if (status != LOCHAN_OK) return fail_in(reader, field_count(reader), status);
        reader->lines = splitter->lines;
        if (!is_blank_row(reader)) {
            *found = true;
        } else if (field_count(reader) > 1) {
            reader->blanks.skipped++;
        } else if (reader->file->csv.blank_is_row) {
            reader->blanks.read_as_null += fields_of(reader)[0].size == 0;
            *found = true;
        }
    }
    if (reader->file->csv.padded) strip_padding(reader);
    return *found ? check_width(reader, err) : LOCHAN_OK;
}

static inline bool is_null(const struct csv_layout *layout, struct csv_field field) {
    return !field.quoted && (field.size == 0 || bytes_equal(csv_text(field), layout->null_text));
}

/* Files joined end to end would otherwise turn every column into text. */
static bool repeats_header(const struct block_reader *reader) {
    const struct shape *shape = &reader->file->shape;
    for (size_t i = 0; i < shape_member_count(shape); i++)
        if (!bytes_equal(without_padding(csv_text(fields_of(reader)[i])),
                         name_set_get(&shape->names, i)))
            return false;
    return shape_member_count(shape) > 1 && !reader->file->options->header_line;
}

static lochan_status note_json(struct block_reader *reader, struct shape *column, struct bytes text,
                               lochan_error *err) {
    if (without_padding(text).size == 0) return LOCHAN_OK;
    TRY(json_parse(reader, text, err));
    return json_note(reader, column, err);
}

static lochan_status note(struct block_reader *reader, struct shape *shape, lochan_error *err) {
    if (repeats_header(reader))
        return error_set(err, LOCHAN_REFUSED,
                         "the row repeats the header; remove it, or give --header-line to read it "
                         "as values");
    const struct csv_field *fields = fields_of(reader);
    for (size_t i = 0, count = shape_member_count(shape); i < count; i++) {
        struct shape *column = shape_member_at(shape, i);
        struct bytes text = csv_text(fields[i]);
        if (!reader->valid_utf8 && encoding_check(text, err) != LOCHAN_OK)
            return fail_in(reader, i, LOCHAN_REFUSED);
        if (is_null(&reader->file->csv, fields[i])) continue;
        if (!column->target) {
            if (!(column->evidence.seen & SEEN_TEXT))
                evidence_note_field(&column->evidence, text, &reader->place);
        } else if (type_is_nested(column->target->type)) {
            lochan_status status = note_json(reader, column, text, err);
            if (status != LOCHAN_OK) return fail_in(reader, i, status);
        } else {
            evidence_note_typed(&column->evidence, column->target->type, text, &reader->place);
        }
    }
    return LOCHAN_OK;
}

static lochan_status append_json(struct block_reader *reader, const struct shape *shape,
                                 struct bytes text, struct column *out, lochan_error *err) {
    if (without_padding(text).size == 0) {
        column_append_nulls(out, 1);
        return LOCHAN_OK;
    }
    TRY(json_parse(reader, text, err));
    return json_append(reader, shape, out, err);
}

static lochan_status suggest_null_text(struct bytes text, lochan_status status, lochan_error *err) {
    if (status != LOCHAN_REFUSED || !err || !is_null_word(text)) return status;
    lochan_error cause = *err;
    return error_set(err, status, "%s; if it means null, give --null-text '%.*s'", cause.message,
                     BYTES_QUOTED(text));
}

static lochan_status append(struct block_reader *reader, struct batch *out, lochan_error *err) {
    const struct text_file *file = reader->file;
    const struct csv_field *fields = fields_of(reader);
    for (size_t i = 0, count = shape_member_count(&file->shape); i < count; i++) {
        struct column *column = &out->columns[i];
        if (is_null(&file->csv, fields[i])) {
            column_append_nulls(column, 1);
            continue;
        }
        const struct shape *shape = shape_member_at(&file->shape, i);
        struct bytes text = csv_text(fields[i]);
        lochan_status status = type_is_nested(column->field->type)
                                   ? append_json(reader, shape, text, column, err)
                                   : notation_append(column, text, shape->notation, err);
        if (status != LOCHAN_OK) return fail_in(reader, i, suggest_null_text(text, status, err));
    }
    return LOCHAN_OK;
}

const struct text_syntax csv_syntax = {csv_read_head, cut, start, next, note, append};
