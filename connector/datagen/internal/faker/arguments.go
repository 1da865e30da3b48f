package faker

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Each of these methods notes a fault in the call and goes on, so that a method reads its arguments in a row.

func (c *call) fail(format string, args ...any) {
	if c.fault == nil {
		c.fault = fmt.Errorf("#{%s}: %s", c.name, fmt.Sprintf(format, args...))
	}
}

// takes reports whether the call has one of those numbers of arguments.
func (c *call) takes(counts ...int) bool {
	if !slices.Contains(counts, len(c.args)) {
		c.fail("it takes %s arguments, not %d", strings.ReplaceAll(strings.Trim(fmt.Sprint(counts), "[]"), " ", " or "),
			len(c.args))
	}
	return c.fault == nil
}

// integer returns an argument that is within bounds, or fallback if the call has too few.
func (c *call) integer(place int, fallback, least, greatest int64) int64 {
	if place >= len(c.args) {
		return fallback
	}
	n, err := strconv.ParseInt(strings.TrimSpace(c.args[place]), 10, 64)
	if err != nil || n < least || n > greatest {
		c.fail("argument %d must be a whole number from %d to %d", place+1, least, greatest)
		return least
	}
	return n
}

func (c *call) count(place, fallback int) int {
	return int(c.integer(place, int64(fallback), 0, maxLength))
}

func (c *call) isTrue(place int) bool {
	return place < len(c.args) && strings.EqualFold(c.args[place], "true")
}

// expression compiles text that may have calls of its own.
func (c *call) expression(text string) Generator {
	generator, err := compile(text, c.depth)
	if err != nil {
		c.fail("%v", err)
		return literal("")
	}
	return generator
}

// choice gives one of some expressions.
func (c *call) choice(expressions []string) Generator {
	if len(expressions) == 0 {
		c.fail("it needs something to choose from")
		return literal("")
	}
	alternatives := make([]Generator, len(expressions))
	for i, text := range expressions {
		alternatives[i] = c.expression(text)
	}
	return oneOf(alternatives)
}
