/* Where rows go: standard output, or a file that appears whole or not at all. */
#ifndef LOCHAN_CLI_DESTINATION_H
#define LOCHAN_CLI_DESTINATION_H

#include "lochan/lochan.h"

struct destination {
    int descriptor;
    char *path;      /* NULL for standard output */
    char *temporary; /* NULL if the rows go straight to their place, as to a device or pipe */
};

/* A NULL path is standard output. Close the destination also after a failure. */
lochan_status destination_open(const char *path, struct destination *out, lochan_error *err);
/* Gives the file its name. */
lochan_status destination_keep(struct destination *destination, lochan_error *err);
/* Removes a file that was not kept. */
void destination_close(struct destination *destination);

#endif
