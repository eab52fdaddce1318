/* The grammar of conditions:
 *
 *   any        all (OR all)*
 *   all        factor (AND factor)*
 *   factor     NOT* ( '(' any ')' | predicate )
 *   predicate  operand [ comparison operand | IS [NOT] NULL
 *                      | [NOT] IN '(' operand (',' operand)* ')'
 *                      | [NOT] BETWEEN operand AND operand ]
 *   operand    name ('.' name)* | number | [DATE | TIMESTAMP] 'text' | X'hex' | TRUE | FALSE | NULL
 *
 * Each rule takes `negated`, and builds the test for the opposite where it is set. */
#include <stdlib.h>

#include "base/limits.h"
#include "scan/comparison.h"
#include "scan/names.h"
#include "scan/token.h"

struct parser {
    const struct field *schema;
    struct arena *arena;
    struct token token;    /* the next to be used */
    const char *blamed;    /* where the fault lies, if not at `token` */
    struct buffer columns; /* size_t for each slot */
    unsigned depth;
    lochan_error *err;
};

static lochan_status advance(struct parser *parser) {
    return token_next(&parser->token, parser->arena, parser->err);
}

static lochan_status accept(struct parser *parser, const char *spelling, bool *found) {
    *found = token_is(&parser->token, spelling);
    return *found ? advance(parser) : LOCHAN_OK;
}

static lochan_status expected(const struct parser *parser, const char *what) {
    const struct token *token = &parser->token;
    if (token->kind == TOKEN_END)
        return error_set(parser->err, LOCHAN_USAGE, "expected %s, but the condition ends", what);
    return error_set(parser->err, LOCHAN_USAGE, "expected %s, found %.*s", what,
                     (int)MIN(token->end - token->start, 60), token->start);
}

static lochan_status expect(struct parser *parser, const char *spelling, const char *what) {
    return token_is(&parser->token, spelling) ? advance(parser) : expected(parser, what);
}

/* ---- Operands ---- */

static lochan_status find_slot(struct parser *parser, size_t column, size_t *slot) {
    for (*slot = 0; *slot < BUFFER_COUNT(&parser->columns, size_t); ++*slot)
        if (BUFFER_ITEMS(&parser->columns, size_t)[*slot] == column) return LOCHAN_OK;
    buffer_append(&parser->columns, &column, sizeof column);
    return buffer_status(&parser->columns, parser->err);
}

/* Steps from a struct to the member that the token names. */
static lochan_status parse_name(struct parser *parser, const struct field **field, size_t *index) {
    const struct token *token = &parser->token;
    if (token->kind != TOKEN_WORD && token->kind != TOKEN_NAME) return expected(parser, "a name");
    if ((*field)->type != TYPE_STRUCT)
        return error_set(parser->err, LOCHAN_USAGE, "column %s of type %s has no members",
                         (*field)->name, field_type_name(*field).text);
    lochan_status status = names_find(*field, (const char *)token->value.data, index, parser->err);
    if (status != LOCHAN_OK && *token->start == '"')
        return error_wrap(parser->err, status,
                          "double quotes name a column, single quotes hold text");
    TRY(status);
    *field = &(*field)->children[*index];
    return advance(parser);
}

static lochan_status parse_reference(struct parser *parser, struct reference *out) {
    size_t column, members[LIMIT_NESTING];
    *out = (struct reference){.field = parser->schema};
    TRY(parse_name(parser, &out->field, &column));
    while (out->depth < COUNT_OF(members) && token_is(&parser->token, ".")) {
        TRY(advance(parser));
        TRY(parse_name(parser, &out->field, &members[out->depth++]));
    }
    out->members = arena_copy(parser->arena, members, out->depth, sizeof *members);
    return out->members ? find_slot(parser, column, &out->slot) : error_no_memory(parser->err);
}

static bool is_reserved(const struct token *token) {
    static const char *const words[] = {"and", "or", "not", "is", "in", "between"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (token_is(token, words[i])) return true;
    return false;
}

static lochan_status parse_operand(struct parser *parser, struct operand *out) {
    const struct token *token = &parser->token;
    /* The column gives the literal its type, so these two words add nothing. */
    if ((token_is(token, "date") || token_is(token, "timestamp")) &&
        token->end[strspn(token->end, " ")] == '\'')
        TRY(advance(parser));
    *out = (struct operand){.kind = OPERAND_COLUMN, .literal = token->value};
    if (token->kind == TOKEN_TEXT) out->kind = OPERAND_TEXT;
    if (token->kind == TOKEN_NUMBER) out->kind = OPERAND_NUMBER;
    if (token->kind == TOKEN_BINARY) out->kind = OPERAND_BINARY;
    if (token_is(token, "null")) out->kind = OPERAND_NULL;
    if (token_is(token, "true") || token_is(token, "false"))
        *out = (struct operand){.kind = OPERAND_BOOL,
                                .literal = bytes_of(token_is(token, "true") ? "true" : "false")};
    if (out->kind != OPERAND_COLUMN) return advance(parser);
    if (token->kind == TOKEN_END || token->kind == TOKEN_SYMBOL || is_reserved(token))
        return expected(parser, "a column or a value");
    return parse_reference(parser, &out->column);
}

/* ---- Predicates ---- */

static unsigned negate_if(bool negated, unsigned orders) {
    return negated ? ORDER_ANY & ~orders : orders;
}

/* Reads the right side of a comparison. */
static lochan_status parse_compared(struct parser *parser, struct operand left, unsigned orders,
                                    struct test *out) {
    const char *start = parser->token.start;
    bool is_word = parser->token.kind == TOKEN_WORD && !is_reserved(&parser->token);
    struct operand right;
    lochan_status status = parse_operand(parser, &right);
    /* A word that names no column is most often text whose quotes a shell has taken. */
    if (status == LOCHAN_USAGE && is_word && parser->token.start == start)
        return error_wrap(parser->err, status, "text goes in single quotes");
    TRY(status);
    status = comparison_bind(left, orders, right, parser->arena, out, parser->err);
    if (status != LOCHAN_OK) parser->blamed = start;
    return status;
}

static lochan_status combine(struct parser *parser, bool all, const struct test *tests,
                             size_t count, struct test *out) {
    *out = count == 1 ? tests[0] : (struct test){.kind = all ? TEST_ALL : TEST_ANY, .count = count};
    if (count == 1) return LOCHAN_OK;
    out->children = arena_copy(parser->arena, tests, count, sizeof *tests);
    return out->children ? LOCHAN_OK : error_no_memory(parser->err);
}

static lochan_status parse_between(struct parser *parser, struct operand subject, bool negated,
                                   struct test *out) {
    struct test ends[2];
    TRY(parse_compared(parser, subject, negate_if(!negated, ORDER_LESS), &ends[0]));
    TRY(expect(parser, "and", "AND"));
    TRY(parse_compared(parser, subject, negate_if(!negated, ORDER_GREATER), &ends[1]));
    return combine(parser, !negated, ends, COUNT_OF(ends), out);
}

static int compare_values(const void *a, const void *b, void *kind) {
    enum order order = scalar_order(*(const enum scalar_kind *)kind, *(const union scalar *)a,
                                    *(const union scalar *)b);
    return (order == ORDER_GREATER) - (order == ORDER_LESS);
}

static lochan_status add_set(struct parser *parser, struct reference subject, bool negated,
                             const struct buffer *values, struct buffer *tests) {
    size_t count = BUFFER_COUNT(values, union scalar);
    union scalar *sorted = arena_copy(parser->arena, values->data, count, sizeof *sorted);
    if (!sorted || values->failed) return error_no_memory(parser->err);
    enum scalar_kind kind = scalar_kind_of(subject.field);
    qsort_r(sorted, count, sizeof *sorted, compare_values, &kind);
    struct test set = {
        .kind = TEST_SET, .negated = negated, .subject = subject, .values = sorted, .count = count};
    buffer_append(tests, &set, sizeof set);
    return LOCHAN_OK;
}

/* A list is a row of equalities; those between the subject and a value of its type become a set. */
static lochan_status parse_items(struct parser *parser, struct operand subject, bool negated,
                                 struct buffer *values, struct buffer *tests) {
    unsigned orders = negate_if(negated, ORDER_EQUAL);
    TRY(expect(parser, "(", "'('"));
    for (bool more = true; more;) {
        struct test test;
        TRY(parse_compared(parser, subject, orders, &test));
        if (subject.kind == OPERAND_COLUMN && test.kind == TEST_VALUE && test.orders == orders)
            buffer_append(values, test.values, sizeof *test.values);
        else
            buffer_append(tests, &test, sizeof test);
        TRY(accept(parser, ",", &more));
    }
    TRY(expect(parser, ")", "',' or ')'"));
    TRY(buffer_status(values, parser->err));
    if (values->size) TRY(add_set(parser, subject.column, negated, values, tests));
    return buffer_status(tests, parser->err);
}

static lochan_status parse_in(struct parser *parser, struct operand subject, bool negated,
                              struct test *out) {
    struct buffer values = {0}, tests = {0};
    lochan_status status = parse_items(parser, subject, negated, &values, &tests);
    if (status == LOCHAN_OK)
        status = combine(parser, negated, BUFFER_ITEMS(&tests, struct test),
                         BUFFER_COUNT(&tests, struct test), out);
    buffer_release(&values);
    buffer_release(&tests);
    return status;
}

static lochan_status parse_is_null(struct parser *parser, struct operand subject, bool negated,
                                   struct test *out) {
    bool has_not;
    TRY(accept(parser, "not", &has_not));
    *out = (struct test){.kind = subject.kind == OPERAND_COLUMN ? TEST_NULL : TEST_CONSTANT,
                         .negated = negated != has_not,
                         .subject = subject.column};
    if (subject.kind != OPERAND_COLUMN && subject.kind != OPERAND_NULL) out->negated ^= true;
    return expect(parser, "null", "NULL");
}

/* The orders that a comparison's symbol accepts, or 0. */
static unsigned orders_of(const struct token *token) {
    static const struct {
        const char *symbol;
        unsigned orders;
    } comparisons[] = {
        {"=", ORDER_EQUAL},
        {"==", ORDER_EQUAL},
        {"!=", ORDER_LESS | ORDER_GREATER},
        {"<>", ORDER_LESS | ORDER_GREATER},
        {"<", ORDER_LESS},
        {"<=", ORDER_LESS | ORDER_EQUAL},
        {">", ORDER_GREATER},
        {">=", ORDER_GREATER | ORDER_EQUAL},
    };
    for (size_t i = 0; i < COUNT_OF(comparisons); i++)
        if (token_is(token, comparisons[i].symbol)) return comparisons[i].orders;
    return 0;
}

static lochan_status bind_lone_operand(struct parser *parser, struct operand operand, bool negated,
                                       struct test *out) {
    bool is_truth = operand.kind == OPERAND_COLUMN
                        ? operand.column.field->type == TYPE_BOOL
                        : operand.kind == OPERAND_BOOL || operand.kind == OPERAND_NULL;
    if (!is_truth) return expected(parser, "a comparison, IN, BETWEEN or IS NULL");
    struct operand wanted = {.kind = OPERAND_BOOL, .literal = bytes_of(negated ? "false" : "true")};
    return comparison_bind(operand, ORDER_EQUAL, wanted, parser->arena, out, parser->err);
}

static lochan_status parse_predicate(struct parser *parser, bool negated, struct test *out) {
    struct operand subject;
    TRY(parse_operand(parser, &subject));
    unsigned orders = orders_of(&parser->token);
    if (orders) {
        TRY(advance(parser));
        return parse_compared(parser, subject, negate_if(negated, orders), out);
    }
    bool found, has_not;
    TRY(accept(parser, "is", &found));
    if (found) return parse_is_null(parser, subject, negated, out);
    TRY(accept(parser, "not", &has_not));
    TRY(accept(parser, "in", &found));
    if (found) return parse_in(parser, subject, negated != has_not, out);
    TRY(accept(parser, "between", &found));
    if (found) return parse_between(parser, subject, negated != has_not, out);
    if (has_not) return expected(parser, "IN or BETWEEN");
    return bind_lone_operand(parser, subject, negated, out);
}

/* ---- Logic ---- */

static lochan_status parse_chain(struct parser *parser, bool of_ands, bool negated,
                                 struct test *out);

static lochan_status parse_factor(struct parser *parser, bool negated, struct test *out) {
    for (; token_is(&parser->token, "not"); negated = !negated) TRY(advance(parser));
    if (!token_is(&parser->token, "(")) return parse_predicate(parser, negated, out);
    if (++parser->depth > LIMIT_NESTING)
        return error_set(parser->err, LOCHAN_USAGE, "parentheses nest more than %d deep",
                         LIMIT_NESTING);
    TRY(advance(parser));
    TRY(parse_chain(parser, false, negated, out));
    parser->depth--;
    return expect(parser, ")", "AND, OR or ')'");
}

static lochan_status parse_chain(struct parser *parser, bool of_ands, bool negated,
                                 struct test *out) {
    struct buffer tests = {0};
    lochan_status status;
    for (bool more = true; more;) {
        TRY_OR_DONE(of_ands ? parse_factor(parser, negated, out)
                            : parse_chain(parser, true, negated, out));
        buffer_append(&tests, out, sizeof *out);
        TRY_OR_DONE(accept(parser, of_ands ? "and" : "or", &more));
    }
    TRY_OR_DONE(buffer_status(&tests, parser->err));
    status = combine(parser, of_ands != negated, BUFFER_ITEMS(&tests, struct test),
                     BUFFER_COUNT(&tests, struct test), out);
done:
    buffer_release(&tests);
    return status;
}

static lochan_status parse_whole(struct parser *parser, struct condition *out) {
    TRY(advance(parser));
    TRY(parse_chain(parser, false, false, &out->root));
    if (parser->token.kind != TOKEN_END) return expected(parser, "AND, OR or the end");
    out->column_count = BUFFER_COUNT(&parser->columns, size_t);
    out->columns =
        arena_copy(parser->arena, parser->columns.data, out->column_count, sizeof *out->columns);
    return out->columns ? LOCHAN_OK : error_no_memory(parser->err);
}

lochan_status condition_parse(const char *text, const struct field *schema, struct arena *arena,
                              struct condition *out, lochan_error *err) {
    struct parser parser = {.schema = schema, .arena = arena, .token.end = text, .err = err};
    lochan_status status = parse_whole(&parser, out);
    buffer_release(&parser.columns);
    if (status != LOCHAN_USAGE) return status;
    size_t position = 1;
    for (const char *end = parser.blamed ? parser.blamed : parser.token.start; text < end; text++)
        position += (*text & 0xc0) != 0x80;
    return error_wrap(err, status, "in the condition, at character %zu", position);
}
