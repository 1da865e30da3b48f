package why

import (
	"cmp"
	"math"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// finding is the nearest that one row has come to a partner.
type finding struct {
	closeness closeness
	partners  int64
	// pair is the row with its nearest partner, once there is one. failed is the condition that they did not meet.
	pair   rowSet
	failed expr.Expr
	// bound is the one that they missed, if it is one on time, and apart is its Time less its Base.
	bound *timebound.Bound
	apart int64
	// version is that of the partner, if the hop has versions and the pair is in bounds.
	version int64
}

// miss returns by how many microseconds the pair is outside its bound.
func (f *finding) miss() int64 {
	if f.bound == nil {
		return math.MaxInt64
	}
	return f.apart - f.bound.Offset.Microseconds()
}

func (f *finding) isNearerThan(other *finding, versioned bool) bool {
	switch {
	case versioned && f.closeness > outOfBound && other.closeness > outOfBound:
		return f.version >= other.version
	case f.closeness == outOfBound && other.closeness == outOfBound:
		return f.miss() < other.miss()
	default:
		return f.closeness > other.closeness
	}
}

// examiner compares a few rows, its subjects, with the partners of one hop as those go by.
type examiner struct {
	env      Env
	hop      *hop
	subjects rowSet
	findings []finding
	// pairs has the columns of the subjects, and then those of the partners.
	pairs []*expr.Column
	// extended, unless nil, takes the pairs that match.
	extended *vector.Batch
	// compared counts the pairs that have been tested.
	compared int64

	theirKeys []formula
	checks    []check
	version   *formula
	// byKey has the subjects by the hash of their loose key, and sieve the low bits of those hashes.
	byKey  map[uint64][]int32
	sieve  [1 << 10]uint64
	hashes []uint64
}

// check is a compiled test. It has a pair of formulas, Time and Base, for each of the bounds that the test implies.
type check struct {
	test
	truth  formula
	bounds []timebound.Bound
	times  [][2]formula
}

func (e Env) newExaminer(h *hop, subjects rowSet) (*examiner, error) {
	x := &examiner{
		env: e, hop: h, subjects: subjects, findings: make([]finding, subjects.Len),
		pairs: slices.Concat(subjects.columns, h.columns), byKey: map[uint64][]int32{},
	}
	var own []*vector.Vector
	var tests []test
	for _, key := range h.keys {
		values, err := e.eval(key.own, subjects)
		if err != nil {
			return nil, err
		}
		theirs, err := e.compile(key.theirs, h.columns)
		if err != nil {
			return nil, err
		}
		own, x.theirKeys = append(own, values), append(x.theirKeys, theirs)
		tests = append(tests, test{key.condition(), otherKey})
	}
	x.index(own)
	for _, t := range append(tests, h.tests...) {
		if err := x.addCheck(t); err != nil {
			return nil, err
		}
	}
	if h.version == nil {
		return x, nil
	}
	version, err := e.compile(h.version, x.pairs)
	x.version = &version
	return x, err
}

func (x *examiner) addCheck(t test) (err error) {
	c := check{test: t}
	c.truth, err = x.env.compile(t.condition, x.pairs)
	if err != nil {
		return err
	}
	if t.closeness == outOfBound {
		c.bounds = timebound.Implied(t.condition)
	}
	c.times = make([][2]formula, len(c.bounds))
	for i, bound := range c.bounds {
		for k, e := range [...]expr.Expr{bound.Time, bound.Base} {
			c.times[i][k], err = x.env.compile(e, x.pairs)
			if err != nil {
				return err
			}
		}
	}
	x.checks = append(x.checks, c)
	return nil
}

func (x *examiner) index(keys []*vector.Vector) {
	for row, hash := range x.hashLoosely(keys, x.subjects.Len) {
		f := &x.findings[row]
		f.closeness = noKey
		for i, key := range x.hop.keys {
			if !key.nullsMatch && keys[i].IsNull(row) && f.failed == nil {
				f.closeness, f.failed = nullKey, key.own
			}
		}
		if f.closeness != nullKey {
			x.byKey[hash] = append(x.byKey[hash], int32(row))
			x.sieve[hash>>6%uint64(len(x.sieve))] |= 1 << (hash & 63)
		}
	}
}

// hashLoosely gives one hash to the keys that differ only in case, spaces and leading zeros.
func (x *examiner) hashLoosely(keys []*vector.Vector, rows int) []uint64 {
	loose := slices.Clone(keys)
	for i, key := range keys {
		if isText(x.hop.keys[i].own.Type()) {
			loose[i] = loosen(key, rows)
		}
	}
	x.hashes = vector.Hash(x.hashes, loose, rows)
	return x.hashes
}

// loosen drops the spaces of each text and the zeros that start a number in it, and puts it in lower case.
func loosen(texts *vector.Vector, rows int) *vector.Vector {
	loose := vector.New(types.String, rows)
	var value []byte
	for row := range rows {
		value = value[:0]
		inNumber := false
		for _, r := range string(texts.Bytes(row)) {
			if unicode.IsSpace(r) || r == '0' && !inNumber {
				continue
			}
			inNumber = r >= '0' && r <= '9'
			value = utf8.AppendRune(value, unicode.ToLower(r))
		}
		if texts.IsNull(row) {
			loose.AppendNull()
		} else {
			loose.AppendBytes(value)
		}
	}
	return loose
}

// candidates returns the subjects whose loose key has a hash.
func (x *examiner) candidates(hash uint64) []int32 {
	if x.sieve[hash>>6%uint64(len(x.sieve))]&(1<<(hash&63)) == 0 {
		return nil
	}
	return x.byKey[hash]
}

func (x *examiner) hashPartners(partners *vector.Batch) []uint64 {
	keys := make([]*vector.Vector, len(x.theirKeys))
	for i, key := range x.theirKeys {
		keys[i] = key.eval(partners)
	}
	return x.hashLoosely(keys, partners.Len)
}

// run examines all of the hop's partners.
func (x *examiner) run() error {
	retracted, err := x.retractedRows()
	if err != nil {
		return err
	}
	return x.hop.partners(func(partners *vector.Batch) error { return x.add(partners, retracted) })
}

// retractedRows counts, by their encoding, the candidates that are taken back.
func (x *examiner) retractedRows() (map[string]int, error) {
	retracted, held := map[string]int{}, int64(0)
	if !x.hop.nets {
		return retracted, nil
	}
	return retracted, x.hop.partners(func(partners *vector.Batch) error {
		if partners.Kinds == nil {
			return nil
		}
		for row, hash := range x.hashPartners(partners) {
			if partners.Kind(row).Retracts() && x.candidates(hash) != nil {
				encoded := string(vector.AppendRow(nil, partners.Columns, row))
				if retracted[encoded] == 0 {
					held += int64(len(encoded) + entryBytes)
				}
				retracted[encoded]++
			}
		}
		return x.env.checkRoom(held)
	})
}

// add examines some partners, apart from those that are retracted.
func (x *examiner) add(partners *vector.Batch, retracted map[string]int) error {
	var own, theirs []int32
	for row, hash := range x.hashPartners(partners) {
		subjects := x.candidates(hash)
		if subjects == nil || partners.Kind(row).Retracts() {
			continue
		}
		if len(retracted) > 0 {
			encoded := string(vector.AppendRow(nil, partners.Columns, row))
			if retracted[encoded] > 0 {
				retracted[encoded]--
				continue
			}
		}
		for _, subject := range subjects {
			own, theirs = append(own, subject), append(theirs, int32(row))
			if len(own) < vector.BatchRows {
				continue
			}
			if err := x.compare(own, partners, theirs); err != nil {
				return err
			}
			own, theirs = own[:0], theirs[:0]
		}
	}
	return x.compare(own, partners, theirs)
}

// compare tests the pairs of subject own[i] and partner theirs[i].
func (x *examiner) compare(own []int32, partners *vector.Batch, theirs []int32) error {
	if len(own) == 0 {
		return x.env.Context.Err()
	}
	x.compared += int64(len(own))
	pairs := rowSet{x.pairs, &vector.Batch{Len: len(own)}}
	pairs.Columns = slices.Concat(x.subjects.Take(own).Columns, partners.Take(theirs).Columns)
	found := x.test(pairs.Batch)
	// nearest has, for each subject that has come nearer, the pair in which it did.
	nearest := map[int32]int32{}
	var matching []int32
	for i, subject := range own {
		best := &x.findings[subject]
		count := best.partners
		if found[i].isNearerThan(best, x.version != nil) {
			*best, nearest[subject] = found[i], int32(i)
		}
		if found[i].closeness == paired {
			count, matching = count+1, append(matching, int32(i))
		}
		best.partners = count
	}
	for subject, i := range nearest {
		x.findings[subject].pair = pairs.take(i)
	}
	if x.extended == nil {
		return x.env.Context.Err()
	}
	x.extended.AppendRows(pairs.Batch, matching)
	return cmp.Or(x.env.checkRoom(x.extended.Size()), x.env.Context.Err())
}

// test returns a finding for each pair, without the pair itself.
func (x *examiner) test(pairs *vector.Batch) []finding {
	found := make([]finding, pairs.Len)
	for i := range found {
		found[i].closeness = paired
	}
	for _, c := range x.checks {
		truths := c.truth.eval(pairs)
		var failing []int32
		for i := range found {
			if found[i].failed == nil && !isTrue(truths, i) {
				found[i].closeness, found[i].failed, failing = c.closeness, c.condition, append(failing, int32(i))
			}
		}
		if len(c.bounds) > 0 && len(failing) > 0 {
			c.measure(pairs.Take(failing), failing, found)
		}
	}
	if x.version != nil {
		for i, version := range x.version.eval(pairs).Ints[:pairs.Len] {
			found[i].version = version
		}
	}
	return found
}

// measure gives the findings of some pairs, which have failed the check, the bound that they missed by most.
func (c *check) measure(pairs *vector.Batch, places []int32, found []finding) {
	for b := range c.bounds {
		times, bases := c.times[b][0].eval(pairs), c.times[b][1].eval(pairs)
		for i, place := range places {
			if times.IsNull(i) || bases.IsNull(i) {
				continue
			}
			f, missed := &found[place], finding{bound: &c.bounds[b], apart: times.Ints[i] - bases.Ints[i]}
			if f.bound == nil || missed.miss() > f.miss() {
				f.bound, f.apart = missed.bound, missed.apart
			}
		}
	}
}
