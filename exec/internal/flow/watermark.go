package flow

import (
	"math"
	"sort"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// The watermarks before the first row and after the last. A shift leaves them as they are.
const (
	BeforeTime int64 = math.MinInt64
	AfterTime  int64 = math.MaxInt64
)

// Watermark is a watermark, in microseconds, as a function of position within one step. A row whose
// time equals the watermark is still on time.
type Watermark struct {
	// Start is the value before the step.
	Start int64
	// Rises ascend strictly, in both position and value.
	Rises []Rise
}

// Rise is the watermark moving, after the row at a position has been taken.
type Rise struct {
	At vector.Position
	To int64
}

// Before returns the watermark that the row at a position meets.
func (w Watermark) Before(at vector.Position) int64 {
	return w.after(sort.Search(len(w.Rises), func(i int) bool { return w.Rises[i].At >= at }))
}

// End returns the watermark after the step.
func (w Watermark) End() int64 { return w.after(len(w.Rises)) }

func (w Watermark) after(rises int) int64 {
	if rises == 0 {
		return w.Start
	}
	return w.Rises[rises-1].To
}

// Passes returns the first position of the step after which the watermark is above t. That is 0 if it
// was above t before the step. The watermark must be above t by the step's end.
func (w Watermark) Passes(t int64) vector.Position {
	if w.Start > t {
		return 0
	}
	return w.Rises[sort.Search(len(w.Rises), func(i int) bool { return w.Rises[i].To > t })].At
}

// Reaches is Passes for the first position after which the watermark is t or above.
func (w Watermark) Reaches(t int64) vector.Position { return w.Passes(t - 1) }

// Follower reads a watermark at positions that never decrease, in constant time for each on average.
// A copy of it goes on from the same place.
type Follower struct {
	// Now is the watermark at the last position that was asked for.
	Now   int64
	rises []Rise
}

// Follow returns a follower that is at the start of the step.
func (w Watermark) Follow() Follower { return Follower{Now: w.Start, rises: w.Rises} }

// FollowFrom returns a follower that has been asked for a position.
func (w Watermark) FollowFrom(at vector.Position) Follower {
	return w.between(at, math.MaxInt64).Follow()
}

// Before returns the watermark that the row at a position meets.
func (f *Follower) Before(at vector.Position) int64 {
	for len(f.rises) > 0 && f.rises[0].At < at {
		f.Now, f.rises = f.rises[0].To, f.rises[1:]
	}
	return f.Now
}

// Raise moves the watermark up to a value at a position, unless it is there already.
func (w *Watermark) Raise(at vector.Position, to int64) {
	switch last := len(w.Rises) - 1; {
	case to <= w.End():
	case last >= 0 && w.Rises[last].At == at:
		w.Rises[last].To = to
	default:
		w.Rises = append(w.Rises, Rise{At: at, To: to})
	}
}

// Shift adds delta to a time or a watermark, stopping at BeforeTime and AfterTime.
func Shift(t, delta int64) int64 {
	switch sum := t + delta; {
	case t == BeforeTime || t == AfterTime:
		return t
	case delta > 0 && sum < t:
		return AfterTime
	case delta < 0 && sum > t:
		return BeforeTime
	default:
		return sum
	}
}

// heldBack returns a clock term's watermark, given that of its source.
func (w Watermark) heldBack(term plan.ClockTerm) Watermark {
	if term.Lag == 0 && !term.Coarse {
		return w
	}
	hold := func(t int64) int64 {
		if term.Coarse && t != BeforeTime && t != AfterTime {
			t = types.FloorTo(t, types.Millisecond)
		}
		return Shift(t, -term.Lag.Microseconds())
	}
	result := Watermark{Start: hold(w.Start), Rises: make([]Rise, 0, len(w.Rises))}
	for _, rise := range w.Rises {
		result.Raise(rise.At, hold(rise.To))
	}
	return result
}

// lesser returns the lower of two watermarks at every position.
func lesser(a, b Watermark) Watermark {
	result := Watermark{Start: min(a.Start, b.Start)}
	for i, j := 0, 0; i < len(a.Rises) || j < len(b.Rises); {
		var at vector.Position
		if j == len(b.Rises) || i < len(a.Rises) && a.Rises[i].At <= b.Rises[j].At {
			at = a.Rises[i].At
			i++
		} else {
			at = b.Rises[j].At
			j++
		}
		result.Raise(at, min(a.after(i), b.after(j)))
	}
	return result
}
