package job

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/settings"
)

// Turns numbers the jobs of a session that would have the same name, so that a script gives each the
// same number every time that it runs. It is safe for concurrent use.
type Turns struct {
	mu     sync.Mutex
	byName map[string][]*turn
}

type turn struct {
	signature catalog.Signature
	// Once the job's statement has returned, one of these is set.
	finished, stopped atomic.Bool
}

// take returns a job's turn and its number, from 1.
func (t *Turns) take(name string, request Request, named bool) (*turn, int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName == nil {
		t.byName = map[string][]*turn{}
	}
	name = strings.ToLower(name)
	at := findTurn(t.byName[name], request, named)
	if at == len(t.byName[name]) {
		t.byName[name] = append(t.byName[name], &turn{})
	}
	taken := t.byName[name][at]
	taken.signature = request.Signature
	taken.stopped.Store(false)
	return taken, at + 1
}

// peek returns the number that take would.
func (t *Turns) peek(name string, request Request, named bool) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return findTurn(t.byName[strings.ToLower(name)], request, named) + 1
}

// findTurn returns the index of a request's turn, which is after the last for a new job. A job that was
// stopped gets its turn back when it is given again, in order to resume; one that the user named gets it
// back even if it has finished. If changes are allowed, the last turn is also taken back by another query.
func findTurn(turns []*turn, request Request, named bool) int {
	for i, earlier := range turns {
		if slices.Equal(earlier.signature, request.Signature) && (named || !earlier.finished.Load()) {
			return i
		}
	}
	last := len(turns) - 1
	if last >= 0 && request.Settings.OnChange == settings.Continue && turns[last].stopped.Load() {
		return last
	}
	return len(turns)
}

// Restart makes the next job of that name the first.
func (t *Turns) Restart(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byName, strings.ToLower(strings.TrimSpace(name)))
}
