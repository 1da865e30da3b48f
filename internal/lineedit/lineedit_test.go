package lineedit

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"testing"
)

const up, down, right, left = "\x1b[A", "\x1bOB", "\x1b[C", "\x1b[D"

var language = Language{
	Prompt: "> ", Continuation: ". ",
	IsWhole: func(entry string) bool { return strings.HasSuffix(entry, ";") },
	Complete: func(text string) (string, []string) {
		word := text[strings.LastIndexByte(text, ' ')+1:]
		return word, slices.DeleteFunc([]string{"select", "self", "Total"}, func(choice string) bool {
			return !strings.HasPrefix(strings.ToLower(choice), word)
		})
	},
}

// typed presses keys until they end the entry or run out.
func typed(t *testing.T, keys string) (s *session, done bool, err error) {
	s = newSession(language, []string{"one\ntwo;", "three;", "ONE more;"})
	for input := (keyboard{bufio.NewReader(strings.NewReader(keys))}); !done && err == nil; {
		pressed, ranOut := input.next(t.Context())
		if ranOut != nil {
			break
		}
		done, err = s.press(pressed)
	}
	return s, done, err
}

func TestKeys(t *testing.T) {
	for keys, want := range map[string]string{
		"ab\rcd" + up + "\x7f":                     "a|\ncd",
		"日本\rabcd" + left + left + up:              "日|本\nabcd",
		"abcd\rx" + up + "\x05" + down:             "abcd\nx|",
		"a\rb\x01\x7f":                             "a|b",
		"a;\x1b\rb":                                "a;\nb|",
		"e\u0301👍🏽x" + left + left + "\x7f":        "|👍🏽x",
		"ab\x1b[H\x1b[3~" + right + right:          "b|",
		"a b.c\x17":                                "a |",
		"a b.c\x1b\x7f":                            "a b.|",
		"aa bb cc\x1bb\x1b[1;5D\x1bd\x1bf\x19":     "aa  ccbb|",
		"a\rbc" + left + "\x15\x0b":                "a\n|",
		"a\x1b[15~\x1bq":                           "a|",
		pasteStart + "sel\tx;\r\n\x03y" + pasteEnd: "sel\tx;\n\x03y|",
		"a\r\ts\t":                                 "a\n\ts|",
		"s\t":                                      "sel|",
		"sele\t to\t":                              "select Total|",
		"new" + up + up + down + down + down:       "new|",
		up + up + up + up:                          "one\ntwo;|",
		up + up + up + down:                        "three;|",
		up + up + up + left + up:                   "one|\ntwo;",
		"\x12one":                                  "ONE more;|",
		"\x12one\x12\x05!":                         "one\ntwo;!|",
		"\x12thx\x7f":                              "three;|",
		"new\x12th\x07":                            "new|",
		"\x12thx\r":                                "three;|",
	} {
		s, done, err := typed(t, keys)
		if got := s.text[:s.cursor] + "|" + s.text[s.cursor:]; got != want || done || err != nil {
			t.Errorf("%q gave %q, %v, %v; want %q", keys, got, done, err, want)
		}
	}
}

func TestWhatEndsAnEntry(t *testing.T) {
	for keys, want := range map[string]error{"a\nb;" + up + "\r": nil, "\x12thr\r": nil, "a\r\x03": ErrInterrupt, "a\x04\x7f\x04": io.EOF} {
		if _, done, err := typed(t, keys); !errors.Is(err, want) || done != (want == nil) {
			t.Errorf("%q gave %v, %v", keys, done, err)
		}
	}
}

func TestDrawing(t *testing.T) {
	const start = "\r" + clearBelow
	bold := language
	bold.Highlight, bold.Highlights = "<", func(string) iter.Seq2[int, int] { return func(yield func(int, int) bool) { yield(1, 2) } }
	for _, c := range []struct {
		name string
		view view
		want string
	}{
		{"lines", view{Language: language, buffer: buffer{"ab\ncd", 1}}, "> ab\r\n. cd\r\x1b[1A\x1b[3C"},
		{"a full row", view{Language: language, buffer: endOf("0123456789")}, "> 0123456789 \r"},
		{"a wide character at the edge", view{Language: language, buffer: buffer{"012345678語", 0}}, "> 012345678 語\r\x1b[1A\x1b[2C"},
		{"controls", view{Language: language, buffer: endOf("\t\x1b")}, `>     \x1b`},
		{"highlights", view{Language: bold, buffer: endOf("abc")}, "> a<b" + plain + "c"},
		{"taller than the screen", view{Language: language, buffer: endOf("a\nb\nc\nd")}, ". b\r\n. c\r\n. d"},
		{"choices", view{Language: language, choices: []string{"a", "bb", "c"}}, "> \r\na   bb\r\nand 1 more\r\x1b[2A\x1b[2C"},
	} {
		if got := new(display).redraw(c.view, size{12, 3}); got != start+c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, start+c.want)
		}
	}
	var d display
	tall := view{Language: language, buffer: endOf("a\nb\nc\nd")}
	d.redraw(tall, size{12, 3})
	if got, want := d.finish(tall, size{12, 3}), "\r\x1b[2A"+clearBelow+"> a\r\n. b\r\n. c\r\n. d\r\n"; got != want {
		t.Errorf("finished with %q, want %q", got, want)
	}
}
