package exec

import (
	"time"

	"github.com/streamsql/streamsql/exec/internal/hotkeys"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/report"
)

// sampleKeys has the inputs of a streaming node that keeps state by key count their keys.
func sampleKeys(node plan.Node, inputs []*meter) {
	if stateful, ok := node.(plan.Stateful); ok && node.Props().Streaming {
		for i, input := range inputs {
			if input.node.Props().Streaming {
				input.keys = hotkeys.New(stateful.InputKey(i), input.node.Columns())
			}
		}
	}
}

// Operators returns what each node has done so far, in the order of EXPLAIN. It may be called from any goroutine.
func (p *Pipeline) Operators() []report.Operator {
	meters, settings := p.builder.meters, p.builder.config.Settings
	places := make(map[plan.Node]int, len(meters))
	operators := make([]report.Operator, len(meters))
	for i, m := range meters {
		description, stored := m.node.Describe(), m.env.Scope.Stats()
		places[m.node], operators[i] = i, report.Operator{
			ID: i + 1, Title: description.Title, Details: description.Details,
			RowsOut: m.rows.Load(), LateRows: m.lateRows.Load(), Time: time.Duration(max(m.time.Load(), 0)),
			StateBytes: stored.Bytes, StateRows: stored.Rows, SpilledBytes: stored.SpilledBytes,
		}
		if stateful, ok := m.node.(plan.Stateful); ok && m.node.Props().Streaming {
			operators[i].Freeing = stateful.Freeing(settings.StateTTL)
		}
	}
	for i, m := range meters {
		consumer := &operators[i]
		for _, input := range m.node.Inputs() {
			place, built := places[*input]
			if !built {
				continue
			}
			operators[place].Parent = consumer.ID
			consumer.RowsIn += operators[place].RowsOut
			if keys := meters[place].keys; keys != nil {
				consumer.HotKeys = append(consumer.HotKeys, keys.Hottest(settings.TimeZone)...)
			}
		}
		if len(m.node.Inputs()) == 0 {
			consumer.RowsIn = consumer.RowsOut
		}
	}
	return operators
}
