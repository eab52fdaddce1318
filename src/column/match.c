/* Pairing the children of two structs by name. */
#include "base/memory.h"
#include "base/name_set.h"
#include "column/schema.h"

#define SEVERAL (FIELD_ABSENT - 1)

/* Finds children by one spelling of their names. */
struct name_index {
    struct name_set names;
    struct buffer children; /* size_t for each name: the child, or SEVERAL */
};

struct matcher {
    const struct field *parent;
    struct name_index exact, folded;
    struct buffer spelling;
};

static lochan_status index_add(struct name_index *index, struct bytes name, size_t child,
                               lochan_error *err) {
    uint32_t number;
    TRY(name_set_add(&index->names, name, &number, err));
    if (number < BUFFER_COUNT(&index->children, size_t))
        BUFFER_ITEMS(&index->children, size_t)[number] = SEVERAL;
    else
        buffer_append(&index->children, &child, sizeof child);
    return buffer_status(&index->children, err);
}

static size_t index_find(const struct name_index *index, struct bytes name) {
    uint32_t number = name_set_find(&index->names, name);
    const size_t *children = BUFFER_ITEMS(&index->children, size_t);
    return children && number != NAME_ABSENT ? children[number] : FIELD_ABSENT;
}

static void index_release(struct name_index *index) {
    name_set_release(&index->names);
    buffer_release(&index->children);
}

lochan_status schema_fold_name(const char *name, struct buffer *out, lochan_error *err) {
    buffer_clear(out);
    field_avro_name(name, out);
    for (size_t i = 0; i < out->size; i++)
        if (out->data[i] >= 'A' && out->data[i] <= 'Z') out->data[i] |= 0x20;
    return buffer_status(out, err);
}

static lochan_status matcher_fill(struct matcher *matcher, lochan_error *err) {
    for (size_t i = 0; i < matcher->parent->child_count; i++) {
        const char *name = matcher->parent->children[i].name;
        TRY(index_add(&matcher->exact, bytes_of(name), i, err));
        TRY(schema_fold_name(name, &matcher->spelling, err));
        TRY(index_add(&matcher->folded, buffer_bytes(&matcher->spelling), i, err));
    }
    return LOCHAN_OK;
}

static lochan_status matcher_find(struct matcher *matcher, const char *name, size_t *out,
                                  lochan_error *err) {
    *out = index_find(&matcher->exact, bytes_of(name));
    if (*out == FIELD_ABSENT) {
        TRY(schema_fold_name(name, &matcher->spelling, err));
        *out = index_find(&matcher->folded, buffer_bytes(&matcher->spelling));
    }
    if (*out == SEVERAL) {
        *out = field_match(matcher->parent, name);
    } else if (*out != FIELD_ABSENT) {
        /* Names that fold alike need not match: "a b" and "a-b". */
        struct field only = {.child_count = 1, .children = &matcher->parent->children[*out]};
        if (field_match(&only, name) == FIELD_ABSENT) *out = FIELD_ABSENT;
    }
    return LOCHAN_OK;
}

lochan_status schema_match(const struct field *from, const struct field *to, size_t *targets,
                           lochan_error *err) {
    struct matcher matcher = {.parent = to};
    lochan_status status = matcher_fill(&matcher, err);
    for (size_t i = 0; status == LOCHAN_OK && i < from->child_count; i++)
        status = matcher_find(&matcher, from->children[i].name, &targets[i], err);
    index_release(&matcher.exact);
    index_release(&matcher.folded);
    buffer_release(&matcher.spelling);
    return status;
}

bool schema_same_names(const struct field *a, const struct field *b) {
    if (a->child_count != b->child_count) return false;
    for (size_t i = 0; i < a->child_count; i++)
        if (strcmp(a->children[i].name, b->children[i].name) != 0) return false;
    return true;
}

static lochan_status invert(const struct field *from, const struct field *to, const size_t *targets,
                            bool exact_names, size_t *sources, lochan_error *err) {
    for (size_t i = 0; i < from->child_count; i++) {
        if (targets[i] == FIELD_ABSENT) continue;
        const char *name = from->children[i].name, *wanted = to->children[targets[i]].name;
        if ((strcmp(name, wanted) == 0) != exact_names) continue;
        size_t *source = &sources[targets[i]];
        if (*source == FIELD_ABSENT)
            *source = i;
        else if (exact_names || strcmp(from->children[*source].name, wanted) != 0)
            return error_set(err, LOCHAN_REFUSED, "columns %s and %s both stand for %s",
                             from->children[*source].name, name, wanted);
    }
    return LOCHAN_OK;
}

lochan_status schema_sources(const struct field *from, const struct field *to, size_t *sources,
                             lochan_error *err) {
    bool in_order = schema_same_names(from, to);
    for (size_t i = 0; i < to->child_count; i++) sources[i] = in_order ? i : FIELD_ABSENT;
    if (in_order) return LOCHAN_OK;
    size_t *targets = mem_calloc(from->child_count, sizeof *targets);
    lochan_status status = targets ? schema_match(from, to, targets, err) : error_no_memory(err);
    if (status == LOCHAN_OK) status = invert(from, to, targets, true, sources, err);
    if (status == LOCHAN_OK) status = invert(from, to, targets, false, sources, err);
    mem_free(targets);
    return status;
}
