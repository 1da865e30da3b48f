package why

import (
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/internal/vector"
)

// outcome is what a path of hops does with the rows that have one tag.
type outcome struct {
	// stop says why none of them reached the end of the path. It is zero if one did.
	stop Fate
	// pad is about the first optional hop in which none of them had a partner.
	pad Fate
	// partners counts the pairs that they made in the last hop that they reached.
	partners int64
}

// walk takes tagged rows along a path. It returns each tag's outcome and, if asked to extend them, the rows that
// reach the end, with their partners' columns after their own.
func (e Env) walk(rows rowSet, tag *expr.Column, hops []*hop, extend bool) (map[string]*outcome, rowSet, error) {
	outcomes := map[string]*outcome{}
	for row := range rows.Len {
		outcomes[string(rows.column(tag).Bytes(row))] = &outcome{}
	}
	for i, h := range hops {
		x, err := e.newExaminer(h, rows)
		if err != nil {
			return nil, rows, err
		}
		goesOn := extend || i < len(hops)-1 || h.filter != nil
		if goesOn {
			x.extended = vector.NewBatch(plan.Types(x.pairs), 0)
		}
		if rows.Len > 0 {
			if err := x.run(); err != nil {
				return nil, rows, err
			}
		}
		x.record(tag, outcomes)
		if !goesOn {
			break
		}
		var stopped map[string]Fate
		rows, stopped, err = e.filter(x.result(), tag, h.filter, plan.Clauses{})
		if err != nil {
			return nil, rows, err
		}
		for name, fate := range stopped {
			outcomes[name].stop = fate
		}
	}
	return outcomes, rows, nil
}

// record adds the hop to the outcomes of the tags that reached it.
func (x *examiner) record(tag *expr.Column, outcomes map[string]*outcome) {
	tags, nearest := x.subjects.column(tag), map[string]int{}
	for row := range x.findings {
		name := string(tags.Bytes(row))
		best, seen := nearest[name]
		if !seen {
			outcomes[name].partners = 0
		}
		outcomes[name].partners += x.findings[row].partners
		if !seen || x.findings[row].isNearerThan(&x.findings[best], false) {
			nearest[name] = row
		}
	}
	for name, row := range nearest {
		switch o := outcomes[name]; {
		case x.findings[row].closeness == paired:
		case !x.hop.optional:
			o.stop = x.fate(row)
		case o.pad.Verdict == "":
			o.pad = x.fate(row)
		}
	}
}

// result returns the pairs that match and, in an optional hop, the subjects that have none, padded.
func (x *examiner) result() rowSet {
	var alone []int32
	for row, f := range x.findings {
		if f.partners == 0 && x.hop.optional {
			alone = append(alone, int32(row))
		}
	}
	padded := x.subjects.Take(alone)
	for _, column := range x.hop.columns {
		padded.Columns = append(padded.Columns, vector.Nulls(column.Of, len(alone)))
	}
	x.extended.AppendRange(padded, 0, len(alone))
	return rowSet{x.pairs, x.extended}
}

// filter returns the rows that meet a condition, which may be nil, and the fate of each tag that has no such row.
func (e Env) filter(
	rows rowSet, tag *expr.Column, condition expr.Expr, clauses plan.Clauses,
) (passing rowSet, stopped map[string]Fate, err error) {
	stopped = map[string]Fate{}
	for _, conjunct := range expr.Conjuncts(condition) {
		truths, err := e.eval(conjunct, rows)
		if err != nil {
			return rows, nil, err
		}
		tags, kept, passed := rows.column(tag), []int32{}, map[string]bool{}
		for row := range rows.Len {
			if isTrue(truths, row) {
				kept, passed[string(tags.Bytes(row))] = append(kept, int32(row)), true
			}
		}
		fate := Fate{Verdict: Filtered}
		if clauses.IsInOn(conjunct) {
			fate.Verdict = Condition
		}
		for row := range rows.Len {
			if name := string(tags.Bytes(row)); !passed[name] && stopped[name].Verdict == "" {
				fate.Detail = e.spellFailure(conjunct, rows, row)
				stopped[name] = fate
			}
		}
		rows = rows.take(kept...)
	}
	return rows, stopped, nil
}

// fate puts in words the finding of a subject that has no partner.
func (x *examiner) fate(row int) Fate {
	f, name := &x.findings[row], x.hop.name
	switch f.closeness {
	case nullKey:
		return Fate{Verdict: NullKey, Detail: expr.String(f.failed) + " is NULL, which equals nothing"}
	case noKey:
		return Fate{Verdict: NoPartner, Detail: x.spellNoKey(row)}
	case otherKey:
		return Fate{Verdict: NoPartner, Detail: x.spellNoKey(row) + ", but one has " + x.spellKey(f.pair, 0, theirKey) +
			", which differs only in case, spaces or leading zeros"}
	case outOfBound:
		return Fate{Verdict: OutsideBound, Detail: x.spellMiss(f)}
	case failsOn:
		lead := "it meets its key in " + name + ", but "
		if len(x.hop.keys) == 0 {
			lead = "no row of " + name + " passes the condition; for one, "
		}
		return Fate{Verdict: Condition, Detail: lead + x.env.spellFailure(f.failed, f.pair, 0)}
	case failsWhere:
		return Fate{Verdict: Filtered, Detail: "it has a partner in " + name + ", but " +
			x.env.spellFailure(f.failed, f.pair, 0)}
	default:
		return Fate{Verdict: NoPartner, Detail: "its partner in " + name + " was left out as late"}
	}
}

func ownKey(key hopKey) expr.Expr   { return key.own }
func theirKey(key hopKey) expr.Expr { return key.theirs }

func (x *examiner) spellNoKey(row int) string {
	if len(x.hop.keys) == 0 {
		return x.hop.name + " has no rows"
	}
	return "no row of " + x.hop.name + " has " + x.spellKey(x.subjects, row, ownKey)
}

// spellKey spells the partners' key with the values that one side of it has in a row.
func (x *examiner) spellKey(rows rowSet, row int, side func(hopKey) expr.Expr) string {
	parts := make([]string, len(x.hop.keys))
	for i, key := range x.hop.keys {
		values, _ := x.env.eval(side(key), rows.take(int32(row))) // the examiner has compiled it before
		parts[i] = expr.String(key.theirs) + " = " + x.env.spell(side(key).Type(), values, 0)
	}
	return strings.Join(parts, " AND ")
}

func (x *examiner) spellMiss(f *finding) string {
	nearest := "its nearest partner in " + x.hop.name
	if f.bound == nil {
		return nearest + " is out of reach: " + x.env.spellFailure(f.failed, f.pair, 0)
	}
	distance, apart := "is at the same time", micros(f.apart)
	switch isTheirs := expr.SetOf(x.hop.columns).Touches(f.bound.Time); {
	case apart == 0:
	case isTheirs == (apart > 0):
		distance = "is " + spellSeconds(apart) + " later"
	default:
		distance = "is " + spellSeconds(apart) + " earlier"
	}
	detail := fmt.Sprintf("%s %s (%s)", nearest, distance, x.env.spellValues(f.pair, 0, expr.Columns(f.failed)))
	if c, ok := expr.AsComparison(f.failed); ok && c.IsEquality() {
		return detail + ", in another window"
	}
	latest := timebound.Shift(f.bound.Base, apart)
	enough := expr.Comparison{Operator: expr.LessOrEqual, Left: f.bound.Time, Right: latest}
	return detail + "; the bound " + expr.String(enough.Expr()) + " would have taken it"
}
