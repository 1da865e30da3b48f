package stored

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner"
)

// ErrPlannedDifferently says that a query of storage format 1 no longer has the operators of its state.
var ErrPlannedDifferently = errors.New("it is now planned differently, so its saved state does not fit")

// statelessInFormat1 are the operators that kept nothing between steps. Format 1 listed every node that
// is not streaming as "Bounded".
var statelessInFormat1 = []string{"Bounded", "Scan", "Values", "Filter", "Project", "Union", "ToStream", "DropLate"}

// Migrate returns the plan of a job or a view of storage format 1, which stored only the kinds of its
// operators, parents first, and named the state of each by its place among them.
//
// The statements are planned as written, which gives the stateful operators that they had then. Those
// keep their numbers as names, so no state is rewritten.
func Migrate(operators string, bound []*planner.Plan, s *settings.Settings) (*Plan, error) {
	asWritten := *s
	asWritten.JoinReorder, asWritten.Format1 = false, true
	planned, err := replan(bound, &asWritten, nil)
	if err != nil {
		return nil, err
	}
	p := unnamed(planned, s)
	var stateful []plan.Node
	for _, root := range p.Roots() {
		plan.Walk(root, func(node plan.Node) {
			if node.Props().Streaming && !slices.Contains(statelessInFormat1, plan.KindOf(node)) {
				stateful = append(stateful, node)
			}
		})
	}
	for place, kind := range strings.Fields(operators) {
		if slices.Contains(statelessInFormat1, kind) {
			continue
		}
		if len(stateful) == 0 || plan.KindOf(stateful[0]) != kind {
			return nil, ErrPlannedDifferently
		}
		stateful[0].Props().StateName, stateful = strconv.Itoa(place), stateful[1:]
	}
	if len(stateful) > 0 {
		return nil, ErrPlannedDifferently
	}
	p.NameState()
	return p, nil
}
