package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"time"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/server"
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

// session is one of this process's database, or one on a server.
type session interface {
	Run(context.Context, engine.Script) iter.Seq[engine.Outcome]
	Objects() []engine.Object
	Settings() settings.Settings
	Set(key, value string) error
	io.Closer
}

// runner runs scripts in one session, and shows their results and errors.
type runner struct {
	screen    *screen
	session   session
	format    outputFormat
	keepGoing bool
	failed    bool
	// afterStatement, if set, is called after each statement that succeeds.
	afterStatement func(context.Context, engine.Outcome, time.Duration)
}

func runSQL(signals *signals, screen *screen, f *flags, paths []string) error {
	scripts, err := loadScripts(paths, f.commands, openScript)
	if err != nil {
		return err
	}
	runIn := func(s session) (err error) {
		defer closeInto(&err, s)
		r := &runner{screen: screen, session: s, format: f.format, keepGoing: f.keepGoing}
		return r.runAnyInput(signals, scripts)
	}
	if f.connect != "" {
		remote, err := connect(signals.ctx, screen, f)
		if err != nil {
			return err
		}
		return runIn(remote)
	}
	var rows io.Reader = os.Stdin
	if len(scripts) == 0 {
		rows = failingReader{errors.New(
			"standard input already supplies the SQL; to read rows from it, give the SQL in a script or with -c")}
	}
	access := server.Config{Password: os.Getenv(passwordVariable), ReaderPassword: os.Getenv(readerPasswordVariable)}
	return withDatabase(screen, f, &access, rows, func(db *engine.DB) error {
		defer showProgress(screen, db)()
		return runIn(db.NewSession())
	})
}

// runAnyInput runs the scripts or, without any, the shell or the SQL of standard input.
func (r *runner) runAnyInput(signals *signals, scripts []script) (err error) {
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

// withDatabase keeps the database that the flags describe open while use runs. Stdin is for that connector.
// The status page has the passwords and the certificate of config.
func withDatabase(
	screen *screen, f *flags, config *server.Config, stdin io.Reader, use func(*engine.DB) error,
) (err error) {
	initial, err := f.settings(screen)
	if err != nil {
		return err
	}
	limitMemory(initial.MemoryLimit)
	options := engine.Options{
		Dir: f.db, Settings: initial, Stdin: stdin, Stdout: screen.forData(screen),
		Notify: func(message engine.Message) { screen.note(message.String()) },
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
	stopWatching, err := serveHTTP(screen, f, db, config)
	if err != nil {
		return err
	}
	defer stopWatching()
	return use(db)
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
