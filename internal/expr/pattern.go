package expr

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// Every pattern is matched in time that is linear in the text.
func init() {
	like := withPattern(resolveEscaped, 1, parseLike, func(r *row, matches func(string) bool) error {
		return r.putBool(matches(r.text(0)))
	})
	matches := func(r *row, pattern *regexp.Regexp) error { return r.putBool(pattern.Match(r.bytes(0))) }
	define(map[string]function{
		Like: like, ILike: like,
		"SIMILAR": withPattern(resolveEscaped, 1, parseSimilar, matches),

		"REGEXP":         withRegexp(types.Boolean, "text, text", matches),
		"REGEXP_EXTRACT": withRegexp(types.String, "text, text, integer?", regexpExtract),
		"REGEXP_SUBSTR":  withRegexp(types.String, "text, text", regexpExtract),
		"REGEXP_REPLACE": withRegexp(types.String, "text, text, text", regexpReplace),
		"REGEXP_COUNT": withRegexp(types.Int, "text, text", func(r *row, pattern *regexp.Regexp) error {
			return r.putInt(countMatches(r, pattern))
		}),
		"REGEXP_INSTR": withRegexp(types.Int, "text, text", func(r *row, pattern *regexp.Regexp) error {
			if found := pattern.FindIndex(r.bytes(0)); found != nil {
				return r.putInt(length(r.text(0)[:found[0]]) + 1)
			}
			return r.putInt(0)
		}),
	})
}

func withRegexp(result types.Type, signature string, compute func(*row, *regexp.Regexp) error) function {
	return withPattern(returns(result, signature), 1, func(c *Call, pattern string) (*regexp.Regexp, error) {
		return compileRegexp(c, pattern, pattern)
	}, compute)
}

// compileRegexp compiles the expression that the user's pattern stands for.
func compileRegexp(c *Call, pattern, expression string) (*regexp.Regexp, error) {
	compiled, err := regexp.Compile(expression)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("%s cannot use the pattern %s: %s", c.Name, text.Excerpt([]byte(pattern)), fault.Code)
	}
	return compiled, err
}

func regexpExtract(r *row, pattern *regexp.Regexp) error {
	found, group := pattern.FindSubmatchIndex(r.bytes(0)), r.intOr(2, 0)
	if group < 0 || group >= int64(len(found)/2) || found[2*group] < 0 {
		return r.putNull()
	}
	return r.putText(r.text(0)[found[2*group]:found[2*group+1]])
}

func countMatches(r *row, pattern *regexp.Regexp) (count int64) {
	pattern.ReplaceAllFunc(r.bytes(0), func([]byte) []byte {
		count++
		return nil
	})
	return count
}

func regexpReplace(r *row, pattern *regexp.Regexp) error {
	s, replacement := r.bytes(0), r.bytes(2)
	if (len(s)+1)*len(replacement) > maxTextBytes && countMatches(r, pattern)*int64(len(replacement)) > maxTextBytes {
		return r.tooLong()
	}
	return r.putText(text.View(pattern.ReplaceAllLiteral(s, replacement)))
}

func resolveEscaped(c *Call) (Expr, error) {
	if err := match(c, "text, text, text?"); err != nil {
		return nil, err
	}
	if len(c.Args) == 3 {
		if escape, _ := known(c.Args[2]); !isNullLiteral(c.Args[2]) && length(escape.Bytes) != 1 {
			return nil, diag.Errorf(0, "ESCAPE takes one character in quotes")
		}
	}
	return typed(c, types.Boolean)
}

// scanPattern passes on each character of a pattern, and whether the call's escape came before it.
// Without ESCAPE, a backslash escapes a wildcard or a backslash, and is otherwise plain.
func scanPattern(c *Call, pattern string, visit func(character rune, escaped bool)) error {
	escape, escaped := '\\', false
	if len(c.Args) == 3 && !isNullLiteral(c.Args[2]) {
		escape, _ = utf8.DecodeRuneInString(c.Args[2].(*Literal).Value.Bytes)
	}
	for at, character := range pattern {
		if character == escape && !escaped && (len(c.Args) == 3 || strings.IndexAny(pattern[at+1:min(at+2, len(pattern))], `%_\`) == 0) {
			escaped = true
			continue
		}
		visit(character, escaped)
		escaped = false
	}
	if escaped {
		return fmt.Errorf("the %s pattern %s ends in its escape character", c.Name, text.Excerpt([]byte(pattern)))
	}
	return nil
}

// wildcardExpression spells a pattern as a regular expression. Besides % and _, the characters in
// operators keep their meaning.
func wildcardExpression(c *Call, pattern, operators string) (string, error) {
	var expression strings.Builder
	err := scanPattern(c, pattern, func(character rune, escaped bool) {
		switch {
		case !escaped && character == '%':
			expression.WriteString(".*")
		case !escaped && character == '_':
			expression.WriteString(".")
		case !escaped && strings.ContainsRune(operators, character):
			expression.WriteRune(character)
		default:
			expression.WriteString(regexp.QuoteMeta(string(character)))
		}
	})
	return "(?s)^(?:" + expression.String() + ")$", err
}

func parseSimilar(c *Call, pattern string) (*regexp.Regexp, error) {
	expression, err := wildcardExpression(c, pattern, "|*+?{}()[]^")
	if err != nil {
		return nil, err
	}
	return compileRegexp(c, pattern, expression)
}

// parseLike searches for plain pieces when the only wildcard is %.
func parseLike(c *Call, pattern string) (func(string) bool, error) {
	if c.Name == Like && len(c.Args) == 2 && !strings.ContainsAny(pattern, `_\`) {
		pieces := strings.Split(pattern, "%")
		return func(s string) bool { return hasPieces(s, pieces) }, nil
	}
	expression, err := wildcardExpression(c, pattern, "")
	if err != nil {
		return nil, err
	}
	if c.Name == ILike {
		expression = "(?i)" + expression
	}
	compiled, err := compileRegexp(c, pattern, expression)
	if err != nil {
		return nil, err
	}
	return compiled.MatchString, nil
}

// hasPieces reports whether s is the pieces in order, with anything between them.
func hasPieces(s string, pieces []string) bool {
	last := len(pieces) - 1
	if last == 0 {
		return s == pieces[0]
	}
	s, found := strings.CutPrefix(s, pieces[0])
	for i := 1; i < last && found; i++ {
		_, s, found = strings.Cut(s, pieces[i])
	}
	return found && strings.HasSuffix(s, pieces[last])
}
