package source

import (
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// UseWallClock gives each step the watermark of plan.WallClock. Call it before Start.
func (m *Merge) UseWallClock() {
	if m.wallClock == nil {
		m.wallClock = flow.Counter(m.scope, "wall clock")
	}
}

// FollowWallClock is UseWallClock for a query that goes on when its streams have ended.
func (m *Merge) FollowWallClock() {
	m.UseWallClock()
	m.outlastsStreams = true
}

// reserveTick takes, before a step's rows, the position at which the wall clock moves.
func (m *Merge) reserveTick(step *flow.Step) vector.Position {
	if m.wallClock == nil || step.First {
		return 0
	}
	return m.event()
}

// tick moves the wall clock to the step's time. It never goes back, even if the system's does or the job resumes on
// another machine, so no window opens twice.
func (m *Merge) tick(step *flow.Step, at vector.Position) {
	if m.wallClock == nil {
		return
	}
	watermark := flow.Watermark{Start: *m.wallClock}
	watermark.Raise(at, types.FloorTo(step.Now.UnixMicro(), types.Millisecond))
	*m.wallClock, step.Now = watermark.End(), time.UnixMicro(watermark.End())
	if step.Last {
		watermark.Raise(step.End, flow.AfterTime)
	}
	step.Watermarks[nil] = watermark
}
