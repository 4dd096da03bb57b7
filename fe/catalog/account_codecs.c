/* The stored form of accounts and their properties. */
#include "fe/catalog/codecs.h"

static void names_codec(Codec *codec, Names *names)
{
    CODEC_LIST(codec, names);
    FOR_EACH (name, *names)
        codec_str(codec, name);
}

static void account_codec(Codec *codec, void *record)
{
    Account *account = record;
    codec_u64(codec, &account->id);
    account_name_codec(codec, &account->name);
    codec_raw(codec, &account->password, sizeof account->password);
    CODEC_LIST(codec, &account->grants);
    FOR_EACH (grant, account->grants) {
        codec_str(codec, &grant->level.database);
        codec_str(codec, &grant->level.table);
        codec_u32(codec, &grant->privileges);
    }
    names_codec(codec, &account->roles);
    codec_str(codec, &account->comment);
    if (codec->format != CATALOG_FORMAT_1)
        names_codec(codec, &account->usages[USAGE_WORKLOAD_GROUP]);
    if (codec_since(codec, CATALOG_FORMAT_3)) {
        names_codec(codec, &account->usages[USAGE_COMPUTE_GROUP]);
        names_codec(codec, &account->usages[USAGE_STORAGE_VAULT]);
    }
}

static MapKey account_key(const void *record)
{
    const Account *account = record;
    return (MapKey){.name = account->name.user, .subname = account->name.host};
}

static void user_properties_codec(Codec *codec, void *record)
{
    UserProperties *properties = record;
    codec_str(codec, &properties->user);
    CODEC_LIST(codec, &properties->tags);
    FOR_EACH (tag, properties->tags)
        codec_str(codec, tag);
    codec_u64(codec, &properties->max_connections);
    codec_u64(codec, &properties->exec_mem_limit);
    codec_u64(codec, &properties->query_timeout);
    codec_u64(codec, &properties->insert_timeout);
    properties_codec(codec, &properties->others);
    if (codec->format == CATALOG_FORMAT_1)
        return;
    codec_bool(codec, &properties->allow_downgrade);
    codec_bool(codec, &properties->restrict_writes);
    codec_str(codec, &properties->workload_group);
    if (codec_since(codec, CATALOG_FORMAT_3))
        codec_str(codec, &properties->compute_group);
}

static MapKey user_properties_key(const void *record)
{
    return (MapKey){.name = ((const UserProperties *)record)->user};
}

const RecordType ACCOUNT_RECORD = {"accounts", sizeof(Account), account_codec, account_key, false};
const RecordType USER_PROPERTIES_RECORD = {"user_properties", sizeof(UserProperties), user_properties_codec,
                                           user_properties_key, false};
