/* How a leaf reader moves within a page, and what it makes of the entries. */
#include "format/parquet/read/leaf_reader.h"

#include <inttypes.h>

#include "format/parquet/read/assemble.h"
#include "format/parquet/read/convert.h"
#include "format/parquet/read/levels.h"

void leaf_reader_init(struct leaf_reader *self, struct parquet_reader *reader, size_t leaf_index,
                      struct outlines *outlines) {
    *self = (struct leaf_reader){
        .reader = reader,
        .leaf_index = leaf_index,
        .leaf = &parquet_layout(reader)->leaves[leaf_index],
        .outlines = outlines,
    };
}

void leaf_reader_release(struct leaf_reader *self) {
    arena_release(&self->index_arena);
    parquet_walk_release(&self->walk);
    parquet_dictionary_release(&self->dictionary);
    parquet_decoded_release(&self->page);
    buffer_release(&self->starts);
    buffer_release(&self->picks);
    buffer_release(&self->flags);
}

/* The page's next entries: all of them, or those before `row` starts. */
static struct entries entries_before(const struct leaf_reader *self, uint64_t row) {
    const struct parquet_decoded *page = &self->page;
    struct entries entries = {
        .count = page->entry_count - self->entry,
        .repetition = page->repetition ? page->repetition + self->entry : NULL,
        .definition = page->definition ? page->definition + self->entry : NULL,
    };
    if (row < self->page_end_row) {
        size_t rows = (size_t)(row - self->row);
        entries.count = entries.repetition ? levels_find(entries.repetition, 0, rows) : rows;
    }
    entries.value_count = entries.definition ? levels_count(entries.definition, entries.count,
                                                            self->leaf->max_definition)
                                             : entries.count;
    return entries;
}

static void pass_entries(struct leaf_reader *self, struct entries entries, uint64_t row) {
    self->entry += entries.count;
    self->value += entries.value_count;
    self->row = MIN(row, self->page_end_row);
}

static const struct parquet_values *page_values(const struct leaf_reader *self) {
    return self->page.indices ? &self->dictionary.values : &self->page.values;
}

/* Leaves the reader in the row of one of the entries' values, for the message. */
static void stop_at_value(struct leaf_reader *self, struct entries entries, size_t value) {
    size_t entry = entries.definition
                       ? levels_find(entries.definition, self->leaf->max_definition, value)
                       : value;
    self->row += entries.repetition ? levels_count(entries.repetition, entry + 1, 0) - 1 : entry;
}

static lochan_status add_entries(struct leaf_reader *self, struct entries entries,
                                 struct column *top, lochan_error *err) {
    struct value_span span = {
        .values = page_values(self),
        .picks = self->page.indices ? self->page.indices + self->value : NULL,
        .begin = self->value,
        .count = entries.value_count,
    };
    size_t refused = SIZE_MAX;
    lochan_status status =
        convert_values(self->leaf, span, assemble_leaf_column(self->leaf, top), &refused, err);
    if (refused != SIZE_MAX) stop_at_value(self, entries, refused);
    outlines_add(self->outlines, entries);
    return status == LOCHAN_OK ? assemble_rows(self->leaf, entries, top, &self->flags, err)
                               : status;
}

/* Ends at the first entry of `row`, in a decoded page. */
static lochan_status seek(struct leaf_reader *self, uint64_t row, lochan_error *err) {
    if (!self->in.group || row >= row_group_end(self->in.group)) leaf_reader_enter_group(self, row);
    while (row >= self->page_end_row) TRY(leaf_reader_turn_page(self, row, err));
    pass_entries(self, entries_before(self, row), row);
    return LOCHAN_OK;
}

/* Reads up to `end`, which is in the row group or is its end. */
static lochan_status read_until(struct leaf_reader *self, uint64_t end, struct column *top,
                                lochan_error *err) {
    for (;;) {
        struct entries entries = entries_before(self, end);
        if (entries.count) TRY(add_entries(self, entries, top, err));
        pass_entries(self, entries, end);
        if (self->entry < self->page.entry_count) return LOCHAN_OK;
        if (self->row == end && !leaf_reader_row_may_continue(self)) return LOCHAN_OK;
        TRY(leaf_reader_turn_page(self, self->row, err));
    }
}

static lochan_status read_rows(struct leaf_reader *self, struct row_range rows, struct column *top,
                               lochan_error *err) {
    for (uint64_t row = rows.begin; row < rows.end; row = self->row) {
        TRY(seek(self, row, err));
        TRY(read_until(self, MIN(rows.end, row_group_end(self->in.group)), top, err));
    }
    return LOCHAN_OK;
}

/* Takes positions that lie in the page, of a leaf that does not repeat, in one gather. */
static lochan_status take_from_page(struct leaf_reader *self, const uint64_t *positions,
                                    size_t count, struct column *top, lochan_error *err) {
    const struct parquet_decoded *page = &self->page;
    buffer_clear(&self->picks);
    uint32_t *picks = buffer_extend(&self->picks, count * (sizeof *picks + 1));
    if (!picks) return error_no_memory(err);
    uint8_t *levels = (uint8_t *)(picks + count), defined = self->leaf->max_definition;
    size_t picked = 0;
    for (size_t i = 0; i < count; i++) {
        pass_entries(self, entries_before(self, positions[i]), positions[i]);
        levels[i] = page->definition ? page->definition[self->entry] : defined;
        if (levels[i] == defined)
            picks[picked++] = page->indices ? page->indices[self->value] : (uint32_t)self->value;
    }
    struct value_span span = {.values = page_values(self), .picks = picks, .count = picked};
    struct entries entries = {.count = count, .value_count = picked, .definition = levels};
    size_t refused;
    TRY(convert_values(self->leaf, span, assemble_leaf_column(self->leaf, top), &refused, err));
    outlines_add(self->outlines, entries);
    return assemble_rows(self->leaf, entries, top, &self->flags, err);
}

static lochan_status take_rows(struct leaf_reader *self, const uint64_t *positions, size_t count,
                               struct column *top, lochan_error *err) {
    bool gathers = self->leaf->max_repetition == 0 && !convert_may_refuse(self->leaf);
    for (size_t begin = 0, end = 1; begin < count; begin = end++) {
        if (gathers) {
            TRY(seek(self, positions[begin], err));
            while (end < count && positions[end] < self->page_end_row) end++;
            TRY(take_from_page(self, positions + begin, end - begin, top, err));
        } else {
            while (end < count && positions[end] == positions[end - 1] + 1) end++;
            TRY(read_rows(self, (struct row_range){positions[begin], positions[end - 1] + 1}, top,
                          err));
        }
    }
    return LOCHAN_OK;
}

static lochan_status wrap(const struct leaf_reader *self, lochan_status status, lochan_error *err) {
    if (status == LOCHAN_OK) return status;
    error_wrap(err, status, "row %" PRIu64, self->row + 1);
    return parquet_wrap_error(self->reader, self->leaf_index, status, err);
}

lochan_status leaf_reader_read(struct leaf_reader *self, struct row_range rows, struct column *top,
                               lochan_error *err) {
    return wrap(self, read_rows(self, rows, top, err), err);
}

lochan_status leaf_reader_take(struct leaf_reader *self, const uint64_t *positions, size_t count,
                               struct column *top, lochan_error *err) {
    return wrap(self, take_rows(self, positions, count, top, err), err);
}

/* How many of the page's next `count` entries fit in `bytes`, supposing that none is null. */
static uint64_t fit_entries(const struct leaf_reader *self, uint64_t count, size_t bytes) {
    const struct parquet_values *values = page_values(self);
    enum type type = self->leaf->field->type;
    size_t most = type_is_bytes(type) ? sizeof(int32_t) + MAX(values->width, values->longest)
                                      : MAX(type_width(type), 1);
    if (count * most <= bytes || values->width || !type_is_bytes(type))
        return MIN(count, bytes / most);
    /* One long value must not make every step short. */
    const uint32_t *indices = self->page.indices;
    size_t end = (size_t)MIN(self->value + count, self->page.values.count), size = 0;
    for (size_t i = self->value; i < end; i++) {
        size += sizeof(int32_t) + parquet_value_at(values, indices ? indices[i] : i).size;
        if (size > bytes) return i - self->value;
    }
    return count;
}

lochan_status leaf_reader_fit(struct leaf_reader *self, size_t bytes, struct row_range *rows,
                              lochan_error *err) {
    enum type type = self->leaf->field->type;
    uint64_t count = bytes / MAX(type_width(type), 1);
    if (type_is_bytes(type) || self->leaf->max_repetition) {
        TRY(wrap(self, seek(self, rows->begin, err), err));
        /* The rows of a repeated leaf are taken to be of the page's average length. */
        uint64_t rows_left = self->page_end_row - self->row;
        uint64_t entries_left = self->page.entry_count - self->entry;
        count = MIN(rows_left, rows->end - rows->begin);
        uint64_t entries = count * entries_left / rows_left;
        count = count * fit_entries(self, entries, bytes) / entries;
    }
    rows->end = MIN(rows->end, rows->begin + MAX(count, 1));
    return LOCHAN_OK;
}
