package sql

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// windowFunction is the signature of a window table function. Only an OFFSET is optional.
type windowFunction struct {
	kind       ast.WindowKind
	parameters []string
}

var windowFunctions = map[string]windowFunction{
	"TUMBLE":   {ast.Tumble, []string{"DATA", "TIMECOL", "SIZE", "OFFSET"}},
	"HOP":      {ast.Hop, []string{"DATA", "TIMECOL", "SLIDE", "SIZE", "OFFSET"}},
	"CUMULATE": {ast.Cumulate, []string{"DATA", "TIMECOL", "STEP", "SIZE", "OFFSET"}},
	"SESSION":  {ast.Session, []string{"DATA", "TIMECOL", "GAP"}},
}

func (f windowFunction) usage() string {
	lengths := slices.DeleteFunc(slices.Clone(f.parameters[2:]), func(name string) bool { return name == "OFFSET" })
	return f.kind.String() + "(TABLE t, DESCRIPTOR(time_column), " + strings.ToLower(strings.Join(lengths, ", ")) + ")"
}

// windowTable reads a call such as TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' MINUTE).
func (c *cursor) windowTable() *ast.WindowTable {
	function := windowFunctions[c.word()]
	window := &ast.WindowTable{Pos: c.pos(), Kind: function.kind}
	c.at++
	var given []string
	c.inParentheses(func() {
		c.list(func() {
			parameter := c.parameterName(function, given)
			given = append(given, parameter)
			c.windowArgument(window, parameter)
		})
	})
	for _, parameter := range function.parameters {
		if parameter != "OFFSET" && !slices.Contains(given, parameter) {
			fail(diag.Errorf(window.Pos, "%s lacks its %s", function.kind, parameter).
				WithHint("write %s", function.usage()))
		}
	}
	return window
}

// parameterName says which parameter the next argument is for, by its NAME => or its place.
func (c *cursor) parameterName(function windowFunction, given []string) string {
	pos, parameter := c.pos(), ""
	if c.isAt(c.at+1, "=>") {
		parameter = strings.ToUpper(c.anyName().Name)
		c.at++
	} else if len(given) < len(function.parameters) {
		parameter = function.parameters[len(given)]
	}
	if !slices.Contains(function.parameters, parameter) || slices.Contains(given, parameter) {
		fail(diag.Errorf(pos, "%s does not take this argument", function.kind).WithHint("write %s", function.usage()))
	}
	return parameter
}

func (c *cursor) windowArgument(window *ast.WindowTable, parameter string) {
	switch parameter {
	case "DATA":
		c.accept("TABLE")
		if c.isNameAt(c.at) && c.isAt(c.at+1, "(") {
			fail(c.expected("a table or a subquery"))
		}
		window.Input, _ = c.relation()
		if window.Kind == ast.Session && c.accept("PARTITION BY") {
			window.PartitionBy = c.sessionKeys()
		}
	case "TIMECOL":
		if c.accept("DESCRIPTOR") {
			c.inParentheses(func() { window.Time = c.name() })
		} else {
			window.Time = c.name()
		}
	case "SIZE", "GAP":
		window.Size = c.expression(c.find(","))
	case "SLIDE", "STEP":
		window.Slide = c.expression(c.find(","))
	case "OFFSET":
		window.Offset = c.expression(c.find(","))
	}
}

func (c *cursor) sessionKeys() []ast.Ident {
	if c.is("(") {
		return c.names()
	}
	keys := []ast.Ident{c.name()}
	for c.isAt(c.at+2, ",") && !c.isAt(c.at+3, "INTERVAL") && c.accept(",") {
		keys = append(keys, c.name())
	}
	return keys
}
