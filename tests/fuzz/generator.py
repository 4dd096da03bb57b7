"""Random, well-typed queries whose answers do not depend on the engine.

They are in Bulkhead's dialect with PIPES_AS_CONCAT. Row counts are tracked so that no join explodes.
"""

import itertools
import random
from dataclasses import dataclass

from fuzz.tables import COLUMNS, EXTREMES, TABLES, WORDS

KINDS = ["int", "int", "int", "wide", "decimal", "real", "text", "text", "date", "moment", "truth"]
COMPARISONS = ["=", "=", "<>", "<", "<=", ">", ">="]
PATTERNS = ["a%", "%b%", "_", "%long%ing", "_b%", "%/1%", "%", "na_ve%", "__語%", "%e_b%e", ""]
MOMENTS = ["2023-12-20 00:00:00", "2023-12-20 03:00:00.25", "2024-01-31 23:59:59", "2024-02-29 00:00:00"]
ALSO_COMPARED_WITH = {"int": "decimal", "decimal": "int", "real": "int", "wide": "int",
                      "date": "moment", "moment": "date"}
PAIRS_MAX = 200_000


@dataclass(frozen=True)
class Value:
    sql: str
    kind: str
    unique: bool = False


@dataclass(frozen=True)
class Relation:
    sql: str
    values: list[Value]
    rows: int


@dataclass(frozen=True)
class Scope:
    """`rows` is how often an expression here may be evaluated."""

    values: list[Value]
    rows: int = 1
    depth: int = 0


class Generator:
    def __init__(self, seed: str) -> None:
        self.rng = random.Random(seed)
        self.names = itertools.count(1)
        self.common: list[Relation] = []

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def literal(self, kind: str) -> str:
        rng = self.rng
        return {
            "int": lambda: f"({rng.choice([0, 1, 2, 3, -1, 5, 10, 127, 128, 300, 15000])})",
            "wide": lambda: f"({rng.choice([*EXTREMES[1:], 1_000_000_007, 5_000_000_035])})",
            "decimal": lambda: f"({rng.randint(-20, 200) / 4:.2f})",
            "real": lambda: f"({rng.randint(-8, 80) / 8}e0)",
            "text": lambda: f"'{rng.choice(WORDS)}'",
            "date": lambda: f"DATE '{rng.choice(['2023-12-20', '2024-01-01', '2024-02-29', '2025-01-01'])}'",
            "moment": lambda: f"TIMESTAMP '{rng.choice(MOMENTS)}'",
            "truth": lambda: rng.choice(["TRUE", "FALSE"]),
        }[kind]()

    def leaf(self, kind: str, scope: Scope) -> str:
        fitting = [value for value in scope.values if value.kind == kind]
        return self.rng.choice(fitting).sql if fitting and self.chance(0.85) else self.literal(kind)

    def value(self, kind: str, scope: Scope, size: int = 2) -> str:
        if size == 0 or self.chance(0.5):
            return self.leaf(kind, scope)

        def sub(of: str = kind) -> str:
            return self.value(of, scope, size - 1)

        def test() -> str:
            return self.condition(scope, size - 1)

        forms = [
            lambda: f"CASE WHEN {test()} THEN {sub()} END",
            lambda: f"CASE WHEN {test()} THEN {sub()} WHEN {test()} THEN {sub()} ELSE {sub()} END",
            lambda: f"coalesce({sub()}, {sub()})",
            lambda: f"nullif({sub()}, {self.rng.choice([sub(), sub(), 'NULL'])})",
        ]
        forms += {
            "int": [lambda: f"({sub()} {self.rng.choice('+-')} {sub()})", lambda: f"({sub()} * ({sub()} % 9))",
                    lambda: f"({sub()} DIV {sub()})", lambda: f"({sub()} % {sub()})", lambda: f"abs({sub()})",
                    lambda: f"char_length({sub('text')})", lambda: f"month({sub('date')})"],
            "wide": [lambda: sub("int")],
            "decimal": [lambda: f"({sub()} {self.rng.choice('+-')} {sub()})", lambda: f"({sub()} * ({sub('int')} % 9))",
                        lambda: f"CAST({sub('int')} AS DECIMAL(24,2))", lambda: f"(- {sub()})",
                        lambda: f"CAST({sub()} * {self.literal(kind)} AS DECIMAL(24,2))"],
            "real": [lambda: f"({sub()} {self.rng.choice('+-')} {sub()})", lambda: f"({sub('int')} / 4)"],
            "text": [lambda: f"({sub()} || {sub()})", lambda: f"upper({sub()})",
                     lambda: f"CAST({sub('int')} AS STRING)",
                     lambda: f"substring({sub()}, {self.rng.randint(1, 3)}, {self.rng.randint(0, 14)})"],
            "date": [lambda: f"CAST({sub()} + INTERVAL {self.rng.randint(1, 3)} MONTH AS DATE)",
                     lambda: f"CAST({sub('moment')} AS DATE)"],
            "moment": [lambda: f"({sub()} - INTERVAL 3 {self.rng.choice(['HOUR', 'DAY', 'MONTH'])})",
                       lambda: f"CAST({sub('date')} AS DATETIME)", lambda: f"date_trunc('hour', {sub()})"],
            "truth": [test, test, lambda: f"(NOT {sub()})"],
        }[kind]
        if scope.depth < 3 and self.chance(0.15):
            return self.scalar_subquery(kind, scope)
        return self.rng.choice(forms)()

    def condition(self, scope: Scope, size: int = 2) -> str:
        rng = self.rng
        if size > 0 and self.chance(0.35):
            left, right = self.condition(scope, size - 1), self.condition(scope, size - 1)
            return rng.choice([f"({left} AND {right})", f"({left} OR {right})", f"(NOT {left})"])
        if size > 0 and scope.depth < 3 and self.chance(0.3):
            return self.subquery_test(scope)
        kind, negation = rng.choice(KINDS), rng.choice(["", "", "NOT "])
        operand = self.value(kind, scope, size)
        other = ALSO_COMPARED_WITH.get(kind, kind) if self.chance(0.15) else kind
        members = [self.literal(kind) for _ in range(rng.choice([1, 2, 4, 30]))] + ["NULL"] * self.chance(0.1)
        return rng.choice([
            lambda: f"({operand} {rng.choice(COMPARISONS)} {self.literal(other)})",
            lambda: f"({operand} {rng.choice([*COMPARISONS, '<=>'])} {self.value(other, scope, size)})",
            lambda: f"({operand} IS {negation}NULL)",
            lambda: f"({self.value('truth', scope, size)}{rng.choice(['', f' IS {negation}TRUE'])})",
            lambda: f"({operand} {negation}BETWEEN {self.literal(kind)} AND {self.leaf(kind, scope)})",
            lambda: f"({operand} {negation}IN ({', '.join(members)}))",
            lambda: f"({self.value('text', scope, size)} {negation}LIKE '{rng.choice(PATTERNS)}')",
        ])()

    def inner_query(self, scope: Scope) -> tuple[str, Scope]:
        """The FROM and WHERE of a subquery, correlated or not, and the scope of its own columns."""
        correlated = bool(scope.values) and self.chance(0.7)
        outer = scope if correlated else Scope([], depth=scope.depth)
        source = self.source(max(PAIRS_MAX // outer.rows, 1), Scope([], depth=scope.depth + 1))
        both = Scope(source.values * 2 + outer.values, max(source.rows, 1) * outer.rows, scope.depth + 1)
        tests = [self.condition(both) for _ in range(self.rng.randint(0, 1))]
        if correlated:
            tests.append(self.link(source.values, outer.values, self.rng.choice(["=", "=", "=", "<", "<=>"])))
        where = f" WHERE {' AND '.join(tests)}" if tests else ""
        return f"FROM {source.sql}{where}", Scope(source.values, both.rows, both.depth)

    def scalar_subquery(self, kind: str, scope: Scope) -> str:
        rest, own = self.inner_query(scope)
        if self.chance(0.25):
            return f"(SELECT {self.value(kind, own, 1)} AS v {rest} ORDER BY v {self.direction()} LIMIT 1)"
        return f"(SELECT {self.aggregate(kind, own)} {rest})"

    def subquery_test(self, scope: Scope) -> str:
        rest, own = self.inner_query(scope)
        kind, negation = self.rng.choice(KINDS), self.rng.choice(["", "NOT "])
        operand, item = self.value(kind, scope, 0), self.value(kind, own, 1)
        if self.chance(0.15):
            item, rest = self.aggregate(kind, own), f"{rest} GROUP BY {self.rng.choice(own.values).sql}"
        return self.rng.choice([
            f"({negation}EXISTS (SELECT {item} {rest}))",
            f"({operand} {negation}IN (SELECT {item} {rest}))",
            f"({operand} {self.rng.choice(COMPARISONS)} {self.rng.choice(['ANY', 'ALL'])} (SELECT {item} {rest}))",
        ])

    def link(self, left: list[Value], right: list[Value], operator: str = "=") -> str:
        pairs = [(a, b) for a in left for b in right if a.kind == b.kind]
        if not pairs:
            return "(1 = 1)"
        alike = [(a, b) for a, b in pairs if a.sql.split(".")[1] == b.sql.split(".")[1]]
        a, b = self.rng.choice(alike if alike and self.chance(0.6) else pairs)
        return f"({a.sql} {operator} {b.sql})"

    def named(self, sql: str, values: list[Value], rows: int) -> Relation:
        alias = f"t{next(self.names)}"
        return Relation(f"{sql} AS {alias}", [Value(f"{alias}.{v.sql}", v.kind, v.unique) for v in values], rows)

    def table(self, rows_max: int, scope: Scope) -> Relation:
        common = [relation for relation in self.common if relation.rows <= rows_max]
        if common and self.chance(0.5):
            relation = self.rng.choice(common)
        elif scope.depth < 3 and self.chance(0.2):
            query = self.query(None, rows_max, Scope([], depth=scope.depth + 1))
            relation = Relation(f"({query.sql})", query.values, query.rows)
        else:
            fitting = [table for table in TABLES if table.rows <= rows_max]
            table = self.rng.choices(fitting, [3 if 5 < table.rows < 1000 else 0.5 for table in fitting])[0]
            relation = Relation(table.name, [Value(c.name, c.kind, c.name == "id") for c in COLUMNS], table.rows)
        return self.named(relation.sql, relation.values, relation.rows)

    def join(self, left: Relation, rows_max: int, scope: Scope) -> Relation:
        by_key = self.chance(0.4)
        right = self.table(rows_max if by_key else max(rows_max // max(left.rows, 1), 1), scope)
        keys = [value for value in right.values if value.unique]
        if by_key and not keys:
            return left
        values = [Value(value.sql, value.kind) for value in left.values + right.values]
        rows = left.rows + right.rows + (0 if by_key else left.rows * right.rows)
        kind = self.rng.choice(["INNER", "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI"])
        if not by_key and self.chance(0.1):
            return Relation(f"{left.sql} CROSS JOIN {right.sql}", values, rows)
        operator = "=" if by_key else self.rng.choice(["=", "=", "=", "<=>", "<"])
        tests = [self.link(left.values, keys if by_key else right.values, operator)]
        if by_key and tests == ["(1 = 1)"]:
            return left
        if not by_key and self.chance(0.25):
            tests = [f"({tests[0]} OR {self.link(left.values, right.values)})"]
        if self.chance(0.25):
            tests.append(self.link(left.values, right.values))
        if self.chance(0.3):
            tests.append(self.condition(Scope(values, rows, depth=3), 1))
        if kind.endswith(("SEMI", "ANTI")):
            values, rows = left.values, left.rows
        return Relation(f"{left.sql} {kind} JOIN {right.sql} ON {' AND '.join(tests)}", values, rows)

    def source(self, rows_max: int, scope: Scope) -> Relation:
        relation = self.table(rows_max, scope)
        for _ in range(self.rng.choice([0, 0, 1, 1, 2, 3] if scope.depth == 0 else [0, 0, 0, 1])):
            relation = self.join(relation, rows_max, scope)
        return relation

    def aggregate(self, kind: str, scope: Scope, *, distinct: bool = True) -> str:
        """Its argument reads a column of `scope`, or it would belong to an outer query."""
        plain = Scope(scope.values, scope.rows, depth=3)
        prefix = "DISTINCT " if distinct and self.chance(0.2) else ""
        forms = [f"min({self.value(kind, plain, 1)})", f"max({self.value(kind, plain, 1)})"]
        if kind in ("int", "decimal", "real"):
            forms += [f"sum({prefix}{self.value(kind, plain, 1)})"] * 2
        if kind == "real" and distinct:
            forms.append(f"floor(avg({prefix}{self.value(self.rng.choice(['int', 'real']), plain, 1)}))")
        if kind == "int":
            forms += ["count(*)", f"count({prefix}{self.value(self.rng.choice(KINDS), plain, 1)})"] * 2
        return self.rng.choice(forms)

    def direction(self) -> str:
        return self.rng.choice(["ASC", "DESC"]) + self.rng.choice(["", "", " NULLS FIRST", " NULLS LAST"])

    def window(self, kind: str, scope: Scope) -> str:
        """Functions that tell peers apart are ordered by their own argument, so that ties cannot show."""
        rng = self.rng
        keys = rng.sample(scope.values, min(rng.randint(0, 2), len(scope.values)))
        partition = f"PARTITION BY {', '.join(key.sql for key in keys)} " if keys else ""
        order = f"ORDER BY {rng.choice(scope.values).sql} {self.direction()}"
        total = "ORDER BY " + ", ".join(f"{value.sql} {self.direction()}" for value in scope.values)
        start = rng.choice(["UNBOUNDED PRECEDING", "2 PRECEDING", "CURRENT ROW"])
        frame = f"BETWEEN {start} AND {rng.choice(['CURRENT ROW', '1 FOLLOWING', 'UNBOUNDED FOLLOWING'])}"
        argument, aggregate = self.leaf(kind, scope), self.aggregate(kind, scope, distinct=False)
        forms = [f"{aggregate} OVER ({partition})", f"{aggregate} OVER ({partition}{order})",
                 f"{aggregate} OVER ({partition}{total} ROWS {frame})",
                 f"{rng.choice(['lag', 'lead'])}({argument}, {rng.randint(0, 2)}) OVER ({partition}{total})",
                 f"{rng.choice(['first_value', 'last_value'])}({argument}) OVER ({partition}{total} ROWS {frame})"]
        numbers = [value for value in scope.values if value.kind == "int"]
        if numbers:
            by_number = f"ORDER BY {rng.choice(numbers).sql} {self.direction()}"
            forms.append(f"{aggregate} OVER ({partition}{by_number} RANGE {frame})")
        if kind == "int":
            forms += [f"{rng.choice(['rank', 'dense_rank'])}() OVER ({partition}{order})",
                      f"{rng.choice(['row_number()', 'ntile(3)'])} OVER ({partition}{total})"]
        return rng.choice(forms)

    def grouped(self, kinds: list[str], scope: Scope) -> tuple[list[str], str]:
        keys = self.rng.sample(scope.values, min(self.rng.choice([0, 1, 1, 2, 3]), len(scope.values)))
        totals = [Value(self.aggregate(kind, scope), kind) for kind in kinds]
        after = Scope(keys * 2 + totals, scope.rows, depth=3)
        items = [totals[0].sql] + [self.value(kind, after, 1) for kind in kinds[1:]]
        listed = ", ".join(key.sql for key in keys)
        shape = self.rng.choice(["{}"] * 6 + ["ROLLUP({})", "CUBE({})", "GROUPING SETS (({}), ())"])
        having = f" HAVING {self.condition(after, 1)}" if self.chance(0.25) else ""
        return items, (f" GROUP BY {shape.format(listed)}" if keys else "") + having

    def select(self, kinds: list[str], rows_max: int, outer: Scope) -> tuple[str, int]:
        source = self.source(rows_max, outer)
        scope = Scope(source.values, max(source.rows, 1), outer.depth)
        tests = [self.condition(scope) for _ in range(self.rng.choice([0, 1, 1, 2]))]
        tail = f" WHERE {' AND '.join(tests)}" if tests else ""
        if self.chance(0.35):
            items, grouping = self.grouped(kinds, scope)
            tail += grouping
        elif self.chance(0.2):
            few = Scope(self.rng.sample(scope.values, min(4, len(scope.values))), scope.rows, depth=3)
            items = [self.window(kinds[0], few)] + [self.leaf(kind, few) for kind in kinds[1:]]
        else:
            items = [self.value(kind, scope) for kind in kinds]
            if self.chance(0.08):
                key, order = self.rng.choice(scope.values).sql, self.rng.choice(scope.values).sql
                tail += f" QUALIFY rank() OVER (PARTITION BY {key} ORDER BY {order} {self.direction()}) <= 2"
        listed = ", ".join(f"{item} AS c{number}" for number, item in enumerate(items))
        return f"SELECT {'DISTINCT ' * self.chance(0.12)}{listed} FROM {source.sql}{tail}", source.rows + 1

    def query(self, kinds: list[str] | None, rows_max: int, scope: Scope) -> Relation:
        kinds = kinds or [self.rng.choice(KINDS) for _ in range(self.rng.randint(1, 4))]
        sql, rows = self.select(kinds, rows_max, scope)
        while self.chance(0.12):
            other, more = self.select(kinds, rows_max, scope)
            operator = self.rng.choice(["UNION", "UNION", "INTERSECT", "EXCEPT"]) + self.rng.choice(["", " ALL"])
            sql, rows = f"({sql}) {operator} ({other})", rows + more
        if self.chance(0.15):
            sql += self.order_by_all(len(kinds)) + f" LIMIT {self.rng.choice([0, 1, 3, 20])}"
        return Relation(sql, [Value(f"c{number}", kind) for number, kind in enumerate(kinds)], rows)

    def order_by_all(self, count: int) -> str:
        positions = self.rng.sample(range(1, count + 1), count)
        return " ORDER BY " + ", ".join(f"{position} {self.direction()}" for position in positions)

    def statement(self) -> tuple[str, bool]:
        """A query, and whether its rows are ordered."""
        definitions = []
        while self.chance(0.12):
            name, query = f"w{next(self.names)}", self.query(None, PAIRS_MAX, Scope([], depth=1))
            definitions.append(f"{name} AS ({query.sql})")
            self.common.append(Relation(name, query.values, query.rows))
        query = self.query(None, PAIRS_MAX, Scope([]))
        prefix = f"WITH {', '.join(definitions)} " if definitions else ""
        if query.rows <= 2000:
            return prefix + query.sql, False
        if self.chance(0.5):
            order = self.order_by_all(len(query.values))
            offset = self.rng.choice([0, 0, 900])
            return f"{prefix}SELECT * FROM ({query.sql}) AS q{order} LIMIT 40 OFFSET {offset}", True
        totals = ", ".join(f"count({v.sql}), count(DISTINCT {v.sql}), min({v.sql}), max({v.sql})"
                           + f", sum({v.sql})" * (v.kind in ("int", "decimal", "real")) for v in query.values)
        return f"{prefix}SELECT count(*), {totals} FROM ({query.sql}) AS q", False
