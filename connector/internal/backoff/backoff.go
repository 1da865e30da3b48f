// Package backoff spaces out a connector's tries at something that has failed for a passing reason.
package backoff

import (
	"context"
	"time"
)

// The pause before another try doubles from the shortest to the longest.
const (
	shortestPause = 50 * time.Millisecond
	longestPause  = 2 * time.Second
)

// Wait pauses after so many failures in a row. It returns the error of ctx if that ends first.
func Wait(ctx context.Context, failures int) error {
	if failures == 0 {
		return ctx.Err()
	}
	return Sleep(ctx, min(shortestPause<<min(failures-1, 10), longestPause))
}

// Sleep pauses for a set time. It returns the error of ctx if that ends first.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
