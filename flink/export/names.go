package export

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/streamsql/streamsql/internal/types"
)

// cleanName replaces the line breaks that Flink does not allow in a name.
var cleanName = strings.NewReplacer("\n", " ", "\r", " ").Replace

func quoteName(name string) string { return types.QuoteName(cleanName(name)) }

// quoteText spells any text as a literal on one line.
func quoteText(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return types.QuoteText(text)
	}
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || r == '\\' {
			fmt.Fprintf(&escaped, `\%04X`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return "U&" + types.QuoteText(escaped.String())
}

// uniqueName returns name, with a suffix if it is taken.
func uniqueName(name string, taken func(string) bool) string {
	name = cleanName(name)
	unique := name
	for n := 1; taken(unique); n++ {
		unique = name + "_" + strconv.Itoa(n)
	}
	return unique
}

// nameSet holds names in lower case.
type nameSet map[string]bool

func (s nameSet) has(name string) bool { return s[strings.ToLower(name)] }

// claim returns a name like the one given that the set did not have, and now has.
func (s nameSet) claim(name string) string {
	name = uniqueName(name, s.has)
	s[strings.ToLower(name)] = true
	return name
}

func mapped[T, U any](list []T, f func(T) U) []U {
	result := make([]U, len(list))
	for i, item := range list {
		result[i] = f(item)
	}
	return result
}
