package state_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
	. "github.com/streamsql/streamsql/state/internal/statetest"
)

func randomKey(h *Harness) []byte {
	if h.IntN(500) == 0 {
		return [][]byte{{}, {0}, {0xff}, {0xff, 0xff}, bytes.Repeat([]byte("long"), 100)}[h.IntN(5)]
	}
	return fmt.Appendf(nil, "%02d/%d", h.IntN(20), h.IntN(400))
}

func randomValue(h *Harness) []byte {
	if h.IntN(4000) == 0 {
		return h.Bytes(70_000)
	}
	return h.Bytes([]int{0, 8, 8, 9, 150, 300}[h.IntN(6)])
}

func expectValue(h *Harness, model map[string]string, key, value []byte, found bool, err error) {
	if want, present := model[string(key)]; err != nil || found != present || found && string(value) != want {
		h.Fatalf("key %q: got %x, %v, %v; want %x, %v", key, value, found, err, want, present)
	}
}

// runModel alternates rounds of changes with commits and returns to the last commit.
func runModel(h *Harness, open func(), round func(model map[string]string)) {
	model, committed := map[string]string{}, map[string]string{}
	spilled := false
	open()
	defer h.AwaitCheckpoint()
	for range 60 {
		round(model)
		spilled = spilled || h.Scope.Spilled()
		switch h.IntN(10) {
		case 0, 1, 2:
			h.Checkpoint()
			committed = maps.Clone(model)
		case 3, 4:
			h.Commit()
			committed = maps.Clone(model)
		case 5:
			h.Revert()
			model = maps.Clone(committed)
			open()
		}
	}
	h.RequireSpill(spilled)
}

func TestMapAgreesWithModel(t *testing.T) {
	InEachSetting(t, func(h *Harness) {
		var m *state.Map
		runModel(h, func() { m = Must(h.Scope.Child("a/b").Map("m")) }, func(model map[string]string) {
			keys := make([][]byte, h.IntN(1500))
			for i := range keys {
				keys[i] = randomKey(h)
			}
			if h.IntN(2) == 0 {
				Check(h, m.Prefetch(len(keys), func(dst []byte, i int) []byte { return append(dst, keys[i]...) }))
			}
			deletions := []int{1, 1, 1, 12}[h.IntN(4)]
			half := len(keys) / 2
			for _, key := range keys[:half] {
				changeMap(h, m, model, key, deletions)
			}
			keyOf, next := func(dst []byte, i int) []byte { return append(dst, keys[half+i]...) }, half
			Check(h, m.EachPrefetched(len(keys)-half, keyOf, func(i int) error {
				if half+i != next {
					h.Fatalf("key %d was visited in place of %d", half+i, next)
				}
				changeMap(h, m, model, keys[next], deletions)
				next++
				return nil
			}))
			Check(h, m.Trim())
			if h.IntN(8) == 0 {
				got, visits := map[string]string{}, 0
				Check(h, m.Each(func(key, value []byte) error {
					got[string(key)], visits = string(value), visits+1
					return nil
				}))
				if !maps.Equal(got, model) || visits != len(model) {
					h.Fatalf("Each gave %d entries, want %d", visits, len(model))
				}
			}
		})
	})
}

func changeMap(h *Harness, m *state.Map, model map[string]string, key []byte, deletions int) {
	switch h.IntN(4 + deletions) {
	case 0:
		value, found, err := m.Get(key)
		expectValue(h, model, key, value, found, err)
	case 1, 2:
		value := randomValue(h)
		m.Put(key, value)
		model[string(key)] = string(value)
	case 3:
		value, found, err := m.Update(key, 8)
		expectValue(h, model, key, value, found, err)
		if !found && !bytes.Equal(value, make([]byte, 8)) {
			h.Fatalf("a new value is %x", value)
		}
		copy(value, h.Bytes(4))
		model[string(key)] = string(value)
	default:
		m.Delete(key)
		delete(model, string(key))
	}
}

func TestMapOfShortLivedKeysStaysSmall(t *testing.T) {
	h := New(t, "", AmpleMemory)
	m := Must(h.Scope.Map("m"))
	for i := range int64(200_000) {
		m.Put(vector.AppendIntKey(nil, i), make([]byte, 20))
		m.Delete(vector.AppendIntKey(nil, i-100))
		if i%1000 == 0 {
			Check(t, m.Trim())
		}
	}
	if stats := h.Scope.Stats(); stats.PeakBytes > 512<<10 || stats.PeakRows != 100 {
		t.Errorf("stats = %+v", stats)
	}
}

// A map in memory merges its runs late, which Must not let outdated entries pile up.
func TestCommitsOfAResidentMapStayInProportion(t *testing.T) {
	const keys, changesPerCommit, valueBytes = 2000, 200, 100
	h := New(t, "", AmpleMemory)
	m := Must(h.Scope.Map("m"))
	for i := range int64(20 * keys) {
		m.Put(vector.AppendIntKey(nil, i%keys), h.Bytes(valueBytes))
		if (i+1)%changesPerCommit == 0 {
			h.Commit()
			if stored := h.DB.StoredBytes("test"); stored > 5*keys*valueBytes {
				t.Fatalf("after %d changes, %d keys take %d bytes", i+1, keys, stored)
			}
		}
	}
}

func TestSortedMapAgreesWithModel(t *testing.T) {
	InEachSetting(t, func(h *Harness) {
		var m *state.SortedMap
		runModel(h, func() { m = Must(h.Scope.SortedMap("m")) }, func(model map[string]string) {
			changed := make([][]byte, h.IntN(1500))
			for i := range changed {
				changed[i] = randomKey(h)
			}
			Check(h, m.Prefetch(len(changed)/2, func(dst []byte, i int) []byte { return append(dst, changed[i]...) }))
			for _, key := range changed {
				switch h.IntN(5) {
				case 0:
					value, found, err := m.Get(key)
					expectValue(h, model, key, value, found, err)
				case 1:
					m.Delete(key)
					delete(model, string(key))
				default:
					value := randomValue(h)
					m.Put(key, value)
					model[string(key)] = string(value)
				}
			}
			keys := slices.Sorted(maps.Keys(model))
			for range 8 {
				keys = scanAndThin(h, m, model, keys)
			}
			Check(h, m.Trim())
		})
	})
}

// scanAndThin checks a range both ways, sometimes after deleting a stretch at one of its ends.
func scanAndThin(h *Harness, m *state.SortedMap, model map[string]string, keys []string) []string {
	r := []state.Range{
		{}, {From: randomKey(h)}, {To: randomKey(h)}, {From: randomKey(h), To: randomKey(h)}, {Prefix: []byte{0xff}},
		{Prefix: fmt.Appendf(nil, "%02d/", h.IntN(20))}, {Prefix: []byte("1"), From: randomKey(h), To: randomKey(h)},
	}[h.IntN(7)]
	want := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return !strings.HasPrefix(key, string(r.Prefix)) || key < string(r.From) || r.To != nil && key >= string(r.To)
	})
	for _, way := range []struct {
		scan    func(state.Range, func(key, value []byte) bool) error
		extreme func(state.Range) (key, value []byte, err error)
	}{{m.Ascend, m.First}, {m.Descend, m.Last}} {
		for range h.IntN(2) * h.IntN(60) {
			key, value, err := way.extreme(r)
			Check(h, err)
			if (key == nil) != (len(want) == 0) ||
				key != nil && (string(key) != want[0] || string(value) != model[want[0]]) {
				h.Fatalf("the extreme of %q is %q, want the first of %d", r, key, len(want))
			}
			if key != nil {
				delete(model, want[0])
				m.Delete(key)
				want = want[1:]
			}
		}
		var got []string
		Check(h, way.scan(r, func(key, value []byte) bool {
			expectValue(h, model, key, value, true, nil)
			got = append(got, string(key))
			return true
		}))
		if !slices.Equal(got, want) {
			h.Fatalf("%q has %d keys, want %d", r, len(got), len(want))
		}
		slices.Reverse(want)
	}
	return slices.DeleteFunc(keys, func(key string) bool { _, present := model[key]; return !present })
}

func TestSpilledQueueJumpsItsDeletions(t *testing.T) {
	h := New(t, "", 8<<20)
	m := Must(h.Scope.SortedMap("m"))
	const count = 20_000
	for i := range int64(count) {
		m.Put(vector.AppendIntKey(nil, i), nil)
	}
	Check(t, m.Spill())
	for i := range int64(count / 4) {
		for _, end := range []struct {
			find func(state.Range) (key, value []byte, err error)
			want int64
		}{{m.First, i}, {m.Last, count - 1 - i}} {
			key, _, err := end.find(state.Range{})
			Check(t, err)
			if vector.IntKey(key) != end.want {
				t.Fatalf("got %d, want %d", vector.IntKey(key), end.want)
			}
			m.Delete(key)
		}
	}
	if gaps, to := m.Gaps(); gaps != 2 || vector.IntKey(to) < count/4-2*state.MinGap {
		t.Errorf("%d gaps, the first ending at %d", gaps, vector.IntKey(to))
	}
}
