package lineedit

import (
	"bufio"
	"context"
	"strings"
	"unicode"
)

// key is a key with a name, or else text to insert.
type key struct{ name, text string }

// The names of keys that have no Emacs equivalent. The others go by that.
const (
	escape    = "\x1b"
	enter     = "\r"
	tab       = "\t"
	deleteKey = escape + "[3~"
)

func ctrl(letter byte) string { return string(rune(letter & 0x1f)) }

func alt(name string) string { return escape + name }

// equivalents leads from what terminals send to a key's name.
var equivalents = map[string]string{
	"\n": enter, "\x7f": ctrl('H'), alt("\x7f"): alt(ctrl('H')),
	"\x1b[A": ctrl('P'), "\x1b[B": ctrl('N'), "\x1b[C": ctrl('F'), "\x1b[D": ctrl('B'),
	"\x1b[H": ctrl('A'), "\x1b[1~": ctrl('A'), "\x1b[7~": ctrl('A'),
	"\x1b[F": ctrl('E'), "\x1b[4~": ctrl('E'), "\x1b[8~": ctrl('E'),
	"\x1b[1;5C": alt("f"), "\x1b[1;3C": alt("f"), "\x1b[1;5D": alt("b"), "\x1b[1;3D": alt("b"),
}

// A terminal that is asked to brackets what is pasted, so that its tabs and line ends are not taken for keys.
const (
	bracketPastes, doNotBracketPastes = "\x1b[?2004h", "\x1b[?2004l"
	pasteStart, pasteEnd              = "\x1b[200~", "\x1b[201~"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// keyboard reads only while a key is wanted, so what is typed in between stays with the terminal.
type keyboard struct{ *bufio.Reader }

func (k keyboard) next(ctx context.Context) (key, error) {
	first, err := k.nextRune(ctx)
	if !unicode.IsControl(first) || err != nil {
		return key{text: string(first)}, err
	}
	name := string(first)
	if name == escape {
		name, err = k.sequence(ctx)
	}
	if name == pasteStart {
		pasted, err := k.until(ctx, func(read string) bool { return strings.HasSuffix(read, pasteEnd) })
		return key{text: lineEnds.Replace(strings.TrimSuffix(pasted, pasteEnd))}, err
	}
	if equivalent, ok := equivalents[name]; ok {
		name = equivalent
	}
	return key{name: name}, err
}

// sequence reads what follows an escape. In some modes, terminals send O in place of the bracket.
func (k keyboard) sequence(ctx context.Context) (string, error) {
	second, err := k.nextRune(ctx)
	if second != '[' && second != 'O' {
		return alt(string(second)), err
	}
	rest, err := k.until(ctx, func(read string) bool { return read[len(read)-1] >= '@' })
	return escape + "[" + rest, err
}

func (k keyboard) until(ctx context.Context, isAll func(read string) bool) (string, error) {
	var read strings.Builder
	for {
		r, err := k.nextRune(ctx)
		if read.WriteRune(r); err != nil || isAll(read.String()) {
			return read.String(), err
		}
	}
}

func (k keyboard) nextRune(ctx context.Context) (rune, error) {
	if k.Buffered() == 0 {
		arrived := make(chan error, 1)
		go func() { // a read cannot be cancelled
			_, err := k.Peek(1)
			arrived <- err
		}()
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case err := <-arrived:
			if err != nil {
				return 0, err
			}
		}
	}
	r, _, err := k.ReadRune()
	return r, err
}
