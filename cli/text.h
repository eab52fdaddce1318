/* Showing text that came from users or files. */
#ifndef LOCHAN_CLI_TEXT_H
#define LOCHAN_CLI_TEXT_H

#include <stdint.h>
#include <stdio.h>

/* Prints `text` with control characters and malformed bytes as \xNN, and an ellipsis for whatever
 * lies beyond `widest` columns. Returns the columns taken. With a NULL `to` it only measures. */
size_t text_print(FILE *to, const char *text, size_t widest);
/* The same as a string to free, or NULL if memory runs out. */
char *text_printable(const char *text);

/* Prints a line of JSON, escaping the control characters that JSON allows raw. */
void text_print_json(FILE *to, const char *json);

struct size_text {
    char text[24];
};

/* Such as "1.5 MiB". */
struct size_text text_of_size(int64_t bytes);

#endif
