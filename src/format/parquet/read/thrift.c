#include "format/parquet/read/thrift.h"

#include "base/limits.h"

enum wire_type {
    WIRE_STOP,
    WIRE_TRUE,
    WIRE_FALSE,
    WIRE_BYTE,
    WIRE_I16,
    WIRE_I32,
    WIRE_I64,
    WIRE_DOUBLE,
    WIRE_BINARY,
    WIRE_LIST,
    WIRE_SET,
    WIRE_MAP,
    WIRE_STRUCT,
    WIRE_UUID
};

struct thrift_decoder thrift_decode(struct bytes raw, struct arena *arena) {
    return (struct thrift_decoder){.in = cursor_over(raw), .arena = arena, .type = WIRE_STRUCT};
}

bool thrift_next_field(struct thrift_decoder *decoder, int32_t *id) {
    if (*id == THRIFT_BEFORE_FIELDS) {
        thrift_require(decoder, decoder->type == WIRE_STRUCT);
        *id = 0;
    }
    uint8_t head = cursor_byte(&decoder->in);
    decoder->type = head & 15;
    if (decoder->type == WIRE_STOP) return false;
    *id = (int16_t)(head >> 4 ? *id + (head >> 4) : cursor_zigzag(&decoder->in));
    return !decoder->in.failed;
}

struct thrift_list thrift_read_list(struct thrift_decoder *decoder) {
    thrift_require(decoder, decoder->type == WIRE_LIST || decoder->type == WIRE_SET);
    uint8_t head = cursor_byte(&decoder->in);
    uint64_t count = head >> 4 == 15 ? cursor_varint(&decoder->in) : (uint64_t)(head >> 4);
    thrift_require(decoder, count <= decoder->in.left);
    if (decoder->in.failed) return (struct thrift_list){0};
    return (struct thrift_list){.count = count, .left = count, .type = head & 15};
}

void *thrift_read_array(struct thrift_decoder *decoder, size_t item_size,
                        struct thrift_list *list) {
    *list = thrift_read_list(decoder);
    /* A damaged count must not multiply the size of a large footer, so the elements are found
     * before they are given room. */
    if (list->count > LIMIT_FIELDS / 8) {
        struct thrift_decoder ahead = *decoder;
        for (struct thrift_list rest = *list; thrift_next_element(&ahead, &rest);)
            thrift_skip(&ahead);
        thrift_require(decoder, !ahead.in.failed);
    }
    void *items = decoder->in.failed ? NULL : arena_alloc(decoder->arena, list->count, item_size);
    if (items) return items;
    decoder->no_memory |= !decoder->in.failed;
    decoder->in.failed = true;
    *list = (struct thrift_list){0};
    return NULL;
}

/* A field's boolean is in its type, but an element's takes a byte. */
static void expect_element(struct thrift_decoder *decoder, uint8_t type) {
    if (type == WIRE_TRUE || type == WIRE_FALSE)
        type = cursor_byte(&decoder->in) == WIRE_TRUE ? WIRE_TRUE : WIRE_FALSE;
    decoder->type = type;
}

bool thrift_next_element(struct thrift_decoder *decoder, struct thrift_list *list) {
    if (list->left == 0 || decoder->in.failed) return false;
    list->left--;
    expect_element(decoder, list->type);
    return true;
}

bool thrift_read_bool(struct thrift_decoder *decoder) {
    thrift_require(decoder, decoder->type == WIRE_TRUE || decoder->type == WIRE_FALSE);
    return decoder->type == WIRE_TRUE;
}

int64_t thrift_read_i64(struct thrift_decoder *decoder) {
    if (decoder->type == WIRE_BYTE) return (int8_t)cursor_byte(&decoder->in);
    thrift_require(decoder, decoder->type >= WIRE_I16 && decoder->type <= WIRE_I64);
    return cursor_zigzag(&decoder->in);
}

static int64_t read_between(struct thrift_decoder *decoder, int64_t least, int64_t greatest) {
    int64_t value = thrift_read_i64(decoder);
    thrift_require(decoder, value >= least && value <= greatest);
    return decoder->in.failed ? 0 : value;
}

int32_t thrift_read_i32(struct thrift_decoder *decoder) {
    return (int32_t)read_between(decoder, INT32_MIN, INT32_MAX);
}

uint64_t thrift_read_size(struct thrift_decoder *decoder) {
    return (uint64_t)read_between(decoder, 0, INT64_MAX);
}

int32_t thrift_read_count(struct thrift_decoder *decoder) {
    return (int32_t)read_between(decoder, 0, INT32_MAX);
}

struct bytes thrift_read_binary(struct thrift_decoder *decoder) {
    thrift_require(decoder, decoder->type == WIRE_BINARY);
    return cursor_take(&decoder->in, cursor_varint(&decoder->in));
}

int32_t thrift_read_tag(struct thrift_decoder *decoder) {
    int32_t tag = 0;
    THRIFT_EACH_FIELD(decoder, id) {
        tag = id;
        thrift_skip(decoder);
    }
    return tag;
}

static void skip(struct thrift_decoder *decoder, unsigned depth);

static void skip_map(struct thrift_decoder *decoder, unsigned depth) {
    uint64_t count = cursor_varint(&decoder->in);
    uint8_t types = count ? cursor_byte(&decoder->in) : 0;
    for (; count && !decoder->in.failed; count--) {
        expect_element(decoder, types >> 4);
        skip(decoder, depth);
        expect_element(decoder, types & 15);
        skip(decoder, depth);
    }
}

static void skip(struct thrift_decoder *decoder, unsigned depth) {
    thrift_require(decoder, depth < LIMIT_NESTING);
    if (decoder->in.failed) return;
    switch (decoder->type) {
    case WIRE_TRUE:
    case WIRE_FALSE: break;
    case WIRE_BYTE:
    case WIRE_I16:
    case WIRE_I32:
    case WIRE_I64: thrift_read_i64(decoder); break;
    case WIRE_DOUBLE: cursor_take(&decoder->in, 8); break;
    case WIRE_UUID: cursor_take(&decoder->in, 16); break;
    case WIRE_BINARY: thrift_read_binary(decoder); break;
    case WIRE_LIST:
    case WIRE_SET:
        for (struct thrift_list list = thrift_read_list(decoder);
             thrift_next_element(decoder, &list);)
            skip(decoder, depth + 1);
        break;
    case WIRE_MAP: skip_map(decoder, depth + 1); break;
    case WIRE_STRUCT:
        for (int32_t id = THRIFT_BEFORE_FIELDS; thrift_next_field(decoder, &id);)
            skip(decoder, depth + 1);
        break;
    default: decoder->in.failed = true;
    }
}

void thrift_skip(struct thrift_decoder *decoder) { skip(decoder, 0); }

lochan_status thrift_decoder_status(const struct thrift_decoder *decoder, const char *what,
                                    lochan_error *err) {
    if (decoder->no_memory) return error_no_memory(err);
    if (decoder->in.failed) return error_set(err, LOCHAN_CORRUPT, "%s is damaged", what);
    return LOCHAN_OK;
}
