/* Conditions, as --where spells them. No row may pass both a condition and its negation. */
#include "column/value_text.h"
#include "scan/condition.h"
#include "support/harness.h"

/* Each column takes those of the texts that fit its type, and nulls for the others. */
static const char *const texts[] = {"0",   "1", "-7",         "2.50",
                                    "NaN", "a", "2024-01-15", "2024-01-15T10:30:00Z"};

static void fill(struct column *column) {
    if (column->field->type == TYPE_STRUCT) {
        for (size_t i = 0; i < column->field->child_count; i++) fill(&column->children[i]);
        column_add_rows(column, COUNT_OF(texts), true);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (type_is_nested(column->field->type) || value_parse(column, bytes_of(texts[i]), NULL))
            column_append_nulls(column, 1);
}

/* Sets a bit for each row that passes. */
static bool select_rows(const char *text, struct arena *arena, unsigned *out) {
    struct condition condition;
    REQUIRE(text);
    if (!fuzz_accepts(condition_parse(text, &fuzz_schema, arena, &condition, &fuzz_error)))
        return false;
    struct field *columns = arena_alloc(arena, condition.column_count, sizeof *columns);
    REQUIRE(columns);
    for (size_t i = 0; i < condition.column_count; i++)
        columns[i] = fuzz_schema.children[condition.columns[i]];
    struct field schema = {
        .type = TYPE_STRUCT, .child_count = condition.column_count, .children = columns};
    struct batch batch;
    struct buffer rows = {0};
    MUST(batch_init(&batch, &schema, &fuzz_error));
    for (size_t i = 0; i < schema.child_count; i++) fill(&batch.columns[i]);
    batch.row_count = COUNT_OF(texts);
    MUST(condition_select(&condition, &batch, &rows, &fuzz_error));
    for (size_t i = 0; i < BUFFER_COUNT(&rows, uint32_t); i++)
        *out |= 1U << BUFFER_ITEMS(&rows, uint32_t)[i];
    buffer_release(&rows);
    batch_release(&batch);
    return true;
}

bool fuzz_one(struct bytes input) {
    struct arena arena = {0};
    const char *text = arena_text(&arena, input);
    unsigned passed = 0, failed = 0;
    bool is_sound = select_rows(text, &arena, &passed);
    if (is_sound && select_rows(arena_printf(&arena, "NOT (%s)", text), &arena, &failed))
        REQUIRE(!(passed & failed));
    arena_release(&arena);
    return is_sound;
}
