package bind

import (
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
)

var joinHints = []string{
	"BROADCAST", "SHUFFLE_HASH", "SHUFFLE_MERGE", "NEST_LOOP", "STATE_TTL", plan.MultiJoinHint, plan.EarlyFireHint,
}

// joinedSources is a join of a FROM clause, with the sources on both its sides.
type joinedSources struct {
	join    *plan.Join
	sources []*source
}

// placeHints gives each hint of a query block to the joins that have its table on a side.
func (b *Binder) placeHints(hints []ast.Hint, from *relation, joins []joinedSources) error {
	for _, hint := range hints {
		name := hint.Name.Name
		switch {
		case !slices.Contains(joinHints, name):
			b.warn("hint %s is ignored: the hints of a query are %s", name, list(joinHints))
			continue
		case name == stateTTLHint && len(from.sources) == 1:
			continue // it is left to placeTTL
		case name == plan.EarlyFireHint:
			if err := b.placeEarlyFire(hint, joins); err != nil {
				return err
			}
			continue
		case len(joins) == 0:
			b.warn("hint %s is ignored: its query has no join", name)
			continue
		case len(hint.Args)+len(hint.Options) == 0:
			b.warn("hint %s is ignored: it names no table", name)
		}
		for _, table := range hint.Args {
			b.placeHint(plan.Hint{Name: name, Table: table.Name, Pos: table.Pos}, from, joins)
		}
		for _, option := range hint.Options {
			b.placeHint(plan.Hint{Name: name, Table: option.Key, Value: option.Value, Pos: option.Pos}, from, joins)
		}
	}
	return nil
}

func (b *Binder) placeHint(hint plan.Hint, from *relation, joins []joinedSources) {
	named := from.source(hint.Table)
	for _, candidate := range from.sources {
		if named == nil && strings.EqualFold(candidate.table, hint.Table) {
			named = candidate
		}
	}
	if named == nil {
		b.warn("hint %s is ignored: its query has no table %q", hint.Name, hint.Table)
		return
	}
	for _, f := range named.fields {
		hint.Columns = append(hint.Columns, f.value.(*expr.Column).ID)
	}
	for _, candidate := range joins {
		if slices.Contains(candidate.sources, named) {
			candidate.join.Hints = append(candidate.join.Hints, hint)
		}
	}
}

// hintedOptions returns the options in the hints after a table's name.
func (b *Binder) hintedOptions(hints []ast.Hint) []connector.Option {
	var options []connector.Option
	for _, hint := range hints {
		if hint.Name.Name == "OPTIONS" {
			options = append(options, connectorOptions(hint.Options)...)
		} else {
			b.warn("hint %s is ignored: after a table's name only OPTIONS applies, and join hints go after SELECT",
				hint.Name.Name)
		}
	}
	return options
}

// hinted returns a table as its OPTIONS hints change it.
func (b *Binder) hinted(table *schema.Table, hints []ast.Hint) (*schema.Table, error) {
	overrides := b.hintedOptions(hints)
	if len(overrides) == 0 {
		return table, nil
	}
	if table.Kind != schema.External {
		return nil, diag.Errorf(overrides[0].Pos, "%s has no connector, so it takes no OPTIONS", table.Name).
			WithHint("remove the hint")
	}
	declared := slices.Clone(table.Options)
	for i := range declared {
		declared[i].Pos = overrides[0].Pos // their own positions are in another text
	}
	options := withOptions(declared, overrides)
	return b.once(table.Name, options, func() (*schema.Table, error) {
		changed := *table
		return &changed, connect(&changed, options)
	})
}

// once returns the table that create made for the same name and options, calling it the first time.
func (b *Binder) once(
	name string, options []connector.Option, create func() (*schema.Table, error),
) (*schema.Table, error) {
	if err := b.admit(options); err != nil {
		return nil, err
	}
	key := strconv.Quote(name)
	for _, option := range options {
		key += strconv.Quote(option.Key) + strconv.Quote(option.Value)
	}
	if b.made[key] == nil {
		table, err := create()
		if err != nil {
			return nil, err
		}
		b.made[key] = table
	}
	return b.made[key], nil
}

func withOptions(options, overrides []connector.Option) []connector.Option {
	kept := slices.DeleteFunc(options, func(option connector.Option) bool {
		return slices.ContainsFunc(overrides, func(override connector.Option) bool {
			return strings.EqualFold(override.Key, option.Key)
		})
	})
	return append(kept, overrides...)
}

func connectorOptions(written []ast.Option) []connector.Option {
	var options []connector.Option
	for _, option := range written {
		options = append(options, connector.Option{Key: option.Key, Value: option.Value, Pos: option.Pos})
	}
	return options
}
