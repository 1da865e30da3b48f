package block

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPinsKeepExactlyTheBlocksThatTheySaw(t *testing.T) {
	type snapshot struct {
		queue
		unpin func()
	}
	random := rand.New(rand.NewPCG(5, 6))
	q := mustLoad(t, open(t, ""), "q", 200)
	var held []snapshot
	for range 500 {
		check(t, q.step(random.IntN(4), 5))
		if random.IntN(3) == 0 {
			held = append(held, snapshot{*q, q.owner.Pin()})
		}
		if len(held) > 0 && random.IntN(3) == 0 {
			at := random.IntN(len(held))
			held[at].unpin()
			held = slices.Delete(held, at, at+1)
		}
		needed := map[ID]bool{}
		for _, s := range append(held, snapshot{queue: *q}) {
			for i, id := range s.ids {
				needed[id] = true
				data, err := q.owner.Read(nil, id)
				if err != nil || !bytes.Equal(data, content(s.first+uint64(i), q.size)) {
					t.Fatalf("block %d of a snapshot is lost: %v", id, err)
				}
			}
		}
		// Each snapshot, and the queue itself, has a root block too.
		if kept := slices.Sorted(maps.Keys(q.owner.blocks)); len(kept) > len(needed)+len(held)+1 {
			t.Fatalf("%d snapshots need %d blocks, and %v are kept", len(held), len(needed), kept)
		}
	}
}
