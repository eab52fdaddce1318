/* How a leaf reader gets from page to page. */
#include "base/limits.h"
#include "format/parquet/read/leaf_reader.h"

static void leave_page(struct leaf_reader *self, uint64_t next_row) {
    self->row = self->page_end_row = next_row;
    self->entry = self->value = self->page.entry_count = 0;
}

void leaf_reader_enter_group(struct leaf_reader *self, uint64_t row) {
    const struct parquet_row_group *group =
        self->in.group ? self->in.group : parquet_footer(self->reader)->row_groups;
    while (row >= row_group_end(group)) group++;
    self->in = (struct chunk_progress){.group = group, .chunk = &group->chunks[self->leaf_index]};
    arena_release(&self->index_arena);
    parquet_walk_start(&self->walk, parquet_file(self->reader), self->in.chunk);
    leave_page(self, group->first_row);
}

static bool has_more_pages(const struct leaf_reader *self) {
    return !parquet_walk_is_done(&self->walk) &&
           self->in.entries_passed < (uint64_t)self->in.chunk->value_count;
}

bool leaf_reader_row_may_continue(const struct leaf_reader *self) {
    return self->leaf->max_repetition && self->in.index.page_count == 0 && has_more_pages(self);
}

/* Steps over a page, and remembers it if it is the dictionary. */
static lochan_status next_header(struct leaf_reader *self, struct parquet_page *page,
                                 lochan_error *err) {
    if (!has_more_pages(self))
        return error_set(err, LOCHAN_CORRUPT, "its pages end before its row group does");
    TRY(parquet_walk_next(&self->walk, page, err));
    if (parquet_page_holds_data(&page->header))
        self->in.entries_passed += (uint64_t)page->header.value_count;
    if (page->header.type != PARQUET_DICTIONARY_PAGE) return LOCHAN_OK;
    if (self->in.dictionary_page.extent.size)
        return error_set(err, LOCHAN_CORRUPT, "a chunk has two dictionaries");
    self->in.dictionary_page = *page;
    return LOCHAN_OK;
}

/* The last page that starts at or before a row of the group. */
static const struct parquet_page_location *locate(const struct parquet_page_index *index,
                                                  uint64_t row) {
    size_t low = 0, high = index->page_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(index->locations[middle].first_row <= row ? &low : &high) = middle;
    }
    return &index->locations[low];
}

/* Moves the walk to the page of `row`, if the chunk has an index. */
static lochan_status jump(struct leaf_reader *self, uint64_t row, lochan_error *err) {
    struct chunk_progress *in = &self->in;
    if (!in->index_is_loaded)
        TRY(parquet_load_page_index(self->walk.file, in->chunk, in->group->row_count, false,
                                    &self->index_arena, &in->index, err));
    in->index_is_loaded = true;
    if (in->index.page_count == 0) return LOCHAN_OK;
    const struct parquet_page_location *page = locate(&in->index, row - in->group->first_row);
    if (page->extent.offset <= self->walk.offset) return LOCHAN_OK;
    struct parquet_page dictionary;
    if (self->walk.offset < in->index.locations[0].extent.offset)
        TRY(next_header(self, &dictionary, err));
    self->walk.offset = page->extent.offset;
    leave_page(self, in->group->first_row + page->first_row);
    return LOCHAN_OK;
}

static lochan_status load_dictionary(struct leaf_reader *self, lochan_error *err) {
    struct chunk_progress *in = &self->in;
    if (in->has_dictionary || in->dictionary_page.extent.size == 0) return LOCHAN_OK;
    TRY(parquet_walk_load(&self->walk, &in->dictionary_page, err));
    TRY(parquet_decode_dictionary(in->chunk->codec, self->leaf, &in->dictionary_page,
                                  &self->dictionary, err));
    in->has_dictionary = true;
    return LOCHAN_OK;
}

/* A jump believes the index, so each page that is then decoded must agree with it. */
static bool page_is_in_place(const struct leaf_reader *self, const struct parquet_page *page) {
    const struct chunk_progress *in = &self->in;
    uint64_t begin = self->row - in->group->first_row, end = begin + self->page.row_count;
    if (self->page.entry_count == 0) return true;
    bool starts_row = !self->page.repetition || self->page.repetition[0] == 0;
    if (in->index.page_count == 0) return end <= in->group->row_count && (starts_row || begin > 0);
    const struct parquet_page_location *location = locate(&in->index, begin);
    bool is_last = location == &in->index.locations[in->index.page_count - 1];
    return starts_row && location->extent.offset == page->extent.offset &&
           location->first_row == begin &&
           end == (is_last ? in->group->row_count : location[1].first_row);
}

static lochan_status load_page(struct leaf_reader *self, struct parquet_page *page,
                               lochan_error *err) {
    if (parquet_encoding_is_dictionary(page->header.encoding)) TRY(load_dictionary(self, err));
    TRY(parquet_walk_load(&self->walk, page, err));
    TRY(parquet_decode_page(self->in.chunk->codec, self->leaf, page,
                            self->in.has_dictionary ? self->dictionary.values.count : 0,
                            &self->page, err));
    if (!page_is_in_place(self, page))
        return error_set(err, LOCHAN_CORRUPT, "a page's rows do not fit its row group or index");
    struct chunk_progress *in = &self->in;
    in->entries_continued =
        self->page.row_count ? 0 : in->entries_continued + self->page.entry_count;
    if (in->entries_continued * LIMIT_ENTRY_BYTES > limit_expanded_bytes(in->chunk->pages.size))
        return error_set(err, LOCHAN_UNSUPPORTED,
                         "a row that spans pages would expand past the limit");
    self->page_end_row = self->row + self->page.row_count;
    if (self->page.indices) return LOCHAN_OK;
    return parquet_values_index(&self->page.values, &self->starts, err);
}

lochan_status leaf_reader_turn_page(struct leaf_reader *self, uint64_t row, lochan_error *err) {
    leave_page(self, self->page_end_row);
    if (row > self->row) TRY(jump(self, row, err));
    for (;;) {
        struct parquet_page page;
        TRY(next_header(self, &page, err));
        if (!parquet_page_holds_data(&page.header)) continue;
        /* Only its levels tell how many rows a page of a repeated leaf holds. */
        uint64_t end = self->row + (uint64_t)page.header.value_count;
        if (self->leaf->max_repetition || end > row) return load_page(self, &page, err);
        leave_page(self, end);
    }
}
