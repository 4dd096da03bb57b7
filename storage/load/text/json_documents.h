/* storage/load/text/json_documents.h: finds the values in a block of JSON that are to be rows, as
 * read_json_by_line, strip_outer_array and json_root say. One thread at a time. */
#pragma once
#include "sql/plan/text_format.h"
#include "sql/types/json_path.h"
#include "sql/types/json_scan.h"

typedef enum {
    JSON_ROW,
    JSON_NO_MORE,
    JSON_MALFORMED,
    JSON_WITHOUT_ROOT,
    JSON_WITHOUT_COLUMNS, /* a row in which no path leads to a value */
} JsonState;

typedef struct {
    JsonState state;
    Str text;
    const char *fault, *expected; /* if it is malformed */
} JsonRecord;

typedef struct {
    const JsonFormat *format;
    PathSteps root;

    JsonScan outer, rooted; /* among the documents, and within the root of one */
    bool in_array, in_root_array;
    const char *end;
} JsonDocuments;

/* It lives in `arena`. */
MUST_USE Status json_documents_init(JsonDocuments *documents, const JsonFormat *format, Arena *arena,
                                    Error *err);

/* `text` ends as json_scan.h asks. */
void json_documents_start(JsonDocuments *documents, Str text, bool in_array);

/* Steps over the value at the cursor, and says whether it holds any column. */
typedef bool JsonRowReader(void *context, JsonScan *scan);

/* Hands the next row to `read`. What that took from a record that is not JSON_ROW must be dropped. After
 * malformed text it goes on at the next line or, if lines mean nothing, ends. */
JsonRecord json_documents_next(JsonDocuments *documents, JsonRowReader *read, void *context);

/* A key as it is meant. `room` is used only if it has escapes. */
static inline Str json_key_text(JsonString key, char *room)
{
    return UNLIKELY(key.has_escapes) ? json_unescape(key.content, room) : key.content;
}
