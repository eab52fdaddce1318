/* A CSV or JSON Lines file, which is read twice. The survey cuts it into blocks at record ends,
 * checks their structure, counts their rows and gathers evidence about each column. Once the types
 * are settled, each block becomes a part of a source. Both passes run on many threads. */
#ifndef LOCHAN_FORMAT_TEXT_TEXT_FILE_H
#define LOCHAN_FORMAT_TEXT_TEXT_FILE_H

#include "format/input.h"
#include "format/text/csv_split.h"
#include "format/text/feed.h"
#include "format/text/json_tokens.h"
#include "format/text/shape.h"

struct text_block {
    size_t size;
    uint64_t rows, lines;
    uint64_t rows_before, lines_before;
};

struct csv_layout {
    uint8_t delimiter;
    size_t field_count; /* of every row: the columns, and any empty fields that trail them */
    bool padded; /* a space follows each delimiter, so spaces around a field are not part of it */
    bool blank_is_row;
    struct bytes null_text;
};

enum json_layout {
    JSON_ONE_PER_LINE,
    JSON_SPREAD, /* objects that span lines or share them */
    JSON_IN_ARRAY,
};

/* Blank rows whose meaning had to be assumed. */
struct blank_counts {
    uint64_t skipped, read_as_null;
};

struct text_file {
    struct user_file file;
    struct context *context;
    const struct input_options *options;
    const struct text_syntax *syntax;
    struct csv_layout csv;
    enum json_layout json;
    size_t head_size; /* the bytes before the first block */
    uint64_t head_lines;
    struct buffer blocks; /* struct text_block */
    struct shape shape;
    struct arena arena;
    struct field schema;
};

/* Goes through the records of one block. */
struct block_reader {
    const struct text_file *file;
    struct buffer text;
    bool last;
    struct place place; /* of the current record */
    uint32_t lines;     /* passed so far */
    const char *column; /* where the latest failure was, if in a column */
    bool valid_utf8;    /* set by the survey */
    struct blank_counts blanks;
    struct csv_splitter splitter;
    size_t at; /* JSON: the first byte not yet read */
    struct json_tokenizer *tokenizer;
    const struct json_token *tokens;
};

struct text_syntax {
    /* Finds the layout and any header, and passes `head_size` and `head_lines` over them. The feed
     * is at the start of the file, and `head_size` covers a byte order mark. */
    lochan_status (*read_head)(struct text_file *file, struct feed *feed, lochan_error *err);
    /* The size of the whole records that `text` starts with, given that more follows. */
    size_t (*cut)(const struct text_file *file, struct bytes text);
    void (*start)(struct block_reader *reader);
    lochan_status (*next)(struct block_reader *reader, bool *found, lochan_error *err);
    /* Each of these takes the current record. */
    lochan_status (*note)(struct block_reader *reader, struct shape *shape, lochan_error *err);
    lochan_status (*append)(struct block_reader *reader, struct batch *out, lochan_error *err);
};

extern const struct text_syntax csv_syntax, json_syntax;

lochan_status csv_read_head(struct text_file *file, struct feed *feed, lochan_error *err);

/* Readies a reader, new or used, for the block that is in its `text`. */
void block_reader_start(struct block_reader *reader, uint32_t block, bool last);
void block_reader_release(struct block_reader *reader);

/* Fills in the layout, blocks and shape. */
lochan_status text_survey(struct text_file *file, lochan_error *err);
/* Settles the notations and schemas of surveyed files, whose columns share their types. Entries
 * may be NULL. */
lochan_status text_settle(struct text_file *const *files, size_t count, lochan_error *err);
/* Moves `file`, also on failure. */
lochan_status text_source(struct text_file *file, struct row_source **out, lochan_error *err);
void text_file_free(struct text_file *file);

/* As origin_wrap. The blocks before that of `place` must have been counted. */
lochan_status text_wrap(const struct text_file *file, struct place place, const char *column,
                        lochan_status status, lochan_error *err);

#endif
