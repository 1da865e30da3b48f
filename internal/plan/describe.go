package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
)

// Description is a node's part of EXPLAIN. It may name a table, but never its options, which may
// hold secrets.
type Description struct {
	Title string
	// Details are the lines under the title.
	Details []string
}

// titled returns a description of one line: the node's kind, and then its arguments.
func titled(node Node, arguments string) Description {
	return Description{Title: strings.TrimSpace(KindOf(node) + " " + arguments)}
}

// Label names an input for people by the tables that it reads.
func Label(node Node) string {
	const mostNamed = 3
	label, count := "", 0
	Walk(node, func(node Node) {
		var name string
		switch node := node.(type) {
		case *Scan:
			name = scanName(node)
		case *Reuse:
			name = node.Name
		default:
			return
		}
		count++
		switch {
		case count == 1:
			label = name
		case count <= mostNamed:
			label += "+" + name
		case count == mostNamed+1:
			label += "+..."
		}
	})
	if count == 0 {
		return "VALUES"
	}
	return label
}

func scanName(scan *Scan) string {
	if scan.Alias != "" {
		return scan.Alias
	}
	return scan.Table.Name
}

func places(skip, keep int64) string {
	if keep == NoLimit {
		return fmt.Sprintf("rows from %d", skip+1)
	}
	return fmt.Sprintf("rows %d to %d", skip+1, keep)
}

func ordering(keys []SortKey) string {
	return list(keys, func(key SortKey) string {
		switch name := expr.String(key.Column); {
		case key.Descending && key.NullsHigh:
			return name + " DESC NULLS FIRST"
		case key.Descending:
			return name + " DESC"
		case key.NullsHigh:
			return name + " NULLS LAST"
		default:
			return name
		}
	})
}

func interval(d time.Duration) string { return expr.String(expr.Interval(d)) }

// clause lists the columns after a lead-in, or is empty if there are none.
func clause(lead string, columns []*expr.Column) string {
	if len(columns) == 0 {
		return ""
	}
	return lead + list(columns, func(c *expr.Column) string { return expr.String(c) })
}

func list[T any](items []T, spell func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = spell(item)
	}
	return strings.Join(parts, ", ")
}
