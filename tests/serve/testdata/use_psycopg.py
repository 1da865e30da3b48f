"""Uses a server as an application would with psycopg 3."""

import threading
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import psycopg
from psycopg import errors

PLAIN = "id, ok, small, big, r, d, n, s, b, day"


def expect(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


def failure(kind, work):
    try:
        work()
    except kind as error:
        return error
    raise AssertionError(f"there was no {kind.__name__}")


def values(conn):
    conn.execute("""CREATE TABLE every (id INT PRIMARY KEY, ok BOOLEAN, small SMALLINT, big BIGINT, r REAL,
        d DOUBLE PRECISION, n NUMERIC(20, 4), s TEXT, b BYTEA, day DATE, t TIME(6), ts TIMESTAMP(6),
        tz TIMESTAMPTZ, ints ARRAY<INT>, texts ARRAY<TEXT>)""")
    row = (True, -7, 2**62, 1.5, -1e-300, Decimal("-1234567890123456.7891"), "it's \"é\" \\ \t\n🙂", b"\x00\xff",
           date(1969, 7, 20), time(23, 59, 59, 999999), datetime(2024, 2, 29, 1, 2, 3, 456789),
           datetime(2024, 2, 29, 1, 2, 3, tzinfo=timezone(timedelta(hours=-3))), [1, None, 3], ["a,b", "", "NULL"])
    for number, placeholder in enumerate(["%s", "%t", "%b"]):
        for key, given in [(number, row), (number + 10, (None,) * len(row))]:
            conn.execute(f"INSERT INTO every VALUES (%s, {', '.join([placeholder] * len(row))})", (key, *given))
            for binary in [False, True]:
                found = conn.execute("SELECT * FROM every WHERE id = %s", [key], binary=binary)
                expect(found.fetchall(), [(key, *given)])
    with psycopg.ClientCursor(conn) as spelling:  # it writes the values into the statement
        spelling.execute(f"INSERT INTO every ({PLAIN}) VALUES (20{', %s' * 9})", row[:9])
        expect(spelling.execute(f"SELECT {PLAIN} FROM every WHERE id = 20").fetchone(), (20, *row[:9]))
    found = conn.execute("SELECT n, s AS label FROM every WHERE false")
    expect([(c.name, c.type_display) for c in found.description], [("n", "numeric(20,4)"), ("label", "text")])
    expect(conn.execute("SELECT ts + %s FROM every WHERE id = 0", [timedelta(days=1, seconds=1)]).fetchone(),
           (datetime(2024, 3, 1, 1, 2, 4, 456789),))


def transactions(conn):
    conn.execute("CREATE TABLE accounts (id INT PRIMARY KEY, balance INT)")
    conn.cursor().executemany("INSERT INTO accounts VALUES (%s, %s)", [(i, 100) for i in range(100)])
    with psycopg.connect() as first:
        expect(first.execute("UPDATE accounts SET balance = balance - %s WHERE id < %s", [1, 3]).rowcount, 3)
        conn.execute("UPDATE accounts SET balance = 0 WHERE id = 1")
        failure(errors.SerializationFailure, first.commit)
        failure(errors.UniqueViolation, lambda: first.execute("INSERT INTO accounts VALUES (1, 1)"))
        failure(errors.InFailedSqlTransaction, lambda: first.execute("SELECT 1"))
        first.rollback()
        first.execute("DELETE FROM accounts WHERE id = 99")
    for _ in range(10):  # the driver prepares a statement at its fifth use
        expect(conn.execute("SELECT SUM(balance) FROM accounts WHERE id >= %s", [0]).fetchone(), (9800,))
    with conn.pipeline():
        answers = [conn.execute("SELECT balance FROM accounts WHERE id = %s", [i]) for i in range(3)]
    expect([answer.fetchone() for answer in answers], [(100,), (0,), (100,)])
    with conn.transaction(), conn.cursor("named") as cursor:
        cursor.execute("SELECT id FROM accounts WHERE id < %s", [5])
        first = cursor.fetchmany(2)
        expect((len(first), sorted(first + cursor.fetchall())), (2, [("+I", i) for i in range(5)]))
    error = failure(errors.UndefinedColumn, lambda: conn.execute("SELECT 'é', balanse FROM accounts"))
    expect(error.diag.statement_position, "13")


def copies(conn):
    conn.execute("CREATE TABLE notes (id INT, note TEXT)")
    rows = [(i, [None, "", "a\tb\n\\N"][i % 3]) for i in range(30_000)]
    for options in ["", "(FORMAT binary)"]:
        conn.execute("DELETE FROM notes")
        with conn.cursor().copy(f"COPY notes (id, note) FROM STDIN {options}") as copy:
            copy.set_types(["int4", "text"])
            for row in rows:
                copy.write_row(row)
        with conn.cursor().copy(f"COPY (SELECT * FROM notes ORDER BY id) TO STDOUT {options}") as copy:
            copy.set_types(["int4", "text"])
            assert list(copy.rows()) == rows


def subscriptions(conn):
    conn.execute("CREATE MATERIALIZED VIEW total AS SELECT SUM(balance) AS total FROM accounts")
    with psycopg.connect() as reader:
        reader.execute("DECLARE c CURSOR FOR SUBSCRIBE TO total")
        fetch = "FETCH ALL FROM c WITH (timeout = '1 min')"
        expect([row[1:] for row in reader.execute(fetch)], [("+I", 9800)])
        conn.execute("INSERT INTO accounts VALUES (100, 200)")
        expect([(row[1][0], row[2]) for row in reader.execute(fetch)], [("-", 9800), ("+", 10000)])
    with psycopg.connect(autocommit=True) as reader:
        stream = reader.cursor().stream("SUBSCRIBE TO total")
        expect(next(stream)[1:], ("+I", 10000))
        threading.Thread(target=reader.cancel_safe).start()
        failure(errors.QueryCanceled, lambda: next(stream))
        reader.execute("SET statement_timeout = '50ms'")
        failure(errors.QueryCanceled, lambda: reader.execute("SUBSCRIBE TO total"))


with psycopg.connect(autocommit=True) as connection:
    for check in [values, transactions, copies, subscriptions]:
        check(connection)
