// Package source reads a query's tables. It decodes them on all workers, merges streams by event
// time into positions, keeps their watermarks, and accounts for late and unreadable rows.
package source

import (
	"context"
	"errors"
	"sync"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/report"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/state/tables"
)

// Config is what the sources of one query are read with.
type Config struct {
	// Roots are the query's plans, whose filters prune partitions.
	Roots     []plan.Node
	Settings  *settings.Settings
	Memory    *memory.Account
	Host      connector.Host
	Functions expr.Env
	Snapshot  func(*schema.Table) *tables.Snapshot
	Reject    func(report.Rejected) error
	// LateRowsWanted, unless nil, limits Reject to the last so many of a step's late rows.
	LateRowsWanted func(offered int) int
	// Located, unless nil, picks the rows whose column schema.Place is filled.
	Located *plan.Pick
	// History has checkpoints keep what a Replay needs.
	History bool
}

// Sources is all the reading that one query does.
type Sources struct {
	Config
	ctx      context.Context
	decoders decoders
	// wake tells a quiet merge that some reader has news.
	wake chan struct{}
	// openInputs share the read-ahead budget.
	openInputs map[*readAhead]struct{}
	goroutines sync.WaitGroup
	// held is the rows of the step under way.
	held    *memory.Reservation
	bounded []*boundedTable
	lookups []connector.Lookup
	digests tableDigests

	mu       sync.Mutex // guards readings, and each one's published counts and opened source
	readings []*reading
}

// New returns an empty set of sources. Cancel ctx before Close.
func New(ctx context.Context, config Config) *Sources {
	return &Sources{
		Config:     config,
		ctx:        ctx,
		decoders:   newDecoders(config.Settings.Workers),
		wake:       make(chan struct{}, 1),
		openInputs: map[*readAhead]struct{}{},
		digests:    tableDigests{},
		held:       config.Memory.Reserve(),
	}
}

// Report returns each table's counts as of the last step.
func (s *Sources) Report() []report.Source {
	s.mu.Lock()
	defer s.mu.Unlock()
	result := make([]report.Source, len(s.readings))
	for i, r := range s.readings {
		result[i] = r.published
		if progress, ok := r.opened.(connector.Progress); ok {
			result[i].Done, result[i].Total = progress.Progress()
		}
		if retainer, ok := r.opened.(connector.Retainer); ok {
			result[i].RetainedBytes = retainer.RetainedBytes()
		}
	}
	return result
}

// Close waits for every reader and decoder, and closes the connectors.
func (s *Sources) Close() error {
	for input := range s.openInputs {
		input.close()
	}
	s.goroutines.Wait()
	s.held.Release()
	for _, lookup := range s.lookups {
		lookup.Close()
	}
	var errs []error
	for _, r := range s.readings {
		if r.opened != nil {
			errs = append(errs, r.opened.Close())
		}
	}
	return errors.Join(errs...)
}

// News has a value when some reader may have more to give.
func (s *Sources) News() <-chan struct{} { return s.wake }

func (s *Sources) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
