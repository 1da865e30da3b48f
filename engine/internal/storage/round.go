package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/changelog"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/state"
)

// round takes a group's changes through the views, level by level, and makes the next snapshot.
type round struct {
	*group
	store *Store
	ctx   context.Context
	// previous is the published snapshot. Next has the entries of the levels that are done.
	previous, next *Snapshot
	// recovered has the views whose failure has ended in this round.
	recovered map[catalog.ID]bool
	// locked has the views that have had a turn. Their goroutines wait until the round is durable.
	locked   []*view
	warnings []string
}

func (s *Store) newRound(ctx context.Context, g *group, previous *Snapshot) *round {
	r := &round{group: g, store: s, ctx: ctx, previous: previous, next: previous.successor()}
	r.recovered, r.next.catalog = map[catalog.ID]bool{}, g.catalog
	return r
}

// runAnd runs the round, and then calls persist while the views stand still.
func (r *round) runAnd(persist func(*round) error) (err error) {
	defer func() {
		for _, v := range r.locked {
			v.mu.Unlock()
		}
	}()
	defer diag.Recover(&err)
	if r.fault != nil {
		return r.fault
	}
	if err := r.updateTables(); err != nil {
		return err
	}
	for _, level := range r.store.levels {
		if err := r.updateViews(level); err != nil {
			return err
		}
	}
	return persist(r)
}

func (r *round) updateTables() error {
	if r.catalog != r.previous.catalog {
		for _, dropped := range r.catalog.Since(r.previous.catalog).Drop {
			r.next.remove(dropped.ID)
		}
	}
	for id := range r.written {
		rows, err := r.store.tables[id].version()
		if err != nil {
			return err
		}
		r.next.set(id, entry{rows: rows})
	}
	return nil
}

// viewTurn is one view's work in a round.
type viewTurn struct {
	view *view
	// inputs are the changes to what the view reads.
	inputs []changelog.Part
	// rows is the view's new version, or nil if it is as before. Changes lead to it from the old one.
	rows    *version
	changes *state.Spool
}

// updateViews gives a turn to each view of a level that needs one. They run side by side.
func (r *round) updateViews(level []*view) error {
	var turns []*viewTurn
	for _, v := range level {
		inputs := r.changes.Of(v.reads)
		if !r.due[v] && len(inputs) == 0 && (!r.checkpoint || !v.running) && !r.inputRecovered(v) {
			continue
		}
		turn := &viewTurn{view: v, inputs: inputs}
		switch {
		case v.live && !v.running && !r.due[v]:
			// Its goroutine may be waiting for a server, so the round leaves its rows and its query alone.
			if err := v.miss(turn.inputs); err != nil {
				return err
			}
			r.finish(turn)
		default:
			v.mu.Lock()
			r.locked, turns = append(r.locked, v), append(turns, turn)
		}
	}
	err := parallel.Each(runtime.GOMAXPROCS(0), len(turns), func(i int) (err error) {
		defer diag.Recover(&err)
		return turns[i].view.takeTurn(r, turns[i])
	})
	for _, turn := range turns {
		if err == nil || turn.rows != nil {
			r.finish(turn)
		}
	}
	return err
}

func (r *round) inputRecovered(v *view) bool {
	return slices.ContainsFunc(v.reads, func(id catalog.ID) bool { return r.recovered[id] })
}

// finish enters the outcome of a view's turn in the next snapshot.
func (r *round) finish(turn *viewTurn) {
	v := turn.view
	before := r.next.entries[v.id]
	r.next.set(v.id, entry{rows: cmp.Or(turn.rows, before.rows), view: v, health: v.health})
	if turn.changes != nil {
		r.changes.Add(changelog.Part{Of: v.id, Rows: turn.changes, Derived: true})
	}
	_, inputFailed := errors.AsType[*failedView](v.failure)
	switch object := r.catalog.Get(v.id); {
	case v.failure == nil && before.failure != nil:
		r.recovered[v.id] = true
	case inputFailed || errors.Is(v.failure, errNotReady):
	case v.failure != nil && !sameError(v.failure, before.failure):
		r.warnings = append(r.warnings,
			fmt.Sprintf("%s has failed, and recovers when the cause has gone: %s", object, MessageOf(v.failure)))
	case v.stall != nil && !sameError(v.stall, before.stall):
		r.warnings = append(r.warnings, fmt.Sprintf("%s is not being kept current: %s", object, MessageOf(v.stall)))
	}
}

func sameError(a, b error) bool { return a != nil && b != nil && MessageOf(a) == MessageOf(b) }
