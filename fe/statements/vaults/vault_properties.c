/* The PROPERTIES of a storage vault. No message here quotes a value, since a key may be in the wrong
 * place. */
#include "fe/statements/schema/properties.h"
#include "fe/statements/vaults/vaults.h"
#include "proto/vault/sealing.h"
#include <ctype.h>

#define HIDDEN STR("******")

typedef enum { FOR_S3 = 1, FOR_DIRECTORY = 2, FOR_HDFS = 4, FOR_ALL = 7 } VaultTypes;

typedef enum {
    FIXED,     /* it says where the data is */
    ALTERABLE, /* by ALTER STORAGE VAULT */
    SECRET,    /* alterable too, and never shown */
    PASSING,   /* it concerns the one statement */
    INERT,     /* it tunes Doris */
    DISCARDED, /* the same, but it may hold a secret */
} Role;

static const struct Rule {
    const char *key; /* or the start of many, if it ends in a dot */
    VaultTypes types;
    Role role;
} RULES[] = {
    {"type", FOR_ALL, FIXED},
    {"vault_name", FOR_ALL, PASSING},
    {"set_as_default", FOR_ALL, PASSING},
    {"s3_validity_check", FOR_ALL, PASSING},
    {"s3.endpoint", FOR_S3, FIXED},
    {"s3.region", FOR_S3, FIXED},
    {"s3.bucket", FOR_S3, FIXED},
    {"s3.root.path", FOR_S3, FIXED},
    {"s3.access_key", FOR_S3, SECRET},
    {"s3.secret_key", FOR_S3, SECRET},
    {"provider", FOR_S3, FIXED},
    {"use_path_style", FOR_S3, ALTERABLE},
    {"s3.external_endpoint", FOR_S3, INERT},
    {"s3.connection.maximum", FOR_S3, INERT},
    {"s3.connection.request.timeout", FOR_S3, INERT},
    {"s3.connection.timeout", FOR_S3, INERT},
    {"path", FOR_DIRECTORY, FIXED},
    {"fs.defaultFS", FOR_HDFS, FIXED},
    {"path_prefix", FOR_DIRECTORY | FOR_HDFS, FIXED},
    {"hadoop.username", FOR_HDFS, INERT},
    {"hadoop.", FOR_HDFS, DISCARDED},
    {"dfs.", FOR_HDFS, DISCARDED},
};

/* As Doris's providers that speak S3. */
static const char *const PROVIDERS[] = {"S3", "AWS", "MINIO", "OSS", "COS", "OBS", "BOS", "TOS", "GCP"};

typedef Status Locator(Properties given, Arena *arena, VaultSettings *settings, Error *err);

static Str value_of(Properties given, const char *key)
{
    const Property *property = properties_find(given, key);
    return property ? property->value : STR("");
}

static Status require_value(Properties given, const char *key, Str *out, Error *err)
{
    *out = value_of(given, key);
    return out->length > 0 ? OK : fail(err, ERR_INVALID, "Missing [%s] in properties", key);
}

static Status read_flag(Properties given, const char *key, bool *flag, Error *err)
{
    const Property *property = properties_find(given, key);
    if (property && property_bool(*property, flag, err) != OK)
        return fail(err, ERR_INVALID, "Property '%s' must be true or false", key);
    return OK;
}

static Status require_spelling(Str value, const char *key, const char *punctuation, Error *err)
{
    for (size_t i = 0; i < value.length; i++)
        if (!isalnum((uint8_t)value.data[i]) && (!value.data[i] || !strchr(punctuation, value.data[i])))
            return fail(err, ERR_INVALID, "Property '%s' may have only letters, digits and \"%s\"", key,
                        punctuation);
    return OK;
}

static bool take_prefix(Str *text, Str prefix)
{
    bool found = text->length >= prefix.length && str_equal_fold(str_slice(*text, 0, prefix.length), prefix);
    if (found)
        *text = str_slice(*text, prefix.length, text->length);
    return found;
}

static Str without_slashes(Str path)
{
    while (take_prefix(&path, STR("/")))
        continue;
    while (path.length > 0 && path.data[path.length - 1] == '/')
        path.length--;
    return path;
}

static Status read_path(Str given, const char *key, Str *out, Error *err)
{
    *out = without_slashes(given);
    if (out->length > 0 && !is_vault_path(*out))
        return fail(err, ERR_INVALID, "Property '%s' must be a plain path, without \".\", \"..\" or \"//\"",
                    key);
    return OK;
}

/* Without a scheme, an endpoint is reached by https unless it names another port. */
static Status read_endpoint(Properties given, Arena *arena, Str *out, Error *err)
{
    Str address;
    TRY(require_value(given, "s3.endpoint", &address, err));
    bool says_https = take_prefix(&address, STR("https://"));
    bool says_http = !says_https && take_prefix(&address, STR("http://"));
    address = str_copy(arena, without_slashes(address));
    if (address.length == 0 || require_spelling(address, "", ".-_:[]", err) != OK)
        return fail(err, ERR_INVALID, "Property 's3.endpoint' must be [http://|https://]host[:port]");
    const char *port = strrchr(address.data, ':');
    bool is_plain = says_http || (!says_https && port && !strchr(port, ']') && strcmp(port, ":443") != 0);
    *out = str_format(arena, "%s://%s", is_plain ? "http" : "https", address.data);
    return OK;
}

static Status check_provider(Str provider, Error *err)
{
    for (size_t i = 0; i < COUNT_OF(PROVIDERS); i++)
        if (provider.length == 0 || str_is(provider, PROVIDERS[i]))
            return OK;
    return fail(err, ERR_UNSUPPORTED,
                "That provider is not supported: for any store that speaks S3, give S3");
}

static Status locate_bucket(Properties given, Arena *arena, VaultSettings *settings, Error *err)
{
    settings->kind = VAULT_S3;
    settings->path_style = true;
    TRY(read_endpoint(given, arena, &settings->endpoint, err));
    TRY(require_value(given, "s3.region", &settings->region, err));
    TRY(require_spelling(settings->region, "s3.region", ".-_", err));
    TRY(require_value(given, "s3.bucket", &settings->bucket, err));
    TRY(require_spelling(settings->bucket, "s3.bucket", ".-_", err));
    if (!isalnum((uint8_t)settings->bucket.data[0]))
        return fail(err, ERR_INVALID, "Property 's3.bucket' must start with a letter or a digit");
    TRY(read_path(value_of(given, "s3.root.path"), "s3.root.path", &settings->root, err));
    TRY(check_provider(value_of(given, "provider"), err));
    return read_flag(given, "use_path_style", &settings->path_style, err);
}

static Status set_directory(Properties given, Str path, const char *key, Arena *arena,
                            VaultSettings *settings, Error *err)
{
    Str base, below;
    TRY(read_path(path, key, &base, err));
    TRY(read_path(value_of(given, "path_prefix"), "path_prefix", &below, err));
    if ((path.length > 0 && path.data[0] != '/') || base.length + below.length == 0)
        return fail(err, ERR_INVALID, "Property '%s' must be the absolute path of a directory below /", key);
    settings->kind = VAULT_DIRECTORY;
    settings->root = str_format(arena, "/%.*s%s%.*s", STR_ARG(base), base.length && below.length ? "/" : "",
                                STR_ARG(below));
    return OK;
}

static Status locate_directory(Properties given, Arena *arena, VaultSettings *settings, Error *err)
{
    Str path;
    TRY(require_value(given, "path", &path, err));
    take_prefix(&path, STR("file://"));
    return set_directory(given, path, "path", arena, settings, err);
}

static Status locate_file_system(Properties given, Arena *arena, VaultSettings *settings, Error *err)
{
    Str path;
    TRY(require_value(given, "fs.defaultFS", &path, err));
    if (!take_prefix(&path, STR("file://")))
        return fail(
            err, ERR_UNSUPPORTED,
            "HDFS is not supported. Use \"type\" = \"S3\", or \"type\" = \"directory\" with the \"path\" "
            "of a directory that every node has mounted");
    return set_directory(given, path, "fs.defaultFS", arena, settings, err);
}

static const struct VaultType {
    const char *name;
    VaultTypes bit;
    Locator *locate;
} TYPES[] = {
    {"S3", FOR_S3, locate_bucket},
    {"directory", FOR_DIRECTORY, locate_directory},
    {"dir", FOR_DIRECTORY, locate_directory},
    {"local", FOR_DIRECTORY, locate_directory},
    {"file", FOR_DIRECTORY, locate_directory},
    {"fs", FOR_DIRECTORY, locate_directory},
    {"nfs", FOR_DIRECTORY, locate_directory},
    {"hdfs", FOR_HDFS, locate_file_system},
};

static Status find_type(Properties given, const struct VaultType **out, Error *err)
{
    Str name;
    TRY(require_value(given, "type", &name, err));
    for (*out = TYPES; *out < TYPES + COUNT_OF(TYPES); ++*out)
        if (str_is(name, (*out)->name))
            return OK;
    return fail(err, ERR_INVALID, "Unsupported Storage Vault type: it must be S3 or directory");
}

/* A slip of the quotes or of the order can put a secret where its name belongs. */
static bool may_hold_secret(Property property)
{
    for (const struct Rule *rule = RULES; rule < RULES + COUNT_OF(RULES); rule++)
        if (str_is(property.value, rule->key) ||
            (rule->role == SECRET && str_starts_with(property.key, str_of(rule->key))))
            return true;
    Str name = property.key;
    take_prefix(&name, STR("s3."));
    for (size_t i = 0; i < name.length; i++)
        if (!islower((uint8_t)name.data[i]) && name.data[i] != '.' && name.data[i] != '_')
            return true;
    return property.value.length == 0;
}

static bool rule_covers(const struct Rule *rule, Str key)
{
    Str name = str_of(rule->key);
    return name.data[name.length - 1] == '.' ? take_prefix(&key, name) : str_is(key, rule->key);
}

static Status find_role(const struct VaultType *type, Properties given, const Property *property, Role *out,
                        Error *err)
{
    Str key = property->key;
    for (const struct Rule *rule = RULES; rule < RULES + COUNT_OF(RULES); rule++)
        if (rule_covers(rule, key) && (rule->types & type->bit)) {
            *out = rule->role;
            return OK;
        }
    if (may_hold_secret(*property))
        return fail(err, ERR_INVALID,
                    "Unknown property at position %td for a storage vault of type %s; its name is not shown, "
                    "as it may hold a secret",
                    property - given.items + 1, type->name);
    return fail(err, ERR_INVALID, "Unknown property '%.*s' for a storage vault of type %s", STR_ARG(key),
                type->name);
}

/* Those to be shown. `old` is what a vault that is being altered shows. */
static Status sift(Command *command, const struct VaultType *type, Properties given, const Properties *old,
                   Properties *out, Error *err)
{
    FOR_EACH (property, given) {
        Role role;
        TRY(property_check(given, property, err));
        TRY(find_role(type, given, property, &role, err));
        Str key = str_copy(command->arena, property->key), before = old ? value_of(*old, key.data) : STR("");
        bool stays = str_is(key, "type") ? str_equal_fold(property->value, before)
                                         : str_equal(property->value, before);
        if (old && role == FIXED && !stays)
            return fail(err, ERR_INVALID,
                        "Alter property %s is not allowed: it says where the vault's data is", key.data);
        if (role == INERT || role == DISCARDED)
            warn_no_effect(command, *property);
        if (role != PASSING && role != DISCARDED)
            LIST_PUSH(command->arena, out, (Property){key, role == SECRET ? HIDDEN : property->value});
    }
    return OK;
}

static Status seal_keys(Command *command, Properties given, VaultSettings *settings, Error *err)
{
    VaultKeys keys;
    TRY(require_value(given, "s3.access_key", &keys.access_key, err));
    TRY(require_value(given, "s3.secret_key", &keys.secret_key, err));
    TRY(require_spelling(keys.access_key, "s3.access_key", ".-_+=@$:", err)); /* it goes into a header */
    settings->sealed_keys = keys_seal(keys, command->request->frontend->token, command->arena);
    return OK;
}

static Status read_passing(Properties given, VaultDefinition *out, Error *err)
{
    TRY(read_flag(given, "set_as_default", &out->vault.is_default, err));
    TRY(read_flag(given, "s3_validity_check", &out->checks, err));
    const Property *name = properties_find(given, "vault_name");
    if (name)
        out->vault.settings.name = name->value;
    return OK;
}

Status vault_define(Command *command, Str name, Properties given, VaultDefinition *out, Error *err)
{
    *out = (VaultDefinition){.checks = true};
    VaultSettings *settings = &out->vault.settings;
    const struct VaultType *type;
    TRY(find_type(given, &type, err));
    TRY(type->locate(given, command->arena, settings, err));
    TRY(sift(command, type, given, NULL, &out->vault.shown, err));
    TRY(read_passing(given, out, err));
    settings->name = name;
    out->checks |= settings->kind == VAULT_DIRECTORY; /* which is what makes the directory */
    return settings->kind == VAULT_S3 ? seal_keys(command, given, settings, err) : OK;
}

static Properties copy_properties(Properties properties, Arena *arena)
{
    Properties copy = {0};
    FOR_EACH (property, properties)
        LIST_PUSH(arena, &copy, (Property){str_copy(arena, property->key), str_copy(arena, property->value)});
    return copy;
}

Status vault_redefine(Command *command, const StorageVault *old, Properties given, VaultDefinition *out,
                      Error *err)
{
    Arena *arena = command->arena;
    bool has_keys = properties_find(given, "s3.access_key") || properties_find(given, "s3.secret_key");
    *out = (VaultDefinition){.vault = {vault_settings_copy(&old->settings, arena), old->is_default},
                             .checks = has_keys || properties_find(given, "use_path_style")};
    const struct VaultType *type;
    Properties changed = {0};
    TRY(find_type(old->shown, &type, err));
    TRY(sift(command, type, given, &old->shown, &changed, err));
    out->vault.shown = copy_properties(properties_merge(old->shown, changed, arena), arena);
    TRY(read_flag(given, "use_path_style", &out->vault.settings.path_style, err));
    TRY(read_passing(given, out, err));
    return has_keys ? seal_keys(command, given, &out->vault.settings, err) : OK;
}
