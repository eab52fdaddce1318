#include "support/literal.h"

#include <stdlib.h>

#include "base/memory.h"
#include "column/value_text.h"

static bool skip_past(const char **text, const char *prefix) {
    if (strncmp(*text, prefix, strlen(prefix)) != 0) return false;
    *text += strlen(prefix);
    return true;
}

static struct bytes take_until(const char **text, const char *ends) {
    struct bytes taken = {(const uint8_t *)*text, strcspn(*text, ends)};
    *text += taken.size;
    return taken;
}

static unsigned take_number(const char **text) {
    char *end;
    unsigned long number = strtoul(*text, &end, 10);
    *text = end + 1;
    return (unsigned)number;
}

static void take_type(struct arena *arena, const char **text, struct field *out) {
    enum { MOST_CHILDREN = 16 };
    static const char *const names[] = {"null",   "boolean",  "int32", "int64",      "float",
                                        "double", "decimal(", "date",  "timestamp(", "string",
                                        "binary", "struct<",  "list<", "map<"};
    while (!skip_past(text, names[out->type])) assert_true(++out->type < COUNT_OF(names));
    if (out->type == TYPE_DECIMAL) {
        out->precision = (uint8_t)take_number(text);
        out->scale = (uint8_t)take_number(text);
    } else if (out->type == TYPE_TIMESTAMP) {
        struct bytes unit = take_until(text, ",");
        out->unit = unit.data[0] == 'm'   ? UNIT_MILLIS
                    : unit.data[0] == 'n' ? UNIT_NANOS
                                          : UNIT_MICROS;
        out->local = !skip_past(text, ",UTC)") && skip_past(text, ",local)");
    } else if (out->type == TYPE_BINARY && skip_past(text, "(")) {
        out->fixed_bytes = take_number(text);
    }
    struct field *children = arena_alloc(arena, MOST_CHILDREN, sizeof *children);
    out->children = children;
    while (type_is_nested(out->type) && !skip_past(text, ">")) {
        assert_true(out->child_count < MOST_CHILDREN);
        struct field *child = &children[out->child_count++];
        skip_past(text, ", ");
        child->name = out->type == TYPE_STRUCT ? arena_text(arena, take_until(text, ":")) : "item";
        skip_past(text, ": ");
        take_type(arena, text, child);
    }
    out->nullable = !skip_past(text, "!");
}

const struct field *literal_type(struct arena *arena, const char *text) {
    struct field *field = arena_alloc(arena, 1, sizeof *field);
    field->name = "value";
    take_type(arena, &text, field);
    assert_string_equal(text, "");
    return field;
}

static void take_value(const char **text, struct column *column) {
    enum type type = column->field->type;
    if (skip_past(text, "null")) {
        column_append_nulls(column, 1);
    } else if (type_is_nested(type)) {
        assert_true(skip_past(text, type == TYPE_STRUCT ? "{" : "["));
        for (size_t i = 0; !skip_past(text, type == TYPE_STRUCT ? "}" : "]"); i++) {
            assert_true(i == 0 || skip_past(text, ",") || skip_past(text, "="));
            take_value(text, &column->children[i % column->field->child_count]);
        }
        column_end_value(column);
    } else if (type_is_bytes(type)) {
        column_append_bytes(column, take_until(text, ",]}="));
    } else {
        lochan_error err;
        if (value_parse(column, take_until(text, ",]}="), &err)) fail_msg("%s", err.message);
    }
}

void literal_column(struct column *out, const struct field *field, const char *text) {
    assert_int_equal(column_init(out, field, NULL), LOCHAN_OK);
    for (bool more = *text; more; more = skip_past(&text, ",")) take_value(&text, out);
    assert_string_equal(text, "");
}

void literal_batch(struct batch *out, const struct field *schema, const char *text) {
    struct column rows;
    literal_column(&rows, schema, text);
    assert_int_equal(batch_init(out, schema, NULL), LOCHAN_OK);
    for (size_t i = 0; i < schema->child_count; i++)
        column_swap(&out->columns[i], &rows.children[i]);
    out->row_count = rows.length;
    column_release(&rows);
}

const char *literal_spell(struct arena *arena, const struct column *column) {
    struct buffer text = {0};
    for (size_t row = 0; row < column->length; row++) {
        if (row) buffer_append_byte(&text, ',');
        value_format_json(column, row, &text);
    }
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == '"') text.data[i] = '\'';
    const char *copy = arena_text(arena, buffer_bytes(&text));
    buffer_release(&text);
    return copy;
}

const char *literal_spell_batch(struct arena *arena, const struct batch *batch) {
    const struct column rows = {
        .field = batch->schema, .length = batch->row_count, .children = batch->columns};
    return literal_spell(arena, &rows);
}

void literal_check(const char *label, const char *want, lochan_status status,
                   const lochan_error *err, const char *got) {
    if (status == LOCHAN_OK ? strcmp(want, got) == 0
                            : *want == '!' && strstr(err->message, want + 1))
        return;
    fail_msg("%s\n  want %s\n   got %s", label, want, status == LOCHAN_OK ? got : err->message);
}

static size_t allocations_left;

static bool count_down(size_t size) {
    (void)size;
    return allocations_left-- != 0;
}

void literal_sweep_memory(lochan_status (*attempt)(const void *argument), const void *argument) {
    for (size_t allowed = 0;; allowed++) {
        allocations_left = allowed;
        mem_set_gate(count_down);
        lochan_status status = attempt(argument);
        mem_set_gate(NULL);
        bool met_failure = allocations_left > allowed;
        assert_true(status == LOCHAN_OK || (met_failure && status == LOCHAN_NO_MEMORY));
        if (!met_failure) return;
    }
}
