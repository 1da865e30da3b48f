package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/state"
)

const (
	// pollGap is how often a view or a watched query looks at its endless inputs, and pollLength is
	// the longest that it then reads them, with every writer waiting.
	pollGap    = 100 * time.Millisecond
	pollLength = 100 * time.Millisecond
	// pushShare of the memory limit is pushed to a pipeline before it takes a step.
	pushShare = 64
)

// standing is the query of a cursor or a materialized view. It has no goroutine: whoever holds the
// lock moves it on.
type standing struct {
	*run.Run
	inputs map[catalog.ID]*schema.Table // the stored ones that the plan scans
	// owed is how many stored rows the pipeline will have read when it has caught up.
	owed       int64
	hasEndless bool
	done       bool
	abort      context.CancelFunc
}

// newStanding opens a query on scope, or on a transient one if that is nil. Unless it is resumed from
// the scope, it starts with the present rows of its inputs.
func (n *names) newStanding(name string, planned *planner.Plan, scope *state.Scope, resumed bool) (*standing, error) {
	r, err := n.newRun(name, planned)
	if err != nil {
		return nil, err
	}
	r.Continuous, r.Scope = true, scope
	if resumed {
		r.DropSnapshots() // they hold changes that are about to be pushed
	}
	s := &standing{Run: r, inputs: map[catalog.ID]*schema.Table{}}
	s.hasEndless = len(run.EndlessSources(planned.Root)) > 0
	var ctx context.Context
	ctx, s.abort = context.WithCancel(n.db.ctx)
	if err := r.Open(ctx); err != nil {
		return nil, errors.Join(err, s.close())
	}
	for _, source := range r.Pipeline.Report() {
		if source.Table.Kind != schema.External {
			s.inputs[n.relations[source.Table].object.ID] = source.Table
			s.owed += source.Rows
		}
		if snapshot := r.Snapshots[source.Table]; snapshot != nil {
			s.owed += snapshot.Rows()
		}
	}
	return s, nil
}

// advance gives emit what the changes, and anything new in the other inputs, do to the result. After an
// error, which cancelling ctx causes too, the query can only be closed.
func (s *standing) advance(ctx context.Context, changes []changeLog, emit vector.Emit) (err error) {
	stop := context.AfterFunc(ctx, s.abort)
	defer func() {
		if !stop() {
			err = cmp.Or(err, ctx.Err())
		}
	}()
	for _, log := range changes {
		table, pending := s.inputs[log.of], int64(0)
		if table == nil {
			continue
		}
		err := log.rows.Each(func(rows *vector.Batch) error {
			s.Pipeline.Push(table, rows)
			s.owed += int64(rows.Len)
			if pending += rows.Size(); pending < s.Host.Memory.Limit()/pushShare {
				return nil
			}
			pending = 0
			return s.catchUp(emit)
		})
		if err != nil {
			return err
		}
	}
	return s.catchUp(emit)
}

// catchUp steps until there is no more input. An endless input may never run dry, so then it is
// enough to have read every stored row.
func (s *standing) catchUp(emit vector.Emit) error {
	deadline := time.Now().Add(pollLength)
	for !s.done {
		status, err := s.Step(emit)
		if err != nil {
			return err
		}
		if s.done = status == exec.Done; status == exec.Quiet {
			s.DropSnapshots()
			return nil
		}
		if stored, _ := s.rowsRead(); s.hasEndless && stored >= s.owed && time.Now().After(deadline) {
			return nil
		}
	}
	s.DropSnapshots()
	return nil
}

func (s *standing) rowsRead() (stored, all int64) {
	for _, source := range s.Pipeline.Report() {
		if all += source.Rows + source.Unreadable; source.Table.Kind != schema.External {
			stored += source.Rows
		}
	}
	return stored, all
}

// progress grows whenever a row goes in or comes out.
func (s *standing) progress() int64 {
	_, read := s.rowsRead()
	return read + s.RowsOut()
}

func (s *standing) close() error {
	defer s.abort()
	return s.Run.Close()
}
