// Package postgres is the postgres-cdc connector. It reads a consistent snapshot of some tables and then
// follows their changes through logical replication, with the pgoutput plugin.
//
// One capture serves all the tables of a database that a query reads. Its goroutine receives the snapshot
// and the log and cuts them into pieces for each table, which the engine's workers decode.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/lazy"
	"github.com/streamsql/streamsql/internal/types"
)

// table is a captured table's connector.
type table struct {
	connector.Unsupported
	server       server
	schema, name string
	slot         string
	// publication is the user's own, or empty if one is made for the slot.
	publication string
	// skipSnapshot leaves out the rows that the table has when the capture begins.
	skipSnapshot bool
}

// Metadata keys, as in Flink CDC.
const (
	databaseKey   = "database_name"
	schemaKey     = "schema_name"
	tableKey      = "table_name"
	commitTimeKey = "op_ts"
)

var metadata = []types.Field{
	{Name: databaseKey, Type: types.String}, {Name: schemaKey, Type: types.String},
	{Name: tableKey, Type: types.String}, {Name: commitTimeKey, Type: types.TimestampLTZ(3)},
}

var slotName = lazy.Regexp(`^[a-z0-9_]{1,63}$`)

// New returns the connector for a table's options, which are Flink CDC's.
func New(options *connector.Options) connector.Connector {
	t := &table{
		server: newServer(options), schema: options.String("schema-name", "public"),
		name: options.Required("table-name"), slot: options.String("slot.name", "flink"),
		publication: options.String("debezium.publication.name", ""),
		skipSnapshot: options.Choice("scan.startup.mode", "initial", "initial", "latest-offset") != "initial" ||
			options.Choice("debezium.snapshot.mode", "initial", "initial", "never") != "initial",
	}
	if !slotName().MatchString(t.slot) {
		options.Fail("slot.name", "'slot.name' must be at most 63 lower-case letters, digits and underscores")
	}
	options.Choice("changelog-mode", "all", "all", "upsert")
	options.Accept("decoding.plugin.name", "heartbeat.interval.ms", "connect.max-retries", "connection.pool.size",
		"scan.snapshot.fetch.size", "scan.lsn-commit.checkpoints-num-delay", "debezium.snapshot.mode",
		"debezium.plugin.name", "debezium.publication.autocreate.mode", "debezium.decimal.handling.mode")
	options.WithPrefix("scan.incremental.")
	options.WithPrefix("chunk-")
	return t
}

func (t *table) Traits() connector.Traits {
	return connector.Traits{
		Name: "postgres-cdc", Readable: true, Endless: true, Transactional: true, Gives: connector.Retractions,
		Metadata: metadata, Log: t,
	}
}

// lookupPatience bounds a question to the server while a statement is planned.
const lookupPatience = 10 * time.Second

func (t *table) lookUp(ctx context.Context) (*description, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	s, err := t.server.connect(ctx, ordinary)
	if err != nil {
		return nil, t.server.explain(err)
	}
	defer s.close()
	return describe(ctx, s, t)
}

func (t *table) Infer(ctx context.Context, _ int64) (connector.Layout, error) {
	d, err := t.lookUp(ctx)
	if err != nil {
		return connector.Layout{}, err
	}
	return d.layout(), nil
}

func (t *table) Estimate(ctx context.Context, _ connector.Layout) connector.Statistics {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	d, err := t.lookUp(ctx)
	if err != nil {
		return connector.Statistics{}
	}
	return connector.Statistics{Rows: float64(d.estimatedRows())}
}

// OpenSource refuses, since a query that reads the log from now on opens it through Log.
func (t *table) OpenSource(context.Context, connector.ReadRequest) (connector.Source, error) {
	return nil, errors.New("PostgreSQL does not keep the past changes of a table")
}

// Name is that of the table's log. Tables of one database share it even if they name different slots, as
// they must in Flink.
func (t *table) Name() string { return t.server.String() }

func (t *table) String() string { return fmt.Sprintf("%s.%s", t.schema, t.name) }
