package state_test

import (
	"fmt"
	"hash/crc32"
	"maps"
	"testing"

	"github.com/streamsql/streamsql/internal/parallel"
	"github.com/streamsql/streamsql/state"
	. "github.com/streamsql/streamsql/state/internal/statetest"
)

// Shards write both kinds of map at once. Each sees its own entries and no others, whatever their number was
// when those were written.
func TestShardsAreOneStore(t *testing.T) {
	InEachSetting(t, func(h *Harness) {
		var hashed []*state.Map
		var sorted []*state.SortedMap
		shardOf := func(key []byte) int { return int(crc32.ChecksumIEEE(key)) % len(hashed) }
		open := func() {
			count := 1 + h.IntN(4)
			hashed, sorted = make([]*state.Map, count), make([]*state.SortedMap, count)
			route := func() state.Route { return func(_ string, key, _ []byte) int { return shardOf(key) } }
			for i, scope := range h.Scope.Child("operator").Shards(count, route) {
				hashed[i], sorted[i] = Must(scope.Map("hashed")), Must(scope.SortedMap("sorted"))
			}
		}
		runModel(h, open, func(model map[string]string) {
			changes := make([]map[string][]byte, len(hashed))
			for i := range changes {
				changes[i] = map[string][]byte{}
			}
			for range h.IntN(800) {
				key, value := randomKey(h), h.Bytes(300)
				model[string(key)] = string(value)
				if h.IntN(4) == 0 {
					value = nil
					delete(model, string(key))
				}
				changes[shardOf(key)][string(key)] = value
			}
			checks := h.IntN(6) == 0
			Check(h, parallel.Each(len(hashed), len(hashed), func(shard int) error {
				if err := applyToBoth(hashed[shard], sorted[shard], changes[shard]); err != nil || !checks {
					return err
				}
				own := maps.Clone(model)
				maps.DeleteFunc(own, func(key, _ string) bool { return shardOf([]byte(key)) != shard })
				return expectInBoth(hashed[shard], sorted[shard], own)
			}))
		})
	})
}

func applyToBoth(hashed *state.Map, sorted *state.SortedMap, changes map[string][]byte) error {
	for key, value := range changes {
		if value == nil {
			hashed.Delete([]byte(key))
			sorted.Delete([]byte(key))
		} else {
			hashed.Put([]byte(key), value)
			sorted.Put([]byte(key), value)
		}
	}
	if err := hashed.Trim(); err != nil {
		return err
	}
	return sorted.Trim()
}

func expectInBoth(hashed *state.Map, sorted *state.SortedMap, want map[string]string) error {
	inHashed, inSorted := map[string]string{}, map[string]string{}
	err := hashed.Each(func(key, value []byte) error {
		inHashed[string(key)] = string(value)
		return nil
	})
	if err != nil {
		return err
	}
	err = sorted.Ascend(state.Range{}, func(key, value []byte) bool {
		inSorted[string(key)] = string(value)
		return true
	})
	if err == nil && (!maps.Equal(inHashed, want) || !maps.Equal(inSorted, want)) {
		return fmt.Errorf("the maps have %d and %d entries, want %d", len(inHashed), len(inSorted), len(want))
	}
	return err
}
