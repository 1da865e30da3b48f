// Package exec runs a plan: it builds the operators, merges the sources by event time, and moves
// both on in steps. Its subpackages hold the operators.
package exec

import (
	"context"
	"errors"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/exec/why"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/report"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
	"github.com/streamsql/streamsql/state/tables"
)

// Config is what a pipeline runs, and with what.
type Config struct {
	// Roots are optimized plans. They run together and share their sources.
	Roots    []plan.Node
	Settings *settings.Settings
	// Scope holds all that the pipeline remembers, source offsets and watermarks included. It may be
	// checkpointed between any two steps, and a pipeline opened on a checkpoint goes on from there.
	// The caller closes it, after the pipeline.
	Scope  *state.Scope
	Memory *memory.Account
	Host   connector.Host
	// Snapshot returns the rows of a stored table or materialized view. A Continuous pipeline has no
	// use for them once it has first been Quiet, and is given nil when it resumes.
	Snapshot func(*schema.Table) *tables.Snapshot
	// Arguments are the values of the parameters of generic plans.
	Arguments []types.Value
	// Continuous keeps stored inputs open after their present content, for Push.
	Continuous bool
	// Reject, unless nil, receives each late row that was left out and each skipped unreadable one.
	Reject func(report.Rejected) error
	// LateRowsWanted, unless nil, limits Reject to the last so many of a step's late rows.
	LateRowsWanted func(offered int) int
	// History has checkpoints keep what it takes to read the sources again.
	History bool
	// Replay, unless nil, is the part of the past to read.
	Replay  *Replay
	Scratch Scratch
	// Trace, unless nil, follows some rows through its plan, which must be the one root.
	Trace *why.Trace
}

// Status says what is left after a step.
type Status uint8

const (
	// Running means that there may be more input at hand.
	Running Status = iota
	// Quiet means that every input has been read as far as it goes for now.
	Quiet
	// Done means that the results are complete.
	Done
)

// Pipeline is a running plan. One goroutine drives it; Report may be called from any.
type Pipeline struct {
	builder *builder
	loop    *stepLoop
	cancel  context.CancelFunc
}

// Open builds a pipeline. Cancelling ctx fails the step under way, after which the scope must not
// be checkpointed; to stop a job cleanly, stop calling Step instead.
func Open(ctx context.Context, config Config) (pipeline *Pipeline, err error) {
	if err := checkFootprint(config.Roots, config.Memory.Limit()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	opening := &Pipeline{builder: newBuilder(ctx, config), cancel: cancel}
	defer func() {
		if err != nil {
			err = errors.Join(err, opening.Close())
		}
	}()
	defer diag.Recover(&err)
	merge := opening.builder.sources.NewMerge(config.Scope, config.Continuous)
	if config.Replay != nil {
		merge.ReplayTo(config.Replay)
	}
	opening.loop, err = opening.builder.stepLoop(config.Scope, config.Roots, merge)
	if err != nil {
		return nil, err
	}
	if err := opening.builder.sources.OpenBounded(); err != nil {
		return nil, err
	}
	if err := opening.loop.merge.GuardJoinedFiles(); err != nil {
		return nil, err
	}
	return opening, nil
}

// Step takes some input and gives each root's output to the emit of the same index. It waits for
// input a tenth of a second at most; a Continuous pipeline does not wait for input that is not
// there. Bounded roots run whole in the first step. After an error, only Close is of use.
func (p *Pipeline) Step(emits []vector.Emit) (status Status, err error) {
	defer diag.Recover(&err)
	return p.loop.step(emits)
}

// Push queues changes to a stored input of a Continuous pipeline, which ignores tables that it does
// not read. The batch has the table's physical columns, and each -U directly before its +U. Step
// until Quiet before pushing more, to keep memory bounded.
func (p *Pipeline) Push(table *schema.Table, changes *vector.Batch) {
	p.loop.merge.Push(table.Name, changes)
}

// Begin makes one source change of all that is pushed until Commit, whatever the tables and however many
// steps it takes. Call it when the pipeline is not InTransaction.
func (p *Pipeline) Begin() { p.loop.merge.Begin() }

// Commit says that the changes since Begin have all been pushed. Step until it is not InTransaction.
func (p *Pipeline) Commit() { p.loop.merge.Commit() }

// InTransaction reports whether the output so far holds only a part of some transaction, a source's or a
// pushed one. Until that is over, the output must not be published, nor the scope checkpointed.
func (p *Pipeline) InTransaction() bool { return p.loop.merge.InTransaction() }

// CaughtUp reports whether the steps so far have read all that the sources held when the pipeline opened.
// That happens even if a busy source keeps the pipeline from being Quiet, but not while one is disconnected.
func (p *Pipeline) CaughtUp() bool { return p.loop.merge.CaughtUp() }

// NeedsPolling reports whether a step may give output although nothing has been pushed: the pipeline has
// a live source, a window or a filter that goes by the clock, or an idle timeout moves a watermark.
func (p *Pipeline) NeedsPolling() bool { return p.loop.merge.NeedsPolling() }

// News has a value when a live source may have more for a Continuous pipeline that was Quiet.
func (p *Pipeline) News() <-chan struct{} { return p.builder.sources.News() }

// Acknowledgement notes the sources' present offsets. Once a checkpoint taken now is durable, the function
// that it returns tells them so. That may wait for the network, and may be called from any goroutine.
func (p *Pipeline) Acknowledgement() func(context.Context) { return p.loop.merge.Acknowledgement() }

// Report returns the counts of each source so far.
func (p *Pipeline) Report() []report.Source { return p.builder.sources.Report() }

// Partitions returns the files or partitions of each source of Report. It may be called from any goroutine.
func (p *Pipeline) Partitions() [][]report.Partition { return p.builder.sources.Partitions() }

// Actuals returns what each node has measured so far.
func (p *Pipeline) Actuals() map[plan.Node]*plan.Actuals {
	actuals := make(map[plan.Node]*plan.Actuals, len(p.builder.meters))
	for _, m := range p.builder.meters {
		actuals[m.node] = m.actuals()
	}
	return actuals
}

// Close stops the readers and releases the pipeline's memory.
func (p *Pipeline) Close() error {
	p.cancel()
	for _, m := range p.builder.meters {
		m.release()
	}
	return p.builder.sources.Close()
}

// stepLoop moves a set of roots, and the streams that feed them, on by one step at a time.
type stepLoop struct {
	nodes []plan.Node
	roots []flow.Operator
	merge *source.Merge
	// lastStep is the latest step that was run whole.
	lastStep *flow.Step
}

func (l *stepLoop) step(emits []vector.Emit) (Status, error) {
	step, err := l.merge.Next()
	if step == nil || err != nil {
		return Done, err
	}
	for i, root := range l.roots {
		if step.First || l.nodes[i].Props().Streaming {
			if err := root.Run(step, emits[i]); err != nil {
				return Done, err
			}
		}
	}
	l.lastStep = step
	switch err := l.merge.EndStep(); {
	case step.Last || err != nil:
		return Done, err
	case step.Quiet:
		return Quiet, nil
	default:
		return Running, nil
	}
}
