#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "column/sorter.h"

enum { ROW_COUNT = 1500, ROW_BYTES = 10000, BUDGET_BYTES = 2 << 20 };

static void wide_rows_come_out_sorted_and_within_the_budget(void **state) {
    (void)state;
    static const uint8_t text[ROW_BYTES];
    static const struct field fields[] = {{.name = "id", .type = TYPE_INT64},
                                          {.name = "text", .type = TYPE_BINARY}};
    const struct field schema = {
        .name = "", .type = TYPE_STRUCT, .child_count = 2, .children = fields};
    const size_t key = 0;
    struct sorter *sorter;
    struct batch rows;
    assert_int_equal(batch_init(&rows, &schema, NULL), LOCHAN_OK);
    assert_int_equal(sorter_open(&schema, &key, 1, BUDGET_BYTES, &sorter, NULL), LOCHAN_OK);
    for (int64_t i = 0; i < ROW_COUNT; i++) {
        int64_t id = i * 7 % ROW_COUNT;
        batch_clear(&rows);
        column_append_fixed(&rows.columns[0], &id, sizeof id);
        column_append_bytes(&rows.columns[1], (struct bytes){text, sizeof text});
        rows.row_count = 1;
        assert_int_equal(sorter_add(sorter, &rows, NULL), LOCHAN_OK);
    }
    int64_t next = 0;
    while (rows.row_count) {
        assert_int_equal(sorter_next(sorter, &rows, NULL), LOCHAN_OK);
        assert_in_range(batch_size_bytes(&rows), 0, BUDGET_BYTES);
        for (size_t row = 0; row < rows.row_count; row++, next++)
            assert_int_equal(column_integer(&rows.columns[0], row), next);
    }
    assert_int_equal(next, ROW_COUNT);
    sorter_close(sorter);
    batch_release(&rows);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_rows_come_out_sorted_and_within_the_budget)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
