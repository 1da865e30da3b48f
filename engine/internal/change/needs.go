package change

import (
	"fmt"
	"slices"
	"time"

	"github.com/streamsql/streamsql/engine/internal/stored"
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
)

// need is how far back the rows of a node or of a source must be right, and for whom.
type need struct {
	// from is an event time. BeforeTime is the start, and AfterTime is no rows at all.
	from int64
	// user names an operator or a correction, for people.
	user string
}

var noNeed = need{from: exec.AfterTime}

func (n need) String() string {
	if n.from == exec.BeforeTime {
		return "from the start"
	}
	return "from " + time.UnixMicro(n.from).UTC().Format("2006-01-02 15:04:05.000")
}

// back returns the need that reaches so far behind this one.
func (n need) back(reach plan.Reach) need {
	switch reach {
	case plan.NoRows:
		return noNeed
	case plan.FromStart:
		n.from = exec.BeforeTime
	default:
		n.from = exec.ShiftTime(n.from, -time.Duration(reach).Microseconds())
	}
	return n
}

func earlier(a, b need) need {
	if b.from < a.from {
		return b
	}
	return a
}

// replay is one reading of the past: the nodes that run, and what they need of each source.
type replay struct {
	roots    []plan.Node
	progress *exec.Progress
	needs    map[*schema.Table]need

	change *Change
	// plan is the one that the roots are parts of.
	plan   *stored.Plan
	hasTTL bool
	// rebuilds reports whether the replay is to give a node its state. Any other must repeat its past output.
	rebuilds func(plan.Node) bool
}

// needs returns the replay of the old plan and that of the new one, either of which may have no roots.
// The results that corrections need come first among their roots, in order.
func (c *Change) needs() (old, next *replay, err error) {
	old = c.newReplay(c.oldProgress, c.old, func(plan.Node) bool { return false })
	next = c.newReplay(c.progress, c.Plan, func(node plan.Node) bool { return !c.kept[node] })
	corrected := map[int]bool{}
	for _, fix := range c.corrections {
		whole := need{from: exec.BeforeTime, user: "the correction of " + fix.table.Name}
		for _, result := range fix.removed {
			if err := old.add(result, whole); err != nil {
				return nil, nil, err
			}
		}
		for _, i := range fix.added {
			corrected[i] = true
			if err := next.add(*resultOf(&c.Plan.Queries[i].Root), whole); err != nil {
				return nil, nil, err
			}
		}
	}
	for i, query := range c.Plan.Queries {
		if corrected[i] {
			continue
		}
		for _, node := range c.rebuilt(query.Root) {
			if err := next.add(node, noNeed); err != nil {
				return nil, nil, err
			}
		}
	}
	return old, next, nil
}

func (c *Change) newReplay(progress *exec.Progress, whole *stored.Plan, rebuilds func(plan.Node) bool) *replay {
	ttl, _ := settings.ParseDuration(whole.Settings[settings.StateTTLKey]) // zero if it is off
	return &replay{
		change: c, plan: whole, progress: progress, needs: map[*schema.Table]need{}, hasTTL: ttl > 0,
		rebuilds: rebuilds,
	}
}

func (r *replay) add(root plan.Node, output need) error {
	r.roots = append(r.roots, root)
	return r.visit(root, output)
}

// visit passes down what a node's output and its state need.
func (r *replay) visit(node plan.Node, output need) error {
	if !node.Props().Streaming {
		return r.checkBounded(node)
	}
	lookback := node.Lookback()
	if err := r.checkRepeats(node, lookback, output); err != nil {
		return err
	}
	if scan, ok := node.(*plan.Scan); ok {
		return r.read(scan.Table, output)
	}
	state := need{from: r.watermarkOf(node), user: titleOf(node)}
	for i, input := range node.Inputs() {
		wanted := noNeed
		if r.rebuilds(node) {
			wanted = state.back(lookback.StateReach(i))
		}
		if output != noNeed {
			wanted = earlier(wanted, output.back(outputReach(node, i)))
		}
		if wanted.from == exec.AfterTime {
			wanted = noNeed
		}
		if err := r.visit(*input, wanted); err != nil {
			return err
		}
	}
	return nil
}

// outputReach allows for the rows of joins below a join, which have several event times. The one that is
// asked for may be later than the one that the join's bound goes by.
func outputReach(node plan.Node, input int) plan.Reach {
	reach := node.Lookback().OutputReach(input)
	if len(node.Inputs()) < 2 || reach <= 0 || reach == plan.FromStart {
		return reach
	}
	for _, side := range node.Inputs() {
		plan.Walk(*side, func(below plan.Node) {
			if len(below.Inputs()) == 0 || !below.Props().Streaming {
				return
			}
			if own := below.Lookback().OutputReach(0); own > 0 && own != plan.FromStart {
				reach += min(own, plan.FromStart-reach)
			}
		})
	}
	return reach
}

// watermarkOf returns the least watermark of a node's inputs at the checkpoint. A stream that has not been
// read up to it does not count.
func (r *replay) watermarkOf(node plan.Node) int64 {
	least, found := exec.AfterTime, false
	for _, input := range node.Inputs() {
		for _, term := range (*input).Props().Clock {
			watermark, known := r.progress.Watermark(term.Source)
			if !known || slices.Contains(r.change.unread, term.Source) {
				continue
			}
			lag := term.Lag.Microseconds()
			if term.Coarse {
				lag += types.Millisecond
			}
			least, found = min(least, exec.ShiftTime(watermark, -lag)), true
		}
	}
	if !found {
		return exec.BeforeTime
	}
	return least
}

// checkRepeats refuses a node for which a replay would not give what is wanted of it.
func (r *replay) checkRepeats(node plan.Node, lookback plan.Lookback, output need) error {
	keepsAll := hasState(node) && lookback.StateReach(0) == plan.FromStart
	if r.hasTTL && keepsAll && !lookback.IgnoresTTL {
		lookback.Unrepeatable, lookback.StateUnrepeatable = plan.ForgetsByClock, true
	}
	if lookback.ByArrival && !r.rebuilds(node) && node.Props().Endless && r.partitionsUnder(node) > 1 {
		lookback.Unrepeatable = "it went by the order in which the rows of several live partitions arrived"
	}
	switch {
	case lookback.Unrepeatable == "":
		return nil
	case output != noNeed:
		return fmt.Errorf("%s needs the rows of %s %s, and a replay cannot repeat their %s: %s",
			output.user, plan.Label(node), output, plan.KindOf(node), lookback.Unrepeatable)
	case lookback.StateUnrepeatable && r.rebuilds(node):
		return fmt.Errorf("%s needs the rows of %s from the start, and a replay cannot rebuild it: %s",
			titleOf(node), plan.Label(node), lookback.Unrepeatable)
	default:
		return nil
	}
}

func (r *replay) partitionsUnder(node plan.Node) (count int) {
	for _, table := range plan.Streams(node) {
		count += r.progress.Partitions(table)
	}
	return count
}

// checkBounded refuses a bounded table that is not there to be read again.
func (r *replay) checkBounded(node plan.Node) error {
	for _, table := range scanned([]plan.Node{node}) {
		switch {
		case r.change.tables.lost[table]:
			return errLost(table)
		case traitsOf(table).Volatile && slices.Contains(r.change.OldReads(), table):
			return fmt.Errorf("%s would have to be read again, and it is a pipe", table.Name)
		}
	}
	return nil
}

// read notes what is needed of a stream.
func (r *replay) read(table *schema.Table, wanted need) error {
	if wanted == noNeed || slices.Contains(r.change.unread, table) {
		return nil
	}
	if table.Watermark == nil {
		wanted.from = exec.BeforeTime
	}
	if known, ok := r.needs[table]; ok {
		wanted = earlier(known, wanted)
	}
	r.needs[table] = wanted
	if r.change.tables.lost[table] {
		return r.refusal(table, errLost(table))
	}
	if why := whyNotAgain(table); why != "" {
		return r.refusal(table, fmt.Errorf("it cannot be read again, since %s", why))
	}
	if _, err := r.progress.Records(table, wanted.from); err != nil {
		return r.refusal(table, err)
	}
	return nil
}

// refusal names the operator, the source and how far back it must go.
func (r *replay) refusal(table *schema.Table, cause error) error {
	wanted, ok := r.needs[table]
	if !ok {
		return fmt.Errorf("%s must be read again, but %w", table.Name, cause)
	}
	return fmt.Errorf("%s needs %s %s, but %w", wanted.user, table.Name, wanted, cause)
}

// from returns the earliest time that is needed of each stream.
func (r *replay) from() map[*schema.Table]int64 {
	from := make(map[*schema.Table]int64, len(r.needs))
	for table, wanted := range r.needs {
		from[table] = wanted.from
	}
	return from
}

// records returns how many records of a stream the replay reads.
func (r *replay) records(table *schema.Table) int64 {
	records, _ := r.progress.Records(table, r.needs[table].from) // read has checked it
	return records
}

func titleOf(node plan.Node) string { return node.Describe().Title }
