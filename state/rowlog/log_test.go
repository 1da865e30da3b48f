package rowlog_test

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/streamsql/streamsql/internal/record"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/internal/statetest"
	"github.com/streamsql/streamsql/state/rowlog"
)

// row is what the model keeps of a live row. Rows of one key and value are twins.
type row struct {
	key, value, expiry int64
	matches            int
}

const keys = 300

var columns = []types.Type{types.BigInt, types.BigInt, types.String}

// hashOf gives every two keys the same hash.
func hashOf(key int64) rowlog.Hash { return rowlog.HashOf(uint64(key/2+1) * 0x9e3779b97f4a7c15) }

// rig drives a log in rounds, beside a slice of the rows that it should have, in order of arrival.
type rig struct {
	*statetest.Harness
	options rowlog.Options
	log     *rowlog.Log
	model   []row
	floor   int64
	spilled bool
}

func (r *rig) open() { r.log = statetest.Must(rowlog.Open(r.Scope, "rows", r.options)) }

func (r *rig) read(stored rowlog.Row) row {
	field := func(i int) int64 { return r.options.Layout.Column(i, [][]byte{stored.Record()}).Ints[0] }
	return row{key: field(0), value: field(1), expiry: stored.Expiry(), matches: stored.Matches()}
}

// append adds rows to the log and links them. Retractions are dead from the start, as in a join.
func (r *rig) append(rows []row, retractions bool) []rowlog.Ref {
	batch := vector.NewBatch(columns, len(rows))
	var hashes []rowlog.Hash
	var expiries []int64
	for _, one := range rows {
		batch.Columns[0].AppendInt(one.key)
		batch.Columns[1].AppendInt(one.value)
		batch.Columns[2].AppendBytes([]byte(strings.Repeat("x", int(one.value)*20)))
		batch.Len++
		hashes, expiries = append(hashes, hashOf(one.key)), append(expiries, one.expiry)
	}
	refs := r.log.Append(nil, batch, hashes, expiries)
	for _, ref := range refs {
		if retractions {
			r.log.Row(ref).Kill()
		}
	}
	r.log.Link(refs, hashes)
	return refs
}

func (r *rig) draw(n int) (rows []row) {
	for range n {
		drawn := row{key: r.Int64N(keys), value: r.Int64N(8), expiry: math.MaxInt64}
		if r.options.Timed {
			drawn.expiry = r.floor + r.Int64N(400)
		}
		rows = append(rows, drawn)
	}
	return rows
}

func (r *rig) recall() {
	var room atomic.Int64
	room.Store(math.MaxInt64)
	statetest.Check(r, r.log.Recall(r.floor, &room))
}

func (r *rig) endRound() {
	statetest.Check(r, r.log.Release())
	r.floor += r.Int64N(4)
	r.model = slices.DeleteFunc(r.model, func(one row) bool { return one.expiry < r.floor })
	statetest.Check(r, r.log.EndRound(r.floor))
	r.spilled = r.spilled || r.log.Spilled()
}

func (r *rig) insert() {
	rows := r.draw(1 + r.IntN(800))
	r.append(rows, false)
	r.model = append(r.model, rows...)
}

// retract removes the newest twins of some rows, where they have any.
func (r *rig) retract() {
	rows := r.draw(1 + r.IntN(200))
	refs := r.append(rows, true)
	for _, ref := range refs {
		r.log.WantTwin(r.log.Row(ref))
	}
	r.recall()
	for i, ref := range refs {
		at := len(r.model) - 1
		for at >= 0 && (r.model[at].key != rows[i].key || r.model[at].value != rows[i].value) {
			at--
		}
		twin, found := r.log.Twin(r.log.Row(ref), r.floor)
		if found != (at >= 0) || found && r.read(twin) != r.model[at] {
			r.Fatalf("the twin of %v: found is %v, and the model has it at %d", rows[i], found, at)
		}
		if found {
			twin.Kill()
			r.model = slices.Delete(r.model, at, at+1)
		}
	}
}

// probe finds the rows of one hash, by a recall or a few at a time, and counts a partner for each.
func (r *rig) probe() {
	search := &rowlog.Search{Key: hashOf(r.Int64N(keys)), Floor: r.floor, Earliest: r.floor, Latest: math.MaxInt64}
	if r.options.Timed {
		search.Earliest, search.Latest = r.floor+r.Int64N(50), r.floor+200+r.Int64N(200)
	}
	var got, want []row
	match := func(found rowlog.Row) {
		got = append(got, r.read(found))
		found.SetMatches(found.Matches() + 1)
	}
	if r.IntN(2) == 0 {
		r.log.WantKey(search.Key)
		r.recall()
	} else {
		statetest.Check(r, r.log.EachCold(search, func(rows []rowlog.Row) error {
			for _, found := range rows {
				match(found)
			}
			return nil
		}))
	}
	for _, ref := range r.log.Partners(search, r.log.Heads(nil, []rowlog.Hash{search.Key})[0]) {
		match(r.log.Row(ref))
	}
	for i, one := range r.model {
		if hashOf(one.key) == search.Key && one.expiry >= search.Earliest && one.expiry <= search.Latest {
			want = append(want, one)
			r.model[i].matches++
		}
	}
	if !slices.Equal(got, want) {
		r.Fatalf("the partners of %+v are\n%v, want\n%v", search, got, want)
	}
}

// expire takes the rows without partners that are due next, and moves the floor past them.
func (r *rig) expire() {
	if !r.options.Timed {
		return
	}
	until := r.floor + r.Int64N(20)
	notDue := func(one row) bool { return one.expiry >= until || one.matches > 0 }
	want := slices.DeleteFunc(slices.Clone(r.model), notDue)
	slices.SortStableFunc(want, func(a, b row) int { return cmp.Compare(a.expiry, b.expiry) })
	var got []row
	for due := r.log.Due(r.floor, until, 4<<10); ; due.Take() {
		found, expiry, err := due.Peek()
		statetest.Check(r, err)
		if expiry == math.MaxInt64 {
			break
		}
		got = append(got, r.read(found))
	}
	if !slices.Equal(got, want) {
		r.Fatalf("due from %d to %d are\n%v, want\n%v", r.floor, until, got, want)
	}
	r.floor = until
}

func TestLogAgreesWithASliceOfRows(t *testing.T) {
	for name, options := range map[string]rowlog.Options{
		"plain": {}, "timed": {Timed: true, TimeBucket: 50}, "by record": {IndexRecords: true},
		"timed by record": {Timed: true, TimeBucket: 1000, IndexRecords: true},
	} {
		options.Layout, options.KeyBuckets = record.NewLayout(columns), 4
		t.Run(name, func(t *testing.T) {
			statetest.InEachSetting(t, func(h *statetest.Harness) {
				runAgainstModel(&rig{Harness: h, options: options})
			})
		})
	}
}

func runAgainstModel(r *rig) {
	r.open()
	var committed rig
	rounds := []func(){r.insert, r.insert, r.retract, r.probe, r.probe, r.expire}
	for round := 1; round <= 120; round++ {
		rounds[r.IntN(len(rounds))]()
		r.endRound()
		switch {
		case round%9 == 0:
			r.Checkpoint()
			committed.model, committed.floor = slices.Clone(r.model), r.floor
		case round%40 == 0:
			r.Revert()
			r.open()
			r.model, r.floor = slices.Clone(committed.model), committed.floor
		}
	}
	r.AwaitCheckpoint()
	r.RequireSpill(r.spilled)
}

func TestExpiredRowsLeaveMemoryAndDisk(t *testing.T) {
	statetest.InEachSetting(t, func(h *statetest.Harness) {
		options := rowlog.Options{Layout: record.NewLayout(columns), KeyBuckets: 4, Timed: true, TimeBucket: 50}
		r := &rig{Harness: h, options: options}
		r.open()
		for range 20 {
			r.insert()
			r.endRound()
		}
		r.Commit()
		if rows := r.Scope.Stats().Rows; rows < int64(len(r.model)) || r.DB.StoredBytes("test") < 20*rows {
			h.Fatalf("%d rows take %d bytes, and the model has %d", rows, r.DB.StoredBytes("test"), len(r.model))
		}
		r.floor += 1000
		r.endRound()
		r.Commit()
		if rows, stored := r.Scope.Stats().Rows, r.DB.StoredBytes("test"); rows > 0 || stored > 100 {
			h.Errorf("%d rows and %d stored bytes are left", rows, stored)
		}
	})
}
