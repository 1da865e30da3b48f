package lineedit

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/clipperhouse/displaywidth"
)

const (
	clearScreen = "\x1b[H\x1b[2J"
	// clearBelow steps off the first column: from the top left corner, tmux would save the screen to its scrollback.
	clearBelow = " \x1b[J\r"
	plain      = "\x1b[0m"
	tabWidth   = 4
	// narrowest has room for any one character as it is spelt.
	narrowest = 12
)

type size struct{ columns, lines int }

// view is an entry, and what is shown below it.
type view struct {
	Language
	buffer
	note    string
	choices []string
}

// row is one line of the terminal.
type row struct {
	text  []byte
	width int
	// wrapped is set if the row above is full, and the terminal goes on to this one by itself.
	wrapped bool
}

// page is a view laid out in rows.
type page struct {
	columns                 int
	rows                    []row
	cursorRow, cursorColumn int
}

func layOut(v view, room size) *page {
	p := &page{columns: room.columns}
	var spans [][2]int
	if v.Highlights != nil {
		for start, end := range v.Highlights(v.text) {
			spans = append(spans, [2]int{start, end})
		}
	}
	p.startLine(v.Prompt)
	at := 0
	for characters := displaywidth.StringGraphemes(v.text); characters.Next(); at += len(characters.Value()) {
		if at <= v.cursor {
			p.markCursor()
		}
		for len(spans) > 0 && spans[0][1] <= at {
			spans = spans[1:]
		}
		switch character := characters.Value(); {
		case character == "\n":
			p.startLine(v.Continuation)
		case len(spans) > 0 && spans[0][0] <= at:
			p.add(character, v.Highlight)
		default:
			p.add(character, "")
		}
	}
	if v.cursor == len(v.text) {
		p.markCursor()
	}
	if v.note != "" {
		p.startLine(v.note)
	}
	p.list(v.choices, max(room.lines/3, 1))
	return p
}

func (p *page) markCursor() { p.cursorRow, p.cursorColumn = len(p.rows)-1, p.rows[len(p.rows)-1].width }

func (p *page) startLine(text string) {
	p.rows = append(p.rows, row{})
	for characters := displaywidth.StringGraphemes(text); characters.Next(); {
		p.add(characters.Value(), "")
	}
}

// add leaves room on the last row, so that the cursor has a place there.
func (p *page) add(character, style string) {
	if character == tab {
		character = strings.Repeat(" ", tabWidth)
	} else if strings.ContainsFunc(character, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
		character = strings.Trim(strconv.Quote(character), `"`)
	}
	width := displaywidth.String(character)
	if room := p.columns - p.rows[len(p.rows)-1].width; width > room {
		p.put(strings.Repeat(" ", room), room)
	}
	if style != "" {
		character = style + character + plain
	}
	p.put(character, width)
}

func (p *page) put(text string, width int) {
	last := &p.rows[len(p.rows)-1]
	if last.text, last.width = append(last.text, text...), last.width+width; last.width >= p.columns {
		p.rows = append(p.rows, row{wrapped: true})
	}
}

// list sets choices in columns, on so many lines at most.
func (p *page) list(choices []string, lines int) {
	const gap = 2
	width := gap
	for _, choice := range choices {
		width = max(width, displaywidth.String(choice)+gap)
	}
	for ; len(choices) > 0 && lines > 0; lines-- {
		var line strings.Builder
		count := min(max((p.columns-1)/width, 1), len(choices))
		for _, choice := range choices[:count] {
			line.WriteString(choice + strings.Repeat(" ", width-displaywidth.String(choice)))
		}
		p.startLine(strings.TrimRight(line.String(), " "))
		choices = choices[count:]
	}
	if len(choices) > 0 {
		p.startLine(fmt.Sprintf("and %d more", len(choices)))
	}
}

// display remembers what has been drawn: the first row on show, and how far below it the cursor is.
type display struct{ top, cursorRow int }

// redraw returns what replaces the last drawing. Rows that have left the screen cannot be reached, so
// of a taller page it shows the part around the cursor.
func (d *display) redraw(v view, room size) string {
	p := layOut(v, room)
	d.top = max(min(d.top, p.cursorRow, len(p.rows)-room.lines), p.cursorRow-room.lines+1, 0)
	if v.note != "" || len(v.choices) > 0 {
		d.top = max(d.top, min(p.cursorRow, len(p.rows)-room.lines))
	}
	rows := p.rows[d.top:min(d.top+room.lines, len(p.rows))]
	drawing := d.replaceWith(rows)
	if d.cursorRow = p.cursorRow - d.top; d.cursorRow == len(rows)-1 && p.cursorColumn == rows[d.cursorRow].width {
		return drawing
	}
	return drawing + "\r" + move(len(rows)-1-d.cursorRow, 'A') + move(p.cursorColumn, 'C')
}

// finish draws the whole entry, and leaves the cursor below it.
func (d *display) finish(v view, room size) string {
	return d.replaceWith(layOut(v, room).rows) + "\r\n"
}

func (d *display) replaceWith(rows []row) string {
	drawing := []byte("\r" + move(d.cursorRow, 'A') + clearBelow)
	for i, r := range rows {
		switch {
		case i == 0:
		case !r.wrapped:
			drawing = append(drawing, "\r\n"...)
		case r.width == 0: // a terminal wraps only when it has a character to show
			drawing = append(drawing, " \r"...)
		}
		drawing = append(drawing, r.text...)
	}
	return string(drawing)
}

func move(cells int, direction rune) string {
	if cells == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%d%c", cells, direction)
}
