package storage

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/changelog"
	"github.com/streamsql/streamsql/engine/internal/supervise"
	"github.com/streamsql/streamsql/state"
)

const (
	// pollGap is how often a view or a watched query looks at the clock, and at live inputs that are quiet.
	pollGap = 100 * time.Millisecond
	// gatheringGap is how long a view lets the rows of quiet inputs gather, so that each is not a commit of its own.
	gatheringGap = 10 * time.Millisecond
)

// updateLive is the turn of a view that reads a live input. What such an input has given may be gone
// from it, so after a fault the view goes on from its checkpoint and its backlog if it possibly can.
func (v *view) updateLive(r *round, inputs []changelog.Part) error {
	if v.rebuildDue {
		v.rebuildDue, v.stale = false, true
		v.fail(errNotReady, r.catalog)
	}
	if !v.running && (v.query == nil || v.stale) {
		return v.miss(inputs)
	}
	if err := v.backlog.add(inputs); err != nil {
		return err
	}
	if !v.running {
		// The goroutine has resumed the query, which has yet to see the backlog.
		v.running, v.health, inputs = true, health{attempt: v.attempt}, v.backlog.parts()
	}
	fault, byStatement := v.fault, false
	if fault == nil && len(inputs) > 0 {
		fault, byStatement = v.advance(r, inputs), true
	}
	if fault == nil {
		v.behind = !v.query.CaughtUp()
		return nil
	}
	if err := cmp.Or(r.ctx.Err(), v.rollBack()); err != nil {
		return err
	}
	// Resuming would only meet the same error again.
	v.stale = !v.content.saved || !supervise.Passing(fault) && (byStatement || sameError(fault, v.lastFault))
	v.fault, v.lastFault = nil, fault
	v.fail(fault, r.catalog)
	if !v.stale {
		v.attempt = v.attempts.Load()
	}
	return nil
}

// miss keeps the changes that reach a live view while its query is not running. Its rows then disagree
// with its inputs, so it cannot be read until it has caught up.
func (v *view) miss(inputs []changelog.Part) error {
	if len(inputs) == 0 {
		return nil
	}
	v.failure, v.outdated = cmp.Or(v.failure, v.stall, error(errNotReady)), true
	if v.stale {
		return nil
	}
	return v.backlog.add(inputs)
}

// reopen resumes the query of a live view, and has the committer give it its backlog.
func (v *view) reopen(objects *catalog.Catalog) error {
	v.mu.Lock()
	err := v.ctx.Err()
	if err == nil && v.query == nil {
		err = v.resume(v.ctx, objects)
	}
	v.mu.Unlock()
	if err != nil {
		return err
	}
	return v.requestTurn(nil)
}

// follow reads the live inputs until the query fails or the view stops. Whatever changes is published
// before the next step.
func (v *view) follow() {
	for published := false; ; {
		v.mu.Lock()
		if v.query == nil || v.ctx.Err() != nil {
			v.mu.Unlock()
			return
		}
		// A follower may come before the next turn, so the output is always kept.
		moved, quiet, err := v.query.Poll(v.ctx, v.emitter(true))
		caughtUp, news := err == nil && v.query.CaughtUp(), v.query.News()
		v.moved, v.fault = v.moved || moved, err
		if moved {
			v.usedAt = time.Now()
		}
		v.mu.Unlock()
		if moved {
			v.noteProgress()
		}
		if moved || err != nil || caughtUp && !published {
			published = caughtUp
			if v.requestTurn(nil) != nil || err != nil {
				return
			}
		}
		if quiet {
			v.pause(gatheringGap)
		}
		if quiet && !moved && caughtUp {
			v.pauseUntil(news, pollGap-gatheringGap)
		}
	}
}

// backlog has the changes to a live view's stored inputs since the checkpoint that has its state.
// It is saved only by a checkpoint that the view misses.
type backlog struct {
	scope  *state.Scope
	inputs []changelog.Part
	// dirty is set if the backlog has changed since it was last saved.
	dirty bool
}

// backlogName names the scope of a backlog, which has a spool under each input's ID. That is part of the
// storage format.
func backlogName(c *content) string { return c.scopeName() + "/backlog" }

func (v *view) openBacklog(objects *catalog.Catalog) error {
	scope, err := v.store.Host.Store.Scope(backlogName(v.content))
	if err != nil {
		return err
	}
	v.backlog = &backlog{scope: scope}
	for _, id := range v.reads {
		if object := objects.Get(id); object == nil || !object.Stored() {
			continue
		}
		rows, err := scope.Spool(strconv.FormatInt(int64(id), 10))
		if err != nil {
			return err
		}
		v.backlog.inputs = append(v.backlog.inputs, changelog.Part{Of: id, Rows: rows, Derived: true})
	}
	return nil
}

func (b *backlog) add(changes []changelog.Part) error {
	for _, part := range changes {
		at := slices.IndexFunc(b.inputs, func(input changelog.Part) bool { return input.Of == part.Of })
		b.dirty = true
		if err := part.Rows.Each(b.inputs[at].Rows.Append); err != nil {
			return err
		}
	}
	return nil
}

// parts returns the inputs that have changes.
func (b *backlog) parts() []changelog.Part {
	return slices.DeleteFunc(slices.Clone(b.inputs), func(input changelog.Part) bool { return input.Rows.Rows() == 0 })
}

func (b *backlog) clear() {
	for _, input := range b.parts() {
		input.Rows.DropBefore(input.Rows.End())
		b.dirty = true
	}
}

func (b *backlog) addTo(checkpoint *state.Change) {
	if b.dirty {
		checkpoint.Scopes, b.dirty = append(checkpoint.Scopes, b.scope), false
	}
}
