#include "text_input.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/memory.h"
#include "column/value_text.h"

#define FIELD(field_name, field_type, ...)                                                         \
    { .name = (field_name), .type = (field_type), .nullable = true, __VA_ARGS__ }
#define CHILDREN(array) .children = (array), .child_count = COUNT_OF(array)

static const struct field tags[] = {FIELD("element", TYPE_INT64, )};
static const struct field place[] = {FIELD("lat", TYPE_DOUBLE, ), FIELD("name", TYPE_STRING, )};
static const struct field entry[] = {{.name = "key", .type = TYPE_STRING},
                                     FIELD("value", TYPE_DATE, )};
static const struct field columns[] = {
    FIELD("id", TYPE_INT64, ),
    FIELD("n", TYPE_INT32, ),
    FIELD("price", TYPE_DECIMAL, .precision = 10, .scale = 2),
    FIELD("x", TYPE_DOUBLE, ),
    FIELD("ok", TYPE_BOOL, ),
    FIELD("day", TYPE_DATE, ),
    FIELD("ts", TYPE_TIMESTAMP, ),
    FIELD("s", TYPE_STRING, ),
    FIELD("bin", TYPE_BINARY, ),
    FIELD("tags", TYPE_LIST, CHILDREN(tags)),
    FIELD("at", TYPE_STRUCT, CHILDREN(place)),
    FIELD("m", TYPE_MAP, CHILDREN(entry)),
};
const struct field input_test_table = FIELD("", TYPE_STRUCT, CHILDREN(columns));

struct outcome {
    lochan_status status;
    lochan_error error;
    char rows[4096], warnings[4096];
};

static void append_cut(char to[4096], const char *text) {
    size_t used = strlen(to);
    (void)snprintf(to + used, 4096 - used, "%s", text);
}

static void keep_warning(void *outcome, const char *message) {
    append_cut(((struct outcome *)outcome)->warnings, message);
}

static lochan_status spell_rows(struct row_source *source, struct buffer *out, lochan_error *err) {
    struct row_cursor cursor = {.source = source};
    struct batch batch;
    uint64_t rows = 0;
    lochan_status status;
    field_append_type(source->schema, out);
    TRY_OR_DONE(batch_init(&batch, source->schema, err));
    do {
        TRY_OR_DONE(row_cursor_next(&cursor, &batch, err));
        if (batch.row_count) assert_int_equal(batch.origin.first_row, rows);
        for (size_t row = 0; row < batch.row_count; row++, rows++) {
            buffer_append_text(out, " [");
            for (size_t i = 0; i < source->schema->child_count; i++) {
                if (i) buffer_append_byte(out, ',');
                assert_int_equal(batch.columns[i].length, batch.row_count);
                value_format_json(&batch.columns[i], row, out);
            }
            buffer_append_byte(out, ']');
        }
    } while (batch.row_count);
    assert_int_equal(source->expected_rows, rows);
done:
    row_part_close(cursor.part);
    batch_release(&batch);
    return status;
}

static struct bytes text_of(const struct input_case *test) {
    return (struct bytes){(const uint8_t *)test->text,
                          test->size ? test->size : strlen(test->text)};
}

static void run(const struct input_case *test, size_t block_bytes, struct pool *pool,
                struct outcome *out) {
    struct bytes texts[] = {text_of(test), bytes_of(test->second_file ? test->second_file : "")};
    size_t count = test->second_file ? 2 : 1;
    int descriptors[2];
    char names[2][32];
    for (size_t i = 0; i < count; i++) {
        descriptors[i] = memfd_create("input", 0);
        assert_int_equal(write(descriptors[i], texts[i].data, texts[i].size), texts[i].size);
        (void)snprintf(names[i], sizeof names[i], "/proc/self/fd/%d", descriptors[i]);
    }
    *out = (struct outcome){0};
    struct context context = CONTEXT_INIT;
    context.pool = pool;
    context.on_warning = keep_warning;
    context.warning_user = out;
    struct input_options options = test->options;
    options.block_bytes = block_bytes;
    struct row_source *sources[2];
    struct buffer rows = {0};
    out->status = input_open_files(&context, (const char *[]){names[0], names[1]}, count, &options,
                                   test->table, sources, &out->error);
    for (size_t i = 0; i < count; i++) {
        if (i) buffer_append_text(&rows, " / ");
        if (out->status == LOCHAN_OK) out->status = spell_rows(sources[i], &rows, &out->error);
        row_source_close(sources[i]);
        close(descriptors[i]);
    }
    if (out->status == LOCHAN_OK && !buffer_text(&rows)) out->status = LOCHAN_NO_MEMORY;
    if (out->status == LOCHAN_OK) append_cut(out->rows, buffer_text(&rows));
    /* Single quotes keep the cases readable. */
    for (char *at = out->rows; (at = strchr(at, '"')); at++) *at = '\'';
    buffer_release(&rows);
}

static bool is_wanted(const struct input_case *test, const struct outcome *got) {
    bool right =
        test->want[0] == '!'
            ? got->status == LOCHAN_REFUSED && strstr(got->error.message, test->want + 1)
            : got->status == LOCHAN_OK && strcmp(got->rows, test->want) == 0 &&
                  (test->warning ? !!strstr(got->warnings, test->warning) : !*got->warnings);
    if (!right)
        print_error("text:\n%s\nwant: %s\ngot:  %s%s\nwarnings: %s\n\n", test->text, test->want,
                    got->rows, got->error.message, got->warnings);
    return right;
}

void check_input_cases(const struct input_case *cases, size_t count) {
    struct pool *pool;
    assert_int_equal(pool_open(3, &pool, NULL), LOCHAN_OK);
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        bool right = true;
        for (size_t block_bytes = 0; right && block_bytes < 24; block_bytes++) {
            struct outcome got;
            run(&cases[i], block_bytes, block_bytes % 4 == 1 ? pool : NULL, &got);
            right = is_wanted(&cases[i], &got);
        }
        wrong += !right;
    }
    pool_close(pool);
    assert_int_equal(wrong, 0);
}

static size_t allocations_left;

static bool allow_all_but_one(size_t size) {
    (void)size;
    return allocations_left-- != 0;
}

void check_input_without_memory(const struct input_case *test) {
    struct outcome got;
    size_t doomed = 0;
    for (bool reached = true; reached; doomed++) {
        allocations_left = doomed;
        mem_set_gate(allow_all_but_one);
        run(test, 32, NULL, &got);
        mem_set_gate(NULL);
        reached = allocations_left > doomed;
        if (!reached || got.status != LOCHAN_NO_MEMORY) assert_true(is_wanted(test, &got));
    }
    assert_true(doomed > 10);
}

void check_damaged_input(const struct input_case *test, const char *bytes) {
    char text[512];
    struct input_case damaged = *test;
    damaged.text = text;
    assert_true(strlen(test->text) < sizeof text);
    for (size_t at = 0; test->text[at]; at++) {
        for (size_t i = 0; i <= strlen(bytes); i++) {
            (void)snprintf(text, sizeof text, "%s", test->text);
            text[at] = bytes[i];
            struct outcome whole, pieces;
            run(&damaged, 0, NULL, &whole);
            run(&damaged, 1 + (at + i) % 16, NULL, &pieces);
            if ((whole.status != LOCHAN_OK && whole.status != LOCHAN_REFUSED) ||
                whole.status != pieces.status || strcmp(whole.rows, pieces.rows) != 0)
                fail_msg("%s\nwhole: %s%s\nin pieces: %s%s", text, whole.rows, whole.error.message,
                         pieces.rows, pieces.error.message);
        }
    }
}
