/* Comparing what is read of a slice with its model. A failure names the slice's partition. */
#ifndef LOCHAN_TESTS_SLICE_CHECK_H
#define LOCHAN_TESTS_SLICE_CHECK_H

#include "slice/slice_reader.h"
#include "support/slice_model.h"

/* All but the two that say where a row is stored. */
extern const size_t compared_columns[MODEL_COLUMN_COUNT - 2];
extern const struct slice_projection compared;

/* Appends a text for each row to an array of pointers. */
void add_lines(struct arena *arena, const struct batch *batch, struct buffer *lines);
/* Releases both arrays. */
void check_lines(const struct slice_model *model, struct buffer *want, struct buffer *got);

/* A reader of `source` must give `rows`, which are struct model_row, in some order. Releases them.
 */
void check_rows(struct slice_model *model, const struct slice_source *source,
                const struct slice_projection *projection, struct buffer *rows);
/* The same for the model's own slice and its merged rows. */
void check_scan(struct slice_model *model, const struct slice_projection *projection);

#endif
