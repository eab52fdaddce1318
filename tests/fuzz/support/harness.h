/* What the fuzz targets share. A target finds a fault by crashing, by a sanitizer's report or by
 * REQUIRE. */
#ifndef LOCHAN_TESTS_FUZZ_HARNESS_H
#define LOCHAN_TESTS_FUZZ_HARNESS_H

#include "column/source.h"
#include "storage/storage.h"

/* Each target defines this. It returns whether the input was accepted, as a seed must be. */
bool fuzz_one(struct bytes input);

/* Turns checksums off, and makes a huge allocation a fault. */
void fuzz_set_up(void);

/* The targets pass this to every call, so that a failed REQUIRE can show it. */
extern lochan_error fuzz_error;

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
#define MUST(call) REQUIRE((call) == LOCHAN_OK)
_Noreturn void fuzz_fail(const char *file, int line, const char *what);

/* Whether a call succeeded. A failure must come with a message, and blame the input. */
bool fuzz_accepts(lochan_status status);

/* Takes what comes before the first `separator`, or everything, and drops the separator. */
struct bytes fuzz_take_until(struct bytes *input, char separator);

/* A new file in memory, which the caller closes. */
int fuzz_descriptor(struct bytes content);
struct storage_reader *fuzz_file(struct bytes content);

/* A few bytes can rightly stand for billions of rows, so the targets stop after this many. */
#define FUZZ_MOST_ROWS 20000

/* Appends the rows as lines of JSON, which touches every value. */
void fuzz_spell_row(const struct batch *batch, size_t row, struct buffer *out);
/* The same for a source, which it moves. Returns whether that could be read. */
bool fuzz_spell_source(struct row_source *source, struct buffer *out);

/* A schema with a column of each type. */
extern const struct field fuzz_schema;

#endif
