package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/engine"
	"github.com/streamsql/streamsql/internal/lineedit"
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
	editor  *lineedit.Editor
	history historyFile
	timer   bool
	watches []watch
	watched int // how many watches there have been, to number them
}

func runShell(signals *signals, r *runner) error {
	s := &shell{runner: r, signals: signals, editor: lineedit.New(os.Stdin, os.Stdout), history: findHistory()}
	r.afterStatement, r.keepGoing = s.afterStatement, false
	if !r.screen.isTerminal {
		s.editor = lineedit.New(os.Stdin, os.Stderr) // only results go to a file or a pipe
	}
	s.editor.History = s.history.load()

	r.screen.note("streamsql " + version() + "\nEnd a statement with a semicolon. Type .help for help, or .demo for a tour.")
	for signals.ctx.Err() == nil {
		entry, err := s.readEntry()
		switch {
		case errors.Is(err, lineedit.ErrInterrupt):
			continue
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		switch err := s.execute(entry); {
		case errors.Is(err, errQuit):
			return nil
		case isClosedPipe(err):
			return err
		case errors.Is(err, context.Canceled):
			r.screen.note("cancelled")
		case err != nil && !errors.Is(err, errReported):
			r.screen.report(err)
		}
	}
	return nil
}

// readEntry reads dot commands and whole statements, and remembers them. An unfinished statement is
// never returned: it could be a DELETE without its WHERE.
func (s *shell) readEntry() (string, error) {
	language := lineedit.Language{
		Prompt: prompt, Continuation: continuationPrompt, Complete: completer{s.session}.complete,
		IsWhole: func(entry string) bool {
			_, whole := splitEntry(entry)
			return whole
		},
	}
	if s.screen.colour {
		language.Highlights, language.Highlight = sql.KeywordSpans, blue
	}
	entry, err := s.editor.Read(s.signals.ctx, language)
	known := s.editor.History
	if entry = strings.TrimSpace(entry); entry != "" && (len(known) == 0 || known[len(known)-1] != entry) {
		s.editor.History = append(known, entry)
		s.history.add(entry)
	}
	return entry, err
}

// execute runs an entry up to its first error. Ctrl-C cancels it.
func (s *shell) execute(entry string) error {
	ctx, cancel := s.signals.interruptible()
	defer cancel()
	defer s.screen.showStatus("")
	parts, _ := splitEntry(entry)
	for _, part := range parts {
		if err := s.dispatch(ctx, part); err != nil {
			return err
		}
	}
	return nil
}

func (s *shell) dispatch(ctx context.Context, entry string) error {
	if isCommand(entry) {
		return s.command(ctx, entry)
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
