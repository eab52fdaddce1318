#include "format/log/writer.h"

#include "base/hash.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "format/avro/datum.h"
#include "format/log/layout.h"

enum {
    DEFAULT_BLOCK_BYTES = 16 << 20,
    /* Hudi holds a block in one Java array. */
    LARGEST_BLOCK_BYTES = INT32_MAX - (1 << 20),
    /* Before the records, room for the version, a count or size, and an Avro array's count. */
    PRELUDE_BYTES = 4 + 4 + 5,
};

struct log_writer {
    struct storage_writer *file;
    struct arena arena;
    const struct avro_plan *plan;
    const char *partition_path;
    size_t block_bytes;
    struct log_block block; /* the one being filled */
    uint32_t record_count;
    struct buffer content, frame;
};

/* Hudi decodes headers in the JVM's default character set. JSON has other characters only inside
 * strings, where they can be escaped. */
static lochan_status to_ascii(struct bytes json, struct buffer *out, lochan_error *err) {
    for (size_t at = 0, size; at < json.size; at += size) {
        uint32_t code;
        size = utf8_decode((struct bytes){json.data + at, json.size - at}, &code);
        if (size == 0) return error_set(err, LOCHAN_CORRUPT, "the schema is not UTF-8");
        if (code < 0x80)
            buffer_append_byte(out, (uint8_t)code);
        else if (code < 0x10000)
            buffer_printf(out, "\\u%04x", code);
        else
            buffer_printf(out, "\\u%04x\\u%04x", 0xd7c0 + (code >> 10), 0xdc00 + (code & 0x3ff));
    }
    return buffer_status(out, err);
}

static lochan_status configure(struct log_writer *writer, const struct log_write_options *options,
                               struct log_schemas *schemas, lochan_error *err) {
    if (schemas) TRY(log_schemas_plan(schemas, options->schema, &writer->plan, err));
    TRY(to_ascii(bytes_of(options->schema), &writer->frame, err));
    writer->block.schema = arena_text(&writer->arena, buffer_bytes(&writer->frame));
    writer->block.instant = arena_strdup(&writer->arena, options->instant);
    writer->partition_path =
        arena_strdup(&writer->arena, options->partition_path ? options->partition_path : "");
    writer->block_bytes = options->block_bytes ? options->block_bytes : DEFAULT_BLOCK_BYTES;
    writer->block_bytes = MIN(writer->block_bytes, LARGEST_BLOCK_BYTES / 2);
    buffer_fill(&writer->content, 0, PRELUDE_BYTES);
    if (!writer->block.schema || !writer->block.instant || !writer->partition_path)
        return error_no_memory(err);
    return buffer_status(&writer->content, err);
}

lochan_status log_writer_open(struct storage_writer *file, const struct log_write_options *options,
                              struct log_schemas *schemas, struct log_writer **out,
                              lochan_error *err) {
    *out = NULL;
    struct log_writer *writer = mem_calloc(1, sizeof *writer);
    if (!writer) return error_no_memory(err);
    writer->file = file;
    lochan_status status = configure(writer, options, schemas, err);
    if (status == LOCHAN_OK)
        *out = writer;
    else
        log_writer_close(writer);
    return status;
}

void log_writer_close(struct log_writer *writer) {
    if (!writer) return;
    buffer_release(&writer->content);
    buffer_release(&writer->frame);
    arena_release(&writer->arena);
    mem_free(writer);
}

/* ---- Blocks ---- */

static void append_header(struct buffer *out, enum log_header key, const char *text) {
    buffer_append_big_endian(out, 4, key);
    buffer_append_big_endian(out, 4, strlen(text));
    buffer_append_text(out, text);
}

/* Puts what precedes the records right before them. */
static lochan_status complete_content(struct log_writer *writer, struct bytes *out,
                                      lochan_error *err) {
    struct buffer *content = &writer->content, *count = &writer->frame;
    bool is_list = writer->block.type == LOG_BLOCK_DELETE;
    buffer_clear(count);
    if (is_list) buffer_append_zigzag(count, writer->record_count);
    if (is_list && writer->record_count) buffer_append_byte(content, 0);
    if (count->failed || content->failed) return error_no_memory(err);
    size_t unused = PRELUDE_BYTES - 8 - count->size;
    uint8_t *start = content->data + unused;
    *out = (struct bytes){start, content->size - unused};
    store_be32(start, LOG_CONTENT_VERSION);
    store_be32(start + 4, is_list ? (uint32_t)(out->size - 8) : writer->record_count);
    if (is_list) memcpy(start + 8, count->data, count->size);
    return LOCHAN_OK;
}

static lochan_status write_block(struct log_writer *writer, struct log_block *block,
                                 struct bytes content, lochan_error *err) {
    struct buffer *frame = &writer->frame;
    block->checksum = XXH3_64bits(content.data, content.size);
    buffer_clear(frame);
    buffer_append_text(frame, LOG_MAGIC);
    buffer_append_big_endian(frame, 8, 0);
    buffer_append_big_endian(frame, 4, LOG_FORMAT_VERSION);
    buffer_append_big_endian(frame, 4, block->type);
    buffer_append_big_endian(frame, 4, 3);
    append_header(frame, LOG_HEADER_INSTANT, block->instant);
    append_header(frame, LOG_HEADER_SCHEMA, block->schema);
    append_header(frame, LOG_HEADER_IDENTIFIER, log_checksums_format(block).text);
    buffer_append_big_endian(frame, 8, content.size);
    size_t head_bytes = frame->size;
    uint64_t size = head_bytes + content.size + LOG_TAIL_BYTES;
    if (size > LARGEST_BLOCK_BYTES)
        return error_set(err, LOCHAN_REFUSED, "a row is too large for a log block");
    buffer_append_big_endian(frame, 4, 0);
    buffer_append_big_endian(frame, 8, size - 8);
    TRY(buffer_status(frame, err));
    store_le64(frame->data + LOG_MAGIC_BYTES, __builtin_bswap64(size - LOG_LEAD_BYTES));
    TRY(storage_write(writer->file, (struct bytes){frame->data, head_bytes}, err));
    TRY(storage_write(writer->file, content, err));
    return storage_write(writer->file, (struct bytes){frame->data + head_bytes, LOG_TAIL_BYTES},
                         err);
}

static lochan_status end_block(struct log_writer *writer, lochan_error *err) {
    struct bytes content;
    TRY(complete_content(writer, &content, err));
    TRY(write_block(writer, &writer->block, content, err));
    writer->record_count = 0;
    writer->content.size = PRELUDE_BYTES;
    return LOCHAN_OK;
}

lochan_status log_writer_finish(struct log_writer *writer, lochan_error *err) {
    return writer->record_count ? end_block(writer, err) : LOCHAN_OK;
}

lochan_status log_writer_hfile(struct log_writer *writer, struct bytes hfile, lochan_error *err) {
    struct log_block block = writer->block;
    block.type = LOG_BLOCK_HFILE;
    return write_block(writer, &block, hfile, err);
}

lochan_status log_writer_empty_block(struct log_writer *writer, lochan_error *err) {
    TRY(log_writer_finish(writer, err));
    writer->block.type = LOG_BLOCK_DELETE;
    return end_block(writer, err);
}

static lochan_status start_record(struct log_writer *writer, enum log_block_type type,
                                  lochan_error *err) {
    if (type != writer->block.type || writer->content.size >= writer->block_bytes)
        TRY(log_writer_finish(writer, err));
    writer->block.type = type;
    writer->record_count++;
    return LOCHAN_OK;
}

/* ---- Rows ---- */

/* Whether the values of `given` are laid out as those of `planned`. Names and what may be null make
 * no difference to that. */
static bool has_layout(const struct field *given, const struct field *planned) {
    if (given->type != planned->type || given->child_count != planned->child_count) return false;
    for (size_t i = 0; i < given->child_count; i++)
        if (!has_layout(&given->children[i], &planned->children[i])) return false;
    return type_is_nested(given->type) || type_is_bytes(given->type) ||
           field_same_type(given, planned);
}

static lochan_status check_inputs(const struct avro_plan *plan, const struct parquet_input *inputs,
                                  lochan_error *err) {
    for (size_t i = 0; i < plan->field->child_count; i++) {
        const struct field *field = plan->children[i].field;
        if (inputs[i].column ? !has_layout(inputs[i].column->field, field)
                             : plan->children[i].kind != AVRO_STRING)
            return error_set(err, LOCHAN_USAGE, "column %s of a log takes only %s", field->name,
                             field_type_name(field).text);
    }
    return LOCHAN_OK;
}

static lochan_status append_row(struct log_writer *writer, const struct parquet_input *inputs,
                                size_t row, lochan_error *err) {
    struct buffer *out = &writer->content;
    size_t start = out->size, count = writer->plan->field->child_count;
    (void)buffer_extend(out, 4);
    for (size_t i = 0; i < count; i++) {
        const struct avro_plan *plan = &writer->plan->children[i];
        if (!inputs[i].column) {
            if (plan->in_union) buffer_append_byte(out, plan->value_tag);
            avro_append_bytes(out, inputs[i].constant);
        } else if (!avro_write_value(plan, inputs[i].column, row, out)) {
            return error_set(err, LOCHAN_REFUSED,
                             "column %s has a null or other value that its "
                             "Avro type does not allow",
                             plan->field->name);
        }
    }
    TRY(buffer_status(out, err));
    store_be32(out->data + start, (uint32_t)(out->size - start - 4));
    return LOCHAN_OK;
}

lochan_status log_writer_append(struct log_writer *writer, const struct parquet_input *inputs,
                                const uint32_t *rows, size_t count, lochan_error *err) {
    TRY(check_inputs(writer->plan, inputs, err));
    for (size_t i = 0; i < count; i++) {
        TRY(start_record(writer, LOG_BLOCK_AVRO, err));
        TRY(append_row(writer, inputs, rows ? rows[i] : i, err));
    }
    return LOCHAN_OK;
}

/* ---- Deletes ---- */

/* Spark weighs a delete against a row only if both values are of one Java class. For other types it
 * throws, so they get no wrapper. */
static enum log_wrapper wrapper_of(const struct field *field, enum avro_kind *kind) {
    switch (field->type) {
    case TYPE_BOOL: *kind = AVRO_BOOLEAN; return WRAPPER_BOOLEAN;
    case TYPE_INT32:
    case TYPE_DATE: *kind = AVRO_INT; return WRAPPER_INT;
    case TYPE_FLOAT: *kind = AVRO_FLOAT; return WRAPPER_FLOAT;
    case TYPE_DOUBLE: *kind = AVRO_DOUBLE; return WRAPPER_DOUBLE;
    case TYPE_STRING: *kind = AVRO_STRING; return WRAPPER_STRING;
    default: *kind = AVRO_LONG;
    }
    bool is_micros = field->type == TYPE_TIMESTAMP && field->unit == UNIT_MICROS;
    return field->type == TYPE_INT64 || is_micros ? WRAPPER_LONG : WRAPPER_NULL;
}

static bool is_unconditional(const struct log_deletes *deletes, size_t row) {
    for (size_t i = 0; i < deletes->ordering_count; i++)
        if (!column_is_null(deletes->ordering[i], row)) return false;
    return true;
}

bool log_can_carry_delete(const struct log_deletes *deletes, size_t row) {
    if (is_unconditional(deletes, row)) return true;
    for (size_t i = 0; i < deletes->ordering_count; i++) {
        const struct column *column = deletes->ordering[i];
        enum avro_kind kind;
        enum log_wrapper wrapper = wrapper_of(column->field, &kind);
        if (wrapper == WRAPPER_NULL || column_is_null(column, row)) return false;
        if (wrapper == WRAPPER_INT && deletes->ordering_count == 1 && !column_integer(column, row))
            return false;
    }
    return true;
}

static void append_ordering(const struct log_deletes *deletes, size_t row, struct buffer *out) {
    if (is_unconditional(deletes, row)) {
        buffer_append_zigzag(out, WRAPPER_INT);
        buffer_append_zigzag(out, 0);
        return;
    }
    bool several = deletes->ordering_count > 1;
    if (several) {
        buffer_append_zigzag(out, WRAPPER_ARRAY);
        buffer_append_zigzag(out, 1); /* the array is not null */
        buffer_append_zigzag(out, (int64_t)deletes->ordering_count);
    }
    for (size_t i = 0; i < deletes->ordering_count; i++) {
        struct avro_plan plan = {.field = deletes->ordering[i]->field};
        buffer_append_zigzag(out, wrapper_of(plan.field, &plan.kind));
        (void)avro_write_value(&plan, deletes->ordering[i], row, out);
    }
    if (several) buffer_append_zigzag(out, 0);
}

static lochan_status append_delete(struct log_writer *writer, struct bytes key,
                                   const struct log_deletes *deletes, size_t row,
                                   lochan_error *err) {
    struct buffer *out = &writer->content;
    TRY(start_record(writer, LOG_BLOCK_DELETE, err));
    buffer_append_zigzag(out, 1); /* the key is not null */
    avro_append_bytes(out, key);
    buffer_append_zigzag(out, 1); /* nor is the partition path */
    avro_append_bytes(out, bytes_of(writer->partition_path));
    append_ordering(deletes, row, out);
    return buffer_status(out, err);
}

lochan_status log_writer_delete_key(struct log_writer *writer, struct bytes key,
                                    lochan_error *err) {
    return append_delete(writer, key, &(struct log_deletes){0}, 0, err);
}

lochan_status log_writer_delete(struct log_writer *writer, const struct log_deletes *deletes,
                                const uint32_t *rows, size_t count, lochan_error *err) {
    for (size_t i = 0; i < count; i++) {
        size_t row = rows ? rows[i] : i;
        struct bytes key = column_bytes(deletes->keys, row);
        if (!log_can_carry_delete(deletes, row))
            return error_set(err, LOCHAN_REFUSED,
                             "a delete block cannot carry the ordering value of key '%.*s'",
                             BYTES_QUOTED(key));
        TRY(append_delete(writer, key, deletes, row, err));
    }
    return LOCHAN_OK;
}
