package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql/cmd/streamsql/slt"
	"github.com/streamsql/streamsql/internal/settings"
)

func newTestCommand(screen *screen, f *flags) *cobra.Command {
	t := &tester{screen: screen}
	command := &cobra.Command{
		Use:   "test [flags] FILE.slt|FOLDER ...",
		Short: "Check queries against sqllogictest files",
		Long:  "Runs each sqllogictest file in a database of its own, and shows how any result differs.",
		Example: "  streamsql test orders.slt\n" +
			"  streamsql test --update tests/",
		RunE: func(command *cobra.Command, paths []string) (err error) {
			if len(paths) == 0 {
				return usageError{errors.New("name at least one .slt file or folder")}
			}
			t.settings, err = f.settings(screen)
			if err != nil {
				return err
			}
			limitMemory(t.settings.MemoryLimit)
			return t.runAll(command.Context(), paths)
		},
	}
	command.Flags().BoolVar(&t.update, "update", false, "rewrite the expected rows with the actual ones")
	return command
}

type tester struct {
	screen   *screen
	settings settings.Settings
	update   bool
	failed   bool
}

func (t *tester) runAll(ctx context.Context, paths []string) error {
	for _, path := range paths {
		files, err := testFiles(path)
		if err != nil {
			return err
		}
		for _, file := range files {
			if err := t.run(ctx, file); err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
		}
	}
	if t.failed {
		return errReported
	}
	return nil
}

// testFiles returns a file itself, or the .slt and .test files below a folder.
func testFiles(root string) (files []string, err error) {
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if ending := filepath.Ext(path); err == nil && !entry.IsDir() &&
			(path == root || ending == ".slt" || ending == ".test") {
			files = append(files, path)
		}
		return err
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no .slt files", root)
	}
	return files, err
}

func (t *tester) run(ctx context.Context, path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	report, err := slt.Run(ctx, string(content), t.settings)
	if err != nil {
		return err
	}
	var shown strings.Builder
	failed, updated := 0, 0
	for _, failure := range report.Failures {
		if t.update && failure.WrongRows {
			updated++
			continue
		}
		failed++
		fmt.Fprintf(&shown, "%s:%s\n\n", path, failure)
	}
	if updated > 0 {
		if err := os.WriteFile(path, []byte(report.Updated()), 0o666); err != nil {
			return err
		}
	}
	verdict := "ok  "
	if failed > 0 {
		verdict, t.failed = "FAIL", true
	}
	fmt.Fprintf(&shown, "%s %s: %d passed%s%s%s\n", verdict, path, report.Passed,
		tally(failed, "failed"), tally(updated, "updated"), tally(report.Skipped, "skipped"))
	_, err = t.screen.Write([]byte(escapeControls(shown.String(), "\n\t")))
	return err
}

func tally(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(", %d %s", n, what)
}
