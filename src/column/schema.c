#include "column/schema.h"

#include <stdio.h>

#include "base/limits.h"
#include "base/name_set.h"

/* What every step of a walk over a schema needs. */
struct walk {
    struct context *context;
    struct arena *arena;
    struct schema_policy policy;
    lochan_error *err;
};

/* For messages; the root's is empty. */
struct path {
    char text[192];
};

static struct path path_below(const char *path, const char *name) {
    struct path below;
    (void)snprintf(below.text, sizeof below.text, "%s%s%s", path, *path ? "." : "", name);
    return below;
}

static const char *element_name(enum type type, size_t index) {
    return type == TYPE_LIST ? "element" : index == 0 ? "key" : "value";
}

static lochan_status new_schema(const struct walk *walk, struct field schema,
                                const struct field **out) {
    *out = arena_copy(walk->arena, &schema, 1, sizeof schema);
    return *out ? LOCHAN_OK : error_no_memory(walk->err);
}

/* Pairs the members of two structs, and refuses two that stand for one. `members` starts as those
 * of `to`, with room for all of `from`. */
struct pairing {
    size_t *targets; /* for each member of `from` */
    size_t *sources; /* for each member of `to` */
    struct field *members;
};

static lochan_status pair_members(const struct walk *walk, const struct field *from,
                                  const struct field *to, const char *path, struct pairing *out) {
    out->targets = arena_alloc(walk->arena, from->child_count, sizeof *out->targets);
    out->sources = arena_alloc(walk->arena, to->child_count, sizeof *out->sources);
    out->members =
        arena_alloc(walk->arena, from->child_count + to->child_count, sizeof *out->members);
    if (!out->targets || !out->sources || !out->members) return error_no_memory(walk->err);
    for (size_t i = 0; i < to->child_count; i++) {
        out->sources[i] = FIELD_ABSENT;
        out->members[i] = to->children[i];
    }
    TRY(schema_match(from, to, out->targets, walk->err));
    for (size_t i = 0; i < from->child_count; i++) {
        size_t target = out->targets[i];
        if (target == FIELD_ABSENT) continue;
        if (out->sources[target] != FIELD_ABSENT)
            return error_set(walk->err, LOCHAN_REFUSED, "columns %s and %s both stand for %s",
                             path_below(path, from->children[out->sources[target]].name).text,
                             path_below(path, from->children[i].name).text,
                             path_below(path, to->children[target].name).text);
        out->sources[target] = i;
    }
    return LOCHAN_OK;
}

/* ---- Unifying ---- */

static unsigned whole_digits(const struct field *field) {
    if (field->type == TYPE_DECIMAL) return (unsigned)MAX(field->precision - field->scale, 0);
    return field->type == TYPE_INT32 ? 10 : 19;
}

static unsigned scale_of(const struct field *field) {
    return field->type == TYPE_DECIMAL ? field->scale : 0;
}

static struct field unify_numbers(const struct field *a, const struct field *b) {
    if (type_is_real(a->type) || type_is_real(b->type))
        return (struct field){.type = a->type == b->type ? a->type : TYPE_DOUBLE};
    if (a->type != TYPE_DECIMAL && b->type != TYPE_DECIMAL)
        return (struct field){.type = a->type == b->type ? a->type : TYPE_INT64};
    unsigned scale = MAX(scale_of(a), scale_of(b));
    unsigned precision = MAX(whole_digits(a), whole_digits(b)) + scale;
    return (struct field){.type = TYPE_DECIMAL,
                          .precision = (uint8_t)MIN(precision, LIMIT_DECIMAL_PRECISION),
                          .scale = (uint8_t)scale};
}

static struct field unify_times(const struct field *a, const struct field *b) {
    if (a->type == TYPE_DATE) return *b;
    if (b->type == TYPE_DATE) return *a;
    bool a_is_finer = time_unit_per_second(a->unit) > time_unit_per_second(b->unit);
    return (struct field){.type = TYPE_TIMESTAMP,
                          .unit = a_is_finer ? a->unit : b->unit,
                          .local = a->local && b->local};
}

static bool unify_scalars(const struct field *a, const struct field *b, struct field *out) {
    if (type_is_nested(a->type) || type_is_nested(b->type)) return false;
    if (type_is_number(a->type) && type_is_number(b->type))
        *out = unify_numbers(a, b);
    else if (type_is_time(a->type) && type_is_time(b->type))
        *out = unify_times(a, b);
    else if (a->type == b->type || (type_is_bytes(a->type) && type_is_bytes(b->type)))
        *out = (struct field){.type = a->type == b->type ? a->type : TYPE_BINARY};
    else if (a->type == TYPE_STRING || b->type == TYPE_STRING)
        *out = (struct field){.type = TYPE_STRING};
    else
        return false;
    return true;
}

static lochan_status unify(const struct walk *walk, const struct field *a, const struct field *b,
                           const char *path, struct field *out);

static lochan_status unify_structs(const struct walk *walk, const struct field *a,
                                   const struct field *b, const char *path, struct field *out) {
    struct pairing pairing;
    TRY(pair_members(walk, b, a, path, &pairing));
    *out = (struct field){
        .type = TYPE_STRUCT, .child_count = a->child_count, .children = pairing.members};
    for (size_t i = 0; i < a->child_count; i++)
        if (pairing.sources[i] == FIELD_ABSENT) pairing.members[i].nullable = true;
    for (size_t i = 0; i < b->child_count; i++) {
        size_t target = pairing.targets[i];
        if (target != FIELD_ABSENT) {
            TRY(unify(walk, &a->children[target], &b->children[i],
                      path_below(path, a->children[target].name).text, &pairing.members[target]));
        } else {
            pairing.members[out->child_count] = b->children[i];
            pairing.members[out->child_count++].nullable = true;
        }
    }
    return LOCHAN_OK;
}

static lochan_status unify_elements(const struct walk *walk, const struct field *a,
                                    const struct field *b, const char *path, struct field *out) {
    struct field *elements = arena_alloc(walk->arena, a->child_count, sizeof *elements);
    if (!elements) return error_no_memory(walk->err);
    *out = (struct field){.type = a->type, .child_count = a->child_count, .children = elements};
    for (size_t i = 0; i < a->child_count; i++)
        TRY(unify(walk, &a->children[i], &b->children[i],
                  path_below(path, element_name(a->type, i)).text, &elements[i]));
    if (a->type == TYPE_MAP) elements[0].nullable = false;
    return LOCHAN_OK;
}

/* The result points into `a` and `b`. */
static lochan_status unify(const struct walk *walk, const struct field *a, const struct field *b,
                           const char *path, struct field *out) {
    bool has_null_type = a->type == TYPE_NULL || b->type == TYPE_NULL;
    if (has_null_type)
        *out = a->type == TYPE_NULL ? *b : *a;
    else if (a->type == b->type && a->type == TYPE_STRUCT)
        TRY(unify_structs(walk, a, b, path, out));
    else if (a->type == b->type && type_is_nested(a->type))
        TRY(unify_elements(walk, a, b, path, out));
    else if (!unify_scalars(a, b, out))
        return error_set(walk->err, LOCHAN_REFUSED,
                         "column %s is %s in one input and %s in another", path,
                         field_type_name(a).text, field_type_name(b).text);
    out->name = a->name;
    out->nullable = a->nullable || b->nullable || has_null_type;
    return LOCHAN_OK;
}

lochan_status schema_unify(const struct field *a, const struct field *b, struct arena *arena,
                           const struct field **out, lochan_error *err) {
    const struct walk walk = {.arena = arena, .err = err};
    struct field borrowed, copy;
    TRY(unify(&walk, a, b, "", &borrowed));
    TRY(field_copy(&borrowed, arena, &copy, err));
    return new_schema(&walk, copy, out);
}

/* ---- A table's types ---- */

static lochan_status stored_type(const struct walk *walk, const struct field *input,
                                 const char *path, struct field *out);

static lochan_status stored_member(const struct walk *walk, const struct field *input,
                                   const char *parent_path, struct field *out) {
    struct path path = path_below(parent_path, input->name);
    TRY(stored_type(walk, input, path.text, out));
    struct buffer name = {0};
    field_avro_name(input->name, &name);
    out->name = name.failed ? NULL : arena_text(walk->arena, buffer_bytes(&name));
    buffer_release(&name);
    if (!out->name) return error_no_memory(walk->err);
    if (strcmp(out->name, input->name) != 0)
        context_warn(walk->context,
                     "column '%s' is stored as %s: Hudi's names are letters, digits and _",
                     path.text, out->name);
    return LOCHAN_OK;
}

static lochan_status check_distinct_names(const struct walk *walk, const struct field *input,
                                          const char *path) {
    struct name_set seen = {0};
    struct buffer folded = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; status == LOCHAN_OK && i < input->child_count; i++) {
        uint32_t first;
        TRY_OR_DONE(schema_fold_name(input->children[i].name, &folded, walk->err));
        TRY_OR_DONE(name_set_add(&seen, buffer_bytes(&folded), &first, walk->err));
        if (first != i)
            status = error_set(walk->err, LOCHAN_REFUSED,
                               "columns '%s' and '%s' would have one name in Hudi, which ignores "
                               "letter case and allows only letters, digits and _",
                               path_below(path, input->children[first].name).text,
                               path_below(path, input->children[i].name).text);
    }
done:
    name_set_release(&seen);
    buffer_release(&folded);
    return status;
}

static lochan_status check_storable(const struct walk *walk, const struct field *input,
                                    const char *path) {
    const char *reason = NULL;
    if (input->type == TYPE_STRUCT && input->child_count == 0) reason = "it has no members";
    if (input->type == TYPE_MAP && input->children[0].type != TYPE_STRING &&
        input->children[0].type != TYPE_NULL)
        reason = "the keys of a map must be text";
    if (input->type == TYPE_DECIMAL && (input->scale > input->precision || input->precision == 0 ||
                                        input->precision > LIMIT_DECIMAL_PRECISION))
        reason = "a decimal has 1 to 38 digits, those after the point included";
    if (reason)
        return error_set(walk->err, LOCHAN_REFUSED, "Hudi cannot hold column %s of type %s: %s",
                         path, field_type_name(input).text, reason);
    return input->type == TYPE_STRUCT ? check_distinct_names(walk, input, path) : LOCHAN_OK;
}

static lochan_status stored_type(const struct walk *walk, const struct field *input,
                                 const char *path, struct field *out) {
    TRY(check_storable(walk, input, path));
    struct field *children = arena_alloc(walk->arena, input->child_count, sizeof *children);
    if (!children) return error_no_memory(walk->err);
    *out = (struct field){.type = input->type == TYPE_NULL ? TYPE_STRING : input->type,
                          .nullable = true,
                          .precision = input->precision,
                          .scale = input->scale,
                          .unit = UNIT_MICROS,
                          .child_count = input->child_count,
                          .children = children};
    if (input->type == TYPE_NULL)
        context_warn(walk->context, "column %s holds only nulls, and is stored as text", path);
    for (size_t i = 0; i < input->child_count; i++) {
        if (input->type == TYPE_STRUCT) {
            TRY(stored_member(walk, &input->children[i], path, &children[i]));
            continue;
        }
        const char *name = element_name(input->type, i);
        TRY(stored_type(walk, &input->children[i], path_below(path, name).text, &children[i]));
        children[i].name = name;
    }
    if (input->type == TYPE_MAP) children[0].nullable = false;
    return LOCHAN_OK;
}

lochan_status schema_for_table(struct context *context, const struct field *input,
                               struct arena *arena, const struct field **out, lochan_error *err) {
    if (input->child_count == 0) return error_set(err, LOCHAN_REFUSED, "the input has no columns");
    const struct walk walk = {.context = context, .arena = arena, .err = err};
    struct field schema;
    TRY(stored_type(&walk, input, "", &schema));
    schema.name = "";
    schema.nullable = false;
    return new_schema(&walk, schema, out);
}

/* ---- Admitting ---- */

/* `field` starts as the table's, and gains the members that `input` adds. */
static lochan_status admit(const struct walk *walk, const struct field *input, const char *path,
                           struct field *field, bool *grew);

static lochan_status check_missing(const struct walk *walk, const struct field *table,
                                   const size_t *sources, const char *path) {
    for (size_t i = 0; !walk->policy.allow_missing && i < table->child_count; i++)
        if (sources[i] == FIELD_ABSENT)
            return error_set(walk->err, LOCHAN_REFUSED,
                             "the input lacks column %s; give --missing null to store nulls there, "
                             "or --missing keep to leave its values as they are",
                             path_below(path, table->children[i].name).text);
    return LOCHAN_OK;
}

static lochan_status admit_members(const struct walk *walk, const struct field *input,
                                   const char *path, struct field *field, bool *grew) {
    const struct field table = *field;
    struct pairing pairing;
    TRY(pair_members(walk, input, &table, path, &pairing));
    field->children = pairing.members;
    for (size_t i = 0; i < input->child_count; i++) {
        const struct field *member = &input->children[i];
        struct path below = path_below(path, member->name);
        if (pairing.targets[i] != FIELD_ABSENT) {
            TRY(admit(walk, member, below.text, &pairing.members[pairing.targets[i]], grew));
        } else if (walk->policy.add_columns) {
            TRY(stored_member(walk, member, path, &pairing.members[field->child_count++]));
            *grew = true;
        } else {
            return error_set(walk->err, LOCHAN_REFUSED,
                             "the table has no column %s; give --add-columns to add it",
                             below.text);
        }
    }
    if (field->child_count > table.child_count) TRY(check_distinct_names(walk, field, path));
    return check_missing(walk, &table, pairing.sources, path);
}

static lochan_status admit(const struct walk *walk, const struct field *input, const char *path,
                           struct field *field, bool *grew) {
    /* Types that differ are the cast's to judge: it can name a row, and lets nulls through. */
    if (input->type != field->type || !type_is_nested(field->type)) return LOCHAN_OK;
    if (field->type == TYPE_STRUCT) return admit_members(walk, input, path, field, grew);
    struct field *elements =
        arena_copy(walk->arena, field->children, field->child_count, sizeof *elements);
    if (!elements) return error_no_memory(walk->err);
    field->children = elements;
    for (size_t i = 0; i < field->child_count; i++)
        TRY(admit(walk, &input->children[i], path_below(path, element_name(field->type, i)).text,
                  &elements[i], grew));
    return LOCHAN_OK;
}

lochan_status schema_admit(struct context *context, const struct field *table,
                           const struct field *input, struct schema_policy policy,
                           struct arena *arena, const struct field **out, lochan_error *err) {
    const struct walk walk = {context, arena, policy, err};
    struct field borrowed = *table, copy;
    bool grew = false;
    TRY(admit(&walk, input, "", &borrowed, &grew));
    *out = table;
    if (!grew) return LOCHAN_OK;
    TRY(field_copy(&borrowed, arena, &copy, err));
    return new_schema(&walk, copy, out);
}
