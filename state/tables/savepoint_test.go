package tables

import (
	"maps"
	"slices"
	"testing"

	. "github.com/streamsql/streamsql/state/internal/statetest"
)

func newKeyedModel(h *Harness) *tableModel {
	m := &tableModel{Harness: h, table: Must(Open(h.Scope, itemColumns)), logged: map[int64]item{}}
	Check(h, m.table.CreateIndex(Index{Name: PrimaryKey, Columns: []int{0}, Unique: true}))
	return m
}

func (m *tableModel) copy() *tableModel {
	return &tableModel{m.Harness, m.table, slices.Clone(m.items), maps.Clone(m.logged), m.lastKey}
}

func (m *tableModel) requireItems() {
	m.Helper()
	if got, _ := contentOf(m, m.table); !slices.Equal(got, m.items) {
		m.Fatalf("the table has %d rows, which are not the %d expected", len(got), len(m.items))
	}
}

func TestASavepointUndoesOnlyWhatFollowsIt(t *testing.T) {
	InEachSetting(t, func(h *Harness) {
		m := newKeyedModel(h)
		for i := range 30 {
			before, savepoint := m.copy(), Must(m.table.Savepoint())
			m.change()
			m.change()
			if h.IntN(2) == 0 {
				savepoint.Release()
			} else {
				savepoint.Rollback()
				m = before
			}
			if i%7 == 0 {
				h.Commit()
			}
			m.requireItems()
		}
		h.Commit()
		Check(h, m.table.Rollback())
		m.requireItems()
	})
}

func TestAForkAndItsTableChangeApart(t *testing.T) {
	InEachSetting(t, func(h *Harness) {
		m := newKeyedModel(h)
		for range 6 {
			m.change()
			fork, base, scope := m.copy(), Must(m.table.Snapshot()), h.DB.NewScope()
			fork.table = base.Fork(scope)
			for range 3 {
				fork.change()
				m.change()
				h.Commit()
				fork.requireItems()
				m.requireItems()
			}
			last := Must(fork.table.Snapshot())
			Check(h, scope.Close())
			base.Close()
			if got, _ := scanItems(h, last); !slices.Equal(got, fork.items) {
				h.Fatal("a fork's snapshot does not outlast the fork")
			}
			last.Close()
		}
	})
}
