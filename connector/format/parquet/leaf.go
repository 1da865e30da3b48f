package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	pq "github.com/parquet-go/parquet-go"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// leaf reads one physical column, a row group at a time.
type leaf struct {
	column  *pq.Column
	t       types.Type
	decoder *pq.FileColumnChunk
	pages   pq.Pages
	page    pq.Page
	// values are the page's that are not NULL or, if it has indexes, its dictionary's.
	values, dictionary *vector.Vector
	// What is left of the page: so many entries, with their levels, from value next on.
	entries                  int
	definitions, repetitions []byte
	indexes                  []int32
	next                     int

	// taken has an entry for each level of takenDefinitions and takenRepetitions.
	taken                              *vector.Vector
	takenDefinitions, takenRepetitions []byte
	picks                              []int32
}

func (c *columns) newLeaf(column *pq.Column) *leaf {
	return &leaf{column: column, t: c.leafType(column), decoder: c.decoders[column.Index()].(*pq.FileColumnChunk)}
}

func (l *leaf) start(file *io.SectionReader, group rowGroup) {
	l.close()
	l.pages = l.decoder.PagesFrom(newPageStream(file, group.Columns[l.column.Index()].Place))
	l.dictionary = nil
}

func (l *leaf) close() {
	pq.Release(l.page)
	if l.pages != nil {
		_ = l.pages.Close() // it holds only buffers
	}
	l.pages, l.page, l.entries = nil, nil, 0
}

// take reads so many rows into taken.
func (l *leaf) take(rows int) error {
	l.taken = vector.New(l.t, rows)
	l.takenDefinitions, l.takenRepetitions = l.takenDefinitions[:0], l.takenRepetitions[:0]
	repeated := l.column.MaxRepetitionLevel() > 0
	// The last row of a list may go on in the next page.
	for rows > 0 || repeated && l.entries == 0 {
		if l.entries == 0 {
			switch err := l.nextPage(); {
			case errors.Is(err, io.EOF) && rows == 0:
				return nil
			case errors.Is(err, io.EOF):
				return fmt.Errorf("column %s has fewer rows than the file says", l.column.Name())
			case err != nil:
				return err
			}
		}
		n := min(rows, l.entries)
		if repeated {
			for n = 0; n < l.entries && (rows > 0 || l.repetitions[n] > 0); n++ {
				if l.repetitions[n] == 0 {
					rows--
				}
			}
			l.takenRepetitions, l.repetitions = append(l.takenRepetitions, l.repetitions[:n]...), l.repetitions[n:]
		} else {
			rows -= n
		}
		l.takeEntries(n)
	}
	return nil
}

func (l *leaf) takeEntries(n int) {
	l.entries -= n
	var definitions []byte
	present := byte(l.column.MaxDefinitionLevel())
	if present > 0 {
		definitions, l.definitions = l.definitions[:n], l.definitions[n:]
		l.takenDefinitions = append(l.takenDefinitions, definitions...)
	}
	switch {
	case bytes.Count(definitions, []byte{present}) < len(definitions):
		l.picks = l.picks[:0]
		for _, level := range definitions {
			pick := vector.NullRow
			if level == present {
				pick = int32(l.next)
				if l.indexes != nil {
					pick = l.indexes[l.next]
				}
				l.next++
			}
			l.picks = append(l.picks, pick)
		}
		l.taken.AppendRows(l.values, l.picks)
		return
	case l.indexes != nil:
		l.taken.AppendRows(l.values, l.indexes[l.next:l.next+n])
	default:
		l.taken.AppendRange(l.values, l.next, l.next+n)
	}
	l.next += n
}

func (l *leaf) nextPage() (err error) {
	pq.Release(l.page)
	l.page, err = l.pages.ReadPage()
	if err != nil {
		return err
	}
	l.entries, l.next, l.indexes = int(l.page.NumValues()), 0, nil
	l.definitions, l.repetitions = l.page.DefinitionLevels(), l.page.RepetitionLevels()
	dictionary := l.page.Dictionary()
	if dictionary == nil {
		l.values, err = l.decode(l.page)
		return err
	}
	if l.dictionary == nil {
		l.dictionary, err = l.decode(dictionary.Page())
	}
	data := l.page.Data()
	l.values, l.indexes = l.dictionary, data.Int32()
	return err
}
