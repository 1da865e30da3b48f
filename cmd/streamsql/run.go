package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/server/metrics"
	"github.com/streamsql/streamsql/sql"
)

// script is SQL text and where it came from.
type script struct {
	name        string // a file's path, or empty
	text        string
	linesBefore int  // of the same input
	continued   bool // more SQL follows
	// unread, unless nil, is a long file that stands in for text.
	unread *os.File
}

// runner runs scripts in one session, and shows their results and errors.
type runner struct {
	screen    *screen
	db        *engine.DB
	session   *engine.Session
	format    outputFormat
	keepGoing bool
	failed    bool
	// afterStatement, if set, is called after each statement that succeeds.
	afterStatement func(context.Context, engine.Outcome, time.Duration)
}

func runSQL(signals *signals, screen *screen, f *flags, paths []string) (err error) {
	initial, err := f.settings(screen)
	if err != nil {
		return err
	}
	scripts, err := loadScripts(paths, f.commands, openScript)
	if err != nil {
		return err
	}
	limitMemory(initial.MemoryLimit)
	options := engine.Options{
		Dir: f.db, Settings: initial, Stdin: os.Stdin, Stdout: screen.forData(screen),
		Notify: func(message engine.Message) { screen.note(message.String()) },
	}
	if len(scripts) == 0 {
		options.Stdin = failingReader{errors.New(
			"standard input already supplies the SQL; to read rows from it, give the SQL in a script or with -c")}
	}
	if f.rejects != "" {
		rejects, openErr := openRejects(f.rejects, f.db != "")
		if openErr != nil {
			return openErr
		}
		defer closeInto(&err, rejects)
		options.Rejects = rejects
	}
	db, err := engine.Open(options)
	if err != nil {
		return err
	}
	defer closeInto(&err, db)
	defer showProgress(screen, db)()
	if f.metrics != "" {
		server, serveErr := metrics.Serve(f.metrics, db.Activities)
		if serveErr != nil {
			return serveErr
		}
		defer closeInto(&err, server)
		screen.note(fmt.Sprintf("notice: metrics are at http://%s/metrics", server.Address))
	}

	r := &runner{screen: screen, db: db, session: db.NewSession(), format: f.format, keepGoing: f.keepGoing}
	defer closeInto(&err, r.session)
	switch {
	case len(scripts) > 0:
		err = r.runAll(signals.ctx, scripts)
	case isTerminal(os.Stdin):
		return runShell(signals, r)
	default:
		err = r.runInput(signals.ctx, os.Stdin, script{})
	}
	if r.failed {
		return errReported
	}
	return err
}

// closeInto closes c. A failure to do so outranks an error that would not be shown.
func closeInto(err *error, c io.Closer) {
	closeErr := c.Close()
	if closeErr != nil && (errors.Is(*err, context.Canceled) || errors.Is(*err, errReported) || isClosedPipe(*err)) {
		*err = nil
	}
	*err = errors.Join(*err, closeErr)
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }

// loadScripts opens every file before any runs, so that a mistyped path changes nothing.
func loadScripts(paths, commands []string, load func(path string) (script, error)) ([]script, error) {
	var scripts []script
	for _, path := range paths {
		loaded, err := load(path)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, loaded)
	}
	for _, command := range commands {
		scripts = append(scripts, script{text: command})
	}
	for i := len(scripts) - 2; i >= 0; i-- {
		next := scripts[i+1]
		scripts[i].continued = next.continued || next.unread != nil || sql.NewScript(next.text).More()
	}
	return scripts, nil
}

func loadScript(path string) (script, error) {
	if path == "-" {
		text, err := io.ReadAll(os.Stdin)
		return script{text: string(text)}, err
	}
	text, err := os.ReadFile(path)
	if _, notSQL := sql.NewScript(path).Next(); err != nil && notSQL == nil {
		return script{}, usageError{errors.New("an argument is the path of a script; to run SQL, put -c before it")}
	} else if err != nil {
		return script{}, fmt.Errorf("cannot read the script: %w", err)
	}
	return script{name: path, text: string(text)}, nil
}

func (r *runner) runAll(ctx context.Context, scripts []script) error {
	for _, s := range scripts {
		if err := r.run(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// run runs a script. It returns an error only if nothing more should run.
func (r *runner) run(ctx context.Context, s script) error {
	if s.unread != nil {
		defer func() { _ = s.unread.Close() }() // it was only read
		return r.runInput(ctx, s.unread, s)
	}
	started := time.Now()
	for outcome := range r.session.Run(ctx, engine.Script{
		Text: s.text, Continued: s.continued, Output: r.newOutput(),
		Live: r.format == tableFormat && r.screen.isTerminal,
	}) {
		switch err := outcome.Err; {
		case err == nil:
			r.succeeded(ctx, outcome, time.Since(started))
		case errors.Is(err, context.Canceled) || isClosedPipe(err):
			return err
		default:
			r.screen.report(s.place(err))
			if r.failed = true; !r.keepGoing {
				return errReported
			}
		}
		started = time.Now()
	}
	return ctx.Err()
}

func (r *runner) succeeded(ctx context.Context, outcome engine.Outcome, took time.Duration) {
	switch outcome.Statement.(type) {
	case *ast.Set, *ast.Reset:
		limitMemory(r.session.Settings().MemoryLimit)
	}
	if r.afterStatement != nil {
		r.afterStatement(ctx, outcome, took)
	}
}

// place says in which input an error lies.
func (s script) place(err error) error {
	if located, ok := errors.AsType[*diag.Error](err); ok && located.Line > 0 {
		located.Line += s.linesBefore
	}
	if s.name == "" {
		return err
	}
	return fmt.Errorf("%s: %w", s.name, err)
}
