"""Prints what asyncpg and psycopg find out about types, and the values that they then read."""

import asyncio
from datetime import time
from decimal import Decimal

import asyncpg
import psycopg
from psycopg.types import TypeInfo


async def main():
    async with asyncpg.create_pool(min_size=1, max_size=1) as pool:
        for ids in [1], [2, 1], []:
            print(await pool.fetch("""SELECT item, tags, sizes, ARRAY[price] AS p, ARRAY[gift] AS g, ARRAY[placed] AS t
                FROM orders WHERE id = ANY($1) ORDER BY id""", ids))
        print(await pool.fetch("SELECT attname FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 ORDER BY attnum",
                               await pool.fetchval("SELECT oid FROM pg_class WHERE relname = $1", "cheap")))
        number, *others = await pool.fetchrow("SELECT $1::numeric, $2::float, $3::time",
                                              Decimal("1.123456789"), 0.1, time(1, 2, 3, 4))
        print(number, others, await pool.fetch("SELECT indkey FROM pg_index WHERE indexrelid = 'by_item'::regclass"))
        async with pool.acquire() as connection:
            print(await connection.fetchval("SELECT set_config('application_name', $1, false)", "till"))
            print(dict(await connection.fetchrow("""SELECT current_setting('application_name'), current_database(),
                current_user, user, pg_backend_pid() = $1 AS own""", connection.get_server_pid())))


asyncio.run(main())
with psycopg.connect() as connection:
    for name in "int4", "double precision", "text", "hstore":
        info = TypeInfo.fetch(connection, name)
        print(info, info and info.regtype)
