package engine

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/streamsql/streamsql/catalog"
)

// turns numbers the jobs of a session that would have the same name, so that a script gives each the
// same number every time that it runs.
type turns map[string][]*turn

type turn struct {
	signature catalog.Signature
	finished  atomic.Bool
}

// take returns a job's turn and its number, from 1. A job that was stopped gets its turn back when it is
// given again, in order to resume; one that the user named gets it back even if it has finished.
func (t turns) take(name string, signature catalog.Signature, named bool) (*turn, int) {
	name = strings.ToLower(name)
	for i, earlier := range t[name] {
		if slices.Equal(earlier.signature, signature) && (named || !earlier.finished.Load()) {
			return earlier, i + 1
		}
	}
	next := &turn{signature: signature}
	t[name] = append(t[name], next)
	return next, len(t[name])
}

// restart makes the next job of that name the first.
func (t turns) restart(name string) { delete(t, strings.ToLower(strings.TrimSpace(name))) }
