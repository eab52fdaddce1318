/* Opening an HFile: its trailer, and the three blocks before that. */
#include <inttypes.h>

#include "base/limits.h"
#include "base/memory.h"
#include "format/hfile/layout.h"

/* The trailer, and with luck all else that opening needs. */
enum { FIRST_READ_BYTES = 16 << 10 };

struct opening {
    struct hfile_reader *reader;
    uint64_t trailer[TRAILER_FIELD_COUNT];
    struct buffer tail, room;
    struct libdeflate_decompressor *decompressor;
    lochan_error *err;
};

/* A protobuf field: a number or bytes. Returns its number, which is 0 at the end or on failure. */
static uint64_t take_field(struct cursor *message, uint64_t *number, struct bytes *content) {
    if (!message->left) return 0;
    uint64_t tag = cursor_varint(message);
    *number = cursor_varint(message);
    *content = (tag & 7) == 2 ? cursor_take(message, *number) : (struct bytes){0};
    if (tag < 8 || ((tag & 7) != 0 && (tag & 7) != 2)) message->failed = true;
    return message->failed ? 0 : tag >> 3;
}

static struct cursor take_message(struct cursor *from, const char *lead) {
    bool has_lead = bytes_is(cursor_take(from, strlen(lead)), lead);
    struct cursor message = cursor_over(cursor_take(from, cursor_varint(from)));
    message.failed = from->failed || !has_lead;
    return message;
}

static lochan_status read_tail(struct opening *opening, uint64_t size) {
    struct storage_reader *file = opening->reader->file;
    buffer_clear(&opening->tail);
    if (!buffer_extend(&opening->tail, size)) return error_no_memory(opening->err);
    return storage_read_at(file, storage_reader_size(file) - size, opening->tail.data, size,
                           opening->err);
}

static lochan_status parse_trailer(struct opening *opening, struct bytes raw) {
    struct cursor from = cursor_over(raw), message = take_message(&from, HFILE_TRAILER_MAGIC);
    uint64_t *trailer = opening->trailer, field, number;
    struct bytes content;
    while ((field = take_field(&message, &number, &content)))
        if (field < TRAILER_FIELD_COUNT) trailer[field] = number;
    if (message.failed || trailer[TRAILER_LEVELS] < 1 ||
        trailer[TRAILER_LEVELS] > LIMIT_HFILE_LEVELS)
        return error_set(opening->err, LOCHAN_CORRUPT, "it does not end with an HFile's trailer");
    uint32_t version = load_be32(raw.data + raw.size - 4) & 0xffffff;
    if (version != HFILE_VERSION)
        return error_set(opening->err, LOCHAN_UNSUPPORTED,
                         "HFile version %" PRIu32 " is not supported", version);
    if (trailer[TRAILER_ENCRYPTION_KEY])
        return error_set(opening->err, LOCHAN_UNSUPPORTED, "an encrypted HFile is not supported");
    if (trailer[TRAILER_CODEC] != HFILE_GZIP && trailer[TRAILER_CODEC] != HFILE_PLAIN)
        return error_set(opening->err, LOCHAN_UNSUPPORTED,
                         "HFile codec %" PRIu64 " is not supported, only GZ and NONE",
                         trailer[TRAILER_CODEC]);
    opening->reader->summary =
        (struct hfile_summary){.cell_count = trailer[TRAILER_CELL_COUNT],
                               .index_levels = trailer[TRAILER_LEVELS],
                               .meta_block_count = trailer[TRAILER_META_COUNT],
                               .is_compressed = trailer[TRAILER_CODEC] == HFILE_GZIP};
    return LOCHAN_OK;
}

/* The payload lives as long as the reader. */
static lochan_status keep_block(struct opening *opening, struct cursor *from, const char *magic,
                                struct bytes *out) {
    TRY(hfile_block_unpack(from, magic, opening->decompressor, &opening->room, out, opening->err));
    out->data = arena_copy(&opening->reader->arena, out->data, out->size, 1);
    return out->data ? LOCHAN_OK : error_no_memory(opening->err);
}

static lochan_status parse_info(struct opening *opening, struct bytes payload) {
    struct hfile_reader *reader = opening->reader;
    struct cursor from = cursor_over(payload), pairs = take_message(&from, HFILE_INFO_LEAD);
    struct buffer *entries = &opening->room;
    buffer_clear(entries);
    uint64_t number, field;
    for (struct bytes content; take_field(&pairs, &number, &content);) {
        struct cursor pair = cursor_over(content);
        struct hfile_cell entry = {0};
        while ((field = take_field(&pair, &number, &content)))
            *(field == 1 ? &entry.key : &entry.value) = content;
        pairs.failed |= pair.failed;
        buffer_append(entries, &entry, sizeof entry);
    }
    if (pairs.failed) return error_set(opening->err, LOCHAN_CORRUPT, "its file info is damaged");
    reader->summary.info = arena_copy(&reader->arena, entries->data, entries->size, 1);
    if (entries->failed || !reader->summary.info) return error_no_memory(opening->err);
    reader->summary.info_count = BUFFER_COUNT(entries, struct hfile_cell);
    return LOCHAN_OK;
}

static lochan_status read_blocks(struct opening *opening, struct cursor from) {
    struct hfile_reader *reader = opening->reader;
    struct bytes root, meta_root, info;
    TRY(keep_block(opening, &from, HFILE_ROOT_MAGIC, &root));
    TRY(keep_block(opening, &from, HFILE_ROOT_MAGIC, &meta_root));
    TRY(keep_block(opening, &from, HFILE_INFO_MAGIC, &info));
    if (!hfile_parse_root(root, opening->trailer[TRAILER_ROOT_COUNT],
                          reader->summary.index_levels > 1, &reader->root))
        return error_set(opening->err, LOCHAN_CORRUPT, "the root of its index is damaged");
    TRY(buffer_status(&reader->root, opening->err));
    TRY(parse_info(opening, info));
    if (hfile_info(reader, "hfile.MAX_TAGS_LEN").data)
        return error_set(opening->err, LOCHAN_UNSUPPORTED, "cells with tags are not supported");
    return LOCHAN_OK;
}

static lochan_status read_ending(struct opening *opening) {
    struct hfile_reader *reader = opening->reader;
    struct buffer *tail = &opening->tail;
    uint64_t size = storage_reader_size(reader->file);
    if (size < HFILE_TRAILER_BYTES)
        return error_set(opening->err, LOCHAN_CORRUPT, "it is too short for an HFile");
    TRY(read_tail(opening, MIN(size, FIRST_READ_BYTES)));
    TRY(parse_trailer(opening, (struct bytes){tail->data + tail->size - HFILE_TRAILER_BYTES,
                                              HFILE_TRAILER_BYTES}));
    reader->blocks_end = opening->trailer[TRAILER_ROOT_OFFSET];
    if (reader->blocks_end > size - HFILE_TRAILER_BYTES)
        return error_set(opening->err, LOCHAN_CORRUPT, "its trailer points outside it");
    uint64_t needed = size - reader->blocks_end;
    if (needed > tail->size) TRY(read_tail(opening, needed));
    if (reader->summary.is_compressed && !(opening->decompressor = libdeflate_alloc_decompressor()))
        return error_no_memory(opening->err);
    return read_blocks(opening, cursor_over((struct bytes){tail->data + tail->size - needed,
                                                           needed - HFILE_TRAILER_BYTES}));
}

lochan_status hfile_recognize(struct storage_reader *file, bool *out, lochan_error *err) {
    uint8_t magic[HFILE_MAGIC_BYTES];
    uint64_t size = storage_reader_size(file);
    *out = false;
    if (size < HFILE_TRAILER_BYTES) return LOCHAN_OK;
    TRY(storage_read_at(file, size - HFILE_TRAILER_BYTES, magic, sizeof magic, err));
    *out = bytes_is((struct bytes){magic, sizeof magic}, HFILE_TRAILER_MAGIC);
    return LOCHAN_OK;
}

lochan_status hfile_open(struct storage_reader *file, struct hfile_reader **out,
                         lochan_error *err) {
    *out = NULL;
    struct opening opening = {.reader = mem_calloc(1, sizeof(struct hfile_reader)), .err = err};
    if (!opening.reader) {
        storage_reader_close(file);
        return error_no_memory(err);
    }
    opening.reader->file = file;
    lochan_status status = error_wrap(err, read_ending(&opening), "%s", storage_reader_name(file));
    libdeflate_free_decompressor(opening.decompressor);
    buffer_release(&opening.tail);
    buffer_release(&opening.room);
    if (status == LOCHAN_OK)
        *out = opening.reader;
    else
        hfile_close(opening.reader);
    return status;
}

void hfile_close(struct hfile_reader *reader) {
    if (!reader) return;
    storage_reader_close(reader->file);
    buffer_release(&reader->root);
    arena_release(&reader->arena);
    mem_free(reader);
}

const char *hfile_name(const struct hfile_reader *reader) {
    return storage_reader_name(reader->file);
}

const struct hfile_summary *hfile_summary(const struct hfile_reader *reader) {
    return &reader->summary;
}

struct bytes hfile_info(const struct hfile_reader *reader, const char *name) {
    for (size_t i = 0; i < reader->summary.info_count; i++)
        if (bytes_is(reader->summary.info[i].key, name)) return reader->summary.info[i].value;
    return (struct bytes){0};
}
