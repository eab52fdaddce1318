/* The names of the format's enumerations. */
#include <strings.h>

#include "format/parquet/codec.h"

static const char *const codec_names[] = {"UNCOMPRESSED", "SNAPPY", "GZIP", "LZO",
                                          "BROTLI",       "LZ4",    "ZSTD", "LZ4_RAW"};

static const char *name_in(const char *const *names, size_t count, size_t number) {
    return number < count && names[number] ? names[number] : "UNKNOWN";
}

const char *parquet_codec_name(enum parquet_codec codec) {
    return name_in(codec_names, COUNT_OF(codec_names), codec);
}

const char *parquet_encoding_name(enum parquet_encoding encoding) {
    static const char *const names[] = {
        [PARQUET_PLAIN] = "PLAIN",
        [PARQUET_PLAIN_DICTIONARY] = "PLAIN_DICTIONARY",
        [PARQUET_RLE] = "RLE",
        [PARQUET_BIT_PACKED] = "BIT_PACKED",
        [PARQUET_DELTA_BINARY_PACKED] = "DELTA_BINARY_PACKED",
        [PARQUET_DELTA_LENGTH_BYTE_ARRAY] = "DELTA_LENGTH_BYTE_ARRAY",
        [PARQUET_DELTA_BYTE_ARRAY] = "DELTA_BYTE_ARRAY",
        [PARQUET_RLE_DICTIONARY] = "RLE_DICTIONARY",
        [PARQUET_BYTE_STREAM_SPLIT] = "BYTE_STREAM_SPLIT",
    };
    return name_in(names, COUNT_OF(names), encoding);
}

const char *parquet_physical_name(enum parquet_physical physical) {
    static const char *const names[] = {"BOOLEAN", "INT32",  "INT64",      "INT96",
                                        "FLOAT",   "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"};
    return name_in(names, COUNT_OF(names), physical);
}

bool parquet_codec_from_name(const char *name, enum parquet_codec *out) {
    if (strcasecmp(name, "none") == 0) name = codec_names[PARQUET_UNCOMPRESSED];
    for (size_t i = 0; i < COUNT_OF(codec_names); i++) {
        if (strcasecmp(name, codec_names[i]) != 0) continue;
        *out = (enum parquet_codec)i;
        return true;
    }
    return false;
}
