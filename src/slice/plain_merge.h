/* The merge that decodes every row and encodes it again. It takes the files that the page splice
 * cannot, such as those of an older schema, and is what the splice is tested against. */
#ifndef LOCHAN_SLICE_PLAIN_MERGE_H
#define LOCHAN_SLICE_PLAIN_MERGE_H

#include "format/parquet/writer.h"

struct plain_merge;

/* Reads `file`, which it borrows, as rows of `schema`, which has the meta columns. */
lochan_status plain_merge_open(struct parquet_reader *file, const struct field *schema,
                               struct plain_merge **out, lochan_error *err);
void plain_merge_close(struct plain_merge *merge);

/* Does what parquet_writer_splice does, for the next rows up to position `end`. */
lochan_status plain_merge_until(struct plain_merge *merge, uint64_t end,
                                const struct parquet_edits *edits, struct parquet_writer *writer,
                                lochan_error *err);

#endif
