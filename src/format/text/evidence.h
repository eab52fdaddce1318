/* What the values of a column reveal about its type and notation. Evidence is gathered from blocks
 * in any order and merged. */
#ifndef LOCHAN_FORMAT_TEXT_EVIDENCE_H
#define LOCHAN_FORMAT_TEXT_EVIDENCE_H

#include "format/text/notation.h"

enum seen {
    SEEN_TEXT = 1 << 0,
    SEEN_BLANK = 1 << 1,     /* "" or spaces: text among texts, null among the rest */
    SEEN_NULL_WORD = 1 << 2, /* such as NULL or n/a, which is text unless the user says otherwise */
    SEEN_BOOL = 1 << 3,
    SEEN_NUMBER = 1 << 4,
    SEEN_NOT_FINITE = 1 << 5,
    SEEN_DATE = 1 << 6,
    SEEN_TIMESTAMP = 1 << 7,
    SEEN_OBJECT = 1 << 8,
    SEEN_ARRAY = 1 << 9,
    /* Values that only one notation can read, and values that two read differently. */
    SEEN_POINT = 1 << 10,       /* 1.5 */
    SEEN_COMMA = 1 << 11,       /* 1,5 */
    SEEN_MAYBE_POINT = 1 << 12, /* 1.234 */
    SEEN_MAYBE_COMMA = 1 << 13, /* 1,234 */
    SEEN_DAY_FIRST = 1 << 14,
    SEEN_MONTH_FIRST = 1 << 15,
    SEEN_EITHER_FIRST = 1 << 16,

    SEEN_SCALAR = SEEN_OBJECT - 1,
    SEEN_TYPED = SEEN_BOOL | SEEN_NUMBER | SEEN_DATE | SEEN_TIMESTAMP,
    SEEN_NESTED = SEEN_OBJECT | SEEN_ARRAY,
};

struct number_range {
    int64_t whole_digits, scale; /* the most of any number */
    uint8_t grouping;
    bool fractional, beyond_int64, beyond_double;
};

/* A record, counted from the start of its block. */
struct place {
    uint32_t block, row, line;
};

static inline bool place_is_before(struct place a, struct place b) {
    return a.block != b.block ? a.block < b.block : a.row < b.row;
}

/* The first value of some kind, for a message. */
struct example {
    bool found;
    struct place place;
    char text[40];
};

enum example_kind {
    EXAMPLE_AMBIGUOUS,
    EXAMPLE_NULL_WORD,
    EXAMPLE_WORD,  /* text that is nothing else */
    EXAMPLE_FIELD, /* any CSV field that is not blank */
    EXAMPLE_SCALAR,
    EXAMPLE_OBJECT,
    EXAMPLE_ARRAY,
    EXAMPLE_KINDS,
};

struct evidence {
    uint32_t seen;
    /* The numbers that read alike in both notations, and the others in each. */
    struct number_range numbers, with_point, with_comma;
    struct example examples[EXAMPLE_KINDS];
};

void evidence_keep_example(struct evidence *evidence, enum example_kind kind, struct bytes text,
                           const struct place *place);
/* A CSV field whose type is to be inferred. */
void evidence_note_field(struct evidence *evidence, struct bytes text, const struct place *place);
/* A JSON string whose type is to be inferred: it is never a number or a boolean. */
void evidence_note_string(struct evidence *evidence, struct bytes text, const struct place *place);
/* A valid JSON number, NaN or Infinity. */
void evidence_note_number(struct evidence *evidence, struct bytes text);
/* Text whose type is known, so that only its notation matters. */
void evidence_note_typed(struct evidence *evidence, enum type type, struct bytes text,
                         const struct place *place);

void number_range_merge(struct number_range *into, const struct number_range *from);
void evidence_merge(struct evidence *into, const struct evidence *from);

/* Sets the type, precision and scale that hold every scalar seen, going by `numbers` alone. */
void evidence_choose_type(const struct evidence *evidence, struct field *out);

/* Whether `text` could be a number, a date or a boolean. */
bool looks_typed(struct bytes text);
bool is_null_word(struct bytes text);

#endif
