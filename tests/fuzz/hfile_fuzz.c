/* HFiles, read in order and by key, and the metadata table's records in their cells. */
#include "format/hfile/reader.h"
#include "metadata/record.h"
#include "support/harness.h"

static bool decode(const struct metadata_decoder *decoder, struct bytes value) {
    struct arena arena = {0};
    struct metadata_record record, again;
    bool is_sound =
        fuzz_accepts(metadata_record_decode(decoder, value, &arena, &record, &fuzz_error));
    if (is_sound) {
        again = record;
        (void)fuzz_accepts(metadata_record_merge(&record, &again, &arena, &fuzz_error));
    }
    arena_release(&arena);
    return is_sound;
}

/* Gathers the keys, as struct bytes. */
static bool read_in_order(const struct hfile_reader *hfile, struct arena *arena,
                          struct buffer *keys) {
    const struct metadata_decoder *decoder;
    struct hfile_cursor *cursor;
    const struct hfile_cell *cell;
    bool has_decoder = fuzz_accepts(
             metadata_decoder_make(hfile_info(hfile, "schema"), arena, &decoder, &fuzz_error)),
         is_sound = has_decoder;
    MUST(hfile_cursor_open(hfile, &cursor, &fuzz_error));
    lochan_status status = hfile_seek(cursor, bytes_of(""), &cell, &fuzz_error);
    for (; status == LOCHAN_OK && cell; status = hfile_next(cursor, &cell, &fuzz_error)) {
        struct bytes key = {(const uint8_t *)arena_text(arena, cell->key), cell->key.size};
        buffer_append(keys, &key, sizeof key);
        if (has_decoder) is_sound &= decode(decoder, cell->value);
    }
    hfile_cursor_close(cursor);
    return fuzz_accepts(status) && is_sound;
}

static bool read_by_key(const struct hfile_reader *hfile, const struct bytes *keys, size_t count) {
    struct hfile_cursor *cursor;
    MUST(hfile_cursor_open(hfile, &cursor, &fuzz_error));
    hfile_cursor_expect(cursor, keys, count);
    bool is_sound = true;
    /* Forward in strides, and then back. */
    for (size_t i = 0; is_sound && i < 2 * count; i += 3) {
        const struct hfile_cell *cell;
        struct bytes key = keys[i < count ? i : 2 * count - 1 - i];
        is_sound = fuzz_accepts(hfile_seek(cursor, key, &cell, &fuzz_error)) && cell &&
                   bytes_equal(cell->key, key);
    }
    hfile_cursor_close(cursor);
    return is_sound;
}

bool fuzz_one(struct bytes input) {
    struct hfile_reader *hfile;
    if (!fuzz_accepts(hfile_open(fuzz_file(input), &hfile, &fuzz_error))) return false;
    struct arena arena = {0};
    struct buffer keys = {0};
    bool is_sound = read_in_order(hfile, &arena, &keys);
    is_sound &=
        read_by_key(hfile, BUFFER_ITEMS(&keys, struct bytes), BUFFER_COUNT(&keys, struct bytes));
    buffer_release(&keys);
    arena_release(&arena);
    hfile_close(hfile);
    return is_sound;
}
