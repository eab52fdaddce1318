/* Adding an edited chunk of another file to the chunk that is being written. docs/splice.md gives
 * the rules. */
#ifndef LOCHAN_FORMAT_PARQUET_WRITE_SPLICE_H
#define LOCHAN_FORMAT_PARQUET_WRITE_SPLICE_H

#include "format/parquet/write/chunk.h"

/* An empty chunk ends up carried if the edits change none of its values. The edits have been
 * checked, and the leaf's rule is not PARQUET_RULE_CONSTANT. Errors name the file and the leaf. */
lochan_status splice_chunk(struct chunk *chunk, struct workspace *work, struct parquet_reader *from,
                           size_t row_group, const struct parquet_edits *edits, lochan_error *err);

/* Readies a chunk for more rows: brings it into memory if it is carried, and opens its last page.
 */
lochan_status splice_resume(struct chunk *chunk, struct workspace *work, lochan_error *err);

#endif
