/* Finding the blocks of a log file. Inside this file LOCHAN_CORRUPT means "no whole block starts
 * here", and becomes a damaged span. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/checksum.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/name_set.h"
#include "format/hfile/reader.h"
#include "format/log/layout.h"

/* Enough for the end of one block and the usual headers of the next. */
enum { READ_AHEAD_BYTES = 4 << 10 };

struct log_reader {
    struct storage_reader *file;
    struct buffer blocks;  /* struct log_block */
    struct name_set texts; /* of the headers, which repeat from block to block */
};

struct lister {
    struct log_reader *reader;
    uint64_t file_bytes;
    struct buffer held; /* the bytes of the file from `held_offset` on */
    uint64_t held_offset;
    lochan_error *err;
};

/* A stretch of the file that is being parsed. */
struct span {
    uint64_t at, end;
};

/* The bytes last until the next call. */
static lochan_status take(struct lister *lister, struct span *span, uint64_t size,
                          struct bytes *out) {
    if (size > span->end - span->at) return LOCHAN_CORRUPT;
    struct buffer *held = &lister->held;
    if (!held->data || span->at < lister->held_offset ||
        span->at + size > lister->held_offset + held->size) {
        size_t wanted = MIN(MAX(size, READ_AHEAD_BYTES), lister->file_bytes - span->at);
        buffer_clear(held);
        if (!buffer_reserve(held, wanted)) return error_no_memory(lister->err);
        lochan_status status =
            storage_read_at(lister->reader->file, span->at, held->data, wanted, lister->err);
        TRY(status == LOCHAN_CORRUPT ? LOCHAN_IO : status);
        held->size = wanted;
        lister->held_offset = span->at;
    }
    *out = (struct bytes){held->data + (span->at - lister->held_offset), size};
    span->at += size;
    return LOCHAN_OK;
}

static lochan_status take_number(struct lister *lister, struct span *span, size_t width,
                                 uint64_t *out) {
    struct bytes raw;
    TRY(take(lister, span, width, &raw));
    struct cursor cursor = cursor_over(raw);
    *out = width == 4 ? cursor_be32(&cursor) : cursor_be64(&cursor);
    return LOCHAN_OK;
}

static lochan_status take_magic(struct lister *lister, struct span *span) {
    struct bytes magic;
    TRY(take(lister, span, LOG_MAGIC_BYTES, &magic));
    return bytes_is(magic, LOG_MAGIC) ? LOCHAN_OK : LOCHAN_CORRUPT;
}

static lochan_status refuse(const struct lister *lister, const char *what, uint64_t number) {
    return error_set(lister->err, LOCHAN_UNSUPPORTED, "%s %" PRIu64 " is not supported", what,
                     number);
}

static lochan_status take_headers(struct lister *lister, struct span *span,
                                  const char *headers[LOG_HEADER_COUNT]) {
    uint64_t count;
    TRY(take_number(lister, span, 4, &count));
    for (; count; count--) {
        uint64_t key, size;
        struct bytes text;
        uint32_t number;
        TRY(take_number(lister, span, 4, &key));
        TRY(take_number(lister, span, 4, &size));
        TRY(take(lister, span, size, &text));
        if (key >= LOG_HEADER_COUNT) return refuse(lister, "log header", key);
        if (headers[key] || memchr(text.data, 0, text.size)) return LOCHAN_CORRUPT;
        TRY(name_set_add(&lister->reader->texts, text, &number, lister->err));
        headers[key] = (const char *)name_set_get(&lister->reader->texts, number).data;
    }
    return LOCHAN_OK;
}

static lochan_status apply_checksums(const char *identifier, struct log_block *block) {
    if (!identifier || strncmp(identifier, LOG_CHECKSUMS_PREFIX, strlen(LOG_CHECKSUMS_PREFIX)) != 0)
        return LOCHAN_OK;
    block->has_checksum = true;
    block->checksum = strtoull(strrchr(identifier, ',') + 1, NULL, 16);
    /* The identifier also holds a checksum of the other headers. */
    bool is_same = strcmp(log_checksums_format(block).text, identifier) == 0;
    return checksum_matches(is_same, true) ? LOCHAN_OK : LOCHAN_CORRUPT;
}

static lochan_status apply_headers(const struct lister *lister,
                                   const char *const headers[LOG_HEADER_COUNT],
                                   struct log_block *block) {
    const char *partial = headers[LOG_HEADER_PARTIAL], *command = headers[LOG_HEADER_COMMAND];
    block->instant = headers[LOG_HEADER_INSTANT];
    block->target_instant = headers[LOG_HEADER_TARGET_INSTANT];
    block->schema = headers[LOG_HEADER_SCHEMA];
    block->compacted_instants = headers[LOG_HEADER_COMPACTED_INSTANTS];
    block->positions = headers[LOG_HEADER_POSITIONS];
    block->partial = partial && strcmp(partial, "true") == 0;
    if (partial && !block->partial && strcmp(partial, "false") != 0) return LOCHAN_CORRUPT;
    if (!block->instant || (log_block_has_rows(block) && !block->schema)) return LOCHAN_CORRUPT;
    if (block->type == LOG_BLOCK_ROLLBACK) {
        if (command && strcmp(command, "0") != 0)
            return error_set(lister->err, LOCHAN_UNSUPPORTED, "log command '%s' is not supported",
                             command);
        if (!command || !block->target_instant) return LOCHAN_CORRUPT;
    }
    return apply_checksums(headers[LOG_HEADER_IDENTIFIER], block);
}

/* What lies between the two lengths. */
static lochan_status parse_body(struct lister *lister, struct span body, struct log_block *block) {
    uint64_t version, type, footers;
    const char *headers[LOG_HEADER_COUNT] = {0};
    TRY(take_number(lister, &body, 4, &version));
    if (version != LOG_FORMAT_VERSION) return refuse(lister, "log format version", version);
    TRY(take_number(lister, &body, 4, &type));
    if (type > LOG_BLOCK_CHANGES) return refuse(lister, "log block type", type);
    if (type == LOG_BLOCK_DAMAGED) return LOCHAN_CORRUPT;
    block->type = (enum log_block_type)type;
    TRY(take_headers(lister, &body, headers));
    TRY(take_number(lister, &body, 8, &block->content_bytes));
    block->content_offset = body.at;
    if (block->content_bytes > body.end - body.at) return LOCHAN_CORRUPT;
    body.at += block->content_bytes;
    TRY(take_number(lister, &body, 4, &footers));
    if (footers || body.at != body.end) return LOCHAN_CORRUPT;
    return apply_headers(lister, headers, block);
}

/* As in Hudi, a block is whole if its lengths agree, and a magic or the file's end follows. */
static lochan_status check_end(struct lister *lister, const struct log_block *block) {
    struct span rest = {block->offset + block->size_bytes - 8, lister->file_bytes};
    uint64_t length;
    TRY(take_number(lister, &rest, 8, &length));
    if (length != block->size_bytes - 8) return LOCHAN_CORRUPT;
    return rest.end - rest.at < LOG_MAGIC_BYTES ? LOCHAN_OK : take_magic(lister, &rest);
}

static lochan_status parse_block(struct lister *lister, struct log_block *block) {
    struct span rest = {block->offset, lister->file_bytes};
    uint64_t length;
    TRY(take_magic(lister, &rest));
    TRY(take_number(lister, &rest, 8, &length));
    if (length < LOG_TAIL_BYTES || length > rest.end - rest.at) return LOCHAN_CORRUPT;
    block->size_bytes = LOG_LEAD_BYTES + length;
    /* The body comes first to keep the reads in order, but a torn one can look like anything. */
    lochan_status status = parse_body(lister, (struct span){rest.at, rest.at + length - 8}, block);
    if (status == LOCHAN_OK || status == LOCHAN_UNSUPPORTED) TRY(check_end(lister, block));
    return status;
}

/* Moves `offset` to the next magic, or to the end of the file. */
static lochan_status find_magic(struct lister *lister, uint64_t *offset) {
    for (; lister->file_bytes - *offset >= LOG_MAGIC_BYTES; ++*offset) {
        lochan_status status = take_magic(lister, &(struct span){*offset, lister->file_bytes});
        if (status != LOCHAN_CORRUPT) return status;
    }
    *offset = lister->file_bytes;
    return LOCHAN_OK;
}

static lochan_status add_block(struct log_reader *reader, const struct log_block *block,
                               lochan_error *err) {
    size_t count = log_block_count(reader);
    if (block->type == LOG_BLOCK_DAMAGED && count &&
        log_block_at(reader, count - 1)->type == LOG_BLOCK_DAMAGED)
        BUFFER_ITEMS(&reader->blocks, struct log_block)[count - 1].size_bytes += block->size_bytes;
    else
        buffer_append(&reader->blocks, block, sizeof *block);
    return buffer_status(&reader->blocks, err);
}

static lochan_status list_blocks(struct lister *lister) {
    for (uint64_t offset = 0; offset < lister->file_bytes;) {
        struct log_block block = {.offset = offset};
        lochan_status status = parse_block(lister, &block);
        if (status == LOCHAN_CORRUPT) {
            uint64_t next = offset + 1;
            status = find_magic(lister, &next);
            block = (struct log_block){
                .type = LOG_BLOCK_DAMAGED, .offset = offset, .size_bytes = next - offset};
        }
        /* Each false start can have headers that reach to the end of the file. */
        if (storage_reader_bytes_read(lister->reader->file) >
            limit_expanded_bytes(lister->file_bytes))
            status = error_set(lister->err, LOCHAN_CORRUPT, "too many damaged blocks overlap");
        TRY(log_wrap_error(lister->reader, &block, status, lister->err));
        TRY(add_block(lister->reader, &block, lister->err));
        offset += block.size_bytes;
    }
    return LOCHAN_OK;
}

lochan_status log_open(struct storage_reader *file, struct log_reader **out, lochan_error *err) {
    *out = NULL;
    struct log_reader *reader = mem_calloc(1, sizeof *reader);
    if (!reader) {
        storage_reader_close(file);
        return error_no_memory(err);
    }
    reader->file = file;
    struct lister lister = {.reader = reader, .file_bytes = storage_reader_size(file), .err = err};
    lochan_status status = list_blocks(&lister);
    buffer_release(&lister.held);
    if (status == LOCHAN_OK)
        *out = reader;
    else
        log_close(reader);
    return status;
}

void log_close(struct log_reader *reader) {
    if (!reader) return;
    storage_reader_close(reader->file);
    buffer_release(&reader->blocks);
    name_set_release(&reader->texts);
    mem_free(reader);
}

struct storage_reader *log_file(const struct log_reader *reader) {
    return reader->file;
}
const char *log_name(const struct log_reader *reader) { return storage_reader_name(reader->file); }

size_t log_block_count(const struct log_reader *reader) {
    return BUFFER_COUNT(&reader->blocks, struct log_block);
}

const struct log_block *log_block_at(const struct log_reader *reader, size_t index) {
    return &BUFFER_ITEMS(&reader->blocks, struct log_block)[index];
}

lochan_status log_block_hfile(struct log_reader *reader, const struct log_block *block,
                              struct hfile_reader **out, lochan_error *err) {
    *out = NULL;
    struct storage_reader *content;
    TRY(storage_reader_from_range(reader->file, block->content_offset, block->content_bytes,
                                  &content, err));
    return hfile_open(content, out, err);
}

lochan_status log_wrap_error(const struct log_reader *reader, const struct log_block *block,
                             lochan_status status, lochan_error *err) {
    return error_wrap(err, status, "%s, block at byte %" PRIu64, log_name(reader), block->offset);
}
