#include <math.h>

#include "base/base64.h"
#include "base/limits.h"
#include "base/utf8.h"
#include "format/avro/datum.h"

/* Nulls and records take no bytes, so a few bytes could otherwise ask for any number of values. */
enum { VALUES_PER_BYTE = 8, VALUES_FOR_FREE = 64 };
/* About what jansson takes for a value and its place in an object, beside their texts. */
enum { VALUE_BYTES = 96 };

/* Each function returns NULL on failure: damage if the cursor has failed, else lack of memory. */
struct decoder {
    struct cursor cursor;
    size_t values_left;
    uint64_t room_bytes;
    bool is_too_large;
};

static json_t *decode(struct decoder *decoder, const struct avro_type *type, int depth);

static json_t *damaged(struct decoder *decoder) {
    decoder->cursor.failed = true;
    return NULL;
}

static bool take_room(struct decoder *decoder, size_t bytes) {
    decoder->is_too_large |= bytes > decoder->room_bytes;
    decoder->cursor.failed |= decoder->is_too_large;
    if (!decoder->is_too_large) decoder->room_bytes -= bytes;
    return !decoder->is_too_large;
}

static json_t *decode_real(struct cursor *cursor, enum avro_kind kind) {
    double value;
    if (kind == AVRO_FLOAT) {
        uint32_t bits = cursor_le32(cursor);
        float narrow;
        memcpy(&narrow, &bits, sizeof narrow);
        value = narrow;
    } else {
        uint64_t bits = cursor_le64(cursor);
        memcpy(&value, &bits, sizeof value);
    }
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *as_base64(struct bytes raw) {
    struct buffer text = {0};
    base64_encode(raw, &text);
    json_t *value = json_string_nocheck(buffer_text(&text));
    buffer_release(&text);
    return value;
}

/* Not NUL-terminated. NULL if it is damaged. */
static const char *take_text(struct decoder *decoder, size_t *size) {
    struct bytes text = avro_take_bytes(&decoder->cursor);
    if (!utf8_is_valid(text)) decoder->cursor.failed = true;
    *size = text.size;
    return decoder->cursor.failed ? NULL : (const char *)text.data;
}

static json_t *decode_record(struct decoder *decoder, const struct avro_type *type, int depth) {
    json_t *record = json_object();
    for (size_t i = 0; record && i < type->size; i++) {
        const struct avro_member *field = &type->members[i];
        if (!take_room(decoder, strlen(field->name)) ||
            json_object_set_new_nocheck(record, field->name, decode(decoder, field->type, depth))) {
            json_decref(record);
            return NULL;
        }
    }
    return record;
}

static bool decode_item(struct decoder *decoder, const struct avro_type *type, int depth,
                        json_t *items) {
    if (type->kind == AVRO_ARRAY)
        return json_array_append_new(items, decode(decoder, type->element, depth)) == 0;
    size_t size;
    const char *key = take_text(decoder, &size);
    return key &&
           !json_object_setn_new_nocheck(items, key, size, decode(decoder, type->element, depth));
}

static json_t *decode_items(struct decoder *decoder, const struct avro_type *type, int depth) {
    json_t *items = type->kind == AVRO_ARRAY ? json_array() : json_object();
    for (uint64_t left = 0; items; left--) {
        if (!left) left = avro_take_block_count(&decoder->cursor);
        if (!left) return items;
        if (!decode_item(decoder, type, depth, items)) break;
    }
    json_decref(items);
    return NULL;
}

static json_t *decode_choice(struct decoder *decoder, const struct avro_type *type, int depth) {
    uint64_t index = (uint64_t)cursor_zigzag(&decoder->cursor);
    if (index >= type->size) return damaged(decoder);
    const struct avro_member *member = &type->members[index];
    if (type->kind == AVRO_UNION) return decode(decoder, member->type, depth);
    return take_room(decoder, strlen(member->name)) ? json_string(member->name) : NULL;
}

static json_t *decode(struct decoder *decoder, const struct avro_type *type, int depth) {
    struct cursor *cursor = &decoder->cursor;
    if (cursor->failed || ++depth > LIMIT_NESTING || !decoder->values_left) return damaged(decoder);
    decoder->values_left--;
    if (type->kind != AVRO_UNION && !take_room(decoder, VALUE_BYTES)) return NULL;
    switch (type->kind) {
    case AVRO_NULL: return json_null();
    case AVRO_BOOLEAN: {
        uint8_t byte = cursor_byte(cursor);
        return byte > 1 ? damaged(decoder) : json_boolean(byte);
    }
    case AVRO_INT:
    case AVRO_LONG: return json_integer(cursor_zigzag(cursor));
    case AVRO_FLOAT:
    case AVRO_DOUBLE: return decode_real(cursor, type->kind);
    case AVRO_BYTES: return as_base64(avro_take_bytes(cursor));
    case AVRO_FIXED: return as_base64(cursor_take(cursor, type->size));
    case AVRO_STRING: {
        size_t size;
        const char *text = take_text(decoder, &size);
        return text ? json_stringn_nocheck(text, size) : NULL;
    }
    case AVRO_RECORD: return decode_record(decoder, type, depth);
    case AVRO_ARRAY:
    case AVRO_MAP: return decode_items(decoder, type, depth);
    case AVRO_ENUM:
    case AVRO_UNION: return decode_choice(decoder, type, depth);
    }
    return damaged(decoder);
}

lochan_status avro_decode(const struct avro_type *type, struct bytes data, uint64_t count,
                          uint64_t *room_bytes, json_t *values, lochan_error *err) {
    struct decoder decoder = {cursor_over(data), data.size * VALUES_PER_BYTE + VALUES_FOR_FREE,
                              *room_bytes, false};
    bool complete = true;
    for (uint64_t i = 0; i < count && complete; i++)
        complete = json_array_append_new(values, decode(&decoder, type, 0)) == 0;
    *room_bytes = decoder.room_bytes;
    if (decoder.is_too_large) return avro_refuse_expansion(err);
    if (!complete && !decoder.cursor.failed) return error_no_memory(err);
    if (decoder.cursor.failed || decoder.cursor.left)
        return error_set(err, LOCHAN_CORRUPT,
                         "an Avro block does not fit its schema, at byte %zu of %zu",
                         data.size - decoder.cursor.left, data.size);
    return LOCHAN_OK;
}
