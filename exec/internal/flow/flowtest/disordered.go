package flowtest

import (
	"math/rand/v2"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Disordered is a stream whose rows are a little out of order, and never late. It is the same in every run.
type Disordered struct {
	// Input gives the columns, and the source of the watermark.
	Input              plan.Node
	Steps, RowsPerStep int
	// Row returns the values of the row that has a number and an event time.
	Row func(random *rand.Rand, number int, time int64) []types.Value
}

// RunDisordered returns the output for the whole of a stream. With resumes, the rig resumes after each step.
func (r *Rig) RunDisordered(stream Disordered, resumes bool) (output []string) {
	const delay = 5
	random := rand.New(rand.NewPCG(1, 2))
	source, watermark := stream.Input.Props().Clock[0].Source, flow.Watermark{Start: flow.BeforeTime}
	for number := range stream.Steps {
		batch := vector.NewBatch(plan.Types(stream.Input.Columns()), 0)
		step := &flow.Step{Last: number == stream.Steps-1}
		for row := number * stream.RowsPerStep; row < (number+1)*stream.RowsPerStep; row++ {
			at := int64(row/2 - random.IntN(delay))
			step.End = vector.Position(2 * row)
			batch.AppendValues(vector.Insert, stream.Row(random, row, at))
			batch.Positions = append(batch.Positions, step.End)
			watermark.Raise(step.End, at-delay)
		}
		if step.Last {
			step.End += 2
			watermark.Raise(step.End, flow.AfterTime)
		}
		step.Watermarks = map[*schema.Table]flow.Watermark{source: watermark}
		output = append(output, r.Run(step, batch)...)
		watermark = flow.Watermark{Start: watermark.End()}
		if resumes {
			r.Resume()
		}
	}
	return output
}
