package reorder

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/planner/internal/cost"
)

// conjunct is a condition of a multi-way join.
type conjunct struct {
	condition
	// source is the dependent relation whose ON it is part of, or everyRow.
	source int
	// operands are the two sides of an equality that can be a key, each with the relations that it reads.
	operands   []operand
	nullsMatch bool
}

type operand struct {
	expr  expr.Expr
	needs set
}

// collectConjuncts finds the conditions over some relations that no part tests by itself. Those that can fail
// come last, behind any that could be guarding them.
func (j *multiJoin) collectConjuncts(relations set) {
	var guarded []conjunct
	add := func(c condition, source int) {
		added := conjunct{condition: c, source: source}
		if expr.NeedsGuard(c.expr) {
			guarded = append(guarded, added)
			return
		}
		if comparison, ok := expr.AsComparison(c.expr); ok && comparison.IsEquality() {
			added.nullsMatch = comparison.Operator == expr.NotDistinct
			for _, e := range [...]expr.Expr{comparison.Left, comparison.Right} {
				added.operands = append(added.operands, operand{e, j.reads(e)})
			}
		}
		j.conjuncts = append(j.conjuncts, added)
	}
	for _, c := range j.conditions {
		testedBy := func(part *order) bool { return part.relation == nil && c.needs.within(part.relations) }
		if c.needs.within(relations) && !slices.ContainsFunc(j.parts, testedBy) {
			add(c, everyRow)
		}
	}
	for _, part := range j.parts {
		if part.dependent() {
			for _, c := range part.relation.conjuncts {
				add(c, part.relations.first())
			}
		}
	}
	j.conjuncts = append(j.conjuncts, guarded...)
}

// planPaths gives each part its probe order, and returns the work of following them all.
func (j *multiJoin) planPaths(anchor int) (work float64) {
	for i, part := range j.parts {
		// With an anchor, arriving rows give only the rows that have no padding.
		p := j.newPath(i, span(0, len(j.relations)))
		if anchor == noAnchor {
			p = j.newPath(i, j.present(part.relations.first()))
			p.repads = part.dependent()
		}
		j.members[i].Probes = p.finish()
		work += p.work * part.churn
	}
	if anchor != noAnchor {
		p := j.newPath(anchor, set{})
		j.members[anchor].Padding = p.finish()
		work += p.work
	}
	return work
}

// path is a probe order that is being chosen, for the rows that arrive in one part.
type path struct {
	*multiJoin
	start int
	// present has the dependent relations that this path never pads. They are probed as in an inner join.
	present set
	// repads is set until the path has its probe of the start's own member, if it needs one.
	repads bool
	// joined has the relations of the partial rows so far, and untested the conditions that they must yet meet.
	joined   set
	untested []*conjunct
	probes   []plan.Probe
	// rows estimates all the partial rows, whichever of their rows came last.
	rows, work float64
}

// step is a probe that a path could make next.
type step struct {
	part int
	kind plan.ProbeKind
	keys []key
	// tests are the conjuncts that a partner must meet, and rest those of them that are not keys.
	tests            []*conjunct
	rest             []expr.Expr
	candidates, rows float64
}

type key struct {
	stored expr.Expr
	plan.ProbeKey
}

func (j *multiJoin) newPath(start int, present set) *path {
	p := &path{multiJoin: j, start: start, present: present}
	p.joined, p.rows = j.parts[start].relations, j.parts[start].rows
	for i := range j.conjuncts {
		if c := &j.conjuncts[i]; c.source == everyRow || present.has(c.source) {
			p.untested = append(p.untested, c)
		}
	}
	return p
}

// finish keeps taking the probe that leaves the fewest rows, and one without a key only when it must.
func (p *path) finish() []plan.Probe {
	for {
		if start := p.parts[p.start]; p.repads && len(p.probes) > 0 && start.relation.on.needs.within(p.joined) {
			p.repads = false
			p.take(p.outerStep(p.start, plan.RepadProbe))
		}
		var steps []step
		for i, part := range p.parts {
			switch {
			case part.relations.within(p.joined):
			case !part.dependent() || part.relations.within(p.present):
				steps = append(steps, p.innerStep(i))
			case part.relation.on.needs.within(p.joined.with(part.relations)) && !p.awaitsRepad(part.relation.on.needs):
				steps = append(steps, p.outerStep(i, plan.OuterProbe))
			}
		}
		if len(steps) == 0 {
			return p.probes
		}
		p.take(slices.MinFunc(steps, func(a, b step) int {
			return cmp.Or(min(len(b.keys), 1)-min(len(a.keys), 1), cmp.Compare(a.rows, b.rows))
		}))
	}
}

// awaitsRepad reports whether something that reads these relations must wait, since it has to see the padded
// rows that the start's row replaces.
func (p *path) awaitsRepad(needs set) bool {
	return p.repads && needs.meets(p.parts[p.start].relations)
}

// testable returns the untested conjuncts that partial rows of these relations can be tested for.
func (p *path) testable(relations set) (conjuncts []*conjunct) {
	for _, c := range p.untested {
		ownCondition := c.source != everyRow && p.parts[p.start].relations.has(c.source)
		if c.needs.within(relations) && (ownCondition || !p.awaitsRepad(c.needs)) {
			conjuncts = append(conjuncts, c)
		}
	}
	return conjuncts
}

func (p *path) innerStep(part int) step {
	probed := p.parts[part]
	s := step{part: part, kind: plan.InnerProbe, candidates: p.rows * probed.rows}
	for _, class := range p.classes {
		a, b := representative(class, p.joined), representative(class, probed.relations)
		if a != nil && b != nil {
			s.keys = append(s.keys, key{b.column, plan.ProbeKey{Value: a.column}})
			s.candidates /= max(min(a.distinct, p.rows), min(b.distinct, probed.rows))
		}
	}
	s.tests = p.testable(p.joined.with(probed.relations))
	p.sortTests(&s)
	return s
}

// outerStep probes an optional part by its own ON.
func (p *path) outerStep(part int, kind plan.ProbeKind) step {
	probed := p.parts[part]
	s := step{part: part, kind: kind, candidates: p.rows * probed.rows}
	for i := range p.conjuncts {
		if c := &p.conjuncts[i]; c.source == probed.relations.first() {
			s.tests = append(s.tests, c)
		}
	}
	p.sortTests(&s)
	s.rows = max(s.rows, p.rows)
	if kind == plan.RepadProbe { // it stops at the first partner
		s.candidates, s.rows = min(s.candidates, p.rows), p.rows
	}
	return s
}

// sortTests parts a step's tests into keys and the rest, and estimates what they leave.
func (p *path) sortTests(s *step) {
	probed, selectivity := p.parts[s.part].relations, 1.0
	for _, c := range s.tests {
		stored := slices.IndexFunc(c.operands, func(o operand) bool {
			return o.needs.size() > 0 && o.needs.within(probed)
		})
		if stored < 0 || c.operands[1-stored].needs.size() == 0 || c.operands[1-stored].needs.meets(probed) {
			s.rest, selectivity = append(s.rest, c.expr), selectivity*c.selectivity
			continue
		}
		sought := plan.ProbeKey{Value: c.operands[1-stored].expr, NullsMatch: c.nullsMatch}
		s.keys, s.candidates = append(s.keys, key{c.operands[stored].expr, sought}), s.candidates*c.selectivity
	}
	s.rows = cost.Clamp(s.candidates * selectivity)
}

func (p *path) take(s step) {
	// A partial row is made only when its last row arrives, and that is the start's for one in so many.
	last := float64(len(p.probes) + 1)
	p.work += cost.Probe(p.rows/last, s.candidates*p.held[s.part]/(last+1))
	p.joined, p.rows = p.joined.with(p.parts[s.part].relations), s.rows

	probe := plan.Probe{Member: s.part, Kind: s.kind, Condition: expr.Conjoin(s.rest...)}
	probe.Index, probe.Keys = p.indexFor(s)
	tested := s.tests
	if s.kind != plan.InnerProbe {
		tested = p.testable(p.joined)
		for _, c := range tested {
			probe.Filter, p.rows = expr.Conjoin(probe.Filter, c.expr), cost.Clamp(p.rows*c.selectivity)
		}
	}
	p.untested = slices.DeleteFunc(p.untested, func(c *conjunct) bool { return slices.Contains(tested, c) })
	p.probes = append(p.probes, probe)
}

// indexFor returns the index that a step searches, which it adds if need be, and the step's keys in its order.
func (p *path) indexFor(s step) (index int, values []plan.ProbeKey) {
	indexes := &p.members[s.part].Indexes
	for i, columns := range *indexes {
		values = nil
		unused := slices.Clone(s.keys)
		for _, column := range columns {
			if k := slices.IndexFunc(unused, func(k key) bool { return expr.Same(k.stored, column) }); k >= 0 {
				values, unused = append(values, unused[k].ProbeKey), slices.Delete(unused, k, k+1)
			}
		}
		if len(values) == len(columns) && len(unused) == 0 {
			return i, values
		}
	}
	columns := make([]expr.Expr, len(s.keys))
	values = make([]plan.ProbeKey, len(s.keys))
	for i, k := range s.keys {
		columns[i], values[i] = k.stored, k.ProbeKey
	}
	*indexes = append(*indexes, columns)
	return len(*indexes) - 1, values
}
