/* sql/functions/scalar/json_values.h: single JSON values as results, for json.c. */
#pragma once
#include "sql/functions/scalar/row.h"
#include "sql/types/json_scan.h"

/* The text as a JSON string; NULL unless it is UTF-8. This makes a padded_copy. */
void put_json_quoted(Row *row, Str text);

/* Each of these steps over a value that has been checked. */
void put_json(Row *row, JsonScan *scan);          /* spaced and escaped as MySQL does it */
void put_json_unquoted(Row *row, JsonScan *scan); /* of a string */
void put_json_keys(Row *row, JsonScan *scan);     /* of an object */

size_t json_member_count(JsonScan scan); /* 1 for anything but an array or object */
const char *json_type_name(Str value);   /* of a value that has been checked */
