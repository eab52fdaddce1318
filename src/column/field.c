#include "column/field.h"

#include <strings.h>

#include "base/calendar.h"
#include "base/utf8.h"

int64_t field_tick_nanoseconds(const struct field *field) {
    if (field->type == TYPE_DATE) return SECONDS_PER_DAY * NANOS_PER_SECOND;
    return NANOS_PER_SECOND / time_unit_per_second(field->unit);
}

uint32_t field_decimal_bytes(const struct field *field) {
    if (field->fixed_bytes) return field->fixed_bytes;
    uint128 bound = 1;
    for (unsigned i = 0; i < field->precision; i++) bound *= 10;
    uint32_t size = 1;
    while (size < 16 && bound > (uint128)1 << (8 * size - 1)) size++;
    return size;
}

bool field_same_type(const struct field *a, const struct field *b) {
    if (a->type != b->type || a->child_count != b->child_count) return false;
    if (a->type == TYPE_DECIMAL) return a->precision == b->precision && a->scale == b->scale;
    if (a->type == TYPE_TIMESTAMP) return a->unit == b->unit && a->local == b->local;
    if (a->type == TYPE_BINARY) return b->fixed_bytes == 0 || a->fixed_bytes == b->fixed_bytes;
    for (size_t i = 0; i < a->child_count; i++) {
        const struct field *x = &a->children[i], *y = &b->children[i];
        if (a->type == TYPE_STRUCT && strcmp(x->name, y->name) != 0) return false;
        if (x->nullable != y->nullable || !field_same_type(x, y)) return false;
    }
    return true;
}

lochan_status field_copy(const struct field *from, struct arena *arena, struct field *to,
                         lochan_error *err) {
    struct field *children = arena_alloc(arena, from->child_count, sizeof *children);
    const char *name = arena_strdup(arena, from->name ? from->name : "");
    if (!children || !name) return error_no_memory(err);
    for (size_t i = 0; i < from->child_count; i++)
        TRY(field_copy(&from->children[i], arena, &children[i], err));
    *to = *from;
    to->name = name;
    to->children = children;
    return LOCHAN_OK;
}

size_t field_find(const struct field *parent, const char *name) {
    for (size_t i = 0; i < parent->child_count; i++)
        if (strcmp(parent->children[i].name, name) == 0) return i;
    return FIELD_ABSENT;
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

/* Consumes one character of a name, and returns what stands for it in the Avro name. */
static char next_avro_character(const char **name) {
    char c = *(*name)++;
    if (is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) return c;
    while ((**name & 0xc0) == 0x80) ++*name;
    return '_';
}

void field_avro_name(const char *name, struct buffer *out) {
    if (!*name || is_digit(*name)) buffer_append_byte(out, '_');
    while (*name) buffer_append_byte(out, (uint8_t)next_avro_character(&name));
}

static char lower(char c) { return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c; }

/* Whether `avro` is the Avro name of `name`, in any letter case. */
static bool is_avro_name_of(const char *avro, const char *name) {
    if ((!*name || is_digit(*name)) && *avro++ != '_') return false;
    while (*name)
        if (lower(next_avro_character(&name)) != lower(*avro++)) return false;
    return !*avro;
}

size_t field_match(const struct field *parent, const char *name) {
    size_t found = field_find(parent, name);
    if (found != FIELD_ABSENT) return found;
    for (size_t i = 0; i < parent->child_count; i++) {
        const char *other = parent->children[i].name;
        if (strcasecmp(other, name) != 0 && !is_avro_name_of(other, name) &&
            !is_avro_name_of(name, other))
            continue;
        if (found != FIELD_ABSENT) return FIELD_ABSENT;
        found = i;
    }
    return found;
}

void field_append_type(const struct field *field, struct buffer *out) {
    static const char *const types[] = {"null",   "boolean", "int32", "int64",     "float",
                                        "double", "decimal", "date",  "timestamp", "string",
                                        "binary", "struct",  "list",  "map"};
    static const char *const units[] = {"us", "ms", "ns"};
    buffer_append_text(out, types[field->type]);
    if (field->type == TYPE_DECIMAL) buffer_printf(out, "(%u,%u)", field->precision, field->scale);
    if (field->type == TYPE_BINARY && field->fixed_bytes)
        buffer_printf(out, "(%u)", field->fixed_bytes);
    if (field->type == TYPE_TIMESTAMP)
        buffer_printf(out, "(%s,%s)", units[field->unit], field->local ? "local" : "UTC");
    if (!type_is_nested(field->type)) return;
    buffer_append_byte(out, '<');
    for (size_t i = 0; i < field->child_count; i++) {
        if (i) buffer_append_text(out, ", ");
        if (field->type == TYPE_STRUCT) buffer_printf(out, "%s: ", field->children[i].name);
        field_append_type(&field->children[i], out);
    }
    buffer_append_byte(out, '>');
}

struct type_name field_type_name(const struct field *field) {
    struct buffer text = {0};
    struct type_name name;
    field_append_type(field, &text);
    utf8_make_printable(buffer_bytes(&text), name.text, sizeof name.text);
    buffer_release(&text);
    return name;
}
