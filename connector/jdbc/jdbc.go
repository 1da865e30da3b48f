// Package jdbc is the connector for tables in PostgreSQL and MySQL, under the name and the options that Flink
// gives it. A table can be scanned, looked up by key, and written.
//
// Names are quoted and values are bound in every statement. All that differs between the databases is in a
// dialect.
package jdbc

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
)

type table struct {
	server server
	// name has the table's name, after its schema's if that is given.
	name []string

	cache cacheOptions
	// batchRows is how many changes go into one statement.
	batchRows   int
	exactlyOnce bool
}

var dialects = map[string]dialect{"postgresql": postgres{}, "mysql": mysql{}, "mariadb": mysql{}}

// New returns the connector for a table's options.
func New(options *connector.Options) connector.Connector {
	const usualBatchRows = 1000
	t := &table{
		server: newServer(options), name: splitName(options.Required("table-name")), cache: newCacheOptions(options),
		batchRows:   int(max(1, options.Int("sink.buffer-flush.max-rows", usualBatchRows, 0))),
		exactlyOnce: options.Choice("sink.delivery-guarantee", "", "at-least-once", "exactly-once") == "exactly-once",
	}
	options.Accept("driver", "scan.fetch-size", "scan.auto-commit", "lookup.max-retries", "sink.max-retries",
		"sink.buffer-flush.interval")
	options.WithPrefix("scan.partition.")
	return t
}

func newServer(options *connector.Options) server {
	s := server{patience: options.Duration("connection.max-retry-timeout", time.Minute)}
	written, isJDBC := strings.CutPrefix(options.Required("url"), "jdbc:")
	location, err := url.Parse(written)
	if err == nil {
		s.dialect = dialects[location.Scheme]
	}
	// The URL may hold a password, so no message shows it.
	if !isJDBC || s.dialect == nil || location.Hostname() == "" {
		options.Fail("url", "'url' must be jdbc:postgresql://HOST:PORT/DATABASE or jdbc:mysql://HOST:PORT/DATABASE")
		return s
	}
	s.address, s.database, s.parameters = location.Host, strings.TrimPrefix(location.Path, "/"), location.Query()
	password, _ := location.User.Password()
	s.user = options.String("username", s.parameters.Get("user")+location.User.Username())
	s.password = options.String("password", s.parameters.Get("password")+password)
	return s
}

// splitName takes a name such as shop.orders apart. A part may be quoted, and then hold a dot.
func splitName(written string) (parts []string) {
	quoted := false
	for part := range strings.FieldsFuncSeq(written, func(r rune) bool {
		quoted = quoted != (r == '"' || r == '`')
		return r == '.' && !quoted
	}) {
		if quote := part[:1]; len(part) > 1 && strings.Contains("\"`", quote) && strings.HasSuffix(part, quote) {
			part = strings.ReplaceAll(part[1:len(part)-1], quote+quote, quote)
		}
		parts = append(parts, part)
	}
	return parts
}

func (t *table) Traits() connector.Traits {
	return connector.Traits{
		Name: "jdbc", Readable: true, Writable: true, Transactional: true, Takes: connector.UpsertsIfKeyed, Finder: t,
	}
}

// planningPatience bounds a question to the server while a statement is planned.
const planningPatience = 10 * time.Second

func (t *table) Infer(ctx context.Context, _ int64) (layout connector.Layout, err error) {
	ctx, cancel := context.WithTimeout(ctx, planningPatience)
	defer cancel()
	c := &client{server: t.server}
	defer c.close()
	err = c.once(ctx, func(s session) error {
		remote, err := t.describe(ctx, s)
		if err != nil {
			return err
		}
		for _, column := range remote.columns {
			layout.Fields = append(layout.Fields, types.Field{Name: column.name, Type: column.nearest})
		}
		key, err := t.server.dialect.primaryKey(ctx, s, remote.name)
		for _, name := range key {
			layout.Key = append(layout.Key, slices.IndexFunc(remote.columns, named(name)))
		}
		return err
	})
	return layout, c.explain(err)
}

func (*table) Estimate(context.Context, connector.Layout) connector.Statistics {
	return connector.Statistics{}
}

// remoteTable is a table as the database has it.
type remoteTable struct {
	// name is quoted.
	name    string
	columns []column
}

// describe finds the table under its name as it is written, or else in lower case, as PostgreSQL has a name
// that was created without quotes.
func (t *table) describe(ctx context.Context, s session) (remoteTable, error) {
	var firstFault error
	for _, spell := range []func(string) string{strings.Clone, strings.ToLower} {
		parts := make([]string, len(t.name))
		for i, part := range t.name {
			parts[i] = t.server.dialect.quote(spell(part))
		}
		remote := remoteTable{name: strings.Join(parts, ".")}
		var err error
		remote.columns, err = s.describe(ctx, "SELECT * FROM "+remote.name+" WHERE 1 = 0")
		if err == nil || isPassing(err) {
			return remote, err
		}
		if firstFault == nil {
			firstFault = err
		}
	}
	return remoteTable{}, firstFault
}

func named(name string) func(column) bool { return func(c column) bool { return c.name == name } }

// bind returns the column of each declared field, which has its name as it is written or else in any case.
func (r remoteTable) bind(fields []types.Field) ([]boundColumn, error) {
	bound := make([]boundColumn, len(fields))
	for i, field := range fields {
		at := slices.IndexFunc(r.columns, named(field.Name))
		if at < 0 {
			at = slices.IndexFunc(r.columns, func(c column) bool { return strings.EqualFold(c.name, field.Name) })
		}
		switch isArray := field.Type.Kind == types.KindArray; {
		case at < 0:
			return nil, lasting(fmt.Errorf("%s has no column %s", r.name, field.Name))
		case field.Type.IsNested() && (!isArray || !r.columns[at].holdsArrays):
			return nil, lasting(errors.New("column " + field.Name + " of " + r.name + " cannot hold " +
				field.Type.String() + "; declare it as STRING"))
		}
		bound[i] = boundColumn{r.columns[at], field.Type}
	}
	return bound, nil
}
