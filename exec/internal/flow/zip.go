package flow

import (
	"errors"
	"iter"
	"sort"

	"github.com/streamsql/streamsql/internal/vector"
)

var errAbandoned = errors.New("the consumer stopped")

// Pull turns an operator's run into calls of next, which returns nil after the last batch.
// The caller must call stop.
func Pull(input Operator, step *Step) (next func() (*vector.Batch, error), stop func()) {
	var failure error
	pull, stop := iter.Pull(func(yield func(*vector.Batch) bool) {
		failure = input.Run(step, func(batch *vector.Batch) error {
			if !yield(batch) {
				return errAbandoned
			}
			return nil
		})
	})
	return func() (*vector.Batch, error) {
		batch, _ := pull()
		return batch, failure
	}, stop
}

// Zip runs two streaming inputs for a step and hands their rows on in pairs of batches, one of
// which may be nil. By position, left before right, every row of a pair precedes the next pair's.
func Zip(step *Step, left, right Operator, consume func(left, right *vector.Batch) error) error {
	nextRight, stop := Pull(right, step)
	defer stop()
	pending, err := nextRight()
	if err != nil {
		return err
	}
	err = left.Run(step, func(batch *vector.Batch) error {
		for pending != nil && lastPosition(pending) < lastPosition(batch) {
			var head *vector.Batch
			head, batch = splitBefore(batch, lastPosition(pending)+1)
			if err := consume(head, pending); err != nil {
				return err
			}
			pending, err = nextRight()
			if err != nil {
				return err
			}
		}
		var head *vector.Batch
		if pending != nil {
			head, pending = splitBefore(pending, lastPosition(batch))
		}
		return consume(batch, head)
	})
	for err == nil && pending != nil {
		err = consume(nil, pending)
		if err == nil {
			pending, err = nextRight()
		}
	}
	return err
}

// ZipAll is Zip for any number of inputs. The slice that it gives to consume is valid only during the call.
func ZipAll(step *Step, inputs []Operator, consume func([]*vector.Batch) error) error {
	nexts := make([]func() (*vector.Batch, error), len(inputs))
	pending, heads := make([]*vector.Batch, len(inputs)), make([]*vector.Batch, len(inputs))
	for i, input := range inputs {
		next, stop := Pull(input, step)
		defer stop()
		batch, err := next()
		if err != nil {
			return err
		}
		nexts[i], pending[i] = next, batch
	}
	for {
		// The batch that ends first goes whole, with the rows of the others that come before its end.
		first := -1
		for i, batch := range pending {
			if batch != nil && (first < 0 || lastPosition(batch) < lastPosition(pending[first])) {
				first = i
			}
		}
		if first < 0 {
			return nil
		}
		end := lastPosition(pending[first])
		for i, batch := range pending {
			switch {
			case batch == nil || i == first:
				heads[i] = batch
			case i < first:
				heads[i], pending[i] = splitBefore(batch, end+1)
			default:
				heads[i], pending[i] = splitBefore(batch, end)
			}
		}
		if err := consume(heads); err != nil {
			return err
		}
		batch, err := nexts[first]()
		if err != nil {
			return err
		}
		pending[first] = batch
	}
}

func lastPosition(batch *vector.Batch) vector.Position { return batch.Positions[batch.Len-1] }

// splitBefore returns the rows before a position, or nil, and the rest, of which there must be some.
func splitBefore(batch *vector.Batch, at vector.Position) (head, rest *vector.Batch) {
	n := sort.Search(batch.Len, func(i int) bool { return batch.Positions[i] >= at })
	if n == 0 {
		return nil, batch
	}
	return batch.Slice(0, n), batch.Slice(n, batch.Len)
}
