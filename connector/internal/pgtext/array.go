package pgtext

import (
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// arrayParser reads an array of PostgreSQL's, which may have several dimensions, as nested ARRAYs.
type arrayParser struct {
	depth   int
	element text.Parser
	codecs  *pgtype.Map
}

func newArrayParser(from Type, to types.Type, zone *time.Location) *arrayParser {
	p := &arrayParser{codecs: pgtype.NewMap()}
	for ; to.Kind == types.KindArray; to = to.Element() {
		p.depth++
	}
	p.element = NewParser(from, to, zone)
	return p
}

func (p *arrayParser) parse(v *vector.Vector, value []byte) bool {
	var array pgtype.Array[pgtype.Text]
	if p.codecs.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, value, &array) != nil {
		return false
	}
	if len(array.Elements) == 0 {
		v.EndList()
		return true
	}
	return len(array.Dims) == p.depth && p.appendList(v, array.Dims, array.Elements)
}

func (p *arrayParser) appendList(v *vector.Vector, dimensions []pgtype.ArrayDimension, elements []pgtype.Text) bool {
	stride := len(elements) / int(dimensions[0].Length)
	for child := v.Fields[0]; len(elements) > 0; elements = elements[stride:] {
		switch {
		case len(dimensions) > 1:
			if !p.appendList(child, dimensions[1:], elements[:stride]) {
				return false
			}
		case !elements[0].Valid:
			child.AppendNull()
		case !p.element(child, []byte(elements[0].String)):
			return false
		}
	}
	v.EndList()
	return true
}
