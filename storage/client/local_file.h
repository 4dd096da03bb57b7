/* storage/client/local_file.h: the file that is to be loaded, and a way to read it as a backend would. On the
 * one thread of the command. */
#pragma once
#include "storage/client/progress.h"
#include "storage/load/text/cutter.h"

typedef struct {
    const char *name;
    int fd;
    bool is_regular; /* so it has a size, and can be read twice */
    uint64_t size;
} LocalFile;

/* "-" is standard input. The caller closes out->fd. */
MUST_USE Status local_file_open(const char *path, LocalFile *out, Error *err);

/* Sets *enough to stop. It may write into the block's memory. */
typedef Status BlockVisitor(void *context, const Syntax *syntax, TextBlock *block, bool *enough, Error *err);

/* Cuts a regular file into blocks, the header among its records. `bar` may be NULL. */
MUST_USE Status local_file_scan(const LocalFile *file, TextFormat format, BlockVisitor *visit, void *context,
                                ProgressBar *bar, Error *err);

/* Of comma, tab, semicolon and bar, the one that splits the first line most; *separator stays if none
 * does. */
MUST_USE Status local_file_find_separator(const LocalFile *file, TextFormat format, char *separator,
                                          Error *err);
