/* Which writers and statistics can be believed. A wrong bound would hide rows from a scan, or a
 * stored key from an upsert, so a doubtful one is not used. */
#include "base/cursor.h"
#include "format/parquet/leaf.h"

#define ORDER_BIT(order) (1U << (order))
#define UNLESS_SIGNED                                                                              \
    (ORDER_BIT(PARQUET_ORDER_UNSIGNED) | ORDER_BIT(PARQUET_ORDER_BYTES) |                          \
     ORDER_BIT(PARQUET_ORDER_DECIMAL))

/* Programs that compared values of these orders wrongly, and the release that put it right. */
static const struct {
    const char *program;
    int major, minor;
    unsigned orders;
} wrong_bounds[] = {
    {"parquet-mr", 1, 10, UNLESS_SIGNED},
    {"parquet-cpp", 1, 3, UNLESS_SIGNED},
    {"parquet-cpp", 4, 0, ORDER_BIT(PARQUET_ORDER_DECIMAL)},
    {"parquet-cpp-arrow", 4, 0, ORDER_BIT(PARQUET_ORDER_DECIMAL)},
};

static bool take_text(struct cursor *in, const char *text) {
    struct cursor ahead = *in;
    if (!bytes_is(cursor_take(&ahead, strlen(text)), text)) return false;
    *in = ahead;
    return true;
}

static int take_number(struct cursor *in) {
    int number = 0;
    while (in->left && *in->at >= '0' && *in->at <= '9' && number < 100000)
        number = number * 10 + (cursor_byte(in) - '0');
    take_text(in, ".");
    return number;
}

bool parquet_written_before(const struct parquet_footer *footer, const char *program, int major,
                            int minor, int patch) {
    struct cursor in = cursor_over(footer->created_by);
    if (!take_text(&in, program) || (in.left && *in.at != ' ')) return false;
    if (!take_text(&in, " version ")) return true;
    const int release[] = {major, minor, patch};
    for (size_t i = 0; i < COUNT_OF(release); i++) {
        int number = take_number(&in);
        if (number != release[i]) return number < release[i];
    }
    return false;
}

static bool is_nan(struct bytes value) {
    if (value.size == 8) return (load_le64(value.data) << 1) > 0x7ff0000000000000ULL << 1;
    if (value.size == 4) return (load_le32(value.data) << 1) > 0x7f800000U << 1;
    return ((value.data[1] & 0x7f) << 8 | value.data[0]) > 0x7c00;
}

static bool is_sound_bound(const struct parquet_leaf *leaf, struct bytes bound) {
    if (leaf->order == PARQUET_ORDER_BYTES) return true;
    if (leaf->width == 0) return bound.size > 0;
    if (bound.size != leaf->width) return false;
    if (leaf->element->physical == PARQUET_BOOLEAN) return bound.data[0] <= 1;
    return leaf->order != PARQUET_ORDER_FLOAT || !is_nan(bound);
}

/* Whether the signed comparison behind the old `min` and `max` is the leaf's order too. */
static bool is_legacy_order(const struct parquet_leaf *leaf) {
    int32_t physical = leaf->element->physical;
    return leaf->order == PARQUET_ORDER_SIGNED || physical == PARQUET_BOOLEAN ||
           physical == PARQUET_FLOAT || physical == PARQUET_DOUBLE;
}

bool parquet_bounds_are_trusted(const struct parquet_footer *footer, size_t leaf_index,
                                const struct parquet_leaf *leaf,
                                const struct parquet_statistics *statistics) {
    if (!statistics->has_bounds || leaf->order == PARQUET_ORDER_NONE) return false;
    if (statistics->legacy_bounds ? !is_legacy_order(leaf)
                                  : !footer->type_ordered || !footer->type_ordered[leaf_index])
        return false;
    for (size_t i = 0; i < COUNT_OF(wrong_bounds); i++) {
        if ((wrong_bounds[i].orders & ORDER_BIT(leaf->order)) &&
            parquet_written_before(footer, wrong_bounds[i].program, wrong_bounds[i].major,
                                   wrong_bounds[i].minor, 0))
            return false;
    }
    return is_sound_bound(leaf, statistics->min) && is_sound_bound(leaf, statistics->max);
}

bool parquet_null_count_is_trusted(const struct parquet_footer *footer,
                                   const struct parquet_leaf *leaf,
                                   const struct parquet_statistics *statistics) {
    if (statistics->null_count < 0 || (statistics->null_page && statistics->null_count == 0))
        return false;
    /* Arrow before 6 counted no nulls in its dictionary arrays of text. */
    return leaf->width || !(parquet_written_before(footer, "parquet-cpp", 6, 0, 0) ||
                            parquet_written_before(footer, "parquet-cpp-arrow", 6, 0, 0));
}
