package main

import (
	"strings"

	"github.com/streamsql/streamsql/connector/registry"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/lazy"
)

const (
	blanks     = `(?:\s|--.*\n)*`
	wholePair  = blanks + `'([^']*)'` + blanks + `=` + blanks + `'((?:[^']|'')*)'` + blanks + `,`
	keyOrValue = blanks + `'(?:(?P<key>[^']*)'` + blanks + `=` + blanks + `')?(?P<word>[^'\n]*)$`
)

var (
	// optionBegun matches a text that ends within a key or a value of a WITH clause, or of an OPTIONS hint.
	optionBegun = lazy.Regexp(`(?i)\b(?:with|options)` + blanks + `\((?P<given>(?:` + wholePair + `)*)` + keyOrValue)
	optionPair  = lazy.Regexp(wholePair)
)

// optionChoices returns the key or the value with which a text ends, if it does, and what may stand in its place.
// That depends on the options before it.
func optionChoices(text string) (word string, choices []string, found bool) {
	match := optionBegun().FindStringSubmatch(text)
	if match == nil {
		return "", nil, false
	}
	part := func(name string) string { return match[optionBegun().SubexpIndex(name)] }
	var given []connector.Option
	for _, pair := range optionPair().FindAllStringSubmatch(part("given"), -1) {
		given = append(given, connector.Option{Key: pair[1], Value: strings.ReplaceAll(pair[2], "''", "'")})
	}
	options := registry.Try(given)
	offered, ending := options.Unused(), "' = '"
	if key := part("key"); key != "" {
		offered, ending = options.Choices(key), "'"
	}
	for _, choice := range offered {
		choices = append(choices, choice+ending)
	}
	return part("word"), choices, true
}
