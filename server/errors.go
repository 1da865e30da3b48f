package server

import (
	"errors"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/pgsettings"
)

// severity says what follows an error: an ordinary one fails a statement, and a fatal one the connection.
type severity string

const (
	ordinary severity = "ERROR"
	fatal    severity = "FATAL"
)

// report sends the error of a statement whose text is source, and fails the transaction. If the connection has
// ended, the client is told only why.
func (c *connection) report(err error, source string) {
	if c.life.Err() != nil {
		return
	}
	c.session.FailTransaction()
	c.sendNotices()
	c.send(errorResponse(ordinary, err, source))
}

func errorResponse(level severity, err error, source string) *pgproto3.ErrorResponse {
	response := &pgproto3.ErrorResponse{
		Severity: string(level), SeverityUnlocalized: string(level), Code: string(diag.StateOf(err)),
		Message: err.Error(),
	}
	if placed, ok := errors.AsType[*diag.Error](err); ok {
		// The client shows the place and the hint in its own way.
		response.Message = strings.Replace(response.Message, placed.Error(), placed.Message, 1)
		response.Hint = asCString(placed.Hint)
		if placed.Pos > 0 && placed.Pos.Offset() <= len(source) && source != "" {
			response.Position = int32(utf8.RuneCountInString(source[:placed.Pos.Offset()])) + 1
		}
	}
	if errors.Is(err, errResultChanged) {
		response.Routine = "RevalidateCachedQuery" // on which JDBC and asyncpg prepare the statement again
	}
	response.Message = asCString(response.Message)
	return response
}

// asCString replaces what would end a text of the protocol early, or keep a client from decoding it.
func asCString(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}

// notices holds the engine's messages until the connection's own goroutine can send them.
type notices struct {
	mu      sync.Mutex
	waiting []engine.Message
}

// add drops a message if many wait, as they may for a client that is idle for days.
func (n *notices) add(message engine.Message) {
	const mostWaiting = 100
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.waiting) < mostWaiting {
		n.waiting = append(n.waiting, message)
	}
}

func (n *notices) take() []engine.Message {
	n.mu.Lock()
	defer n.mu.Unlock()
	taken := n.waiting
	n.waiting = nil
	return taken
}

func (c *connection) sendNotices() {
	for _, message := range c.notices.take() {
		level, state := "NOTICE", "00000"
		if message.Warning {
			level, state = "WARNING", "01000"
		}
		least := c.parameter(pgsettings.ClientMinMessages)
		if least == "error" || least == "warning" && !message.Warning {
			continue
		}
		c.send(&pgproto3.NoticeResponse{
			Severity: level, SeverityUnlocalized: level, Code: state, Message: asCString(message.Text),
		})
	}
}
