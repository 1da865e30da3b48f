package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/sql"
)

// historyEntries is how many entries of earlier sessions are recalled.
const historyEntries = 2000

// historyFile is the path of a file with one entry a line, in Go's quotes if need be. A file that
// cannot be used is no reason to stop.
type historyFile string

func findHistory() historyFile {
	path, ok := os.LookupEnv("STREAMSQL_HISTORY")
	if home, err := os.UserHomeDir(); !ok && err == nil {
		path = filepath.Join(home, ".streamsql_history")
	}
	return historyFile(path)
}

// load returns the last entries, and drops the others from a file that has grown long.
func (path historyFile) load() []string {
	content, _ := os.ReadFile(string(path))
	lines := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
	entries := lines[max(len(lines)-historyEntries, 0):]
	if len(lines) > 2*historyEntries {
		_ = os.WriteFile(string(path), []byte(strings.Join(entries, "\n")+"\n"), 0o600)
	}
	for i, line := range entries {
		if unquoted, err := strconv.Unquote(line); err == nil && line[0] == '"' {
			entries[i] = unquoted
		}
	}
	return entries
}

// add leaves out an entry's secrets, and its comments, which may hold some.
func (path historyFile) add(entry string) {
	line := sql.WithoutComments(sql.Redact(entry))
	if strings.Contains(line, "\n") || strings.HasPrefix(line, `"`) {
		line = strconv.Quote(line)
	}
	if file, err := os.OpenFile(string(path), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600); err == nil {
		_, _ = file.WriteString(line + "\n")
		_ = file.Close()
	}
}
