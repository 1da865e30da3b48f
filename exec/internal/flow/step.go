package flow

import (
	"math"
	"sort"
	"time"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
)

// Step is a run of positions. The two halves of an update are always in the same step.
type Step struct {
	// First marks a query's very first step, which is never run again when a job resumes. It has
	// position 0 alone, and no source row: it is for bounded inputs and an empty aggregate's row.
	First bool
	// Last says that every input has ended. It did so at End, a position that no row has.
	Last bool
	// Quiet says that the inputs have nothing more for now, so nothing should be held back to batch it.
	Quiet bool
	// End is the step's last position.
	End vector.Position
	// Now is the processing time. It is the only clock that operators read.
	Now time.Time
	// Watermarks has one for each source that declares one. That of plan.WallClock, if it is used, is under nil.
	Watermarks map[*schema.Table]Watermark
	// Transactions lists, in order, the transactions that have positions in the step. A source change
	// outside them is a transaction by itself.
	Transactions []Transaction
	// Late lists, ascending, the positions of the step's late source rows.
	Late []vector.Position
	// Foreseen lists, ascending, those of the rows that meet a watermark which their own time has set. Each is the
	// first of its partition.
	Foreseen []vector.Position
	// LeaveOut reports that an operator left out, as late, the source row at a position. It may be
	// told of a row more than once. It fails under 'late-rows' = 'fail'.
	LeaveOut func(vector.Position) error
}

// Transaction is a run of positions that make one source change. It may span several steps.
type Transaction struct{ First, Last vector.Position }

// Uncommitted is the Last of a transaction that goes on after the step.
const Uncommitted vector.Position = math.MaxInt64

// TransactionEnd returns the last position of the transaction that a position belongs to, or Uncommitted.
func (s *Step) TransactionEnd(at vector.Position) vector.Position {
	i := sort.Search(len(s.Transactions), func(i int) bool { return s.Transactions[i].Last >= at })
	if i < len(s.Transactions) && s.Transactions[i].First <= at {
		return s.Transactions[i].Last
	}
	return at | 1
}

// Watermark returns the watermark that a clock has during the step.
func (s *Step) Watermark(clock plan.Clock) Watermark {
	result := Watermark{Start: BeforeTime}
	for i, term := range clock {
		source := s.Watermarks[term.Source].heldBack(term)
		if i == 0 {
			result = source
		} else {
			result = lesser(result, source)
		}
	}
	if s.Last && len(clock) == 0 {
		result.Raise(s.End, AfterTime)
	}
	return result
}
