package tables

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	. "github.com/streamsql/streamsql/state/internal/statetest"
)

var itemColumns = []types.Type{types.BigInt, types.BigInt, types.String}

// item is a row whose key is primary and whose group is indexed. Group 0 is stored as NULL.
type item struct {
	key, group int64
	note       string
}

func itemBatch(items ...item) *vector.Batch {
	batch := vector.NewBatch(itemColumns, len(items))
	for _, i := range items {
		row := []types.Value{{Int: i.key}, {Int: i.group, Null: i.group == 0}, {Bytes: i.note}}
		batch.AppendValues(vector.Insert, row)
	}
	return batch
}

func itemAt(batch *vector.Batch, i int) item {
	return item{batch.Columns[0].Ints[i], batch.Columns[1].Ints[i], string(batch.Columns[2].Bytes(i))}
}

func scanItems(t testing.TB, snapshot *Snapshot) (items []item, ids []int64) {
	Check(t, snapshot.Scan([]int{0, 1, 2, RowID}).Each(func(batch *vector.Batch) error {
		for i := range batch.Len {
			items = append(items, itemAt(batch, i))
		}
		ids = append(ids, batch.Columns[3].Ints...)
		return nil
	}))
	return items, ids
}

func contentOf(t testing.TB, table *Table) (items []item, ids []int64) {
	snapshot := Must(table.Snapshot())
	defer snapshot.Close()
	return scanItems(t, snapshot)
}

// tableModel is a table beside what it should hold, and beside what its changelog says it holds.
type tableModel struct {
	*Harness
	table   *Table
	items   []item
	logged  map[int64]item
	lastKey int64
}

func (m *tableModel) log(changes *vector.Batch) error {
	for i := range changes.Len {
		row := itemAt(changes, i)
		present, found := m.logged[row.key]
		if retracts := changes.Kind(i).Retracts(); retracts != found || retracts && present != row {
			m.Fatalf("%v %v meets %v", changes.Kind(i), row, present)
		} else if m.logged[row.key] = row; retracts {
			delete(m.logged, row.key)
		}
	}
	return nil
}

func (m *tableModel) item(key int64) item {
	return item{key, m.Int64N(50), strings.Repeat("x", m.IntN(60))}
}

func (m *tableModel) change() {
	count := []int{1, 1, 1, 3, 40, 700, 2500}[m.IntN(7)]
	var rows []item
	switch kind := m.IntN(5); kind {
	case 0, 1:
		for range count {
			m.lastKey++
			rows = append(rows, m.item(m.lastKey))
		}
		Check(m, m.table.Insert(itemBatch(rows...)))
		Check(m, m.log(itemBatch(rows...)))
		m.items = append(m.items, rows...)
	case 2:
		m.upsert(count)
	default:
		_, ids := contentOf(m, m.table)
		places := m.Perm(len(ids))[:min(count, len(ids))]
		if m.IntN(2) == 0 {
			slices.Sort(places)
		}
		var chosen []int64
		for _, place := range places {
			m.items[place] = m.item(m.items[place].key)
			if kind == 4 {
				m.items[place].key = -1
			}
			chosen, rows = append(chosen, ids[place]), append(rows, m.items[place])
		}
		if kind == 3 {
			Check(m, m.table.Update(chosen, itemBatch(rows...), m.log))
		} else {
			Check(m, m.table.Delete(chosen, m.log))
		}
		m.items = slices.DeleteFunc(m.items, func(i item) bool { return i.key < 0 })
	}
}

func (m *tableModel) upsert(count int) {
	places := map[int64]int{}
	for place, i := range m.items {
		places[i.key] = place
	}
	var rows []item
	for range count {
		row := m.item(m.Int64N(m.lastKey + 1))
		if _, found := places[row.key]; !found {
			places[row.key], m.items = len(m.items), append(m.items, row)
		}
		rows, m.items[places[row.key]] = append(rows, row), row
	}
	Check(m, m.table.Upsert(itemBatch(rows...), m.log))
}

func (m *tableModel) verify(snapshot *Snapshot, want []item) {
	if got, _ := scanItems(m, snapshot); !slices.Equal(got, want) || snapshot.Rows() != int64(len(want)) {
		m.Fatalf("scanned %d rows of %d, want %d", len(got), snapshot.Rows(), len(want))
	}
	probes := itemBatch(m.item(m.Int64N(m.lastKey+1)), item{}, m.item(m.lastKey))
	for column, index := range []string{PrimaryKey, "by group"} {
		found := make([][]item, probes.Len)
		keys := probes.Pick([]int{column})
		Check(m, snapshot.Lookup(index, keys, probes.Len, []int{0, 1, 2}, func(by []int32, rows *vector.Batch) error {
			for i, probe := range by {
				found[probe] = append(found[probe], itemAt(rows, i))
			}
			return nil
		}))
		for p, got := range found {
			probe := itemAt(probes, p)
			matching := slices.DeleteFunc(slices.Clone(want), func(i item) bool {
				return column == 0 && i.key != probe.key || column == 1 && i.group != probe.group
			})
			if !slices.Equal(got, matching) {
				m.Fatalf("index %q found %d rows for %v, want %d", index, len(got), probe, len(matching))
			}
		}
	}
}

func itemTable(h *Harness, indexes ...Index) *Table {
	table := Must(Open(h.Scope, itemColumns))
	for _, index := range indexes {
		Check(h, table.CreateIndex(index))
	}
	return table
}

var (
	itemKey     = Index{Name: PrimaryKey, Columns: []int{0}, Unique: true}
	itemByGroup = Index{Name: "by group", Columns: []int{1}}
)

func TestTableAgreesWithModel(t *testing.T) {
	InEachSetting(t, func(h *Harness) {
		m := &tableModel{Harness: h, table: itemTable(h, itemKey, itemByGroup), logged: map[int64]item{}}
		h.Commit()
		committed, committedLog := slices.Clone(m.items), maps.Clone(m.logged)
		for range 45 {
			earlier, earlierItems := Must(m.table.Snapshot()), slices.Clone(m.items)
			m.change()
			m.change()
			if h.IntN(10) == 0 {
				m.table.DropIndex(itemByGroup.Name)
				Check(h, m.table.CreateIndex(itemByGroup))
			}
			if h.IntN(4) > 0 {
				h.Commit()
				committed, committedLog = slices.Clone(m.items), maps.Clone(m.logged)
			}
			m.verify(earlier, earlierItems)
			if earlier.Close(); h.IntN(4) == 0 {
				h.Revert()
				m.table, m.items, m.logged = itemTable(h), slices.Clone(committed), maps.Clone(committedLog)
			}
		}
		for _, i := range m.items {
			if m.logged[i.key] != i || len(m.logged) != len(m.items) {
				h.Fatalf("the changelog gives %v for %v", m.logged[i.key], i)
			}
		}
		_, ids := contentOf(h, m.table)
		Check(h, m.table.Delete(ids, nil))
		if h.Commit(); h.DB.StoredBytes("test") > 100 {
			h.Errorf("an empty table takes %d bytes", h.DB.StoredBytes("test"))
		}
	})
}

func TestUniqueIndexes(t *testing.T) {
	h := New(t, "", AmpleMemory)
	table := itemTable(h, itemKey, Index{Name: "one each", Columns: []int{1}, Unique: true})
	original := []item{{1, 0, "null"}, {2, 0, "null too"}, {3, 7, "seven"}}
	Check(t, table.Insert(itemBatch(original...)))
	h.Commit()
	update := func(ids []int64, rows ...item) error {
		return errors.Join(table.Update(ids, itemBatch(rows...), nil), table.CheckUnique())
	}
	for name, refused := range map[string]struct {
		change func() error
		index  string
		key    int64
	}{
		"insert":         {func() error { return table.Insert(itemBatch(item{key: 4}, item{key: 2})) }, PrimaryKey, 2},
		"within a batch": {func() error { return table.Insert(itemBatch(item{key: 4}, item{key: 4})) }, PrimaryKey, 4},
		"upsert":         {func() error { return table.Upsert(itemBatch(item{key: 1, group: 7}), nil) }, "one each", 7},
		"update":         {func() error { return update([]int64{0}, item{key: 3}) }, PrimaryKey, 3},
		"new index": {func() error {
			Check(t, table.Insert(itemBatch(item{4, 0, "seven"})))
			return table.CreateIndex(Index{Name: "notes", Columns: []int{2}, Unique: true})
		}, "notes", 0},
	} {
		var duplicate *DuplicateError
		err := refused.change()
		if !errors.As(err, &duplicate) || duplicate.Index != refused.index || duplicate.Key[0].Int != refused.key {
			t.Errorf("%s: %#v", name, err)
		}
		Check(t, table.Rollback())
		if got, _ := contentOf(t, table); !slices.Equal(got, original) {
			t.Errorf("%s left %v", name, got)
		}
	}
	Check(t, update([]int64{0, 1, 2}, item{key: 2}, item{key: 3}, item{key: 4}))
	if table.Insert(itemBatch(item{key: 1})) != nil || table.Insert(itemBatch(item{key: 3})) == nil {
		t.Error("the index did not follow the shifted keys")
	}
}

func TestApplyKeepsAMultiset(t *testing.T) {
	sorted := func(items []item) []string { return slices.Sorted(slices.Values(FormatRows(itemBatch(items...)))) }
	InEachSetting(t, func(h *Harness) {
		table := itemTable(h, Index{Name: PrimaryKey, Columns: []int{0, 1, 2}})
		var present []item
		for range 30 {
			changes := vector.NewBatch(itemColumns, 0)
			for range h.IntN(600) {
				row, kind := item{key: h.Int64N(30), group: h.Int64N(3)}, vector.Kind(h.IntN(4))
				if !kind.Retracts() {
					present = append(present, row)
				} else if at := slices.Index(present, row); at >= 0 {
					present = slices.Delete(present, at, at+1)
				} else {
					continue
				}
				changes.AppendValues(kind, itemBatch(row).Row(0))
			}
			Check(h, table.Apply(changes))
			h.Commit()
			got, _ := contentOf(h, table)
			if !slices.Equal(sorted(got), sorted(present)) {
				h.Fatalf("%d rows, want %d", len(got), len(present))
			}
		}
	})
}

func TestSingleInsertsMakeFewChunks(t *testing.T) {
	h := New(t, "", AmpleMemory)
	table := itemTable(h, itemKey)
	for key := range int64(3000) {
		Check(t, table.Insert(itemBatch(item{key: key * 7919 % 3001})))
		h.Commit()
	}
	if chunks, bytes := len(table.list.Chunks), h.DB.StoredBytes("test"); chunks > 14 || bytes > 3000*50 {
		t.Errorf("%d chunks and %d bytes", chunks, bytes)
	}
}
