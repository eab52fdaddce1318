/* Runs a target, without libFuzzer, on each file of a folder:  NAME_fuzz FOLDER
 *
 * Files named seed-* must be accepted, which shows that the target gets through its parser. */
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "support/harness.h"

/* Only a spin takes this long. */
enum { MOST_SECONDS = 120 };

static void replay(struct storage *folder, const char *name, struct arena *arena) {
    struct bytes content;
    MUST(storage_read_all(folder, name, arena, &content, &fuzz_error));
    /* A block of its own, so that a sanitizer sees a read past its end. */
    uint8_t *copy = mem_alloc(content.size);
    REQUIRE(copy);
    memcpy(copy, content.data, content.size);
    (void)fprintf(stderr, "%s\n", name);
    fuzz_error = (lochan_error){0};
    alarm(MOST_SECONDS);
    bool is_accepted = fuzz_one((struct bytes){copy, content.size});
    REQUIRE(is_accepted || strncmp(name, "seed-", strlen("seed-")) != 0);
    mem_free(copy);
}

int main(int count, char **arguments) {
    if (count != 2) return 2;
    fuzz_set_up();
    struct arena arena = {0};
    struct storage *folder;
    struct storage_listing files;
    MUST(storage_open(arguments[1], &folder, &fuzz_error));
    MUST(storage_list_names(folder, "", &arena, &files, &fuzz_error));
    REQUIRE(files.count);
    for (size_t i = 0; i < files.count; i++) replay(folder, files.entries[i].name, &arena);
    storage_close(folder);
    arena_release(&arena);
    return 0;
}
