/* LOAD DATA and Stream Load: which of a file's fields go to which columns, and which of its rows are
 * wanted. */
#include "sql/bind/load_options.h"
#include "sql/plan/partitioning.h"
#include "sql/types/convert.h"

/* What each column of the table is made from. */
typedef struct {
    LoadSpec spec;
    const Table *table;
    Scope scope;
    Targets targets;
    Exprs values;
    Fields assigned; /* what each assignment gives */
    ColumnIds read;  /* by any expression */
} Mapping;

static bool is_assigned(const AstLoad *load, Str column)
{
    FOR_EACH (assignment, load->assignments)
        if (str_equal_fold(assignment->column, column))
            return true;
    return false;
}

static bool may_lack_fields(const TextFormat *format)
{
    return format->kind == TEXT_JSON || format->names > NAMES_IF_EXACT;
}

static Str as_field(Type type, Value value, Arena *arena)
{
    if (value.null || type_is_text(type))
        return value.null ? NULL_FIELD : value.text;
    char text[VALUE_TEXT_MAX];
    return str_copy(arena, (Str){text, value_format(type, value, text)});
}

/* The reader puts in a default that is constant. *varying is any other, and then stands in for every NULL. */
static Status add_default(Mapping *mapping, const TableColumn *target, Expr **varying)
{
    Scope *scope = &mapping->scope;
    Expr *value = expr_null(scope->arena, type_of(TYPE_STRING));
    if (target && target->default_sql.length > 0)
        TRY(bind_default(target, scope->arena, &value, scope->err));
    *varying = expr_is_foldable(value) ? NULL : value;
    if (!*varying)
        TRY(fold_constant(scope->binder, &value, scope->err));
    LIST_PUSH(scope->arena, &mapping->spec.format.defaults,
              *varying ? NULL_FIELD : as_field(value->type, value->value, scope->arena));
    return OK;
}

/* A field that goes straight to a column is parsed as its type. Any other is text, for expressions to use. */
static Status add_field(Mapping *mapping, AstField field)
{
    Scope *scope = &mapping->scope;
    Arena *arena = scope->arena;
    bool may_be_direct = !field.variable && !is_assigned(&mapping->spec.load, field.name);
    const TableColumn *target = may_be_direct ? table_find_target(mapping->table, field.name) : NULL;
    Expr *fallback = NULL;
    if (may_lack_fields(&mapping->spec.format))
        TRY(add_default(mapping, target, &fallback));
    bool only_deletes = mapping->spec.merge_type == MERGE_DELETE;
    Column column = target ? binder_column(scope->binder, target->name, target->type,
                                           column_takes_null(target) || fallback || only_deletes)
                           : binder_column(scope->binder, field.name, type_of(TYPE_STRING), true);
    Expr *value = expr_column(arena, column);
    LIST_PUSH(arena, &scope->plan->columns, column);
    if (field.variable)
        scope_add_variable(scope, field.name, value);
    else
        LIST_PUSH(arena, &scope->fields, (Field){.column = column});
    if (!target)
        return OK;
    LIST_PUSH(arena, &mapping->values,
              fallback ? expr_node(arena, EXPR_COALESCE, target->type, EXPRS(arena, value, fallback))
                       : value);
    return targets_add(scope->binder, mapping->table, field.name, &mapping->targets);
}

static Field *find_field(Fields fields, Str name)
{
    FOR_EACH (field, fields)
        if (str_equal_fold(field->column.name, name))
            return field;
    return NULL;
}

/* The reader computes what it can, since it can leave out a row that fails, and name its line. */
static Column compute(Mapping *mapping, Str name, Expr *value, bool takes_null)
{
    Scope *scope = &mapping->scope;
    Column column = binder_column_for(scope->binder, name, value);
    if (scope->plan->kind == PLAN_TEXT && expr_is_over(value, scope->plan->columns)) {
        column.nullable &= takes_null;
        LIST_PUSH(scope->arena, &scope->plan->columns, column);
        LIST_PUSH(scope->arena, &scope->plan->text.computed, value);
    } else {
        Step step = {.needs = EXPRS(scope->arena, value)};
        LIST_PUSH(scope->arena, &step.results, column);
        LIST_PUSH(scope->arena, &scope->steps, step);
    }
    return column;
}

/* As for a field, empty text is NULL in a column of another type. */
static Expr *convert_for(Mapping *mapping, const TableColumn *target, Expr *value)
{
    Arena *arena = mapping->scope.arena;
    if (type_is_text(value->type) && !type_is_text(target->type)) {
        if (value->kind != EXPR_COLUMN)
            value = expr_column(arena, compute(mapping, target->name, value, true));
        Expr *empty = expr_constant(arena, value->type, (Value){.text = STR("")});
        value = expr_if(arena, expr_compare(arena, COMPARE_EQ, value, empty), expr_null(arena, value->type),
                        value);
    }
    return mapping->spec.format.strict ? expr_store_cast(arena, value, target->type, target->name)
                                       : expr_cast(arena, value, target->type);
}

/* A row that deletes needs only its key. */
static bool may_delete(const Mapping *mapping)
{
    Str sign = STR(DELETE_SIGN_NAME);
    return mapping->spec.merge_type != MERGE_APPEND || is_assigned(&mapping->spec.load, sign) ||
           find_field(mapping->scope.fields, sign);
}

/* Later expressions may use the result by its name, unless a field of the file has that name. */
static Status add_assignment(Mapping *mapping, const AstAssignment *assignment)
{
    Scope *scope = &mapping->scope;
    const TableColumn *target = table_find_target(mapping->table, assignment->column);
    Expr *value;
    TRY(target ? bind_stored(scope, assignment->expr, target, &value)
               : bind_expr(scope, assignment->expr, &value));
    expr_collect_columns(value, scope->arena, &mapping->read);
    bool takes_null = !target || column_takes_null(target) || may_delete(mapping);
    value = target ? convert_for(mapping, target, value) : value;
    Field result = {.column = compute(mapping, assignment->column, value, takes_null)};
    LIST_PUSH(scope->arena, &mapping->assigned, result);
    if (!find_field(scope->fields, assignment->column))
        LIST_PUSH(scope->arena, &scope->fields, result);
    if (!target)
        return OK;
    LIST_PUSH(scope->arena, &mapping->values, expr_column(scope->arena, result.column));
    return targets_add(scope->binder, mapping->table, assignment->column, &mapping->targets);
}

/* A condition is about the row as it will be stored, so there an assignment hides the field of its name. */
static Status bind_row_test(Mapping *mapping, const AstExpr *ast, Expr **out)
{
    Scope *scope = &mapping->scope;
    FOR_EACH (result, mapping->assigned)
        *find_field(scope->fields, result->column.name) = *result;
    scope->clause = CLAUSE_WHERE;
    TRY(bind_condition(scope, ast, out));
    expr_collect_columns(*out, scope->arena, &mapping->read);
    return OK;
}

static bool is_unused(const Mapping *mapping, Column column)
{
    FOR_EACH (id, mapping->read)
        if (*id == column.id)
            return false;
    return !table_find_target(mapping->table, column.name);
}

/* Doris skips a field by giving it a name that is no column's. That may also be a slip of the pen. */
static Status check_unused_names(Mapping *mapping)
{
    Arena *arena = mapping->scope.arena;
    FOR_EACH (result, mapping->assigned)
        if (is_unused(mapping, result->column))
            return fail(mapping->scope.err, ERR_UNKNOWN_COLUMN, "Unknown column '%.*s' in 'field list'",
                        STR_ARG(result->column.name));
    FOR_EACH (field, mapping->scope.fields)
        if (is_unused(mapping, field->column))
            LIST_PUSH(arena, &mapping->spec.warnings,
                      str_format(arena, "The field '%.*s' names no column, and was not loaded",
                                 STR_ARG(field->column.name)));
    return OK;
}

static Status add_fields(Mapping *mapping)
{
    Scope *scope = &mapping->scope;
    const AstLoad *load = &mapping->spec.load;
    if (MAX(load->fields.count, load->assignments.count) > BIND_COLUMNS_MAX)
        return fail(scope->err, ERR_TOO_MANY_COLUMNS, "Too many columns: a load may have at most %d",
                    BIND_COLUMNS_MAX);
    if (mapping->spec.partial && load->fields.count == 0)
        return fail(scope->err, ERR_INVALID, "A partial update must list its columns");
    FOR_EACH (field, load->fields)
        TRY(add_field(mapping, *field));
    Targets implied = load->fields.count == 0 ? targets_implied(scope->arena, mapping->table) : (Targets){0};
    FOR_EACH (column, implied)
        TRY(add_field(mapping, (AstField){.name = (*column)->name}));
    FOR_EACH (name, mapping->spec.hidden_fields)
        if (!find_field(scope->fields, *name) && !is_assigned(load, *name))
            TRY(add_field(mapping, (AstField){.name = *name}));
    size_t paths = mapping->spec.format.json.paths.count, fields = scope->plan->columns.count;
    if (paths > fields)
        return fail(scope->err, ERR_VALUE_COUNT,
                    "The load has %zu jsonpaths for %zu fields; name them all in columns", paths, fields);
    return OK;
}

static Status add_hidden(Mapping *mapping, Str name, Expr *value)
{
    LIST_PUSH(mapping->scope.arena, &mapping->values, value);
    return targets_add(mapping->scope.binder, mapping->table, name, &mapping->targets);
}

static Status add_delete_sign(Mapping *mapping)
{
    Scope *scope = &mapping->scope;
    Expr *sign = expr_integer(scope->arena, TYPE_BOOLEAN, true);
    if (mapping->table->model != MODEL_UNIQUE)
        return fail(scope->err, ERR_INVALID, "load by MERGE or DELETE is only supported in unique tables.");
    if (mapping->spec.delete)
        TRY(bind_row_test(mapping, mapping->spec.delete, &sign));
    return add_hidden(mapping, STR(DELETE_SIGN_NAME), sign);
}

/* A table that names its sequence column needs no telling. */
static Status add_sequence(Mapping *mapping)
{
    Scope *scope = &mapping->scope;
    const TableColumn *sequence = table_sequence_column(mapping->table);
    if (!sequence)
        return fail(scope->err, ERR_INVALID, "There is no sequence column in the table %.*s",
                    STR_ARG(mapping->table->name));
    if (targets_have(mapping->targets, sequence))
        return OK;
    Expr *value;
    const Field *assigned = find_field(mapping->assigned, mapping->spec.sequence_field);
    if (assigned)
        value = expr_column(scope->arena, assigned->column);
    else
        TRY(bind_column(
            scope,
            &(AstExpr){.kind = AST_COLUMN, .column = &(AstColumn){.name = mapping->spec.sequence_field}},
            &value));
    expr_collect_columns(value, scope->arena, &mapping->read);
    return add_hidden(mapping, sequence->name, value);
}

Status bind_load(const BindHost *host, const AstLoad *load, Arena *arena, Bound *out, Error *err)
{
    BindHost zoned = *host;
    Binder binder = binder_make(&zoned, arena, err);
    Environment environment = binder_environment(&binder);
    Plan *text = plan_new(arena, PLAN_TEXT, NULL, NULL);
    Mapping mapping = {.scope = scope_make(&environment, (Source){.plan = text}, CLAUSE_VALUES)};
    LoadSpec *spec = &mapping.spec;
    TRY(resolve_target(&environment, load->table, &mapping.table));
    TRY(load_spec_read(&binder, load, spec));
    zoned.eval.time_zone = spec->format.time_zone;
    TRY(add_fields(&mapping));
    spec->format.in_order = write_keeps_order(mapping.table);
    text->text.format = spec->format;

    FOR_EACH (assignment, spec->load.assignments)
        TRY(add_assignment(&mapping, assignment));
    if (spec->where) {
        Expr *condition;
        TRY(bind_row_test(&mapping, spec->where, &condition));
        TRY(scope_filter(&mapping.scope, condition));
    }
    if (spec->merge_type != MERGE_APPEND)
        TRY(add_delete_sign(&mapping));
    if (spec->sequence_field.length > 0)
        TRY(add_sequence(&mapping));
    TRY(check_unused_names(&mapping));
    TRY(scope_upsert(&mapping.scope, mapping.table, mapping.targets, mapping.values,
                     spec->partial ? UPSERT_PARTIAL : UPSERT_WHOLE, out));
    TRY(table_find_partitions(mapping.table, spec->load.partitions, arena, &out->plan->write.partitions,
                              err));
    out->label = spec->label;
    out->file = load->file;
    out->format = &text->text.format;
    out->timeout_seconds = spec->timeout_seconds;
    out->warnings = spec->warnings;
    return OK;
}

Status bind_stream_load(const BindHost *host, TableName table, Properties headers, Arena *arena, Bound *out,
                        Error *err)
{
    return bind_load(host, &(AstLoad){.table = table, .properties = headers}, arena, out, err);
}

Status bind_text_format(Properties headers, Arena *arena, TextFormat *out, Error *err)
{
    Binder binder = binder_make(&(BindHost){0}, arena, err);
    LoadSpec spec;
    TRY(load_spec_read(&binder, &(AstLoad){.properties = headers}, &spec));
    *out = spec.format;
    return OK;
}
