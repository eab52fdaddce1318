/* Turning "a < b" into a test, with each literal typed by the column that it meets. */
#ifndef LOCHAN_SCAN_COMPARISON_H
#define LOCHAN_SCAN_COMPARISON_H

#include "scan/condition.h"

enum operand_kind {
    OPERAND_COLUMN,
    OPERAND_NULL,
    OPERAND_BOOL,
    OPERAND_NUMBER,
    OPERAND_TEXT,
    OPERAND_BINARY,
};

struct operand {
    enum operand_kind kind;
    struct reference column;
    struct bytes literal; /* must live as long as the test */
};

/* The test that `left` stands to `right` in one of the `orders`: a TEST_VALUE, TEST_COLUMNS or
 * TEST_CONSTANT. Operands that cannot be compared are LOCHAN_USAGE. */
lochan_status comparison_bind(struct operand left, unsigned orders, struct operand right,
                              struct arena *arena, struct test *out, lochan_error *err);

#endif
