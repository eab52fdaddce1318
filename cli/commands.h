/* The commands and their flags, as tables. */
#ifndef LOCHAN_CLI_COMMANDS_H
#define LOCHAN_CLI_COMMANDS_H

#include <stdbool.h>
#include <stddef.h>

#include "lochan/lochan.h"

enum command_id {
    COMMAND_CREATE,
    COMMAND_UPSERT,
    COMMAND_INSERT,
    COMMAND_OVERWRITE,
    COMMAND_DELETE,
    COMMAND_INGEST,
    COMMAND_SCAN,
    COMMAND_GET,
    COMMAND_LOCATE,
    COMMAND_ADVISE,
    COMMAND_COMPACT,
    COMMAND_CLUSTER,
    COMMAND_REINDEX,
    COMMAND_CLEAN,
    COMMAND_SAVEPOINT,
    COMMAND_RESTORE,
    COMMAND_ROLLBACK,
    COMMAND_CHECK,
    COMMAND_DESCRIBE,
    COMMAND_CONFIG,
    COMMAND_TIMELINE,
    COMMAND_FILES,
    COMMAND_INSPECT,
    COMMAND_HELP,
    COMMAND_COUNT
};

struct arguments;

struct command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    size_t least_operands, most_operands;
    lochan_status (*run)(const struct arguments *arguments, lochan_options *options,
                         lochan_error *err);
    const char *summary, *details, *examples;
};

struct flag {
    const char *name;  /* without its dashes */
    const char *value; /* what help calls its value; NULL for a switch */
    unsigned commands; /* a bit for each command that takes it */
    enum {
        FLAG_OPTION,  /* becomes the library's option of the same name */
        FLAG_OWN,     /* the command acts on it */
        FLAG_REPEATS, /* the same, and it may be given several times */
    } kind;
    const char *group, *help;
    char letter; /* its short form, if it has one */
};

extern const struct command commands[COMMAND_COUNT];
/* Ends with an entry that has no name. */
extern const struct flag flags[];

static inline bool command_is(const struct command *command, enum command_id id) {
    return command == &commands[id];
}

static inline bool command_takes(const struct command *command, const struct flag *flag) {
    return flag->commands >> (command - commands) & 1;
}

#endif
