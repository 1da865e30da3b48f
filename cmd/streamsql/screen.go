package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/mattn/go-colorable"
	"golang.org/x/term"
)

// Terminal control sequences.
const (
	red, green, yellow, blue = "\x1b[31m", "\x1b[32m", "\x1b[33m", "\x1b[1;34m"
	plain                    = "\x1b[0m"
	clearLine                = "\r\x1b[K"
	clearBelow               = "\x1b[J"
	toLineAbove              = "\x1b[%dF"
	clearLinesAbove          = toLineAbove + clearBelow
	upAndRight               = toLineAbove + "\x1b[%dC"
)

// screen owns standard output and standard error, which on a terminal share their lines with a
// passing status. As an io.Writer it is standard output. It is safe for concurrent use.
type screen struct {
	stdout, stderr            *os.File
	isTerminal, errIsTerminal bool
	colour                    bool // allowed wherever there is a terminal

	mutex       sync.Mutex
	statusShown bool
	midLine     bool      // the last write did not end its line
	lastWrite   time.Time // to a terminal
	redrawable  int       // how many of the last lines redraw wrote
}

func newScreen(stdout, stderr *os.File) *screen {
	colorable.EnableColorsStdout(nil) // Windows interprets control sequences only on request
	return &screen{
		stdout: stdout, stderr: stderr, isTerminal: isTerminal(stdout), errIsTerminal: isTerminal(stderr),
		colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb",
	}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func terminalSize(file *os.File) (columns, lines int) {
	columns, lines, err := term.GetSize(int(file.Fd()))
	if err != nil || columns <= 0 || lines <= 0 {
		return 80, 24
	}
	return columns, lines
}

func (s *screen) Write(data []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.write(data)
}

func (s *screen) write(data []byte) (int, error) {
	if s.isTerminal && len(data) > 0 {
		s.clearStatus()
		s.lastWrite, s.midLine, s.redrawable = time.Now(), data[len(data)-1] != '\n', 0
	}
	n, err := s.stdout.Write(data)
	if isBrokenPipe(err) {
		return n, errClosedOutput
	}
	return n, err
}

// forData returns a writer to out, which leads to standard output, for whole lines of users' data. On
// a terminal it escapes control characters, which would otherwise be obeyed.
func (s *screen) forData(out io.Writer) io.Writer {
	if s.isTerminal {
		return escapingWriter{out}
	}
	return out
}

type escapingWriter struct{ out io.Writer }

func (w escapingWriter) Write(lines []byte) (int, error) {
	if _, err := io.WriteString(w.out, escapeControls(string(lines), "\n\t")); err != nil {
		return 0, err
	}
	return len(lines), nil
}

// redraw writes lines, in place of those of the last redraw if asked and nothing came between.
func (s *screen) redraw(lines string, replace bool) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var erase string
	if replace && s.redrawable > 0 {
		erase = fmt.Sprintf(clearLinesAbove, s.redrawable)
	}
	_, err := s.write([]byte(erase + lines))
	s.redrawable = strings.Count(lines, "\n")
	return err
}

// note writes lines to standard error.
func (s *screen) note(text string) { s.noteIn("", text) }

func (s *screen) report(err error) { s.noteIn(red, "error: "+err.Error()) }

// noteIn colours the first word of a note.
func (s *screen) noteIn(colour, text string) {
	text = escapeControls(text, "\n\t")
	if word, rest, _ := strings.Cut(text, " "); colour != "" && s.colour && s.errIsTerminal {
		text = colour + word + plain + " " + rest
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.clearStatus()
	s.redrawable = 0
	s.writeError(text + "\n")
}

// showStatus puts a line of progress where the next output will overwrite it. While results are
// flowing it does nothing.
func (s *screen) showStatus(status string) {
	const quiet = 300 * time.Millisecond
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if status == "" {
		s.clearStatus()
	} else if !s.midLine && time.Since(s.lastWrite) > quiet {
		columns, _ := terminalSize(s.stderr)
		s.writeError(clearLine + cutTo(status, columns-1))
		s.statusShown = true
	}
}

func (s *screen) clearStatus() {
	if s.statusShown {
		s.writeError(clearLine)
		s.statusShown = false
	}
}

// writeError has nowhere to report its own failure.
func (s *screen) writeError(text string) { _, _ = io.WriteString(s.stderr, text) }

// escapeControls spells out the characters that would move the cursor or reorder a line, except
// those to keep.
func escapeControls(text, keep string) string {
	needsEscape := func(r rune) bool {
		return (r < ' ' || r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r))) &&
			!strings.ContainsRune(keep, r)
	}
	if !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if needsEscape(r) {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// markBlankEnds shows the blanks at both ends of a text, which the padding of a table would hide.
func markBlankEnds(text string) string {
	inner := strings.TrimFunc(text, unicode.IsSpace)
	if len(inner) == len(text) {
		return text
	}
	marked := func(blanks string) string {
		return strings.ReplaceAll(strings.Trim(strconv.QuoteToASCII(blanks), `"`), " ", "␣")
	}
	start := len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace))
	return marked(text[:start]) + inner + marked(text[start+len(inner):])
}
