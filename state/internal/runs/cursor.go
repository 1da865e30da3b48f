package runs

import (
	"bytes"
	"slices"
	"sort"

	"github.com/streamsql/streamsql/state/internal/block"
)

// Cursor reads a set in one direction. It gives each key's newest entry, which may be a deletion.
type Cursor struct {
	step    int
	runs    []*runCursor // newest first
	current *runCursor
	// tied are the older runs that are at the current key too.
	tied []*runCursor
	// wide has the current value, if that is too large for each run to hold its next one.
	wide []byte
}

// Cursor returns a cursor, which must be placed with Seek.
func (s *Set) Cursor(descending bool) *Cursor {
	s.beginRead()
	c := &Cursor{step: 1}
	if descending {
		c.step = -1
	}
	for _, r := range slices.Backward(s.runs) {
		c.runs = append(c.runs, &runCursor{owner: s.owner, run: r, step: c.step, block: -1})
	}
	return c
}

// All reads the whole set in key order.
func (s *Set) All() Source {
	c := s.Cursor(false)
	started := false
	return func() (*Entry, error) {
		if started {
			return c.Next()
		}
		started = true
		return c.Seek(nil)
	}
}

// Seek returns the least entry that is not below key; or, descending, the greatest below key, where
// nil is above every key. It returns nil if there is none. An entry lasts until the next call.
func (c *Cursor) Seek(key []byte) (*Entry, error) {
	for _, r := range c.runs {
		if err := r.seek(key); err != nil {
			return nil, err
		}
	}
	return c.pick()
}

// Next returns the next entry, or nil.
func (c *Cursor) Next() (*Entry, error) {
	for _, r := range c.tied {
		if err := r.next(); err != nil {
			return nil, err
		}
	}
	if err := c.current.next(); err != nil {
		return nil, err
	}
	return c.pick()
}

func (c *Cursor) pick() (*Entry, error) {
	var best *runCursor
	c.tied = c.tied[:0]
	for _, r := range c.runs {
		if !r.valid {
			continue
		}
		if best == nil {
			best = r
		} else if order := c.step * bytes.Compare(r.entry.Key, best.entry.Key); order < 0 {
			best, c.tied = r, c.tied[:0]
		} else if order == 0 {
			c.tied = append(c.tied, r)
		}
	}
	c.current = best
	if best == nil {
		return nil, nil
	}
	if !best.lacksValue() {
		c.wide = nil
		return &best.entry, nil
	}
	return &best.entry, best.loadValue(&c.wide)
}

// groupsBeforeWhole is how far a cursor reads group by group before it takes whole blocks.
const groupsBeforeWhole = 2

// runCursor reads one run.
type runCursor struct {
	owner *block.Owner
	run   *run
	step  int
	valid bool
	entry Entry

	// The loaded group, and the cursor's place in it. block is -1 if there is none.
	block, group, groups int
	data                 []byte
	offsets              []int32
	at                   int
	// truncated says that data ends at the key of its last entry, whose value is larger than a block.
	truncated bool
	// whole is the directory of all of block, if that is in memory.
	whole                    directory
	crossed                  int
	groupBuffer, blockBuffer []byte
}

func (c *runCursor) keyAt(i int) []byte {
	key, value, _, _ := entryBounds(c.data, int(c.offsets[i]))
	return c.data[key:value]
}

func (c *runCursor) seek(key []byte) error {
	r := c.run
	c.crossed = 0
	pastEnd := bytes.Compare(key, r.greatest) > 0 || c.step < 0 && key == nil
	if c.step > 0 && pastEnd || c.step < 0 && !pastEnd && bytes.Compare(key, r.separators[0]) <= 0 {
		c.valid = false
		return nil
	}
	target := key
	if pastEnd {
		target = r.greatest
	} else if bytes.Compare(key, r.separators[0]) < 0 {
		target = r.separators[0]
	}
	if c.block < 0 || bytes.Compare(target, c.keyAt(0)) < 0 || bytes.Compare(target, c.keyAt(len(c.offsets)-1)) > 0 {
		if err := c.load(r.find(target), func(d directory) int { return d.find(target) }); err != nil {
			return err
		}
	}
	c.at = sort.Search(len(c.offsets), func(i int) bool { return !pastEnd && bytes.Compare(c.keyAt(i), key) >= 0 })
	if c.step < 0 {
		c.at--
	}
	return c.readEntry()
}

func (c *runCursor) next() error {
	c.at += c.step
	return c.readEntry()
}

// readEntry reads the entry at the cursor's place, which may be just outside the loaded group.
func (c *runCursor) readEntry() error {
	if c.at < 0 || c.at == len(c.offsets) {
		at, group := c.block, c.group+c.step
		if group < 0 || group == c.groups {
			at, group = at+c.step, min(group, 0)
		}
		if at < 0 || at == len(c.run.blocks) {
			c.valid = false
			return nil
		}
		c.crossed++
		if err := c.load(at, func(d directory) int { return (group + d.groups) % d.groups }); err != nil {
			return err
		}
		c.at = 0
		if c.step < 0 {
			c.at = len(c.offsets) - 1
		}
	}
	c.valid = true
	if c.lacksValue() {
		c.entry = Entry{Key: c.keyAt(c.at)}
	} else {
		c.entry.decode(c.data, int(c.offsets[c.at]))
	}
	return nil
}

// lacksValue reports whether the cursor is at a value that loadGroup has left out.
func (c *runCursor) lacksValue() bool { return c.truncated && c.at == len(c.offsets)-1 }

// loadValue reads that value into a buffer.
func (c *runCursor) loadValue(buffer *[]byte) error {
	return c.owner.View(c.run.blocks[c.block], func(view block.View) error {
		d, err := readDirectory(view)
		if err != nil {
			return err
		}
		group, err := d.group(c.group)
		if err != nil {
			return err
		}
		*buffer = append((*buffer)[:0], group[len(c.data):]...)
		c.entry.Value = *buffer
		return nil
	})
}

func (c *runCursor) load(at int, choose func(directory) int) (err error) {
	if at == c.block && c.whole.groups > 0 {
		err = c.loadGroup(c.whole, choose(c.whole))
	} else {
		c.whole = directory{}
		err = c.owner.View(c.run.blocks[at], func(view block.View) error { return c.loadFrom(view, choose) })
	}
	c.block = at
	if err != nil {
		c.block, c.valid = -1, false
	}
	return err
}

func (c *runCursor) loadFrom(view block.View, choose func(directory) int) error {
	if !view.Lasting() && c.crossed > groupsBeforeWhole && view.Len() <= 3*blockBytes {
		data, err := view.Slice(0, view.Len())
		if err != nil {
			return err
		}
		c.blockBuffer = append(c.blockBuffer[:0], data...)
		view = block.ViewOf(c.blockBuffer)
	}
	d, err := readDirectory(view)
	if err != nil {
		return err
	}
	if view.Lasting() {
		c.whole = d
	}
	return c.loadGroup(d, choose(d))
}

func (c *runCursor) loadGroup(d directory, group int) (err error) {
	c.data, err = d.group(group)
	if err != nil {
		return err
	}
	c.group, c.groups, c.offsets = group, d.groups, c.offsets[:0]
	var lastValue int
	for offset := 0; offset < len(c.data); {
		c.offsets = append(c.offsets, int32(offset))
		_, lastValue, offset, _ = entryBounds(c.data, offset)
	}
	c.truncated = !d.view.Lasting() && len(c.data)-lastValue > blockBytes
	if c.truncated {
		c.data = c.data[:lastValue]
	}
	if !d.view.Lasting() {
		c.groupBuffer = append(c.groupBuffer[:0], c.data...)
		c.data = c.groupBuffer
	}
	return nil
}
