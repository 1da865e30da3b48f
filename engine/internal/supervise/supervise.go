// Package supervise tells a fault that may pass from one that will not, and paces the attempts to get
// past the first kind.
package supervise

import (
	"errors"
	"net"
	"slices"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/diag"
)

// Passing reports whether an error's cause may go away without any change to a query or to its rows:
// a file that is missing, a server that cannot be reached, a disk that is full.
func Passing(err error) bool {
	_, isNetworkError := errors.AsType[net.Error](err)
	if isNetworkError || errors.Is(err, catalog.ErrSecretNotStored) {
		return true
	}
	// These are PostgreSQL's classes for connections, resources, operator intervention and the system.
	state := diag.StateOf(err)
	return slices.Contains([]diag.State{"08", "53", "57", "58"}, state[:2]) || state == diag.InsufficientPrivilege
}

const (
	firstPause   = 100 * time.Millisecond
	longestPause = 30 * time.Second
	// restPerWork keeps attempts that fail slowly from taking more than a fifth of the time.
	restPerWork = 4
)

// Backoff gives the pauses between attempts that keep failing. Its zero value is that of a first failure.
type Backoff struct{ last time.Duration }

// Pause returns how long to wait after a failed attempt that wasted so much time.
func (b *Backoff) Pause(wasted time.Duration) time.Duration {
	b.last = min(max(2*b.last, firstPause), longestPause)
	return max(b.last, restPerWork*wasted)
}
