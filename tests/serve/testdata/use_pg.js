// Uses a server as an application would with node-postgres.
const assert = require('node:assert/strict')
const { Readable } = require('node:stream')
const { text } = require('node:stream/consumers')
const { pipeline } = require('node:stream/promises')
const { Pool } = require('pg')
const copy = require('pg-copy-streams')
const Cursor = require('pg-cursor')

async function values(client) {
  await client.query(`CREATE TABLE every (id INT PRIMARY KEY, ok BOOLEAN, big BIGINT, d DOUBLE PRECISION,
    n NUMERIC(20, 4), s TEXT, b BYTEA, day DATE, ts TIMESTAMP(3), tz TIMESTAMPTZ, texts ARRAY<TEXT>)`)
  const moment = new Date('2024-02-29T01:02:03.456Z')
  const row = [1, true, '4611686018427387904', -1e-300, '-12.3400', "it's é 🙂", Buffer.from([0, 255]),
    new Date('1969-07-20'), moment, moment, ['a,"b', '', null]]
  for (const given of [row, row.map((_, i) => (i === 0 ? 2 : null))]) {
    const inserted = await client.query(`INSERT INTO every VALUES (${given.map((_, i) => `$${i + 1}`)})`, given)
    assert.deepEqual([inserted.command, inserted.rowCount], ['INSERT', 1])
    const lookup = { name: 'lookup', text: 'SELECT * FROM every WHERE id = $1', rowMode: 'array' }
    assert.deepEqual((await client.query(lookup, [given[0]])).rows, [given])
  }
  await assert.rejects(client.query('SELECT idd FROM every'), { code: '42703', position: '8' })
}

async function streams(client) {
  await client.query('CREATE TABLE accounts (id INT PRIMARY KEY, balance INT)')
  const lines = Array.from({ length: 250 }, (_, id) => `${id}\t100\n`)
  await pipeline(Readable.from(lines), client.query(copy.from('COPY accounts FROM STDIN')))
  const copied = client.query(copy.to('COPY (SELECT * FROM accounts ORDER BY id) TO STDOUT'))
  assert.equal(await text(copied), lines.join(''))
  const cursor = client.query(new Cursor('SELECT id FROM accounts WHERE id >= $1 ORDER BY id LIMIT $2', [10, 200]))
  assert.deepEqual(await cursor.read(2), [{ id: 10 }, { id: 11 }])
  assert.equal((await cursor.read(100))[99].id, 111)
  await cursor.close()
}

async function subscriptions(client, pool) {
  await client.query('CREATE MATERIALIZED VIEW total AS SELECT SUM(balance) AS total FROM accounts')
  await client.query('BEGIN')
  await client.query('DECLARE c CURSOR FOR SUBSCRIBE TO total')
  const fetch = async () => (await client.query("FETCH ALL c WITH (timeout = '1 min')")).rows.map((row) => row.total)
  assert.deepEqual(await fetch(), ['25000'])
  const changes = fetch()
  await pool.query('DELETE FROM accounts WHERE id < $1', [50])
  assert.deepEqual(await changes, ['25000', '20000'])
  await client.query('COMMIT')
}

async function main() {
  const pool = new Pool({ statement_timeout: 120000 })
  const client = await pool.connect()
  for (const check of [values, streams, subscriptions]) await check(client, pool)
  client.release()
  await pool.end()
}

main()
