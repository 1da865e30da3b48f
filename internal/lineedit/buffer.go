package lineedit

import (
	"strings"
	"unicode"

	"github.com/clipperhouse/displaywidth"
)

// buffer is an entry's text. Its cursor, like every place in it, is an offset in bytes.
type buffer struct {
	text   string
	cursor int
}

func endOf(text string) buffer { return buffer{text, len(text)} }

// replace puts text between two places and the cursor after it, and returns what was there.
func (b *buffer) replace(from, to int, text string) (removed string) {
	removed = b.text[from:to]
	b.text, b.cursor = b.text[:from]+text+b.text[to:], from+len(text)
	return removed
}

func (b *buffer) insert(text string) { b.replace(b.cursor, b.cursor, text) }

func (b *buffer) lineStart() int { return strings.LastIndexByte(b.text[:b.cursor], '\n') + 1 }

func (b *buffer) lineEnd() int {
	rest, _, _ := strings.Cut(b.text[b.cursor:], "\n")
	return b.cursor + len(rest)
}

// left and right step over all that shows as one character.
func (b *buffer) left() int {
	step := min(b.cursor, 1)
	for characters := displaywidth.StringGraphemes(b.text[b.lineStart():b.cursor]); characters.Next(); {
		step = len(characters.Value())
	}
	return b.cursor - step
}

func (b *buffer) right() int {
	if characters := displaywidth.StringGraphemes(b.text[b.cursor:]); characters.Next() {
		return b.cursor + len(characters.Value())
	}
	return b.cursor
}

func inWord(r rune) bool {
	return r == '_' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
}

func notSpace(r rune) bool { return !unicode.IsSpace(r) }

// wordStart finds the start of the last run of such characters before the cursor.
func (b *buffer) wordStart(belongs func(rune) bool) int {
	word := strings.TrimRightFunc(b.text[:b.cursor], func(r rune) bool { return !belongs(r) })
	return len(strings.TrimRightFunc(word, belongs))
}

func (b *buffer) wordEnd() int {
	word := strings.TrimLeftFunc(b.text[b.cursor:], func(r rune) bool { return !inWord(r) })
	return len(b.text) - len(strings.TrimLeftFunc(word, inWord))
}

// changeLine moves to the same column of the line above or below, if there is one.
func (b *buffer) changeLine(up bool) bool {
	column, within := displaywidth.String(b.text[b.lineStart():b.cursor]), b.lineEnd()+1
	if up {
		within = b.lineStart() - 1
	}
	if within < 0 || within > len(b.text) {
		return false
	}
	b.cursor = within
	b.cursor = b.lineStart()
	b.cursor += len(displaywidth.TruncateString(b.text[b.cursor:b.lineEnd()], column, ""))
	return true
}
