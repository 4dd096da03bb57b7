#include "fe/session/twin_messages.h"
#include "fe/catalog/codecs.h"

static void transaction_codec(Codec *codec, TransactionImage *image)
{
    codec_bool(codec, &image->begun);
    codec_bool(codec, &image->read_only);
    codec_bool(codec, &image->locked_tables);
    codec_bool(codec, &image->lost);
    codec_str(codec, &image->label);
    CODEC_LIST(codec, &image->savepoints);
    FOR_EACH (name, image->savepoints)
        codec_str(codec, name);
}

static void constant_codec(Codec *codec, Type *type, Value *value)
{
    type_codec(codec, type);
    value_codec(codec, *type, value);
}

static void variables_codec(Codec *codec, VariablesImage *image)
{
    CODEC_LIST(codec, &image->system);
    FOR_EACH (setting, image->system) {
        codec_str(codec, &setting->name);
        codec_str(codec, &setting->text);
        codec_bool(codec, &setting->chosen);
    }
    CODEC_LIST(codec, &image->own);
    FOR_EACH (variable, image->own) {
        codec_str(codec, &variable->name);
        constant_codec(codec, &variable->type, &variable->value);
    }
}

void twin_message(Codec *codec, void *message)
{
    TwinOrder *order = message;
    codec_u32(codec, &order->connection);
    account_name_codec(codec, &order->account);
    codec_u64(codec, &order->account_id);
    endpoint_codec(codec, &order->peer);
    transaction_codec(codec, &order->transaction);
}

void statement_message(Codec *codec, void *message)
{
    StatementOrder *order = message;
    codec_u32(codec, &order->connection);
    codec_u32(codec, &order->capabilities);
    codec_str(codec, &order->database);
    variables_codec(codec, &order->variables);
    codec_u64(codec, &order->last_insert_id);
    codec_bool(codec, &order->is_prepared);
    codec_bool(codec, &order->has_cursor);
    codec_str(codec, &order->text);
    CODEC_LIST(codec, &order->parameters);
    FOR_EACH (parameter, order->parameters) {
        Type type = *parameter ? (*parameter)->type : type_of(TYPE_NULL);
        Value value = *parameter ? (*parameter)->value : (Value){0};
        constant_codec(codec, &type, &value);
        if (codec_is_reading(codec))
            *parameter = expr_constant(codec->arena, type, value);
    }
}

void columns_message(Codec *codec, void *message)
{
    ResultColumns *columns = message;
    CODEC_LIST(codec, columns);
    FOR_EACH (column, *columns) {
        codec_str(codec, &column->name);
        type_codec(codec, &column->type);
        codec_bool(codec, &column->nullable);
        codec_str(codec, &column->database);
        codec_str(codec, &column->table);
        codec_str(codec, &column->original_table);
        codec_str(codec, &column->original_name);
    }
}

void session_changes_message(Codec *codec, void *message)
{
    SessionChanges *changes = message;
    codec_bool(codec, &changes->keeps_transaction);
    transaction_codec(codec, &changes->transaction);
    codec_bool(codec, &changes->changed_variables);
    variables_codec(codec, &changes->variables);
    codec_u64(codec, &changes->last_insert_id);
    CODEC_LIST(codec, &changes->warnings);
    FOR_EACH (warning, changes->warnings) {
        CODEC_ENUM(codec, warning->code, UINT16_MAX);
        codec_str(codec, &warning->message);
    }
    codec_u64(codec, &changes->warning_count);
}

void answer_message(Codec *codec, void *message)
{
    StatementAnswer *answer = message;
    codec_error(codec, &answer->error);
    codec_u64(codec, &answer->affected_rows);
    codec_u64(codec, &answer->insert_id);
    codec_str(codec, &answer->info);
}

void cancel_message(Codec *codec, void *message)
{
    codec_error(codec, message);
}
