/* The columns that a text file has, at every level, with the evidence about each. */
#ifndef LOCHAN_FORMAT_TEXT_SHAPE_H
#define LOCHAN_FORMAT_TEXT_SHAPE_H

#include "base/name_set.h"
#include "format/text/evidence.h"

struct shape {
    struct evidence evidence;
    const struct field *target; /* the table's field, or NULL if the type is to be inferred */
    struct notation notation;
    const char *name;
    struct shape *parent;
    struct shape *element; /* of a list, or the value of a map */
    struct name_set names; /* numbered as the members are */
    struct buffer members; /* struct shape * */
    uint64_t arrival;      /* orders the members as the file first shows them */
    size_t descendants;    /* counted at the root only */
    struct shape *pooled;  /* the same column in the shape of all files together */
    bool undecided;        /* the file leaves the notation open */
};

static inline size_t shape_member_count(const struct shape *shape) {
    return BUFFER_COUNT(&shape->members, struct shape *);
}

static inline struct shape *shape_member_at(const struct shape *shape, size_t number) {
    return BUFFER_ITEMS(&shape->members, struct shape *)[number];
}

/* The number of a member, or NAME_ABSENT. Trying `guess` first spares most rows the hashing. */
static inline uint32_t shape_find(const struct shape *shape, struct bytes name, uint32_t guess) {
    if (guess < shape_member_count(shape) && bytes_equal(name_set_get(&shape->names, guess), name))
        return guess;
    return name_set_find(&shape->names, name);
}

/* Adds a member that `shape` lacks, as its last. `block` is where it was found. */
lochan_status shape_add_member(struct shape *shape, struct bytes name, uint32_t block,
                               lochan_error *err);
/* Makes sure that `shape` has an element. */
lochan_status shape_need_element(struct shape *shape, lochan_error *err);
/* Adds what another reader of the same file found. */
lochan_status shape_merge(struct shape *into, const struct shape *from, lochan_error *err);
/* Numbers the members by their arrival, at every level. */
lochan_status shape_sort(struct shape *shape, lochan_error *err);
/* Frees what is below a root. */
void shape_release(struct shape *shape);

/* Such as "address.city". */
void shape_append_path(const struct shape *shape, struct buffer *out);

#endif
