#include "column/schema.h"
#include "support/literal.h"

enum step { UNIFY, FOR_TABLE, ADMIT, ADMIT_NEW, ADMIT_MISSING };

/* Schemas are given by their members. */
struct schema_case {
    enum step step;
    const char *first, *second, *want;
    const char *warning; /* part of the last one; NULL if there must be none */
};

#define CASE(case_step, a, b, ...)                                                                 \
    { .step = case_step, .first = a, .second = b, .want = __VA_ARGS__ }

static const struct schema_case cases[] = {
    CASE(UNIFY, "a: int32, b: null", "c: date, B: float, a: int64", "a: int64, b: float, c: date"),
    CASE(UNIFY, "a: int32", "a: decimal(4,2)", "a: decimal(12,2)"),
    CASE(UNIFY, "a: decimal(38,0)", "a: decimal(4,2)", "a: decimal(38,2)"),
    CASE(UNIFY, "a: int32, b: int64", "a: float, b: string", "a: double, b: string"),
    CASE(UNIFY, "a: timestamp(ms,UTC), b: date", "a: timestamp(us,local), b: timestamp(ns,local)",
         "a: timestamp(us,UTC), b: timestamp(ns,local)"),
    CASE(UNIFY, "a: list<struct<x: int32>>", "a: list<struct<y: binary, x: double>>",
         "a: list<struct<x: double, y: binary>>"),
    CASE(UNIFY, "a: list<boolean>", "a: list<int32>", "!a.element is boolean in one input"),
    CASE(UNIFY, "a: list<string>", "a: string", "!column a"),
    CASE(UNIFY, "a: int32", "a: int32, A: int32", "!both stand for a"),
    CASE(FOR_TABLE, "t: timestamp(ns,local), b: binary(4)", "", "t: timestamp(us,UTC), b: binary"),
    CASE(FOR_TABLE, "s: struct<1st é: int32>", "", "s: struct<_1st__: int32>",
         .warning = "'s.1st é'"),
    CASE(FOR_TABLE, "a: list<null>", "", "a: list<string>",
         .warning = "a.element holds only nulls"),
    CASE(FOR_TABLE, "a: struct<>", "", "!column a of type struct<>"),
    CASE(FOR_TABLE, "m: map<int32, int32>", "", "!keys of a map"),
    CASE(FOR_TABLE, "id: int32, ID: int32", "", "!'id' and 'ID'"),
    CASE(FOR_TABLE, "a b: int32, a-b: int32", "", "!'a b' and 'a-b'"),
    CASE(FOR_TABLE, "", "", "!no columns"),
    CASE(ADMIT, "a_b: int32, c: date", "C: null, A B: int64", "a_b: int32, c: date"),
    CASE(ADMIT, "a: int32", "a: int32, b: int32", "!no column b; give --add-columns"),
    CASE(ADMIT, "a: int32, b: int32", "a: int32", "!lacks column b; give --missing"),
    CASE(ADMIT, "s: list<struct<x: int32, y: date>>", "s: list<struct<x: int32>>", "!s.element.y"),
    CASE(ADMIT, "a: int32", "a: int32, A: int32", "!both stand for a"),
    CASE(ADMIT_MISSING, "a: int32, b: int32", "b: int32", "a: int32, b: int32"),
    CASE(ADMIT_NEW, "a: int32, b: int32", "a: int32, c: timestamp(ms,local), b: int64",
         "a: int32, b: int32, c: timestamp(us,UTC)"),
    CASE(ADMIT_NEW, "m: map<string!, struct<x: int32>>",
         "m: map<string, struct<y: date, x: int32>>", "m: map<string, struct<x: int32, y: date>>"),
    CASE(ADMIT_NEW, "a: int32", "a: int32, b: int32, B: int32", "!'b' and 'B'"),
};

struct trial {
    enum step step;
    const struct field *first, *second;
};

static void keep_warning(void *user, const char *message) {
    buffer_clear(user);
    buffer_append_text(user, message);
}

static struct trial prepare(const struct schema_case *test, struct arena *arena) {
    return (struct trial){test->step,
                          literal_type(arena, arena_printf(arena, "struct<%s>", test->first)),
                          literal_type(arena, arena_printf(arena, "struct<%s>", test->second))};
}

static lochan_status run(const struct trial *trial, struct context *context, struct arena *arena,
                         const struct field **out, lochan_error *err) {
    if (trial->step == UNIFY) return schema_unify(trial->first, trial->second, arena, out, err);
    if (trial->step == FOR_TABLE) return schema_for_table(context, trial->first, arena, out, err);
    struct schema_policy policy = {trial->step == ADMIT_NEW, trial->step == ADMIT_MISSING};
    TRY(schema_admit(context, trial->first, trial->second, policy, arena, out, err));
    assert_true((*out == trial->first) == (trial->step != ADMIT_NEW));
    return LOCHAN_OK;
}

static lochan_status run_quietly(const void *trial) {
    struct context context = CONTEXT_INIT;
    struct arena arena = {0};
    const struct field *schema;
    lochan_status status = run(trial, &context, &arena, &schema, NULL);
    arena_release(&arena);
    return status;
}

static void schemas_are_derived(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct schema_case *test = &cases[i];
        struct arena arena = {0};
        struct buffer warning = {0};
        struct context context = CONTEXT_INIT;
        context.on_warning = keep_warning;
        context.warning_user = &warning;
        struct trial trial = prepare(test, &arena);
        const struct field *schema;
        lochan_error err;
        lochan_status status = run(&trial, &context, &arena, &schema, &err);
        const char *want =
            *test->want == '!' ? test->want : arena_printf(&arena, "struct<%s>", test->want);
        literal_check(test->first, want, status, &err,
                      status ? NULL : field_type_name(schema).text);
        assert_true(test->warning ? strstr(buffer_text(&warning), test->warning) != NULL
                                  : !warning.size);
        if (status == LOCHAN_OK) literal_sweep_memory(run_quietly, &trial);
        buffer_release(&warning);
        arena_release(&arena);
    }
}

static void only_map_keys_stay_required(void **state) {
    (void)state;
    struct arena arena = {0};
    struct context context = CONTEXT_INIT;
    const struct field *schema, *input = literal_type(&arena, "struct<m: map<string, int32!>!>");
    assert_int_equal(schema_for_table(&context, input, &arena, &schema, NULL), LOCHAN_OK);
    assert_true(field_same_type(schema, literal_type(&arena, "struct<m: map<string!, int32>>")));
    arena_release(&arena);
}

static void matching_agrees_with_field_match(void **state) {
    (void)state;
    struct arena arena = {0};
    const struct field *to =
        literal_type(&arena, "struct<a: null, bB: null, Bb: null, c d: null, _1: null>");
    const struct field *from = literal_type(
        &arena, "struct<A: null, bb: null, Bb: null, c_d: null, c-d: null, 1: null, z: null>");
    size_t targets[7];
    assert_int_equal(schema_match(from, to, targets, NULL), LOCHAN_OK);
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        assert_int_equal(targets[i], field_match(to, from->children[i].name));
    arena_release(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(schemas_are_derived),
        cmocka_unit_test(only_map_keys_stay_required),
        cmocka_unit_test(matching_agrees_with_field_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
