package plan

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
)

func (j *MultiJoin) Describe() Description {
	variant := "unbounded"
	switch {
	case j.Windowed:
		variant = "window"
	case slices.ContainsFunc(j.Members, func(m Member) bool { return m.Store.Expiry != nil }):
		variant = "interval"
	}
	d := titled(j, "("+variant+") of "+list(j.Members, func(m Member) string {
		if m.Optional {
			return "left " + Label(m.Input)
		}
		return Label(m.Input)
	}))
	d.Details = append(d.Details, "why: "+j.Reason)
	for _, m := range j.Members {
		d.Details = append(d.Details,
			Label(m.Input)+": "+m.Store.kind()+describeIndexes(m.Indexes)+"; "+m.Store.freeing(m.Input, j.Windowed),
			"  probe order: "+j.describePath(m.Probes))
		if m.Padding != nil {
			d.Details = append(d.Details, "  probe order for padded rows, when it is freed: "+j.describePath(m.Padding))
		}
	}
	return d
}

func describeIndexes(indexes [][]expr.Expr) string {
	var keys []string
	for _, index := range indexes {
		if len(index) > 0 {
			keys = append(keys, " by ("+list(index, expr.String)+")")
		}
	}
	return strings.Join(keys, " and")
}

func (j *MultiJoin) describePath(path []Probe) string {
	steps := make([]string, len(path))
	for i, p := range path {
		steps[i] = Label(j.Members[p.Member].Input)
		switch p.Kind {
		case OuterProbe:
			steps[i] += " (or NULLs)"
		case RepadProbe:
			steps[i] += " (for another partner)"
		}
		if condition := expr.Conjoin(j.Conditions(p)...); condition != nil {
			steps[i] += " on " + expr.String(condition)
		}
		if p.Filter != nil {
			steps[i] += " where " + expr.String(p.Filter)
		}
	}
	return strings.Join(steps, ", then ")
}
