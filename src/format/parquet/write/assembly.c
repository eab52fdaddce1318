#include "format/parquet/write/assembly.h"

#include "base/version.h"

#define MAGIC "PAR1"

static lochan_status put(struct assembly *assembly, struct bytes data, lochan_error *err) {
    assembly->size += data.size;
    return data.size ? storage_write(assembly->file, data, err) : LOCHAN_OK;
}

lochan_status assembly_begin(struct assembly *assembly, lochan_error *err) {
    return put(assembly, bytes_of(MAGIC), err);
}

void assembly_release(struct assembly *assembly) {
    arena_release(&assembly->arena);
    buffer_release(&assembly->row_groups);
    buffer_release(&assembly->column_indexes);
    buffer_release(&assembly->offset_indexes);
}

static struct parquet_extent added_since(const struct buffer *buffer, size_t start) {
    return (struct parquet_extent){start, buffer->size - start};
}

static void add_offset_index(struct assembly *assembly, const struct parquet_page_index *index,
                             struct parquet_chunk *out) {
    size_t start = assembly->offset_indexes.size;
    encode_offset_index(index, &assembly->offset_indexes);
    out->offset_index = added_since(&assembly->offset_indexes, start);
}

/* Gives the footer its own copy of the bounds. */
static lochan_status keep_bounds(struct assembly *assembly, struct parquet_statistics *statistics,
                                 lochan_error *err) {
    if (!statistics->has_bounds) return LOCHAN_OK;
    statistics->min.data = (const uint8_t *)arena_text(&assembly->arena, statistics->min);
    statistics->max.data = (const uint8_t *)arena_text(&assembly->arena, statistics->max);
    return statistics->min.data && statistics->max.data ? LOCHAN_OK : error_no_memory(err);
}

/* ---- A carried chunk ---- */

static lochan_status carry_column_index(struct assembly *assembly, struct storage_reader *file,
                                        struct parquet_extent extent, struct parquet_chunk *out,
                                        lochan_error *err) {
    if (extent.size > MIN(storage_reader_size(file), INT32_MAX))
        return error_set(err, LOCHAN_CORRUPT, "a column index is larger than its file");
    out->column_index = (struct parquet_extent){assembly->column_indexes.size, extent.size};
    void *to = buffer_extend(&assembly->column_indexes, extent.size);
    return to ? storage_read_at(file, extent.offset, to, extent.size, err) : error_no_memory(err);
}

static lochan_status carry_chunk(struct assembly *assembly, const struct chunk *chunk,
                                 struct arena *scratch, struct parquet_chunk *out,
                                 lochan_error *err) {
    struct storage_reader *file = parquet_file(chunk->carried_from);
    const struct parquet_footer *footer = parquet_footer(chunk->carried_from);
    const struct parquet_row_group *group = &footer->row_groups[chunk->carried_row_group];
    const struct parquet_chunk *source = &group->chunks[chunk->leaf_index];
    uint64_t shift = assembly->size - source->pages.offset;
    *out = *source;
    out->pages.offset += shift;
    out->data_page_offset += shift;
    out->column_index = out->offset_index = (struct parquet_extent){0};
    /* Under another writer's name, readers would no longer know to doubt them. */
    bool counts_nulls = parquet_null_count_is_trusted(footer, chunk->leaf, &source->statistics);
    if (!counts_nulls) out->statistics.null_count = PARQUET_ABSENT;
    out->statistics.has_bounds =
        bounds_are_usable(chunk->carried_from, chunk->leaf_index, &source->statistics);

    struct parquet_page_index index;
    TRY(parquet_load_page_index(file, source, group->row_count, false, scratch, &index, err));
    for (size_t i = 0; i < index.page_count; i++) index.locations[i].extent.offset += shift;
    if (index.page_count) add_offset_index(assembly, &index, out);
    if (index.page_count && source->column_index.size && counts_nulls &&
        (out->statistics.has_bounds || source->statistics.null_count == source->value_count))
        TRY(carry_column_index(assembly, file, source->column_index, out, err));
    assembly->size += source->pages.size;
    return storage_copy(assembly->file, file, source->pages.offset, source->pages.size, err);
}

/* ---- A chunk in memory ---- */

static void count_page(const struct page_record *record, struct parquet_page_count *counts,
                       struct parquet_chunk *out) {
    const struct parquet_page_header *header = &record->header;
    out->uncompressed_bytes += (int64_t)record->header_size + header->uncompressed_bytes;
    out->encodings |= 1U << (header->encoding & 31);
    if (header->type == PARQUET_DATA_PAGE)
        out->encodings |=
            1U << (header->definition_encoding & 31) | 1U << (header->repetition_encoding & 31);
    size_t i = 0;
    while (i < out->page_count_length &&
           (counts[i].page_type != header->type || counts[i].encoding != header->encoding))
        i++;
    counts[i] = (struct parquet_page_count){header->type, header->encoding, counts[i].count + 1};
    out->page_count_length = MAX(out->page_count_length, i + 1);
}

static lochan_status describe_chunk(struct assembly *assembly, const struct chunk *chunk,
                                    struct arena *scratch, struct parquet_chunk *out,
                                    lochan_error *err) {
    size_t count = chunk_page_count(chunk);
    struct parquet_page_index index = {count, arena_alloc(scratch, count, sizeof *index.locations),
                                       arena_alloc(scratch, count, sizeof *index.statistics)};
    struct parquet_page_count *counts = arena_alloc(scratch, count + 1, sizeof *counts);
    if (!index.locations || !index.statistics || !counts) return error_no_memory(err);

    *out = (struct parquet_chunk){
        .physical = (enum parquet_physical)chunk->leaf->element->physical,
        .codec = chunk->options->codec,
        .encodings = 1U << PARQUET_RLE,
        .pages = {assembly->size, chunk->dictionary_page.size + chunk->pages.size},
        .data_page_offset = assembly->size + chunk->dictionary_page.size,
        .page_counts = counts};
    if (chunk->dictionary_page.size) count_page(&chunk->dictionary_record, counts, out);
    struct parquet_page_location next = {.extent.offset = out->data_page_offset};
    for (size_t i = 0; i < count; i++) {
        const struct page_record *record = &chunk_records(chunk)[i];
        count_page(record, counts, out);
        out->value_count += record->header.value_count;
        next.extent.size = record->header_size + (size_t)record->header.compressed_bytes;
        index.locations[i] = next;
        index.statistics[i] = record->statistics;
        next.extent.offset += next.extent.size;
        next.first_row += record->row_count;
    }

    add_offset_index(assembly, &index, out);
    size_t start = assembly->column_indexes.size;
    enum boundary_order order;
    if (bounds_of_chunk(chunk->leaf, &index, &out->statistics, &order))
        encode_column_index(&index, order, &assembly->column_indexes);
    out->column_index = added_since(&assembly->column_indexes, start);
    return LOCHAN_OK;
}

static lochan_status put_chunk(struct assembly *assembly, const struct chunk *chunk,
                               struct arena *scratch, struct parquet_chunk *out,
                               lochan_error *err) {
    if (chunk->carried_from) {
        TRY(parquet_wrap_error(chunk->carried_from, chunk->leaf_index,
                               carry_chunk(assembly, chunk, scratch, out, err), err));
    } else {
        TRY(describe_chunk(assembly, chunk, scratch, out, err));
        TRY(put(assembly, buffer_bytes(&chunk->dictionary_page), err));
        TRY(put(assembly, buffer_bytes(&chunk->pages), err));
    }
    out->path = chunk->leaf->path;
    out->path_length = chunk->leaf->path_length;
    out->page_counts = arena_copy(&assembly->arena, out->page_counts, out->page_count_length,
                                  sizeof *out->page_counts);
    return out->page_counts ? keep_bounds(assembly, &out->statistics, err) : error_no_memory(err);
}

lochan_status assembly_row_group(struct assembly *assembly, const struct chunk *chunks,
                                 uint64_t row_count, lochan_error *err) {
    size_t leaf_count = assembly->footer.leaf_count;
    struct parquet_row_group group = {
        assembly->footer.row_count, row_count,
        arena_alloc(&assembly->arena, leaf_count, sizeof *group.chunks)};
    if (!group.chunks) return error_no_memory(err);
    struct arena scratch = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < leaf_count && status == LOCHAN_OK; i++)
        status = put_chunk(assembly, &chunks[i], &scratch, &group.chunks[i], err);
    arena_release(&scratch);
    TRY(status);
    assembly->footer.row_count += row_count;
    buffer_append(&assembly->row_groups, &group, sizeof group);
    return buffer_status(&assembly->row_groups, err);
}

/* ---- The end ---- */

static lochan_status put_footer(struct assembly *assembly, struct buffer *encoded,
                                lochan_error *err) {
    encode_footer(&assembly->footer, encoded);
    if (encoded->size > INT32_MAX)
        return error_set(err, LOCHAN_REFUSED, "a footer of %zu bytes is too large", encoded->size);
    uint32_t size = (uint32_t)encoded->size;
    buffer_append(encoded, &size, sizeof size);
    buffer_append_text(encoded, MAGIC);
    TRY(buffer_status(encoded, err));
    return put(assembly, buffer_bytes(encoded), err);
}

lochan_status assembly_end(struct assembly *assembly, const struct parquet_key_value *key_values,
                           size_t key_value_count, lochan_error *err) {
    TRY(buffer_status(&assembly->column_indexes, err));
    TRY(buffer_status(&assembly->offset_indexes, err));
    struct parquet_footer *footer = &assembly->footer;
    footer->row_groups = BUFFER_ITEMS(&assembly->row_groups, struct parquet_row_group);
    footer->row_group_count = BUFFER_COUNT(&assembly->row_groups, struct parquet_row_group);
    footer->key_values = key_values;
    footer->key_value_count = key_value_count;
    footer->created_by = bytes_of(version_created_by());
    for (size_t i = 0; i < footer->row_group_count; i++) {
        for (size_t leaf = 0; leaf < footer->leaf_count; leaf++) {
            struct parquet_chunk *chunk = &footer->row_groups[i].chunks[leaf];
            chunk->column_index.offset += assembly->size;
            chunk->offset_index.offset += assembly->size + assembly->column_indexes.size;
        }
    }
    TRY(put(assembly, buffer_bytes(&assembly->column_indexes), err));
    TRY(put(assembly, buffer_bytes(&assembly->offset_indexes), err));
    struct buffer encoded = {0};
    lochan_status status = put_footer(assembly, &encoded, err);
    buffer_release(&encoded);
    return status;
}
