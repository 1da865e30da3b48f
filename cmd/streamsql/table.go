package main

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	// A result is held back, to size its columns, until it has so many rows or bytes.
	heldRows, heldBytes = 500, 1 << 20
	// terminalRows is how much of a result that is not a changelog is shown on a terminal.
	terminalRows = 100
	// frameLines is what a table needs besides its rows: borders, names, footer, and the status.
	frameLines = 7
)

// tableOutput draws results as tables. A short result is drawn whole; a long or live one row by
// row, in columns that widen as needed. Only on a terminal is anything cut.
type tableOutput struct {
	out    *bufio.Writer
	screen *screen
	// vertical draws each row as it comes, with one field a line.
	vertical bool

	header   engine.Header
	layout   *layout
	held     [][]string
	heldSize int
	flowing  bool // the head is drawn, and rows follow as they come
	rows     int
	maxRows  int // to show, or 0 for all
	scratch  []byte
}

func (t *tableOutput) Begin(header engine.Header) error {
	*t = tableOutput{out: t.out, screen: t.screen, vertical: t.vertical, header: header, layout: newLayout(header)}
	if !t.screen.isTerminal {
		return nil
	}
	columns, lines := terminalSize(t.screen.stdout)
	t.layout.maxWidth, t.layout.colourKinds = columns, header.Changelog && t.screen.colour
	switch {
	case header.Changelog || header.Text:
	case header.Endless:
		t.maxRows = max(lines-frameLines, 1)
	default:
		t.maxRows = terminalRows
	}
	return nil
}

func (t *tableOutput) Write(batch *vector.Batch) error {
	for i := range batch.Len {
		if t.rows++; t.maxRows > 0 && t.rows > t.maxRows {
			continue
		}
		if err := t.add(batch, i); err != nil {
			return err
		}
	}
	return nil
}

func (t *tableOutput) add(batch *vector.Batch, i int) error {
	if t.header.Text {
		_, err := t.out.WriteString(escapeControls(string(batch.Columns[0].Bytes(i)), "\n\t") + "\n")
		return err
	}
	row := t.cells(batch, i)
	if t.vertical {
		_, err := t.out.Write(t.layout.appendVertical(t.out.AvailableBuffer(), t.rows, row))
		return err
	}
	if t.flowing {
		_, err := t.out.Write(t.layout.appendRow(t.out.AvailableBuffer(), row))
		return err
	}
	t.held = append(t.held, row)
	t.heldSize += len(t.scratch)
	if t.maxRows == 0 && (len(t.held) >= heldRows || t.heldSize >= heldBytes) {
		return t.startFlowing()
	}
	return nil
}

// cells spells one row.
func (t *tableOutput) cells(batch *vector.Batch, i int) []string {
	row := make([]string, 0, len(t.header.Fields)+1)
	if t.header.Changelog {
		row = append(row, batch.Kind(i).String())
	}
	t.scratch = t.scratch[:0]
	for column, field := range t.header.Fields {
		start := len(t.scratch)
		t.scratch = text.Append(t.scratch, field.Type, batch.Columns[column], i, t.header.TimeZone)
		cell := escapeControls(string(t.scratch[start:]), "")
		if t.screen.isTerminal {
			cell = markBlankEnds(cell)
		}
		row = append(row, cell)
	}
	return row
}

func (t *tableOutput) startFlowing() error {
	t.layout.measure(t.held, t.header.Endless)
	head := t.layout.appendHead(nil)
	for _, row := range t.held {
		head = t.layout.appendRow(head, row)
	}
	t.held, t.flowing = nil, true
	_, err := t.out.Write(head)
	return err
}

func (t *tableOutput) Flush() error {
	if !t.flowing && t.header.Endless && t.header.Changelog && len(t.held) > 0 {
		if err := t.startFlowing(); err != nil {
			return err
		}
	}
	return t.out.Flush()
}

func (t *tableOutput) End() error {
	if t.header.Text {
		return t.out.Flush()
	}
	if t.flowing || t.vertical {
		foot := t.footer()
		if t.flowing {
			foot = t.layout.rule("└", "┴", "┘") + foot
		}
		if t.screen.isTerminal {
			foot = "\r" + foot // over the echo of a Ctrl-C
		}
		if _, err := t.out.WriteString(foot); err != nil {
			return err
		}
		return t.out.Flush()
	}
	t.layout.measure(t.held, false)
	table, err := t.layout.whole(t.held)
	if err != nil {
		return err
	}
	return t.screen.redraw(table+t.footer(), t.header.Replaces)
}

// footer counts the rows and owns up to what was cut, on a terminal.
func (t *tableOutput) footer() string {
	if !t.screen.isTerminal {
		return ""
	}
	count := humanize.Comma(int64(t.rows)) + " " + english.PluralWord(t.rows, "row", "")
	var cuts []string
	if t.maxRows > 0 && t.rows > t.maxRows {
		cuts = append(cuts, fmt.Sprintf("%d shown", t.maxRows))
	}
	if hidden := len(t.layout.names) - len(t.layout.widths); hidden > 0 && !t.vertical {
		cuts = append(cuts, english.Plural(hidden, "column", "")+" hidden")
	}
	if t.layout.cutText {
		cuts = append(cuts, "text cut")
	}
	if len(cuts) > 0 {
		count += ", " + strings.Join(cuts, ", ") + "; format csv shows all"
	}
	return cutTo("("+count+")", t.layout.maxWidth) + "\n"
}
