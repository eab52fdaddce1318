/* Moving among an HFile's cells. A cursor holds one path down the index, and one data block. */
#include <inttypes.h>

#include "base/limits.h"
#include "base/memory.h"
#include "format/hfile/layout.h"

enum {
    LONGEST_READ_BYTES = 256 << 10,
    /* Reading this much that is not needed costs about as much as another read. */
    BRIDGED_GAP_BYTES = 8 << 10,
};

#define NO_OFFSET UINT64_MAX

/* A block of the index. */
struct level {
    const struct hfile_pointer *pointers;
    size_t count, at;
    uint64_t offset;
    struct buffer stored, inflated, parsed;
};

struct hfile_cursor {
    const struct hfile_reader *reader;
    struct libdeflate_decompressor *decompressor;
    struct level levels[LIMIT_HFILE_LEVELS], *lowest; /* the root is first */
    struct buffer window;                             /* data blocks as they are stored */
    uint64_t window_offset;
    size_t ahead_bytes; /* grows while blocks are read one after another */
    const struct bytes *expected;
    size_t expected_count;
    uint64_t block_offset;
    struct buffer inflated;
    struct bytes block;
    struct cursor unread; /* what follows the cell in its block */
    struct hfile_cell cell;
    bool has_cell;
};

lochan_status hfile_cursor_open(const struct hfile_reader *reader, struct hfile_cursor **out,
                                lochan_error *err) {
    struct hfile_cursor *cursor = *out = mem_calloc(1, sizeof *cursor);
    if (!cursor) return error_no_memory(err);
    cursor->reader = reader;
    cursor->block_offset = NO_OFFSET;
    cursor->lowest = &cursor->levels[reader->summary.index_levels - 1];
    for (struct level *level = cursor->levels; level <= cursor->lowest; level++)
        level->offset = NO_OFFSET;
    cursor->levels->pointers = BUFFER_ITEMS(&reader->root, struct hfile_pointer);
    cursor->levels->count = BUFFER_COUNT(&reader->root, struct hfile_pointer);
    if (!reader->summary.is_compressed || (cursor->decompressor = libdeflate_alloc_decompressor()))
        return LOCHAN_OK;
    hfile_cursor_close(cursor);
    *out = NULL;
    return error_no_memory(err);
}

void hfile_cursor_close(struct hfile_cursor *cursor) {
    if (!cursor) return;
    for (struct level *level = cursor->levels; level <= cursor->lowest; level++) {
        buffer_release(&level->stored);
        buffer_release(&level->inflated);
        buffer_release(&level->parsed);
    }
    buffer_release(&cursor->window);
    buffer_release(&cursor->inflated);
    libdeflate_free_decompressor(cursor->decompressor);
    mem_free(cursor);
}

void hfile_cursor_expect(struct hfile_cursor *cursor, const struct bytes *keys, size_t count) {
    cursor->expected = keys;
    cursor->expected_count = count;
}

/* ---- Reading blocks ---- */

static lochan_status blame_block(const struct hfile_cursor *cursor, uint64_t offset,
                                 lochan_status status, lochan_error *err) {
    return error_wrap(err, status, "%s, HFile block at byte %" PRIu64, hfile_name(cursor->reader),
                      offset);
}

static lochan_status read_range(const struct hfile_cursor *cursor, uint64_t offset, uint64_t size,
                                struct buffer *into, lochan_error *err) {
    uint64_t end = cursor->reader->blocks_end;
    if (offset > end || size > end - offset)
        return error_set(err, LOCHAN_CORRUPT, "the index points outside the blocks");
    buffer_clear(into);
    if (!buffer_extend(into, size)) return error_no_memory(err);
    return storage_read_at(cursor->reader->file, offset, into->data, size, err);
}

static lochan_status read_level(struct hfile_cursor *cursor, struct level *level,
                                const struct hfile_pointer *pointer, lochan_error *err) {
    TRY(read_range(cursor, pointer->offset, pointer->size_bytes, &level->stored, err));
    struct cursor from = cursor_over(buffer_bytes(&level->stored));
    struct bytes payload;
    TRY(hfile_block_unpack(&from, level == cursor->lowest ? HFILE_LEAF_MAGIC : HFILE_INNER_MAGIC,
                           cursor->decompressor, &level->inflated, &payload, err));
    buffer_clear(&level->parsed);
    if (!hfile_parse_leaf(payload, &level->parsed))
        return error_set(err, LOCHAN_CORRUPT, "the index is damaged");
    level->offset = pointer->offset;
    level->pointers = BUFFER_ITEMS(&level->parsed, struct hfile_pointer);
    level->count = BUFFER_COUNT(&level->parsed, struct hfile_pointer);
    return buffer_status(&level->parsed, err);
}

/* Loads the level below `parent`, as the parent points. */
static lochan_status descend(struct hfile_cursor *cursor, struct level *parent, lochan_error *err) {
    const struct hfile_pointer *pointer = &parent->pointers[parent->at];
    struct level *level = parent + 1;
    level->at = 0;
    if (level->count && level->offset == pointer->offset) return LOCHAN_OK;
    return blame_block(cursor, pointer->offset, read_level(cursor, level, pointer, err), err);
}

/* Passes over the expected keys below `row`. */
static size_t skip_expected(const struct hfile_cursor *cursor, size_t at, struct bytes row) {
    while (at < cursor->expected_count && bytes_compare(cursor->expected[at], row) < 0) at++;
    return at;
}

/* How much to read from the current data block on, for the blocks that will be needed next. */
static uint64_t plan_read(struct hfile_cursor *cursor) {
    const struct level *level = cursor->lowest;
    const struct hfile_pointer *first = &level->pointers[level->at];
    const struct hfile_pointer *last = &level->pointers[level->count - 1];
    size_t key = skip_expected(cursor, 0, first->row);
    if (key) hfile_cursor_expect(cursor, cursor->expected + key, cursor->expected_count - key);
    key = 0;
    uint64_t size = first->size_bytes;
    for (const struct hfile_pointer *next = first + 1; next <= last; next++) {
        uint64_t start = next->offset - first->offset, end = start + next->size_bytes;
        if (start < size || start - size > BRIDGED_GAP_BYTES || end > LONGEST_READ_BYTES) break;
        key = skip_expected(cursor, key, next->row);
        bool is_expected = next < last && key < cursor->expected_count &&
                           bytes_compare(cursor->expected[key], next[1].row) < 0;
        if (is_expected || end <= cursor->ahead_bytes) size = end;
    }
    return size;
}

static lochan_status read_block(struct hfile_cursor *cursor, const struct hfile_pointer *pointer,
                                bool in_sequence, lochan_error *err) {
    struct buffer *window = &cursor->window;
    uint64_t start = pointer->offset - cursor->window_offset;
    if (!window->size || start > window->size || pointer->size_bytes > window->size - start) {
        cursor->ahead_bytes = in_sequence ? 2 * window->size : 0;
        TRY(read_range(cursor, pointer->offset, plan_read(cursor), window, err));
        cursor->window_offset = pointer->offset;
        start = 0;
    }
    struct cursor from = cursor_over((struct bytes){window->data + start, pointer->size_bytes});
    return hfile_block_unpack(&from, HFILE_DATA_MAGIC, cursor->decompressor, &cursor->inflated,
                              &cursor->block, err);
}

/* Goes to the start of the data block that the path leads to. */
static lochan_status enter_block(struct hfile_cursor *cursor, bool in_sequence, lochan_error *err) {
    const struct hfile_pointer *pointer = &cursor->lowest->pointers[cursor->lowest->at];
    if (!cursor->block.data || pointer->offset != cursor->block_offset)
        TRY(blame_block(cursor, pointer->offset, read_block(cursor, pointer, in_sequence, err),
                        err));
    cursor->block_offset = pointer->offset;
    cursor->unread = cursor_over(cursor->block);
    return LOCHAN_OK;
}

/* ---- Moving ---- */

/* Leaves nothing unread after the last block. */
static lochan_status enter_next_block(struct hfile_cursor *cursor, lochan_error *err) {
    struct level *level = cursor->lowest;
    for (; level->at + 1 >= level->count; level--)
        if (level == cursor->levels) return LOCHAN_OK;
    level->at++;
    for (; level < cursor->lowest; level++) TRY(descend(cursor, level, err));
    uint64_t previous_offset = cursor->block_offset;
    TRY(enter_block(cursor, true, err));
    if (cursor->unread.left && cursor->block_offset > previous_offset) return LOCHAN_OK;
    return blame_block(cursor, cursor->block_offset,
                       error_set(err, LOCHAN_CORRUPT, "it is empty or out of place"), err);
}

static inline bool take_cell(struct cursor *from, struct hfile_cell *cell) {
    uint32_t key_bytes = cursor_be32(from), value_bytes = cursor_be32(from);
    struct cursor key = cursor_over(cursor_take(from, key_bytes));
    cell->key = hfile_take_row(&key);
    cell->value = cursor_take(from, value_bytes);
    return cursor_byte(from) == 0 && !from->failed && !key.failed;
}

lochan_status hfile_next(struct hfile_cursor *cursor, const struct hfile_cell **cell,
                         lochan_error *err) {
    *cell = NULL;
    if (!cursor->unread.left) TRY(enter_next_block(cursor, err));
    cursor->has_cell = cursor->unread.left > 0;
    if (!cursor->has_cell) return LOCHAN_OK;
    if (!take_cell(&cursor->unread, &cursor->cell))
        return blame_block(cursor, cursor->block_offset,
                           error_set(err, LOCHAN_CORRUPT, "a cell is damaged"), err);
    *cell = &cursor->cell;
    return LOCHAN_OK;
}

/* The last entry whose row is not above `key`, or else the first. */
static size_t find_pointer(const struct level *level, struct bytes key) {
    size_t low = 0, high = level->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (bytes_compare(level->pointers[middle].row, key) <= 0)
            low = middle;
        else
            high = middle;
    }
    return low;
}

lochan_status hfile_seek(struct hfile_cursor *cursor, struct bytes key,
                         const struct hfile_cell **cell, lochan_error *err) {
    *cell = NULL;
    if (!cursor->levels->count) return LOCHAN_OK;
    struct level *level = cursor->levels;
    for (;; level++) {
        level->at = find_pointer(level, key);
        if (level == cursor->lowest) break;
        TRY(descend(cursor, level, err));
    }
    bool lies_ahead = cursor->has_cell &&
                      level->pointers[level->at].offset == cursor->block_offset &&
                      bytes_compare(cursor->cell.key, key) < 0;
    if (!lies_ahead) TRY(enter_block(cursor, false, err));
    do {
        TRY(hfile_next(cursor, cell, err));
    } while (*cell && bytes_compare((*cell)->key, key) < 0);
    return LOCHAN_OK;
}
