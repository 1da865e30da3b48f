package plan

import (
	"cmp"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
)

// Stateful is a node that keeps state by key when it streams. Its methods serve those who watch a running query.
type Stateful interface {
	Node
	// InputKey returns the columns by which the rows of an input are kept, if there are any.
	InputKey(input int) []*expr.Column
	// Freeing says what frees the state, given the time to live of the query's settings.
	Freeing(ttl time.Duration) string
}

const freedByWindow = "a window is freed when the watermark closes it"

// keptUntilRetracted says what frees state that no time bound does.
func keptUntilRetracted(what string, input Node, ttl time.Duration) string {
	switch {
	case ttl > 0:
		return what + " is freed by a TTL of " + ttl.String()
	case input.Props().Updating:
		return "unbounded: " + what + " is freed only when its rows are retracted"
	default:
		return "unbounded: " + what + " is never freed"
	}
}

func sideKey(keys []JoinKey, side int) (columns []*expr.Column) {
	for _, key := range keys {
		columns = append(columns, key.Columns[side])
	}
	return columns
}

func freeingOfSides(sides [2]Node, describe func(Side) string) string {
	return Label(sides[LeftSide]) + ": " + describe(LeftSide) + "\n" +
		Label(sides[RightSide]) + ": " + describe(RightSide)
}

func (j *Join) InputKey(side int) []*expr.Column { return sideKey(j.Keys, side) }
func (j *Join) Freeing(time.Duration) string     { return freeingOfSides(j.Sides, j.describeStore) }

func (j *AsofJoin) InputKey(side int) []*expr.Column { return sideKey(j.Keys, side) }
func (j *AsofJoin) Freeing(time.Duration) string     { return freeingOfSides(j.Sides, j.describeStore) }

// InputKey returns the plain columns of a member's first index.
func (j *MultiJoin) InputKey(member int) (columns []*expr.Column) {
	if indexes := j.Members[member].Indexes; len(indexes) > 0 {
		for _, part := range indexes[0] {
			if column, ok := part.(*expr.Column); ok {
				columns = append(columns, column)
			}
		}
	}
	return columns
}

func (j *MultiJoin) Freeing(time.Duration) string {
	lines := make([]string, len(j.Members))
	for i, m := range j.Members {
		lines[i] = Label(m.Input) + ": " + m.Store.freeing(m.Input, j.Windowed)
	}
	return strings.Join(lines, "\n")
}

func (a *Aggregate) InputKey(int) []*expr.Column { return a.Groups }
func (a *Aggregate) Freeing(ttl time.Duration) string {
	if len(a.Groups) == 0 {
		return "its one group is never freed"
	}
	return keptUntilRetracted("a group", a.Input, cmp.Or(a.TTL, ttl))
}

func (w *WindowAggregate) InputKey(int) []*expr.Column { return w.Groups }
func (*WindowAggregate) Freeing(time.Duration) string  { return freedByWindow }

func (r *Rank) InputKey(int) []*expr.Column { return r.Partition }
func (r *Rank) Freeing(ttl time.Duration) string {
	if r.Strategy == WindowTopN {
		return freedByWindow
	}
	return keptUntilRetracted("a partition", r.Input, ttl)
}

func (o *Over) InputKey(int) []*expr.Column  { return o.Partition }
func (o *Over) Freeing(time.Duration) string { return o.describeState() }

func (m *Match) InputKey(int) []*expr.Column  { return m.Partition }
func (m *Match) Freeing(time.Duration) string { return m.describeState() }

func (n *Normalize) InputKey(int) []*expr.Column { return n.Key }
func (*Normalize) Freeing(time.Duration) string {
	return "a key's row is freed when the key is deleted"
}
