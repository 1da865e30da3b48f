package jdbc

import (
	"cmp"
	"math"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/streamsql/streamsql/internal/connector"
)

// cacheOptions are Flink's for a lookup's cache. A limit of zero is none.
type cacheOptions struct {
	enabled, missingKeys    bool
	maxRows                 int64
	afterWrite, afterAccess time.Duration
}

func newCacheOptions(options *connector.Options) cacheOptions {
	const partial = "lookup.partial-cache."
	// Flink's older names switch the cache on by themselves.
	olderRows, olderLife := options.Int("lookup.cache.max-rows", -1, -1), options.Duration("lookup.cache.ttl", 0)
	o := cacheOptions{
		enabled: options.Choice("lookup.cache", "NONE", "NONE", "PARTIAL") == "PARTIAL" ||
			olderRows > 0 && olderLife > 0,
		missingKeys: options.Bool(partial+"cache-missing-key", options.Bool("lookup.cache.caching-missing-key", true)),
		maxRows:     options.Int(partial+"max-rows", max(olderRows, 0), 1),
		afterWrite:  options.Duration(partial+"expire-after-write", olderLife),
		afterAccess: options.Duration(partial+"expire-after-access", 0),
	}
	if o.enabled && o.maxRows == 0 && o.afterWrite == 0 && o.afterAccess == 0 {
		options.Fail("lookup.cache", "a PARTIAL cache needs '%smax-rows', '%[1]sexpire-after-write' or "+
			"'%[1]sexpire-after-access'", partial)
	}
	return o
}

// matches are the rows that have one key.
type matches struct {
	// encoded has each as vector.AppendRow gives it.
	encoded       []byte
	rows          int
	written, read time.Time
}

// cache keeps the matches of the keys that were used last, within its options and a share of memory.
type cache struct {
	cacheOptions
	entries               *simplelru.LRU[string, *matches]
	rows, bytes, maxBytes int64
}

func newCache(options cacheOptions, memoryLimit int64) (*cache, error) {
	const memoryShare = 16
	c := &cache{cacheOptions: options, maxBytes: memoryLimit / memoryShare}
	var err error
	c.entries, err = simplelru.NewLRU(math.MaxInt, func(key string, m *matches) { c.count(-1, key, m) })
	return c, err
}

func (c *cache) count(sign int64, key string, m *matches) {
	const overhead = 200
	c.rows += sign * int64(max(m.rows, 1))
	c.bytes += sign * int64(len(key)+cap(m.encoded)+overhead)
}

// get returns nil if the key must be looked up.
func (c *cache) get(key string, now time.Time) *matches {
	m, found := c.entries.Get(key)
	if !found {
		return nil
	}
	if c.afterWrite > 0 && now.Sub(m.written) >= c.afterWrite || c.afterAccess > 0 && now.Sub(m.read) >= c.afterAccess {
		c.entries.Remove(key)
		return nil
	}
	m.read = now
	return m
}

// put takes a key that get has not found.
func (c *cache) put(key string, m *matches, now time.Time) {
	if !c.enabled || m.rows == 0 && !c.missingKeys {
		return
	}
	m.written, m.read = now, now
	c.entries.Add(key, m)
	c.count(1, key, m)
	for c.bytes > c.maxBytes || c.rows > cmp.Or(c.maxRows, math.MaxInt64) {
		c.entries.RemoveOldest()
	}
}
