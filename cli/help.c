#include <stdio.h>
#include <string.h>

#include "render.h"
#include "run.h"

static void print_overview(void) {
    puts("lochan writes and reads Apache Hudi tables, with no JVM.\n\n"
         "Usage: lochan COMMAND [ARGUMENT...] [FLAG...]\n\n"
         "Commands:");
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        printf("  %-10s %s\n", commands[i].name, commands[i].summary);
    puts("\nExamples:\n"
         "  lochan upsert orders orders.csv --key order_id --partition dt --order-by ts\n"
         "  lochan upsert orders changes.csv\n"
         "  lochan scan orders --where \"status = 'PAID'\"\n\n"
         "Exit status: 0 done; 1 failed; 2 wrong usage; 3 refused, nothing changed; 4 lost a\n"
         "conflict, nothing changed; 5 cannot tell whether the commit landed.\n\n"
         "'lochan COMMAND --help' shows a command's flags, and 'lochan --version' the release.");
}

static void print_flags(const struct command *command) {
    const char *group = "";
    for (const struct flag *flag = flags; flag->name; flag++) {
        if (!command_takes(command, flag)) continue;
        if (strcmp(flag->group, group) != 0) printf("\n%s:\n", flag->group);
        group = flag->group;
        char letter[] = {'-', flag->letter, ',', ' ', 0}, form[64];
        snprintf(form, sizeof form, "%s--%s %s", flag->letter ? letter : "", flag->name,
                 flag->value ? flag->value : "");
        for (const char *line = flag->help; *line; line += *line == '\n', *form = 0) {
            size_t length = strcspn(line, "\n");
            printf("  %-22s %.*s\n", form, (int)length, line);
            line += length;
        }
    }
}

lochan_status print_help(const struct command *command, lochan_error *err) {
    if (command) {
        printf("Usage: lochan %s %s [FLAG...]\n\n%s.\n\n%s\nExamples:\n%s", command->name,
               command->operands, command->summary, command->details, command->examples);
        print_flags(command);
    } else {
        print_overview();
    }
    return render_flush(err);
}

lochan_status run_help(const struct arguments *arguments, lochan_options *options,
                       lochan_error *err) {
    (void)options;
    const struct command *topic = NULL;
    if (arguments->operand_count && command_find(arguments->operands[0], &topic, err) != LOCHAN_OK)
        return err->status;
    return print_help(topic, err);
}
