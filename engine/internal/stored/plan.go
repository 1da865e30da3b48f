// Package stored keeps the physical plan of a job or a materialized view beside its state. Resuming
// loads that plan, so the planner may change between releases without stranding any state.
package stored

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/streamsql/streamsql/engine/internal/identity"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/codec"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner"
)

// version rises when the meaning of a stored plan changes, so that Load can convert an earlier one.
const version = 1

// Plan is what a job or a view runs. Its fields are part of the storage format.
type Plan struct {
	// Queries has one for a view, and one for each insert of a job.
	Queries []Query
	// Settings are those that the results or the layout of the state depend on.
	Settings map[string]string
	// Sizes are the statistics that its joins were ordered by.
	Sizes planner.Sizes
}

// Query is the stored part of a planner.Plan.
type Query struct {
	Root     plan.Node
	Key      []int
	Warnings []string
	Target   *schema.Table
	Metadata []string
}

type envelope struct {
	Version int             `json:"version"`
	Plan    json.RawMessage `json:"plan"`
	// Sizes repeats those of the plan, so that they can be read without its tables.
	Sizes planner.Sizes `json:"sizes,omitempty"`
}

func unnamed(planned []*planner.Plan, s *settings.Settings) *Plan {
	p := &Plan{Settings: s.ResultValues(), Sizes: planner.Sizes{}}
	for _, one := range planned {
		p.Queries = append(p.Queries, Query{one.Root, one.Key, one.Warnings, one.Target, one.Metadata})
		maps.Copy(p.Sizes, one.Sizes)
	}
	return p
}

// NameState names the state of each node that has no name yet, by what it holds.
func (p *Plan) NameState() { identity.New(p.Settings).Name(p.Roots()) }

// Roots returns the root of each query.
func (p *Plan) Roots() []plan.Node {
	roots := make([]plan.Node, len(p.Queries))
	for i, query := range p.Queries {
		roots[i] = query.Root
	}
	return roots
}

// Runnable returns the statements that the plan was made from, with its queries in place of theirs.
func (p *Plan) Runnable(bound []*planner.Plan) []*planner.Plan {
	runnable := make([]*planner.Plan, len(bound))
	for i, query := range p.Queries {
		runnable[i] = &planner.Plan{
			Root: query.Root, Key: query.Key, Warnings: query.Warnings, Streaming: query.Root.Props().Streaming,
			Columns: bound[i].Columns, Reads: bound[i].Reads, Target: bound[i].Target, Metadata: bound[i].Metadata,
		}
	}
	return runnable
}

// Encode returns the plan as it is stored, with no secret in it.
func (p *Plan) Encode() ([]byte, error) {
	data, _, err := codec.Encode(p, describe)
	if err != nil {
		return nil, err
	}
	return json.Marshal(envelope{Version: version, Plan: data, Sizes: p.Sizes})
}

// Load returns a stored plan. Bound has the same statements as they are given now, which need not have
// been optimized. They supply the tables' connectors, and whatever secrets the plan left out. If a
// table is not as it was, the error is a *Mismatch.
func Load(data []byte, bound []*planner.Plan, s *settings.Settings) (*Plan, error) {
	tables := TablesOf(bound)
	p, err := LoadWith(data, bound, s, func(was *schema.Table) (*schema.Table, error) {
		table, err := sameTable(was, tables)
		// Two statements that name one file have a table each.
		tables = slices.DeleteFunc(tables, func(other *schema.Table) bool { return other == table })
		return table, err
	})
	if err == nil && len(p.Queries) != len(bound) {
		return nil, &Mismatch{fmt.Sprintf("\n  it had %d statements", len(p.Queries))}
	}
	return p, err
}

// LoadWith is Load for statements that may have changed. Resolve finds each table from its description.
func LoadWith(
	data []byte, bound []*planner.Plan, s *settings.Settings, resolve func(*schema.Table) (*schema.Table, error),
) (*Plan, error) {
	var stored envelope
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf("its stored plan is unreadable: %w", err)
	}
	if stored.Version != version {
		return nil, fmt.Errorf("its stored plan has version %d, and this streamsql reads version %d",
			stored.Version, version)
	}
	secrets := func() (codec.Secrets, error) {
		planned, err := replan(bound, s, nil)
		if err != nil {
			return nil, err
		}
		_, found, err := codec.Encode(unnamed(planned, s), describe)
		return found, err
	}
	var p *Plan
	err := codec.Decode(stored.Plan, &p, codec.Env{Table: resolve, Secrets: secrets})
	_, differs := errors.AsType[*Mismatch](err)
	switch {
	case errors.Is(err, codec.ErrOtherSecret):
		return nil, &Mismatch{"\n  " + err.Error()}
	case err != nil && !differs:
		return nil, fmt.Errorf("its stored plan cannot be loaded: %w", err)
	default:
		return p, err
	}
}

// Optimize returns the plan of statements that may be only bound. Its state has no names yet.
func Optimize(bound []*planner.Plan, s *settings.Settings) (*Plan, error) {
	planned := make([]*planner.Plan, len(bound))
	for i, one := range bound {
		optimized, err := one.Optimized()
		if err != nil {
			return nil, err
		}
		planned[i] = optimized
	}
	return unnamed(planned, s), nil
}

// replan plans statements again, in full and under some settings.
func replan(bound []*planner.Plan, s *settings.Settings, known planner.Sizes) (planned []*planner.Plan, err error) {
	planned = slices.Clone(bound)
	for i, one := range bound {
		planned[i], err = one.Replan(s, known)
		if err != nil {
			return nil, err
		}
	}
	return planned, nil
}
