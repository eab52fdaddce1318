#include "format/avro/container.h"

#include <libdeflate.h>

#include "base/limits.h"
#include "base/system.h"
#include "format/avro/datum.h"

#define MAGIC "Obj\1"
enum { MAGIC_BYTES = 4, SYNC_BYTES = 16 };

struct header {
    struct bytes schema, codec, sync;
};

bool avro_is_container(struct bytes file) {
    return file.size >= MAGIC_BYTES && memcmp(file.data, MAGIC, MAGIC_BYTES) == 0;
}

static bool take_header(struct cursor *cursor, struct header *out) {
    *out = (struct header){.codec = bytes_of("null")};
    if (!avro_is_container(cursor_take(cursor, MAGIC_BYTES))) return false;
    for (uint64_t count; (count = avro_take_block_count(cursor)) && !cursor->failed;) {
        for (; count && !cursor->failed; count--) {
            struct bytes key = avro_take_bytes(cursor), value = avro_take_bytes(cursor);
            if (bytes_is(key, "avro.schema")) out->schema = value;
            if (bytes_is(key, "avro.codec")) out->codec = value;
        }
    }
    out->sync = cursor_take(cursor, SYNC_BYTES);
    return !cursor->failed && out->schema.size;
}

bool avro_container_may_hold(struct bytes file, const char *text) {
    struct cursor cursor = cursor_over(file);
    struct header header;
    if (!take_header(&cursor, &header) || !bytes_is(header.codec, "null")) return true;
    return memmem(cursor.at, cursor.left, text, strlen(text)) != NULL;
}

/* `*schema` is for the caller to release, also on failure. */
static lochan_status open_schema(struct bytes text, struct arena *arena, json_t **schema,
                                 const struct avro_type **type, lochan_error *err) {
    json_error_t problem;
    *schema =
        json_loadb((const char *)text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    if (*schema) return avro_type_compile(*schema, arena, type, err);
    if (json_error_code(&problem) == json_error_out_of_memory) return error_no_memory(err);
    return error_set(err, LOCHAN_CORRUPT, "the Avro schema is not JSON: %s", problem.text);
}

/* A block does not say how large it is once inflated. */
static lochan_status inflate_block(struct bytes block, uint64_t *room_bytes, struct buffer *out,
                                   lochan_error *err) {
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater) return error_no_memory(err);
    enum libdeflate_result result = LIBDEFLATE_INSUFFICIENT_SPACE;
    for (size_t size = 0; result == LIBDEFLATE_INSUFFICIENT_SPACE && size < *room_bytes;) {
        size = MIN(MAX(2 * size, 4 * block.size + 1024), *room_bytes);
        out->size = 0;
        if (!buffer_reserve(out, size)) break;
        result = libdeflate_deflate_decompress(inflater, block.data, block.size, out->data, size,
                                               &out->size);
    }
    libdeflate_free_decompressor(inflater);
    TRY(buffer_status(out, err));
    if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return avro_refuse_expansion(err);
    if (result != LIBDEFLATE_SUCCESS)
        return error_set(err, LOCHAN_CORRUPT, "an Avro block cannot be inflated");
    *room_bytes -= out->size;
    return LOCHAN_OK;
}

static lochan_status read_block(struct cursor *cursor, const struct header *header,
                                const struct avro_type *type, struct buffer *inflated,
                                uint64_t *room_bytes, json_t *records, lochan_error *err) {
    int64_t count = cursor_zigzag(cursor);
    struct bytes block = avro_take_bytes(cursor);
    if (count < 0 || !bytes_equal(cursor_take(cursor, SYNC_BYTES), header->sync))
        return error_set(err, LOCHAN_CORRUPT, "an Avro block is damaged or cut short");
    if (bytes_is(header->codec, "deflate")) {
        TRY(inflate_block(block, room_bytes, inflated, err));
        block = buffer_bytes(inflated);
    }
    return avro_decode(type, block, (uint64_t)count, room_bytes, records, err);
}

lochan_status avro_container_read(struct bytes file, json_t **records, lochan_error *err) {
    *records = NULL;
    struct cursor cursor = cursor_over(file);
    struct header header;
    if (!take_header(&cursor, &header))
        return error_set(err, LOCHAN_CORRUPT, "there is no whole Avro header");
    if (!bytes_is(header.codec, "null") && !bytes_is(header.codec, "deflate"))
        return error_set(err, LOCHAN_UNSUPPORTED, "the Avro codec '%.*s' is not supported",
                         BYTES_QUOTED(header.codec));

    struct arena arena = {0};
    struct buffer inflated = {0};
    uint64_t room_bytes = limit_expanded_bytes(file.size);
    const struct avro_type *type = NULL;
    json_t *schema = NULL, *found = json_array();
    lochan_status status =
        found ? open_schema(header.schema, &arena, &schema, &type, err) : error_no_memory(err);
    while (status == LOCHAN_OK && cursor.left)
        status = read_block(&cursor, &header, type, &inflated, &room_bytes, found, err);
    if (status == LOCHAN_OK) *records = json_incref(found);
    json_decref(found);
    json_decref(schema);
    buffer_release(&inflated);
    arena_release(&arena);
    return status;
}

static lochan_status append_file(const char *schema_json, struct bytes datum, struct buffer *out,
                                 lochan_error *err) {
    uint8_t sync[SYNC_BYTES];
    TRY(system_random(sync, sizeof sync, err));
    buffer_append_text(out, MAGIC);
    buffer_append_zigzag(out, 1);
    avro_append_bytes(out, bytes_of("avro.schema"));
    avro_append_bytes(out, bytes_of(schema_json));
    buffer_append_zigzag(out, 0);
    buffer_append(out, sync, sizeof sync);

    buffer_append_zigzag(out, 1);
    avro_append_bytes(out, datum);
    buffer_append(out, sync, sizeof sync);
    return buffer_status(out, err);
}

lochan_status avro_container_write(const char *schema_json, const json_t *record,
                                   struct buffer *out, lochan_error *err) {
    struct arena arena = {0};
    struct buffer datum = {0};
    const struct avro_type *type = NULL;
    json_t *schema = NULL;
    lochan_status status;
    TRY_OR_DONE(open_schema(bytes_of(schema_json), &arena, &schema, &type, err));
    TRY_OR_DONE(avro_encode(type, record, &datum, err));
    TRY_OR_DONE(buffer_status(&datum, err));
    status = append_file(schema_json, buffer_bytes(&datum), out, err);
done:
    json_decref(schema);
    buffer_release(&datum);
    arena_release(&arena);
    return status;
}
