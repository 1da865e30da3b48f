package source

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/vector"
)

// transactions tracks which positions make one source change. A source's transaction and a pushed one
// that overlap count as one.
type transactions struct {
	// depth is how many have begun and not ended, and first is where the earliest of them began.
	depth int
	first vector.Position
	// committed are those that have ended in the step under way.
	committed []flow.Transaction
	// pushed is set from Merge.Begin until that transaction's rows are taken, and allPushed from Merge.Commit.
	pushed, allPushed bool
}

// ofStep returns the transactions of the step that has been gathered, and starts on the next step's.
func (t *transactions) ofStep() []flow.Transaction {
	all := t.committed
	t.committed = nil
	if t.depth > 0 {
		all = append(all, flow.Transaction{First: t.first, Last: flow.Uncommitted})
	}
	return all
}

func (m *Merge) enterTransaction() {
	t := &m.transactions
	if t.depth == 0 {
		t.first = m.next
	}
	t.depth++
}

// leaveTransaction gives the commit a position of its own, so that it lies within the step even if the
// transaction's last row came in an earlier one.
func (m *Merge) leaveTransaction() {
	t := &m.transactions
	t.depth--
	if t.depth == 0 {
		t.committed = append(t.committed, flow.Transaction{First: t.first, Last: m.event() + 1})
	}
}

// begin starts a transaction of the top partition, unless it is in one.
func (m *Merge) begin(p *partition) {
	if !p.inTransaction {
		p.inTransaction = true
		p.updateUrgency()
		m.enterTransaction()
	}
}

// commit ends a partition's transaction, if it is in one.
func (m *Merge) commit(p *partition) {
	if p.inTransaction {
		p.inTransaction = false
		p.updateUrgency()
		m.leaveTransaction()
	}
}

// Begin starts a transaction that holds all that is pushed until Commit.
func (m *Merge) Begin() {
	if !m.transactions.pushed {
		m.enterTransaction()
	}
	m.transactions.pushed, m.transactions.allPushed = true, false
}

// Commit lets the pushed transaction end as soon as its rows have been taken.
func (m *Merge) Commit() { m.transactions.allPushed = m.transactions.pushed }

// InTransaction reports whether the steps so far have ended inside a transaction.
func (m *Merge) InTransaction() bool { return m.transactions.depth > 0 && !m.finished }

func (m *Merge) commitPushed() {
	if m.transactions.allPushed && !slices.ContainsFunc(m.streams, (*stream).hasStoredRowsLeft) {
		m.transactions.pushed, m.transactions.allPushed = false, false
		m.leaveTransaction()
	}
}

// hasStoredRowsLeft relies on each step polling the quiet partitions, which makes those with pushed rows due.
func (s *stream) hasStoredRowsLeft() bool {
	return s.table.Kind != schema.External && !s.partitions[0].isQuiet && !s.partitions[0].ended
}
