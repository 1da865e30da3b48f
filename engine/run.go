package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/report"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/state"
)

// run is a pipeline with what every user of one needs around it: snapshots of its stored inputs, its
// warnings and rejected rows, and a place among the database's activities.
type run struct {
	db       *DB
	name     string
	settings *settings.Settings
	roots    []plan.Node
	// standing runs, those of views and cursors, keep their stored inputs open.
	standing bool
	// scope is a transient one of the run's own, unless it is set before open.
	scope     *state.Scope
	ownsScope bool
	snapshots map[*schema.Table]*state.Snapshot

	pipeline *exec.Pipeline
	started  time.Time
	warnings throttle
	// warned has the count of rows that each topic's last warning gave.
	warned       map[string]int64
	rowsOut      atomic.Int64
	checkpointed atomic.Pointer[time.Time]
}

// newRun takes the snapshots that plans read. It needs the lock; open and what follows do not.
func (n *names) newRun(name string, plans ...*planner.Plan) (*run, error) {
	r := &run{
		db: n.db, name: name, settings: n.settings, warned: map[string]int64{}, snapshots: map[*schema.Table]*state.Snapshot{},
	}
	for _, planned := range plans {
		r.roots = append(r.roots, planned.Root)
		for _, table := range planned.Reads {
			if input := n.relations[table]; input != nil && input.object.Stored() && r.snapshots[table] == nil {
				snapshot, err := input.snapshot(n.db.store, table)
				if err != nil {
					r.dropSnapshots()
					return nil, err
				}
				r.snapshots[table] = snapshot
			}
		}
	}
	return r, nil
}

// open starts the pipeline. Close the run whether or not that fails.
func (r *run) open(ctx context.Context) (err error) {
	if r.ownsScope = r.scope == nil; r.ownsScope {
		r.scope = r.db.store.NewScope()
	}
	config := exec.Config{
		Roots: r.roots, Settings: r.settings, Scope: r.scope, Memory: r.db.memory, Host: r.host(), Continuous: r.standing,
		Snapshot: func(table *schema.Table) *state.Snapshot { return r.snapshots[table] },
	}
	if r.db.options.Rejects != nil {
		config.Reject = r.db.rejects.add
	}
	r.started = time.Now()
	if r.pipeline, err = exec.Open(ctx, config); err != nil {
		return err
	}
	r.db.mu.Lock()
	defer r.db.mu.Unlock()
	r.db.runs = append(r.db.runs, r)
	return nil
}

func (r *run) host() connector.Host {
	return connector.Host{
		Stdin: r.db.options.Stdin, Stdout: r.db.options.Stdout, TimeZone: r.settings.TimeZone,
		Workers: r.settings.Workers, MemoryLimit: r.settings.MemoryLimit,
		Warn: func(topic, message string) {
			if r.warnings.allows(topic, time.Now()) {
				r.db.warnf("%s", message)
			}
		},
	}
}

func (r *run) endless() bool {
	return slices.ContainsFunc(r.roots, func(root plan.Node) bool { return root.Props().Endless })
}

// step moves on once, giving each root's rows to the emit of the same index.
func (r *run) step(emits ...vector.Emit) (exec.Status, error) {
	counting := make([]vector.Emit, len(emits))
	for i, emit := range emits {
		counting[i] = func(rows *vector.Batch) error {
			r.rowsOut.Add(int64(rows.Len))
			return emit(rows)
		}
	}
	status, err := r.pipeline.Step(counting)
	if err != nil {
		return status, err
	}
	// What ends soon is warned of once, at its end, with the whole count.
	patience := warningGap
	if r.endless() {
		patience = time.Second
	}
	if r.standing && status != exec.Running || time.Since(r.started) > patience {
		r.warnOfRejects(false)
	}
	return status, r.db.rejects.flush()
}

// complete opens the run, gives emit every row, and closes it.
func (r *run) complete(ctx context.Context, emit vector.Emit) (err error) {
	defer func() { err = errors.Join(err, r.close()) }()
	err = r.open(ctx)
	for status := exec.Running; err == nil && status != exec.Done; {
		status, err = r.step(emit)
	}
	return err
}

// warnOfRejects tells of late and unreadable rows that no warning has counted yet.
func (r *run) warnOfRejects(last bool) {
	warn := func(topic string, count int64, text func() string) {
		if count > r.warned[topic] && (last || r.warnings.allows(topic, time.Now())) {
			r.warned[topic] = count
			r.db.warnf("%s", text())
		}
	}
	for _, source := range r.pipeline.Report() {
		if r.settings.LateRows == settings.Warn {
			warn("late "+source.Table.Name, source.Late, func() string { return lateWarning(source, !r.standing && !r.endless()) })
		}
		warn("unreadable "+source.Table.Name, source.Unreadable, func() string { return unreadableWarning(source) })
	}
}

func (r *run) dropSnapshots() {
	for snapshot := range maps.Values(r.snapshots) {
		snapshot.Close()
	}
	r.snapshots = nil
}

// close may be called more than once.
func (r *run) close() (err error) {
	if r.pipeline != nil {
		r.db.mu.Lock()
		r.db.runs = slices.DeleteFunc(r.db.runs, func(other *run) bool { return other == r })
		r.db.mu.Unlock()
		r.warnOfRejects(true)
		err = errors.Join(r.pipeline.Close(), r.db.rejects.flush())
		r.pipeline = nil
	}
	if r.dropSnapshots(); r.ownsScope {
		r.ownsScope = false
		err = errors.Join(err, r.scope.Close())
	}
	return err
}

// operatorsOf spells the shape of plans. Saved state fits only the shape that it was saved from.
func operatorsOf(roots ...plan.Node) string {
	var shape []string
	for _, root := range roots {
		plan.Walk(root, func(node plan.Node) {
			name := "Bounded" // keeps no state, and may be planned otherwise when sizes change
			if node.Props().Streaming {
				name = strings.TrimPrefix(fmt.Sprintf("%T", node), "*plan.")
			}
			shape = append(shape, name)
		})
	}
	return strings.Join(shape, " ")
}

// watermarkOf returns the least watermark of the sources that have one, or zero.
func watermarkOf(sources []report.Source) (least time.Time) {
	for _, source := range sources {
		if !source.Watermark.IsZero() && (least.IsZero() || source.Watermark.Before(least)) {
			least = source.Watermark
		}
	}
	return least
}
