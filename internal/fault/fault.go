// Package fault lets a test fail any chosen call to the disk.
//
// Code that must lose nothing makes each such call through an Injector, which is nil outside tests.
// A test ranges over Each, and so runs once for every call and every way in which it can fail.
package fault

import (
	"fmt"
	"io"
	"iter"
	"sync"
	"syscall"
)

// Mode is a way in which a call fails.
type Mode string

const (
	// Refused fails one call before it has any effect, as a disk that is full for a moment does.
	Refused Mode = "refused"
	// Unconfirmed lets one call take effect, and then reports that it failed.
	Unconfirmed Mode = "unconfirmed"
	// Lasting refuses a call and all later ones. It leaves the files as a kill at that point would.
	Lasting Mode = "lasting"
)

// Injector fails one call, by its number. A nil Injector fails none. It is safe for concurrent use.
type Injector struct {
	mode Mode
	at   int

	mu     sync.Mutex
	calls  int
	failed string // the name of the first call that was failed
}

// Each yields an injector for every mode and every call, up to the last call that the loop's body makes.
func Each() iter.Seq[*Injector] {
	return func(yield func(*Injector) bool) {
		for _, mode := range []Mode{Refused, Unconfirmed, Lasting} {
			for at, reached := 1, true; reached; at++ {
				injector := &Injector{mode: mode, at: at}
				if !yield(injector) {
					return
				}
				reached = injector.Fired()
			}
		}
	}
}

// Fired reports whether the chosen call has been reached.
func (i *Injector) Fired() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.failed != ""
}

func (i *Injector) String() string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return fmt.Sprintf("%s failure at call %d (%s)", i.mode, i.at, i.failed)
}

// Do makes a call, unless it is the one to fail. The name appears in a test's messages.
func (i *Injector) Do(name string, call func() error) error {
	switch {
	case i == nil || !i.fails(name):
		return call()
	case i.mode != Unconfirmed:
		return syscall.ENOSPC
	}
	if err := call(); err != nil {
		return err
	}
	return syscall.EIO
}

// fails counts a call, and reports whether it is to fail.
func (i *Injector) fails(name string) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.calls++
	if i.calls == i.at {
		i.failed = name
	}
	return i.calls == i.at || i.calls > i.at && i.mode == Lasting
}

// Writer makes each write to w two calls, one for each half, so that a failure can tear it.
func (i *Injector) Writer(w io.Writer) io.Writer {
	if i == nil {
		return w
	}
	return &writer{faults: i, to: w}
}

type writer struct {
	faults *Injector
	to     io.Writer
}

func (w *writer) Write(data []byte) (written int, err error) {
	for _, half := range [][]byte{data[:len(data)/2], data[len(data)/2:]} {
		err := w.faults.Do("write", func() error {
			n, err := w.to.Write(half)
			written += n
			return err
		})
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
