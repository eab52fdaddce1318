/* The words of a condition. */
#ifndef LOCHAN_SCAN_TOKEN_H
#define LOCHAN_SCAN_TOKEN_H

#include "base/arena.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,   /* a keyword or a name */
    TOKEN_NAME,   /* in double quotes or backticks */
    TOKEN_TEXT,   /* in single quotes */
    TOKEN_BINARY, /* X'00ff' */
    TOKEN_NUMBER, /* with its sign */
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    const char *start, *end; /* in the condition */
    struct bytes value;      /* without quotes and escapes; a NUL follows */
};

/* Replaces `token` with the one that follows it; the first follows one whose `end` is the start of
 * the text. `start` is set on failure too. */
lochan_status token_next(struct token *token, struct arena *arena, lochan_error *err);

/* Whether the token is this symbol, or this word in any letter case. */
bool token_is(const struct token *token, const char *spelling);

#endif
