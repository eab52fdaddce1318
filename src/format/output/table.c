/* Aligned columns for people. Rows are laid out a block at a time, so output starts at once and
 * memory stays flat; a column that must widen does so from that block on. */
#include "format/output/output.h"

#include <locale.h>
#include <wchar.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "column/value_text.h"

enum { BLOCK_ROWS = 1000, WIDEST_CELL = 100, GAP = 2 };

struct cell {
    size_t begin, size; /* in the block's text */
    size_t width;       /* in terminal columns */
};

struct grid {
    struct output *output;
    const struct field *schema;
    locale_t utf8; /* for wcwidth, whatever the program's locale; may be missing */
    size_t *widths;
    bool holds_header;
    size_t row_count;
    struct buffer text, cells, lines, scratch;
};

static size_t character_width(const struct grid *grid, uint32_t code_point) {
    if (code_point < 0x80 || !grid->utf8) return 1;
    locale_t before = uselocale(grid->utf8);
    int width = wcwidth((wchar_t)code_point);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

/* Makes a cell of the text from `begin` on, and cuts it with an ellipsis if it is too wide. */
static void end_cell(struct grid *grid, size_t column, size_t begin) {
    struct buffer *text = &grid->text;
    output_escape_controls(text, begin, false, &grid->scratch);
    struct cell cell = {.begin = begin}, shortened = cell;
    while (begin + cell.size < text->size && cell.width <= WIDEST_CELL && !text->failed) {
        if (cell.width < WIDEST_CELL) shortened = cell;
        size_t at = begin + cell.size;
        uint32_t code_point = 0;
        cell.size += utf8_decode((struct bytes){text->data + at, text->size - at}, &code_point);
        cell.width += character_width(grid, code_point);
    }
    if (cell.width > WIDEST_CELL) {
        text->size = begin + shortened.size;
        buffer_append_text(text, "…");
        cell = (struct cell){begin, text->size - begin, shortened.width + 1};
    }
    grid->widths[column] = MAX(grid->widths[column], cell.width);
    buffer_append(&grid->cells, &cell, sizeof cell);
}

static void add_row(struct grid *grid, const struct batch *rows, size_t row) {
    for (size_t i = 0; i < grid->schema->child_count; i++) {
        const struct column *column = &rows->columns[i];
        size_t begin = grid->text.size;
        if (column->field->type == TYPE_NULL || column_is_null(column, row))
            buffer_append_text(&grid->text, "NULL");
        else
            value_format(column, row, &grid->text);
        end_cell(grid, i, begin);
    }
    grid->row_count++;
}

static void append_line(struct grid *grid, const struct cell *cells) {
    size_t owed = 0; /* spaces are written only when something follows them */
    for (size_t i = 0; i < grid->schema->child_count; i++) {
        bool is_number = type_is_number(grid->schema->children[i].type);
        size_t padding = grid->widths[i] - cells[i].width;
        owed += is_number ? padding : 0;
        if (cells[i].size) {
            buffer_fill(&grid->lines, ' ', owed);
            buffer_append(&grid->lines, grid->text.data + cells[i].begin, cells[i].size);
            owed = 0;
        }
        owed += GAP + (is_number ? 0 : padding);
    }
    buffer_append_byte(&grid->lines, '\n');
}

static void append_rule(struct grid *grid) {
    for (size_t i = 0; i < grid->schema->child_count; i++) {
        buffer_fill(&grid->lines, ' ', i ? GAP : 0);
        buffer_fill(&grid->lines, '-', grid->widths[i]);
    }
    buffer_append_byte(&grid->lines, '\n');
}

static lochan_status write_block(struct grid *grid, lochan_error *err) {
    TRY(buffer_status(&grid->text, err));
    TRY(buffer_status(&grid->cells, err));
    const struct cell *cells = BUFFER_ITEMS(&grid->cells, struct cell);
    for (size_t i = 0; i < BUFFER_COUNT(&grid->cells, struct cell);
         i += grid->schema->child_count) {
        append_line(grid, cells + i);
        if (grid->holds_header) append_rule(grid);
        grid->holds_header = false;
    }
    TRY(buffer_status(&grid->lines, err));
    TRY(storage_write(grid->output->file, buffer_bytes(&grid->lines), err));
    TRY(output_count_rows(grid->output, grid->row_count, err));
    grid->row_count = 0;
    buffer_clear(&grid->text);
    buffer_clear(&grid->cells);
    buffer_clear(&grid->lines);
    return LOCHAN_OK;
}

static lochan_status write_blocks(struct grid *grid, struct row_cursor *cursor, struct batch *rows,
                                  lochan_error *err) {
    for (size_t i = 0; i < grid->schema->child_count; i++) {
        size_t begin = grid->text.size;
        buffer_append_text(&grid->text, grid->schema->children[i].name);
        end_cell(grid, i, begin);
    }
    grid->holds_header = true;
    do {
        TRY(row_cursor_next(cursor, rows, err));
        for (size_t row = 0; row < rows->row_count; row++) {
            add_row(grid, rows, row);
            if (grid->row_count == BLOCK_ROWS) TRY(write_block(grid, err));
        }
    } while (rows->row_count);
    return write_block(grid, err);
}

lochan_status output_table(struct output *output, lochan_error *err) {
    struct grid grid = {.output = output, .schema = output->source->schema};
    struct row_cursor cursor = {.source = output->source};
    struct batch rows = {0};
    grid.utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    grid.widths = mem_calloc(grid.schema->child_count, sizeof *grid.widths);
    lochan_status status = grid.widths ? batch_init(&rows, grid.schema, err) : error_no_memory(err);
    if (status == LOCHAN_OK) status = write_blocks(&grid, &cursor, &rows, err);

    row_part_close(cursor.part);
    batch_release(&rows);
    if (grid.utf8) freelocale(grid.utf8);
    mem_free(grid.widths);
    buffer_release(&grid.text);
    buffer_release(&grid.cells);
    buffer_release(&grid.lines);
    buffer_release(&grid.scratch);
    return status;
}
