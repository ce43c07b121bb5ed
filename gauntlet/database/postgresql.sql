-- All that Gauntlet keeps in a PostgreSQL database, apart from the triggers on its tables. It may be run again.
-- The functions run with their owner's rights, since the service's role may have none here.

CREATE SCHEMA IF NOT EXISTS gauntlet_guest;

-- One line for each statement, and one for each row. It has no key: a sequence would change the service's lastval().
CREATE UNLOGGED TABLE IF NOT EXISTS gauntlet_guest.log (
    mark bigint NOT NULL,
    at timestamptz NOT NULL DEFAULT clock_timestamp(),
    session integer NOT NULL DEFAULT pg_backend_pid(),
    relation oid NOT NULL,
    operation text NOT NULL,
    query text,
    old text,
    new text,
    place tid
);
CREATE INDEX IF NOT EXISTS log_by_mark ON gauntlet_guest.log (mark);

-- Sequences serve as variables that every transaction sees at once.
CREATE SEQUENCE IF NOT EXISTS gauntlet_guest.marks;
CREATE SEQUENCE IF NOT EXISTS gauntlet_guest.countdown MINVALUE 0;
CREATE SEQUENCE IF NOT EXISTS gauntlet_guest.counted_table MINVALUE 0;
SELECT nextval('gauntlet_guest.marks'), setval('gauntlet_guest.countdown', 0);

-- A row is kept as its text, which loses nothing. These settings make that the same in every session.
CREATE OR REPLACE FUNCTION gauntlet_guest.note_row() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER {settings} AS $$
BEGIN
    IF pg_try_advisory_xact_lock_shared({recording}) OR current_setting('gauntlet_guest.undoing', true) = 'on' THEN
        RETURN NULL;
    ELSIF TG_OP = 'INSERT' THEN
        INSERT INTO gauntlet_guest.log (mark, relation, operation, new, place)
        VALUES (pg_sequence_last_value('gauntlet_guest.marks'), TG_RELID, TG_OP, textin(record_out(NEW)), NEW.ctid);
    ELSIF TG_OP = 'UPDATE' THEN
        INSERT INTO gauntlet_guest.log (mark, relation, operation, old, new, place)
        VALUES (
            pg_sequence_last_value('gauntlet_guest.marks'), TG_RELID, TG_OP,
            textin(record_out(OLD)), textin(record_out(NEW)), NEW.ctid
        );
    ELSE
        INSERT INTO gauntlet_guest.log (mark, relation, operation, old)
        VALUES (pg_sequence_last_value('gauntlet_guest.marks'), TG_RELID, TG_OP, textin(record_out(OLD)));
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION gauntlet_guest.note_statement() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER {settings}
SET lock_timeout = '{longest_hold}s' AS $$
DECLARE
    countdown bigint;
BEGIN
    IF pg_try_advisory_xact_lock_shared({recording}) OR current_setting('gauntlet_guest.undoing', true) = 'on' THEN
        RETURN NULL;
    END IF;
    -- What a trigger or a foreign key writes belongs to the statement that set it off.
    IF pg_trigger_depth() = 1 THEN
        IF pg_sequence_last_value('gauntlet_guest.counted_table')
            IN (0, coalesce(pg_partition_root(TG_RELID)::oid, TG_RELID)::bigint) THEN
            countdown := pg_sequence_last_value('gauntlet_guest.countdown');
        END IF;
        IF countdown > 0 THEN
            PERFORM setval('gauntlet_guest.countdown', countdown - 1);
        END IF;
        IF countdown = 1 THEN
            BEGIN
                PERFORM pg_advisory_xact_lock_shared({hold});
            EXCEPTION WHEN lock_not_available THEN
            END;
        END IF;
        INSERT INTO gauntlet_guest.log (mark, relation, operation, query)
        VALUES (
            pg_sequence_last_value('gauntlet_guest.marks'), TG_RELID, TG_OP, left(coalesce(current_query(), ''), 20000)
        );
    END IF;
    -- The table's owner may empty it although we may not read it. That must still work.
    IF TG_OP = 'TRUNCATE' AND has_table_privilege(TG_RELID, 'SELECT') THEN
        EXECUTE format(
            'INSERT INTO gauntlet_guest.log (mark, relation, operation, old) '
            'SELECT $1, $2, $3, textin(record_out(gauntlet_row.*)) FROM ONLY %s AS gauntlet_row',
            TG_RELID::regclass
        ) USING pg_sequence_last_value('gauntlet_guest.marks'), TG_RELID, TG_OP;
    END IF;
    RETURN NULL;
END $$;

-- Gives null for a row that no longer fits its table.
CREATE OR REPLACE FUNCTION gauntlet_guest.as_json(relation oid, line text) RETURNS text LANGUAGE plpgsql STRICT
{settings} AS $$
DECLARE
    shown text;
BEGIN
    EXECUTE format('SELECT to_json($1::%s)::text', relation::regclass) INTO shown USING line;
    RETURN shown;
EXCEPTION WHEN OTHERS THEN
    RETURN NULL;
END $$;
