"""Uses a server as an application would with asyncpg, which sends and takes every value in binary."""

import asyncio
import io
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import asyncpg


def expect(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


async def failure(kind, work):
    try:
        await work
    except kind as error:
        return error
    raise AssertionError(f"there was no {kind.__name__}")


async def values(conn):
    await conn.execute("""CREATE TABLE every (id INT PRIMARY KEY, ok BOOLEAN, small SMALLINT, big BIGINT, r REAL,
        d DOUBLE PRECISION, n NUMERIC(20, 4), s TEXT, b BYTEA, day DATE, t TIME(6), ts TIMESTAMP(6), tz TIMESTAMPTZ)""")
    row = (1, True, -7, 2**62, 1.5, -1e-300, Decimal("-1234567890123456.0001"), "it's é 🙂", b"\x00\xff",
           date(1969, 7, 20), time(23, 59, 59, 999999), datetime(1900, 2, 28, 1, 2, 3, 456789),
           datetime(2024, 2, 29, 1, 2, 3, tzinfo=timezone(timedelta(hours=9))))
    rows = [row, (2, *[None] * (len(row) - 1))]
    await conn.executemany(f"INSERT INTO every VALUES ({', '.join(f'${i + 1}' for i in range(len(row)))})", rows)
    lookup = await conn.prepare("SELECT * FROM every WHERE id = $1")
    expect([parameter.name for parameter in lookup.get_parameters()], ["int4"])
    for want in rows:
        expect(tuple(await lookup.fetchrow(want[0])), want)
    expect(await lookup.fetch(3), [])
    await conn.execute("DELETE FROM every")
    expect(await conn.copy_records_to_table("every", records=rows), "COPY 2")
    expect([tuple(found) for found in await conn.fetch("SELECT * FROM every ORDER BY id")], rows)


async def transactions(conn):
    await conn.execute("CREATE TABLE accounts (id INT PRIMARY KEY, balance INT)")
    data = "".join(f"{i},100\n" for i in range(200)).encode()
    expect(await conn.copy_to_table("accounts", source=io.BytesIO(data), format="csv"), "COPY 200")
    await failure(asyncpg.UniqueViolationError, conn.executemany("INSERT INTO accounts VALUES ($1, 1)", [[200], [0]]))
    async with conn.transaction(isolation="repeatable_read", readonly=True):
        ids = [row["id"] async for row in conn.cursor("SELECT id FROM accounts ORDER BY id", prefetch=30)]
        expect(ids, list(range(200)))
    copied = io.BytesIO()
    await conn.copy_from_query("SELECT * FROM accounts ORDER BY id", output=copied, format="csv")
    expect(copied.getvalue(), data)


async def changed_tables(conn):
    for column_type, value in [("INT", 1), ("TEXT", "one")]:
        await conn.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t (a {column_type}); INSERT INTO t VALUES ({value!r})")
        expect(await conn.fetchval("SELECT a FROM t"), value)


async def pools(conn):
    await conn.execute("CREATE MATERIALIZED VIEW total AS SELECT SUM(balance) AS total FROM accounts")
    await failure(TimeoutError, conn.fetch("SUBSCRIBE TO total", timeout=0.1))
    async with asyncpg.create_pool(min_size=4, max_size=4) as pool:
        await asyncio.gather(*[pool.execute("UPDATE accounts SET balance = balance + 1 WHERE id = $1", i % 3)
                               for i in range(50)])
    expect(await conn.fetchval("SELECT total FROM total"), 20_050)


async def main():
    conn = await asyncpg.connect()
    for check in [values, transactions, changed_tables, pools]:
        await check(conn)
    await conn.close()


asyncio.run(main())
