"""Prints what SQLAlchemy's reflection and pandas make of the database."""

import asyncio

import pandas
import sqlalchemy
from sqlalchemy.ext.asyncio import create_async_engine


def describe(connection):
    inspector = sqlalchemy.inspect(connection)
    print(inspector.default_schema_name, [name for name in inspector.get_schema_names() if name != "system"])
    for schema in None, "archive":
        for kind in "table", "view", "materialized_view", "sequence", "foreign_table":
            print(kind, sorted(getattr(inspector, f"get_{kind}_names")(schema)))
        for part in ("columns", "pk_constraint", "foreign_keys", "indexes", "unique_constraints", "check_constraints",
                     "table_comment", "table_options"):
            print(part, sorted(getattr(inspector, f"get_multi_{part}")(schema).items()))
    print(inspector.has_table("orders"), inspector.has_table("nosuch"), inspector.get_enums(), inspector.get_domains())

    tables = sqlalchemy.MetaData()
    tables.reflect(connection, views=True)
    for name, table in sorted(tables.tables.items()):
        print(name, table.columns.keys(), connection.execute(table.select().order_by(table.columns[0])).all())


async def describe_through_asyncpg():
    engine = create_async_engine("postgresql+asyncpg://")
    async with engine.connect() as connection:
        await connection.run_sync(describe)
    await engine.dispose()


engine = sqlalchemy.create_engine("postgresql+psycopg://")
with engine.connect() as connection:
    describe(connection)
asyncio.run(describe_through_asyncpg())

pandas.DataFrame({"k": [1, 2], "v": ["a", None], "f": [0.1, 1e300]}).to_sql("frame", engine, index=False)
for frame in (pandas.read_sql_table("orders", engine, schema="public"), pandas.read_sql("totals", engine),
              pandas.read_sql_table("frame", engine),
              pandas.read_sql("SELECT item, price FROM orders WHERE id = %(id)s", engine, params={"id": 1})):
    print(frame.dtypes.to_dict(), frame.sort_values(frame.columns[0]).to_dict("list"))
with engine.begin() as connection:
    connection.exec_driver_sql("DROP TABLE frame")
