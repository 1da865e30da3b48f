package match

import (
	"github.com/streamsql/streamsql/exec/internal/tape"
	"github.com/streamsql/streamsql/internal/wire"
)

// partition is the state of one partition.
//
// Its threads are in the order of their first rows. Those of one first row are in order of preference, unless one is
// a match, which is then alone. Between rows, the first thread is no match: it would have been given.
type partition struct {
	key []byte
	// rows is the number of the latest row, and lastTime its time. Numbers start at 1 whenever the state is new.
	rows, lastTime int64
	// waiting is how many threads are matches.
	waiting  int64
	hasAlarm bool
	threads  tape.Tape
	front    tape.Reader
}

// threadsTape names a partition's one tape.
const threadsTape = 't'

// open makes p another partition, with a state that save wrote, or else empty.
func (p *partition) open(key, saved []byte) {
	*p = partition{key: append(p.key[:0], key...), threads: p.threads.Emptied()}
	if len(saved) == 0 {
		return
	}
	r := wire.NewReader(saved)
	p.rows, p.lastTime, p.waiting, p.hasAlarm, p.front.Offset = r.Int(), r.Signed(), r.Int(), r.Bool(), r.Int()
	p.threads.Restore(r)
}

// save appends the state, but for the tape's pages. It is part of the storage format.
func (p *partition) save(dst []byte) []byte {
	dst = wire.AppendInt(wire.AppendSigned(wire.AppendInt(dst, p.rows), p.lastTime), p.waiting)
	return p.threads.Save(wire.AppendInt(wire.AppendBool(dst, p.hasAlarm), p.front.Offset))
}

func (p *partition) isEmpty() bool { return p.front.Offset == p.threads.End() }

// thread is one way to give the rows from some row on to the pattern's variables.
//
// Its record is the fields of origin, and then those of place and a slot for each term. That is part of the storage
// format.
type thread struct {
	origin
	place
	slots []byte
}

// origin is what a thread knows of its rows that cannot affect whether it becomes a match, but for WITHIN.
type origin struct {
	// start is the number of the first row, and startTime its time.
	start, startTime int64
	// resume is the number of the row to skip to, or 0 if there is none yet.
	resume int64
}

// place is how far into the pattern a thread is. For a match, variable is the pattern's length.
type place struct {
	variable int
	// count is how many rows the variable has taken. It stops at the least that will do, if there is no most.
	count int
}

func (o origin) append(dst []byte) []byte {
	return wire.AppendInt(wire.AppendSigned(wire.AppendInt(dst, o.start), o.startTime), o.resume)
}

func (p place) append(dst []byte) []byte {
	return wire.AppendInt(wire.AppendInt(dst, p.variable), p.count)
}

func decodeThread(record []byte) (t thread) {
	r := wire.NewReader(record)
	t.start, t.startTime, t.resume = r.Int(), r.Signed(), r.Int()
	t.variable, t.count, t.slots = int(r.Int()), int(r.Int()), r.Rest()
	return t
}
