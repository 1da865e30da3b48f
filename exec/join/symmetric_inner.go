package join

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/internal/vector"
)

// innerWorkers is as many workers as one goroutine's probing can keep busy.
const innerWorkers = 4

// innerPairs turns an inner join's candidates into output on other workers. That reads only records,
// which never change, so probing goes on meanwhile.
type innerPairs struct {
	env     *flow.Env
	workers *parallel.Ordered[*innerBatch]
	filling *innerBatch
	spare   []*innerBatch
	// A new innerBatch is a copy of these, which are empty. Batches go to output's emit.
	candidates *streamCandidates
	output     *streamOutput
}

// innerBatch is a batch of candidates, with the kind and position of each.
type innerBatch struct {
	candidates streamCandidates
	output     streamOutput
	result     *vector.Batch
}

func newInnerPairs(env *flow.Env, candidates *streamCandidates, output *streamOutput) *innerPairs {
	p := &innerPairs{env: env, candidates: candidates, output: output}
	p.workers, p.filling = parallel.NewOrdered(min(env.Settings.Workers, innerWorkers), p.emit), p.empty()
	return p
}

func (p *innerPairs) empty() *innerBatch {
	if n := len(p.spare); n > 0 {
		b := p.spare[n-1]
		p.spare = p.spare[:n-1]
		return b
	}
	return &innerBatch{candidates: *p.candidates, output: *p.output}
}

func (p *innerPairs) add(a *arrival, own, partner []byte) error {
	b := p.filling
	b.candidates.add(a.side, own, partner)
	b.output.kinds, b.output.positions = append(b.output.kinds, a.kind), append(b.output.positions, a.at)
	if !b.candidates.full() {
		return nil
	}
	return p.submit(p.env.Settings.Workers > 1)
}

func (p *innerPairs) submit(toWorker bool) error {
	b := p.filling
	p.filling = p.empty()
	if toWorker {
		return p.workers.Submit(func() (*innerBatch, error) { return b, b.build() })
	}
	built := b.build()
	if err := cmp.Or(p.workers.Drain(), built); err != nil {
		return err
	}
	return p.emit(b)
}

// drain emits every pair that has been added.
func (p *innerPairs) drain() error { return p.submit(false) }

func (p *innerPairs) emit(b *innerBatch) error {
	result := b.result
	b.result, p.spare = nil, append(p.spare, b)
	if result == nil {
		return p.env.Context.Err()
	}
	return p.output.emit(result)
}

func (b *innerBatch) build() error {
	matched, err := b.candidates.test()
	if err != nil {
		return err
	}
	o := &b.output
	o.pairs.records = b.candidates.records
	if n := slices.Index(matched, false); n >= 0 {
		left, right := o.pairs.records[0], o.pairs.records[1]
		for i := n; i < len(matched); i++ {
			left[n], right[n], o.kinds[n], o.positions[n] = left[i], right[i], o.kinds[i], o.positions[i]
			n += oneIf(matched[i])
		}
		o.pairs.records, o.kinds, o.positions = [2][][]byte{left[:n], right[:n]}, o.kinds[:n], o.positions[:n]
	}
	b.result = o.take()
	b.candidates.reset()
	return nil
}
