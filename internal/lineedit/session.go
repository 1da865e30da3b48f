package lineedit

import (
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// session is the editing of one entry. It knows nothing of the terminal.
type session struct {
	Language
	buffer
	// entries is the history and then the new entry, with their edits. The buffer is that at place.
	entries []string
	place   int
	// browsing is set right after a recall, when Up and Down pass over whole entries.
	browsing bool
	search   *search
	choices  []string // that are on show
	killed   string
}

// search is a walk back through the history, for entries that contain a text.
type search struct {
	text   string
	from   int // the place to return to
	failed bool
}

func newSession(language Language, history []string) *session {
	return &session{Language: language, entries: append(slices.Clone(history), ""), place: len(history)}
}

// press reports whether a key ends the entry.
func (s *session) press(pressed key) (done bool, err error) {
	if s.search != nil && s.pressInSearch(pressed) {
		return false, nil
	}
	browsing := s.browsing
	s.browsing, s.choices = false, nil
	switch pressed.name {
	case "":
		s.insert(pressed.text)
	case enter:
		if s.IsWhole == nil || s.IsWhole(s.text) {
			return true, nil
		}
		s.insert("\n")
	case alt(enter):
		s.insert("\n")
	case ctrl('C'):
		return false, ErrInterrupt
	case ctrl('D'), deleteKey:
		if s.text == "" && pressed.name != deleteKey {
			return false, io.EOF
		}
		s.replace(s.cursor, s.right(), "")
	case ctrl('P'):
		if browsing || !s.changeLine(true) {
			s.recall(s.place - 1)
		}
	case ctrl('N'):
		if browsing || !s.changeLine(false) {
			s.recall(s.place + 1)
		}
	case ctrl('R'):
		s.search = &search{from: s.place}
	case tab:
		s.complete()
	default:
		s.edit(pressed.name)
	}
	return false, nil
}

func (s *session) edit(name string) {
	switch name {
	case ctrl('A'):
		s.cursor = s.lineStart()
	case ctrl('E'):
		s.cursor = s.lineEnd()
	case ctrl('B'):
		s.cursor = s.left()
	case ctrl('F'):
		s.cursor = s.right()
	case alt("b"):
		s.cursor = s.wordStart(inWord)
	case alt("f"):
		s.cursor = s.wordEnd()
	case ctrl('H'):
		s.replace(s.left(), s.cursor, "")
	case ctrl('K'):
		s.killed = s.replace(s.cursor, max(s.lineEnd(), s.right()), "")
	case ctrl('U'):
		s.killed = s.replace(s.lineStart(), s.cursor, "")
	case ctrl('W'):
		s.killed = s.replace(s.wordStart(notSpace), s.cursor, "")
	case alt(ctrl('H')):
		s.killed = s.replace(s.wordStart(inWord), s.cursor, "")
	case alt("d"):
		s.killed = s.replace(s.cursor, s.wordEnd(), "")
	case ctrl('Y'):
		s.insert(s.killed)
	}
}

func (s *session) recall(place int) {
	if place >= 0 && place < len(s.entries) {
		s.entries[s.place] = s.text
		s.buffer, s.place, s.browsing = endOf(s.entries[place]), place, place < len(s.entries)-1
	}
}

// pressInSearch reports whether the search took the key. Any other ends it, on the entry found.
func (s *session) pressInSearch(pressed key) bool {
	switch pressed.name {
	case "":
		s.search.text += pressed.text
		s.findFrom(min(s.place, s.search.from-1))
	case ctrl('H'):
		_, size := utf8.DecodeLastRuneInString(s.search.text)
		s.search.text = s.search.text[:len(s.search.text)-size]
		s.findFrom(s.search.from - 1)
	case ctrl('R'):
		s.findFrom(s.place - 1)
	case ctrl('G'):
		s.recall(s.search.from)
		s.search = nil
	default:
		// What is on show after a failure is not what was asked for, so Enter must not run it.
		refused := s.search.failed && pressed.name == enter
		s.search, s.browsing = nil, false
		return refused
	}
	return true
}

func (s *session) findFrom(place int) {
	for place >= 0 && !strings.Contains(strings.ToLower(s.entries[place]), strings.ToLower(s.search.text)) {
		place--
	}
	s.search.failed = place < 0
	s.recall(place)
}

// complete types what all the choices start with, and lists them if there are several.
func (s *session) complete() {
	if strings.TrimSpace(s.text[s.lineStart():s.cursor]) == "" {
		s.insert(tab)
		return
	}
	if s.Complete == nil {
		return
	}
	word, choices := s.Complete(s.text[:s.cursor])
	if len(choices) == 0 {
		return
	}
	shared := choices[0]
	for _, choice := range choices {
		for !strings.HasPrefix(choice, shared) || !utf8.ValidString(shared) {
			shared = shared[:len(shared)-1]
		}
	}
	if len(shared) >= len(word) {
		s.replace(s.cursor-len(word), s.cursor, shared)
	}
	if len(choices) > 1 {
		s.choices = choices
	}
}

func (s *session) view() view {
	v := view{Language: s.Language, buffer: s.buffer, choices: s.choices}
	if s.search != nil {
		if v.note = "search: " + s.search.text; s.search.failed {
			v.note += " (not found)"
		}
	}
	return v
}
