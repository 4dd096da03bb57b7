/* CREATE, ALTER and DROP STORAGE VAULT, and the choice of a default one. */
#include "fe/catalog/history.h"
#include "fe/statements/vaults/vaults.h"
#include "sql/base/clock.h"
#include <ctype.h>

enum { VAULTS_MAX = 256, VAULT_NAME_BYTES_MAX = 64 };

typedef struct {
    Request *request;
    AccountName who;
    bool tolerant; /* IF [NOT] EXISTS */
    Str name;
    StorageVault vault; /* as it is to be; with the id and revision that it had, if any */
    ChangeFunction *apply;
} VaultChange;

Str parse_vault_name(Parser *parser)
{
    Str name = parse_word(parser);
    check_name(parser, name, ERR_INVALID, "vault");
    return name;
}

static Status check_new_name(Str name, Error *err)
{
    bool is_good = name.length > 0 && name.length <= VAULT_NAME_BYTES_MAX;
    for (size_t i = 0; i < name.length; i++)
        is_good &= isalnum((uint8_t)name.data[i]) || name.data[i] == '_' || name.data[i] == '-';
    if (!is_good)
        return fail(err, ERR_INVALID, "Incorrect vault name '%.*s': use up to %d letters, digits, _ and -",
                    STR_ARG(name), VAULT_NAME_BYTES_MAX);
    return OK;
}

Status command_find_vault(const Command *command, Str name, const StorageVault **out, Error *err)
{
    TRY(access_require_usage(command->snapshot, command->who, USAGE_STORAGE_VAULT, name, err));
    return require_known_vault(command->snapshot, name, out, err);
}

static Status tolerate(const VaultChange *change, Error *err)
{
    return command_tolerate(&(Command){.request = change->request}, change->tolerant, err);
}

static Status require_free_vault_name(const Snapshot *state, Str name, Error *err)
{
    if (snapshot_vault_named(state, name))
        return fail(err, ERR_INVALID, "Storage vault '%.*s' already exists", STR_ARG(name));
    return OK;
}

/* The revision follows the clock, so that backends heed a catalog that was restored from an older copy. */
static void store(Edit *edit, StorageVault vault)
{
    vault.settings.revision = MAX(vault.settings.revision + 1, (uint64_t)clock_wall());
    if (vault.is_default)
        edit_set_default_vault(edit, NULL);
    edit_put(edit, RECORD_VAULT, &vault);
}

static Status change_create(Edit *edit, void *argument, Error *err)
{
    const VaultChange *change = argument;
    if (require_free_vault_name(edit_state(edit), change->name, err) != OK)
        return tolerate(change, err);
    edit_forget_dropped_vaults(edit);
    if (snapshot_vaults(edit_state(edit), edit_arena(edit)).count >= VAULTS_MAX)
        return fail(err, ERR_INVALID, "There may be at most %d storage vaults", VAULTS_MAX);
    StorageVault vault = change->vault;
    vault.settings.id = edit_new_ids(edit, 1);
    edit_describe(edit, "CREATE STORAGE VAULT %.*s", STR_ARG(change->name));
    store(edit, vault);
    return OK;
}

static Status change_alter(Edit *edit, void *argument, Error *err)
{
    const VaultChange *change = argument;
    const VaultSettings *settings = &change->vault.settings;
    const StorageVault *old;
    TRY(require_known_vault(edit_state(edit), change->name, &old, err));
    if (old->settings.id != settings->id || old->settings.revision != settings->revision)
        return fail(err, ERR_INVALID, "Storage vault '%.*s' was altered meanwhile: try again",
                    STR_ARG(change->name));
    if (!str_equal(settings->name, change->name)) {
        TRY(require_free_vault_name(edit_state(edit), settings->name, err));
        edit_follow_vault_name(edit, change->name, settings->name);
    }
    edit_describe(edit, "ALTER STORAGE VAULT %.*s", STR_ARG(change->name));
    store(edit, change->vault);
    return OK;
}

static Status check_and_change(void *argument, Vault *vault, Error *err)
{
    VaultChange *change = argument;
    TRY(vault_check(vault, err));
    return catalog_change_by(change->request->frontend->catalog, change->who, change->apply, change, err);
}

static VaultChange *begin_change(Command *command, bool tolerant, ChangeFunction *apply)
{
    VaultChange *change = arena_new(command->arena, VaultChange);
    *change = (VaultChange){command->request, command->who, tolerant, parse_vault_name(command->parser),
                            .apply = apply};
    return change;
}

static Status define(Command *command, VaultChange *change, VaultDefinition definition, Error *err)
{
    change->vault = definition.vault;
    TRY(check_new_name(definition.vault.settings.name, err));
    if (!definition.checks || command->previewing)
        return command_change(command, change->apply, change, err);
    VaultSettings trial = definition.vault.settings;
    trial.revision = 0;
    command_continue_in_vault(command, trial, check_and_change, change);
    return OK;
}

static Status finish_with_properties(Parser *parser, Properties *out)
{
    parser_expect(parser, "PROPERTIES");
    *out = parse_properties(parser);
    return parser_finish(parser);
}

Status create_vault(Command *command, Error *err)
{
    VaultChange *change =
        begin_change(command, parser_accept(command->parser, "IF NOT EXISTS"), change_create);
    Properties given;
    VaultDefinition definition;
    TRY(finish_with_properties(command->parser, &given));
    if (require_free_vault_name(command->snapshot, change->name, err) != OK)
        return tolerate(change, err);
    TRY(vault_define(command, change->name, given, &definition, err));
    return define(command, change, definition, err);
}

Status alter_vault(Command *command, Error *err)
{
    VaultChange *change = begin_change(command, false, change_alter);
    Properties given;
    const StorageVault *old;
    VaultDefinition definition;
    TRY(finish_with_properties(command->parser, &given));
    TRY(require_known_vault(command->snapshot, change->name, &old, err));
    TRY(vault_redefine(command, old, given, &definition, err));
    return define(command, change, definition, err);
}

static Status change_drop(Edit *edit, void *argument, Error *err)
{
    const VaultChange *change = argument;
    const StorageVault *vault;
    if (require_known_vault(edit_state(edit), change->name, &vault, err) != OK)
        return tolerate(change, err);
    edit_describe(edit, "DROP STORAGE VAULT %.*s", STR_ARG(change->name));
    return edit_drop_vault(edit, vault, err);
}

Status drop_vault(Command *command, Error *err)
{
    VaultChange *change = begin_change(command, parser_accept(command->parser, "IF EXISTS"), change_drop);
    TRY(parser_finish(command->parser));
    return command_change(command, change->apply, change, err);
}

/* An empty name leaves no default. */
static Status change_default(Edit *edit, void *argument, Error *err)
{
    const VaultChange *change = argument;
    const StorageVault *vault = NULL;
    if (change->name.length > 0)
        TRY(require_known_vault(edit_state(edit), change->name, &vault, err));
    edit_describe(edit, "%.*s", STR_ARG(change->request->text));
    edit_set_default_vault(edit, vault);
    return OK;
}

Status set_default_vault(Command *command, Error *err)
{
    VaultChange *change = begin_change(command, false, change_default);
    parser_expect(command->parser, "AS DEFAULT STORAGE VAULT");
    TRY(parser_finish(command->parser));
    return command_change(command, change->apply, change, err);
}

Status unset_default_vault(Command *command, Error *err)
{
    TRY(parser_finish(command->parser));
    return command_change(command, change_default, &(VaultChange){.request = command->request}, err);
}
