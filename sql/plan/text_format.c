#include "sql/plan/text_format.h"

void text_format_codec(Codec *codec, TextFormat *format)
{
    codec_str(codec, &format->separator);
    codec_str(codec, &format->terminator);
    codec_str(codec, &format->line_prefix);
    codec_u8(codec, &format->enclose);
    codec_u8(codec, &format->escape);
    codec_bool(codec, &format->trim_double_quotes);
    codec_bool(codec, &format->strict);
    codec_u64(codec, &format->skip_lines);
    codec_f64(codec, &format->max_filter_ratio);
    codec_str(codec, &format->time_zone);
}
