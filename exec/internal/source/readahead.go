package source

import (
	"context"
	"sync"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/parallel"
)

const (
	// readAheadShare is the part of the memory limit, one in so many, for chunks not yet taken.
	readAheadShare = 16
	// piecesPerWorker keeps every decoder busy for as long as the operators take over a step.
	piecesPerWorker = 6
)

// readAhead cuts a partition into pieces on a goroutine of its own and has workers decode them.
// It reads only as far as its consumer has granted, which is what pauses a partition that is ahead.
type readAhead struct {
	sources *Sources
	ctx     context.Context
	cancel  context.CancelFunc
	grants  chan struct{}
	// events has room for every grant, so the reader never waits to deliver.
	events  chan readEvent
	granted int // not yet received from events
}

// readEvent is a piece being decoded, or what the reader said in place of one.
type readEvent struct {
	decoding *parallel.Task[*chunk]
	err      error
}

func startReadAhead(r *reading, partition connector.Partition, offset []byte) *readAhead {
	depth := piecesPerWorker * r.sources.Settings.Workers
	a := &readAhead{sources: r.sources, grants: make(chan struct{}, depth), events: make(chan readEvent, depth+1)}
	a.ctx, a.cancel = context.WithCancel(r.sources.ctx)
	a.sources.openInputs[a] = struct{}{}
	a.grant(1)
	a.sources.goroutines.Go(func() { a.deliver(readEvent{err: r.named(a.read(r, partition, offset))}) })
	return a
}

// read returns io.EOF or a fault.
func (a *readAhead) read(r *reading, partition connector.Partition, offset []byte) (err error) {
	defer diag.Recover(&err)
	reader, err := partition.Open(a.ctx, offset)
	if err != nil {
		return err
	}
	// Pieces may still be reading when the last has been cut.
	var decoding sync.WaitGroup
	defer reader.Close()
	defer decoding.Wait()
	for {
		select {
		case <-a.grants:
		case <-a.ctx.Done():
			return a.ctx.Err()
		}
		switch piece, err := reader.Next(a.ctx); {
		case err == nil:
			decoding.Add(1)
			a.deliver(readEvent{decoding: parallel.Start(func() (*chunk, error) {
				defer decoding.Done()
				return a.decode(r, piece, partition.Name())
			})})
		case isQuiet(err):
			a.deliver(readEvent{err: err})
		default:
			return err
		}
	}
}

func (a *readAhead) decode(r *reading, piece connector.Piece, shardName string) (*chunk, error) {
	defer a.sources.decoders.acquire()()
	if err := a.ctx.Err(); err != nil {
		return nil, err
	}
	records, err := piece()
	if err != nil {
		return nil, r.named(err)
	}
	if r.traits.Reloads {
		return &chunk{Chunk: *records}, nil // only the differences are shaped
	}
	return r.shape(records, shardName)
}

func (a *readAhead) deliver(event readEvent) {
	a.events <- event
	a.sources.signal()
}

func (a *readAhead) grant(depth int) {
	for ; a.granted < min(depth, cap(a.grants)); a.granted++ {
		a.grants <- struct{}{}
	}
}

func (a *readAhead) next(wait time.Duration) (*chunk, error) {
	event, err := a.receive(wait)
	if err != nil {
		return nil, err
	}
	a.granted--
	if event.err != nil {
		if isQuiet(event.err) {
			a.grant(1)
		}
		return nil, event.err
	}
	a.sources.decoders.lendUntil(event.decoding.Done())
	decoded, err := event.decoding.Wait()
	if err != nil {
		return nil, err
	}
	// A chunk waits with its text, which is about as large as its rows and at least a piece.
	const leastChunkBytes = 256 << 10
	budget := a.sources.Memory.Limit() / readAheadShare / int64(len(a.sources.openInputs))
	a.grant(max(1, int(budget/max(2*decoded.Rows.Size(), leastChunkBytes))))
	return decoded, nil
}

func (a *readAhead) receive(wait time.Duration) (readEvent, error) {
	select {
	case event := <-a.events:
		return event, nil
	default:
		if wait <= 0 {
			return readEvent{}, errPending
		}
	}
	select {
	case event := <-a.events:
		return event, nil
	case <-time.After(wait):
		return readEvent{}, errPending
	case <-a.ctx.Done():
		return readEvent{}, a.ctx.Err()
	}
}

func (a *readAhead) close() {
	a.cancel()
	delete(a.sources.openInputs, a)
}
