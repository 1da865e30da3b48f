package parallel

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEachGivesTheLowestFailure(t *testing.T) {
	err := Each(4, 50, func(i int) error {
		switch {
		case i == 30:
			panic("boom")
		case i >= 20:
			return fmt.Errorf("failure %d", i)
		}
		return nil
	})
	if err == nil || err.Error() != "failure 20" {
		t.Errorf("got %v", err)
	}
}

func TestStreamsKeepOrderAndStopTheirProducers(t *testing.T) {
	const each, wanted = 3 * streamDepth, 100
	var got []int
	enough := errors.New("enough")
	streams := NewStreams(3, func(n int) error {
		got = append(got, n)
		if len(got) == wanted {
			return enough
		}
		return nil
	})
	defer streams.Abandon()
	var err error
	for first := 0; err == nil; first += each {
		err = streams.Submit(func(give func(int) error) (err error) {
			for n := first; n < first+each && err == nil; n++ {
				err = give(n)
			}
			return err
		})
	}
	if !errors.Is(err, enough) || !slices.IsSorted(got) || got[wanted-1] != wanted-1 {
		t.Errorf("got %v and %v", got, err)
	}
}
