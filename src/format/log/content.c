#include "format/log/content.h"

#include <inttypes.h>
#include <stdalign.h>

#include "base/checksum.h"
#include "base/limits.h"
#include "base/memory.h"

/* Small enough to stay in the processor's cache from the read to the decoding. */
enum { PIECE_BYTES = 128 << 10 };

lochan_status log_content_load(struct log_content *content, uint64_t size, lochan_error *err) {
    size_t kept = content->unread.left;
    if (size <= kept) return LOCHAN_OK;
    if (size - kept > content->unloaded_bytes)
        return error_set(err, LOCHAN_CORRUPT, "the content ends too early");
    const struct log_block *block = &content->block;
    struct buffer *loaded = &content->loaded;
    if (kept) memmove(loaded->data, content->unread.at, kept);
    loaded->size = kept;
    size_t added = MIN(MAX(size - kept, PIECE_BYTES), content->unloaded_bytes);
    uint8_t *to = buffer_extend(loaded, added);
    if (!to) return error_no_memory(err);
    memset(to + added, 0, BUFFER_SLACK);
    content->unread = cursor_over(buffer_bytes(loaded));
    uint64_t offset = block->content_offset + block->content_bytes - content->unloaded_bytes;
    TRY(storage_read_at(log_file(content->reader), offset, to, added, err));
    content->unloaded_bytes -= added;
    if (!content->hash) return LOCHAN_OK;
    (void)XXH3_64bits_update(content->hash, to, added);
    if (content->unloaded_bytes ||
        checksum_matches(XXH3_64bits_digest(content->hash), block->checksum))
        return LOCHAN_OK;
    return error_set(err, LOCHAN_CORRUPT, "the content does not match its checksum");
}

static lochan_status fill_batch(struct log_content *content, struct batch *out, lochan_error *err) {
    while (!content->finished && out->row_count < BATCH_TARGET_ROWS &&
           batch_size_bytes(out) < BATCH_TARGET_BYTES) {
        size_t before = out->row_count;
        lochan_status status = content->decode(content, out, err);
        /* A column that could not grow leaves its values unread, which looks like damage. */
        TRY(batch_status(out, err));
        TRY(status);
        content->rows_read += out->row_count - before;
    }
    if (content->finished && (content->unread.left || content->unloaded_bytes))
        return error_set(err, LOCHAN_CORRUPT, "bytes follow the last record");
    return LOCHAN_OK;
}

static lochan_status next_batch(struct row_part *part, struct batch *out, lochan_error *err) {
    struct log_content *content = (void *)((char *)part - offsetof(struct log_content, part));
    batch_clear(out);
    out->origin.source = content->source.name;
    out->origin.first_row = content->rows_read;
    return log_wrap_error(content->reader, &content->block, fill_batch(content, out, err), err);
}

static void close_part(struct row_part *part) { (void)part; }

static lochan_status claim_part(struct row_source *source, struct row_part **out,
                                lochan_error *err) {
    (void)err;
    struct log_content *content = (struct log_content *)source;
    *out = content->claimed ? NULL : &content->part;
    content->claimed = true;
    return LOCHAN_OK;
}

static void close_source(struct row_source *source) {
    struct log_content *content = (struct log_content *)source;
    buffer_release(&content->loaded);
    arena_release(&content->arena);
    mem_free(content);
}

static lochan_status start_hash(struct log_content *content, lochan_error *err) {
    size_t alignment = alignof(XXH3_state_t);
    uint8_t *room = arena_alloc(&content->arena, 1, sizeof(XXH3_state_t) + alignment);
    if (!room) return error_no_memory(err);
    content->hash = (void *)(room + (0 - (uintptr_t)room) % alignment);
    (void)XXH3_64bits_reset(content->hash);
    return LOCHAN_OK;
}

lochan_status log_content_open(struct log_reader *reader, const struct log_block *block,
                               size_t size, uint32_t least_version, uint32_t *count,
                               struct log_content **out, lochan_error *err) {
    struct log_content *content = *out = mem_calloc(1, size);
    if (!content) return error_no_memory(err);
    *content = (struct log_content){
        .source = {.name = log_name(reader), .claim = claim_part, .close = close_source},
        .part = {.next = next_batch, .close = close_part},
        .reader = reader,
        .block = *block,
        .unread = cursor_over((struct bytes){0}),
        .unloaded_bytes = block->content_bytes};
    if (block->has_checksum) TRY(start_hash(content, err));
    TRY(log_content_load(content, 8, err));
    uint32_t version = cursor_be32(&content->unread);
    *count = cursor_be32(&content->unread);
    if (version >= least_version && version <= LOG_CONTENT_VERSION) return LOCHAN_OK;
    return error_set(err, LOCHAN_UNSUPPORTED, "%s blocks of version %" PRIu32 " are not supported",
                     log_block_type_name(block->type), version);
}

lochan_status log_content_deliver(struct log_reader *reader, const struct log_block *block,
                                  struct log_content *content, lochan_status status,
                                  struct row_source **out, lochan_error *err) {
    *out = content && status == LOCHAN_OK ? &content->source : NULL;
    if (content && !*out) close_source(&content->source);
    return log_wrap_error(reader, block, status, err);
}

lochan_status log_content_refuse(const struct log_block *block, const char *what,
                                 lochan_error *err) {
    if (block->type == LOG_BLOCK_DAMAGED)
        return error_set(err, LOCHAN_CORRUPT, "%" PRIu64 " bytes are damaged", block->size_bytes);
    return error_set(err, LOCHAN_UNSUPPORTED, "reading %s from %s blocks is not supported", what,
                     log_block_type_name(block->type));
}
