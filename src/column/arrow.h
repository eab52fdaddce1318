/* Rows to and from Arrow's C stream interface. */
#ifndef LOCHAN_COLUMN_ARROW_H
#define LOCHAN_COLUMN_ARROW_H

#include "column/source.h"

/* Moves `stream`, also on failure. Accepts sliced, dictionary-encoded, large and view arrays, and
 * widens types as the Parquet reader does. `name` stands for a file's name in messages. */
lochan_status arrow_import(struct ArrowArrayStream *stream, const char *name,
                           struct row_source **out, lochan_error *err);

/* Moves `source`, also on failure. The stream's arrays own their buffers. */
lochan_status arrow_export(struct row_source *source, struct ArrowArrayStream *out,
                           lochan_error *err);

#endif
