#include "scan/condition.h"
#include "support/literal.h"

#define SCHEMA                                                                                     \
    "struct<n: int64, price: decimal(6,2), x: double, f: float, s: string, ok: boolean, "          \
    "date: date, ts: timestamp(us,UTC), wall: timestamp(ms,local), at: struct<in: int32>, "        \
    "raw: binary, tags: list<int32>>"
#define ROWS                                                                                       \
    "{1,1.00,-0.0,0.1,it's,true,2024-01-01,2024-01-01,2024-01-01,{1},ab,[]},"                      \
    "{2,2.50,2.5,Infinity,,false,2024-01-02,2024-01-01 12:00,null,{null},null,null},"              \
    "{9223372036854775807,-0.01,NaN,-1,é,true,1969-12-31,1969-12-31 "                             \
    "23:59:59.999999,null,null,,[1]},"                                                             \
    "{null,null,null,null,null,null,null,null,null,null,null,null}"

/* The numbers of the rows that match, or part of the message. */
static const char *const cases[][2] = {
    {"n = 1", "0"},
    {"N<>1", "12"},
    {"2 >= n", "01"},
    {"not n > 1", "0"},
    {"NOT NOT n > 1", "12"},
    {"n = '2'", "1"},
    {"n = 1.5", ""},
    {"n != 1.5", "012"},
    {"n <= 1.5", "0"},
    {"n >= 1.5", "12"},
    {"n < 9223372036854775808", "012"},
    {"n > 9223372036854775806.5", "2"},
    {"n > -1e999 and n < 1e999", "012"},
    {"price > -0.011", "012"},
    {"price > -0.009", "01"},
    {"price = 2.5000", "1"},
    {"price >= 2.5000000000000000000000000000000000000000001", ""},
    {"price < -1e-99", "2"},
    {"x = 0", "0"},
    {"x > 1e308", "2"},
    {"x = 'NaN'", "2"},
    {"not x < 'NaN'", "2"},
    {"x < 1e-999", "0"},
    {"x > -1e-999", "012"},
    {"f = 0.1", "0"},
    {"f > 1e39", "1"},
    {"f >= -1e39", "012"},
    {"s = 'it''s'", "0"},
    {"s = ''", "1"},
    {"s > 'z'", "2"},
    {"ok", "02"},
    {"not ok", "1"},
    {"ok = FALSE or ok is null", "13"},
    {"date = DATE '2024-01-02'", "1"},
    {"date < '2024-01-01 00:00:01'", "02"},
    {"ts = timestamp '2024-01-01T13:00+01:00'", "1"},
    {"ts > '1969-12-31 23:59:59.9999985'", "012"},
    {"ts > '1969-12-31 23:59:59.9999995'", "01"},
    {"wall = '2024-01-01'", "0"},
    {"raw = x'6162' and raw = 'ab'", "0"},
    {"at.in = 1", "0"},
    {"`AT`.\"in\" is null", "123"},
    {"at is not null", "01"},
    {"tags IS NULL", "13"},
    {"n in (2, 7, 1)", "01"},
    {"n in (1.5)", ""},
    {"n not in (1, 1.5)", "12"},
    {"n in (1, null)", "0"},
    {"n not in (1, null)", ""},
    {"x in ('nan', -0)", "02"},
    {"2.5 in (price, n)", "1"},
    {"n between 1 and 2 and ok", "0"},
    {"n not between 2 and null", "0"},
    {"n = 1 or n = 2 and not ok", "01"},
    {"(n = 1 or n = 2) and not ok", "1"},
    {"not (n = 1 and null)", "12"},
    {"not (n = 1 or n = null)", ""},
    {"n = price", "0"},
    {"price = x", "1"},
    {"x > n", "12"},
    {"f < n", "02"},
    {"date < ts", "2"},
    {"ts = wall", "0"},
    {"1 = 1.0 and 'a' < 'b' and null is null and 1 is not null", "0123"},
    {"true", "0123"},
    {"not null", ""},
    {"", "!character 1: expected a column or a value, but the condition ends"},
    {"n =", "!character 4"},
    {"s = 'é' n", "!character 9: expected AND, OR or the end, found n"},
    {"(n = 1", "!')'"},
    {"n in ()", "!character 7"},
    {"n", "!expected a comparison"},
    {"s like 'a%'", "!found like"},
    {"n is 1", "!expected NULL"},
    {"s = 'a", "!character 5: the quote is not closed"},
    {"prise > 1", "!character 1: there is no column 'prise'; the nearest is price"},
    {"s = \"PAID\"", "!single quotes hold text"},
    {"s = PAID", "!character 5: text goes in single quotes: there is no column 'PAID'"},
    {"s in ('a', PAID)", "!character 12: text goes in single quotes"},
    {"s = n.x", "!character 7: column n of type"},
    {"n.x = 1", "!has no members"},
    {"date = 2024-01-02", "!character 8: 2024-01-02 is not a number"},
    {"date = 20240102", "!single quotes"},
    {"s > 10", "!single quotes"},
    {"n = 'x'", "!character 5: column n of type int64 cannot be compared with 'x'"},
    {"wall = '2024-01-01T00:00Z'", "!cannot be compared"},
    {"n = s", "!with s of type string"},
    {"tags = 1", "!list<int32>"},
    {"raw = x'6'", "!pairs"},
};

struct fixture {
    struct arena arena;
    struct batch rows;
    const char *condition;
};

static int set_up(void **state) {
    struct fixture *fixture = *state = test_calloc(1, sizeof *fixture);
    literal_batch(&fixture->rows, literal_type(&fixture->arena, SCHEMA), ROWS);
    return 0;
}

static int tear_down(void **state) {
    struct fixture *fixture = *state;
    batch_release(&fixture->rows);
    arena_release(&fixture->arena);
    test_free(fixture);
    return 0;
}

static lochan_status select_rows(const struct fixture *fixture, char got[8], lochan_error *err) {
    struct arena arena = {0};
    struct buffer matches = {0};
    struct condition condition;
    struct column slots[16];
    struct batch view = {.row_count = fixture->rows.row_count, .columns = slots};
    lochan_status status;
    memset(got, 0, 8);
    TRY_OR_DONE(condition_parse(fixture->condition, fixture->rows.schema, &arena, &condition, err));
    for (size_t i = 0; i < condition.column_count; i++)
        slots[i] = fixture->rows.columns[condition.columns[i]];
    TRY_OR_DONE(condition_select(&condition, &view, &matches, err));
    for (size_t i = 0; i < BUFFER_COUNT(&matches, uint32_t); i++)
        got[i] = (char)('0' + BUFFER_ITEMS(&matches, uint32_t)[i]);
done:
    buffer_release(&matches);
    arena_release(&arena);
    return status;
}

static void check(struct fixture *fixture, const char *condition, const char *want) {
    char got[8];
    lochan_error err;
    fixture->condition = condition;
    lochan_status status = select_rows(fixture, got, &err);
    literal_check(condition, want, status, &err, got);
    assert_int_equal(status, *want == '!' ? LOCHAN_USAGE : LOCHAN_OK);
}

static lochan_status select_quietly(const void *fixture) {
    char got[8];
    return select_rows(fixture, got, NULL);
}

static void conditions_select_rows(void **state) {
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        check(*state, cases[i][0], cases[i][1]);
        if (*cases[i][1] != '!') literal_sweep_memory(select_quietly, *state);
    }
}

static void any_cut_is_a_condition_or_a_usage_error(void **state) {
    struct fixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (struct bytes cut = bytes_of(cases[i][0]); cut.size--;) {
            fixture->condition = arena_text(&fixture->arena, cut);
            lochan_status status = select_quietly(fixture);
            assert_true(status == LOCHAN_OK || status == LOCHAN_USAGE);
        }
    }
}

static void only_parentheses_are_bounded(void **state) {
    static const char *const repeats[][2] = {
        {"(", "!nest more than"}, {"not ", "0"}, {"n = 2 or ", "01"}};
    for (size_t i = 0; i < COUNT_OF(repeats); i++) {
        struct buffer text = {0};
        for (int count = 0; count < 100000; count++) buffer_append_text(&text, repeats[i][0]);
        buffer_append_text(&text, "n = 1");
        check(*state, buffer_text(&text), repeats[i][1]);
        buffer_release(&text);
    }
}

static void bounds_rule_out_only_what_cannot_match(void **state) {
    static const struct {
        const char *condition;
        bool may_hold;
    } bounded[] = {
        {"n < 10", false},       {"n <= 10", true},       {"n > 20", false},
        {"n >= 19.5", true},     {"n = 15", true},        {"n = 21", false},
        {"n != 10", true},       {"n in (9, 21)", false}, {"n in (9, 20)", true},
        {"n not in (10)", true}, {"n is null", false},    {"n is not null", true},
        {"x < 10", false},       {"x > 20", true},        {"x in (21, 'NaN')", true},
        {"x = 21", false},
    };
    struct fixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(bounded); i++) {
        const char *text = bounded[i].condition;
        struct condition condition;
        assert_int_equal(
            condition_parse(text, fixture->rows.schema, &fixture->arena, &condition, NULL),
            LOCHAN_OK);
        struct bounds bounds = {false, true, true, true, {.integer = 10}, {.integer = 20}};
        if (*text == 'x') bounds.least.real = 10, bounds.greatest.real = 20;
        if (test_may_hold(&condition.root, &bounds) != bounded[i].may_hold) fail_msg("%s", text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conditions_select_rows),
        cmocka_unit_test(any_cut_is_a_condition_or_a_usage_error),
        cmocka_unit_test(only_parentheses_are_bounded),
        cmocka_unit_test(bounds_rule_out_only_what_cannot_match),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
