/* Log files: their blocks, and the rows, deletes and cells in those.
 *
 * Most changes to a log break one of its lengths. So an input without the magic stands for a sound
 * block around one record: a schema, a NUL and a row; or with no schema, a list of deletes. */
#include "format/hfile/reader.h"
#include "format/log/layout.h"
#include "format/log/reader.h"
#include "support/harness.h"

static bool read_source(lochan_status status, struct row_source *const *source) {
    struct buffer rows = {0};
    bool is_sound = fuzz_accepts(status) && fuzz_spell_source(*source, &rows);
    buffer_release(&rows);
    return is_sound;
}

/* With every column, and then with two, so that the others are skipped. */
static bool read_rows(struct log_reader *log, const struct log_block *block,
                      struct log_schemas *schemas) {
    struct field two = {.type = TYPE_STRUCT, .child_count = 2, .children = fuzz_schema.children};
    struct row_source *source;
    (void)read_source(log_block_rows(log, block, schemas, &two, &source, &fuzz_error), &source);
    return read_source(log_block_rows(log, block, schemas, NULL, &source, &fuzz_error), &source);
}

/* With an ordering value of each type, and then with none. */
static bool read_deletes(struct log_reader *log, const struct log_block *block) {
    struct row_source *source;
    for (const struct field *type = fuzz_schema.children; !type_is_nested(type->type); type++) {
        struct field ordering = {.type = TYPE_STRUCT, .child_count = 1, .children = type};
        (void)read_source(log_block_deletes(log, block, &ordering, &source, &fuzz_error), &source);
    }
    return read_source(log_block_deletes(log, block, NULL, &source, &fuzz_error), &source);
}

static bool open_hfile(struct log_reader *log, const struct log_block *block) {
    struct hfile_reader *hfile;
    if (!fuzz_accepts(log_block_hfile(log, block, &hfile, &fuzz_error))) return false;
    hfile_close(hfile);
    return true;
}

static bool read_log(struct bytes input) {
    struct log_reader *log;
    struct log_schemas *schemas;
    if (!fuzz_accepts(log_open(fuzz_file(input), &log, &fuzz_error))) return false;
    MUST(log_schemas_open(&schemas, &fuzz_error));
    bool is_sound = true;
    uint64_t covered = 0;
    for (size_t i = 0; i < log_block_count(log); i++) {
        const struct log_block *block = log_block_at(log, i);
        REQUIRE(block->offset == covered);
        covered += block->size_bytes;
        is_sound &= block->type == LOG_BLOCK_DELETE  ? read_deletes(log, block)
                    : block->type == LOG_BLOCK_HFILE ? open_hfile(log, block)
                                                     : read_rows(log, block, schemas);
    }
    REQUIRE(covered == input.size);
    log_schemas_close(schemas);
    log_close(log);
    return is_sound;
}

static void append_sized(struct buffer *out, size_t width, struct bytes content) {
    buffer_append_big_endian(out, width, content.size);
    buffer_append_bytes(out, content);
}

static void frame(struct bytes schema, struct bytes record, struct buffer *out) {
    struct buffer content = {0}, body = {0};
    buffer_append_big_endian(&content, 4, LOG_CONTENT_VERSION);
    if (schema.size) buffer_append_big_endian(&content, 4, 1);
    append_sized(&content, 4, record);

    buffer_append_big_endian(&body, 4, LOG_FORMAT_VERSION);
    buffer_append_big_endian(&body, 4, schema.size ? LOG_BLOCK_AVRO : LOG_BLOCK_DELETE);
    buffer_append_big_endian(&body, 4, 2);
    buffer_append_big_endian(&body, 4, LOG_HEADER_INSTANT);
    append_sized(&body, 4, bytes_of("20250101000000000"));
    buffer_append_big_endian(&body, 4, LOG_HEADER_SCHEMA);
    append_sized(&body, 4, schema);
    append_sized(&body, 8, buffer_bytes(&content));
    buffer_append_big_endian(&body, 4, 0);
    buffer_append_big_endian(&body, 8, LOG_LEAD_BYTES + body.size);

    buffer_append_text(out, LOG_MAGIC);
    append_sized(out, 8, buffer_bytes(&body));
    buffer_release(&content);
    buffer_release(&body);
}

bool fuzz_one(struct bytes input) {
    if (!input.size || input.data[0] == LOG_MAGIC[0]) return read_log(input);
    struct buffer log = {0};
    struct bytes schema = fuzz_take_until(&input, '\0');
    frame(schema, input, &log);
    bool is_sound = read_log(buffer_bytes(&log));
    buffer_release(&log);
    return is_sound;
}
