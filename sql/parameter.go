package sql

import (
	"slices"
	"strconv"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// mostParameters is the greatest n of a $n, as in PostgreSQL.
const mostParameters = 65535

// isParameter reports whether a token is ? or $n.
func isParameter(token string) bool { return token == "?" || len(token) > 1 && token[0] == '$' }

// noteParameter counts a parameter that is about to become the next token.
func (c *cursor) noteParameter(pos diag.Pos, token string) {
	if token == "?" {
		c.params = append(c.params, len(c.tokens))
		c.paramCount++
	} else {
		number, err := strconv.Atoi(token[1:])
		if err != nil || number < 1 || number > mostParameters {
			fail(diag.SyntaxError.Errorf(pos, "parameters are numbered from $1 to $%d", mostParameters))
		}
		c.paramCount = max(c.paramCount, number)
	}
	if len(c.params) > 0 && (token != "?" || c.paramCount != len(c.params)) {
		fail(diag.SyntaxError.Errorf(pos, "a statement cannot have both ? and numbered parameters"))
	}
}

func (c *cursor) parameter() *ast.Param {
	param, token := &ast.Param{Pos: c.pos()}, c.text(c.at)
	if token == "?" {
		param.Index, _ = slices.BinarySearch(c.params, c.at)
	} else {
		number, _ := strconv.Atoi(token[1:]) // noteParameter has checked it
		param.Index = number - 1
	}
	c.at++
	return param
}
