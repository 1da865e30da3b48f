package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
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
	scripts, err := loadScripts(paths, f.commands)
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
		err = r.runInput(signals.ctx, os.Stdin)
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

// loadScripts reads every file before any runs, so that a mistyped path changes nothing.
func loadScripts(paths, commands []string) ([]script, error) {
	var scripts []script
	for _, path := range paths {
		loaded, err := loadScript(path)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, loaded)
	}
	for _, command := range commands {
		scripts = append(scripts, script{text: command})
	}
	for i := len(scripts) - 2; i >= 0; i-- {
		scripts[i].continued = scripts[i+1].continued || sql.NewScript(scripts[i+1].text).More()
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

// runInput runs SQL as it arrives, so that another program can hold a conversation through a pipe.
// Text runs when the input ends, or pauses after a whole statement.
func (r *runner) runInput(ctx context.Context, input io.Reader) error {
	const pause = 10 * time.Millisecond
	arrivals := readAhead(input)
	var pending strings.Builder
	var paused <-chan time.Time
	for lines := 0; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case next := <-arrivals:
			pending.Write(next.data)
			if errors.Is(next.err, io.EOF) {
				return r.run(ctx, script{text: pending.String(), linesBefore: lines})
			} else if next.err != nil {
				return fmt.Errorf("cannot read standard input: %w", next.err)
			}
			paused = time.After(pause)
		case <-paused:
			text := pending.String()
			if !strings.HasSuffix(text, "\n") && !strings.HasSuffix(text, ";") || !sql.Complete(text) {
				continue
			}
			if err := r.run(ctx, script{text: text, linesBefore: lines}); err != nil {
				return err
			}
			lines += strings.Count(text, "\n")
			pending.Reset()
		}
	}
}

type arrival struct {
	data []byte
	err  error
}

// readAhead reads on a goroutine of its own, as a read cannot be cancelled.
func readAhead(input io.Reader) <-chan arrival {
	arrivals := make(chan arrival)
	go func() {
		for buffer := make([]byte, 64<<10); ; {
			n, err := input.Read(buffer)
			if arrivals <- (arrival{slices.Clone(buffer[:n]), err}); err != nil {
				return
			}
		}
	}()
	return arrivals
}
