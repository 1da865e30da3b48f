package exec

import (
	"context"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/exec/why"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
)

func (b *builder) whyEnv() why.Env {
	return why.Env{Context: b.ctx, Functions: b.functions, MemoryLimit: b.config.Memory.Limit()}
}

// watch returns the watch of a join, or nil.
func (b *builder) watch(node plan.Node) *why.Watch {
	if b.config.Trace != nil || b.config.Replay != nil {
		return nil
	}
	watch := why.NewWatch(b.whyEnv(), node)
	if watch != nil {
		b.watches = append(b.watches, watch)
	}
	return watch
}

// Watermarks returns those of the sources after the last step, or nil if every input has ended.
func (p *Pipeline) Watermarks() why.Watermarks { return p.loop.merge.Watermarks() }

// Notices tells of the joins that have matched little so far.
func (p *Pipeline) Notices() (notices []string) {
	for _, watch := range p.builder.watches {
		if notice := watch.Notice(); notice != "" {
			notices = append(notices, notice)
		}
	}
	return notices
}

// State shows what the operators store. It may be used until the next step, and its work ends with ctx.
func (p *Pipeline) State(ctx context.Context) *why.State {
	s := &why.State{Env: p.builder.whyEnv(), Watermarks: p.Watermarks()}
	s.Context = ctx
	s.Keeper = func(node plan.Node) (flow.Keeper, error) { return p.builder.keepers[node], nil }
	return s
}

// InspectCheckpoint shows ask the state in the scope of a pipeline that is not open. It opens no source, so the
// tables of the roots need no connectors.
func InspectCheckpoint(ctx context.Context, config Config, ask func(*why.State) error) error {
	b := newBuilder(ctx, config)
	defer func() {
		for _, m := range b.meters {
			m.release()
		}
	}()
	watermarks, err := source.SavedWatermarks(config.Scope, streamsOf(config.Roots))
	if err != nil {
		return err
	}
	keeper := func(node plan.Node) (flow.Keeper, error) {
		if _, opened := b.keepers[node]; opened {
			return b.keepers[node], nil
		}
		neverRun := make([]flow.Operator, len(node.Inputs()))
		operator, err := newOperator(&b.newMeter(node, config.Scope).env, node, neverRun)
		b.keepers[node], _ = operator.(flow.Keeper)
		return b.keepers[node], err
	}
	return ask(&why.State{Env: b.whyEnv(), Watermarks: watermarks, Keeper: keeper})
}

// streamsOf returns the tables that some roots merge, in the order in which the builder meets them.
func streamsOf(roots []plan.Node) (tables []*schema.Table) {
	var visit func(plan.Node)
	visit = func(node plan.Node) {
		if scan, ok := node.(*plan.Scan); ok && scan.Streaming && !slices.Contains(tables, scan.Table) {
			tables = append(tables, scan.Table)
		}
		if _, ownMerge := node.(*plan.Materialize); !ownMerge {
			for _, input := range node.Inputs() {
				visit(*input)
			}
		}
	}
	for _, root := range roots {
		visit(root)
	}
	return tables
}
