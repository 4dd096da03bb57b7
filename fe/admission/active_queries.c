#include "fe/admission/active_queries.h"
#include "fe/catalog/codecs.h"

static void queries_message(Codec *codec, void *message)
{
    ActiveQueries *queries = message;
    CODEC_LIST(codec, queries);
    FOR_EACH (query, *queries) {
        codec_u64(codec, &query->query);
        codec_u64(codec, &query->leaf);
        codec_str(codec, &query->leaf_name);
        codec_str(codec, &query->resource_group);
        codec_u32(codec, &query->connection);
        account_name_codec(codec, &query->user);
        codec_str(codec, &query->database);
        codec_str(codec, &query->text);
        codec_bool(codec, &query->waiting);
        codec_i64(codec, &query->started);
        codec_i64(codec, &query->queued);
        codec_i64(codec, &query->admitted);
    }
}

Status serve_active_queries(void *owner, const ColleagueCall *call, Error *err)
{
    (void)err;
    const Frontend *frontend = owner;
    ActiveQueries queries = admission_active_queries(frontend->admission, call->scratch);
    message_answer(call->channel, MESSAGE_DATA, queries_message, &queries);
    return OK;
}

ActiveQueries cluster_active_queries(Inquirer inquirer)
{
    Arena *arena = inquirer.arena;
    ActiveQueries all = admission_active_queries(inquirer.frontend->admission, arena);
    Str own_name = frontend_own_name(inquirer.frontend, arena);
    FOR_EACH (query, all)
        query->frontend = own_name;
    Answers answers = inquire(inquirer, MESSAGE_ACTIVE_QUERIES, NULL, NULL);
    FOR_EACH (answer, answers) {
        ActiveQueries theirs = {0};
        if (message_read(answer->body, queries_message, arena, &theirs, &(Error){0}) != OK)
            continue;
        Str name = colleague_name(&answer->from, arena);
        FOR_EACH (query, theirs) {
            query->frontend = name;
            LIST_PUSH(arena, &all, *query);
        }
    }
    return all;
}
