// Package lineedit reads text from a terminal with Emacs keys, history and completion. An entry of
// many lines is edited as a whole.
//
// Go's line editors either cannot go back to an earlier line, or ask the terminal where its cursor
// is after each key, which hangs where it does not answer. This one moves the cursor only within
// what it has drawn.
package lineedit

import (
	"bufio"
	"context"
	"errors"
	"io"
	"iter"
	"os"

	"golang.org/x/term"
)

// ErrInterrupt is what Ctrl-C gives. Ctrl-D on an empty entry gives io.EOF.
var ErrInterrupt = errors.New("interrupted")

// Language says what is being typed. Any of its functions may be nil.
type Language struct {
	// Prompt starts the first line, and Continuation each other one.
	Prompt, Continuation string
	// IsWhole reports whether Enter ends an entry, rather than starting a line.
	IsWhole func(entry string) bool
	// Complete returns the end of a text that is being completed, and what may replace it.
	Complete func(text string) (word string, choices []string)
	// Highlights yields, in order, the spans that follow the control sequence Highlight.
	Highlights func(entry string) iter.Seq2[int, int]
	Highlight  string
}

// Editor reads the entries of one terminal.
type Editor struct {
	// History holds earlier entries, oldest first. The caller adds to it.
	History []string

	in, out *os.File
	keys    keyboard
}

// New returns an editor that reads keys from in and draws on out.
func New(in, out *os.File) *Editor {
	return &Editor{in: in, out: out, keys: keyboard{bufio.NewReader(in)}}
}

// Read returns the next entry. Once ctx has ended a wait for a key, the editor cannot be used again.
func (e *Editor) Read(ctx context.Context, language Language) (text string, err error) {
	cooked, err := term.MakeRaw(int(e.in.Fd()))
	if err != nil {
		return "", err
	}
	e.write(bracketPastes)
	defer func() {
		e.write(doNotBracketPastes)
		_ = term.Restore(int(e.in.Fd()), cooked) // the terminal may be gone
	}()
	var shown display
	s := newSession(language, e.History)
	for done := false; !done && err == nil; {
		// Keys that are waiting would only draw over this.
		if e.keys.Buffered() == 0 {
			e.write(shown.redraw(s.view(), e.size()))
		}
		var pressed key
		if pressed, err = e.keys.next(ctx); pressed.name == ctrl('L') {
			e.write(clearScreen)
		} else if err == nil {
			done, err = s.press(pressed)
		}
	}
	last := view{Language: language, buffer: s.buffer}
	if errors.Is(err, ErrInterrupt) {
		last.text += "^C"
	}
	e.write(shown.finish(last, e.size()))
	if err != nil {
		return "", err
	}
	return s.text, nil
}

// write leaves it to the next read to find that the terminal is gone.
func (e *Editor) write(text string) { _, _ = io.WriteString(e.out, text) }

func (e *Editor) size() size {
	columns, lines, err := term.GetSize(int(e.out.Fd()))
	if err != nil || columns < narrowest || lines <= 0 {
		return size{80, 24}
	}
	return size{columns, lines}
}
