package aggregate

import (
	"slices"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// scan applies folds of the bound batch in order, and appends the group's result after each to out.
// The commonest functions have loops of their own, which save two indirect calls for each fold.
func (c *call) scan(out *vector.Vector, folds []fold) error {
	if len(folds) == 0 {
		return nil
	}
	if a, counts := c.accumulator.(*counter); counts && (c.values == nil || c.values.Nulls == nil) {
		a.scan(out, folds, c.passes)
		return nil
	}
	weights := c.weigh(folds)
	switch a := c.accumulator.(type) {
	case *intChoice:
		if c.values != nil && (a.function == plan.Min || a.function == plan.Max) {
			a.scan(out, folds, weights, c.values.Ints)
			return nil
		}
	case *exactSum:
		if c.values != nil && c.values.Storage == types.StoreInt && out.Storage == types.StoreInt {
			return a.scan(out, folds, weights, c.values.Ints)
		}
	}
	for i, f := range folds {
		if weights[i] != 0 {
			if err := c.add(f.group, c.values, int(f.row), int64(weights[i])); err != nil {
				return err
			}
		}
		if err := c.appendResult(out, f.group); err != nil {
			return err
		}
	}
	return nil
}

// weigh returns the weight of each fold, which is 0 if the call does not take its row.
func (c *call) weigh(folds []fold) []int8 {
	if cap(c.weights) < len(folds) {
		c.weights = make([]int8, 2*len(folds))
	}
	weights := c.weights[:len(folds)]
	if c.passes == nil {
		for i := range folds {
			weights[i] = folds[i].weight
		}
	} else {
		// A product, since a branch on a filter is mispredicted. A BOOLEAN is 0 or 1, and 0 if it is NULL.
		for i := range folds {
			weights[i] = folds[i].weight * int8(c.passes.Ints[folds[i].row])
		}
	}
	if c.values != nil && c.values.Nulls != nil && !c.keepsNulls {
		for i := range folds {
			if c.values.Nulls[folds[i].row] {
				weights[i] = 0
			}
		}
	}
	return weights
}

// scan is for an argument without NULLs. passes is the FILTER's column, or nil.
func (c *counter) scan(out *vector.Vector, folds []fold, passes *vector.Vector) {
	done := len(out.Ints)
	out.Ints = slices.Grow(out.Ints, len(folds))[:done+len(folds)]
	counts, results := c.of, out.Ints[done:][:len(folds)]
	if passes == nil {
		for i := range folds {
			f := &folds[i]
			counts[f.group] += int64(f.weight)
			results[i] = counts[f.group]
		}
		return
	}
	passed := passes.Ints
	for i := range folds {
		f := &folds[i]
		counts[f.group] += int64(f.weight) * passed[f.row]
		results[i] = counts[f.group]
	}
}

// scan is for MIN and MAX of rows that are never retracted.
func (c *intChoice) scan(out *vector.Vector, folds []fold, weights []int8, values []int64) {
	least := c.function == plan.Min
	for i, weight := range weights {
		kept := &c.of[folds[i].group]
		if weight != 0 {
			switch value := values[folds[i].row]; {
			case !kept.present:
				*kept = chosenInt{value: value, present: true}
			case least:
				kept.value = min(kept.value, value)
			default:
				kept.value = max(kept.value, value)
			}
		}
		if kept.present {
			out.AppendInt(kept.value)
		} else {
			out.AppendNull()
		}
	}
}

// scan is for integers.
func (s *exactSum) scan(out *vector.Vector, folds []fold, weights []int8, values []int64) error {
	for i, weight := range weights {
		f := &folds[i]
		total := &s.of[f.group]
		switch value := values[f.row]; {
		case weight > 0:
			total.add(exactTotal{low: uint64(value), middle: uint64(value >> 63), high: value >> 63, count: 1})
		case weight < 0:
			// The complement of a number is one less than its negation, and cannot overflow.
			total.add(exactTotal{low: uint64(^value), middle: uint64(^value >> 63), high: ^value >> 63, count: -1})
			total.add(exactTotal{low: 1})
		}
		sum := int64(total.low)
		switch {
		case total.count == 0 || int64(total.middle) != sum>>63 || total.high != sum>>63:
			if err := s.appendResult(out, f.group); err != nil {
				return err
			}
		case s.averages:
			out.AppendInt(sum / total.count)
		default:
			out.AppendInt(sum)
		}
	}
	return nil
}
