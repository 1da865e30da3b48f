package sql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// cursor reads the tokens of one statement, from at up to limit.
type cursor struct {
	source string
	base   int     // where source starts in the script
	tokens []token // closed by an endToken
	params []int   // the index of each "?"
	// paramCount is how many arguments the statement takes.
	paramCount int
	at, limit  int
	budget     budget
	notices    []string
}

// newCursor tokenizes a statement of about count tokens, and pairs its parentheses.
func newCursor(source string, base, count int) *cursor {
	c := &cursor{source: source, base: base, tokens: make([]token, 0, count+1)}
	var patterns patternFinder
	for kind, start, end := scan(source, 0); kind != endToken; kind, start, end = scan(source, end) {
		inPattern := patterns.inside(source[start:end])
		if inPattern && kind == invalidToken && end == start+1 {
			kind = symbolToken
		}
		if kind == unclosedToken || kind == invalidToken {
			fail(badToken(diag.At(base+start), kind, source[start:end]))
		}
		if isParameter(source[start:end]) && !inPattern {
			c.noteParameter(diag.At(base+start), source[start:end])
		}
		c.tokens = append(c.tokens, token{start: int32(start), end: int32(end), kind: kind})
	}
	c.limit = len(c.tokens)
	c.tokens = append(c.tokens, token{start: int32(len(source)), end: int32(len(source))})
	c.pairParentheses()
	return c
}

func (c *cursor) pairParentheses() {
	var open []int
	for i := range c.limit {
		switch c.text(i) {
		case "(", "[":
			open = append(open, i)
			c.checkNesting(len(open), i)
		case ")", "]":
			if len(open) == 0 {
				fail(diag.Errorf(c.posOf(i), "this %s closes nothing", c.enclosure(i)))
			}
			opener := open[len(open)-1]
			if c.enclosure(opener) != c.enclosure(i) {
				fail(diag.Errorf(c.posOf(opener), "this %s is never closed", c.enclosure(opener)))
			}
			open = open[:len(open)-1]
			c.tokens[opener].partner = int32(i)
			c.tokens[opener].opensQuery = c.text(i) == ")" && c.startsQuery(opener+1)
		}
	}
	if len(open) > 0 {
		last := open[len(open)-1]
		fail(diag.Errorf(c.posOf(last), "this %s is never closed", c.enclosure(last)))
	}
}

// enclosure names a token that opens or closes.
func (c *cursor) enclosure(i int) string {
	return choose(c.text(i) == "[" || c.text(i) == "]", "bracket", "parenthesis")
}

// startsQuery tells a query from an expression or a join, inside parentheses.
func (c *cursor) startsQuery(i int) bool {
	if c.tokens[i].opensQuery {
		return c.isAt(c.after(i), ")", "UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "OFFSET", "FETCH")
	}
	return c.isAt(i, "SELECT", "WITH") ||
		c.isAt(i, "VALUES") && !c.isAt(i+1, ")", ",", ".") ||
		c.isAt(i, "TABLE") && c.isNameAt(i+1) && c.isAt(c.afterDotted(i+1), ")")
}

func (c *cursor) checkNesting(depth, i int) {
	if depth > maxNesting {
		const message = "the statement is nested more deeply than the limit of %d"
		fail(diag.LimitExceeded.Errorf(c.posOf(i), message, maxNesting))
	}
}

func (c *cursor) text(i int) string    { return c.source[c.tokens[i].start:c.tokens[i].end] }
func (c *cursor) posOf(i int) diag.Pos { return diag.At(c.base + int(c.tokens[i].start)) }
func (c *cursor) pos() diag.Pos        { return c.posOf(c.at) }
func (c *cursor) done() bool           { return c.at >= c.limit }
func (c *cursor) kind() tokenKind      { return c.kindAt(c.at) }
func (c *cursor) atQuery() bool        { return !c.done() && c.tokens[c.at].opensQuery }

// since returns the text from token i to the last one read.
func (c *cursor) since(i int) string {
	return c.source[c.tokens[i].start:max(c.tokens[i].start, c.tokens[c.at-1].end)]
}

// after returns the index that follows token i or, for "(" or "[", its partner.
func (c *cursor) after(i int) int { return max(i, int(c.tokens[i].partner)) + 1 }

func (c *cursor) kindAt(i int) tokenKind {
	if i >= c.limit {
		return endToken
	}
	return c.tokens[i].kind
}

// wordAt returns a word in upper case, a symbol as it is, and nothing for any other token.
func (c *cursor) wordAt(i int) string {
	if kind := c.kindAt(i); kind != wordToken && kind != symbolToken {
		return ""
	}
	return strings.ToUpper(c.text(i))
}

func (c *cursor) word() string { return c.wordAt(c.at) }

// isAt reports whether token i is any of the words.
func (c *cursor) isAt(i int, words ...string) bool {
	if i >= c.limit {
		return false
	}
	text := c.text(i)
	return slices.ContainsFunc(words, func(word string) bool { return isWord(text, word) })
}

func (c *cursor) isAny(words ...string) bool { return c.isAt(c.at, words...) }

// is reports whether the next tokens spell a phrase, whose words are separated by spaces.
func (c *cursor) is(phrase string) bool {
	for i := c.at; phrase != ""; i++ {
		var word string
		if word, phrase, _ = strings.Cut(phrase, " "); !c.isAt(i, word) {
			return false
		}
	}
	return true
}

// accept reads the first of the phrases that comes next, if any does.
func (c *cursor) accept(phrases ...string) bool {
	for _, phrase := range phrases {
		if c.is(phrase) {
			c.at += strings.Count(phrase, " ") + 1
			return true
		}
	}
	return false
}

func (c *cursor) expect(phrase string) {
	for word := range strings.SplitSeq(phrase, " ") {
		if !c.accept(word) {
			fail(c.expected(word).Suggest(c.word(), []string{word}))
		}
	}
}

// find returns the first of the words that is outside any parentheses, or else the limit.
func (c *cursor) find(words ...string) int {
	i := c.at
	for i < c.limit && !c.isAt(i, words...) {
		i = c.after(i)
	}
	return i
}

// upTo lets read see the tokens before limit, all of which it must consume.
func (c *cursor) upTo(limit int, read func()) {
	outer := c.limit
	c.limit = limit
	read()
	if !c.done() {
		fail(c.unexpected(c.at))
	}
	c.limit = outer
}

// inParentheses reads "(", what read takes, and ")".
func (c *cursor) inParentheses(read func()) {
	c.expect("(")
	c.upTo(int(c.tokens[c.at-1].partner), read)
	c.at++
}

func (c *cursor) optionalParentheses(read func()) {
	if c.is("(") {
		c.inParentheses(read)
	}
}

// list reads one or more items, separated by commas.
func (c *cursor) list(item func()) {
	for item(); c.accept(","); {
		item()
	}
}

func (c *cursor) isNameAt(i int) bool {
	return c.kindAt(i) == quotedToken || c.kindAt(i) == wordToken && !reserved[c.wordAt(i)]
}

// name reads a name that is quoted or not reserved.
func (c *cursor) name() ast.Ident {
	if c.kind() == wordToken && !c.isNameAt(c.at) {
		fail(c.expected("a name").
			WithHint("%s is a keyword; as a name, write %s", c.word(), types.QuoteName(c.text(c.at))))
	}
	return c.anyName()
}

// anyName reads a name in a place where no keyword could stand.
func (c *cursor) anyName() ast.Ident {
	name := ast.Ident{Pos: c.pos(), Name: c.text(c.at)}
	switch c.kind() {
	case wordToken:
	case quotedToken:
		if name.Name = unquote(name.Name); name.Name == "" {
			fail(diag.Errorf(name.Pos, "a name cannot be empty").WithHint("empty text is written ''"))
		}
	case stringToken:
		fail(c.expected("a name").
			WithHint("single quotes make text; a name takes double quotes or none"))
	default:
		fail(c.expected("a name"))
	}
	c.at++
	return name
}

// names reads a list of names in parentheses.
func (c *cursor) names() (names []ast.Ident) {
	c.inParentheses(func() { c.list(func() { names = append(names, c.name()) }) })
	return names
}

// optionalNames reads a list of names if one comes next.
func (c *cursor) optionalNames() []ast.Ident {
	if !c.is("(") || c.atQuery() {
		return nil
	}
	return c.names()
}

func (c *cursor) stringValue() string {
	if c.kind() != stringToken {
		fail(c.expected("text in single quotes"))
	}
	c.at++
	return unquote(c.text(c.at - 1))
}

// integer reads a whole number between least and greatest.
func (c *cursor) integer(what string, least, greatest int) int {
	n, err := strconv.Atoi(c.text(c.at))
	if c.kind() != numberToken || err != nil || n < least || n > greatest {
		fail(c.expected(what + " from " + strconv.Itoa(least) + " to " + strconv.Itoa(greatest)))
	}
	c.at++
	return n
}

func excerpt(source string) string { return text.Excerpt([]byte(source)) }

// describe names token i in a message. It never shows a text constant, which could be a secret.
func (c *cursor) describe(i int) string {
	switch c.tokens[i].kind {
	case endToken:
		return "the end of the statement"
	case stringToken:
		return "quoted text"
	case hintToken:
		return "a hint"
	}
	if i > 1 && c.text(i-1) == "=" && connector.IsSecret(c.text(i-2)) {
		return "a value"
	}
	return excerpt(c.text(i))
}

func (c *cursor) expected(what string) *diag.Error {
	if wordLength(what) == 0 {
		what = strconv.Quote(what)
	}
	return diag.Errorf(c.pos(), "syntax error: expected %s, found %s", what, c.describe(c.at))
}

// unexpected reports a token that cannot stand where it does, and guesses why.
func (c *cursor) unexpected(i int) *diag.Error {
	err := diag.Errorf(c.posOf(i), "syntax error at %s", c.describe(i))
	previous, word := max(i-1, 0), strings.ToUpper(c.text(i))
	switch {
	case c.tokens[i].kind == hintToken:
		return err.WithHint("a hint goes directly after SELECT or after a table's name")
	case c.text(previous) == "," && (reserved[word] || word == ")" || word == ""):
		return err.WithHint("remove the comma before it")
	case statementWords[word] && i > 0 && !reserved[strings.ToUpper(c.text(previous))]:
		return err.WithHint("is a semicolon missing before it?")
	case c.tokens[i].kind == stringToken && c.tokens[previous].kind == stringToken:
		return err.WithHint("is a comma, an = or a || missing before it?")
	}
	for _, suspect := range []int{previous, i} { // a mistyped keyword is often taken for an alias
		if nearest, ok := c.mistypedKeyword(suspect); ok {
			return diag.Errorf(c.posOf(suspect), "syntax error at %s", c.describe(suspect)).
				WithHint("did you mean %s?", nearest)
		}
	}
	switch {
	case word == "":
		return err.WithHint("something is missing after %s", c.describe(previous))
	case c.tokens[i].kind == stringToken && c.isNameAt(previous):
		return err.WithHint("single quotes make text; an alias takes double quotes or none")
	case word == "WITHIN":
		return err.WithHint("WITHIN belongs to a join: a JOIN b WITHIN INTERVAL '10' SECOND ON ..")
	case word == "ORDER" || word == "GROUP":
		return err.WithHint("%s is a keyword; as a name, write %s", word, types.QuoteName(c.text(i)))
	case c.isNameAt(i) && c.isNameAt(previous):
		return err.WithHint("is a comma or an operator missing before it?")
	}
	return err
}

func (c *cursor) mistypedKeyword(i int) (string, bool) {
	const shortestGuessed = 4
	word := c.wordAt(i)
	_, isKeyword := slices.BinarySearch(keywords, word)
	isName := i > 0 && c.isAt(i-1, ".", ",", "SELECT", "FROM", "JOIN", "AS")
	if isKeyword || isName || len(word) < shortestGuessed {
		return "", false
	}
	return diag.Nearest(word, strings.Fields(`FROM WHERE GROUP ORDER HAVING LIMIT JOIN LEFT RIGHT INNER OUTER WITHIN
		WITH UNION BETWEEN SELECT VALUES DISTINCT INTERVAL`))
}

// unsupported refuses a feature that starts at the next token.
func (c *cursor) unsupported(feature string) *diag.Error {
	err := diag.NotSupported.Errorf(c.pos(), "%s is not supported", feature)
	err.Hint = substitutes[feature]
	return err
}

// substitutes say what serves in place of an unsupported feature.
var substitutes = map[string]string{
	"COPY with a file": "read one with FROM 'in.csv'; write one with CREATE TABLE t (...) WITH ('path' = 'out.csv') " +
		`and INSERT INTO t; or use psql's \copy`,
	"LISTEN":     "SUBSCRIBE TO a table or a view",
	"REFRESH":    "leave it out: a materialized view is always current",
	"EMIT FINAL": "leave it out: a window's result is final, and --emit table shows only where any other ends up",
}

// notice adds to the statement's notices, once.
func (c *cursor) notice(text string) {
	if !slices.Contains(c.notices, text) {
		c.notices = append(c.notices, text)
	}
}

// refuse fails if any of the phrases comes next.
func (c *cursor) refuse(phrases ...string) {
	for _, phrase := range phrases {
		if c.is(phrase) {
			fail(c.unsupported(strings.TrimSuffix(phrase, " (")))
		}
	}
}

// normal spells the tokens from first to the last one read, in one case and with one spacing.
func (c *cursor) normal(first int) string {
	var normal strings.Builder
	normal.Grow(len(c.since(first)) + c.at - first)
	for i := first; i < c.at; i++ {
		if i > first {
			normal.WriteByte(' ')
		}
		spelling := c.text(i)
		switch c.tokens[i].kind {
		case quotedToken:
			if spelling = strings.ToUpper(unquote(spelling)); !isPlainName(spelling) || reserved[spelling] {
				spelling = types.QuoteName(spelling)
			}
		case wordToken:
			spelling = strings.ToUpper(spelling)
		}
		normal.WriteString(spelling)
	}
	return normal.String()
}
