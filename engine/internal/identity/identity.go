// Package identity says what the nodes of a plan compute, as hashes that do not depend on aliases, on
// the IDs of columns or on where a projection stands. State is named by them, and a changed query finds
// by them the state that it can keep.
//
// Hashes are compared only between plans that one release has in memory. A stored plan has its names
// with it, so this package may change without a new storage format.
package identity

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
)

// Hash stands for a computation.
type Hash = xxh3.Uint128

// Identity is what one node computes.
type Identity struct {
	// Rows is equal for nodes that give the same rows, whichever of their columns they give.
	Rows Hash
	// Columns tells apart the values that those rows have. It covers the node's inputs and its output.
	Columns map[expr.ColumnID]Hash
	// Width is equal for nodes with equal Rows if the same columns, in any order, enter each operator
	// that is not a projection. Only then does a change to a row show in both or in neither.
	Width Hash
}

// Of returns the hashes of some of the node's columns.
func (id *Identity) Of(columns []*expr.Column) []Hash {
	hashes := make([]Hash, len(columns))
	for i, column := range columns {
		hashes[i] = id.Columns[column.ID]
	}
	return hashes
}

// Identities finds and remembers the identities of nodes.
type Identities struct {
	settings Hash
	nodes    map[plan.Node]*Identity
	tables   map[*schema.Table]Hash
}

// New returns the identities of nodes that run under some settings, as Settings.ResultValues gives them.
func New(settings map[string]string) *Identities {
	var lines []string
	for key, value := range settings {
		// The plan itself shows all that these settings do.
		if key != "execution.runtime-mode" && !strings.HasPrefix(key, "table.exec.mini-batch.") {
			lines = append(lines, key+"="+value)
		}
	}
	slices.Sort(lines)
	return &Identities{settings: hash(lines), nodes: map[plan.Node]*Identity{}, tables: map[*schema.Table]Hash{}}
}

// Result is equal for two nodes if they give the same changes, with the same columns in the same order.
func (ids *Identities) Result(node plan.Node) Hash {
	id := ids.Of(node)
	return hash(id.Rows, id.Width, id.Of(node.Columns()))
}

// Of returns the identity of a node.
func (ids *Identities) Of(node plan.Node) *Identity {
	if ids.nodes[node] == nil {
		ids.nodes[node] = ids.derive(node)
	}
	return ids.nodes[node]
}

func (ids *Identities) derive(node plan.Node) *Identity {
	id := &Identity{Columns: map[expr.ColumnID]Hash{}}
	var rows, widths []Hash
	var layouts [][]Hash
	for i, slot := range node.Inputs() {
		input := ids.Of(*slot)
		for _, column := range (*slot).Columns() {
			id.Columns[column.ID] = input.Columns[column.ID]
			if len(node.Inputs()) > 1 {
				id.Columns[column.ID] = hash(i, input.Columns[column.ID])
			}
		}
		rows, widths = append(rows, input.Rows), append(widths, input.Width)
		layouts = append(layouts, id.Of((*slot).Columns()))
	}
	w := &speller{ids: ids, columns: id.Columns}
	own, byColumn := columnFields[plan.KindOf(node)]
	fields := w.fields(reflect.ValueOf(node).Elem(), own)
	if _, projects := node.(*plan.Project); projects && fields == "" {
		id.Rows, id.Width = rows[0], widths[0]
	} else {
		id.Rows = hash(ids.settings, plan.KindOf(node), node.Props().Streaming, rows, fields)
		id.Width = hash(widths, sorted(slices.Concat(layouts...)))
		if !byColumn {
			id.Rows = hash(id.Rows, layouts)
		}
	}
	for _, made := range w.made {
		id.Columns[made] = hash(id.Rows, id.Columns[made])
	}
	w.defineColumns(node, id.Rows)
	if len(id.made(node)) > 0 {
		id.Width = hash(id.Width, sorted(id.made(node)))
	}
	return id
}

// columnFields lists the kinds of node whose rows do not depend on the columns that pass through them
// unread, each with the fields that do no more than choose, compute or label its columns. For any other
// kind, every field and every input column counts, which may rebuild state needlessly but never keeps
// the wrong state.
var columnFields = map[string][]string{
	"Scan":            {"Output", "Ordinals", "Alias", "Rank"},
	"Project":         {"Output", "Exprs"},
	"Join":            {"Output", "Reason", "Hints"},
	"MultiJoin":       {"Output", "Reason"},
	"Aggregate":       {"Calls"},
	"WindowAggregate": {"Calls"},
	"Rank":            {"Number"},
	"Filter":          nil,
	"ToStream":        nil,
	"DropLate":        nil,
	"Limit":           nil,
	"Window":          nil,
	"AwaitWindow":     nil,
}

// made returns the hashes of the columns that an operator computes from several rows.
func (id *Identity) made(node plan.Node) (hashes []Hash) {
	for _, call := range callsOf(node) {
		hashes = append(hashes, id.Columns[call.Output.ID])
	}
	if rank, ok := node.(*plan.Rank); ok && rank.Number != nil {
		hashes = append(hashes, id.Columns[rank.Number.ID])
	}
	return hashes
}

func callsOf(node plan.Node) []plan.AggregateCall {
	switch node := node.(type) {
	case *plan.Aggregate:
		return node.Calls
	case *plan.WindowAggregate:
		return node.Calls
	default:
		return nil
	}
}

// defineColumns gives hashes to the columns that columnFields leaves out.
func (w *speller) defineColumns(node plan.Node, rows Hash) {
	defined := map[expr.ColumnID]Hash{}
	for _, call := range callsOf(node) {
		result := w.spell(reflect.ValueOf(call.Output.Of))
		defined[call.Output.ID] = hash(rows, w.fields(reflect.ValueOf(call), []string{"Output"}), result)
	}
	switch node := node.(type) {
	case *plan.Scan:
		for i, column := range node.Output {
			defined[column.ID] = hash(rows, node.Ordinals[i])
		}
	case *plan.Project:
		for i, e := range node.Exprs {
			defined[node.Output[i].ID] = w.expression(e)
			if !expr.Deterministic(e) {
				defined[node.Output[i].ID] = hash(rows, i, w.expression(e))
			}
		}
	case *plan.Rank:
		if node.Number != nil {
			defined[node.Number.ID] = hash(rows, "number")
		}
	}
	maps.Copy(w.columns, defined)
}

func hash(parts ...any) Hash { return xxh3.HashString128(fmt.Sprintf("%#v", parts)) }

func sorted(hashes []Hash) []Hash {
	return slices.SortedFunc(slices.Values(hashes), func(a, b Hash) int {
		return slices.Compare([]uint64{a.Hi, a.Lo}, []uint64{b.Hi, b.Lo})
	})
}
