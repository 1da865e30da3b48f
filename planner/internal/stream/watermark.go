package stream

import (
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
)

// readWatermark refuses rows that change, since a retraction would meet another watermark than its row did.
func (p *Planner) readWatermark(read *plan.ReadWatermark) error {
	if read.Input.Props().Updating {
		return diag.NotSupported.Errorf(read.Pos, "CURRENT_WATERMARK needs rows that are only ever inserted").
			WithHint("call it on the stream, before the rows are grouped or ranked")
	}
	if !isTime(read.Input, read.Time) {
		return p.notEventTime(read.Pos, "CURRENT_WATERMARK", read.Input, read.Time)
	}
	return nil
}
