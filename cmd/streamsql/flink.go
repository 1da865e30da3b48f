package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql/flink"
	"github.com/streamsql/streamsql/flink/export"
	"github.com/streamsql/streamsql/flink/gateway"
)

func newFlinkCommand(screen *screen, f *flags) *cobra.Command {
	command := &cobra.Command{
		Use:   "flink",
		Short: "Move a script to an Apache Flink cluster",
		Example: "  streamsql flink export job.sql > flink.sql\n" +
			"  streamsql flink run --gateway http://localhost:8083 job.sql",
		RunE: func(*cobra.Command, []string) error {
			return usageError{errors.New("write flink export or flink run")}
		},
	}
	command.PersistentFlags().
		StringArrayVarP(&f.commands, "command", "c", nil, "take this `SQL` too, after any scripts; repeatable")
	command.AddCommand(newExportCommand(screen, f), newFlinkRunCommand(screen, f))
	return command
}

func newExportCommand(screen *screen, f *flags) *cobra.Command {
	return &cobra.Command{
		Use:   "export [flags] SCRIPT.sql ...",
		Short: "Print a script as Flink SQL",
		RunE: func(command *cobra.Command, paths []string) error {
			exported, err := exportScripts(command.Context(), screen, f, paths)
			if err != nil {
				return err
			}
			if len(exported.Secrets) > 0 {
				screen.note("warning: the exported script holds the secrets among its options")
			}
			script := exported.String()
			if screen.isTerminal {
				script = escapeControls(script, "\n\t")
			}
			_, err = screen.Write([]byte(script))
			return err
		},
	}
}

func newFlinkRunCommand(screen *screen, f *flags) *cobra.Command {
	var address string
	runner := flink.Runner{Notify: func(notice string) { screen.note("notice: " + notice) }}
	command := &cobra.Command{
		Use:   "run --gateway URL [flags] SCRIPT.sql ...",
		Short: "Run a script on a Flink cluster, through its SQL Gateway",
		RunE: func(command *cobra.Command, paths []string) (err error) {
			if address == "" {
				return usageError{errors.New(
					"--gateway is required: the URL of Flink's SQL Gateway, such as http://localhost:8083")}
			}
			runner.Gateway, err = gateway.New(address)
			if err != nil {
				return usageError{fmt.Errorf("--gateway: %w", err)}
			}
			exported, err := exportScripts(command.Context(), screen, f, paths)
			if err != nil {
				return err
			}
			runner.Output = f.format.newOutput(screen, func() int { return 1 })
			return runner.Run(command.Context(), exported)
		},
	}
	command.Flags().StringVar(&address, "gateway", "", "the `URL` of Flink's SQL Gateway")
	command.Flags().BoolVar(&runner.Detach, "detach", false, "leave each INSERT's job running, and do not wait for it")
	command.Flags().Var(&f.format, "format", "write results as table, csv, jsonl or vertical")
	return command
}

// exportScripts translates all the scripts, so that none runs unless all can, and shows the warnings.
func exportScripts(ctx context.Context, screen *screen, f *flags, paths []string) (*export.Exporter, error) {
	if len(paths)+len(f.commands) == 0 {
		return nil, usageError{errors.New("name a script, or - for standard input")}
	}
	var flinkOnly [][2]string
	initial, err := f.parseSettings(func(key, value string, _ error) error {
		flinkOnly = append(flinkOnly, [2]string{key, value})
		return nil
	})
	if err != nil {
		return nil, err
	}
	scripts, err := loadScripts(paths, f.commands, loadScript)
	if err != nil {
		return nil, err
	}
	exported := export.New(ctx, initial)
	for _, setting := range flinkOnly {
		exported.SetFlink(setting[0], setting[1])
	}
	for _, s := range scripts {
		if err := exported.Add(s.text); err != nil {
			return nil, s.place(err)
		}
	}
	for _, warning := range exported.Warnings {
		screen.note("warning: " + warning)
	}
	screen.note("notice: state does not move: Flink starts afresh, without the checkpoints and offsets of any --db")
	return exported, nil
}
