package run

import (
	"io"
	"sync"

	"github.com/streamsql/streamsql/engine/internal/holds"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/state"
)

// Host is what all the runs of one database share. It is safe for concurrent use.
type Host struct {
	Store  *state.DB
	Memory *memory.Account
	// Durable is set if the store outlives the process.
	Durable bool
	Holds   *holds.Registry
	// Stdin and Stdout serve the stdin and print connectors.
	Stdin  io.Reader
	Stdout io.Writer

	rejects rejectLog
	mu      sync.Mutex
	runs    []*Run
	traces  map[identity]*trace
}

// LogRejectsTo has late and unreadable rows written to out, unless that is nil. Call it before any run opens.
func (h *Host) LogRejectsTo(out io.Writer) { h.rejects.out = out }
