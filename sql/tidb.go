package sql

import (
	"io"
	"sort"
	"strconv"
	"sync"

	"github.com/pingcap/tidb/pkg/parser"
	tidb "github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/format"
	"github.com/pingcap/tidb/pkg/parser/mysql"

	"github.com/streamsql/streamsql/internal/lazy"
)

// A parser is costly to make and cannot be shared by goroutines.
var parsers = sync.Pool{New: func() any {
	p := parser.New()
	p.SetSQLMode(mysql.ModePipesAsConcat | mysql.ModeNoBackslashEscapes | mysql.ModeIgnoreSpace)
	return p
}}

// parse gives the rewritten text to the TiDB parser, and its tree to decode. A parser overwrites positions in
// its last tree when it is used again, so it goes back to the pool only after that.
func (w *rewriter) parse(decode func(tidb.StmtNode)) {
	var rewritten []byte
	for i := range w.pieces {
		piece := &w.pieces[i]
		piece.offset = int32(len(rewritten))
		rewritten = append(rewritten, piece.text...)
		if piece.marker != noMarker {
			rewritten = strconv.AppendInt(rewritten, int64(piece.marker), 10)
		}
		rewritten = append(rewritten, ' ')
	}
	p := parsers.Get().(*parser.Parser)
	defer parsers.Put(p)
	statement, err := p.ParseOneStmt(string(rewritten), "", "")
	if err != nil {
		fail(w.unexpected(w.faultyToken(err, len(rewritten))))
	}
	decode(statement)
}

// TiDB tells where a syntax error is only by quoting the rest of the text, cut short if it is long.
var quotedRest = lazy.Regexp(`(?s)near "(.*)"\s*(?:\(total length (\d+)\))?\s*$`)

func (w *rewriter) faultyToken(err error, length int) int {
	match := quotedRest().FindStringSubmatch(err.Error())
	if match == nil {
		return int(w.pieces[0].token)
	}
	rest := len(match[1])
	if total, err := strconv.Atoi(match[2]); err == nil {
		rest = total
	}
	if rest == 0 {
		return w.at
	}
	return int(w.pieces[w.pieceAt(length-rest)].token)
}

// pieceAt returns the index of the piece that holds an offset of the rewritten text.
func (w *rewriter) pieceAt(offset int) int {
	return sort.Search(len(w.pieces), func(i int) bool { return int(w.pieces[i].offset) > offset }) - 1
}

// The TiDB parser leaves the representation of constants to its user, through a global hook. A
// program that embeds this package may have installed its own, and any will do.
func init() {
	if tidb.NewValueExpr != nil {
		return
	}
	tidb.NewValueExpr = func(value any, _, _ string) tidb.ValueExpr { return &valueNode{value: value} }
	// The parser insists on the other hooks too, though no rewritten text calls for them.
	tidb.NewParamMarkerExpr = func(int) tidb.ParamMarkerExpr { return nil }
	asText := func(text string) (any, error) { return text, nil }
	tidb.NewDecimal, tidb.NewHexLiteral, tidb.NewBitLiteral = asText, asText, asText
}

// valueNode is a constant of the rewritten text, which is always the number of a marker.
type valueNode struct {
	tidb.TexprNode
	value any
}

func (n *valueNode) GetValue() any                  { return n.value }
func (n *valueNode) SetValue(value any)             { n.value = value }
func (*valueNode) GetString() string                { return "" }
func (*valueNode) GetDatumString() string           { return "" }
func (*valueNode) GetProjectionOffset() int         { return -1 }
func (*valueNode) SetProjectionOffset(int)          {}
func (*valueNode) Format(io.Writer)                 {}
func (*valueNode) Restore(*format.RestoreCtx) error { return nil }

func (n *valueNode) Accept(v tidb.Visitor) (tidb.Node, bool) {
	node, _ := v.Enter(n)
	return v.Leave(node)
}
