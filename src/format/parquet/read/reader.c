/* Opening a file: its footer, checked against its schema and its size. */
#include "format/parquet/reader.h"
#include "base/limits.h"

#include <inttypes.h>

#include "base/memory.h"

/* A file starts with a magic word, and ends with the footer, its size and the word again. */
enum { MAGIC_BYTES = 4, TAIL_BYTES = 4 + MAGIC_BYTES };

struct parquet_reader {
    struct storage_reader *file;
    uint8_t *raw_footer;
    struct arena arena;
    struct parquet_footer footer;
    struct parquet_layout layout;
};

static lochan_status find_footer(struct storage_reader *file, struct parquet_extent *footer,
                                 lochan_error *err) {
    uint64_t size = storage_reader_size(file);
    uint8_t tail[TAIL_BYTES] = {0};
    if (size >= MAGIC_BYTES + TAIL_BYTES)
        TRY(storage_read_at(file, size - TAIL_BYTES, tail, TAIL_BYTES, err));
    struct bytes magic = {tail + 4, MAGIC_BYTES};
    if (bytes_is(magic, "PARE"))
        return error_set(err, LOCHAN_UNSUPPORTED, "encrypted Parquet files cannot be read");
    if (!bytes_is(magic, "PAR1"))
        return error_set(err, LOCHAN_CORRUPT,
                         "it does not end in PAR1, so it is cut short or is not Parquet");
    footer->size = load_le32(tail);
    if (footer->size > size - MAGIC_BYTES - TAIL_BYTES)
        return error_set(err, LOCHAN_CORRUPT, "a footer of %" PRIu64 " bytes does not fit the file",
                         footer->size);
    footer->offset = size - TAIL_BYTES - footer->size;
    return LOCHAN_OK;
}

static lochan_status check_chunk(const struct parquet_leaf *leaf, uint64_t row_count,
                                 uint64_t pages_end, struct parquet_chunk *chunk,
                                 lochan_error *err) {
    uint64_t value_count = (uint64_t)chunk->value_count;
    if ((int32_t)chunk->physical != leaf->element->physical)
        return error_set(err, LOCHAN_CORRUPT, "its type is not the schema's");
    if (leaf->max_repetition ? value_count < row_count : value_count != row_count)
        return error_set(err, LOCHAN_CORRUPT, "it counts %" PRIu64 " values in %" PRIu64 " rows",
                         value_count, row_count);
    if (row_count && (chunk->pages.offset < MAGIC_BYTES || chunk->pages.offset >= pages_end))
        return error_set(err, LOCHAN_CORRUPT, "its pages lie outside the file");
    chunk->pages.size = MIN(chunk->pages.size, pages_end - MIN(chunk->pages.offset, pages_end));
    return LOCHAN_OK;
}

static lochan_status check_chunks(struct parquet_reader *reader, uint64_t pages_end,
                                  lochan_error *err) {
    for (size_t i = 0; i < reader->footer.row_group_count; i++) {
        struct parquet_row_group *group = &reader->footer.row_groups[i];
        for (size_t j = 0; j < reader->layout.leaf_count; j++) {
            const struct parquet_leaf *leaf = &reader->layout.leaves[j];
            lochan_status status =
                check_chunk(leaf, group->row_count, pages_end, &group->chunks[j], err);
            if (status != LOCHAN_OK)
                return error_wrap(err, status, "row group %zu, column %.*s", i + 1,
                                  BYTES_QUOTED(leaf->path[0]));
        }
    }
    return LOCHAN_OK;
}

static lochan_status read_footer(struct parquet_reader *reader, lochan_error *err) {
    struct parquet_extent extent;
    TRY(find_footer(reader->file, &extent, err));
    size_t size = (size_t)extent.size;
    reader->raw_footer = mem_alloc(size);
    if (!reader->raw_footer) return error_no_memory(err);
    TRY(storage_read_at(reader->file, extent.offset, reader->raw_footer, size, err));
    TRY(parquet_decode_footer((struct bytes){reader->raw_footer, size}, &reader->arena,
                              &reader->footer, err));
    TRY(parquet_layout_build(reader->footer.elements, reader->footer.element_count, &reader->arena,
                             &reader->layout, err));
    TRY(check_chunks(reader, extent.offset, err));
    uint64_t file_bytes = storage_reader_size(reader->file);
    if (reader->footer.row_count > limit_parquet_rows(file_bytes))
        return error_set(err, LOCHAN_UNSUPPORTED,
                         "%" PRIu64 " rows are too many for a file of %" PRIu64 " bytes",
                         reader->footer.row_count, file_bytes);
    return LOCHAN_OK;
}

lochan_status parquet_open(struct storage_reader *file, struct parquet_reader **out,
                           lochan_error *err) {
    struct parquet_reader *reader = mem_calloc(1, sizeof *reader);
    *out = NULL;
    if (!reader) {
        storage_reader_close(file);
        return error_no_memory(err);
    }
    reader->file = file;
    lochan_status status =
        error_wrap(err, read_footer(reader, err), "%s", storage_reader_name(file));
    if (status == LOCHAN_OK)
        *out = reader;
    else
        parquet_close(reader);
    return status;
}

void parquet_close(struct parquet_reader *reader) {
    if (!reader) return;
    storage_reader_close(reader->file);
    arena_release(&reader->arena);
    mem_free(reader->raw_footer);
    mem_free(reader);
}

const struct field *parquet_schema(const struct parquet_reader *reader) {
    return &reader->layout.schema;
}

uint64_t parquet_bytes_read(const struct parquet_reader *reader) {
    return storage_reader_bytes_read(reader->file);
}

const struct parquet_footer *parquet_footer(const struct parquet_reader *reader) {
    return &reader->footer;
}

const struct parquet_layout *parquet_layout(const struct parquet_reader *reader) {
    return &reader->layout;
}

struct storage_reader *parquet_file(const struct parquet_reader *reader) {
    return reader->file;
}

struct bytes parquet_find_key_value(const struct parquet_reader *reader, const char *key) {
    const struct parquet_footer *footer = &reader->footer;
    for (size_t i = 0; i < footer->key_value_count; i++)
        if (bytes_is(footer->key_values[i].key, key)) return footer->key_values[i].value;
    return (struct bytes){0};
}

lochan_status parquet_check_column(const struct parquet_reader *reader, size_t column,
                                   lochan_error *err) {
    if (column < reader->layout.schema.child_count) return LOCHAN_OK;
    return error_set(err, LOCHAN_USAGE, "%s has no column %zu", storage_reader_name(reader->file),
                     column + 1);
}

bool parquet_has_lists(const struct parquet_reader *reader, bool *two_level) {
    *two_level = reader->layout.has_two_level_lists;
    return reader->layout.has_lists;
}

lochan_status parquet_wrap_error(const struct parquet_reader *reader, size_t leaf,
                                 lochan_status status, lochan_error *err) {
    if (status == LOCHAN_OK) return status;
    const struct parquet_leaf *at = &reader->layout.leaves[leaf];
    bool nested = at->step_count > 1;
    return error_wrap(err, status, "%s, column %s%s%s%s", storage_reader_name(reader->file),
                      at->steps[0].field->name, nested ? " (" : "", nested ? at->field->name : "",
                      nested ? ")" : "");
}
