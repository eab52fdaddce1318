#include "support/harness.h"
#include "base/limits.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/memory.h"
#include "column/value_text.h"

/* Inputs are some kilobytes long. A value can take twice what the limit reckons with. */
#define MOST_ALLOCATED_BYTES (2 * limit_expanded_bytes(64 << 10))

lochan_error fuzz_error;

void fuzz_fail(const char *file, int line, const char *what) {
    (void)fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", file, line, what,
                  fuzz_error.message);
    abort();
}

static bool allow_modest(size_t size) {
    REQUIRE(size <= MOST_ALLOCATED_BYTES);
    return true;
}

void fuzz_set_up(void) {
    checksum_ignore_for_fuzzing();
    mem_set_gate(allow_modest);
}

bool fuzz_accepts(lochan_status status) {
    if (status == LOCHAN_OK) return true;
    REQUIRE(status != LOCHAN_NO_MEMORY && status != LOCHAN_IO);
    REQUIRE(fuzz_error.status == status && *fuzz_error.message);
    return false;
}

struct bytes fuzz_take_until(struct bytes *input, char separator) {
    struct bytes taken = {input->data, 0};
    while (taken.size < input->size && taken.data[taken.size] != (uint8_t)separator) taken.size++;
    size_t passed = MIN(taken.size + 1, input->size);
    *input = (struct bytes){input->data + passed, input->size - passed};
    return taken;
}

int fuzz_descriptor(struct bytes content) {
    int descriptor = memfd_create("input", 0);
    REQUIRE(descriptor >= 0);
    REQUIRE(pwrite(descriptor, content.data, content.size, 0) == (ssize_t)content.size);
    return descriptor;
}

struct storage_reader *fuzz_file(struct bytes content) {
    struct storage_reader *file;
    MUST(storage_reader_from_descriptor(fuzz_descriptor(content), "input", &file, &fuzz_error));
    return file;
}

void fuzz_spell_row(const struct batch *batch, size_t row, struct buffer *out) {
    for (size_t i = 0; i < batch->schema->child_count; i++) {
        REQUIRE(batch->columns[i].length == batch->row_count);
        value_format_json(&batch->columns[i], row, out);
        buffer_append_byte(out, ',');
    }
    buffer_append_byte(out, '\n');
}

bool fuzz_spell_source(struct row_source *source, struct buffer *out) {
    struct row_cursor cursor = {.source = source};
    struct batch batch;
    MUST(batch_init(&batch, source->schema, &fuzz_error));
    bool is_sound = true;
    for (size_t rows = 0; rows < FUZZ_MOST_ROWS; rows += batch.row_count) {
        is_sound = fuzz_accepts(row_cursor_next(&cursor, &batch, &fuzz_error));
        if (!is_sound || !batch.row_count) break;
        for (size_t row = 0; row < batch.row_count; row++) fuzz_spell_row(&batch, row, out);
    }
    row_part_close(cursor.part);
    batch_release(&batch);
    row_source_close(source);
    return is_sound;
}

#define FIELD(field_name, field_type, ...)                                                         \
    { .name = (field_name), .type = (field_type), .nullable = true, __VA_ARGS__ }
#define CHILDREN(array) .children = (array), .child_count = COUNT_OF(array)

static const struct field tags[] = {FIELD("element", TYPE_INT64, )};
static const struct field place[] = {FIELD("lat", TYPE_DOUBLE, ), FIELD("name", TYPE_STRING, )};
static const struct field entry[] = {{.name = "key", .type = TYPE_STRING},
                                     FIELD("value", TYPE_DATE, )};
static const struct field columns[] = {
    FIELD("id", TYPE_INT64, ),
    FIELD("p", TYPE_STRING, ),
    FIELD("n", TYPE_INT32, ),
    FIELD("price", TYPE_DECIMAL, .precision = 10, .scale = 2),
    FIELD("f", TYPE_FLOAT, ),
    FIELD("x", TYPE_DOUBLE, ),
    FIELD("ok", TYPE_BOOL, ),
    FIELD("day", TYPE_DATE, ),
    FIELD("ts", TYPE_TIMESTAMP, ),
    FIELD("bin", TYPE_BINARY, ),
    FIELD("tags", TYPE_LIST, CHILDREN(tags)),
    FIELD("at", TYPE_STRUCT, CHILDREN(place)),
    FIELD("m", TYPE_MAP, CHILDREN(entry)),
};
const struct field fuzz_schema = FIELD("", TYPE_STRUCT, CHILDREN(columns));
