package expr

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// Places and lengths in a text count characters, and places start at 1.
func init() {
	concat := fallible(types.String, "printable...", func(r *row) error { return joinTexts(r, "", 0) })
	concatWith := fallible(types.String, "text, printable...", func(r *row) error {
		if r.isNull(0) {
			return r.putNull()
		}
		return joinTexts(r, r.text(0), 1)
	})
	concatWith.seesNulls = true
	define(map[string]function{
		Concat: alsoForArrays(concat), "CONCAT": concat, "CONCAT_WS": concatWith,

		"CHAR_LENGTH":      plain(types.Int, "text", func(r *row) error { return r.putInt(length(r.text(0))) }),
		"CHARACTER_LENGTH": alias("CHAR_LENGTH"),
		"LENGTH":           alias("CHAR_LENGTH"),
		"OCTET_LENGTH":     plain(types.Int, "bytes", func(r *row) error { return r.putInt(int64(len(r.bytes(0)))) }),

		"UPPER":     changeCase('a', cases.Upper),
		"LOWER":     changeCase('A', cases.Lower),
		"INITCAP":   plain(types.String, "text", capitalize),
		"REVERSE":   plain(types.String, "text", reverse),
		"TRANSLATE": {resolve: returns(types.String, "text, text, text"), kernel: each(translate), seesNulls: true},

		"TRIM": trimming(strings.Trim), "LTRIM": trimming(strings.TrimLeft), "RTRIM": trimming(strings.TrimRight),
		"BTRIM": alias("TRIM"),
		"LPAD":  fallible(types.String, "text, integer, text?", func(r *row) error { return pad(r, true) }),
		"RPAD":  fallible(types.String, "text, integer, text?", func(r *row) error { return pad(r, false) }),

		"SUBSTRING": plain(types.String, "text, integer, integer?", substring),
		"SUBSTR":    alias("SUBSTRING"),
		"LEFT": plain(types.String, "text, integer", func(r *row) error {
			return r.putText(head(r.text(0), r.int(1)))
		}),
		"RIGHT": plain(types.String, "text, integer", func(r *row) error {
			return r.putText(tail(r.text(0), length(r.text(0))-max(r.int(1), 0)))
		}),
		"SPLIT_INDEX": {resolve: resolveSplitIndex, kernel: each(splitIndex)},
		"OVERLAY":     plain(types.String, "text, text, integer, integer?", overlay),
		"REPLACE":     fallible(types.String, "text, text, text", replace),
		"REPEAT":      fallible(types.String, "text, integer", repeat),

		"POSITION": plain(types.Int, "text, text, integer?", func(r *row) error {
			return r.putInt(position(r.text(1), r.text(0), r.intOr(2, 1)))
		}),
		"LOCATE": alias("POSITION"),
		"INSTR": {
			resolve: returns(types.Int, "text, text, integer?, integer?"), kernel: each(occurrence),
			canFail: func(c *Call) bool { return len(c.Args) > 3 },
		},
		"STARTSWITH": affixTest(strings.HasPrefix), "ENDSWITH": affixTest(strings.HasSuffix),
		"ELT": {resolve: matching("integer, value...", resolveChosen), kernel: each(chosen), seesNulls: true},

		"IS_DIGIT": consistsOf(unicode.IsDigit),
		"IS_ALPHA": consistsOf(unicode.IsLetter),
	})
}

func length(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// head returns the first n characters of s, or as many as there are.
func head(s string, n int64) string {
	for at := range s {
		if n <= 0 {
			return s[:at]
		}
		n--
	}
	return s
}

// tail returns what follows the first n characters of s.
func tail(s string, n int64) string { return s[len(head(s, n)):] }

// joinTexts joins the arguments from first on, leaving out NULLs.
func joinTexts(r *row, separator string, first int) error {
	data, between := r.out.Data, ""
	for k := first; k < len(r.args); k++ {
		if r.isNull(k) {
			continue
		}
		data, between = append(append(data, between...), r.bytes(k)...), separator
		if len(data)-len(r.out.Data) > maxTextBytes {
			return r.tooLong()
		}
	}
	return r.putData(data)
}

// changeCase defines UPPER or LOWER. For ASCII text it flips the case of the 26 letters from first on, which is
// faster than a Caser.
func changeCase(first byte, newCaser func(language.Tag, ...cases.Option) cases.Caser) function {
	return plain(types.String, "text", func(r *row) error {
		data := r.out.Data
		for _, c := range r.bytes(0) {
			if c >= utf8.RuneSelf {
				return r.putText(newCaser(language.Und).String(r.text(0)))
			}
			if c-first < 26 {
				c ^= 'a' - 'A'
			}
			data = append(data, c)
		}
		return r.putData(data)
	})
}

func capitalize(r *row) error {
	data, change := r.out.Data, unicode.ToUpper
	for _, c := range r.text(0) {
		data, change = utf8.AppendRune(data, change(c)), unicode.ToUpper
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			change = unicode.ToLower
		}
	}
	return r.putData(data)
}

func reverse(r *row) error {
	characters := []rune(r.text(0))
	slices.Reverse(characters)
	return r.putText(string(characters))
}

// translate drops the characters that have no replacement. It takes a NULL list of characters for an empty one.
func translate(r *row) error {
	if r.isNull(0) {
		return r.putNull()
	}
	to, replacements := []rune(r.text(2)), map[rune]rune{}
	for i, c := range slices.Backward([]rune(r.text(1))) {
		replacements[c] = -1
		if i < len(to) {
			replacements[c] = to[i]
		}
	}
	return r.putText(strings.Map(func(c rune) rune {
		if replacement, ok := replacements[c]; ok {
			return replacement
		}
		return c
	}, r.text(0)))
}

func trimming(trim func(s, characters string) string) function {
	return plain(types.String, "text, text?", func(r *row) error {
		return r.putText(trim(r.text(0), r.textOr(1, " ")))
	})
}

func pad(r *row, left bool) error {
	wanted, filler := r.int(1), r.textOr(2, " ")
	if wanted < 0 || filler == "" {
		return r.putNull()
	}
	s := head(r.text(0), wanted)
	missing := wanted - length(s)
	times := missing / length(filler)
	if times > maxTextBytes/int64(len(filler)) {
		return r.tooLong()
	}
	padding := strings.Repeat(filler, int(times)) + head(filler, missing%length(filler))
	if left {
		return r.putText(padding + s)
	}
	return r.putText(s + padding)
}

// substring counts a negative start from the end, and takes 0 for 1.
func substring(r *row) error {
	s, start := r.text(0), r.int(1)
	count, skipped := r.intOr(2, int64(len(s))), max(start, 1)-1
	if start < 0 {
		skipped = length(s) + start
	}
	switch {
	case count < 0:
		return r.putNull()
	case skipped < 0:
		return r.putText("")
	default:
		return r.putText(head(tail(s, skipped), count))
	}
}

// resolveSplitIndex takes a character's code as the separator too.
func resolveSplitIndex(c *Call) (Expr, error) {
	if len(c.Args) == 3 && c.Args[1].Type().IsInteger() {
		c.Args[1] = Fold(&Call{Name: "CHR", Args: []Expr{c.Args[1]}, Of: types.String}, Env{})
	}
	return returns(types.String, "text, text, integer")(c)
}

// splitIndex splits at every space character if the separator is empty.
func splitIndex(r *row) error {
	s, separator := r.text(0), r.text(1)
	if separator == "" {
		s, separator = strings.Map(plainSpace, s), " "
	}
	if index := r.int(2); s != "" && index >= 0 {
		for part := range strings.SplitSeq(s, separator) {
			if index == 0 {
				return r.putText(part)
			}
			index--
		}
	}
	return r.putNull()
}

func plainSpace(c rune) rune {
	if unicode.IsSpace(c) {
		return ' '
	}
	return c
}

func overlay(r *row) error {
	s, inserted, start := r.text(0), r.text(1), r.int(2)
	if start < 1 || start > length(s) {
		return r.putText(s)
	}
	before := head(s, start-1)
	return r.putText(before + inserted + tail(s[len(before):], r.intOr(3, length(inserted))))
}

func replace(r *row) error {
	s, old, replacement := r.text(0), r.text(1), r.text(2)
	if growth := len(replacement) - len(old); growth > 0 && strings.Count(s, old)*growth > maxTextBytes {
		return r.tooLong()
	}
	return r.putText(strings.ReplaceAll(s, old, replacement))
}

func repeat(r *row) error {
	s, times := r.text(0), max(r.int(1), 0)
	if s != "" && times > maxTextBytes/int64(len(s)) {
		return r.tooLong()
	}
	return r.putText(strings.Repeat(s, int(times)))
}

// position returns the first place of part in s that is not before start, or 0. An empty part is always at 1.
func position(s, part string, start int64) int64 {
	if part == "" {
		return 1
	}
	skipped := len(head(s, max(start, 1)-1))
	at := strings.Index(s[skipped:], part)
	if at < 0 {
		return 0
	}
	return length(s[:skipped+at]) + 1
}

// occurrence finds the nth place of a part from a start on, or from a negative one backwards. Places may overlap.
func occurrence(r *row) error {
	s, part, start, nth := r.text(0), r.text(1), r.intOr(2, 1), r.intOr(3, 1)
	switch {
	case nth <= 0:
		return diag.InvalidParameter.Wrap(fmt.Errorf("%s counts occurrences from 1", r.spell()))
	case start == 0:
		return r.putInt(0)
	case part == "":
		return r.putInt(1)
	case start < 0:
		for s = head(s, length(s)+start+1); nth > 0; nth-- {
			at := strings.LastIndex(s, part)
			if at < 0 {
				return r.putInt(0)
			}
			s = s[:at+len(part)-1]
		}
		return r.putInt(length(s[:len(s)+1-len(part)]) + 1)
	}
	from := len(head(s, start-1))
	for ; nth > 0; nth-- {
		at := strings.Index(s[from:], part)
		if at < 0 {
			return r.putInt(0)
		}
		from += at + 1
	}
	return r.putInt(length(s[:from-1]) + 1)
}

// affixTest defines a test of two texts, or of two strings of bytes.
func affixTest(has func(s, affix string) bool) function {
	return function{
		kernel: each(func(r *row) error { return r.putBool(has(r.text(0), r.text(1))) }),
		resolve: func(c *Call) (Expr, error) {
			if slices.ContainsFunc(c.Args, func(arg Expr) bool { return arg.Type().Kind == types.KindBytes }) {
				return returns(types.Boolean, "bytes, bytes")(c)
			}
			return returns(types.Boolean, "text, text")(c)
		},
	}
}

func resolveChosen(c *Call) (Expr, error) {
	common, err := unify(c, c.Args[1:])
	c.Of = common
	return c, err
}

// chosen gives the argument whose number, after the first, that one is.
func chosen(r *row) error {
	if r.isNull(0) || r.int(0) < 1 || r.int(0) >= int64(len(r.args)) {
		return r.putNull()
	}
	return r.putArg(int(r.int(0)))
}

// consistsOf is false for NULL and for the empty text.
func consistsOf(class func(rune) bool) function {
	f := plain(types.Boolean, "printable", func(r *row) error {
		return r.putBool(r.text(0) != "" && strings.TrimLeftFunc(r.text(0), class) == "")
	})
	f.seesNulls = true
	return f
}
