package change

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/connector/registry"
	"github.com/streamsql/streamsql/engine/internal/stored"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
)

// oldTables finds the tables of a stored plan, which has only their descriptions.
type oldTables struct {
	// current are those of the new statements.
	current []*schema.Table
	lookUp  func(name string) (*schema.Table, error)
	// lost has the tables that can no longer be reached as they were.
	lost map[*schema.Table]bool
}

func newOldTables(current []*schema.Table, lookUp func(string) (*schema.Table, error)) *oldTables {
	return &oldTables{current: current, lookUp: lookUp, lost: map[*schema.Table]bool{}}
}

// resolve returns the table itself if it is as it was, and otherwise one that is made from its description.
func (o *oldTables) resolve(was *schema.Table) (*schema.Table, error) {
	namesakes := slices.DeleteFunc(slices.Clone(o.current), func(table *schema.Table) bool {
		return !stored.SameName(table, was)
	})
	if len(namesakes) == 0 {
		// A table that cannot be bound now is as good as gone.
		if table, err := o.lookUp(was.Name); err == nil && table != nil {
			namesakes = append(namesakes, table)
		}
	}
	options := was.Options
	for _, table := range namesakes {
		if slices.Equal(catalog.SignatureOf(table), catalog.SignatureOf(was)) {
			return table, nil
		}
		options = slices.Concat(was.Options, catalog.AccessOptions(table.Options))
	}
	if was.Kind != schema.External {
		o.lost[was] = true
		return was, nil
	}
	var err error
	was.Connector, err = registry.Connect(options, was.FilesIn)
	if err != nil {
		was.Connector, o.lost[was] = lostConnector{fault: errLost(was)}, true
	}
	return was, nil
}

func errLost(table *schema.Table) error {
	return fmt.Errorf("%s is no longer declared as the job knew it", table.Name)
}

// lostConnector is that of a table whose address is not known any more.
type lostConnector struct {
	connector.Connector
	fault error
}

func (lostConnector) Traits() connector.Traits { return connector.Traits{} }

func (l lostConnector) OpenSource(context.Context, connector.ReadRequest) (connector.Source, error) {
	return nil, l.fault
}

func (l lostConnector) OpenSink(context.Context, connector.WriteRequest) (connector.Sink, error) {
	return nil, l.fault
}

// placeKeys are the options that say where a table's records are.
var placeKeys = []string{
	"path", "topic", "topic-pattern", "url", "hostname", "database-name", "schema-name", "table-name",
}

// placeOf spells where a table's records are. A table with no such option is told by its name.
func placeOf(table *schema.Table) string {
	var place []string
	for _, key := range placeKeys {
		if value := optionOf(table, key); value != "" {
			place = append(place, key+"="+value)
		}
	}
	if place == nil {
		return fmt.Sprint(table.Kind, optionOf(table, "connector"), strings.ToLower(table.Name))
	}
	return strings.Join(place, " ")
}

func optionOf(table *schema.Table, key string) string {
	for _, option := range catalog.FixedOptions(table.Options) {
		if option.Key == key {
			return option.Value
		}
	}
	return ""
}

// findSuccessor returns the index of the table that has the same records as an old one, or -1. Of several,
// it prefers the one with the same name.
func findSuccessor(old *schema.Table, tables []*schema.Table) int {
	samePlace := func(table *schema.Table) bool { return placeOf(table) == placeOf(old) }
	at := slices.IndexFunc(tables, func(table *schema.Table) bool {
		return samePlace(table) && stored.SameName(table, old)
	})
	if at >= 0 {
		return at
	}
	return slices.IndexFunc(tables, samePlace)
}

// eventTimeOf spells where a table's event time comes from.
func eventTimeOf(table *schema.Table) string {
	if table.Watermark == nil {
		return ""
	}
	column := table.Columns[table.Watermark.Column]
	if column.Computed != nil {
		return expr.String(column.Computed)
	}
	return strings.ToLower(column.Name) + catalog.Extras(column)
}

func traitsOf(table *schema.Table) connector.Traits {
	if table.Kind != schema.External {
		return connector.Traits{}
	}
	return table.Connector.Traits()
}

// whyNotAgain says why a table cannot be read a second time with the same result, or is empty.
func whyNotAgain(table *schema.Table) string {
	isTime := func(column schema.Column) bool { return column.Physical() && column.Type.IsTimestamp() }
	switch traits := traitsOf(table); {
	case traits.Volatile:
		return "it is a pipe"
	case traits.Reloads:
		return "its earlier versions are gone"
	case traits.Transactional:
		return "its database keeps no changes that have been read"
	case traits.ClockTimes && slices.ContainsFunc(table.Columns, isTime):
		return "its times came from the clock"
	default:
		return ""
	}
}
