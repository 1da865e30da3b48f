package block

import "github.com/streamsql/streamsql/internal/memory"

const (
	// The cache takes at most this fraction of the budget, because it gives nothing back to a query.
	cacheShare = 3
	// smallBlock is the size up to which a block is committed in the manifest. The cache admits
	// such blocks a little past its limit, so that small statements stay cheap when it is full.
	smallBlock     = 4 << 10
	smallBlockRoom = 256 << 10
	cacheOverhead  = 96
)

// cache holds blocks in memory. It admits them while it has room and evicts nothing for newcomers,
// so a scan of a large table cannot flush it; behind it is the system's page cache.
type cache struct {
	account *memory.Account
	memory  *memory.Reservation
	blocks  map[ID][]byte
}

func newCache(account *memory.Account) cache {
	return cache{account: account, memory: account.Reserve(), blocks: map[ID][]byte{}}
}

func (c *cache) limit() int64 { return c.account.Budget() / cacheShare }

func (c *cache) hasRoom(size int) bool {
	after := c.memory.Held() + int64(size)
	if size <= smallBlock {
		return after <= c.limit()+min(smallBlockRoom, c.limit()/2)
	}
	return after <= c.limit() && c.memory.Fits(int64(size))
}

// overfull reports whether the memory limit has been lowered under the cache.
func (c *cache) overfull() bool { return c.memory.Held() > 2*c.limit() }

func (c *cache) add(id ID, data []byte) {
	if _, present := c.blocks[id]; !present {
		c.blocks[id] = data
		c.memory.Add(int64(cap(data) + cacheOverhead))
	}
}

func (c *cache) remove(id ID) {
	if data, present := c.blocks[id]; present {
		delete(c.blocks, id)
		c.memory.Add(-int64(cap(data) + cacheOverhead))
	}
}
