/* A schema as Parquet declares it. */
#ifndef LOCHAN_FORMAT_PARQUET_WRITE_ELEMENTS_H
#define LOCHAN_FORMAT_PARQUET_WRITE_ELEMENTS_H

#include "format/parquet/writer.h"

/* Sets the elements of `footer`. They live in `arena`, and borrow the names of `schema`. */
lochan_status elements_from_schema(const struct field *schema,
                                   const struct parquet_write_options *options, struct arena *arena,
                                   struct parquet_footer *footer, lochan_error *err);

/* Whether a page of one leaf holds the same rows when it is read as a page of the other. */
bool leaves_agree(const struct parquet_leaf *a, const struct parquet_leaf *b);

#endif
