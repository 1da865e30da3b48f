package main

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/streamsql/streamsql/engine"
)

const (
	cellFrame = len("| ") + 1 // a cell's left border and its padding
	// narrowest is the width below which a column is hidden rather than cut further.
	narrowest = 10
	// longestPadding keeps one huge value from widening every other row.
	longestPadding = 200
)

var kindColours = map[string]string{"+I": green, "+U": blue, "-U": yellow, "-D": red}

// layout places cells in columns.
type layout struct {
	names       []string
	numeric     []bool
	maxWidth    int // of a line, or 0 if nothing may be cut
	colourKinds bool

	widths  []int // of the columns that fit
	cutText bool
}

func newLayout(header engine.Header) *layout {
	l := &layout{}
	if header.Changelog {
		l.names, l.numeric = []string{"op"}, []bool{false}
	}
	for _, field := range header.Fields {
		l.names, l.numeric = append(l.names, escapeControls(field.Name, "")), append(l.numeric, field.Type.IsNumeric())
	}
	return l
}

func widthOf(text string) int {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return displaywidth.String(text)
		}
	}
	return len(text)
}

func cutTo(text string, width int) string {
	if widthOf(text) <= width {
		return text
	}
	return displaywidth.TruncateString(text, width, "…")
}

// measure sizes the columns for rows, leaving room for longer ones if those are the first of many.
func (l *layout) measure(rows [][]string, leaveRoom bool) {
	l.widths = make([]int, len(l.names))
	for i, name := range l.names {
		l.widths[i] = min(widthOf(name), narrowest)
		for _, row := range rows {
			l.widths[i] = max(l.widths[i], min(widthOf(row[i]), max(l.maxWidth, longestPadding)))
		}
	}
	if l.maxWidth > 0 {
		l.shrink()
	}
	for i := range l.widths { // long names get only the room that values leave
		l.widen(i, widthOf(l.names[i]))
	}
	for i := 1; leaveRoom && i < len(l.widths); i++ {
		l.widen(i, narrowest)
	}
}

// shrink keeps the columns that fit when narrowest, and narrows the widest of those as needed.
func (l *layout) shrink() {
	kept, room := 1, l.maxWidth-1-min(l.widths[0], narrowest)-cellFrame
	for ; kept < len(l.widths); kept++ {
		room -= min(l.widths[kept], narrowest) + cellFrame
		if room < 0 {
			break
		}
	}
	for l.widths = l.widths[:kept]; l.excess() > 0 && slices.Max(l.widths) > 1; {
		l.widths[slices.Index(l.widths, slices.Max(l.widths))]--
	}
}

// excess returns by how much a line is too wide, or a negative number if there is room to spare.
func (l *layout) excess() int {
	if l.maxWidth == 0 {
		return -longestPadding
	}
	width := 1
	for _, column := range l.widths {
		width += column + cellFrame
	}
	return width - l.maxWidth
}

// widen grows a column towards a width, as far as the line allows.
func (l *layout) widen(column, width int) {
	l.widths[column] += max(min(min(width, longestPadding)-l.widths[column], -l.excess()), 0)
}

// fit returns a cell as it is shown, and the width of that.
func (l *layout) fit(column int, cell string) (string, int) {
	width := widthOf(cell)
	if width > l.widths[column] {
		l.widen(column, width)
	}
	if width > l.widths[column] && l.maxWidth > 0 {
		cell, l.cutText = cutTo(cell, l.widths[column]), true
		width = widthOf(cell)
	}
	return l.coloured(column, cell), width
}

func (l *layout) coloured(column int, cell string) string {
	if column == 0 && l.colourKinds && kindColours[cell] != "" {
		return kindColours[cell] + cell + plain
	}
	return cell
}

// whole draws a complete table.
func (l *layout) whole(rows [][]string) (string, error) {
	fitted := func(row []string) []string {
		cells := make([]string, len(l.widths))
		for i := range cells {
			cells[i], _ = l.fit(i, row[i])
		}
		return cells
	}
	alignment := make(tw.Alignment, len(l.widths))
	for i := range alignment {
		alignment[i] = tw.AlignLeft
		if l.numeric[i] {
			alignment[i] = tw.AlignRight
		}
	}
	var drawn strings.Builder
	table := tablewriter.NewTable(&drawn,
		tablewriter.WithAlignment(alignment), tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithHeaderAutoWrap(tw.WrapNone), tablewriter.WithRowAutoWrap(tw.WrapNone))
	table.Header(fitted(l.names))
	for _, row := range rows {
		if err := table.Append(fitted(row)); err != nil {
			return "", err
		}
	}
	err := table.Render()
	return drawn.String(), err
}

// The rest draws the same table line by line, for a result that is too long to hold or has no end.

func (l *layout) rule(left, middle, right string) string {
	dashes := make([]string, len(l.widths))
	for i, width := range l.widths {
		dashes[i] = strings.Repeat("─", width+2)
	}
	return left + strings.Join(dashes, middle) + right + "\n"
}

func (l *layout) appendHead(dst []byte) []byte {
	return append(l.appendRow(append(dst, l.rule("┌", "┬", "┐")...), l.names), l.rule("├", "┼", "┤")...)
}

func (l *layout) appendRow(dst []byte, row []string) []byte {
	for i := range l.widths {
		cell, width := l.fit(i, row[i])
		dst = append(dst, "│ "...)
		if !l.numeric[i] {
			dst = append(dst, cell...)
		}
		for range l.widths[i] - width {
			dst = append(dst, ' ')
		}
		if l.numeric[i] {
			dst = append(dst, cell...)
		}
		dst = append(dst, ' ')
	}
	return append(dst, "│\n"...)
}
