#include "index/index.h"

const struct index_ops *index_of_kind(enum index_kind kind) {
    return kind == INDEX_SIMPLE ? &simple_index : &bloom_index;
}

lochan_status index_search_rows(const struct key_set *keys, struct parquet_reader *reader,
                                const struct row_range *ranges, size_t range_count,
                                struct index_finding *finding, lochan_error *err) {
    if (range_count == 0) return LOCHAN_OK;
    struct key_search search = {.keys = keys, .matches = &finding->matches};
    finding->was_read = true;
    return base_visit_keys(reader, ranges, range_count, base_match_keys, &search, err);
}
