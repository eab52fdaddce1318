#include "arguments.h"

#include <stdlib.h>
#include <string.h>

#include "messages.h"
#include "suggest.h"

lochan_status command_find(const char *name, const struct command **out, lochan_error *err) {
    struct suggestion nearest = {.typed = name, .typed_size = strlen(name)};
    for (const struct command *command = commands; command < commands + COMMAND_COUNT; command++) {
        if (strcmp(command->name, name) == 0) {
            *out = command;
            return LOCHAN_OK;
        }
        suggestion_offer(&nearest, command->name);
    }
    if (!nearest.name) return fail(err, LOCHAN_USAGE, "unknown command '%s'", name);
    return fail(err, LOCHAN_USAGE, "unknown command '%s'; did you mean %s?", name, nearest.name);
}

/* `word` is "--name" or "-n", and `size` its length. */
static const struct flag *find_flag(const char *word, size_t size) {
    for (const struct flag *flag = flags; flag->name; flag++) {
        bool found = word[1] == '-' ? strlen(flag->name) == size - 2 &&
                                          strncmp(flag->name, word + 2, size - 2) == 0
                                    : size == 2 && flag->letter == word[1];
        if (found) return flag;
    }
    return NULL;
}

static lochan_status refuse_unknown_flag(const struct command *command, const char *word,
                                         size_t size, lochan_error *err) {
    size_t dashes = word[1] == '-' ? 2 : 1;
    struct suggestion nearest = {.typed = word + dashes, .typed_size = size - dashes};
    for (const struct flag *flag = flags; flag->name; flag++)
        if (!command || command_takes(command, flag)) suggestion_offer(&nearest, flag->name);
    if (!nearest.name) return fail(err, LOCHAN_USAGE, "unknown flag %.*s", (int)size, word);
    return fail(err, LOCHAN_USAGE, "unknown flag %.*s; did you mean --%s?", (int)size, word,
                nearest.name);
}

/* Takes the flag at `*word`, and moves on to its value if that is the next word. */
static lochan_status take_flag(struct arguments *arguments, char ***word, lochan_error *err) {
    const char *text = **word, *next = (*word)[1];
    size_t size = strcspn(text, "=");
    const struct flag *flag = find_flag(text, size);
    if (!flag) return refuse_unknown_flag(arguments->command, text, size, err);

    const char *value = text[size] ? text + size + 1 : NULL;
    if (!flag->value) {
        if (value) return fail(err, LOCHAN_USAGE, "--%s takes no value", flag->name);
        value = "true";
    } else if (!value) {
        if (!next || strncmp(next, "--", 2) == 0)
            return fail(err, LOCHAN_USAGE, "--%s needs a value: --%s %s", flag->name, flag->name,
                        flag->value);
        value = *++*word;
    }
    /* Letting the last one win would, for one, drop half of a delete's condition. */
    const char *earlier = arguments_get(arguments, flag->name);
    if (earlier && flag->kind != FLAG_REPEATS && strcmp(earlier, value) != 0)
        return fail(err, LOCHAN_USAGE, "--%s is given twice, with different values", flag->name);
    arguments->flags[arguments->flag_count++] = (struct given_flag){flag, value};
    return LOCHAN_OK;
}

static lochan_status check_against_command(const struct arguments *arguments, lochan_error *err) {
    const struct command *command = arguments->command;
    if (arguments_get(arguments, "help") || arguments_get(arguments, "version")) return LOCHAN_OK;
    if (!command) return fail(err, LOCHAN_USAGE, "a command is needed");
    for (size_t i = 0; i < arguments->flag_count; i++)
        if (!command_takes(command, arguments->flags[i].flag))
            return fail(err, LOCHAN_USAGE, "%s does not take --%s", command->name,
                        arguments->flags[i].flag->name);
    if (arguments->operand_count < command->least_operands)
        return fail(err, LOCHAN_USAGE, "too few arguments: lochan %s %s", command->name,
                    command->operands);
    if (arguments->operand_count > command->most_operands)
        return fail(err, LOCHAN_USAGE, "unexpected argument '%s': lochan %s %s",
                    arguments->operands[command->most_operands], command->name, command->operands);
    return LOCHAN_OK;
}

lochan_status arguments_parse(int argc, char **argv, struct arguments *out, lochan_error *err) {
    *out = (struct arguments){.operands = calloc((size_t)argc + 1, sizeof *out->operands),
                              .flags = calloc((size_t)argc + 1, sizeof *out->flags)};
    if (!out->operands || !out->flags) return fail(err, LOCHAN_NO_MEMORY, "out of memory");

    lochan_status first = LOCHAN_OK;
    bool flags_ended = false, command_seen = false;
    for (char **word = argv + (argc > 0); *word; word++) {
        lochan_error later, *failure = first == LOCHAN_OK ? err : &later;
        lochan_status status = LOCHAN_OK;
        if (!flags_ended && strcmp(*word, "--") == 0) {
            flags_ended = true;
        } else if (!flags_ended && (*word)[0] == '-' && (*word)[1]) {
            status = take_flag(out, &word, failure);
        } else if (!command_seen) {
            command_seen = true;
            status = command_find(*word, &out->command, failure);
        } else {
            out->operands[out->operand_count++] = *word;
        }
        if (first == LOCHAN_OK) first = status;
    }
    return first == LOCHAN_OK ? check_against_command(out, err) : first;
}

void arguments_release(struct arguments *arguments) {
    free(arguments->operands);
    free(arguments->flags);
}

const char *arguments_get(const struct arguments *arguments, const char *name) {
    for (size_t i = 0; i < arguments->flag_count; i++)
        if (strcmp(arguments->flags[i].flag->name, name) == 0) return arguments->flags[i].value;
    return NULL;
}

lochan_status options_assign(lochan_options *options, const char *assignment, lochan_error *err) {
    size_t size = strcspn(assignment, "=");
    if (size == 0 || !assignment[size])
        return fail(err, LOCHAN_USAGE, "expected KEY=VALUE, not '%s'", assignment);
    char *name = strndup(assignment, size);
    if (!name) return fail(err, LOCHAN_NO_MEMORY, "out of memory");
    lochan_status status = lochan_options_set(options, name, assignment + size + 1, err);
    free(name);
    return status;
}

lochan_status arguments_to_options(const struct arguments *arguments, lochan_options *options,
                                   lochan_error *err) {
    const struct given_flag *begin = arguments->flags, *end = begin + arguments->flag_count;
    lochan_status status = LOCHAN_OK;
    for (const struct given_flag *given = begin; given < end && !status; given++)
        if (strcmp(given->flag->name, "config") == 0)
            status = lochan_options_load(options, given->value, err);
    for (const struct given_flag *given = begin; given < end && !status; given++)
        if (strcmp(given->flag->name, "set") == 0)
            status = options_assign(options, given->value, err);
    for (const struct given_flag *given = begin; given < end && !status; given++) {
        bool is_condition = command_is(arguments->command, COMMAND_DELETE) &&
                            strcmp(given->flag->name, "where") == 0;
        if (given->flag->kind == FLAG_OPTION && !is_condition)
            status = lochan_options_set(options, given->flag->name, given->value, err);
    }
    return status;
}
