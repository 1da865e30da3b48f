package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/chzyer/readline"
)

// draft is the statement that is being typed. The line editor holds one of its lines. The draft holds the others,
// draws them, and hands the editor another when a key leads out of the present one.
//
// The editor calls the draft from a goroutine of its own, sometimes with its line locked. So the draft never calls
// the editor while it is locked itself.
type draft struct {
	editor *readline.Instance
	screen *screen

	mutex sync.Mutex
	// lines are all of them. The one at present is out of date while the editor has it.
	lines   []string
	present int
	// cursor and length are those of the editor's line, as it was last drawn.
	cursor, length int
	// crossing is the key that filter has kept from the editor, or 0.
	crossing rune
}

func promptOf(line int) string {
	if line == 0 {
		return prompt
	}
	return continuationPrompt
}

// start begins a statement with some text, and draws all of that but the last line.
func (d *draft) start(text string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.lines = strings.Split(text, "\n")
	d.present = len(d.lines) - 1
	d.write(d.drawn(0, d.present))
}

// line returns the present line, and its prompt.
func (d *draft) line() (shown, text string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return promptOf(d.present), d.lines[d.present]
}

// entered takes the present line as the editor has ended it, and returns the whole text.
func (d *draft) entered(line string) string {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.lines[d.present] = line
	return strings.Join(d.lines, "\n") + "\n"
}

// openLine goes on with a new line after the present one.
func (d *draft) openLine() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.present++
	d.lines = slices.Insert(d.lines, d.present, "")
}

// end draws the lines after the present one for good, and forgets the statement.
func (d *draft) end() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.present+1 < len(d.lines) {
		d.write(clearBelow + d.drawn(d.present+1, len(d.lines)))
	}
	d.lines, d.present = nil, 0
}

// textAbove returns the lines before the present one.
func (d *draft) textAbove() string {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return strings.Join(d.lines[:d.present], "\n") + "\n"
}

func (d *draft) write(text string) {
	if config := d.editor.Config; config.FuncIsTerminal() {
		fmt.Fprint(config.Stdout, text)
	}
}

// drawn returns some lines as they are shown, each with its prompt and its end.
func (d *draft) drawn(from, to int) string {
	var text strings.Builder
	for line := from; line < to; line++ {
		text.WriteString(promptOf(line) + d.coloured(visibleLine(d.lines[line])) + "\n")
	}
	return text.String()
}

func visibleLine(line string) string {
	return strings.ReplaceAll(escapeControls(line, "\t"), "\t", strings.Repeat(" ", readline.TabWidth))
}

func (d *draft) coloured(line string) string {
	if d.screen.colour {
		return colourKeywords(line)
	}
	return line
}

func (d *draft) size() (columns, rows int) {
	if d.screen.isTerminal {
		return terminalSize(d.screen.stdout)
	}
	return terminalSize(d.screen.stderr)
}

// rowsOf returns how many rows of the terminal a line takes, with its prompt.
func rowsOf(line string, columns int) int {
	return (len(prompt) + widthOf(visibleLine(line)) + columns - 1) / columns
}

// Paint implements readline.Painter. The editor has just cleared all below its prompt, so the later lines are drawn
// first, as far as they fit, with room left for the present one and its cursor.
func (d *draft) Paint(line []rune, cursor int) []rune {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.cursor, d.length = cursor, len(line)
	var below string
	if d.present+1 < len(d.lines) {
		columns, height := d.size()
		own := rowsOf(strings.TrimSuffix(string(line), "\n")+" ", columns)
		rows, end := own, d.present+1
		for ; end < len(d.lines) && rows+rowsOf(d.lines[end], columns) < height; end++ {
			rows += rowsOf(d.lines[end], columns)
		}
		below = strings.Repeat("\n", own) + d.drawn(d.present+1, end) + fmt.Sprintf(upAndRight, rows, len(prompt))
	}
	return []rune(below + d.coloured(string(line)))
}

// filter sees each key before the editor does. For one that leads out of the present line it gives the editor the
// bell, which does nothing, and OnChange then makes the move. Within a statement, Up and Down recall no history.
func (d *draft) filter(key rune) rune {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if len(d.lines) < 2 || !d.editor.Operation.IsNormalMode() || !d.editor.Config.FuncIsTerminal() {
		return key
	}
	switch key {
	case readline.CharPrev, readline.CharNext:
	case readline.CharBackward, readline.CharBackspace, readline.CharCtrlH:
		if d.cursor > 0 {
			return key
		}
	case readline.CharForward:
		if d.cursor < d.length {
			return key
		}
	default:
		return key
	}
	d.crossing = key
	return readline.CharBell
}

// OnChange implements readline.Listener.
func (d *draft) OnChange(line []rune, cursor int, key rune) (newLine []rune, newCursor int, changed bool) {
	if key != readline.CharBell {
		return nil, 0, false
	}
	redraw, newCursor := d.cross(string(line), cursor)
	if redraw == "" {
		return nil, 0, false
	}
	d.editor.Clean()
	d.write(redraw + clearBelow)
	shown, text := d.line()
	d.editor.SetPrompt(shown)
	return []rune(text), min(newCursor, len([]rune(text))), true
}

// cross makes another line the present one, if the key that was kept leads to one. It returns what takes the
// terminal's cursor from the start of the old line to that of the new, and the editor's cursor in that.
func (d *draft) cross(line string, cursor int) (redraw string, newCursor int) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	key := d.crossing
	d.crossing = 0
	down := key == readline.CharNext || key == readline.CharForward
	if key == 0 || down && d.present == len(d.lines)-1 || !down && d.present == 0 {
		return "", 0
	}
	d.lines[d.present] = line
	if down {
		d.present++
		if key == readline.CharForward {
			cursor = 0
		}
		return d.drawn(d.present-1, d.present), cursor
	}
	d.present--
	above := d.lines[d.present]
	if key != readline.CharPrev {
		cursor = len([]rune(above))
	}
	if key == readline.CharBackspace || key == readline.CharCtrlH {
		d.lines = slices.Replace(d.lines, d.present, d.present+2, above+line)
	}
	columns, _ := d.size()
	return fmt.Sprintf(toLineAbove, rowsOf(above, columns)), cursor
}
