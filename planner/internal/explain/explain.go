// Package explain spells a plan for people.
package explain

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/streamsql/streamsql/internal/plan"
)

// Tree describes a plan, one node under another. actuals may be nil.
func Tree(root plan.Node, actuals map[plan.Node]*plan.Actuals) string {
	var text strings.Builder
	var write func(node plan.Node, branch, indent string)
	write = func(node plan.Node, branch, indent string) {
		d, inputs := node.Describe(), node.Inputs()
		text.WriteString(branch + oneLine(d.Title) + "  [" + figures(node, node == root, actuals[node]) + "]\n")
		margin := indent + "│  "
		if len(inputs) == 0 {
			margin = indent + "   "
		}
		for _, detail := range append(d.Details, measurements(node, actuals[node])...) {
			text.WriteString(margin + oneLine(detail) + "\n")
		}
		for i, input := range inputs {
			if i < len(inputs)-1 {
				write(*input, indent+"├─ ", indent+"│  ")
			} else {
				write(*input, indent+"└─ ", indent+"   ")
			}
		}
	}
	write(root, "", "")
	return text.String()
}

// oneLine blanks the control characters that a name or a literal may hold.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// figures gives a node's rows, and for the root and each join, whether a stream updates.
func figures(node plan.Node, isRoot bool, actuals *plan.Actuals) string {
	const mostSpelled = 1e12
	p := node.Props()
	text := fmt.Sprintf("estimated rows: %.0f", p.EstimatedRows)
	if p.EstimatedRows > mostSpelled {
		text = fmt.Sprintf("estimated rows: %.1e", p.EstimatedRows)
	}
	if actuals != nil {
		text += fmt.Sprintf(", actual rows: %d, time: %s", actuals.Rows, actuals.Time.Round(time.Microsecond))
	}
	switch {
	case !p.Streaming || !isRoot && !isJoin(node):
		return text
	case p.Updating:
		return "updating, " + text
	default:
		return "append-only, " + text
	}
}

func isJoin(node plan.Node) bool {
	switch node.(type) {
	case *plan.Join, *plan.MultiJoin, *plan.AsofJoin:
		return true
	default:
		return false
	}
}

// measurements gives what a node stored and left out. A join shows its zeros too.
func measurements(node plan.Node, actuals *plan.Actuals) []string {
	if actuals == nil {
		return nil
	}
	var parts []string
	if isJoin(node) || actuals.PeakBytes > 0 || actuals.PeakRows > 0 {
		peak := "peak state: " + humanize.IBytes(uint64(actuals.PeakBytes))
		if actuals.PeakRows > 0 {
			peak += fmt.Sprintf(" in %d rows", actuals.PeakRows)
		}
		parts = append(parts, peak)
	}
	if isJoin(node) || actuals.SpilledBytes > 0 {
		parts = append(parts, "spilled: "+humanize.IBytes(uint64(actuals.SpilledBytes)))
	}
	if _, dropsLate := node.(*plan.DropLate); dropsLate || actuals.LateRows > 0 {
		parts = append(parts, fmt.Sprintf("late rows: %d", actuals.LateRows))
	}
	if actuals.Note != "" {
		parts = append(parts, actuals.Note)
	}
	if parts == nil {
		return nil
	}
	return []string{strings.Join(parts, ", ")}
}
