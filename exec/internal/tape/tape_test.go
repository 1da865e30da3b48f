package tape

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/state"
)

// A slice of records is the model.
func TestATapeIsAQueueThatCanBeCutShort(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := state.Open("", memory.NewAccount(1<<20))
	check(err)
	scope := db.NewScope()
	t.Cleanup(func() { check(errors.Join(scope.Close(), db.Close())) })
	pages, err := OpenPages(scope, "")
	check(err)
	var (
		tape    Tape
		front   Reader
		records [][]byte
		offsets []int64
	)
	key, random := []byte("key"), rand.New(rand.NewPCG(1, 2))
	for turn := range 20_000 {
		switch draw := random.IntN(100); {
		case draw < 55 || len(records) == 0:
			record := bytes.Repeat([]byte{byte(turn)}, random.IntN(PageBytes/3))
			records, offsets = append(records, record), append(offsets, tape.End())
			pages.Push(key, 't', &tape, nil, record)
		case draw < 98:
			got, next, err := pages.Peek(key, 't', &tape, &front)
			check(err)
			if !bytes.Equal(got, records[0]) {
				t.Fatalf("turn %d reads the wrong record", turn)
			}
			records, offsets, front.Offset = records[1:], offsets[1:], next
			check(pages.Free(key, 't', &tape, next))
		default:
			kept := random.IntN(len(records))
			check(pages.Truncate(key, 't', &tape, &front, offsets[kept]))
			records, offsets = records[:kept], offsets[:kept]
		}
		check(pages.Trim())
	}
}
