package connector

import "context"

// Log is a table's view of a log that it shares with other tables, such as a database's write-ahead log.
// The tables of one log that a query reads come in the log's order, and a transaction may span them.
//
// Each such table has one partition, and one of them at a time has the turn. Only that one gives rows or
// says that it has caught up, and it passes the turn on by a Handover in its chunk. All have one offset,
// that of the last commit. The past of a log cannot be read again.
type Log interface {
	// Name is equal for the tables that share a log.
	Name() string
	// Open returns a source for each table. The first has the turn.
	Open(ctx context.Context, tables []LogTable) ([]Source, error)
	// Release lets the server discard what it has kept under a Hold's Anchor, which no query needs any more.
	Release(ctx context.Context, anchor string) error
}

// LogTable is one of the tables that are read together.
type LogTable struct {
	Log     Log
	Request ReadRequest
}

// Handover passes the turn to the table with the index To in Log.Open, once so many Rows of the chunk and
// any commit after them have been taken. That table's next row is the log's next.
type Handover struct{ Rows, To int }

// Hold says how much of a log a job or a view may need when it resumes.
type Hold struct {
	// Anchor names what makes the server keep its log, such as a replication slot. Queries may share one.
	Anchor string `json:"anchor"`
	// Position is the place before which the query needs nothing.
	Position uint64 `json:"position"`
	// Tables are those through which the query reads the log.
	Tables []string `json:"tables"`
}

// Holds is one query's access to the holds in its database, which has those of stopped queries too. It is
// safe for concurrent use.
type Holds interface {
	// Set makes the query's hold durable. The Log is how to release it.
	Set(Hold, Log) error
	// Positions returns the position of the query's own hold on an anchor, and the least of all the holds on it.
	Positions(anchor string) (own, oldest uint64)
}

// Retainer is a Source for which a server keeps its log. Its method may be called from any goroutine.
type Retainer interface {
	RetainedBytes() int64
}
