package sql

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/diag"
)

type tokenKind uint8

const (
	endToken    tokenKind = iota
	wordToken             // a keyword or an unquoted name
	quotedToken           // "name" or `name`
	stringToken
	bytesToken // X'6162'
	numberToken
	symbolToken
	hintToken     // /*+ .. */
	unclosedToken // a string, name or comment that runs to the end of the text
	invalidToken
)

// token is a run of a statement's bytes. It is small and holds no pointer, as a statement may have
// millions.
type token struct {
	start, end int32 // offsets from the start of the statement
	partner    int32 // for "(" or "[", the index of what closes it
	kind       tokenKind
	opensQuery bool // for "(", whether it holds a query
}

// scan returns the kind and extent of the first token of text at or after offset.
func scan(text string, offset int) (kind tokenKind, start, end int) {
	start = skipBlanks(text, offset)
	kind, length := classify(text[start:])
	return kind, start, start + length
}

const byteOrderMark = '\uFEFF'

// skipBlanks passes white space and comments, but neither a hint nor an unclosed comment.
func skipBlanks(text string, offset int) int {
	for offset < len(text) {
		rest := text[offset:]
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case unicode.IsSpace(r) || r == byteOrderMark:
		case strings.HasPrefix(rest, "--"):
			size = strings.IndexAny(rest, "\r\n")
			if size < 0 {
				return len(text)
			}
		case strings.HasPrefix(rest, "/*") && !strings.HasPrefix(rest, "/*+"):
			size = commentLength(rest)
			if size < 0 {
				return offset
			}
		default:
			return offset
		}
		offset += size
	}
	return offset
}

func commentLength(text string) int {
	inside := strings.Index(text[2:], "*/")
	if inside < 0 {
		return -1
	}
	return inside + len("/**/")
}

func classify(text string) (kind tokenKind, length int) {
	if text == "" {
		return endToken, 0
	}
	first, size := utf8.DecodeRuneInString(text)
	switch {
	case first == '\'':
		return quoted(text, 0, stringToken)
	case first == '"' || first == '`':
		return quoted(text, 0, quotedToken)
	case (first == 'x' || first == 'X') && strings.HasPrefix(text[1:], "'"):
		return quoted(text, 1, bytesToken)
	case (first == 'e' || first == 'E') && strings.HasPrefix(text[1:], "'"):
		return escapedText(text)
	case strings.HasPrefix(text, "!~*"):
		return symbolToken, 3
	case digitsAt(text, 0) > 0 || first == '.' && digitsAt(text, 1) > 0:
		return number(text)
	case first == '$' && digitsAt(text, 1) > 0:
		return symbolToken, 1 + digitsAt(text, 1)
	case first == '_' || unicode.IsLetter(first):
		return wordToken, wordLength(text)
	case strings.HasPrefix(text, "/*"):
		length = commentLength(text)
		if length < 0 {
			return unclosedToken, len(text)
		}
		return hintToken, length
	}
	switch text[:min(2, len(text))] {
	case "<=", ">=", "<>", "!=", "||", "::", "=>", "==", "~*", "!~":
		return symbolToken, 2
	case "&&":
		return invalidToken, 2
	}
	if strings.ContainsRune("(),;.+-*/%=<>?:[]~&", first) {
		return symbolToken, 1
	}
	return invalidToken, size
}

// quoted measures up to the partner of the quote at text[open]. A doubled quote stands for itself.
func quoted(text string, open int, kind tokenKind) (tokenKind, int) {
	for end := open + 1; ; end++ {
		inside := strings.IndexByte(text[end:], text[open])
		if inside < 0 {
			return unclosedToken, len(text)
		}
		end += inside + 1
		if end < len(text) && text[end] == text[open] {
			continue
		}
		if !utf8.ValidString(text[:end]) {
			return invalidToken, end
		}
		return kind, end
	}
}

func number(text string) (tokenKind, int) {
	end := digitsAt(text, 0)
	if strings.HasPrefix(text[end:], ".") {
		end += 1 + digitsAt(text, end+1)
	}
	if end+1 < len(text) && (text[end] == 'e' || text[end] == 'E') {
		exponent := end + 1
		if text[exponent] == '+' || text[exponent] == '-' {
			exponent++
		}
		if digits := digitsAt(text, exponent); digits > 0 {
			end = exponent + digits
		}
	}
	if suffix := wordLength(text[end:]); suffix > 0 {
		return invalidToken, end + suffix
	}
	return numberToken, end
}

func digitsAt(text string, offset int) int {
	end := offset
	for end < len(text) && '0' <= text[end] && text[end] <= '9' {
		end++
	}
	return end - offset
}

func wordLength(text string) int {
	for i, r := range text {
		if r != '_' && r != '$' && !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) {
			return i
		}
	}
	return len(text)
}

// isPlainName reports whether a name could be one word token.
func isPlainName(name string) bool {
	kind, length := classify(name)
	return kind == wordToken && length == len(name)
}

// unquote returns the content of a string or a quoted name.
func unquote(text string) string {
	if text[0] == 'e' || text[0] == 'E' {
		return unescape(text[len("E'") : len(text)-1])
	}
	quote, inside := text[:1], text[1:len(text)-1]
	if !strings.Contains(inside, quote) {
		return inside
	}
	return strings.ReplaceAll(inside, quote+quote, quote)
}

// badToken explains an unclosed or invalid token.
func badToken(pos diag.Pos, kind tokenKind, text string) *diag.Error {
	first, _ := utf8.DecodeRuneInString(text)
	switch {
	case kind == unclosedToken && first == '/':
		return diag.Errorf(pos, "this comment is never closed").WithHint("end it with */")
	case kind == unclosedToken:
		return diag.Errorf(pos, "this quote is never closed").
			WithHint("a quote inside quotes is written twice, as in 'it''s'")
	case !utf8.ValidString(text) || first == 0:
		return diag.Errorf(pos, "the SQL is not UTF-8 text").WithHint("save the script as UTF-8")
	case first == 'e' || first == 'E':
		return diag.Errorf(pos, "the escapes in this text do not make UTF-8").WithHint(`write a character as \u00e9`)
	case first == '.' || unicode.IsDigit(first):
		return diag.Errorf(pos, "%s is not a number", excerpt(text)).
			WithHint("put a space after a number, and double quotes round a name that starts with a digit")
	}
	err := diag.Errorf(pos, "unexpected character %q", first)
	switch first {
	case '‘', '’', '“', '”':
		return err.WithHint(`use straight quotes: 'text' or "name"`)
	case '#':
		return err.WithHint("a comment starts with --")
	case '$', '@':
		return err.WithHint("a parameter is written ? or $1")
	case '&', '|', '!':
		return err.WithHint("write AND, OR or NOT")
	case '^':
		return err.WithHint("write POWER(x, y)")
	}
	return err
}
