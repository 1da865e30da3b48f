package postgres

import (
	"context"

	"github.com/jackc/pglogrepl"

	"github.com/streamsql/streamsql/internal/connector"
)

// segment gathers a stretch of the log, as one piece for each table that has had the turn in it.
//
// The engine takes all of one segment before any of the next, and a segment has at most one piece for a
// table. So a table's queue is only ever full of pieces that the engine can take without those being sent.
type segment struct {
	members []*member
	turn    *member
	bytes   int
	// inTransaction is set from a transaction's first row until its commit.
	inTransaction bool
}

// pieceOfTurn returns the piece of the table that has the turn.
func (s *segment) pieceOfTurn() *logPiece {
	if s.turn.piece == nil {
		s.turn.piece = &logPiece{member: s.turn, columns: s.turn.columns}
	}
	return s.turn.piece
}

// beginRow gives a table the turn.
func (s *segment) beginRow(m *member) {
	if s.turn != m {
		piece := s.pieceOfTurn()
		piece.handovers = append(piece.handovers, connector.Handover{Rows: len(piece.changes), To: m.index})
	}
	s.turn, s.inTransaction = m, true
}

// add appends a change, and copies its message.
func (s *segment) add(m *member, c change) {
	const overhead = 64
	s.beginRow(m)
	piece := s.pieceOfTurn()
	start := len(piece.messages)
	piece.messages = append(piece.messages, c.message...)
	c.message = piece.messages[start:]
	piece.changes = append(piece.changes, c)
	s.bytes += len(c.message) + overhead
	m.rowsRead.Add(1)
}

// addPiece appends rows that need not be gathered.
func (s *segment) addPiece(ctx context.Context, m *member, piece connector.Piece) error {
	s.beginRow(m)
	if err := s.flush(ctx); err != nil {
		return err
	}
	return m.send(ctx, event{piece: piece})
}

func (s *segment) commit(end pglogrepl.LSN, encodedProvenance []byte) {
	piece := s.pieceOfTurn()
	next := commit{changes: len(piece.changes), end: end, provenance: encodedProvenance}
	if last := len(piece.commits) - 1; last >= 0 && piece.commits[last].changes == next.changes {
		piece.commits = piece.commits[:last]
	}
	piece.commits, s.inTransaction = append(piece.commits, next), false
}

func (s *segment) flush(ctx context.Context) error {
	s.bytes = 0
	for _, m := range s.members {
		if piece := m.piece; piece != nil {
			m.piece = nil
			if err := m.send(ctx, event{piece: piece.decode}); err != nil {
				return err
			}
		}
	}
	return nil
}

// pause hands on what has been gathered, and then says why nothing more follows for now.
func (s *segment) pause(ctx context.Context, reason error) error {
	if err := s.flush(ctx); err != nil {
		return err
	}
	return s.turn.send(ctx, event{err: reason})
}
