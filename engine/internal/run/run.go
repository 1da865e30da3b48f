// Package run drives one pipeline on behalf of a query, job, view or cursor. It gives the pipeline its
// stored inputs, reports its late and unreadable rows, and lists it among the database's activities.
package run

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/engine/internal/notify"
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/exec/why"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
	"github.com/streamsql/streamsql/state/tables"
)

// Run is a pipeline with what every user of one needs around it. Fill in the fields of the first
// paragraph, and then call Open.
type Run struct {
	Host     *Host
	Notifier *notify.Notifier
	Name     string
	Kind     Kind
	Settings *settings.Settings
	Roots    []plan.Node
	// Snapshots has the rows of the stored inputs. The run closes them.
	Snapshots map[*schema.Table]*tables.Snapshot
	// Arguments are the values of the parameters of generic plans.
	Arguments []types.Value
	// Continuous runs, those of views and cursors, keep their stored inputs open.
	Continuous bool
	// Scope holds the pipeline's state. If it is nil, Open makes a transient one.
	Scope *state.Scope
	// Trace, unless nil, follows rows through its plan, the one root. The run then warns of nothing that it rejects.
	Trace *why.Trace

	// Pipeline is set between Open and Close.
	Pipeline  *exec.Pipeline
	ownsScope bool
	// replay is nil unless the run reads the past of another, whose snapshots it borrows.
	replay  *exec.Replay
	scratch exec.Scratch
	started time.Time
	// judged is when the joins were last asked whether they match little.
	judged   time.Time
	warnings notify.Throttle
	// warned has the count of rows that each topic's last warning gave.
	warned       map[string]int64
	rowsOut      atomic.Int64
	checkpointed atomic.Pointer[time.Time]
}

// RowsOut returns how many rows the run has given so far.
func (r *Run) RowsOut() int64 { return r.rowsOut.Load() }

// SetCheckpointed records when the last checkpoint was taken, for the run's Activity.
func (r *Run) SetCheckpointed(at time.Time) { r.checkpointed.Store(&at) }

// Open starts the pipeline. Close the run whether or not that fails.
func (r *Run) Open(ctx context.Context) (err error) {
	r.warned, r.ownsScope = map[string]int64{}, r.Scope == nil
	if r.ownsScope {
		r.Scope = r.Host.Store.NewScope()
	}
	config := exec.Config{
		Roots: r.Roots, Settings: r.Settings, Scope: r.Scope, Memory: r.Host.Memory,
		Host: r.ConnectorHost(), Continuous: r.Continuous,
		Arguments: r.Arguments, Trace: r.Trace,
		Snapshot: func(table *schema.Table) *tables.Snapshot { return r.Snapshots[table] },
		History:  r.replay != nil || !r.ownsScope && !r.Continuous, Replay: r.replay, Scratch: r.scratch,
	}
	if name := r.Scope.Name(); r.Host.Durable && name != "" {
		config.Host.Holds = r.Host.Holds.Of(name)
	}
	if r.replay == nil {
		config.Reject, config.LateRowsWanted = r.reject, r.lateRowsWanted
	}
	r.started, r.judged = time.Now(), time.Now()
	r.Pipeline, err = exec.Open(ctx, config)
	if err != nil {
		r.NoteFault(err)
		return err
	}
	if !r.Continuous && r.netsStoredTables() {
		// The present content of the tables is one moment, and no part of it was ever true by itself.
		r.Pipeline.Begin()
		r.Pipeline.Commit()
	}
	r.Host.mu.Lock()
	defer r.Host.mu.Unlock()
	r.Host.runs = append(r.Host.runs, r)
	return nil
}

// LookUp is exec.LookUp. A run that it has answered need not be opened.
func (r *Run) LookUp(emit vector.Emit) (answered bool, err error) {
	snapshot := func(table *schema.Table) *tables.Snapshot { return r.Snapshots[table] }
	config := exec.Config{Roots: r.Roots, Settings: r.Settings, Arguments: r.Arguments, Snapshot: snapshot}
	return exec.LookUp(config, emit)
}

// ConnectorHost returns what the run lends to its sources and sinks.
func (r *Run) ConnectorHost() connector.Host {
	return connector.Host{
		Stdin: r.Host.Stdin, Stdout: r.Host.Stdout, TimeZone: r.Settings.TimeZone,
		Workers: r.Settings.Workers, MemoryLimit: r.Settings.MemoryLimit,
		Warn: func(topic, message string) {
			if r.warnings.Allows(topic, time.Now()) {
				r.warn(message)
			}
		},
	}
}

func (r *Run) warn(message string) {
	r.trace(func(t *trace) { t.warning = newEvent(message) })
	r.Notifier.Warnf("%s", message)
}

// NoteFault keeps an error of a job or a view as its last one. Being cancelled is none.
func (r *Run) NoteFault(err error) {
	if err != nil && r.Kind != Query && !errors.Is(err, context.Canceled) {
		r.trace(func(t *trace) { t.fault = newEvent(err.Error()) })
	}
}

// Endless reports whether the run may go on until it is stopped.
func (r *Run) Endless() bool {
	return slices.ContainsFunc(r.Roots, func(root plan.Node) bool { return root.Props().Endless })
}

// Step moves on once, giving each root's rows to the emit of the same index.
func (r *Run) Step(emits ...vector.Emit) (exec.Status, error) {
	counting := make([]vector.Emit, len(emits))
	for i, emit := range emits {
		counting[i] = func(rows *vector.Batch) error {
			r.rowsOut.Add(int64(rows.Len))
			return emit(rows)
		}
	}
	status, err := r.Pipeline.Step(counting)
	if err != nil {
		r.NoteFault(err)
		return status, err
	}
	// What ends soon is warned of once, at its end, with the whole count.
	patience := notify.WarningGap
	if r.Endless() {
		patience = time.Second
	}
	if r.Continuous && status != exec.Running || time.Since(r.started) > patience {
		r.warnOfRejects(false)
	}
	if status == exec.Done || r.Endless() && time.Since(r.judged) >= notify.WarningGap {
		r.judged = time.Now()
		for _, notice := range r.Pipeline.Notices() {
			r.Notifier.Noticef("%s", notice)
		}
	}
	return status, r.Host.rejects.flush()
}

// Complete opens the run, gives emit every row, and closes it.
func (r *Run) Complete(ctx context.Context, emit vector.Emit) (err error) {
	defer func() { err = errors.Join(err, r.Close()) }()
	err = r.Open(ctx)
	for status := exec.Running; err == nil && status != exec.Done; {
		status, err = r.Step(emit)
	}
	return err
}

// warnOfRejects tells of late and unreadable rows that no warning has counted yet.
func (r *Run) warnOfRejects(last bool) {
	if r.replay != nil || r.Trace != nil {
		return
	}
	warn := func(topic string, count int64, text func() string) {
		if count > r.warned[topic] && (last || r.warnings.Allows(topic, time.Now())) {
			r.warned[topic] = count
			r.warn(text())
		}
	}
	for _, source := range r.Pipeline.Report() {
		if r.Settings.LateRows == settings.Warn {
			finite := !r.Continuous && !r.Endless()
			warn("late "+source.Table.Name, source.Late, func() string { return source.LateWarning(finite) })
		}
		warn("unreadable "+source.Table.Name, source.Unreadable, source.UnreadableWarning)
		warn("jumps "+source.Table.Name, source.Jumps, source.JumpWarning)
	}
}

// DropSnapshots closes the snapshots of the stored inputs, once they have been read.
func (r *Run) DropSnapshots() {
	for snapshot := range maps.Values(r.Snapshots) {
		snapshot.Close()
	}
	r.Snapshots = nil
}

// Close may be called more than once.
func (r *Run) Close() (err error) {
	if r.Pipeline != nil {
		if r.isWorthWatching() && r.Kind != Cursor {
			last := r.report()
			r.trace(func(t *trace) { t.last = last })
		}
		r.Host.mu.Lock()
		r.Host.runs = slices.DeleteFunc(r.Host.runs, func(other *Run) bool { return other == r })
		r.Host.mu.Unlock()
		r.warnOfRejects(true)
		err = errors.Join(r.Pipeline.Close(), r.Host.rejects.flush())
		r.Pipeline = nil
	}
	if r.replay == nil {
		r.DropSnapshots()
	}
	if r.ownsScope {
		r.ownsScope = false
		err = errors.Join(err, r.Scope.Close())
	}
	return err
}
