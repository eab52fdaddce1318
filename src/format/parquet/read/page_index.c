/* A chunk's OffsetIndex and ColumnIndex. */
#include "format/parquet/page.h"
#include "format/parquet/read/thrift.h"

static lochan_status load(struct storage_reader *file, struct parquet_extent extent,
                          struct arena *arena, struct thrift_decoder *out, lochan_error *err) {
    if (extent.offset + extent.size > storage_reader_size(file))
        return error_set(err, LOCHAN_CORRUPT, "a page index lies outside the file");
    uint8_t *raw = arena_alloc(arena, (size_t)extent.size, 1);
    if (!raw) return error_no_memory(err);
    *out = thrift_decode((struct bytes){raw, (size_t)extent.size}, arena);
    return storage_read_at(file, extent.offset, raw, (size_t)extent.size, err);
}

static void read_locations(struct thrift_decoder *in, struct parquet_page_index *index) {
    struct thrift_list list;
    index->locations = thrift_read_array(in, sizeof *index->locations, &list);
    index->page_count = list.count;
    for (size_t i = 0; thrift_next_element(in, &list); i++) {
        struct parquet_page_location *location = &index->locations[i];
        THRIFT_EACH_FIELD(in, id) {
            switch (id) {
            case 1: location->extent.offset = thrift_read_size(in); break;
            case 2: location->extent.size = (uint64_t)thrift_read_count(in); break;
            case 3: location->first_row = thrift_read_size(in); break;
            default: thrift_skip(in);
            }
        }
    }
}

static bool locations_ascend(const struct parquet_page_index *index, struct parquet_extent pages,
                             uint64_t row_count) {
    uint64_t offset = pages.offset, row = 0;
    for (size_t i = 0; i < index->page_count; i++) {
        const struct parquet_page_location *page = &index->locations[i];
        if (page->extent.offset < offset || page->extent.size == 0) return false;
        if (page->first_row < row || page->first_row > (i ? row_count : 0)) return false;
        offset = page->extent.offset + page->extent.size;
        row = page->first_row;
    }
    return offset <= pages.offset + pages.size;
}

/* Each of a ColumnIndex's lists gives one member of every page's statistics. */
static void read_statistics_list(struct thrift_decoder *in, int32_t id,
                                 struct parquet_page_index *index) {
    struct thrift_list list = thrift_read_list(in);
    thrift_require(in, list.count == index->page_count);
    for (struct parquet_statistics *page = index->statistics; thrift_next_element(in, &list);
         page++) {
        switch (id) {
        case 1: page->null_page = thrift_read_bool(in); break;
        case 2: page->min = thrift_read_binary(in); break;
        case 3: page->max = thrift_read_binary(in); break;
        default: page->null_count = thrift_read_i64(in);
        }
    }
}

static lochan_status read_column_index(struct thrift_decoder *in, struct parquet_page_index *index,
                                       lochan_error *err) {
    const uint32_t required = 1U << 1 | 1U << 2 | 1U << 3;
    uint32_t seen = 0;
    index->statistics = arena_alloc(in->arena, index->page_count, sizeof *index->statistics);
    if (!index->statistics) return error_no_memory(err);
    THRIFT_EACH_FIELD(in, id) {
        seen |= thrift_id_bit(id);
        if ((thrift_id_bit(id) & required) || id == 5)
            read_statistics_list(in, id, index);
        else
            thrift_skip(in);
    }
    thrift_require(in, (seen & required) == required);
    for (size_t i = 0; i < index->page_count; i++) {
        struct parquet_statistics *page = &index->statistics[i];
        page->has_bounds = !page->null_page;
        if (!(seen & thrift_id_bit(5)) || page->null_count < 0) page->null_count = PARQUET_ABSENT;
    }
    return thrift_decoder_status(in, "a column index", err);
}

lochan_status parquet_load_page_index(struct storage_reader *file,
                                      const struct parquet_chunk *chunk, uint64_t row_count,
                                      bool with_statistics, struct arena *arena,
                                      struct parquet_page_index *out, lochan_error *err) {
    struct thrift_decoder in;
    *out = (struct parquet_page_index){0};
    if (chunk->offset_index.size == 0) return LOCHAN_OK;
    TRY(load(file, chunk->offset_index, arena, &in, err));
    THRIFT_EACH_FIELD(&in, id) {
        if (id == 1)
            read_locations(&in, out);
        else
            thrift_skip(&in);
    }
    thrift_require(&in, locations_ascend(out, chunk->pages, row_count));
    TRY(thrift_decoder_status(&in, "an offset index", err));
    if (!with_statistics || chunk->column_index.size == 0 || out->page_count == 0) return LOCHAN_OK;
    TRY(load(file, chunk->column_index, arena, &in, err));
    return read_column_index(&in, out, err);
}
