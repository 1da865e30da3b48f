package flow

import (
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	maxShards = 64
	// shardBytes is how much of the memory limit makes room for one shard's buffers and least state.
	shardBytes = 16 << 20
	// leastMemory is the least limit that a user can set.
	leastMemory = 64 << 20
)

// ShardCount returns the number of shards that keyed state is cut into.
func ShardCount(env *Env) int {
	return min(env.Settings.Workers, int(max(env.Settings.MemoryLimit, leastMemory)/shardBytes), maxShards)
}

// ShardOf returns the shard of a vector.Hash. It goes by the high bits, since tables go by the low ones.
func ShardOf(hash uint64, shards int) int { return int(hash >> 32 * uint64(shards) >> 32) }

// Split returns, for each shard, those of n rows whose key belongs to it, in order.
func Split(key []*vector.Vector, n, shards int) [][]int32 {
	if shards == 1 {
		return [][]int32{allRows(n)}
	}
	hashes := vector.Hash(nil, key, n)
	var next [maxShards]int32
	for row, hash := range hashes {
		hashes[row] = uint64(ShardOf(hash, shards))
		next[hashes[row]%maxShards]++
	}
	rows, split := make([]int32, n), make([][]int32, shards)
	var start int32
	for shard, count := range next[:shards] {
		split[shard], next[shard] = rows[start:start+count], start
		start += count
	}
	for row, shard := range hashes {
		rows[next[shard%maxShards]] = int32(row)
		next[shard%maxShards]++
	}
	return split
}

// KeyRouter finds the shard that Split gives a key, from the key as vector.AppendKey encoded it.
type KeyRouter struct {
	shards  int
	decoded *vector.Batch
	hash    []uint64
}

// NewKeyRouter returns a router for keys of the given types.
func NewKeyRouter(key []types.Type, shards int) *KeyRouter {
	return &KeyRouter{shards: shards, decoded: vector.NewBatch(key, 0)}
}

// Shard returns the shard of the key that encoded starts with.
func (r *KeyRouter) Shard(encoded []byte) int {
	for _, column := range r.decoded.Columns {
		column.Truncate(0)
	}
	vector.DecodeKey(r.decoded.Columns, encoded)
	r.hash = vector.Hash(r.hash, r.decoded.Columns, 1)
	return ShardOf(r.hash[0], r.shards)
}

func allRows(n int) []int32 {
	all := make([]int32, n)
	for row := range all {
		all[row] = int32(row)
	}
	return all
}
