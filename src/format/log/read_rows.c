/* The rows of Avro and Parquet data blocks. */
#include <inttypes.h>

#include "column/schema.h"
#include "format/log/content.h"
#include "format/parquet/reader.h"

/* Records that are decoded together, a column at a time. They fit the fastest cache. */
enum { GROUP_ROWS = 64, LENGTH_BYTES = 4 };

/* Top-level columns, ascending. */
struct choice {
    size_t *columns;
    size_t count;
};

struct avro_rows {
    struct log_content content;
    const struct avro_plan *plan;
    struct choice chosen;
    struct field schema;
};

static lochan_status choose_columns(const struct field *schema, const struct field *wanted,
                                    struct arena *arena, struct choice *out, lochan_error *err) {
    *out = (struct choice){arena_alloc(arena, schema->child_count, sizeof(size_t)), 0};
    if (!out->columns) return error_no_memory(err);
    if (wanted) TRY(schema_match(schema, wanted, out->columns, err));
    for (size_t i = 0; i < schema->child_count; i++)
        if (out->columns[i] != FIELD_ABSENT) out->columns[out->count++] = i;
    return LOCHAN_OK;
}

/* Takes one record, and as many more as are loaded whole. */
static lochan_status take_records(struct log_content *content, struct cursor *records, size_t most,
                                  size_t *count, lochan_error *err) {
    struct cursor *unread = &content->unread;
    TRY(log_content_load(content, LENGTH_BYTES, err));
    TRY(log_content_load(content, LENGTH_BYTES + (uint64_t)load_be32(unread->at), err));
    for (*count = 0; *count < most; ++*count) {
        struct cursor rest = *unread;
        struct bytes record = cursor_take(&rest, cursor_be32(&rest));
        if (rest.failed) break;
        records[*count] = cursor_over(record);
        *unread = rest;
    }
    return LOCHAN_OK;
}

static lochan_status decode_group(struct log_content *content, struct batch *out,
                                  lochan_error *err) {
    const struct avro_rows *rows = (const struct avro_rows *)content;
    uint64_t left = content->source.expected_rows - content->rows_read;
    struct cursor records[GROUP_ROWS];
    size_t count, column = 0;
    TRY(take_records(content, records, MIN(left, GROUP_ROWS), &count, err));
    for (size_t i = 0; i < rows->chosen.count; i++) {
        for (; column < rows->chosen.columns[i]; column++)
            avro_skip_values(&rows->plan->children[column], records, count);
        avro_read_values(&rows->plan->children[column++], records, count, &out->columns[i]);
    }
    bool read_to_end = column == rows->plan->field->child_count;
    for (size_t i = 0; i < count; i++)
        if (records[i].failed || (read_to_end && records[i].left))
            return error_set(err, LOCHAN_CORRUPT, "row %" PRIu64 " does not match the schema",
                             content->rows_read + i + 1);
    out->row_count += count;
    content->finished = count == left;
    return LOCHAN_OK;
}

static lochan_status open_avro(struct log_reader *reader, const struct log_block *block,
                               struct log_schemas *schemas, const struct field *wanted,
                               struct log_content **out, lochan_error *err) {
    uint32_t count;
    TRY(log_content_open(reader, block, sizeof(struct avro_rows), 1, &count, out, err));
    struct log_content *content = *out;
    struct avro_rows *rows = (struct avro_rows *)content;
    if (count > block->content_bytes / LENGTH_BYTES)
        return error_set(err, LOCHAN_CORRUPT, "%" PRIu32 " rows cannot fit the block", count);
    TRY(log_schemas_plan(schemas, block->schema, &rows->plan, err));
    const struct field *whole = rows->plan->field;
    TRY(choose_columns(whole, wanted, &content->arena, &rows->chosen, err));
    struct field *fields = arena_alloc(&content->arena, rows->chosen.count, sizeof *fields);
    if (!fields) return error_no_memory(err);
    for (size_t i = 0; i < rows->chosen.count; i++)
        fields[i] = whole->children[rows->chosen.columns[i]];
    rows->schema = *whole;
    rows->schema.children = fields;
    rows->schema.child_count = rows->chosen.count;
    content->source.schema = &rows->schema;
    content->source.expected_rows = count;
    content->decode = decode_group;
    content->finished = count == 0;
    return LOCHAN_OK;
}

static lochan_status open_parquet(struct log_reader *reader, const struct log_block *block,
                                  const struct field *wanted, struct row_source **out,
                                  lochan_error *err) {
    struct storage_reader *file;
    struct parquet_reader *parquet;
    TRY(storage_reader_from_range(log_file(reader), block->content_offset, block->content_bytes,
                                  &file, err));
    TRY(parquet_open(file, &parquet, err));
    struct arena arena = {0};
    struct choice chosen;
    lochan_status status = choose_columns(parquet_schema(parquet), wanted, &arena, &chosen, err);
    if (status == LOCHAN_OK) {
        struct parquet_selection selection = {.columns = chosen.columns,
                                              .column_count = chosen.count};
        status = parquet_source(parquet, &selection, out, err);
    } else {
        parquet_close(parquet);
    }
    arena_release(&arena);
    return status;
}

lochan_status log_block_rows(struct log_reader *reader, const struct log_block *block,
                             struct log_schemas *schemas, const struct field *wanted,
                             struct row_source **out, lochan_error *err) {
    *out = NULL;
    if (block->type == LOG_BLOCK_PARQUET) return open_parquet(reader, block, wanted, out, err);
    struct log_content *content = NULL;
    lochan_status status = block->type == LOG_BLOCK_AVRO
                               ? open_avro(reader, block, schemas, wanted, &content, err)
                               : log_content_refuse(block, "rows", err);
    return log_content_deliver(reader, block, content, status, out, err);
}
