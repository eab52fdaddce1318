/* Compressing and decompressing pages, and the names of codecs and encodings. */
#ifndef LOCHAN_FORMAT_PARQUET_CODEC_H
#define LOCHAN_FORMAT_PARQUET_CODEC_H

#include "format/parquet/metadata.h"

#define PARQUET_GREATEST_HASTE 3

struct parquet_effort {
    int level;      /* 0 is the default: 1 for zstd, 6 for gzip. The others have no levels. */
    unsigned haste; /* each step has zstd's level 1 look less hard for matches */
};

/* Appends exactly `size` bytes to `out`, or fails. Every codec but LZO can be read. */
lochan_status parquet_decompress(enum parquet_codec codec, struct bytes from, size_t size,
                                 struct buffer *out, lochan_error *err);

/* True of none, snappy, gzip, zstd and LZ4_RAW. */
bool parquet_codec_is_writable(enum parquet_codec codec);
/* Appends to `out`. */
lochan_status parquet_compress(enum parquet_codec codec, struct parquet_effort effort,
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
