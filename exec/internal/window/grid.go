package window

import (
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// farCell is beyond the cell of every time, and far enough from the end of int64 to count from.
const farCell = 1 << 62

// grid cuts time into numbered cells of one step each. TUMBLE, HOP and CUMULATE windows start where
// a cell does.
type grid struct {
	kind               plan.WindowKind
	size, step, offset int64
	// zone is set if cells follow its clocks, and so vary in length. Otherwise it is nil.
	zone *time.Location
}

// newGrid aligns windows over instants with the clocks of a zone, so that a day starts at midnight.
func newGrid(w *plan.Windowing, zone *time.Location) grid {
	g := grid{kind: w.Kind, size: w.Size.Microseconds(), step: w.Slide.Microseconds(), offset: w.Offset.Microseconds()}
	if w.Kind == plan.Tumble {
		g.step = g.size
	}
	switch {
	case w.Time.Of.Kind != types.KindTimestampLTZ:
	case g.step > types.Hour:
		g.zone = zone
	default:
		// Short cells keep their length through an hour that clocks skip or repeat.
		reference := time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
		g.offset -= types.WallClock(reference, zone) - reference
	}
	return g
}

// after returns the time that is some length past the start of a cell.
func (g grid) after(cell, length int64) int64 {
	return types.Instant(cell*g.step+g.offset+length, g.zone)
}

func (g grid) start(cell int64) int64 { return g.after(cell, 0) }

// cell returns the cell that holds a time or a watermark.
func (g grid) cell(t int64) int64 {
	switch t {
	case flow.BeforeTime:
		return -farCell
	case flow.AfterTime:
		return farCell
	}
	cell := types.FloorTo(types.WallClock(t, g.zone)-g.offset, g.step) / g.step
	switch {
	case g.zone == nil:
		return cell
	case t < g.start(cell):
		return cell - 1
	case t >= g.start(cell+1):
		return cell + 1
	default:
		return cell
	}
}

// isSliced reports whether every window is a whole number of cells.
func (g grid) isSliced() bool { return g.size%g.step == 0 }

// first returns the first cell of the window whose last cell is given. The grid must be sliced.
func (g grid) first(last int64) int64 {
	cells := g.size / g.step
	if g.kind == plan.Cumulate {
		return types.FloorTo(last, cells)
	}
	return last - cells + 1
}

// windows visits the windows that hold a time, in the order in which they end.
func (g grid) windows(t int64, visit func(start, end int64) error) (err error) {
	cell := g.cell(t)
	if g.kind == plan.Cumulate {
		first := g.first(cell)
		for last := cell; g.first(last) == first && err == nil; last++ {
			err = visit(g.start(first), g.start(last+1))
		}
		return err
	}
	for first := cell - (g.size-1)/g.step; first <= cell && err == nil; first++ {
		if end := g.after(first, g.size); end > t {
			err = visit(g.start(first), end)
		}
	}
	return err
}
