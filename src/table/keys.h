/* Record keys and partition paths, spelled as Hudi's key generators spell them. */
#ifndef LOCHAN_TABLE_KEYS_H
#define LOCHAN_TABLE_KEYS_H

#include "base/name_set.h"
#include "column/batch.h"

struct table;
struct keygen;

/* For rows of `schema`, the table's or one with added columns. Borrows both. A keygen may be used
 * from several threads at once. */
lochan_status keygen_open(const struct table *table, const struct field *schema,
                          struct keygen **out, lochan_error *err);
void keygen_close(struct keygen *keygen);

/* Appends each row's key to a string column. The table must have key fields. A null or empty key
 * is refused, naming the file, row and column. */
lochan_status keygen_keys(const struct keygen *keygen, const struct batch *rows,
                          struct column *keys, lochan_error *err);

/* Hudi escapes nothing in a key of several fields, so some text would give two different rows one
 * key, and one of them would be lost. Refuses such text in the same way. */
lochan_status keygen_check_unambiguous(const struct keygen *keygen, const struct batch *rows,
                                       lochan_error *err);

/* Sets `numbers[i]` to the number in `paths` of row i's partition path, adding those that are new.
 * A value whose path would leave the table, enter its metadata or be misread by Hudi is refused in
 * the same way. */
lochan_status keygen_partitions(const struct keygen *keygen, const struct batch *rows,
                                struct name_set *paths, uint32_t *numbers, lochan_error *err);

/* Appends one row's partition path, without judging whether it may be written. */
lochan_status keygen_partition_of(const struct keygen *keygen, const struct batch *rows, size_t row,
                                  struct buffer *out, lochan_error *err);

#endif
