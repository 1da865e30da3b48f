package run

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/report"
)

const (
	// keptTraces is the most jobs, views and queries whose traces are kept.
	keptTraces = 1000
	// keptRejects is the most rejected rows in a trace, and keptTextBytes the most text of each.
	keptRejects, keptTextBytes = 100, 1 << 10
	// lateRowGap is how often, once keptRejects have been taken at once, a trace takes another late row. Finding
	// a late row's text is slow.
	lateRowGap = 100 * time.Millisecond
)

// identity tells a job, view, cursor or query from the others, over all its runs.
type identity struct {
	kind Kind
	name string // in lower case
}

func identify(kind Kind, name string) identity { return identity{kind, strings.ToLower(name)} }

// trace is what the runs of one identity have left behind in this process. The host's mutex guards it.
type trace struct {
	touched time.Time
	// last is the report of the latest run that has closed, or nil.
	last           *Report
	rejects        []Reject
	fault, warning Event
	// lateRowsUntil is the time up to which the late rows that were taken have used the allowance.
	lateRowsUntil time.Time
}

// Reject is a late or unreadable row.
type Reject struct {
	At                time.Time
	Source, Partition string
	// Place is Partition with the line or the offset.
	Place string
	// Line is 0 in a partition that has an Offset.
	Line, Offset int64
	Late         bool
	Reason, Text string
}

// Event is an error or a warning. The zero value stands for none.
type Event struct {
	At   time.Time `json:",omitzero"`
	Text string
}

func newEvent(text string) Event {
	return Event{At: time.Now(), Text: connector.HideSecretValues(text)}
}

// trace lets change work on the run's trace.
func (r *Run) trace(change func(*trace)) {
	h, id := r.Host, identify(r.Kind, r.Name)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.traces[id] == nil {
		h.makeRoomForTrace()
		h.traces[id] = &trace{}
	}
	h.traces[id].touched = time.Now()
	change(h.traces[id])
}

func (h *Host) makeRoomForTrace() {
	if h.traces == nil {
		h.traces = map[identity]*trace{}
	}
	if len(h.traces) < keptTraces {
		return
	}
	var oldest identity
	oldestAt := time.Now()
	for id, t := range h.traces {
		if t.touched.Before(oldestAt) {
			oldest, oldestAt = id, t.touched
		}
	}
	delete(h.traces, oldest)
}

// Forget drops what the runs of a job or view have left behind.
func (h *Host) Forget(kind Kind, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.traces, identify(kind, name))
}

// reject keeps a rejected row in the trace, and writes it to the log if there is one.
func (r *Run) reject(rejected report.Rejected) error {
	excerpt := func(text string) string {
		return strings.Clone(strings.ToValidUTF8(text[:min(len(text), keptTextBytes)], "\uFFFD"))
	}
	r.trace(func(t *trace) {
		t.rejects = append(t.rejects[max(0, len(t.rejects)+1-keptRejects):], Reject{
			At: t.touched, Source: rejected.Table.Name, Partition: rejected.Partition,
			Place: rejected.Place(rejected.Partition), Line: rejected.Line, Offset: rejected.Offset,
			Late: rejected.Late, Reason: excerpt(rejected.Reason), Text: excerpt(rejected.Text),
		})
	})
	if r.Host.rejects.out == nil {
		return nil
	}
	return r.Host.rejects.add(rejected)
}

// lateRowsWanted returns how many of a step's late rows are to be given to reject.
func (r *Run) lateRowsWanted(offered int) (wanted int) {
	if r.Host.rejects.out != nil {
		return offered
	}
	r.trace(func(t *trace) {
		allowance := min(t.touched.Sub(t.lateRowsUntil), keptRejects*lateRowGap)
		wanted = min(offered, int(allowance/lateRowGap))
		t.lateRowsUntil = t.touched.Add(time.Duration(wanted)*lateRowGap - allowance)
	})
	return wanted
}

// Report is all that is known of the runs of one job, view, cursor or query. Its counts are those of the
// run that is open, or else of the last one. They are zero if there has been none in this process.
type Report struct {
	Activity
	Running   bool
	Operators []report.Operator
	// Rejects has the latest, oldest first.
	Rejects                []Reject
	LastError, LastWarning Event
}

func (r *Run) report() *Report {
	result := &Report{Activity: r.activity(), Operators: r.Pipeline.Operators()}
	hide := connector.SecretHider().Replace
	for i, partitions := range r.Pipeline.Partitions() {
		if i < len(result.Sources) { // a table may have been opened since
			source := &result.Sources[i]
			source.PartitionList, source.Slowest = partitions, hide(source.Slowest)
			for p := range partitions {
				partitions[p].Name = hide(partitions[p].Name)
			}
		}
	}
	return result
}

// isWorthWatching leaves out the replay of a changed job, and a bounded query that has not taken a second.
func (r *Run) isWorthWatching() bool {
	return r.replay == nil && (r.Kind != Query || r.Roots[0].Props().Streaming || time.Since(r.started) > time.Second)
}

// Reports returns one for each identity that has a run or a trace, in order of kind and name.
func (h *Host) Reports() []*Report {
	h.mu.Lock()
	defer h.mu.Unlock()
	var reports []*Report
	open := map[identity]bool{}
	for _, r := range slices.Backward(h.runs) {
		id := identify(r.Kind, r.Name)
		// A view that is being rebuilt has two runs for a while. Queries and cursors merely share a name.
		if r.isWorthWatching() && (!open[id] || !r.Kind.IsNamedUniquely()) {
			running := r.report()
			running.Running = true
			if t := h.traces[id]; t != nil && !open[id] {
				t.addTo(running)
			}
			open[id], reports = true, append(reports, running)
		}
	}
	for id, t := range h.traces {
		if !open[id] {
			ended := *cmp.Or(t.last, &Report{Activity: Activity{Kind: id.kind, Name: id.name}})
			t.addTo(&ended)
			reports = append(reports, &ended)
		}
	}
	slices.SortStableFunc(reports, func(a, b *Report) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return reports
}

func (t *trace) addTo(r *Report) {
	r.Rejects, r.LastError, r.LastWarning = slices.Clone(t.rejects), t.fault, t.warning
	hide := connector.SecretHider().Replace
	for i := range r.Rejects {
		reject := &r.Rejects[i]
		reject.Partition, reject.Place = hide(reject.Partition), hide(reject.Place)
	}
}
