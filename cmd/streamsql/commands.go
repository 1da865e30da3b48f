package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/lazy"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
)

// dotCommand is an instruction to the shell itself. Its argument is the rest of the line. .edit has no run, since
// takeLine sees to it.
type dotCommand struct {
	name, argument, help string
	run                  func(s *shell, ctx context.Context, argument string) error
}

func dotCommands() []dotCommand {
	return []dotCommand{
		{".help", "", "show this list", (*shell).help},
		{".demo", "", "take a short tour of a WITHIN join and a retraction", (*shell).demo},
		{".tables", "", "list the tables, streams and views", (*shell).tables},
		{".schema", "[NAME]", "show how one of them, or each, was declared", (*shell).schema},
		{".watch", "[QUERY]", "show a query's changes after every statement; alone, list them", (*shell).watch},
		{".unwatch", "[NUMBER]", "stop watching one query, or all", (*shell).unwatch},
		{".read", "FILE", "run a script", (*shell).read},
		{".edit", "", `open the present or the last statement in your editor; so does \e`, nil},
		{".format", "FORMAT", "write results as table, csv, jsonl or vertical", (*shell).setFormat},
		{".vertical", "", `show one field a line, or a table again; so does \x`, (*shell).toggleVertical},
		{".emit", "MODE", "show streaming results as changelog, upsert or table", (*shell).setEmit},
		{".timer", "on|off", "show how long each statement takes", (*shell).setTimer},
		{".quit", "", "leave; so do .exit and Ctrl-D", func(*shell, context.Context, string) error { return errQuit }},
	}
}

// synonyms are what users of other shells type.
var synonyms = map[string]string{".exit": ".quit", "exit": ".quit", "quit": ".quit", `\q`: ".quit", "help": ".help",
	`\?`: ".help", `\e`: ".edit", `\x`: ".vertical"}

// splitCommand returns the first word of an entry, and the rest without a final semicolon.
func splitCommand(entry string) (name, argument string) {
	entry = strings.TrimSuffix(strings.TrimSpace(entry), ";")
	if synonym, ok := synonyms[strings.ToLower(entry)]; ok {
		return synonym, ""
	}
	end := strings.IndexFunc(entry+" ", unicode.IsSpace)
	return strings.ToLower(entry[:end]), strings.TrimSpace(entry[end:])
}

func isCommand(entry string) bool {
	name, _ := splitCommand(entry)
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, `\`)
}

func commandNames() (names []string) {
	for _, command := range dotCommands() {
		names = append(names, command.name)
	}
	return names
}

func (s *shell) command(ctx context.Context, entry string) error {
	name, argument := splitCommand(entry)
	for _, command := range dotCommands() {
		if command.name != name {
			continue
		}
		if optional := strings.HasPrefix(command.argument, "["); !optional &&
			(argument == "") != (command.argument == "") || command.run == nil {
			return fmt.Errorf("write %s %s", name, command.argument)
		}
		return command.run(s, ctx, argument)
	}
	return diag.Errorf(0, "unknown command %s", name).WithHint(".help lists the commands").Suggest(name, commandNames())
}

func (s *shell) help(context.Context, string) error {
	var help strings.Builder
	for _, command := range dotCommands() {
		fmt.Fprintf(&help, "%-17s %s\n", command.name+" "+command.argument, command.help)
	}
	help.WriteString("\nTab completes, Ctrl-R searches the history, and Ctrl-C cancels a statement.\n" +
		"SHOW FUNCTIONS; lists the functions, and SET; the settings.")
	s.screen.note(help.String())
	return nil
}

func (s *shell) tables(context.Context, string) error {
	var list strings.Builder
	for _, object := range s.session.Objects() {
		fmt.Fprintf(&list, "%-17s %s (%s)\n", strings.ToLower(string(object.Kind)), object.Name,
			strings.Join(object.Columns, ", "))
	}
	if list.Len() == 0 {
		s.screen.note("there are no tables yet")
	}
	_, err := io.WriteString(s.screen, escapeControls(list.String(), "\n"))
	return err
}

func (s *shell) schema(ctx context.Context, name string) error {
	if name != "" {
		return s.exec(ctx, "SHOW CREATE TABLE "+types.QuoteName(strings.Trim(name, "`\"")), s.newOutput())
	}
	for _, object := range s.session.Objects() {
		if err := s.exec(ctx, "SHOW CREATE TABLE "+types.QuoteName(object.Name), s.newOutput()); err != nil {
			return err
		}
	}
	return nil
}

// exec runs SQL of the shell's own making.
func (s *shell) exec(ctx context.Context, text string, output engine.Output) error {
	for outcome := range s.session.Run(ctx, engine.Script{Text: text, Output: output}) {
		if outcome.Err != nil {
			return outcome.Err
		}
	}
	return nil
}

func (s *shell) read(ctx context.Context, path string) error {
	loaded, err := loadScript(strings.Trim(path, `'"`))
	if err != nil {
		return err
	}
	return s.run(ctx, loaded)
}

func (s *shell) setFormat(_ context.Context, name string) error { return s.format.Set(name) }

func (s *shell) toggleVertical(context.Context, string) error {
	if s.format == verticalFormat {
		s.format = tableFormat
	} else {
		s.format = verticalFormat
	}
	s.screen.note("the format is " + string(s.format))
	return nil
}

func (s *shell) setEmit(_ context.Context, mode string) error {
	return s.session.Set(settings.EmitKey, mode)
}

func (s *shell) setTimer(_ context.Context, state string) error {
	if state != "on" && state != "off" {
		return errors.New("write .timer on or .timer off")
	}
	s.timer = state == "on"
	return nil
}

// demoScript has a paragraph for each step. What follows "> " is typed into the shell, with
// any indented lines below it.
//
//go:embed demo.txt
var demoScript string

var demoItem = lazy.Regexp(`.+(\n .+)*`)

// demo takes its tour in a database of its own, so that it cannot touch the user's.
func (s *shell) demo(ctx context.Context, _ string) (err error) {
	db, err := engine.Open(engine.Options{Settings: settings.Default()})
	if err != nil {
		return err
	}
	defer closeInto(&err, db)
	tour := &shell{runner: &runner{screen: s.screen, session: db.NewSession(), format: tableFormat}}
	tour.runner.afterStatement = tour.afterStatement
	for i, step := range strings.Split(strings.TrimSpace(demoScript), "\n\n") {
		if i > 0 {
			if _, err := s.readLine("(Enter goes on, Ctrl-C stops) ", ""); err != nil {
				return nil //nolint:nilerr // Ctrl-C and Ctrl-D end only the tour
			}
		}
		if err := tour.demoStep(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (s *shell) demoStep(ctx context.Context, step string) error {
	s.screen.note("")
	for _, line := range demoItem().FindAllString(step, -1) {
		entry, isEntry := strings.CutPrefix(line, "> ")
		if !isEntry {
			s.screen.note(line)
			continue
		}
		s.screen.noteIn(green, prompt+strings.ReplaceAll(entry, "\n  ", "\n"+continuationPrompt))
		if err := s.dispatch(ctx, entry); err != nil {
			return err
		}
	}
	return nil
}
