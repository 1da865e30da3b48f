// Package faker compiles the expressions of Datafaker, which Flink's faker connector gives its columns: text with
// calls such as #{Name.firstName} or #{number.numberBetween '1','6'} in it.
package faker

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
)

const (
	maxNesting = 16
	// maxLength bounds the bytes that one expression can give.
	maxLength = 1 << 16
)

// Draw is what a value is made from. Now is in the zone in which times are spelled.
type Draw struct {
	*rand.Rand
	Now time.Time
}

// Generator makes text. Any number of goroutines may use one.
type Generator struct {
	// Append adds a value to dst.
	Append func(dst []byte, at Draw) []byte
	// longest bounds the length of a value.
	longest int
	// isJSON is set if every value is a JSON object.
	isJSON bool
}

var errTooLong = fmt.Errorf("it could give more than the limit of %d bytes", maxLength)

// Compile checks an expression.
func Compile(expression string) (Generator, error) { return compile(expression, 0) }

func compile(expression string, depth int) (Generator, error) {
	if depth > maxNesting {
		return Generator{}, fmt.Errorf("its calls are nested more deeply than the limit of %d", maxNesting)
	}
	var parts []Generator
	for rest := expression; rest != ""; {
		text, after, found := strings.Cut(rest, "#{")
		if text != "" {
			parts = append(parts, literal(text))
		}
		if !found {
			break
		}
		c := call{depth: depth + 1}
		var err error
		rest, err = c.read(after)
		if err != nil {
			return Generator{}, err
		}
		part, err := c.compile()
		if err != nil {
			return Generator{}, err
		}
		parts = append(parts, part)
	}
	whole := sequence(parts...)
	if whole.longest > maxLength {
		return Generator{}, errTooLong
	}
	return whole, nil
}

// call is one #{name 'argument', ..}.
type call struct {
	name  string
	args  []string
	depth int
	// fault is the first that was found in the arguments.
	fault error
}

// read takes the text after "#{", and returns what follows the call. A quote in an argument is doubled.
func (c *call) read(text string) (rest string, err error) {
	end := strings.IndexAny(text, "'}")
	if end >= 0 {
		c.name, rest = strings.TrimSpace(text[:end]), text[end:]
	}
	for strings.HasPrefix(rest, "'") {
		for end = 1; end < len(rest) && (rest[end] != '\'' || strings.HasPrefix(rest[end:], "''")); end++ {
			if rest[end] == '\'' {
				end++
			}
		}
		if end == len(rest) {
			return "", errors.New("a quote in it is never closed")
		}
		c.args, rest = append(c.args, strings.ReplaceAll(rest[1:end], "''", "'")), strings.TrimLeft(rest[end+1:], ", ")
	}
	rest, closed := strings.CutPrefix(rest, "}")
	if !closed {
		return "", errors.New("a #{ in it needs a name, any arguments in single quotes, and then }")
	}
	return rest, nil
}

// compile finds a call by its name, whose case, underscores and plural do not matter.
func (c *call) compile() (Generator, error) {
	key := normal(c.name)
	if method := methods(c)[key]; method != nil {
		generator := method()
		return generator, c.fault
	}
	for _, candidate := range []string{key, strings.TrimSuffix(key, "s"), strings.TrimSuffix(key, "es")} {
		if alternatives, found := vocabulary()[candidate]; found {
			c.takes(0)
			generator := c.choice(alternatives)
			return generator, c.fault
		}
	}
	if nearest, ok := diag.Nearest(key, Names()); ok {
		return Generator{}, fmt.Errorf("there is no #{%s}; did you mean #{%s}?", c.name, nearest)
	}
	return Generator{}, fmt.Errorf("there is no #{%s}; list the values, as in #{Options.option 'a','b'}", c.name)
}

func normal(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

func literal(text string) Generator {
	return Generator{Append: func(dst []byte, _ Draw) []byte { return append(dst, text...) }, longest: len(text)}
}

func sequence(parts ...Generator) Generator {
	if len(parts) == 1 {
		return parts[0]
	}
	whole := Generator{Append: func(dst []byte, at Draw) []byte {
		for _, part := range parts {
			dst = part.Append(dst, at)
		}
		return dst
	}}
	for _, part := range parts {
		whole.longest += part.longest
	}
	return whole
}

// oneOf takes at least one alternative.
func oneOf(alternatives []Generator) Generator {
	chosen := Generator{Append: func(dst []byte, at Draw) []byte {
		return alternatives[at.IntN(len(alternatives))].Append(dst, at)
	}}
	for _, alternative := range alternatives {
		chosen.longest = max(chosen.longest, alternative.longest)
	}
	return chosen
}

// repeated gives from least to most values, which must be in order and at most maxLength.
func repeated(part Generator, least, most int, separator string) Generator {
	return Generator{
		longest: min(most*max(part.longest+len(separator), 1), maxLength+1),
		Append: func(dst []byte, at Draw) []byte {
			for i := range least + at.IntN(most-least+1) {
				if i > 0 {
					dst = append(dst, separator...)
				}
				dst = part.Append(dst, at)
			}
			return dst
		},
	}
}

// edited passes each value through a function, which may make it so many times longer.
func edited(part Generator, growth int, edit func(dst, value []byte, at Draw) []byte) Generator {
	return Generator{longest: min(part.longest*growth+2, maxLength+1), Append: func(dst []byte, at Draw) []byte {
		return edit(dst, part.Append(nil, at), at)
	}}
}
