package main

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/streamsql/streamsql/internal/lazy"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/sql"
)

// completer finishes the word before the cursor.
type completer struct {
	session session
	// textAbove returns the lines of the statement before the present one.
	textAbove func() string
}

// Do implements readline.AutoCompleter: it returns the possible endings and the word's length.
func (c completer) Do(line []rune, cursor int) (endings [][]rune, length int) {
	word, choices := c.choices(string(line[:cursor]))
	length = len([]rune(word))
	for _, choice := range slices.Compact(slices.Sorted(slices.Values(choices))) {
		if runes := []rune(choice); len(runes) >= length && strings.EqualFold(string(runes[:length]), word) {
			endings = append(endings, runes[length:])
		}
	}
	return endings, length
}

// pathBegun matches a text that ends within a file's path.
var pathBegun = lazy.Regexp(`(?i)(?:^\.read\s+|(?:from|join|describe|'path'\s*=)\s*')([^'\s]*)$`)

// choices returns the last word of a text, and what may stand in its place.
func (c completer) choices(text string) (word string, choices []string) {
	if match := pathBegun().FindStringSubmatch(text); match != nil {
		return match[1], pathsBeside(match[1])
	}
	if word, choices, found := optionChoices(c.textAbove() + text); found {
		return word, choices
	}
	before, word := splitLastWord(text)
	names, words := c.candidates(before, word)
	if word == strings.ToLower(word) { // keywords and functions follow the case of what was typed
		for i := range words {
			words[i] = strings.ToLower(words[i])
		}
	}
	return word, slices.Concat(names, words)
}

// pathsBeside lists the folder in which a path ends. Hidden files must be asked for by their dot.
func pathsBeside(path string) (paths []string) {
	folder, name := filepath.Split(path)
	entries, _ := os.ReadDir(cmp.Or(folder, ".")) // what cannot be listed offers nothing
	for _, entry := range entries {
		switch {
		case strings.HasPrefix(entry.Name(), ".") && name == "":
		case entry.IsDir():
			paths = append(paths, folder+entry.Name()+"/")
		default:
			paths = append(paths, folder+entry.Name())
		}
	}
	return paths
}

// splitLastWord counts dots and dashes as part of a dot command or of a quoted key, but not of a name.
func splitLastWord(text string) (before, word string) {
	isLetter := func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	before = strings.TrimRightFunc(text, func(r rune) bool { return isLetter(r) || r == '.' || r == '-' })
	if before != "" && !strings.HasSuffix(before, "'") {
		before = strings.TrimRightFunc(text, isLetter)
	}
	return before, text[len(before):]
}

// candidates returns what may follow before: names, whose case is fixed, and other words.
func (c completer) candidates(before, word string) (names, words []string) {
	var previous string
	if fields := strings.Fields(before); len(fields) > 0 {
		previous = strings.ToUpper(fields[len(fields)-1])
	}
	var tables, columns []string
	for _, object := range c.session.Objects() {
		tables, columns = append(tables, object.Name), append(columns, object.Columns...)
	}
	switch {
	case before == "" && strings.HasPrefix(word, "."):
		return commandNames(), nil
	case previous == ".FORMAT":
		return outputFormats, nil
	case previous == ".EMIT":
		return emitModes, nil
	case strings.HasSuffix(before, "'"):
		return settings.Keys(), nil
	case strings.HasSuffix(before, "."):
		return columns, nil
	case slices.Contains([]string{"FROM", "JOIN", "INTO", "UPDATE", "TABLE", "DESCRIBE", ".SCHEMA"}, previous):
		return tables, nil
	case word == "": // a tab that indents
		return []string{" "}, nil
	}
	return append(tables, columns...), append(sql.Keywords(), planner.Functions()...)
}

func colourKeywords(text string) string {
	var painted strings.Builder
	done := 0
	for start, end := range sql.KeywordSpans(text) {
		painted.WriteString(text[done:start] + blue + text[start:end] + plain)
		done = end
	}
	return painted.String() + text[done:]
}
