/* sql/plan/text_format.h: how a load's delimited text is laid out. Plain data. */
#pragma once
#include "sql/base/codec.h"

typedef struct {
    Str separator;   /* between fields */
    Str terminator;  /* of a line; "\n" also takes CRLF */
    Str line_prefix; /* LINES STARTING BY */
    uint8_t enclose; /* 0 for none, as `escape` */
    uint8_t escape;
    bool trim_double_quotes;
    bool strict; /* a bad value rejects its row, rather than becoming NULL or being cut */
    uint64_t skip_lines;
    double max_filter_ratio; /* the share of rows that may be rejected without failing the load */
    Str time_zone;           /* what timestamps that name a zone are converted to */
} TextFormat;

void text_format_codec(Codec *codec, TextFormat *format);
