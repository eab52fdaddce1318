/* Compressing and decompressing pages, and the names of codecs and encodings. */
#ifndef LOCHAN_FORMAT_PARQUET_CODEC_H
#define LOCHAN_FORMAT_PARQUET_CODEC_H

#include "format/parquet/metadata.h"

/* The libraries' contexts, which threads may share. A call borrows an idle one, so there are as
 * many as there have been calls at once, however many columns there are. */
struct parquet_codecs;

lochan_status parquet_codecs_open(struct parquet_codecs **out, lochan_error *err);
void parquet_codecs_close(struct parquet_codecs *codecs);

/* Appends exactly `size` bytes to `out`, or fails. Every codec but LZO can be read. */
lochan_status parquet_decompress(struct parquet_codecs *codecs, enum parquet_codec codec,
                                 struct bytes from, size_t size, struct buffer *out,
                                 lochan_error *err);

/* True of none, snappy, gzip, zstd and LZ4_RAW. */
bool parquet_codec_is_writable(enum parquet_codec codec);
/* Appends to `out`. Level 0 is the default: 1 for zstd, 6 for gzip. The others have no levels. */
lochan_status parquet_compress(struct parquet_codecs *codecs, enum parquet_codec codec, int level,
                               struct bytes from, struct buffer *out, lochan_error *err);

/* The CRC-32 that a page's header holds of its stored body. */
uint32_t parquet_crc(struct bytes body);

/* As the format spells them, such as "ZSTD", "RLE_DICTIONARY" and "INT96"; else "UNKNOWN". */
const char *parquet_codec_name(enum parquet_codec codec);
const char *parquet_encoding_name(enum parquet_encoding encoding);
const char *parquet_physical_name(enum parquet_physical physical);
/* Ignores letter case, and takes "none" for UNCOMPRESSED. */
bool parquet_codec_from_name(const char *name, enum parquet_codec *out);

#endif
