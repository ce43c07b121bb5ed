"""What PostgreSQL's catalog says of the service's tables, and of our rights on them."""

from collections.abc import Collection
from dataclasses import dataclass

import orjson

from gauntlet.database.pg_session import PgSession
from gauntlet.database.protocol import Capabilities
from gauntlet.trace.rows import Table

SCHEMA = "gauntlet_guest"
_OLDEST_VERSION, _MOST_NAMED = 13, 5
_OF_THE_SERVICE = f"""
    pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND c.oid >= 16384 AND n.nspname <> '{SCHEMA}'
"""
_SHOWN = """(
    SELECT CASE nspname WHEN 'public' THEN '' ELSE nspname || '.' END || relname FROM pg_class, pg_namespace s
    WHERE pg_class.oid = coalesce(pg_partition_root({0}), {0}) AND s.oid = relnamespace
)"""
_RELATIONS = f"""
    SELECT
        c.oid, coalesce(pg_partition_root(c.oid)::oid, c.oid),
        {_SHOWN.format("c.oid")}, format('%I.%I', n.nspname, c.relname), quote_ident(n.nspname), c.relkind = 'r',
        ARRAY(
            SELECT attname::text FROM pg_constraint k, pg_attribute
            WHERE k.conrelid = c.oid AND k.contype = 'p' AND attrelid = c.oid AND attnum = ANY (k.conkey)
            ORDER BY attnum
        ),
        (
            SELECT coalesce(json_object_agg(attname, {_SHOWN.format("k.confrelid")})::text, '{{}}')
            FROM pg_constraint k, pg_attribute
            WHERE k.conrelid = c.oid AND k.contype = 'f' AND attrelid = c.oid AND k.conkey = ARRAY[attnum]
        ),
        ARRAY(
            SELECT quote_ident(attname) FROM pg_attribute
            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum
        ),
        has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'TRIGGER'),
        has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'INSERT, UPDATE, DELETE'),
        has_table_privilege(c.oid, 'INSERT') AND has_table_privilege(c.oid, 'DELETE')
            AND has_table_privilege(c.oid, 'SELECT') AND NOT row_security_active(c.oid),
        pg_has_role(c.relowner, 'USAGE'),
        EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = '{SCHEMA}_statement'),
        EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled IN ('A', 'R') AND tgname !~ '^{SCHEMA}')
    FROM {_OF_THE_SERVICE}
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
    ORDER BY c.oid
"""
# It changes when a table comes or goes, gains or loses a column, or has our triggers switched off or on.
SIGNATURE = f"""
    SELECT (SELECT sum(c.oid::bigint * (c.relnatts + 1)) FROM {_OF_THE_SERVICE})::text
        || ' ' || (SELECT coalesce(sum(ascii(tgenabled::text)), 0) FROM pg_trigger WHERE tgname = '{SCHEMA}_statement')
"""
_RIGHTS = f"""
    SELECT current_setting('server_version'), quote_ident(current_user), quote_ident(current_database()),
        has_database_privilege(current_database(), 'CREATE'), pg_is_in_recovery(),
        (SELECT pg_get_userbyid(nspowner)::text FROM pg_namespace WHERE nspname = '{SCHEMA}'),
        (SELECT pg_has_role(nspowner, 'USAGE') FROM pg_namespace WHERE nspname = '{SCHEMA}'),
        {{may_switch_off}}
"""


@dataclass(frozen=True, slots=True)
class Relation:
    oid: int
    # That of the table of which it is a partition, or else its own.
    root: int
    # As a person reads it. A partition has its table's.
    name: str
    # These two and the columns are quoted for SQL.
    sql: str
    schema: str
    has_rows: bool
    key: list[str]
    references: str
    columns: list[str]
    may_watch: bool
    may_write: bool
    may_undo: bool
    is_owned: bool
    is_watched: bool
    # Whether one of the service's own triggers fires even in an undo.
    always_triggers: bool

    @property
    def table(self) -> Table:
        return Table(self.key, orjson.loads(self.references))


async def relations_in(session: PgSession, background: Collection[str]) -> list[Relation]:
    async with session.transaction(script="SET LOCAL jit = off"):
        relations = [Relation(*row) for row in await session.rows(_RELATIONS)]
    return [relation for relation in relations if {relation.name, f"public.{relation.name}"}.isdisjoint(background)]


async def survey_of(session: PgSession, name: str, background: Collection[str]) -> Capabilities:
    if session.version < _OLDEST_VERSION:
        return Capabilities(str(session.version), 0, f"Gauntlet needs PostgreSQL {_OLDEST_VERSION} or later.")
    may = "has_parameter_privilege('session_replication_role', 'SET')"
    query = _RIGHTS.format(may_switch_off=may if session.version >= 15 else "current_setting('is_superuser')::bool")
    version, user, database, may_create, is_a_standby, guest, is_ours, may_switch_off = (await session.rows(query))[0]
    relations = await relations_in(session, background)
    watched = [relation for relation in relations if relation.may_watch]
    others = [relation for relation in relations if not relation.may_watch]
    survey = Capabilities(f"PostgreSQL {version}", len({relation.name for relation in watched}))
    grants = [] if may_create or is_ours else [f"GRANT CREATE ON DATABASE {database} TO {user};"]
    lacking = [relation for relation in others if relation.may_write or not watched]
    grants += _grants(lacking, user)
    if is_a_standby:
        survey.unusable = f"Gauntlet cannot use {name}, which is a standby. Give the URL of its primary."
    elif not relations:
        survey.unusable = f"There are no tables in {name}. Give the database that the running service uses."
    elif guest and not is_ours:
        survey.unusable = f"The schema {SCHEMA} is {guest}'s. Run `gauntlet database clean` as that user."
    elif grants:
        survey.unusable = f"{user} may not make triggers in {name}. Use its owner's URL, or run: {' '.join(grants)}"
    elif others:
        survey.warnings.append(
            f"Gauntlet does not see {_some(others)}. To mend that: {' '.join(_grants(others, user))}"
        )
    if not may_switch_off:
        survey.unrewindable = f"It needs a superuser, or: GRANT SET ON PARAMETER session_replication_role TO {user};"
    elif barred := others + [relation for relation in watched if not relation.may_undo]:
        survey.unrewindable = f"{user} may not read, insert and delete every row of {_some(barred)}."
    elif firing := [relation for relation in watched if relation.always_triggers]:
        survey.unrewindable = f"A trigger on {_some(firing)} is enabled for replicas, so an undo would set it off."
    if guest:
        survey.left_over = (
            f"the schema {SCHEMA}, and triggers on {sum(one.is_watched for one in relations)} of the tables"
        )
    return survey


def _grants(relations: list[Relation], user: str) -> list[str]:
    return [
        f"GRANT USAGE ON SCHEMA {schema} TO {user}; GRANT TRIGGER ON ALL TABLES IN SCHEMA {schema} TO {user};"
        for schema in dict.fromkeys(relation.schema for relation in relations)
    ]


def _some(relations: list[Relation]) -> str:
    names = list(dict.fromkeys(relation.name for relation in relations))
    return ", ".join(names[:_MOST_NAMED]) + (f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED))
