/* Parquet's structures in Thrift's compact protocol. Each function appends to `out`. */
#ifndef LOCHAN_FORMAT_PARQUET_WRITE_THRIFT_H
#define LOCHAN_FORMAT_PARQUET_WRITE_THRIFT_H

#include "format/parquet/metadata.h"

enum boundary_order { BOUNDS_UNORDERED, BOUNDS_ASCENDING, BOUNDS_DESCENDING };

/* Of a dictionary page or a data page of version 1, always with a CRC. */
void encode_page_header(const struct parquet_page_header *header, struct buffer *out);
void encode_offset_index(const struct parquet_page_index *index, struct buffer *out);
void encode_column_index(const struct parquet_page_index *index, enum boundary_order order,
                         struct buffer *out);
/* Declares the order of its type for every leaf. */
void encode_footer(const struct parquet_footer *footer, struct buffer *out);

#endif
