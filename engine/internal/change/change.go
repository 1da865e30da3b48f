// Package change takes a job from its checkpoint under one query to the same moment under another, as if
// that query had always run.
//
// Prepare decides what that takes, and changes nothing:
//
//  1. The parts of the old plan that compute what the new one needs are put in their place, state and all (graft.go).
//  2. Each other node says how far back it needs its inputs, which gives a time for each source (needs.go).
//  3. A sink whose result updates, and has changed, is to get the difference between the results (sinks.go).
//
// Apply then reads the sources again with the output muted (apply.go). It leaves all that it does in the
// job's scope, so one commit makes the change, and the old checkpoint is valid until then.
package change

import (
	"errors"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/identity"
	"github.com/streamsql/streamsql/engine/internal/stored"
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/state"
)

// Request is a job that has a checkpoint, and the statements that it is to run from now on.
type Request struct {
	Store *state.DB
	Job   *catalog.Job
	// Statements are the inserts. They need only be bound.
	Statements []*planner.Plan
	// Overwrites says that one of them is an INSERT OVERWRITE.
	Overwrites bool
	Settings   *settings.Settings
	// Table finds a table in the catalog, or gives nil.
	Table func(name string) (*schema.Table, error)
}

// Change is the way from a job's checkpoint to another query.
type Change struct {
	// Plan is what the job runs afterwards.
	Plan *stored.Plan
	// Positions has the checkpoint's position for each sink of Plan, or nil for one that is new.
	Positions [][]byte
	// Retired are the sinks that the job no longer writes.
	Retired []Sink

	job         string
	old         *stored.Plan
	oldSettings settings.Settings
	tables      *oldTables
	// oldProgress is the checkpoint by the tables of the old plan, and progress by those of the new.
	oldProgress, progress *exec.Progress
	// kept has the nodes of Plan that come from the old plan.
	kept        map[plan.Node]bool
	corrections []*correction
	// added are the streams that the job has not read, and that are read up to the checkpoint. Those that
	// cannot be read twice are in unread instead, and begin after it.
	added, unread []*schema.Table
}

// Prepare works out a change. Its error says why there can be none.
func Prepare(request Request) (*Change, error) {
	planned, err := stored.Optimize(request.Statements, request.Settings)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(planned.Roots(), func(root plan.Node) bool { return root.Props().Streaming }) {
		return nil, errors.New("the new query is bounded, so it has no use for a checkpoint")
	}
	c := &Change{
		Plan: planned, job: request.Job.Name, kept: map[plan.Node]bool{},
		tables: newOldTables(stored.TablesOf(request.Statements), request.Table),
	}
	donor, err := c.loadOldPlan(request)
	if err != nil {
		return nil, err
	}
	g := newGrafter(identity.New(donor.Settings), donor.Roots(), identity.New(planned.Settings), c.kept)
	if err := c.matchSinks(request, donor, g); err != nil {
		return nil, err
	}
	for i := range planned.Queries {
		g.graftUnder(resultOf(&planned.Queries[i].Root))
	}
	identity.New(planned.Settings).Name(planned.Roots(), c.old.Roots()...)
	if err := c.carryProgress(request); err != nil {
		return nil, err
	}
	_, _, err = c.needs()
	return c, err
}

// loadOldPlan loads the stored plan twice, and returns the copy from which parts may be taken.
func (c *Change) loadOldPlan(request Request) (donor *stored.Plan, err error) {
	data, err := request.Job.Plan(request.Store)
	if err != nil {
		return nil, err
	}
	c.old, err = stored.LoadWith(data, request.Statements, request.Settings, c.tables.resolve)
	if err != nil {
		return nil, err
	}
	c.oldSettings = *request.Settings
	for key, value := range c.old.Settings {
		if err := c.oldSettings.Set(key, value); err != nil {
			return nil, err
		}
	}
	return stored.LoadWith(data, request.Statements, request.Settings, c.tables.resolve)
}

// carryProgress gives each table of the new plan the offsets of the one that it continues.
func (c *Change) carryProgress(request Request) (err error) {
	oldStreams := plan.Streams(c.old.Roots()...)
	c.oldProgress, err = exec.ReadProgress(request.Store, request.Job.ScopeName(), oldStreams)
	if err != nil {
		return err
	}
	successors := map[*schema.Table]*schema.Table{}
	candidates := scanned(c.Plan.Roots())
	for _, old := range scanned(c.old.Roots()) {
		at := findSuccessor(old, candidates)
		if at < 0 {
			continue
		}
		table := candidates[at]
		if slices.Contains(oldStreams, old) && eventTimeOf(old) != eventTimeOf(table) {
			return fmt.Errorf("the event time of %s has changed, and the job knows its offsets only by the old one",
				table.Name)
		}
		if traitsOf(old).Reloads && !slices.Equal(columnsRead(c.old, old), columnsRead(c.Plan, table)) {
			return fmt.Errorf("the job has stored the rows of %s with the columns that it read, and the new query "+
				"reads others; its earlier versions are gone", table.Name)
		}
		successors[old], candidates = table, slices.Delete(candidates, at, at+1)
	}
	c.progress = c.oldProgress.For(successors)
	for _, table := range plan.Streams(c.Plan.Roots()...) {
		switch _, known := c.progress.Watermark(table); {
		case known:
		case whyNotAgain(table) != "" || traitsOf(table).RateLimited:
			c.progress.AddUnread(table)
			c.unread = append(c.unread, table)
		default:
			c.added = append(c.added, table)
		}
	}
	return nil
}

// columnsRead returns the sorted ordinals of the columns that a plan reads of a stream.
func columnsRead(p *stored.Plan, table *schema.Table) (ordinals []int) {
	for _, scan := range plan.StreamScans(p.Roots()...) {
		if scan.Table == table {
			ordinals = append(ordinals, scan.Ordinals...)
		}
	}
	slices.Sort(ordinals)
	return slices.Compact(ordinals)
}

// OldReads returns the tables of the catalog that the old plan reads, of which Apply may need snapshots.
func (c *Change) OldReads() []*schema.Table { return scanned(c.old.Roots()) }

// Rebuilds reports whether the change runs any operator of the new plan.
func (c *Change) Rebuilds() bool {
	return len(c.corrections) > 0 ||
		slices.ContainsFunc(c.Plan.Roots(), func(root plan.Node) bool { return len(c.rebuilt(root)) > 0 })
}

// rebuilt returns the highest nodes of the new plan that have state and are not kept. A node that only
// delivers a result starts empty, and so is not among them.
func (c *Change) rebuilt(root plan.Node) (nodes []plan.Node) {
	switch root = *resultOf(&root); {
	case c.kept[root] || !root.Props().Streaming:
		return nil
	case hasState(root):
		return []plan.Node{root}
	}
	for _, input := range root.Inputs() {
		nodes = append(nodes, c.rebuilt(*input)...)
	}
	return nodes
}

// dropped reports whether a node of the old plan loses its state.
func (c *Change) dropped() func(plan.Node) bool {
	keptNames := map[string]bool{}
	for node := range c.kept {
		keptNames[node.Props().StateName] = true
	}
	return func(node plan.Node) bool { return !keptNames[node.Props().StateName] }
}

func hasState(node plan.Node) bool { return node.Props().Streaming && !node.Lookback().Stateless }

func walk(roots []plan.Node, visit func(plan.Node)) {
	for _, root := range roots {
		plan.Walk(root, visit)
	}
}

// scanned returns the tables under some roots, each once.
func scanned(roots []plan.Node) (tables []*schema.Table) {
	walk(roots, func(node plan.Node) {
		scan, ok := node.(*plan.Scan)
		if ok && !slices.Contains(tables, scan.Table) {
			tables = append(tables, scan.Table)
		}
	})
	return tables
}
