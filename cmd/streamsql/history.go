package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

const (
	historyLimit = 2000
	historyMode  = 0o600
)

// historyFile keeps the shell's entries, one to a line, where only their owner can read them. The line
// editor's own file is not used, because it is replaced by one that anyone can read whenever it is trimmed.
//
// A history that cannot be read or written is no reason to stop the shell, so errors are dropped.
type historyFile string

func findHistory() historyFile {
	path, ok := os.LookupEnv("STREAMSQL_HISTORY")
	if home, err := os.UserHomeDir(); !ok && err == nil {
		path = filepath.Join(home, ".streamsql_history")
	}
	return historyFile(path)
}

// load returns the latest entries, and drops older ones from the file.
func (h historyFile) load() []string {
	path := string(h)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	_ = os.Chmod(path, historyMode)
	content, _ := os.ReadFile(path)
	entries := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
	if len(entries) > historyLimit {
		entries = entries[len(entries)-historyLimit:]
		_ = os.WriteFile(path, []byte(strings.Join(entries, "\n")+"\n"), historyMode)
	}
	return entries
}

func (h historyFile) add(entry string) {
	file, err := os.OpenFile(string(h), os.O_CREATE|os.O_APPEND|os.O_WRONLY, historyMode)
	if err == nil {
		_, err = file.WriteString(entry + "\n")
		_ = errors.Join(err, file.Close())
	}
}
