/* Statistics as zones. */
#include "format/parquet/read/convert.h"
#include "format/parquet/read/leaf_reader.h"

struct zone_builder {
    const struct parquet_footer *footer;
    size_t leaf_index;
    const struct parquet_leaf *leaf; /* NULL for a nested column */
    struct buffer plain;
    struct column pair; /* the bounds at hand */
    struct zone_map *map;
};

static lochan_status add_bound(struct zone_builder *builder, struct bytes bound,
                               lochan_error *err) {
    if (type_is_bytes(builder->leaf->field->type)) {
        column_append_bytes(&builder->pair, bound);
        return column_status(&builder->pair, err);
    }
    /* The copy has the slack that a footer lacks. */
    buffer_clear(&builder->plain);
    buffer_append_bytes(&builder->plain, bound);
    TRY(buffer_status(&builder->plain, err));
    struct parquet_values value = {
        .count = 1, .width = bound.size, .plain = buffer_bytes(&builder->plain)};
    size_t refused;
    TRY(convert_values(builder->leaf, (struct value_span){.values = &value, .count = 1},
                       &builder->pair, &refused, err));
    column_add_row(&builder->pair);
    return LOCHAN_OK;
}

/* Writers do not tell the two zeros apart, so a bound of zero must admit both. */
static void widen_zeros(struct column *pair) {
    if (pair->field->type == TYPE_FLOAT) {
        float *bounds = COLUMN_VALUES(pair, float);
        if (bounds[0] == 0) bounds[0] = -0.0F;
        if (bounds[1] == 0) bounds[1] = 0.0F;
    } else if (pair->field->type == TYPE_DOUBLE) {
        double *bounds = COLUMN_VALUES(pair, double);
        if (bounds[0] == 0) bounds[0] = -0.0;
        if (bounds[1] == 0) bounds[1] = 0.0;
    }
}

/* Fills the pair, or returns LOCHAN_REFUSED if the statistics have no bounds worth using. */
static lochan_status find_bounds(struct zone_builder *builder,
                                 const struct parquet_statistics *statistics, lochan_error *err) {
    if (!builder->leaf || !parquet_bounds_are_trusted(builder->footer, builder->leaf_index,
                                                      builder->leaf, statistics))
        return LOCHAN_REFUSED;
    column_clear(&builder->pair);
    TRY(add_bound(builder, statistics->min, err));
    TRY(add_bound(builder, statistics->max, err));
    widen_zeros(&builder->pair);
    return column_compare(&builder->pair, 0, &builder->pair, 1) <= 0 ? LOCHAN_OK : LOCHAN_REFUSED;
}

static uint64_t count_nulls(const struct zone_builder *builder, struct row_range rows,
                            const struct parquet_statistics *statistics) {
    if (!builder->leaf) return ZONE_UNKNOWN_COUNT;
    if (builder->leaf->max_definition == 0) return 0;
    bool known = parquet_null_count_is_trusted(builder->footer, builder->leaf, statistics) &&
                 (uint64_t)statistics->null_count <= rows.end - rows.begin;
    return known ? (uint64_t)statistics->null_count : ZONE_UNKNOWN_COUNT;
}

static lochan_status add_zone(struct zone_builder *builder, struct row_range rows,
                              const struct parquet_statistics *statistics, lochan_error *err) {
    if (rows.begin == rows.end) return LOCHAN_OK;
    struct zone_map *map = builder->map;
    struct zone zone = {.rows = rows, .null_count = count_nulls(builder, rows, statistics)};
    buffer_append(&map->zones, &zone, sizeof zone);
    lochan_status status = find_bounds(builder, statistics, NULL);
    if (status == LOCHAN_NO_MEMORY) return error_no_memory(err);
    if (status == LOCHAN_OK) {
        column_append_range(&map->least, &builder->pair, 0, 1);
        column_append_range(&map->greatest, &builder->pair, 1, 1);
    } else {
        column_append_nulls(&map->least, 1);
        column_append_nulls(&map->greatest, 1);
    }
    TRY(column_status(&map->least, err));
    TRY(column_status(&map->greatest, err));
    return buffer_status(&map->zones, err);
}

static lochan_status add_group(struct zone_builder *builder, const struct parquet_row_group *group,
                               const struct parquet_page_index *index, lochan_error *err) {
    struct row_range rows = {group->first_row, row_group_end(group)};
    if (!index->statistics)
        return add_zone(builder, rows, &group->chunks[builder->leaf_index].statistics, err);
    for (size_t i = 0; i < index->page_count; i++) {
        struct row_range page = {rows.begin + index->locations[i].first_row, rows.end};
        if (i + 1 < index->page_count) page.end = rows.begin + index->locations[i + 1].first_row;
        TRY(add_zone(builder, page, &index->statistics[i], err));
    }
    return LOCHAN_OK;
}

static lochan_status add_groups(struct zone_builder *builder, struct storage_reader *file,
                                bool by_page, lochan_error *err) {
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < builder->footer->row_group_count && status == LOCHAN_OK; i++) {
        const struct parquet_row_group *group = &builder->footer->row_groups[i];
        const struct parquet_chunk *chunk = &group->chunks[builder->leaf_index];
        struct parquet_page_index index = {0};
        struct arena arena = {0};
        if (by_page && builder->leaf && chunk->column_index.size)
            status =
                parquet_load_page_index(file, chunk, group->row_count, true, &arena, &index, err);
        if (status == LOCHAN_OK) status = add_group(builder, group, &index, err);
        arena_release(&arena);
    }
    return status;
}

lochan_status parquet_zones(struct parquet_reader *reader, size_t column, bool by_page,
                            struct zone_map *out, lochan_error *err) {
    const struct parquet_layout *layout = parquet_layout(reader);
    TRY(parquet_check_column(reader, column, err));
    const struct field *field = &layout->schema.children[column];
    size_t leaf_index = layout->first_leaves[column];
    struct zone_builder builder = {
        .footer = parquet_footer(reader),
        .leaf_index = leaf_index,
        .leaf = type_is_nested(field->type) ? NULL : &layout->leaves[leaf_index],
        .map = out,
    };
    lochan_status status;
    TRY_OR_DONE(column_init(&out->least, field, err));
    TRY_OR_DONE(column_init(&out->greatest, field, err));
    TRY_OR_DONE(column_init(&builder.pair, field, err));
    status = add_groups(&builder, parquet_file(reader), by_page, err);
done:
    column_release(&builder.pair);
    buffer_release(&builder.plain);
    return parquet_wrap_error(reader, leaf_index, status, err);
}
