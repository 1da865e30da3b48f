package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"
)

var errInterrupted = errors.New("interrupted")

// signals turns Ctrl-C and SIGTERM into cancellation, which lets a job take its checkpoint.
type signals struct {
	ctx context.Context // ends with the first signal that is meant for the whole process
	// onInterrupt, if set, takes Ctrl-C in the process's stead.
	onInterrupt atomic.Pointer[context.CancelFunc]
}

func watchSignals() *signals {
	ctx, cancel := context.WithCancelCause(context.Background())
	s := &signals{ctx: ctx}
	received := make(chan os.Signal, 1)
	signal.Notify(received, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(received, syscall.SIGHUP)
	}
	signal.Ignore(syscall.SIGPIPE) // the write fails instead, so temporary files are still removed
	go func() {
		for sig := range received {
			switch handler := s.onInterrupt.Load(); {
			case sig != os.Interrupt:
				cancel(nil)
			case handler != nil:
				(*handler)()
			case ctx.Err() != nil: // a second Ctrl-C does not wait for the checkpoint
				os.Exit(exitInterrupted)
			default:
				cancel(errInterrupted)
			}
		}
	}()
	return s
}

// interruptible returns a context that the next Ctrl-C cancels, leaving the process to go on.
func (s *signals) interruptible() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(s.ctx)
	s.onInterrupt.Store(&cancel)
	return ctx, cancel
}

// errClosedOutput says that whoever read standard output has gone, as `head` does.
var errClosedOutput = errors.New("standard output is closed")

func isClosedPipe(err error) bool { return errors.Is(err, errClosedOutput) }

func isBrokenPipe(err error) bool {
	const windowsNoData = syscall.Errno(232)
	return errors.Is(err, syscall.EPIPE) || runtime.GOOS == "windows" && errors.Is(err, windowsNoData)
}

// ballast is never touched, so it is never resident. The collector counts it as live, and so does
// not run after every few batches while the real heap is small. It is in pieces because the runtime clears
// the whole of an allocation that overlaps freed memory.
var ballast [][]byte

// limitMemory tunes the collector for a process that should stay within limit bytes.
func limitMemory(limit int64) {
	// State has few pointers, so collecting often costs less than touching more memory would.
	const growthPercent, largestBallast, piece = 25, 256 << 20, 1 << 20
	if ballast == nil {
		debug.SetGCPercent(-1)
		for range min(limit, largestBallast) / piece {
			ballast = append(ballast, make([]byte, piece))
		}
		debug.SetGCPercent(growthPercent)
	}
	// The promise allows 48 MiB over the limit. A third of that goes to garbage, since the collector would run
	// without pause whenever the live heap came near the limit. The rest is for what it does not count.
	const garbageRoom = 16 << 20
	debug.SetMemoryLimit(limit + garbageRoom + int64(len(ballast))*piece)
}
