#include "scan/token.h"

#include "base/ascii.h"
#include "column/number.h"

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool is_word_character(char c) {
    return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c & 0x80);
}

static lochan_status keep_spelling(struct token *token, enum token_kind kind, const char *end,
                                   struct arena *arena, lochan_error *err) {
    struct bytes spelling = {(const uint8_t *)token->start, (size_t)(end - token->start)};
    token->kind = kind;
    token->end = end;
    token->value = (struct bytes){(const uint8_t *)arena_text(arena, spelling), spelling.size};
    return token->value.data ? LOCHAN_OK : error_no_memory(err);
}

/* A doubled quote stands for one. */
static lochan_status read_quoted(struct token *token, const char *open, struct arena *arena,
                                 lochan_error *err) {
    const char *close = open + 1;
    while (*close && (*close != *open || close[1] == *open)) close += *close == *open ? 2 : 1;
    if (!*close) return error_set(err, LOCHAN_USAGE, "the quote is not closed");
    uint8_t *value = arena_alloc(arena, (size_t)(close - open), 1);
    if (!value) return error_no_memory(err);
    size_t size = 0;
    for (const char *at = open + 1; at < close; at += *at == *open ? 2 : 1)
        value[size++] = (uint8_t)*at;
    token->kind = *open == '\'' ? TOKEN_TEXT : TOKEN_NAME;
    token->end = close + 1;
    token->value = (struct bytes){value, size};
    return LOCHAN_OK;
}

static lochan_status read_binary(struct token *token, struct arena *arena, lochan_error *err) {
    TRY(read_quoted(token, token->start + 1, arena, err));
    struct bytes digits = token->value;
    uint8_t *value = arena_alloc(arena, digits.size / 2 + 1, 1);
    if (!value) return error_no_memory(err);
    for (size_t i = 0; i < digits.size; i += 2) {
        int byte = hex_pair((const char *)digits.data + i);
        if (byte < 0) return error_set(err, LOCHAN_USAGE, "X'' takes pairs of hexadecimal digits");
        value[i / 2] = (uint8_t)byte;
    }
    token->kind = TOKEN_BINARY;
    token->value = (struct bytes){value, digits.size / 2};
    return LOCHAN_OK;
}

static bool starts_number(const char *at) {
    at += *at == '-' || *at == '+';
    return is_digit(at[*at == '.']);
}

/* Takes all that clings to the digits, so that 2025-07-06 is one mistake and not three numbers. */
static lochan_status read_number(struct token *token, struct arena *arena, lochan_error *err) {
    const char *end = token->start;
    while (is_word_character(*end) || (*end && strchr(".+-:/", *end))) end++;
    TRY(keep_spelling(token, TOKEN_NUMBER, end, arena, err));
    struct number number;
    if (number_parse(token->value, &number)) return LOCHAN_OK;
    return error_set(err, LOCHAN_USAGE, "%.*s is not a number; text and dates go in single quotes",
                     BYTES_QUOTED(token->value));
}

lochan_status token_next(struct token *token, struct arena *arena, lochan_error *err) {
    static const char *const pairs[] = {"<=", ">=", "<>", "!=", "=="};
    const char *at = token->start = token->end + strspn(token->end, " \t\r\n");
    if (!*at) return keep_spelling(token, TOKEN_END, at, arena, err);
    if (strchr("'\"`", *at)) return read_quoted(token, at, arena, err);
    if ((*at | 0x20) == 'x' && at[1] == '\'') return read_binary(token, arena, err);
    if (starts_number(at)) return read_number(token, arena, err);
    while (is_word_character(*at)) at++;
    if (at > token->start) return keep_spelling(token, TOKEN_WORD, at, arena, err);
    size_t size = 1;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) size += strncmp(at, pairs[i], 2) == 0;
    return keep_spelling(token, TOKEN_SYMBOL, at + size, arena, err);
}

bool token_is(const struct token *token, const char *spelling) {
    if (token->kind != TOKEN_WORD)
        return token->kind == TOKEN_SYMBOL && bytes_is(token->value, spelling);
    return bytes_is_word(token->value, spelling);
}
