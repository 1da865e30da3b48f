package exec

import "github.com/streamsql/streamsql/exec/internal/flow"

// Watermark returns that of a root's output after the last step, in microseconds. It is the least int64
// if the root has none.
func (p *Pipeline) Watermark(root int) int64 {
	if p.loop.lastStep == nil {
		return flow.BeforeTime
	}
	return p.loop.lastStep.Watermark(p.loop.nodes[root].Props().Clock).End()
}
