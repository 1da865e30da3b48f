package sql

import (
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// collectionType reads what follows ARRAY, MAP or MULTISET in a type that lies within depth others.
func (c *cursor) collectionType(kind types.Kind, depth int) types.Type {
	if !c.accept("<") {
		fail(c.expected("<").WithHint("write ARRAY<INT>, MAP<STRING, INT> or MULTISET<STRING>"))
	}
	part := func() types.Type {
		t := c.dataType(depth)
		c.accept("NOT NULL", "NULL")
		return t
	}
	t := types.Array(part())
	switch kind {
	case types.KindMap:
		c.expect(",")
		t = types.Map(t.Element(), part())
	case types.KindMultiset:
		t = types.Multiset(t.Element())
	}
	c.expect(">")
	return t
}

// collectionSuffixes reads any ARRAY, MULTISET or [] after a type that lies within depth others.
func (c *cursor) collectionSuffixes(t types.Type, depth int) types.Type {
	for ; ; depth++ {
		c.checkNesting(depth, c.at)
		switch {
		case c.accept("ARRAY", "NOT NULL ARRAY", "[ ]"):
			t = types.Array(t)
		case c.accept("MULTISET", "NOT NULL MULTISET"):
			t = types.Multiset(t)
		default:
			return t
		}
	}
}

// inBrackets reads "[", what read takes, and "]".
func (c *cursor) inBrackets(read func()) {
	c.expect("[")
	c.upTo(int(c.tokens[c.at-1].partner), read)
	c.at++
}

// constructor copies ARRAY[..], MAP[..] or MULTISET[..].
func (w *rewriter) constructor() {
	start, first := len(w.pieces), w.at
	function := call(w.pos(), w.word())
	w.at++
	w.inBrackets(func() {
		if !w.done() {
			w.rewriteList()
		}
	})
	w.wrap(start, first, func(args []ast.Expr) ast.Expr {
		function.Args = args
		return function
	})
}

// subscript applies [..] to the operand whose pieces begin at start, with token first.
func (w *rewriter) subscript(start, first int) {
	pos := w.pos()
	w.emit(",")
	w.inBrackets(func() {
		if w.rewriteExpression(); w.is(":") {
			fail(w.unexpected(w.at).WithHint("a part of an array is ARRAY_SLICE(array, first, last)"))
		}
	})
	w.wrap(start, first, func(args []ast.Expr) ast.Expr { return call(pos, ast.Item, args...) })
}

// jsonElements reads the type after RETURNING in JSON_QUERY, which may ask for the elements of what build gives.
func (c *cursor) jsonElements(build builder) builder {
	pos := c.pos()
	switch t := c.castType(); {
	case t.Equal(types.String):
		return build
	case !t.Equal(types.Array(types.String)):
		fail(diag.Errorf(pos, "JSON_QUERY returns STRING or ARRAY<STRING>").WithHint("convert the result with CAST"))
	}
	return func(args []ast.Expr) ast.Expr { return call(pos, ast.JSONElements, build(args)) }
}
