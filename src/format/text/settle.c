/* From evidence to schemas. Each file settles its own notation; the files then pool their evidence,
 * so that a column has one type in all of them. */
#include <strings.h>

#include "format/text/text_file.h"

enum {
    ANY_MARK = SEEN_POINT | SEEN_COMMA,
    MAYBE_MARK = SEEN_MAYBE_POINT | SEEN_MAYBE_COMMA,
    ANY_ORDER = SEEN_DAY_FIRST | SEEN_MONTH_FIRST,
};

/* The members of a shape, then its element; NULL after the last. */
static struct shape *child_at(const struct shape *shape, size_t i) {
    size_t members = shape_member_count(shape);
    return i < members ? shape_member_at(shape, i) : i == members ? shape->element : NULL;
}

/* ---- Notation ---- */

/* What a file's columns of numbers and dates prove about its notation. */
struct proof {
    uint32_t seen;
    uint8_t grouping;
};

static void gather_proof(const struct shape *shape, struct proof *proof) {
    const struct evidence *evidence = &shape->evidence;
    uint32_t seen = shape->target || !(evidence->seen & SEEN_TEXT) ? evidence->seen : 0;
    const struct number_range *range =
        seen & SEEN_POINT ? &evidence->with_point : &evidence->with_comma;
    proof->seen |= seen & ANY_ORDER;
    if (seen & ANY_MARK && range->fractional) {
        proof->seen |= seen & ANY_MARK;
        proof->grouping |= range->grouping;
    }
    const struct shape *child;
    for (size_t i = 0; (child = child_at(shape, i)); i++) gather_proof(child, proof);
}

/* SEEN_POINT, SEEN_COMMA, or 0 if the file does not tell. */
static uint32_t choose_mark(const struct text_file *file, const struct evidence *evidence,
                            struct proof proof) {
    uint32_t seen = evidence->seen, proven = proof.seen & ANY_MARK;
    if (file->options->decimal_mark)
        return file->options->decimal_mark == ',' ? SEEN_COMMA : SEEN_POINT;
    if (seen & ANY_MARK) return seen & SEEN_POINT ? SEEN_POINT : SEEN_COMMA;
    if (!(seen & MAYBE_MARK)) return SEEN_POINT;
    if (proven == SEEN_POINT || proven == SEEN_COMMA) {
        /* The other sign separates thousands only if some column shows that it does. */
        const struct number_range *range =
            proven == SEEN_POINT ? &evidence->with_point : &evidence->with_comma;
        return range->grouping & ~proof.grouping ? 0 : proven;
    }
    /* Semicolons are the custom where the comma is decimal. */
    return seen & SEEN_MAYBE_COMMA || file->csv.delimiter == ';' ? 0 : SEEN_POINT;
}

static void settle_mark(const struct text_file *file, struct shape *shape, struct proof proof) {
    struct evidence *evidence = &shape->evidence;
    uint32_t mark = choose_mark(file, evidence, proof);
    shape->undecided |= !mark;
    shape->notation.decimal_comma = mark == SEEN_COMMA;
    number_range_merge(&evidence->numbers,
                       mark == SEEN_COMMA ? &evidence->with_comma : &evidence->with_point);
    if (evidence->seen & ANY_MARK & ~mark) evidence->seen |= SEEN_TEXT;
    if (!mark || file->options->decimal_mark) return;
    /* 192.168.100.200 and 555 123 need not be numbers, nor 1,2 in a file that writes 1.5. */
    if (evidence->numbers.grouping & ~proof.grouping && !evidence->numbers.fractional)
        evidence->seen |= SEEN_TEXT;
    if (mark == SEEN_COMMA && proof.seen & SEEN_POINT && file->csv.delimiter != ';')
        evidence->seen |= SEEN_TEXT;
}

static void settle_order(const struct text_file *file, struct shape *shape, uint32_t proven) {
    uint32_t seen = shape->evidence.seen;
    uint32_t order = seen & ANY_ORDER ? seen & ANY_ORDER : proven & ANY_ORDER;
    if (file->options->date_order != DATE_ORDER_DETECT)
        order = file->options->date_order == DATE_ORDER_DMY ? SEEN_DAY_FIRST : SEEN_MONTH_FIRST;
    else if (!(seen & (ANY_ORDER | SEEN_EITHER_FIRST)))
        return;
    shape->notation.month_first = order == SEEN_MONTH_FIRST;
    if ((seen & ANY_ORDER) == ANY_ORDER && order == ANY_ORDER)
        shape->evidence.seen |= SEEN_TEXT;
    else
        shape->undecided |= seen & SEEN_EITHER_FIRST && (order == 0 || order == ANY_ORDER);
}

static void settle_notation(const struct text_file *file, struct shape *shape, struct proof proof) {
    settle_mark(file, shape, proof);
    settle_order(file, shape, proof.seen);
    struct shape *child;
    for (size_t i = 0; (child = child_at(shape, i)); i++) settle_notation(file, child, proof);
}

/* ---- Pooling ---- */

/* Among the first `count` members, which other files brought, letter case does not matter. */
static size_t find_pooled(const struct shape *pool, size_t count, const char *name) {
    size_t number = name_set_find(&pool->names, bytes_of(name));
    for (size_t i = 0; number == NAME_ABSENT && i < count; i++)
        if (strcasecmp(shape_member_at(pool, i)->name, name) == 0) number = i;
    return number;
}

static lochan_status pool_evidence(struct shape *pool, struct shape *shape, lochan_error *err) {
    shape->pooled = pool;
    evidence_merge(&pool->evidence, &shape->evidence);
    size_t known = shape_member_count(pool);
    for (size_t i = 0; i < shape_member_count(shape); i++) {
        struct shape *member = shape_member_at(shape, i);
        size_t number = find_pooled(pool, known, member->name);
        if (number == NAME_ABSENT) {
            number = shape_member_count(pool);
            TRY(shape_add_member(pool, bytes_of(member->name), 0, err));
        }
        TRY(pool_evidence(shape_member_at(pool, number), member, err));
    }
    if (!shape->element) return LOCHAN_OK;
    TRY(shape_need_element(pool, err));
    return pool_evidence(pool->element, shape->element, err);
}

/* ---- Messages ---- */

static lochan_status at_example(const struct text_file *file, const struct shape *shape,
                                enum example_kind kind, lochan_status status, lochan_error *err) {
    struct buffer path = {0};
    shape_append_path(shape, &path);
    text_wrap(file, shape->evidence.examples[kind].place, buffer_text(&path), status, err);
    buffer_release(&path);
    return status;
}

static lochan_status check_decided(const struct text_file *file, const struct shape *shape,
                                   enum type type, lochan_error *err) {
    if (!shape->undecided || type < TYPE_INT32 || type > TYPE_TIMESTAMP) return LOCHAN_OK;
    const char *text = shape->evidence.examples[EXAMPLE_AMBIGUOUS].text;
    error_store(err, LOCHAN_REFUSED, "'%s' could have %s", text,
                type >= TYPE_DATE ? "the day or the month first; give --date-order dmy or "
                                    "--date-order mdy"
                                  : "a decimal mark or a separator of thousands; give "
                                    "--decimal-mark . or --decimal-mark ,");
    return at_example(file, shape, EXAMPLE_AMBIGUOUS, LOCHAN_REFUSED, err);
}

/* Refuses a column that mixes objects, arrays and scalars, at the latest kind to appear. */
static lochan_status check_one_kind(const struct text_file *file, const struct shape *shape,
                                    lochan_error *err) {
    static const char *const names[EXAMPLE_KINDS] = {[EXAMPLE_SCALAR] = "a plain value",
                                                     [EXAMPLE_OBJECT] = "an object",
                                                     [EXAMPLE_ARRAY] = "an array"};
    const struct example *own = shape->evidence.examples, *all = shape->pooled->evidence.examples;
    enum example_kind latest = EXAMPLE_KINDS;
    for (enum example_kind kind = EXAMPLE_SCALAR; kind < EXAMPLE_KINDS; kind++)
        if (own[kind].found &&
            (latest == EXAMPLE_KINDS || place_is_before(own[latest].place, own[kind].place)))
            latest = kind;
    for (enum example_kind kind = EXAMPLE_SCALAR; latest < EXAMPLE_KINDS && kind < EXAMPLE_KINDS;
         kind++) {
        if (kind == latest || !all[kind].found) continue;
        error_store(err, LOCHAN_REFUSED, "here is %s, and elsewhere in the column %s",
                    names[latest], names[kind]);
        return at_example(file, shape, latest, LOCHAN_REFUSED, err);
    }
    if (shape->pooled->evidence.seen & SEEN_NESTED && shape->evidence.seen & SEEN_SCALAR)
        return error_set(err, LOCHAN_REFUSED, "%s: column %s is nested in another file only",
                         file->file.name, shape->name);
    return LOCHAN_OK;
}

/* Names the value that turned a column of numbers, dates or booleans into text. */
static void warn_of_stray_text(const struct text_file *file, const struct shape *shape) {
    const struct example *examples = shape->evidence.examples;
    uint32_t seen = shape->evidence.seen;
    enum example_kind kind = seen & SEEN_TEXT ? EXAMPLE_WORD : EXAMPLE_NULL_WORD;
    bool was_typed = kind == EXAMPLE_WORD ? looks_typed(bytes_of(examples[EXAMPLE_FIELD].text))
                                          : seen & SEEN_TYPED;
    if (!examples[kind].found || !was_typed) return;
    const char *text = examples[kind].text;
    lochan_error note;
    if (kind == EXAMPLE_WORD)
        error_store(&note, LOCHAN_REFUSED, "'%s' makes the column text", text);
    else
        error_store(&note, LOCHAN_REFUSED,
                    "'%s' makes the column text; if it means null, give --null-text '%s'", text,
                    text);
    at_example(file, shape, kind, LOCHAN_REFUSED, &note);
    context_warn(file->context, "%s", note.message);
}

static void warn_of_surprises(const struct text_file *file, const struct shape *shape,
                              enum type type) {
    uint32_t seen = shape->evidence.seen;
    if (type == TYPE_STRING) warn_of_stray_text(file, shape);
    const struct shape *column = shape;
    while (column->parent->parent) column = column->parent;
    if (type == TYPE_STRING && file->syntax == &json_syntax && seen & (SEEN_BOOL | SEEN_NUMBER))
        context_warn(
            file->context,
            "%s: in column %s, numbers or booleans are read as text, because no other type "
            "holds every value",
            file->file.name, column->name);
    if (type != TYPE_STRING && seen & SEEN_COMMA && file->csv.delimiter == ',' &&
        !file->options->decimal_mark)
        context_warn(file->context,
                     "%s: column %s is read as numbers with a decimal comma; --decimal-mark . "
                     "keeps it as text",
                     file->file.name, column->name);
}

/* ---- Schemas ---- */

static lochan_status build_field(struct text_file *file, const struct shape *shape,
                                 const char *name, struct field *out, lochan_error *err);

static lochan_status build_members(struct text_file *file, const struct shape *shape,
                                   struct field *out, lochan_error *err) {
    size_t count = shape_member_count(shape);
    struct field *members = arena_alloc(&file->arena, count, sizeof *members);
    if (!members) return error_no_memory(err);
    out->type = TYPE_STRUCT;
    out->children = members;
    out->child_count = count;
    for (size_t i = 0; i < count; i++) {
        const struct shape *member = shape_member_at(shape, i);
        TRY(build_field(file, member, member->name, &members[i], err));
    }
    return LOCHAN_OK;
}

/* `out` is a list, or a map whose key is the table's. */
static lochan_status build_element(struct text_file *file, const struct shape *shape,
                                   struct field *out, lochan_error *err) {
    size_t count = out->type == TYPE_MAP ? 2 : 1;
    struct field *children = arena_alloc(&file->arena, count, sizeof *children);
    if (!children) return error_no_memory(err);
    if (out->type == TYPE_MAP) children[0] = shape->target->children[0];
    out->children = children;
    out->child_count = count;
    const char *name = shape->target ? shape->element->target->name : "element";
    return build_field(file, shape->element, name, &children[count - 1], err);
}

static lochan_status build_field(struct text_file *file, const struct shape *shape,
                                 const char *name, struct field *out, lochan_error *err) {
    *out = shape->target ? *shape->target : (struct field){0};
    out->name = name;
    out->nullable = true;
    if (!shape->target) {
        TRY(check_one_kind(file, shape, err));
        if (shape->evidence.seen & SEEN_OBJECT) return build_members(file, shape, out, err);
        evidence_choose_type(&shape->pooled->evidence, out);
        if (shape->element) out->type = TYPE_LIST;
        warn_of_surprises(file, shape, out->type);
    }
    if (shape->element) return build_element(file, shape, out, err);
    if (shape_member_count(shape)) return build_members(file, shape, out, err);
    return check_decided(file, shape, out->type, err);
}

lochan_status text_settle(struct text_file *const *files, size_t count, lochan_error *err) {
    struct shape pool = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < count; i++) {
        if (!files[i]) continue;
        struct proof proof = {0};
        gather_proof(&files[i]->shape, &proof);
        settle_notation(files[i], &files[i]->shape, proof);
        TRY_OR_DONE(pool_evidence(&pool, &files[i]->shape, err));
    }
    for (size_t i = 0; i < count; i++) {
        if (!files[i]) continue;
        files[i]->schema.name = "";
        TRY_OR_DONE(build_members(files[i], &files[i]->shape, &files[i]->schema, err));
    }
done:
    shape_release(&pool);
    return status;
}
