package engine

import (
	"context"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/schema"
)

// A server keeps its log, as PostgreSQL does for a replication slot, while a job or a view may need it. That
// may end with a DROP, or with a job or a view that fails as it starts.

// noteLogTables finds the tables that lead to those servers, before a statement that may drop them.
func (st *statement) noteLogTables() {
	found := st.db.host.Holds.NoteTables(func(name string) connector.Log {
		table, err := st.names.Table(name)
		if err != nil || table == nil || table.Kind != schema.External {
			return nil
		}
		return table.Connector.Traits().Log
	})
	st.session.mu.Lock()
	defer st.session.mu.Unlock()
	st.session.logTables = append(st.session.logTables, found...)
	st.session.mayHaveEndedHolds = true
}

// releaseLogs lets servers discard the logs that nothing needs now. It waits for the end of a transaction.
func (s *Session) releaseLogs(ctx context.Context) {
	s.mu.Lock()
	noted, due := s.logTables, s.mayHaveEndedHolds && s.TransactionStatus() == NoTransaction
	if due {
		s.logTables, s.mayHaveEndedHolds = nil, false
	}
	s.mu.Unlock()
	if !due {
		return
	}
	_ = s.guarded(context.WithoutCancel(ctx), func(ctx context.Context) error { // it fails only once closed
		objects := s.db.storage.Catalog()
		exists := func(name string) bool { return objects.Find(s.owner, name) != nil }
		if err := s.db.host.Holds.Release(ctx, noted, exists); err != nil {
			s.notifier.Warnf("%v", err)
		}
		return nil
	})
}
