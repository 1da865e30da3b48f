package change

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// progressGap is the time between two notices of how far a replay has come.
const progressGap = 5 * time.Second

// Corrections gives each insert's emit the changes that turn the old result into the new.
type Corrections func(emits []vector.Emit) error

// applying is a change under way.
type applying struct {
	*Change
	ctx context.Context
	// run is the job's, which has not been opened.
	run            *run.Run
	scope, scratch *state.Scope
	differences    []*exec.Difference
	// done and total count the records that are read again.
	done, total int64
	noticed     time.Time
}

// Apply puts the new plan's state and offsets in the job's scope, in place of the old. It then calls
// commit, which must write the corrections and start a checkpoint of the scope. If the change Rebuilds,
// commit must also wait for that. The run is the job's, and can be opened on the scope afterwards.
func (c *Change) Apply(
	ctx context.Context, r *run.Run, scope *state.Scope, commit func(Corrections) error,
) (err error) {
	a := &applying{Change: c, ctx: ctx, run: r, scope: scope, scratch: r.Host.Store.NewScope(), noticed: time.Now()}
	defer func() {
		if err != nil || c.Rebuilds() {
			err = errors.Join(err, scope.Rollback()) // closes the stores that the replay has opened
		}
		err = errors.Join(err, a.scratch.Close())
	}()
	if err := a.align(); err != nil {
		return err
	}
	old, next, err := c.needs()
	if err != nil {
		return err
	}
	a.announce(old, next)
	if err := a.beginCorrections(); err != nil {
		return err
	}
	if err := a.replayOld(old); err != nil {
		return err
	}
	if err := a.discard(); err != nil {
		return err
	}
	return a.rebuild(next, func() error {
		if err := c.progress.Save(scope, plan.Streams(c.Plan.Roots()...)); err != nil {
			return err
		}
		return commit(a.correct)
	})
}

// align finds where the checkpoint falls in the streams that the job has not read, and renews the offsets
// of stored tables. Both take the sources alone.
func (a *applying) align() error {
	r := a.newReplay(a.progress, a.Plan, nil)
	for _, scan := range plan.StreamScans(a.Plan.Roots()...) {
		r.roots = append(r.roots, scan)
		if scan.Table.Kind != schema.External {
			r.needs[scan.Table] = need{from: exec.BeforeTime, user: titleOf(scan)}
		}
	}
	if len(a.added) == 0 && len(r.needs) == 0 {
		return nil
	}
	return a.replay(r, replayOptions{settings: a.run.Settings, renewOffsets: true})
}

func (a *applying) announce(replays ...*replay) {
	for _, r := range replays {
		for table := range r.needs {
			a.total += r.records(table)
		}
	}
	for _, line := range a.describe(replays[0], replays[1]) {
		a.run.Notifier.Noticef("job %s %s", a.job, line)
	}
}

func (a *applying) config(s *settings.Settings) exec.Config {
	return exec.Config{Settings: s, Scope: a.scope, Memory: a.run.Host.Memory, Host: a.run.ConnectorHost()}
}

// beginCorrections starts each difference with what the old plan had not yet given its sink.
func (a *applying) beginCorrections() error {
	for _, fix := range a.corrections {
		columns := plan.Types(a.Plan.Queries[fix.query].Root.Columns())
		difference, err := exec.NewDifference(a.scratch, columns, fix.key, fix.upserts)
		if err != nil {
			return err
		}
		a.differences = append(a.differences, difference)
		for _, held := range fix.held {
			if err := exec.Held(a.ctx, a.config(&a.oldSettings), held, difference.Add); err != nil {
				return err
			}
		}
	}
	return nil
}

// replayOld finds the old results, since a job stores none.
func (a *applying) replayOld(r *replay) error {
	var emits []vector.Emit
	for i, fix := range a.corrections {
		for range fix.removed {
			r.roots[len(emits)] = fix.asKept(r.roots[len(emits)])
			emits = append(emits, a.differences[i].Subtract)
		}
	}
	return a.replay(r, replayOptions{settings: &a.oldSettings, emits: emits})
}

// discard deletes the state that the new plan does not keep.
func (a *applying) discard() error {
	config, isDropped := a.config(&a.oldSettings), a.dropped()
	config.Roots = a.old.Roots()
	config.Scratch = exec.Scratch{Scope: a.scratch.Child("discard"), Nodes: map[plan.Node]bool{}}
	walk(config.Roots, func(node plan.Node) { config.Scratch.Nodes[node] = !isDropped(node) })
	return exec.Discard(a.ctx, config)
}

// rebuild gives the new nodes their state, and calls done while their operators can still save it. A kept
// node below them runs too, as a copy that is thrown away.
func (a *applying) rebuild(r *replay, done func() error) error {
	scratch := exec.Scratch{Scope: a.scratch.Child("kept"), Nodes: map[plan.Node]bool{}}
	for node := range a.kept {
		scratch.Nodes[node] = true
	}
	var emits []vector.Emit
	for i, fix := range a.corrections {
		for range fix.added {
			root := &r.roots[len(emits)]
			if kept := fix.asKept(*root); kept != *root {
				*root, scratch.Nodes[kept] = kept, true
			}
			emits = append(emits, a.differences[i].Add)
		}
	}
	options := replayOptions{settings: a.run.Settings, scope: a.scope, scratch: scratch, emits: emits, done: done}
	return a.replay(r, options)
}

type replayOptions struct {
	settings *settings.Settings
	// scope is nil if all the state is thrown away.
	scope        *state.Scope
	scratch      exec.Scratch
	renewOffsets bool
	// emits are those of the first roots. The others are muted.
	emits []vector.Emit
	// done, unless nil, is called at the checkpoint.
	done func() error
}

// replay runs a replay to the checkpoint. The order of a table's rows, and which of them are unreadable,
// depend on all the scans that share it, so those run too.
func (a *applying) replay(r *replay, options replayOptions) (err error) {
	var roots []plan.Node
	streams := plan.Streams(r.roots...)
	for _, scan := range plan.StreamScans(r.plan.Roots()...) {
		if slices.Contains(streams, scan.Table) && !hasState(scan) {
			roots = append(roots, scan)
		}
	}
	mute := func(*vector.Batch) error { return nil }
	emits := slices.Repeat([]vector.Emit{mute}, len(roots)+len(r.roots))
	copy(emits[len(roots):], options.emits)
	replay := &exec.Replay{Progress: r.progress, From: r.from(), RenewOffsets: options.renewOffsets}
	running := a.run.Replay(append(roots, r.roots...), *options.settings, options.scope, replay, options.scratch)
	defer func() { err = errors.Join(err, running.Close()) }()
	if len(r.roots) > 0 {
		err = a.drive(running, emits)
	}
	if fault, ok := errors.AsType[*exec.ReplayError](err); ok {
		return r.refusal(fault.Table, fault.Err)
	}
	if err != nil || options.done == nil {
		return err
	}
	return options.done()
}

func (a *applying) drive(running *run.Run, emits []vector.Emit) error {
	if err := running.Open(a.ctx); err != nil {
		return err
	}
	before := a.done
	for status := exec.Running; status != exec.Done; {
		var err error
		status, err = running.Step(emits...)
		if err != nil {
			return err
		}
		if a.total > 0 {
			a.done = before + running.Pipeline.Replayed()
		}
		if a.total > 0 && time.Since(a.noticed) >= progressGap {
			a.noticed = time.Now()
			a.run.Notifier.Noticef("job %s is rebuilding: %s of %s records read again (%d%%)",
				a.job, humanize.Comma(a.done), humanize.Comma(a.total), 100*a.done/a.total)
		}
	}
	return nil
}

func (a *applying) correct(emits []vector.Emit) error {
	for i, fix := range a.corrections {
		if err := a.differences[i].Emit(emits[fix.query]); err != nil {
			return err
		}
	}
	return nil
}
