// Package sql turns SQL text into syntax trees.
//
// Queries and expressions are parsed by the TiDB parser, which knows only MySQL. A dialect layer
// therefore rewrites their tokens first: what MySQL lacks or reads differently is replaced by a
// numbered marker, which the decoder looks up when it converts TiDB's tree to ours. Names and
// constants are markers too, so none of the user's text reaches TiDB's own scanner. The fixed words
// round a query, such as Flink's DDL, are read directly from the tokens.
package sql

import (
	"errors"
	"io"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

const (
	maxStatementBytes = 64 << 20
	maxNesting        = 1000
)

// Script yields the statements of a text, one at a time.
type Script struct {
	// MemoryLimit, unless 0, has Next refuse a statement that would not fit in so many bytes.
	MemoryLimit int64

	text     string
	offset   int
	redacted string // the text without its secrets, once an error has needed it
}

// NewScript returns a script positioned before the first statement of text.
func NewScript(text string) *Script { return &Script{text: text} }

// Next parses the next statement, or returns io.EOF after the last. After any other error, which
// is already located, it may be called again and goes on with the statement that follows.
func (s *Script) Next() (ast.Statement, error) {
	if !s.More() {
		return nil, io.EOF
	}
	found := measure(s.text, s.offset)
	s.offset = found.next
	statement, err := parse(s.text, found, budget{limit: s.MemoryLimit})
	if refusal, ok := errors.AsType[*diag.Error](err); ok && refusal.State == "" {
		refusal.State = diag.SyntaxError
	}
	if err != nil {
		return nil, s.Locate(err)
	}
	return statement, nil
}

// More reports whether a statement is left.
func (s *Script) More() bool {
	for {
		kind, start, end := scan(s.text, s.offset)
		if s.text[start:end] != ";" {
			s.offset = start
			return kind != endToken
		}
		s.offset = end
	}
}

// Locate gives an error that points into this script its line, column and excerpt, and returns it.
func (s *Script) Locate(err error) error {
	if located, ok := errors.AsType[*diag.Error](err); ok && located.Line == 0 {
		if s.redacted == "" {
			s.redacted = Redact(s.text)
		}
		located.Locate(s.redacted)
	}
	return err
}

// Complete reports whether text leaves no statement, quote or comment unfinished.
func Complete(text string) bool {
	for script := NewScript(text); script.More(); {
		found := measure(text, script.offset)
		if !found.terminated {
			return false
		}
		script.offset = found.next
	}
	return true
}

// EndsInCode reports whether what follows a text would be outside any quotes and comments.
func EndsInCode(text string) bool {
	text += ";"
	for kind, start, end := scan(text, 0); kind != endToken; kind, start, end = scan(text, end) {
		if start == len(text)-1 {
			return true
		}
	}
	return false
}

// LastStatement returns the offset at which the statements before the last one of text end, and the length of
// that last one, which may be unfinished.
func LastStatement(text string) (offset, length int) {
	next := 0
	for script := NewScript(text); script.More(); script.offset = next {
		found := measure(text, script.offset)
		offset, length, next = next, found.end-found.start, found.next
	}
	return offset, length
}

// extent is where a statement lies in its script.
type extent struct {
	start, end int // of its tokens
	tokens     int
	next       int // after its semicolon
	terminated bool
}

// measure finds the end of the statement whose first token is at start. That is the next
// semicolon, except that a statement set runs to the one after its END.
func measure(text string, start int) extent {
	const longestSetPrefix = 5 // EXPLAIN PLAN FOR EXECUTE STATEMENT
	found := extent{start: start, end: start}
	var previous string
	inSet, openCases := false, 0
	for {
		kind, from, to := scan(text, found.end)
		current := text[from:to]
		switch {
		case kind == endToken || current == ";" && !inSet:
			found.next, found.terminated = to, kind != endToken
			return found
		case found.tokens <= longestSetPrefix && isWord(previous, "STATEMENT") && isWord(current, "SET"):
			inSet = !isWord(text[start:start+wordLength(text[start:])], "UPDATE")
		case !inSet || previous == ".":
		case isWord(current, "CASE"):
			openCases++
		case isWord(current, "END") && openCases > 0:
			openCases--
		case isWord(current, "END"):
			_, from, to := scan(text, to)
			inSet = text[from:to] != ";"
		}
		previous, found.end = current, to
		found.tokens++
	}
}

// isWord compares text with a symbol or a keyword, ignoring ASCII case only.
func isWord(text, word string) bool { return len(text) == len(word) && strings.EqualFold(text, word) }

func parse(script string, found extent, budget budget) (statement ast.Statement, err error) {
	source, pos := script[found.start:found.end], diag.At(found.start)
	if len(source) > maxStatementBytes {
		const message = "the statement is longer than the limit of %d MiB"
		return nil, diag.LimitExceeded.Errorf(pos, message, maxStatementBytes>>20).
			WithHint("split it, or load the rows from a file")
	}
	defer diag.Recover(&err)
	defer catchFault(&err)
	budget.spend(costOfByte*len(source)+costOfToken*found.tokens, pos)
	c := newCursor(source, found.start, found.tokens)
	c.budget = budget
	return c.statement(), nil
}

// fault unwinds the parser to catchFault. It never leaves this package.
type fault struct{ err *diag.Error }

func fail(err *diag.Error) { panic(fault{err}) }

func catchFault(err *error) {
	switch cause := recover().(type) {
	case nil:
	case fault:
		*err = cause.err
	default:
		panic(cause)
	}
}
