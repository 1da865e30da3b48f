package main

import (
	"io"

	"github.com/chzyer/readline"
)

const (
	// A terminal that is asked to brackets what is pasted. The editor ignores the brackets.
	bracketPastes, stopBracketing = "\x1b[?2004h", "\x1b[?2004l"
	pasteStart, pasteEnd          = "\x1b[200~", "\x1b[201~"
	// pastedTab carries a pasted tab to the editor. It is a key that the editor has no use for.
	pastedTab = 0x1f
)

// pasteReader reads keys, with pastedTab for each tab that was pasted.
type pasteReader struct {
	io.ReadCloser
	last    [len(pasteStart)]byte
	pasting bool
}

func (r *pasteReader) Read(keys []byte) (int, error) {
	n, err := r.ReadCloser.Read(keys)
	for i, key := range keys[:n] {
		r.last[copy(r.last[:], r.last[1:])] = key
		r.pasting = string(r.last[:]) == pasteStart || r.pasting && string(r.last[:]) != pasteEnd
		if r.pasting && key == '\t' {
			keys[i] = pastedTab
		}
	}
	return n, err
}

// tabKey completes a word when Tab is typed, and inserts a tab when one is pasted.
type tabKey struct {
	completer readline.AutoCompleter
	pasted    bool
}

// filter sees each key before the editor acts on it.
func (t *tabKey) filter(key rune) (_ rune, keep bool) {
	t.pasted = key == pastedTab
	if t.pasted {
		return readline.CharTab, true
	}
	return key, true
}

// Do implements readline.AutoCompleter, which is the only way to have the editor insert a tab.
func (t *tabKey) Do(line []rune, cursor int) (endings [][]rune, length int) {
	if t.pasted {
		return [][]rune{{'\t'}}, 0
	}
	return t.completer.Do(line, cursor)
}
