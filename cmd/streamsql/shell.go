package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/chzyer/readline"
	"github.com/dustin/go-humanize/english"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/sql"
)

const (
	prompt             = "streamsql> "
	continuationPrompt = "       ... "
)

var errQuit = errors.New("the user left the shell")

// shell reads statements and dot commands from a terminal.
type shell struct {
	*runner
	signals *signals
	editor  *readline.Instance
	draft   *draft
	history historyFile
	timer   bool
	watches []watch
	// lastStatement is the last entry that was not a command.
	lastStatement string
	watched       int // how many watches there have been, to number them
}

func runShell(signals *signals, r *runner) (err error) {
	s := &shell{runner: r, signals: signals, history: findHistory(), draft: &draft{screen: r.screen}}
	r.afterStatement, r.keepGoing = s.afterStatement, false
	keys, tab := readline.NewCancelableStdin(os.Stdin), &tabKey{completer: completer{r.session, s.draft.textAbove}}
	config := &readline.Config{
		HistoryLimit: historyLimit, HistorySearchFold: true, DisableAutoSaveHistory: true,
		AutoComplete: tab, Painter: s.draft, Listener: s.draft, InterruptPrompt: "^C", EOFPrompt: "\n",
		FuncFilterInputRune: func(key rune) (rune, bool) { return tab.filter(s.draft.filter(key)) },
		Stdin:               &pasteReader{ReadCloser: keys},
		FuncIsTerminal:      func() bool { return r.screen.isTerminal || r.screen.errIsTerminal },
	}
	if !r.screen.isTerminal {
		config.Stdout = os.Stderr // only results go to a file or a pipe
	}
	s.editor, err = readline.NewEx(config)
	if err != nil {
		return err
	}
	s.draft.editor = s.editor
	defer closeInto(&err, s.editor)
	defer context.AfterFunc(signals.ctx, func() { _ = keys.Close() })() // ends a wait for input
	for _, entry := range s.history.load() {
		_ = s.editor.SaveHistory(entry) // fails only on a file, and the editor has none
	}

	r.screen.note("streamsql " + version() +
		"\nEnd a statement with a semicolon. Type .help for help, or .demo for a tour.")
	for signals.ctx.Err() == nil {
		entry, err := s.readEntry()
		if err == nil {
			err = s.execute(entry)
		}
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, errQuit):
			return nil
		case isClosedPipe(err):
			return err
		case errors.Is(err, context.Canceled):
			r.screen.note("cancelled")
		case err != nil && !errors.Is(err, errReported) && !errors.Is(err, readline.ErrInterrupt):
			r.screen.report(err)
		}
	}
	return nil
}

// readEntry reads a dot command, or lines up to the end of a statement.
func (s *shell) readEntry() (string, error) {
	s.draft.start("")
	defer s.draft.end()
	for {
		line, err := s.readLine(s.draft.line())
		if err != nil {
			return "", err // an unfinished statement never runs: it could be a DELETE without its WHERE
		}
		entry, runs := s.takeLine(line)
		if runs {
			s.remember(entry)
			return entry, nil
		}
	}
}

// takeLine puts a line in the draft, and reports whether that is ready to run.
func (s *shell) takeLine(line string) (entry string, runs bool) {
	rest, edits := cutEditCommand(s.draft.textAbove(), line)
	if !edits {
		entry = s.draft.entered(line)
		runs = isCommand(entry) || sql.Complete(entry)
		if !runs {
			s.draft.openLine()
		}
		return entry, runs
	}
	entry = s.draft.entered(rest)
	s.draft.end()
	entry, runs = s.edit(entry)
	if runs {
		entry += "\n"
	}
	s.draft.start(entry)
	return entry, runs
}

// readLine lets the user edit a line that starts as some text.
func (s *shell) readLine(shown, text string) (string, error) {
	if config := s.editor.Config; config.FuncIsTerminal() {
		fmt.Fprint(config.Stdout, bracketPastes)
		defer fmt.Fprint(config.Stdout, stopBracketing)
	}
	s.editor.SetPrompt(shown)
	if text != "" {
		s.editor.Operation.SetBuffer(text)
	}
	return s.editor.Readline()
}

// remember adds an entry to the history, as one line and without its secrets.
func (s *shell) remember(entry string) {
	if line := sql.OneLine(sql.Redact(entry)); line != "" && !strings.Contains(line, "\n") {
		_ = s.editor.SaveHistory(line)
		s.history.add(line)
	}
}

// execute runs an entry, which Ctrl-C cancels.
func (s *shell) execute(entry string) error {
	ctx, cancel := s.signals.interruptible()
	defer cancel()
	defer s.screen.showStatus("")
	return s.dispatch(ctx, entry)
}

func (s *shell) dispatch(ctx context.Context, entry string) error {
	if isCommand(entry) {
		return s.command(ctx, entry)
	}
	if strings.TrimSpace(entry) != "" {
		s.lastStatement = entry
	}
	return s.run(ctx, script{text: entry})
}

func (s *shell) afterStatement(ctx context.Context, outcome engine.Outcome, took time.Duration) {
	switch outcome.Statement.(type) {
	case *ast.Insert, *ast.StatementSet, *ast.Update, *ast.Delete:
		s.screen.note(english.Plural(int(outcome.Changed), "row", "") + " changed")
	}
	if s.timer {
		s.screen.note(fmt.Sprintf("time: %.3f s", took.Seconds()))
	}
	s.showWatches(ctx)
}
