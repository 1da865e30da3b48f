// Package settings holds what SET and the command line can change.
package settings

import (
	"runtime"
	"time"
)

// RuntimeMode says whether queries are planned as streams.
type RuntimeMode uint8

// The values of 'execution.runtime-mode'.
const (
	Automatic RuntimeMode = iota
	Batch
	Streaming
)

// Policy says what to do about something that may be a mistake.
type Policy uint8

// The values of 'state.unbounded' and 'late-rows'.
const (
	Warn Policy = iota
	Fail
	Allow
)

// OnChange says what becomes of a job whose query has changed since its checkpoint.
type OnChange uint8

// The values of 'pipeline.on-change'.
const (
	Refuse OnChange = iota
	Continue
)

// Emit is how a streaming result is shown.
type Emit uint8

// The values of --emit.
const (
	EmitChangelog Emit = iota
	EmitUpsert
	EmitTable
)

// Settings is a session's settings. A statement works from a copy. A zero duration means off.
type Settings struct {
	RuntimeMode        RuntimeMode
	Emit               Emit
	Workers            int
	MemoryLimit        int64
	TimeZone           *time.Location
	PipelineName       string
	OnChange           OnChange
	CheckpointInterval time.Duration
	KeyBuckets         int
	TimeBucket         time.Duration // zero: chosen from the join's interval
	UnboundedState     Policy
	LateRows           Policy
	StateTTL           time.Duration
	IdleTimeout        time.Duration
	MiniBatch          bool
	MiniBatchSize      int
	// JoinReorder is false to plan a query as it is written, without reordering or any later streaming rewrite.
	JoinReorder bool
	// DisabledOperators and JoinAlgorithm hold operator names as EXPLAIN spells them.
	DisabledOperators []string
	JoinAlgorithm     string // empty: chosen by cost
	// StepRows caps the source rows of a step; zero leaves it to the engine. It cannot be seen in
	// a result, which is what tests use it to show.
	StepRows int
	// CheckChangelogs has every streaming operator's output checked, at a cost in time and memory.
	CheckChangelogs bool
	// Database has no key. It is the current one, which USE sets, or empty for the default one.
	Database string
	// Format1 has no key. It is set to plan a job or view that storage format 1 left, with the types it had then.
	Format1 bool
}

// Default returns the settings of a new session.
func Default() Settings {
	return Settings{
		Workers:            runtime.GOMAXPROCS(0),
		MemoryLimit:        1 << 30,
		TimeZone:           time.UTC,
		CheckpointInterval: 10 * time.Second,
		KeyBuckets:         64,
		MiniBatchSize:      5000,
		JoinReorder:        true,
	}
}
