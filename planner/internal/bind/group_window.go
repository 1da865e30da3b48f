package bind

import (
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// GROUP BY TUMBLE(..), HOP(..) or SESSION(..) is the window table function, grouped by its bounds. The other group
// keys partition a session.

var groupWindowKinds = map[string]ast.WindowKind{"TUMBLE": ast.Tumble, "HOP": ast.Hop, "SESSION": ast.Session}

var groupWindowSuffixes = []string{"", "_START", "_END", "_ROWTIME", "_PROCTIME"}

// groupWindowFuncs returns the names of the group windows, and of the functions that read their bounds.
func groupWindowFuncs() (names []string) {
	for kind := range groupWindowKinds {
		for _, suffix := range groupWindowSuffixes {
			names = append(names, kind+suffix)
		}
	}
	return names
}

func isGroupWindowFunc(name string) bool {
	kind, _, _ := strings.Cut(name, "_")
	_, ok := groupWindowKinds[kind]
	return ok && slices.Contains(groupWindowSuffixes, name[len(kind):])
}

// takeGroupWindow removes the group window from every set, and returns it. It returns nil if there is none.
func takeGroupWindow(sets []groupingSet) (window *ast.Call, err error) {
	for _, key := range slices.Concat(sets...) {
		call, ok := key.(*ast.Call)
		if !ok || call == window {
			continue
		}
		if _, isWindow := groupWindowKinds[call.Name]; !isWindow {
			continue
		}
		if window != nil {
			return nil, diag.Errorf(call.Pos, "GROUP BY takes one window at most")
		}
		window = call
	}
	if window == nil {
		return nil, nil
	}
	for i, set := range sets {
		at := slices.Index(set, ast.Expr(window))
		if at < 0 {
			return nil, diag.Errorf(window.Pos, "%s must be in every grouping set", window.Name).
				WithHint("write GROUP BY %s(...), ROLLUP (...)", window.Name)
		}
		sets[i] = slices.Concat(set[:at], set[at+1:])
	}
	return window, nil
}

func (g *grouping) addWindow(s *scope, call *ast.Call) error {
	written, lengths, err := s.groupWindowLengths(call)
	if err != nil {
		return err
	}
	g.windowTime, err = s.bind(call.Args[0])
	if err != nil {
		return err
	}
	lengths.Time = g.compute(g.windowTime)
	if written.Kind == ast.Session {
		if len(g.sets) > 1 {
			return diag.NotSupported.Errorf(call.Pos, "GROUP BY SESSION cannot have grouping sets").
				WithHint("write FROM SESSION(TABLE t PARTITION BY k, DESCRIPTOR(ts), INTERVAL ...)")
		}
		lengths.Partition = slices.Clone(g.node.Groups)
	}
	g.window = &plan.Window{Unary: above(g.below.node, call.Pos), Windowing: lengths}
	if err := s.addBounds(g.window, call.Args[0].Position()); err != nil {
		return err
	}
	g.below.node, g.node.Input = g.window, g.window
	g.node.Groups = append(g.node.Groups, g.window.Bounds()...)
	return nil
}

// groupWindowLengths reads the arguments after the time: the lengths, and perhaps a TIME or an interval to align by.
func (s *scope) groupWindowLengths(call *ast.Call) (*ast.WindowTable, plan.Windowing, error) {
	name, _, _ := strings.Cut(call.Name, "_")
	written := &ast.WindowTable{Pos: call.Pos, Kind: groupWindowKinds[name]}
	windowing, least, usage := plan.Windowing{Kind: windowKinds[written.Kind]}, 2, "ts, INTERVAL '1' MINUTE"
	if written.Kind == ast.Hop {
		least, usage = 3, "ts, slide, size"
	}
	aligned := len(call.Args) == least+1 && written.Kind != ast.Session
	if len(call.Args) != least && !aligned || call.Distinct || call.Filter != nil {
		return nil, windowing, diag.Errorf(call.Pos, "%s takes a time and %s", call.Name, count(least-1, "interval")).
			WithHint("write %s(%s)", call.Name, usage)
	}
	written.Size = call.Args[least-1]
	if written.Kind == ast.Hop {
		written.Slide = call.Args[1]
	}
	if aligned {
		written.Offset = call.Args[least]
		offset, err := s.constant("a window's offset", written.Offset)
		if err != nil {
			return nil, windowing, err
		}
		if offset.Of.Kind == types.KindTime && !offset.Value.Null {
			length := time.Duration(offset.Value.Int) * time.Microsecond
			written.Offset = &ast.Interval{Pos: written.Offset.Position(), Length: length}
		}
	}
	err := s.windowLengths(written, &windowing)
	return written, windowing, err
}

// groupWindowBound binds a function such as TUMBLE_START, whose arguments must be those of the block's window.
func (s *scope) groupWindowBound(call *ast.Call) (expr.Expr, error) {
	kind, bound, _ := strings.Cut(call.Name, "_")
	g := s.grouping
	if bound == "" {
		return nil, diag.GroupingError.Errorf(call.Pos, "%s can only be a key of GROUP BY", kind).
			WithHint("select %[1]s_START(...) or %[1]s_END(...), with the same arguments", kind)
	}
	unmatched := diag.GroupingError.Errorf(call.Pos, "%s needs GROUP BY %s with the same arguments", call.Name, kind)
	if g == nil || g.window == nil {
		return nil, unmatched
	}
	_, own, err := s.groupWindowLengths(call)
	if err != nil {
		return nil, err
	}
	at, err := g.input.bind(call.Args[0])
	if err != nil {
		return nil, err
	}
	switch w := g.window; {
	case !expr.Same(at, g.windowTime) || own.Kind != w.Kind || own.Size != w.Size || own.Slide != w.Slide ||
		own.Offset != w.Offset:
		return nil, unmatched
	case bound == "START":
		return w.Start, nil
	case bound == "END":
		return w.End, nil
	case bound == "ROWTIME":
		return w.LastInstant, nil
	default:
		return s.newCall("PROCTIME")
	}
}
