package change

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/streamsql/streamsql/engine/internal/run"
	"github.com/streamsql/streamsql/internal/plan"
)

// Describe says what is kept, what is rebuilt and from where. Each line is a sentence without its subject,
// which is the job.
func (c *Change) Describe() ([]string, error) {
	old, next, err := c.needs()
	if err != nil {
		return nil, err
	}
	return c.describe(old, next), nil
}

func (c *Change) describe(old, next *replay) (lines []string) {
	list := func(format string, roots []plan.Node, wanted func(plan.Node) bool) {
		for _, root := range roots {
			plan.Walk(*resultOf(&root), func(node plan.Node) {
				if hasState(node) && wanted(node) {
					lines = append(lines, fmt.Sprintf(format, titleOf(node)))
				}
			})
		}
	}
	list("keeps the state of %s", c.Plan.Roots(), func(node plan.Node) bool { return c.kept[node] })
	list("rebuilds the state of %s", c.Plan.Roots(), func(node plan.Node) bool { return !c.kept[node] })
	list("drops the old state of %s", c.old.Roots(), c.dropped())
	for _, table := range c.added {
		lines = append(lines, fmt.Sprintf("reads %s, which is new, from the start up to the checkpoint", table.Name))
	}
	for _, table := range c.unread {
		lines = append(lines, fmt.Sprintf("begins to read %s, which is new, after the checkpoint", table.Name))
	}
	reads := slices.Concat(next.describe(""), old.describe(" under the old query"))
	if len(reads) == 0 {
		reads = []string{"reads no stream again"}
	}
	lines = append(lines, reads...)
	for _, fix := range c.corrections {
		lines = append(lines, fmt.Sprintf("first writes to %s the corrections from the old result to the new",
			fix.table.Name))
	}
	for _, sink := range c.Retired {
		lines = append(lines, fmt.Sprintf("no longer writes %s as it was declared", sink.Table.Name))
	}
	return lines
}

func (r *replay) describe(how string) (lines []string) {
	for _, table := range plan.Streams(r.roots...) {
		wanted, needed := r.needs[table]
		if _, known := r.progress.Watermark(table); !needed || !known {
			continue
		}
		records := r.records(table)
		lines = append(lines, fmt.Sprintf("reads %s again%s %s (%s %s), for %s",
			table.Name, how, wanted, humanize.Comma(records), run.Plural(records, "record"), wanted.user))
	}
	return lines
}
