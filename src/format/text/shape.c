#include "format/text/shape.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/memory.h"

static lochan_status new_child(struct shape *parent, uint32_t block, struct shape **out,
                               lochan_error *err) {
    struct shape *root = parent;
    while (root->parent) root = root->parent;
    if (root->descendants == LIMIT_FIELDS)
        return error_set(err, LOCHAN_REFUSED,
                         "there are more than %d columns and members; objects whose keys are data "
                         "need a table with a map column",
                         LIMIT_FIELDS);
    *out = mem_calloc(1, sizeof **out);
    if (!*out) return error_no_memory(err);
    (*out)->parent = parent;
    (*out)->arrival = (uint64_t)block << 32 | root->descendants++;
    return LOCHAN_OK;
}

lochan_status shape_add_member(struct shape *shape, struct bytes name, uint32_t block,
                               lochan_error *err) {
    if (name.size && memchr(name.data, 0, name.size))
        return error_set(err, LOCHAN_REFUSED, "a name holds a NUL character");
    struct shape *member;
    if (!buffer_reserve(&shape->members, sizeof(struct shape *))) return error_no_memory(err);
    TRY(new_child(shape, block, &member, err));
    buffer_append(&shape->members, &member, sizeof(struct shape *));
    uint32_t number;
    TRY(name_set_add(&shape->names, name, &number, err));
    member->name = (const char *)name_set_get(&shape->names, number).data;
    size_t match = shape->target ? field_match(shape->target, member->name) : FIELD_ABSENT;
    if (match != FIELD_ABSENT) member->target = &shape->target->children[match];
    return LOCHAN_OK;
}

lochan_status shape_need_element(struct shape *shape, lochan_error *err) {
    if (shape->element) return LOCHAN_OK;
    TRY(new_child(shape, 0, &shape->element, err));
    const struct field *target = shape->target;
    if (target) shape->element->target = &target->children[target->child_count - 1];
    return LOCHAN_OK;
}

lochan_status shape_merge(struct shape *into, const struct shape *from, lochan_error *err) {
    evidence_merge(&into->evidence, &from->evidence);
    for (uint32_t i = 0; i < shape_member_count(from); i++) {
        const struct shape *other = shape_member_at(from, i);
        size_t number = shape_find(into, bytes_of(other->name), i);
        if (number == NAME_ABSENT) {
            number = shape_member_count(into);
            TRY(shape_add_member(into, bytes_of(other->name), UINT32_MAX, err));
        }
        struct shape *own = shape_member_at(into, number);
        own->arrival = MIN(own->arrival, other->arrival);
        TRY(shape_merge(own, other, err));
    }
    if (!from->element) return LOCHAN_OK;
    TRY(shape_need_element(into, err));
    return shape_merge(into->element, from->element, err);
}

static int compare_arrivals(const void *a, const void *b) {
    uint64_t first = (*(struct shape *const *)a)->arrival;
    uint64_t second = (*(struct shape *const *)b)->arrival;
    return (first > second) - (first < second);
}

lochan_status shape_sort(struct shape *shape, lochan_error *err) {
    if (shape->element) TRY(shape_sort(shape->element, err));
    size_t count = shape_member_count(shape);
    if (count == 0) return LOCHAN_OK;
    qsort(shape->members.data, count, sizeof(struct shape *), compare_arrivals);
    struct name_set unsorted = shape->names;
    shape->names = (struct name_set){0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < count; i++) {
        struct shape *member = shape_member_at(shape, i);
        uint32_t number;
        TRY_OR_DONE(name_set_add(&shape->names, bytes_of(member->name), &number, err));
        member->name = (const char *)name_set_get(&shape->names, number).data;
        TRY_OR_DONE(shape_sort(member, err));
    }
done:
    name_set_release(&unsorted);
    return status;
}

static void free_child(struct shape *child) {
    if (child) shape_release(child);
    mem_free(child);
}

void shape_release(struct shape *shape) {
    for (size_t i = 0; i < shape_member_count(shape); i++) free_child(shape_member_at(shape, i));
    free_child(shape->element);
    buffer_release(&shape->members);
    name_set_release(&shape->names);
    *shape = (struct shape){0};
}

void shape_append_path(const struct shape *shape, struct buffer *out) {
    if (!shape->parent) return;
    shape_append_path(shape->parent, out);
    if (shape->name && shape->parent->parent) buffer_append_byte(out, '.');
    buffer_append_text(out, shape->name ? shape->name : "[]");
}
