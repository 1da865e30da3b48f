package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/streamsql/streamsql/sql"
)

// cutEditCommand reports whether a line asks for the user's editor, and returns the rest of it. \e may end a line of
// SQL, except in a quoted text or a comment.
func cutEditCommand(above, line string) (rest string, found bool) {
	rest, found = strings.CutSuffix(strings.TrimRight(line, " \t"), `\e`)
	if name, argument := splitCommand(line); name == ".edit" && argument == "" {
		rest, found = "", true
	}
	if !found || isCommand(above+rest) || !sql.EndsInCode(above+rest) {
		return "", false
	}
	return rest, true
}

// edit opens a statement in the user's editor, or the last one if it is empty. It returns what the user saved, and
// whether that should run: it does if it is whole and has been changed.
func (s *shell) edit(statement string) (edited string, runs bool) {
	statement = cmp.Or(strings.TrimSpace(statement), strings.TrimSpace(s.lastStatement))
	edited, err := s.throughEditor(statement + "\n")
	if err != nil {
		s.screen.report(err)
		return statement, false
	}
	edited = strings.TrimSpace(strings.ReplaceAll(edited, "\r\n", "\n"))
	return edited, edited != statement && edited != "" && sql.Complete(edited)
}

// throughEditor keeps the text in a file that only its owner can read, since it may hold a secret.
func (s *shell) throughEditor(text string) (_ string, err error) {
	file, err := os.CreateTemp("", "streamsql-*.sql")
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	err = errors.Join(err, file.Close())
	if err != nil {
		return "", err
	}
	// Ctrl-C is the editor's own affair while it runs.
	_, done := s.signals.interruptible()
	defer done()
	editor := editorCommand(s.signals.ctx, file.Name())
	editor.Stdin, editor.Stdout, editor.Stderr = os.Stdin, s.editor.Config.Stdout, os.Stderr
	if err := editor.Run(); err != nil {
		return "", fmt.Errorf("the editor failed: %w; VISUAL or EDITOR names the one to use", err)
	}
	saved, err := os.ReadFile(file.Name())
	return string(saved), err
}

// editorCommand lets the variable have arguments, as in "code --wait".
func editorCommand(ctx context.Context, path string) *exec.Cmd {
	named := cmp.Or(strings.TrimSpace(os.Getenv("VISUAL")), strings.TrimSpace(os.Getenv("EDITOR")))
	if runtime.GOOS == "windows" {
		words := strings.Fields(cmp.Or(named, "notepad"))
		return exec.CommandContext(ctx, words[0], append(words[1:], path)...)
	}
	return exec.CommandContext(ctx, "/bin/sh", "-c", cmp.Or(named, "vi")+` "$1"`, "sh", path)
}
