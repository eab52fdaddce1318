/* Types and rows written as short texts, for tables of cases. A fault in one fails the test. */
#ifndef LOCHAN_TESTS_LITERAL_H
#define LOCHAN_TESTS_LITERAL_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "column/batch.h"

/* As field_append_type spells it, with `!` after a type that is not nullable. */
const struct field *literal_type(struct arena *arena, const char *text);

/* Values with commas between them: `1,null`, a list `[1,2]`, a map `[a=1,b=2]`, a struct `{1,x}`.
 * Text and binary are taken as they stand, unchecked. */
void literal_column(struct column *out, const struct field *field, const char *text);
/* Each row is spelled as a struct. */
void literal_batch(struct batch *out, const struct field *schema, const char *text);

/* The values as JSON with commas between them and ' for ". */
const char *literal_spell(struct arena *arena, const struct column *column);
const char *literal_spell_batch(struct arena *arena, const struct batch *batch);

/* `want` is `got`; or it is `!` and part of the message, where `status` is a failure. */
void literal_check(const char *label, const char *want, lochan_status status,
                   const lochan_error *err, const char *got);

/* Calls `attempt` with its first allocation failing, then its second, until none does. It must
 * return LOCHAN_NO_MEMORY, or else have checked its result. */
void literal_sweep_memory(lochan_status (*attempt)(const void *argument), const void *argument);

#endif
