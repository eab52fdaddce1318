/* What a schema element's annotations mean. */
#ifndef LOCHAN_FORMAT_PARQUET_READ_LEAF_TYPE_H
#define LOCHAN_FORMAT_PARQUET_READ_LEAF_TYPE_H

#include "format/parquet/leaf.h"

/* The element with its converted type, if that is all it has, restated as a logical type. */
struct parquet_element parquet_element_modernize(const struct parquet_element *element);

/* Sets the type of `field`, and the width and order of `leaf`, from the leaf's element. */
lochan_status parquet_leaf_set_type(struct parquet_leaf *leaf, struct field *field,
                                    lochan_error *err);

#endif
