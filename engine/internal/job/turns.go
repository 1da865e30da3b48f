package job

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/catalog"
)

// Turns numbers the jobs of a session that would have the same name, so that a script gives each the
// same number every time that it runs. It is safe for concurrent use.
type Turns struct {
	mu     sync.Mutex
	byName map[string][]*turn
}

type turn struct {
	signature catalog.Signature
	finished  atomic.Bool
}

// take returns a job's turn and its number, from 1. A job that was stopped gets its turn back when it is
// given again, in order to resume; one that the user named gets it back even if it has finished.
func (t *Turns) take(name string, signature catalog.Signature, named bool) (*turn, int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName == nil {
		t.byName = map[string][]*turn{}
	}
	name = strings.ToLower(name)
	for i, earlier := range t.byName[name] {
		if slices.Equal(earlier.signature, signature) && (named || !earlier.finished.Load()) {
			return earlier, i + 1
		}
	}
	next := &turn{signature: signature}
	t.byName[name] = append(t.byName[name], next)
	return next, len(t.byName[name])
}

// Restart makes the next job of that name the first.
func (t *Turns) Restart(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byName, strings.ToLower(strings.TrimSpace(name)))
}
