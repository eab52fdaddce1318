#include "base/base64.h"
#include "base/limits.h"
#include "format/avro/datum.h"

struct encoder {
    struct buffer *out;
    lochan_error *err;
};

static lochan_status encode(const struct encoder *encoder, const struct avro_type *type,
                            const json_t *value, int depth);

static lochan_status misfit(const struct encoder *encoder) {
    return error_set(encoder->err, LOCHAN_USAGE, "the value does not fit its Avro type");
}

static struct bytes text_of(const json_t *value) {
    return (struct bytes){(const uint8_t *)json_string_value(value), json_string_length(value)};
}

static bool suits(const struct avro_type *type, const json_t *value) {
    switch (type->kind) {
    case AVRO_NULL: return json_is_null(value);
    case AVRO_BOOLEAN: return json_is_boolean(value);
    case AVRO_INT:
        return json_is_integer(value) && json_integer_value(value) >= INT32_MIN &&
               json_integer_value(value) <= INT32_MAX;
    case AVRO_LONG: return json_is_integer(value);
    case AVRO_FLOAT:
    case AVRO_DOUBLE: return json_is_number(value);
    case AVRO_BYTES:
    case AVRO_FIXED:
    case AVRO_ENUM:
    case AVRO_STRING: return json_is_string(value);
    case AVRO_RECORD:
    case AVRO_MAP: return json_is_object(value);
    case AVRO_ARRAY: return json_is_array(value);
    case AVRO_UNION: return value != NULL;
    }
    return false;
}

static void encode_real(struct buffer *out, enum avro_kind kind, double value) {
    if (kind == AVRO_DOUBLE) {
        buffer_append(out, &value, sizeof value);
    } else {
        float narrow = (float)value;
        buffer_append(out, &narrow, sizeof narrow);
    }
}

static lochan_status encode_binary(const struct encoder *encoder, const struct avro_type *type,
                                   const json_t *value) {
    struct buffer raw = {0};
    bool fits =
        base64_decode(text_of(value), &raw) && (type->kind == AVRO_BYTES || raw.size == type->size);
    if (type->kind == AVRO_BYTES) buffer_append_zigzag(encoder->out, (int64_t)raw.size);
    buffer_append_bytes(encoder->out, buffer_bytes(&raw));
    lochan_status status = buffer_status(&raw, encoder->err);
    buffer_release(&raw);
    return status == LOCHAN_OK && !fits ? misfit(encoder) : status;
}

static lochan_status encode_record(const struct encoder *encoder, const struct avro_type *type,
                                   const json_t *record, int depth) {
    for (size_t i = 0; i < type->size; i++) {
        const struct avro_member *field = &type->members[i];
        const json_t *value = json_object_get(record, field->name);
        lochan_status status = encode(encoder, field->type, value ? value : field->fallback, depth);
        TRY(error_wrap(encoder->err, status, "%s", field->name));
    }
    return LOCHAN_OK;
}

static lochan_status encode_items(const struct encoder *encoder, const struct avro_type *type,
                                  const json_t *items, int depth) {
    size_t count = type->kind == AVRO_ARRAY ? json_array_size(items) : json_object_size(items);
    if (count) buffer_append_zigzag(encoder->out, (int64_t)count);
    if (type->kind == AVRO_ARRAY) {
        for (size_t i = 0; i < count; i++)
            TRY(encode(encoder, type->element, json_array_get(items, i), depth));
    } else {
        const char *key;
        size_t key_size;
        json_t *value;
        json_object_keylen_foreach((json_t *)items, key, key_size, value) {
            avro_append_bytes(encoder->out, (struct bytes){(const uint8_t *)key, key_size});
            TRY(encode(encoder, type->element, value, depth));
        }
    }
    buffer_append_zigzag(encoder->out, 0);
    return LOCHAN_OK;
}

static lochan_status encode_choice(const struct encoder *encoder, const struct avro_type *type,
                                   const json_t *value, int depth) {
    bool is_enum = type->kind == AVRO_ENUM;
    for (size_t i = 0; i < type->size; i++) {
        const struct avro_member *member = &type->members[i];
        if (is_enum ? !bytes_is(text_of(value), member->name) : !suits(member->type, value))
            continue;
        buffer_append_zigzag(encoder->out, (int64_t)i);
        return is_enum ? LOCHAN_OK : encode(encoder, member->type, value, depth);
    }
    return misfit(encoder);
}

static lochan_status encode(const struct encoder *encoder, const struct avro_type *type,
                            const json_t *value, int depth) {
    if (++depth > LIMIT_NESTING || !suits(type, value)) return misfit(encoder);
    switch (type->kind) {
    case AVRO_NULL: break;
    case AVRO_BOOLEAN: buffer_append_byte(encoder->out, json_is_true(value)); break;
    case AVRO_INT:
    case AVRO_LONG: buffer_append_zigzag(encoder->out, json_integer_value(value)); break;
    case AVRO_FLOAT:
    case AVRO_DOUBLE: encode_real(encoder->out, type->kind, json_number_value(value)); break;
    case AVRO_STRING: avro_append_bytes(encoder->out, text_of(value)); break;
    case AVRO_BYTES:
    case AVRO_FIXED: return encode_binary(encoder, type, value);
    case AVRO_RECORD: return encode_record(encoder, type, value, depth);
    case AVRO_ARRAY:
    case AVRO_MAP: return encode_items(encoder, type, value, depth);
    case AVRO_ENUM:
    case AVRO_UNION: return encode_choice(encoder, type, value, depth);
    }
    return LOCHAN_OK;
}

lochan_status avro_encode(const struct avro_type *type, const json_t *value, struct buffer *out,
                          lochan_error *err) {
    return encode(&(struct encoder){out, err}, type, value, 0);
}
