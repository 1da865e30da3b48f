package engine

import (
	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/introspect"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/pgsettings"
	"github.com/streamsql/streamsql/internal/pgtypes"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/planner"
)

// Client is the connection behind a session, as pg_catalog and its functions show it.
type Client struct {
	User, Database string
	ProcessID      int64
	// Parameter and SetParameter reach PostgreSQL's parameters. Only a statement of the session calls them.
	Parameter    func(name string) string
	SetParameter func(name, value string, local bool) error
}

// Origin is the row of pg_attribute for the column that a field of a result shows. It is zero if there is none.
type Origin struct {
	Table  pgtypes.OID
	Column uint16
}

func (n *names) origins(planned *planner.Plan) []Origin {
	if n.introspection.options.Client == nil {
		return nil
	}
	origins := make([]Origin, len(planned.Origins))
	for i, origin := range planned.Origins {
		if object := n.objects[origin.Table]; object != nil {
			origins[i] = Origin{Table: introspect.OIDOf(object), Column: uint16(origin.Ordinal + 1)}
		}
	}
	return origins
}

// introspection is what a statement has asked of information_schema, pg_catalog and their functions.
type introspection struct {
	options     *SessionOptions
	description *introspect.Description
	// effects are for the statement to carry out when it runs.
	effects []func() error
}

// describe returns the database as the statement sees it. A plan made with it is good for that statement alone.
func (n *names) describe() *introspect.Description {
	if n.introspection.description != nil {
		return n.introspection.description
	}
	// A table's rows may be computed when the statement has let go of its transaction.
	detached := n.db.newNames(n.db.ctx, n.catalog, n.owner, new(*n.settings))
	session := introspect.Session{
		ReadOnly: n.introspection.options.ReadOnly, Parameters: map[string]string{},
		Databases: n.catalog.Databases(), Current: n.settings.Database, Objects: n.catalog.Visible(n.owner),
		RowCount: n.db.storage.RowCount, VirtualTables: map[string][]types.Field{},
		Table: func(object *catalog.Object) *schema.Table {
			table, _ := detached.bind(object) // a statement that names the object gets the error
			return table
		},
	}
	for name, table := range systemTables() {
		session.VirtualTables[name] = table.fields
	}
	for _, parameter := range pgsettings.All {
		session.Parameters[parameter.Name] = parameter.Default
	}
	session.Parameters[pgsettings.TimeZone] = pgsettings.FlipOffset(n.settings.TimeZone.String())
	if client := n.introspection.options.Client; client != nil {
		n.introspection.describeClient(&session, client)
	}
	n.introspection.description = introspect.New(session)
	return n.introspection.description
}

func (i *introspection) describeClient(session *introspect.Session, client *Client) {
	session.User, session.Catalog, session.ProcessID = client.User, client.Database, client.ProcessID
	for name := range session.Parameters {
		session.Parameters[name] = client.Parameter(name)
	}
	session.SetParameter = func(name, value string, local bool) {
		i.effects = append(i.effects, func() error { return client.SetParameter(name, value, local) })
	}
}

func (i *introspection) carryOutEffects() error {
	for _, effect := range i.effects {
		if err := effect(); err != nil {
			return err
		}
	}
	return nil
}

// macro finds a function that describes the database. As with a virtual table, only a statement can use one.
func (n *names) macro(name string) *expr.Macro {
	// Outside PostgreSQL, a bare USER is far more likely to be a column that is missing.
	if n.tx == nil || name == "USER" && n.introspection.options.Client == nil {
		return nil
	}
	return introspect.Macro(name, n.describe)
}
