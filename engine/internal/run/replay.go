package run

import (
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/state"
)

// Replay returns a run that reads this one's past again, from the same snapshots. It does not report late
// or unreadable rows, which were reported when they first came. If scope is nil its state is transient.
func (r *Run) Replay(
	roots []plan.Node, s settings.Settings, scope *state.Scope, replay *exec.Replay, scratch exec.Scratch,
) *Run {
	s.LateRows, s.CheckChangelogs = settings.Allow, false
	return &Run{
		Host: r.Host, Notifier: r.Notifier, Name: r.Name + " (rebuilding)", Settings: &s, Roots: roots,
		Snapshots: r.Snapshots, Scope: scope, replay: replay, scratch: scratch,
	}
}
