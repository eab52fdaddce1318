/* The command line, parsed against the tables of commands and flags. */
#ifndef LOCHAN_CLI_ARGUMENTS_H
#define LOCHAN_CLI_ARGUMENTS_H

#include "commands.h"

struct given_flag {
    const struct flag *flag;
    const char *value; /* "true" for a switch */
};

struct arguments {
    const struct command *command; /* NULL if none was named */
    const char **operands;
    size_t operand_count;
    struct given_flag *flags;
    size_t flag_count;
};

/* After a failure `out` holds what could be understood, so that --json is honoured. */
lochan_status arguments_parse(int argc, char **argv, struct arguments *out, lochan_error *err);
void arguments_release(struct arguments *arguments);

/* The flag's value, or NULL if it was not given. */
const char *arguments_get(const struct arguments *arguments, const char *name);

/* Sets the --config files first, then each --set, then the flags. */
lochan_status arguments_to_options(const struct arguments *arguments, lochan_options *options,
                                   lochan_error *err);
/* Sets one KEY=VALUE. */
lochan_status options_assign(lochan_options *options, const char *assignment, lochan_error *err);

/* LOCHAN_USAGE, with the nearest name, if there is no such command. */
lochan_status command_find(const char *name, const struct command **out, lochan_error *err);

#endif
