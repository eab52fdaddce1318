#include "index/index.h"

#include "slice/base_reader.h"

const struct index_ops *index_of_kind(enum index_kind kind) {
    return kind == INDEX_SIMPLE ? &simple_index : &bloom_index;
}

struct search {
    const struct key_set *keys;
    struct buffer *matches;
};

static lochan_status match_keys(void *argument, const struct column *stored, uint64_t first,
                                lochan_error *err) {
    /* Hashing a stride of keys before probing lets the cache misses of a large set overlap. */
    enum { STRIDE = 32 };
    const struct search *search = argument;
    for (size_t begin = 0; begin < stored->length; begin += STRIDE) {
        uint64_t hashes[STRIDE];
        size_t count = MIN(STRIDE, stored->length - begin);
        for (size_t i = 0; i < count; i++) {
            hashes[i] = hash_bytes(column_bytes(stored, begin + i));
            key_set_prefetch(search->keys, hashes[i]);
        }
        for (size_t i = 0; i < count; i++) {
            struct index_match match = {
                first + begin + i,
                key_set_find(search->keys, column_bytes(stored, begin + i), hashes[i])};
            if (match.key != KEY_ABSENT) buffer_append(search->matches, &match, sizeof match);
        }
    }
    return buffer_status(search->matches, err);
}

lochan_status index_search_rows(const struct key_set *keys, struct parquet_reader *reader,
                                const struct row_range *ranges, size_t range_count,
                                struct index_finding *finding, lochan_error *err) {
    if (range_count == 0) return LOCHAN_OK;
    struct search search = {keys, &finding->matches};
    finding->was_read = true;
    return base_visit_keys(reader, ranges, range_count, match_keys, &search, err);
}
