package match

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/tape"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// matcher takes the rows of its open partition, in order, and gives the matches.
type matcher struct {
	partition
	ctx   context.Context
	node  *plan.Match
	terms *terms
	pages *tape.Pages
	seen  futures
	// lastRequired is the place of the last variable that must take a row.
	lastRequired int
	// longest is the most bytes that a thread may take.
	longest int

	// The owner sets these. endRow is called when a match's columns have been appended to out. trimOthers, unless
	// nil, spills the owner's stores.
	out        *flow.Output
	endRow     func() error
	trimOthers func() error

	// untrimmed counts the bytes that were handled since the stores were trimmed.
	untrimmed int
	// attempt is the offset on the tape of the present attempt's first successor.
	attempt int64
	// next is the offset of the thread after the one that first returned.
	next               int64
	record, head, body []byte
}

// A thread may take one part in so many of the memory limit for each worker, and at least a batch's worth.
const threadShare = 16

func newMatcher(env *flow.Env, node *plan.Match, storeName string) (_ *matcher, err error) {
	m := &matcher{ctx: env.Context, node: node}
	m.longest = max(int(env.Settings.MemoryLimit/threadShare)/max(env.Settings.Workers, 1), vector.BatchBytes)
	for i, variable := range node.Pattern {
		if variable.Min > 0 {
			m.lastRequired = i
		}
	}
	m.terms, err = newTerms(env, node)
	if err != nil {
		return nil, err
	}
	m.pages, err = tape.OpenPages(env.Scope, storeName)
	return m, err
}

// first returns the first thread, which must exist. Its slots are valid until the next call.
func (m *matcher) first() (thread, error) {
	record, next, err := m.pages.Peek(m.key, threadsTape, &m.threads, &m.front)
	m.record, m.next = append(m.record[:0], record...), next
	return decodeThread(m.record), err
}

// pop removes the thread that first returned.
func (m *matcher) pop() error {
	m.front.Offset = m.next
	return m.handled(len(m.record))
}

func (m *matcher) isMatch(t thread) bool { return t.variable == len(m.node.Pattern) }

// take adds a row. The threads that are too old for it must have expired.
func (m *matcher) take(time int64, content []byte) error {
	m.rows, m.lastTime = m.rows+1, time
	m.terms.setRow(content)
	m.seen.forget()
	// With SKIP PAST LAST ROW, a match ends every attempt that is under way. An attempt is then needless if an earlier
	// one has the same future, unless that can expire first, or be skipped over for a match that is already waiting.
	shareFutures := m.node.Skip == plan.SkipPastLastRow && m.node.Within == 0
	var start int64
	begin := func(t thread) {
		if t.start != start {
			start, m.attempt = t.start, m.threads.End()
			if !shareFutures || m.waiting > 0 {
				m.seen.forget()
			}
		}
	}
	matched := false
	for end := m.threads.End(); m.front.Offset < end; {
		t, err := m.first()
		switch {
		case err != nil:
		case m.isMatch(t):
			m.pages.Push(m.key, threadsTape, &m.threads, m.record, nil)
		case !matched || t.start != start:
			begin(t)
			matched, err = m.advance(t)
		}
		if err == nil {
			err = m.pop()
		}
		if err != nil {
			return err
		}
	}
	fresh := thread{origin: origin{start: m.rows, startTime: time}}
	begin(fresh)
	if _, err := m.advance(fresh); err != nil {
		return err
	}
	return m.giveReady(time)
}

// advance adds a thread's successors, one for each variable that can take the row. It stops at one that is a match.
func (m *matcher) advance(t thread) (matched bool, err error) {
	m.terms.setThread(t.slots)
	for at := t.place; at.variable < len(m.node.Pattern); at = (place{variable: at.variable + 1}) {
		variable, fits := &m.node.Pattern[at.variable], false
		if at.count < variable.Max || variable.Greedy {
			fits, err = m.terms.fits(at.variable)
		}
		if err == nil && fits && at.count < variable.Max {
			matched, err = m.addSuccessor(t.origin, at)
		}
		if err != nil || matched || at.count < variable.Min || fits && variable.Greedy {
			break
		}
	}
	return matched, err
}

// addSuccessor adds the thread in which the variable at some place takes the row.
func (m *matcher) addSuccessor(from origin, at place) (matched bool, err error) {
	variable, taker := &m.node.Pattern[at.variable], at.variable
	from.resume = m.resume(from, taker)
	at.count++
	if variable.Max == plan.AnyNumber {
		at.count = min(at.count, variable.Min)
	}
	matched = taker >= m.lastRequired && at.count >= variable.Min
	if matched {
		at = place{variable: len(m.node.Pattern)}
	}
	m.body, err = m.terms.appendSlots(at.append(m.body[:0]), taker, m.terms.tested())
	if err != nil || !matched && m.seen.has(m.body) {
		return false, err
	}
	m.body, err = m.terms.appendSlots(m.body, taker, m.terms.untested())
	if err != nil {
		return false, err
	}
	if len(m.body) > m.longest {
		return false, diag.LimitExceeded.Wrap(fmt.Errorf(
			"the values that one partial match keeps are more than the limit of %d MiB; raise --memory", m.longest>>20))
	}
	if matched {
		m.waiting++
		err = m.pages.Truncate(m.key, threadsTape, &m.threads, &m.front, m.attempt)
	}
	m.head = from.append(m.head[:0])
	m.pages.Push(m.key, threadsTape, &m.threads, m.head, m.body)
	m.untrimmed += len(m.body)
	return matched, err
}

// resume returns the row to skip to, once a variable has taken the present one.
func (m *matcher) resume(from origin, taker int) int64 {
	switch skip := m.node.Skip; {
	case skip == plan.SkipToNextRow:
		return from.start + 1
	case skip == plan.SkipPastLastRow:
		return m.rows + 1
	case taker == m.node.SkipTo && (skip == plan.SkipToLast || from.resume == 0):
		return m.rows
	default:
		return from.resume
	}
}

// giveReady gives the matches that no earlier attempt holds back, and ends the attempts that they skip.
func (m *matcher) giveReady(time int64) error {
	for resume := int64(0); !m.isEmpty() && (m.waiting > 0 || resume > 0); {
		t, err := m.first()
		if err != nil {
			return err
		}
		if t.start >= resume && !m.isMatch(t) {
			break
		}
		if m.isMatch(t) {
			m.waiting--
		}
		if t.start >= resume {
			resume, err = t.resume, m.give(t, time)
		}
		if err == nil {
			err = m.pop()
		}
		if err != nil {
			return err
		}
	}
	return m.free()
}

func (m *matcher) give(t thread, time int64) error {
	if t.resume <= t.start {
		return m.cannotSkip(t)
	}
	keys := len(m.node.Partition)
	vector.DecodeKey(m.out.Columns[:keys], m.key)
	m.terms.setThread(t.slots)
	rest, err := m.terms.appendMeasured(m.out.Columns[keys:])
	switch {
	case err != nil:
		return err
	case m.node.RowTime == nil:
	case time == noTime:
		rest[0].AppendNull()
	default:
		rest[0].AppendInt(time)
	}
	return m.endRow()
}

func (m *matcher) cannotSkip(t thread) error {
	cause := "that is the first row of a match, which would be found for ever"
	if t.resume == 0 {
		cause = "the variable has no row in a match"
	}
	skip := m.node.SpellSkip(func(name string) string { return name })
	return diag.DataException.Errorf(m.node.Pos, "MATCH_RECOGNIZE cannot %s: %s", skip, cause).
		WithHint("skip to a variable that always has a row after the first, or SKIP TO NEXT ROW")
}

// deadline returns the first time that is too late for a thread's next row.
func (m *matcher) deadline(t thread) int64 {
	if m.node.Within == 0 {
		return flow.EndOfInput
	}
	return min(flow.Shift(t.startTime, m.node.Within.Microseconds()), flow.EndOfInput)
}

// expire ends the threads whose deadlines are up to a time. Each may let matches go, which take its deadline as theirs.
func (m *matcher) expire(time int64) error {
	for m.node.Within > 0 && !m.isEmpty() {
		t, err := m.first()
		if err != nil || m.deadline(t) > time {
			return err
		}
		if err := m.drop(m.deadline(t)); err != nil {
			return err
		}
	}
	return nil
}

// finish ends every thread, since no row will come. Without WITHIN, the matches that this lets go have the time of
// the last row, or else the watermark if that is later.
func (m *matcher) finish(watermark int64) error {
	err := m.expire(flow.EndOfInput)
	for err == nil && !m.isEmpty() {
		_, err = m.first()
		if err == nil {
			err = m.drop(max(m.lastTime, watermark))
		}
	}
	return err
}

// drop ends the thread that first returned, at some time.
func (m *matcher) drop(time int64) error {
	if err := m.pop(); err != nil {
		return err
	}
	return m.giveReady(time)
}

func (m *matcher) free() error { return m.pages.Free(m.key, threadsTape, &m.threads, m.front.Offset) }

// handled counts some work, and now and then keeps to the memory limit.
func (m *matcher) handled(bytes int) error {
	const overhead = 32
	m.untrimmed += bytes + overhead
	if m.untrimmed < vector.BatchBytes/8 {
		return nil
	}
	if err := m.free(); err != nil {
		return err
	}
	return m.trim()
}

func (m *matcher) trim() error {
	m.untrimmed = 0
	err := errors.Join(m.pages.Trim(), m.ctx.Err())
	if err != nil || m.trimOthers == nil {
		return err
	}
	return m.trimOthers()
}
