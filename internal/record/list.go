package record

import (
	"slices"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// listsAsTexts returns the columns with the texts that stand for their collections. That of a NULL is empty.
func listsAsTexts(columns []*vector.Vector) []*vector.Vector {
	columns = slices.Clone(columns)
	for c, column := range columns {
		switch column.Storage {
		case types.StoreRow:
			fields := listsAsTexts(column.Fields)
			columns[c] = &vector.Vector{Storage: types.StoreRow, Nulls: column.Nulls, Fields: fields}
		case types.StoreList:
			texts := vector.New(types.Bytes, column.Len())
			for i := range column.Len() {
				for entry, end := column.Entries(i); entry < end; entry++ {
					texts.Data = vector.AppendRow(texts.Data, column.Fields, entry)
				}
				texts.EndBytes()
			}
			texts.Nulls, columns[c] = column.Nulls, texts
		}
	}
	return columns
}

func appendList(lists *vector.Vector, text []byte) {
	for len(text) > 0 {
		text = vector.DecodeRow(lists.Fields, text)
	}
	lists.EndList()
}

func (l *Layout) unpackLists(f *field, records [][]byte) *vector.Vector {
	lists := vector.New(*f.collection, len(records))
	for _, record := range records {
		appendList(lists, l.text(f, record))
	}
	lists.Nulls = f.nulls(records)
	return lists
}

// agreeAsLists reports whether two different texts of the field are equal collections, as 0.0 and -0.0 make them.
func (f *field) agreeAsLists(a, b []byte) bool {
	if f.collection == nil || len(a) != len(b) {
		return false
	}
	lists := vector.New(*f.collection, 2)
	appendList(lists, a)
	appendList(lists, b)
	return vector.Compare(lists, 0, lists, 1) == 0
}
