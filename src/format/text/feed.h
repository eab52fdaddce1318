/* A user's file, and its content as UTF-8 whatever its compression and encoding. */
#ifndef LOCHAN_FORMAT_TEXT_FEED_H
#define LOCHAN_FORMAT_TEXT_FEED_H

#include <sys/stat.h>

#include "base/buffer.h"

enum encoding { ENCODING_UTF8, ENCODING_UTF16LE, ENCODING_UTF16BE, ENCODING_LATIN1, ENCODING_1252 };

/* Something that can be read more than once. */
struct user_file {
    char *name; /* the path, or "standard input" */
    int kept;   /* the descriptor of what cannot be opened again by name; else -1 */
    struct stat stamp;
    bool gzip;
    enum encoding encoding;
};

/* Copies a pipe to a scratch file. Releasing is safe after a failure. */
lochan_status user_file_init(struct user_file *file, const char *path, lochan_error *err);
void user_file_release(struct user_file *file);
/* A new descriptor. Fails if the file has changed. */
lochan_status user_file_open(const struct user_file *file, int *descriptor, lochan_error *err);
/* Replaces a gzip file by a scratch file that holds its content. */
lochan_status user_file_unpack(struct user_file *file, lochan_error *err);
lochan_status user_file_changed(const struct user_file *file, lochan_error *err);

/* A zeroed feed is closed. */
struct feed {
    struct buffer text; /* read and not yet taken */
    bool ended;         /* nothing follows `text` */
    const struct user_file *file;
    int descriptor;
    uint64_t offset;
    struct inflater *inflater;
    struct buffer undecoded;
};

/* Closing is safe after a failure. */
lochan_status feed_open(struct feed *feed, const struct user_file *file, lochan_error *err);
void feed_close(struct feed *feed);
/* Reads until `text` has at least `size` bytes or the file ends. What is not a character of the
 * file's encoding comes out as invalid UTF-8. */
lochan_status feed_fill(struct feed *feed, size_t size, lochan_error *err);
/* Replaces the content of `out` with the first `size` bytes of `text`, which has them. */
lochan_status feed_take(struct feed *feed, size_t size, struct buffer *out, lochan_error *err);
void feed_drop(struct feed *feed, size_t size);

#endif
