// Streamsql runs SQL over streams and tables: from scripts, from standard input or in a shell.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/streamsql/streamsql/internal/settings"
)

// The exit statuses other than 0.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// errReported ends the process with exitFailed, after the failure itself has been shown.
var errReported = errors.New("a statement failed")

// usageError is a fault in the command line.
type usageError struct{ error }

func main() { os.Exit(run()) }

func run() int {
	screen := newScreen(os.Stdout, os.Stderr)
	signals := watchSignals()
	err := newRootCommand(screen, signals).ExecuteContext(signals.ctx)
	if usage, ok := errors.AsType[usageError](err); ok {
		screen.report(usage)
		screen.note("Run 'streamsql --help' for usage.")
		return exitUsage
	}
	stopped := errors.Is(err, context.Canceled) || isClosedPipe(err)
	if err != nil && !stopped && !errors.Is(err, errReported) {
		screen.report(err)
	}
	switch {
	case errors.Is(context.Cause(signals.ctx), errInterrupted):
		return exitInterrupted
	case err == nil || stopped:
		return 0
	}
	return exitFailed
}

// flags holds the command line. Those that are settings wait in set, in the order given.
type flags struct {
	commands  []string
	db        string
	connect   string
	format    outputFormat
	set       []string
	rejects   string
	metrics   string
	http      string
	keepGoing bool
}

const examples = `  # Open the shell; .demo gives a tour
  streamsql

  # Query a file
  streamsql -c "SELECT item, COUNT(*) FROM 'orders.csv' GROUP BY item"

  # Run a script and keep its changelog as CSV
  streamsql --format csv join.sql > changes.csv

  # Run a job with checkpoints; the same command resumes it
  streamsql --db state --memory 256MiB job.sql

  # Serve live views to psql and other PostgreSQL clients
  streamsql serve --db shop`

func newRootCommand(screen *screen, signals *signals) *cobra.Command {
	f := &flags{format: tableFormat}
	root := &cobra.Command{
		Use:   "streamsql [flags] [SCRIPT.sql ...]",
		Short: "SQL over streams and tables",
		Long: "streamsql runs SQL over streams and tables.\n\n" +
			"With no script and no -c it opens a shell on a terminal, and otherwise reads SQL from\n" +
			"standard input. Results go to standard output, and everything else to standard error.",
		Example:       examples,
		Version:       version(),
		Args:          cobra.ArbitraryArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(_ *cobra.Command, scripts []string) error {
			return runSQL(signals, screen, f, scripts)
		},
	}
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.AddCommand(newTestCommand(screen, f), newFlinkCommand(screen, f), newServeCommand(screen, signals, f))

	own, shared := root.Flags(), root.PersistentFlags()
	f.addDatabaseFlags(own)
	own.StringVar(&f.connect, "connect", "",
		"run the SQL on the server at `URL`, such as postgres://localhost:5433, and not in this process")
	own.Var(&f.format, "format", "write results as table, csv, jsonl or vertical")
	own.BoolVar(&f.keepGoing, "keep-going", false, "go on after a failed statement; the exit status is still 1")
	own.Func("emit", "show a streaming result in this `MODE`: changelog (default), upsert or table",
		f.setter(settings.EmitKey+"="))
	shared.Func("memory", "stay within this `SIZE` of memory, at least 64MiB (default 1GiB)",
		f.setter(settings.MemoryKey+"="))
	shared.Func("workers", "use `N` workers (default: the usable cores)", f.setter(settings.WorkersKey+"="))
	shared.Func("set", "change a setting, given as `KEY=VALUE`; repeatable", f.setter(""))

	for flag, choices := range map[string][]string{"format": outputFormats, "emit": emitModes, "set": settings.Keys()} {
		cobra.CheckErr(root.RegisterFlagCompletionFunc(flag,
			cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
	}
	root.ValidArgsFunction = cobra.FixedCompletions([]string{"sql"}, cobra.ShellCompDirectiveFilterFileExt)
	return root
}

// addDatabaseFlags adds those of each command that opens a database.
func (f *flags) addDatabaseFlags(set *pflag.FlagSet) {
	set.StringArrayVarP(&f.commands, "command", "c", nil, "run this `SQL`, after any scripts; repeatable")
	set.StringVar(&f.db, "db", "", "keep tables, state and checkpoints in `DIR` (default: a temporary folder)")
	set.StringVar(&f.rejects, "rejects", "", "write late and unreadable rows to `FILE`, as JSON Lines")
	set.StringVar(&f.http, "http", "", "serve a status page and /metrics at `ADDR`, such as :8080 (on loopback)")
	set.StringVar(&f.metrics, "metrics", "",
		"serve only Prometheus metrics, with no password, at `ADDR`, such as :9400 (on loopback) or 0.0.0.0:9400")
}

var emitModes = []string{"changelog", "upsert", "table"}

func (f *flags) setter(prefix string) func(string) error {
	return func(value string) error {
		f.set = append(f.set, prefix+value)
		return nil
	}
}

// settings returns the defaults with the command line's changes.
func (f *flags) settings(screen *screen) (settings.Settings, error) {
	return f.parseSettings(func(_, _ string, reason error) error {
		if !errors.Is(reason, settings.ErrNoEffect) {
			return reason
		}
		screen.note("notice: " + reason.Error())
		return nil
	})
}

// parseSettings is settings, with those that only Flink has passed to a function.
func (f *flags) parseSettings(flinkOnly func(key, value string, reason error) error) (settings.Settings, error) {
	initial := settings.Default()
	for _, assignment := range f.set {
		key, value, ok := strings.Cut(assignment, "=")
		if !ok {
			return initial, usageError{fmt.Errorf("--set needs KEY=VALUE, not %q", assignment)}
		}
		key = strings.TrimSpace(key)
		err := initial.Set(key, value)
		if settings.IsFlinkOnly(err) {
			err = flinkOnly(key, value, err)
		}
		if err != nil {
			return initial, usageError{err}
		}
	}
	return initial, nil
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
