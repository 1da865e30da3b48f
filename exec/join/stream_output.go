package join

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

const (
	// outputWorkers is as many workers as one goroutine's probing can keep busy.
	outputWorkers = 4
	// manyPartners is the number of pairs for each row from which their batches are built by other workers.
	manyPartners = 8
)

// streamOutput turns pairs of records into a streaming join's batches. It does so while the records are in the
// cache, unless a few rows make a whole batch, as those of a hot key do. Other workers then build it, which reads
// only records, so probing goes on meanwhile. After an error it drops its rows, and flush says why.
type streamOutput struct {
	env     *flow.Env
	workers *parallel.Ordered[*outputBatch]
	blank   outputBatch
	filling *outputBatch
	spare   []*outputBatch
	emit    vector.Emit
	err     error
	// causes counts the rows that have been taken since the last batch.
	causes int
}

// outputBatch is pairs, with the kind and position of each.
type outputBatch struct {
	pairs     streamPairs
	kinds     []vector.Kind
	positions []vector.Position
	// If untested, the pairs are only candidates, and those that do not match are left out.
	untested   bool
	candidates streamCandidates
	// outliving is empty, or has for each candidate the row to be marked if it matches.
	outliving []rowlog.Row
	result    *vector.Batch
}

// newStreamOutput takes pairs that match; or, unless untested is nil, candidates that it tests with a copy of that.
func newStreamOutput(env *flow.Env, pairs streamPairs, untested *streamCandidates) *streamOutput {
	o := &streamOutput{env: env, blank: outputBatch{pairs: pairs}}
	if untested != nil {
		o.blank.untested, o.blank.candidates = true, *untested
	}
	o.workers, o.filling = parallel.NewOrdered(min(env.Settings.Workers, outputWorkers), o.deliver), o.empty()
	return o
}

// begin starts a run of pairs. Defer the function that it returns.
func (o *streamOutput) begin(emit vector.Emit) (end func()) {
	o.emit = emit
	return o.workers.Abandon
}

func (o *streamOutput) empty() *outputBatch {
	if n := len(o.spare); n > 0 {
		b := o.spare[n-1]
		o.spare = o.spare[:n-1]
		return b
	}
	fresh := o.blank
	return &fresh
}

// add takes a record of one side and its partner.
func (o *streamOutput) add(kind vector.Kind, at vector.Position, side plan.Side, own, partner []byte) {
	b := o.filling
	b.pairs.add(side, own, partner)
	b.kinds, b.positions = append(b.kinds, kind), append(b.positions, at)
	if b.pairs.full() {
		// A batch of very wide rows is built here, so that there is only one at a time.
		isHot := o.causes*manyPartners < b.pairs.len()
		o.submit(o.env.Settings.Workers > 1 && isHot && b.pairs.bytes < 2*vector.BatchBytes)
	}
}

// noteIfMatched has the one of two rows that is freed later marked, if they match. They must be the next candidate,
// and it must be called for every candidate or for none.
func (o *streamOutput) noteIfMatched(row, partner rowlog.Row) {
	if partner.Expiry() > row.Expiry() {
		row = partner
	}
	o.filling.outliving = append(o.filling.outliving, row)
}

// addAlone takes a record without a partner.
func (o *streamOutput) addAlone(kind vector.Kind, at vector.Position, side plan.Side, own []byte) {
	o.add(kind, at, side, own, o.blank.pairs.shapes[side.Other()].null)
}

// flush emits every pair that has been added, after which none of their records is in use.
func (o *streamOutput) flush() error {
	o.submit(false)
	return o.err
}

func (o *streamOutput) submit(toWorker bool) {
	b := o.filling
	o.causes = 0
	switch {
	case o.err != nil:
		b.reset()
	case toWorker:
		o.filling = o.empty()
		o.err = o.workers.Submit(func() (*outputBatch, error) { return b, b.build() })
	default:
		built := b.build()
		o.err = cmp.Or(o.workers.Drain(), built)
		if o.err == nil {
			o.err = o.emitResult(b)
		}
	}
}

func (o *streamOutput) deliver(b *outputBatch) error {
	o.spare = append(o.spare, b)
	return o.emitResult(b)
}

func (o *streamOutput) emitResult(b *outputBatch) error {
	result := b.result
	b.result = nil
	if result == nil {
		return o.env.Context.Err()
	}
	return o.emit(result)
}

// build makes the result, if there are any rows, and empties the rest.
func (b *outputBatch) build() error {
	defer b.reset()
	if !b.untested {
		b.pairs.warm(0, b.pairs.len())
	} else if err := b.keepMatches(); err != nil {
		return err
	}
	if len(b.kinds) > 0 {
		b.result = b.pairs.unpack()
		b.result.Positions = slices.Clone(b.positions)
		if slices.Max(b.kinds) != vector.Insert {
			b.result.Kinds = slices.Clone(b.kinds)
		}
	}
	return nil
}

func (b *outputBatch) reset() {
	b.pairs.reset()
	clear(b.outliving)
	b.kinds, b.positions, b.outliving = b.kinds[:0], b.positions[:0], b.outliving[:0]
}

func (b *outputBatch) keepMatches() error {
	b.candidates.records = b.pairs.records
	matched, err := b.candidates.test()
	for i, row := range b.outliving {
		if matched[i] {
			row.NoteMatch()
		}
	}
	n := slices.Index(matched, false)
	if err != nil || n < 0 {
		return err
	}
	left, right := b.pairs.records[0], b.pairs.records[1]
	for i := n; i < len(matched); i++ {
		left[n], right[n], b.kinds[n], b.positions[n] = left[i], right[i], b.kinds[i], b.positions[i]
		n += oneIf(matched[i])
	}
	clear(left[n:])
	clear(right[n:])
	b.pairs.records, b.kinds, b.positions = [2][][]byte{left[:n], right[:n]}, b.kinds[:n], b.positions[:n]
	return nil
}
