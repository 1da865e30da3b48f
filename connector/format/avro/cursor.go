package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// cursor reads the binary encoding. After its first fault it is at the end, and gives only zeros.
type cursor struct {
	data []byte
	at   int
	// entries is how many more the collections may have. An entry may take no bytes, so a count is not
	// bounded by the bytes that follow it.
	entries int64
	// damage is set if the bytes are not a value of the schema.
	damage error
}

const (
	// emptyEntries is how many entries that take no bytes a message or a block may have.
	emptyEntries = 1 << 16
	// mostDepth bounds how often a recursive record may hold itself.
	mostDepth = 1000
)

func newCursor(data []byte) cursor {
	return cursor{data: data, entries: int64(len(data)) + emptyEntries}
}

var (
	errShort    = errors.New("it is cut short")
	errOverlong = errors.New("a number has too many bytes")
)

func (c *cursor) fail(err error) {
	if c.damage == nil {
		c.damage = err
	}
	c.at = len(c.data)
}

// long reads an int or a long.
func (c *cursor) long() int64 {
	if c.at < len(c.data) && c.data[c.at] < 0x80 {
		c.at++
		return int64(c.data[c.at-1]>>1) ^ -int64(c.data[c.at-1]&1)
	}
	n, size := binary.Varint(c.data[c.at:])
	switch {
	case size == 0:
		c.fail(errShort)
	case size < 0:
		c.fail(errOverlong)
	default:
		c.at += size
	}
	return n
}

// take returns nil if there are not so many bytes.
func (c *cursor) take(size int64) []byte {
	if uint64(size) > uint64(len(c.data)-c.at) {
		c.fail(fmt.Errorf("a value is said to have %d bytes, where %d are left", size, len(c.data)-c.at))
		return nil
	}
	c.at += int(size)
	return c.data[c.at-int(size) : c.at]
}

func (c *cursor) bytes() []byte { return c.take(c.long()) }

// choice reads which of so many branches or symbols a value is. It gives -1 after a fault.
func (c *cursor) choice(choices int) int {
	index := c.long()
	if uint64(index) >= uint64(choices) {
		c.fail(fmt.Errorf("a union or an enum has no choice %d", index))
	}
	if c.damage != nil {
		return -1
	}
	return int(index)
}

// run returns how many entries of a collection come next, which is 0 at its end.
func (c *cursor) run() int64 {
	count := c.long()
	if count < 0 {
		count = -count
		c.long() // their size
	}
	if count < 0 || count > c.entries {
		c.fail(fmt.Errorf("a collection is said to have %d entries, where %d bytes are left", count, len(c.data)-c.at))
		return 0
	}
	c.entries -= count
	return count
}

func (c *cursor) skip(n *node, depth int) {
	switch n.kind {
	case nullKind:
	case booleanKind:
		c.take(1)
	case intKind, longKind:
		c.long()
	case floatKind:
		c.take(4)
	case doubleKind:
		c.take(8)
	case bytesKind, stringKind:
		c.bytes()
	case fixedKind:
		c.take(int64(n.Size))
	case enumKind:
		c.choice(len(n.Symbols))
	case unionKind:
		if branch := c.choice(len(n.parts)); branch >= 0 {
			c.skip(n.parts[branch], depth)
		}
	case recordKind:
		if depth > mostDepth {
			c.fail(fmt.Errorf("it is nested more than %d deep", mostDepth))
		}
		for i := 0; i < len(n.parts) && c.damage == nil; i++ {
			c.skip(n.parts[i], depth+1)
		}
	default:
		c.skipEntries(n, depth)
	}
}

func (c *cursor) skipEntries(n *node, depth int) {
	for count := c.run(); count > 0; count = c.run() {
		for ; count > 0 && c.damage == nil; count-- {
			if n.kind == mapKind {
				c.bytes()
			}
			c.skip(n.parts[0], depth)
		}
	}
}
