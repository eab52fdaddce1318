/* From the elements of a schema to fields and leaves, by the format's rules for lists and maps and
 * their older shapes. */
#include "base/limits.h"
#include "base/utf8.h"
#include "format/parquet/read/leaf_type.h"

struct builder {
    const struct parquet_element *next, *end;
    struct arena *arena;
    struct parquet_layout *layout;
    struct parquet_leaf *leaves;
    size_t column;
    struct bytes path[2 * LIMIT_NESTING + 2]; /* a list or map takes two elements */
    struct parquet_step steps[LIMIT_NESTING];
    lochan_error *err;
};

/* Where a field stands: how much of the builder's path and steps lead to it, and the levels that
 * its ancestors have used. */
struct place {
    size_t path_length, step_count, child;
    uint8_t slot, definition, repetition;
};

static lochan_status add_field(struct builder *builder, struct place place, struct field *field);

static lochan_status malformed(const struct builder *builder, const char *what) {
    return error_set(builder->err, LOCHAN_CORRUPT, "the schema has %s", what);
}

static lochan_status take_element(struct builder *builder, struct place *place,
                                  const struct parquet_element **out) {
    if (builder->next == builder->end || builder->next->child_count >= builder->end - builder->next)
        return malformed(builder, "fewer elements than its groups count");
    *out = builder->next++;
    builder->path[place->path_length++] = (*out)->name;
    return LOCHAN_OK;
}

static lochan_status add_step(struct builder *builder, struct place *place,
                              const struct field *field) {
    if (place->step_count == LIMIT_NESTING)
        return error_set(builder->err, LOCHAN_REFUSED, "its type nests over %d levels deep",
                         LIMIT_NESTING);
    builder->steps[place->step_count++] = (struct parquet_step){
        .field = field,
        .child = place->child,
        .slot = place->slot,
        .defined = place->definition,
        .repetition = place->repetition,
        .leads = true,
    };
    return LOCHAN_OK;
}

static struct place inside_repetition(struct place place) {
    place.slot = ++place.definition;
    place.repetition++;
    place.child = 0;
    return place;
}

static lochan_status make_nested(struct builder *builder, struct field *field, enum type type,
                                 size_t child_count, struct field **children) {
    *children = arena_alloc(builder->arena, child_count, sizeof **children);
    if (!*children) return error_no_memory(builder->err);
    field->type = type;
    field->child_count = child_count;
    field->children = *children;
    if (type == TYPE_LIST) (*children)->name = "element";
    builder->layout->has_lists |= type == TYPE_LIST;
    return LOCHAN_OK;
}

static lochan_status add_leaf(struct builder *builder, const struct parquet_element *element,
                              struct place place, struct field *field) {
    struct parquet_leaf *leaf = &builder->leaves[builder->layout->leaf_count++];
    *leaf = (struct parquet_leaf){
        .element = element,
        .field = field,
        .column = builder->column,
        .max_definition = place.definition,
        .max_repetition = place.repetition,
        .path_length = place.path_length,
        .path = arena_copy(builder->arena, builder->path, place.path_length, sizeof *leaf->path),
        .step_count = place.step_count,
        .steps = arena_copy(builder->arena, builder->steps, place.step_count, sizeof *leaf->steps),
    };
    if (!leaf->path || !leaf->steps) return error_no_memory(builder->err);
    for (size_t i = 0; i < place.step_count; i++) builder->steps[i].leads = false;
    return parquet_leaf_set_type(leaf, field, builder->err);
}

static lochan_status add_struct(struct builder *builder, const struct parquet_element *group,
                                struct place place, struct field *field) {
    if (group->child_count == 0)
        return error_set(builder->err, LOCHAN_REFUSED, "Hudi cannot hold an empty struct");
    struct field *members;
    TRY(make_nested(builder, field, TYPE_STRUCT, (size_t)group->child_count, &members));
    for (place.child = 0; place.child < field->child_count; place.child++)
        TRY(add_field(builder, place, &members[place.child]));
    return LOCHAN_OK;
}

static lochan_status add_type(struct builder *builder, const struct parquet_element *element,
                              struct place place, struct field *field);

/* Takes the one repeated element that a list or map holds. */
static lochan_status take_repeated(struct builder *builder, const struct parquet_element *group,
                                   struct place *place, const struct parquet_element **out) {
    if (group->child_count != 1 || builder->next->repetition != PARQUET_REPEATED)
        return malformed(builder, "a list or map without exactly one repeated element");
    *place = inside_repetition(*place);
    return take_element(builder, place, out);
}

/* Whether a list's repeated element is its value, and not a wrapper around the value. */
static bool is_two_level(const struct parquet_element *list,
                         const struct parquet_element *repeated) {
    if (repeated->child_count != 1 || repeated[1].repetition == PARQUET_REPEATED) return true;
    struct bytes name = repeated->name;
    size_t stem = list->name.size;
    return bytes_is(name, "array") ||
           (name.size > stem && bytes_equal((struct bytes){name.data, stem}, list->name) &&
            bytes_is((struct bytes){name.data + stem, name.size - stem}, "_tuple"));
}

static lochan_status add_list(struct builder *builder, const struct parquet_element *group,
                              struct place place, struct field *field) {
    const struct parquet_element *repeated;
    struct field *element;
    TRY(take_repeated(builder, group, &place, &repeated));
    TRY(make_nested(builder, field, TYPE_LIST, 1, &element));
    if (!is_two_level(group, repeated)) return add_field(builder, place, element);
    builder->layout->has_two_level_lists = true;
    return add_type(builder, repeated, place, element);
}

static lochan_status add_map(struct builder *builder, const struct parquet_element *group,
                             struct place place, struct field *field) {
    const struct parquet_element *entry;
    struct field *children;
    TRY(take_repeated(builder, group, &place, &entry));
    if (entry->child_count == 1) { /* keys alone */
        TRY(make_nested(builder, field, TYPE_LIST, 1, &children));
        return add_field(builder, place, children);
    }
    if (entry->child_count != 2) return malformed(builder, "a map that is not of keys and values");
    TRY(make_nested(builder, field, TYPE_MAP, 2, &children));
    children[0].name = "key";
    children[1].name = "value";
    for (; place.child < 2; place.child++) TRY(add_field(builder, place, &children[place.child]));
    /* Presto and Hive declare keys optional. A null one is refused when it is read. */
    children[0].nullable = false;
    return LOCHAN_OK;
}

/* `place` already counts the element's own repetition. */
static lochan_status add_type(struct builder *builder, const struct parquet_element *element,
                              struct place place, struct field *field) {
    TRY(add_step(builder, &place, field));
    if (element->physical != PARQUET_ABSENT) return add_leaf(builder, element, place, field);
    switch (parquet_element_modernize(element).logical) {
    case PARQUET_LOGICAL_LIST: return add_list(builder, element, place, field);
    case PARQUET_LOGICAL_MAP: return add_map(builder, element, place, field);
    default: return add_struct(builder, element, place, field);
    }
}

static lochan_status name_field(struct builder *builder, struct bytes name, struct field *field) {
    if (field->name) return LOCHAN_OK;
    if (!utf8_is_valid(name) || (name.size && memchr(name.data, 0, name.size)))
        return malformed(builder, "a name that is not UTF-8 text");
    field->name = arena_text(builder->arena, name);
    return field->name ? LOCHAN_OK : error_no_memory(builder->err);
}

static lochan_status add_field(struct builder *builder, struct place place, struct field *field) {
    const struct parquet_element *element;
    TRY(take_element(builder, &place, &element));
    TRY(name_field(builder, element->name, field));
    if (element->repetition != PARQUET_REPEATED) {
        field->nullable = element->repetition == PARQUET_OPTIONAL;
        place.definition += field->nullable;
        return add_type(builder, element, place, field);
    }
    /* Outside a list or map, a repeated element is a list of its own. */
    struct field *value;
    TRY(add_step(builder, &place, field));
    TRY(make_nested(builder, field, TYPE_LIST, 1, &value));
    builder->layout->has_two_level_lists = true;
    return add_type(builder, element, inside_repetition(place), value);
}

lochan_status parquet_layout_build(const struct parquet_element *elements, size_t element_count,
                                   struct arena *arena, struct parquet_layout *out,
                                   lochan_error *err) {
    struct builder builder = {
        .next = elements,
        .end = elements + element_count,
        .arena = arena,
        .layout = out,
        .err = err,
    };
    *out = (struct parquet_layout){0};
    if (element_count > LIMIT_FIELDS)
        return error_set(err, LOCHAN_REFUSED, "the schema has over %d elements", LIMIT_FIELDS);
    const struct parquet_element *root;
    struct field *columns;
    TRY(take_element(&builder, &(struct place){0}, &root));
    size_t count = (size_t)root->child_count;
    TRY(make_nested(&builder, &out->schema, TYPE_STRUCT, count, &columns));
    size_t *first_leaves = arena_alloc(arena, count + 1, sizeof *first_leaves);
    out->first_leaves = first_leaves;
    out->leaves = builder.leaves = arena_alloc(arena, element_count, sizeof *builder.leaves);
    out->schema.name = arena_text(arena, root->name);
    if (!first_leaves || !builder.leaves || !out->schema.name) return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        builder.column = i;
        lochan_status status = add_field(&builder, (struct place){.child = i}, &columns[i]);
        if (status != LOCHAN_OK)
            return error_wrap(err, status, "column %.*s", BYTES_QUOTED(builder.path[0]));
        first_leaves[i + 1] = out->leaf_count;
    }
    return builder.next == builder.end ? LOCHAN_OK
                                       : malformed(&builder, "more elements than its groups count");
}
