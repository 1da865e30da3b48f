package expr

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/lazy"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// LIKE and SIMILAR TO are matched in time that is linear in the text.
func init() {
	like := withPattern(resolveEscaped, 1, parseLike, func(r *row, matches func(string) bool) error {
		return r.putBool(matches(r.text(0)))
	})
	define(map[string]function{
		Like: like, ILike: like,
		"SIMILAR": withPattern(resolveEscaped, 1, parseSimilar, func(r *row, pattern *regexp.Regexp) error {
			return r.putBool(pattern.Match(r.bytes(0)))
		}),
	})
}

func badPattern(c *Call, pattern string, reason any) error {
	return diag.InvalidParameter.Wrap(
		fmt.Errorf("%s cannot use the pattern %s: %v", c.Name, text.Excerpt([]byte(pattern)), reason))
}

// compileWildcards compiles the expression that the user's pattern stands for.
func compileWildcards(c *Call, pattern, expression string) (*regexp.Regexp, error) {
	compiled, err := regexp.Compile(expression)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, badPattern(c, pattern, fault.Code)
	}
	return compiled, err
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
		beforeWildcard := at+1 < len(pattern) && strings.IndexByte(`%_\`, pattern[at+1]) >= 0
		if character == escape && !escaped && (len(c.Args) == 3 || beforeWildcard) {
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
	openBrackets := 0
	err := scanPattern(c, pattern, func(character rune, escaped bool) {
		switch {
		case !escaped && openBrackets == 0 && character == '%':
			expression.WriteString(".*")
		case !escaped && openBrackets == 0 && character == '_':
			expression.WriteString(".")
		case !escaped && strings.ContainsRune(operators, character) && (character != '^' || openBrackets > 0):
			expression.WriteRune(character)
			openBrackets = max(openBrackets+int(bit(character == '[')-bit(character == ']')), 0)
		default:
			expression.WriteString(regexp.QuoteMeta(string(character)))
		}
	})
	return "(?s)^(?:" + expression.String() + ")$", err
}

// namedClass is a class such as [:ALPHA:], which SQL spells in capitals.
var namedClass = lazy.Regexp(`\[:[A-Z]+:\]`)

func parseSimilar(c *Call, pattern string) (*regexp.Regexp, error) {
	expression, err := wildcardExpression(c, namedClass().ReplaceAllStringFunc(pattern, strings.ToLower), "|*+?{}()[]^")
	if err != nil {
		return nil, err
	}
	return compileWildcards(c, pattern, expression)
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
	compiled, err := compileWildcards(c, pattern, expression)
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
