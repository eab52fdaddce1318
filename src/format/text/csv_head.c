/* Finding the delimiter and the header of a CSV file from a sample of its first records. A line
 * is passed over as a title only on evidence, and never silently. */
#include <inttypes.h>
#include <strings.h>

#include "base/limits.h"
#include "base/memory.h"
#include "format/text/encoding.h"
#include "format/text/text_file.h"

enum { SAMPLE_RECORDS = 100, TITLE_RECORDS = 20, FIRST_READ_BYTES = 1 << 16 };

/* A record that is not blank. */
struct sampled {
    size_t first_field, field_count;
    size_t width;  /* up to the last field that is not blank */
    size_t filled; /* fields that are not blank */
    size_t end;
    uint32_t line, lines_to_end;
    bool after_blank;
};

/* The start of a file as one delimiter splits it. */
struct sample {
    uint8_t delimiter;
    struct buffer text;
    struct buffer fields; /* struct csv_field */
    struct sampled records[SAMPLE_RECORDS];
    size_t count;
    lochan_error failure; /* what ended the sample early */
    size_t header;
    size_t support; /* how many records speak for the delimiter */
};

/* ---- Lines ---- */

/* Moves `*at` past one line end. Returns false if there is none. */
static bool pass_line(struct bytes text, size_t *at) {
    for (size_t i = *at; i < text.size; i++) {
        if (text.data[i] != '\n' && text.data[i] != '\r') continue;
        bool pair = text.data[i] == '\r' && i + 1 < text.size && text.data[i + 1] == '\n';
        *at = i + 1 + pair;
        return true;
    }
    return false;
}

/* Reads enough to hold the sample. `size` is where its last whole line ends. */
static lochan_status read_lines(struct feed *feed, uint64_t header_line, size_t *size,
                                lochan_error *err) {
    for (size_t wanted = FIRST_READ_BYTES;; wanted *= 2) {
        TRY(feed_fill(feed, wanted, err));
        struct bytes text = buffer_bytes(&feed->text);
        *size = text.size;
        if (feed->ended) return LOCHAN_OK;
        text.size--; /* it may be half of a CRLF */
        uint64_t lines = 0, filled = 0;
        size_t at = 0;
        for (size_t start = 0; pass_line(text, &at); start = at)
            filled +=
                ++lines >= header_line && text.data[start] != '\n' && text.data[start] != '\r';
        *size = at + (at && text.data[at - 1] == '\r' && text.data[at] == '\n');
        if (filled >= SAMPLE_RECORDS || (filled > 1 && wanted >= LIMIT_RECORD_BYTES / 16))
            return LOCHAN_OK;
        if (wanted >= LIMIT_RECORD_BYTES)
            return error_set(err, LOCHAN_REFUSED, "%s: no header and row in the first %zu MiB",
                             feed->file->name, LIMIT_RECORD_BYTES >> 20);
    }
}

/* Excel's first line "sep=;". */
static uint8_t pass_separator_line(struct text_file *file, struct bytes text) {
    const char *line = (const char *)text.data + file->head_size;
    size_t left = text.size - file->head_size;
    size_t quotes = left && line[0] == '"', length = strlen("sep=;") + 2 * quotes;
    if (left < length || strncasecmp(line + quotes, "sep=", 4) != 0) return 0;
    if (left > length && line[length] != '\n' && line[length] != '\r') return 0;
    uint8_t delimiter = (uint8_t)line[quotes + 4];
    if (delimiter == '"' || delimiter == '\n' || delimiter == '\r' || delimiter >= 0x80) return 0;
    if (!pass_line(text, &file->head_size)) file->head_size = text.size;
    file->head_lines++;
    return delimiter;
}

/* ---- Sampling ---- */

static struct bytes cell(const struct sample *sample, size_t record, size_t field) {
    const struct sampled *row = &sample->records[record];
    if (field >= row->field_count) return (struct bytes){0};
    return without_padding(
        csv_text(BUFFER_ITEMS(&sample->fields, struct csv_field)[row->first_field + field]));
}

static void keep_record(struct sample *sample, const struct csv_splitter *splitter, uint32_t line,
                        bool after_blank) {
    struct sampled *record = &sample->records[sample->count];
    *record = (struct sampled){
        .first_field = BUFFER_COUNT(&sample->fields, struct csv_field),
        .field_count = BUFFER_COUNT(&splitter->fields, struct csv_field),
        .width = csv_used_width(splitter),
        .end = splitter->at,
        .line = line,
        .lines_to_end = splitter->lines,
        .after_blank = after_blank,
    };
    buffer_append_bytes(&sample->fields, buffer_bytes(&splitter->fields));
    if (sample->fields.failed) return;
    for (size_t i = 0; i < record->width; i++)
        record->filled += cell(sample, sample->count, i).size > 0;
    sample->count++;
}

static lochan_status take_sample(struct sample *sample, struct bytes text, lochan_error *err) {
    buffer_append_bytes(&sample->text, text);
    TRY(buffer_status(&sample->text, err));
    struct csv_splitter splitter = {0};
    csv_split_start(&splitter, &sample->text, sample->delimiter);
    bool after_blank = false;
    while (sample->count < SAMPLE_RECORDS && !csv_split_done(&splitter)) {
        uint32_t line = splitter.lines;
        if (csv_split_record(&splitter, &sample->failure) != LOCHAN_OK) break;
        bool blank = csv_used_width(&splitter) == 0;
        if (!blank) keep_record(sample, &splitter, line, after_blank);
        after_blank = blank;
    }
    buffer_release(&splitter.fields);
    if (sample->failure.status == LOCHAN_NO_MEMORY) return error_no_memory(err);
    return buffer_status(&sample->fields, err);
}

/* ---- The header ---- */

static bool fits_under(const struct sampled *row, const struct sampled *header) {
    return row->field_count >= header->width && row->width <= header->width;
}

/* Whether most of a record's fields name columns of the table. */
static bool names_columns(const struct sample *sample, size_t record, const struct field *table) {
    size_t width = sample->records[record].width, named = 0;
    for (size_t i = 0; table && i < width; i++) {
        char name[256] = "";
        struct bytes text = cell(sample, record, i);
        if (text.size && text.size < sizeof name) memcpy(name, text.data, text.size);
        named += field_match(table, name) != FIELD_ABSENT;
    }
    return named * 2 > width;
}

static bool holds_values(const struct sample *sample, size_t record) {
    for (size_t i = 0; i < sample->records[record].width; i++)
        if (looks_typed(cell(sample, record, i))) return true;
    return false;
}

/* Whether in some column the record has a word, and those below it only numbers or dates. */
static bool stands_out(const struct sample *sample, size_t record) {
    for (size_t i = 0; i < sample->records[record].width; i++) {
        struct bytes name = cell(sample, record, i);
        size_t values = 0, typed = 0;
        if (name.size == 0 || looks_typed(name) || is_null_word(name)) continue;
        for (size_t below = record + 1; below < sample->count && typed == values; below++) {
            values += cell(sample, below, i).size > 0;
            typed += looks_typed(cell(sample, below, i));
        }
        if (values && typed == values) return true;
    }
    return false;
}

/* The first record with several fields, unless those up to a blank row are all narrower than a
 * likely header after it. */
static size_t find_header(const struct sample *sample, const struct field *table) {
    size_t limit = MIN(sample->count, TITLE_RECORDS), first = 0, widest = 0;
    for (size_t i = 0; i < limit; i++)
        if (names_columns(sample, i, table) && (i == 0 || sample->records[i].filled > 1)) return i;
    while (first < limit && sample->records[first].filled < 2) first++;
    for (size_t i = first; i < limit; i++) {
        const struct sampled *record = &sample->records[i];
        if (record->after_blank && record->filled > widest && record->filled == record->width &&
            !holds_values(sample, i) && stands_out(sample, i))
            return i;
        widest = MAX(widest, record->width);
    }
    return first < limit ? first : 0;
}

static void weigh(struct sample *sample, const struct text_file *file) {
    if (sample->count == 0) return;
    if (!file->options->header_line) sample->header = find_header(sample, file->shape.target);
    const struct sampled *header = &sample->records[sample->header];
    for (size_t i = sample->header; header->field_count > 1 && i < sample->count; i++)
        sample->support +=
            sample->records[i].field_count > 1 && fits_under(&sample->records[i], header);
    /* Further down, a delimiter that most records lack is part of a value in a single column. */
    bool rare = sample->support * 2 <= sample->count - sample->header ||
                (sample->support == 1 && sample->header > 1);
    if (sample->header && rare) sample->header = sample->support = 0;
    if (sample->support && names_columns(sample, sample->header, file->shape.target))
        sample->support += SAMPLE_RECORDS;
}

static lochan_status check_header(const struct text_file *file, const struct sample *sample,
                                  lochan_error *err) {
    const struct sampled *header = &sample->records[sample->header];
    uint64_t line = file->head_lines + header->line + 1;
    uint64_t first_line = file->head_lines + sample->records[0].line + 1;
    bool sure =
        file->options->header_line || names_columns(sample, sample->header, file->shape.target);
    bool values = !sure && holds_values(sample, sample->header);
    sure = sure || stands_out(sample, sample->header);
    bool set_apart = header->after_blank || sample->records[0].field_count > 2;
    if (sample->header && !sure && (values || !set_apart))
        return error_set(
            err, LOCHAN_REFUSED,
            "the header could be line %" PRIu64 " or line %" PRIu64
            "; give --header-line, and for a single column a --delimiter that it lacks",
            first_line, line);
    if (values && !sure)
        return error_set(err, LOCHAN_REFUSED,
                         "line %" PRIu64 " looks like values, not column names; add a header, or "
                         "give --header-line %" PRIu64 " if it is one",
                         line, line);
    if (sample->header)
        context_warn(file->context,
                     "%s: line %" PRIu64 " is taken as the header, and what is above it as a "
                     "title; --header-line overrules this",
                     file->file.name, line);
    return LOCHAN_OK;
}

static lochan_status add_column(struct shape *shape, struct bytes name, lochan_error *err) {
    if (name.size == 0)
        return error_set(err, LOCHAN_REFUSED,
                         "column %zu has no name; name it, or give --header-line if another line "
                         "is the header",
                         shape_member_count(shape) + 1);
    TRY(encoding_check(name, err));
    if (memchr(name.data, 0, name.size))
        return error_set(err, LOCHAN_REFUSED,
                         "this is not text, or its encoding must be named with --encoding");
    if (name_set_find(&shape->names, name) != NAME_ABSENT)
        return error_set(err, LOCHAN_REFUSED, "two columns are named '%.*s'", BYTES_QUOTED(name));
    return shape_add_member(shape, name, 0, err);
}

/* Rows may end in empty fields only if all do: in one row they betray values out of place. */
static size_t usual_field_count(const struct sample *sample) {
    const struct sampled *header = &sample->records[sample->header];
    size_t usual = header->field_count, most = 0;
    for (size_t i = sample->header + 1; i < sample->count; i++) {
        size_t count = sample->records[i].field_count, alike = count == header->field_count;
        if (!fits_under(&sample->records[i], header)) continue;
        for (size_t j = i; j < sample->count; j++)
            alike += 2 * (size_t)(sample->records[j].field_count == count);
        if (alike > most) usual = count;
        most = MAX(most, alike);
    }
    return usual;
}

/* Whether in the header and the first row a space follows every delimiter, unless a quote does. */
static bool is_padded(const struct sample *sample) {
    const struct csv_field *fields = BUFFER_ITEMS(&sample->fields, struct csv_field);
    bool header_has_space = false;
    for (size_t i = sample->header; i < MIN(sample->header + 2, sample->count); i++) {
        const struct sampled *record = &sample->records[i];
        for (size_t j = 1; j < record->width; j++) {
            struct csv_field field = fields[record->first_field + j];
            if (field.quoted || field.size == 0) continue;
            if (field.data[0] != ' ') return false;
            header_has_space |= i == sample->header;
        }
    }
    return header_has_space;
}

static lochan_status adopt(struct text_file *file, const struct sample *sample, lochan_error *err) {
    const struct sampled *header = &sample->records[sample->header];
    TRY(check_header(file, sample, err));
    for (size_t i = 0; i < header->width; i++)
        TRY(error_wrap(err, add_column(&file->shape, cell(sample, sample->header, i), err),
                       "the header (line %" PRIu64 ")", file->head_lines + header->line + 1));
    file->head_size += header->end;
    file->head_lines += header->lines_to_end;
    const char *null_text = file->options->null_text ? file->options->null_text : "";
    const struct field *table = file->shape.target;
    size_t field_count = usual_field_count(sample);
    file->csv = (struct csv_layout){
        .delimiter = sample->delimiter,
        .field_count = field_count,
        .padded = is_padded(sample),
        /* One column of a wider table is a list of keys, and no key is null. */
        .blank_is_row = field_count == 1 && !*null_text && (!table || table->child_count == 1),
        .null_text = bytes_of(null_text),
    };
    return LOCHAN_OK;
}

/* ---- The delimiter ---- */

static struct bytes delimiter_name(const struct sample *sample) {
    return sample->delimiter == '\t' ? bytes_of("tab") : (struct bytes){&sample->delimiter, 1};
}

static lochan_status choose(struct text_file *file, struct sample *samples, size_t count,
                            struct bytes text, lochan_error *err) {
    const struct sample *best = samples, *rival = NULL;
    for (size_t i = 0; i < count; i++) {
        struct sample *sample = &samples[i];
        if (i && !memchr(text.data, sample->delimiter, text.size)) continue;
        TRY(take_sample(sample, text, err));
        weigh(sample, file);
        if (sample->support > best->support) {
            best = sample;
            rival = NULL;
        } else if (sample != best && sample->support && sample->support == best->support) {
            rival = sample;
        }
    }
    if (rival)
        return error_set(err, LOCHAN_REFUSED,
                         "the delimiter could be '%.*s' or '%.*s'; give --delimiter",
                         BYTES_QUOTED(delimiter_name(best)), BYTES_QUOTED(delimiter_name(rival)));
    uint64_t header_line = file->options->header_line;
    if (best->count == 0 && best->failure.status != LOCHAN_OK)
        return error_set(err, LOCHAN_REFUSED, "the header: %s", best->failure.message);
    if (header_line &&
        (best->count == 0 || file->head_lines + best->records[0].line >= header_line))
        return error_set(err, LOCHAN_REFUSED, "--header-line %" PRIu64 " names no line with text",
                         header_line);
    file->csv.delimiter = best->delimiter;
    return best->count ? adopt(file, best, err) : LOCHAN_OK;
}

lochan_status csv_read_head(struct text_file *file, struct feed *feed, lochan_error *err) {
    static const uint8_t delimiters[] = {',', ';', '\t', '|'};
    size_t size;
    TRY(read_lines(feed, file->options->header_line, &size, err));
    if (size == file->head_size) return LOCHAN_OK;
    struct bytes text = {feed->text.data, size};
    uint8_t known = pass_separator_line(file, text);
    if (file->options->delimiter) known = (uint8_t)file->options->delimiter;
    for (; file->head_lines + 1 < file->options->header_line && file->head_size < size;
         file->head_lines++)
        if (!pass_line(text, &file->head_size)) file->head_size = size;
    text = (struct bytes){text.data + file->head_size, size - file->head_size};

    size_t count = known ? 1 : COUNT_OF(delimiters);
    struct sample *samples = mem_calloc(count, sizeof *samples);
    if (!samples) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) samples[i].delimiter = known ? known : delimiters[i];
    lochan_status status = choose(file, samples, count, text, err);
    for (size_t i = 0; i < count; i++) {
        buffer_release(&samples[i].text);
        buffer_release(&samples[i].fields);
    }
    mem_free(samples);
    return error_wrap(err, status, "%s", file->file.name);
}
