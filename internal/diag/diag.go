// Package diag holds errors that point at a place in the user's SQL and suggest a fix.
package diag

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Pos is a byte offset into the script, plus one, so that the zero value means "nowhere".
type Pos int

// At returns the position of a byte offset.
func At(offset int) Pos { return Pos(offset + 1) }

// Offset returns the byte offset of a known position.
func (p Pos) Offset() int { return int(p) - 1 }

// Error is a fault in a statement. Whoever finds it sets Pos; whoever holds the script calls Locate.
type Error struct {
	Pos     Pos
	Message string
	Hint    string // the likely fix, if one is known
	State   State  // InvalidStatement, if empty

	Line, Column int // counted from 1, in characters; 0 before Locate
	excerpt      string
}

// Errorf returns an error at pos.
func Errorf(pos Pos, format string, args ...any) *Error {
	return &Error{Pos: pos, Message: fmt.Sprintf(format, args...)}
}

// WithHint sets the likely fix.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Suggest hints at the candidate nearest to a mistyped name, if any is near.
func (e *Error) Suggest(name string, candidates []string) *Error {
	if nearest, ok := Nearest(name, candidates); ok {
		return e.WithHint("did you mean %q?", nearest)
	}
	return e
}

// excerptReach is how many characters of a long line are shown on each side of the caret.
const excerptReach = 60

// Locate resolves Pos against the script, whose secrets the caller has blanked byte for byte.
func (e *Error) Locate(script string) {
	if e.Pos <= 0 || e.Pos.Offset() > len(script) {
		return
	}
	before, after := script[:e.Pos.Offset()], script[e.Pos.Offset():]
	e.Line = strings.Count(before, "\n") + 1
	before = before[strings.LastIndexByte(before, '\n')+1:]
	after, _, _ = strings.Cut(after, "\n")
	e.Column = utf8.RuneCountInString(before) + 1

	// The line may be very long, so only as much is decoded as could be shown.
	const reachBytes = utf8.UTFMax * (excerptReach + 2)
	after = strings.TrimRight(after, "\r")
	left, right := []rune(before[max(len(before)-reachBytes, 0):]), []rune(after[:min(len(after), reachBytes)])
	if len(left) > excerptReach {
		left = append([]rune("..."), left[len(left)-excerptReach:]...)
	}
	if len(right) > excerptReach {
		right = append(right[:excerptReach], []rune("...")...)
	}
	line := strings.Map(blankControl, string(left)+string(right))
	e.excerpt = "  " + line + "\n  " + strings.Repeat(" ", len(left)) + "^"
}

func blankControl(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

func (e *Error) Error() string {
	text := e.Message
	if e.Line > 0 {
		text = fmt.Sprintf("line %d, column %d: %s\n%s", e.Line, e.Column, text, e.excerpt)
	}
	if e.Hint != "" {
		text += "\nhint: " + e.Hint
	}
	return text
}

// Nearest returns the candidate that name is most likely a misspelling of, ignoring case.
func Nearest(name string, candidates []string) (string, bool) {
	const longestCompared = 256 // the distance takes quadratic time
	best, bestDistance := "", max(len(name)/3, min(len(name)-1, 2))+1
	for _, candidate := range candidates {
		if len(name) > longestCompared || len(candidate) > longestCompared {
			continue
		}
		if distance := typos(strings.ToLower(name), strings.ToLower(candidate)); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best, best != ""
}

// typos is the edit distance, except that two swapped neighbours are one mistake and not two.
func typos(a, b string) int {
	for i := 1; i < len(a) && len(a) == len(b); i++ {
		if a[i-1] != b[i-1] && a[:i-1]+a[i:i+1]+a[i-1:i]+a[i+1:] == b {
			return 1
		}
	}
	return levenshtein.ComputeDistance(a, b)
}

// Recover, deferred, turns a panic into an error, so that a bug fails one statement and not the
// process. Every goroutine of the engine defers it.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = &Bug{Cause: fmt.Sprint(cause), Stack: string(debug.Stack())}
	}
}

// Bug is a recovered panic. The stack is for developers and is not part of the message.
type Bug struct {
	Cause string
	Stack string
}

func (b *Bug) Error() string { return "internal error: " + b.Cause }

// Moved places a fault that was found in some other text at pos, and returns it.
func Moved(err error, pos Pos) error {
	if placed, ok := errors.AsType[*Error](err); ok {
		return &Error{Pos: pos, Message: placed.Message, Hint: placed.Hint, State: placed.State}
	}
	return err
}
