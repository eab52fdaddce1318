/* What a kind of storage implements. storage.h says what each call promises; paths arrive checked.
 * A backend's own structs begin with the ones below. */
#ifndef LOCHAN_STORAGE_BACKEND_H
#define LOCHAN_STORAGE_BACKEND_H

#include "storage/storage.h"

#define STORAGE_TEMPORARY_PREFIX ".lochan-partial-"

enum storage_removal {
    STORAGE_REMOVE_DURABLY,
    STORAGE_REMOVE_FLEETING,
    STORAGE_REMOVE_FOLDER,
    STORAGE_REMOVE_TREE,
};

struct storage_ops {
    lochan_status (*list)(struct storage *self, const char *folder, bool with_details,
                          storage_visitor *visitor, void *argument, lochan_error *err);
    lochan_status (*stat)(struct storage *self, const char *path, struct storage_entry *out,
                          lochan_error *err);
    lochan_status (*put)(struct storage *self, const char *path, struct bytes body,
                         enum storage_put_mode mode, lochan_error *err);
    /* NULL for remote storage. */
    lochan_status (*touch)(struct storage *self, const char *path, lochan_error *err);
    lochan_status (*make_folder)(struct storage *self, const char *path, lochan_error *err);
    lochan_status (*move)(struct storage *self, const char *from, const char *to,
                          lochan_error *err);
    lochan_status (*remove)(struct storage *self, const char *path, enum storage_removal how,
                            lochan_error *err);
    lochan_status (*sync)(struct storage *self, lochan_error *err);
    lochan_status (*note_durable)(struct storage *self, const char *folder, lochan_error *err);
    lochan_status (*hold)(struct storage *self, const char *path, struct storage_hold **out,
                          lochan_error *err);
    lochan_status (*open_reader)(struct storage *self, const char *path,
                                 struct storage_reader **out, lochan_error *err);
    lochan_status (*create)(struct storage *self, const char *path, struct storage_writer **out,
                            lochan_error *err);
    void (*close)(struct storage *self);

    /* These may be NULL, and are then made of `stat`, `open_reader` and `remove`. */
    lochan_status (*has_folder)(struct storage *self, const char *folder, bool *out,
                                lochan_error *err);
    lochan_status (*read_all)(struct storage *self, const char *path, struct arena *arena,
                              struct bytes *out, lochan_error *err);
    lochan_status (*remove_all)(struct storage *self, const char *const *paths, size_t count,
                                lochan_error *err);
};

struct storage {
    const struct storage_ops *ops;
    const char *location;
    struct remote *remote; /* NULL for a local disk; see remote/remote.h */
};

struct storage_hold {
    void (*release)(struct storage_hold *self);
};

struct storage_reader_ops {
    /* The range lies within the file. */
    lochan_status (*read_at)(struct storage_reader *self, uint64_t offset, void *into, size_t size,
                             lochan_error *err);
    void (*close)(struct storage_reader *self);
    void (*expect)(struct storage_reader *self, uint64_t offset, uint64_t size); /* may be NULL */
};

struct storage_reader {
    const struct storage_reader_ops *ops;
    const char *name;
    uint64_t size;
    _Atomic uint64_t bytes_read;
};

struct storage_writer_ops {
    lochan_status (*write)(struct storage_writer *self, struct bytes data, lochan_error *err);
    /* Appends as much of the range as it can do directly, and returns that size. May be NULL. */
    uint64_t (*copy)(struct storage_writer *self, struct storage_reader *from, uint64_t offset,
                     uint64_t size);
    lochan_status (*finish)(struct storage_writer *self, lochan_error *err);
    void (*close)(struct storage_writer *self);
};

/* A backend sets `ops` and zeroes the rest. */
struct storage_writer {
    const struct storage_writer_ops *ops;
    struct buffer gathered;
    uint64_t size; /* with what is gathered */
};

#endif
