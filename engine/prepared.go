package engine

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/streamsql/streamsql/engine/internal/changelog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/planner"
)

// Prepared is one statement that has been parsed and checked, for the session that prepared it and those that
// Share its settings.
type Prepared struct {
	// Statement is nil if the text had none.
	Statement ast.Statement
	// Params has the type of each parameter: the one declared, else that which its place asks for, else STRING.
	Params []types.Type
	// Header describes the result for arguments of those types. It is nil if the statement has none.
	Header *Header

	text string
	// wanted has the type of each parameter that was declared, or that its place asks for.
	wanted []types.Type
	// plan is the last that was made, or nil.
	plan atomic.Pointer[reusablePlan]
}

// Prepare checks a text of one statement. Declared has the types of its first parameters, with NULL's type
// for any that is to be inferred.
func (s *Session) Prepare(ctx context.Context, text string, declared []types.Type) (*Prepared, error) {
	p, parser := &Prepared{text: text}, s.parserOf(text)
	if !parser.More() {
		return p, nil
	}
	node, err := parser.Next()
	if err == nil && parser.More() {
		err = diag.SyntaxError.Errorf(0, "a prepared statement cannot hold several statements")
	}
	if err != nil {
		s.FailTransaction()
		return nil, err
	}
	p.Statement, p.Params = node, make([]types.Type, max(node.Origin().Params, len(declared)))
	if controlsTransaction(node) {
		return p, nil
	}
	err = s.do(ctx, Script{}, func(st *statement) error {
		if err := st.checkAllowed(node); err != nil {
			return err
		}
		clear(p.Params)
		copy(p.Params, declared)
		return st.describePrepared(p)
	})
	if err != nil {
		return nil, parser.Locate(withoutSecrets(err))
	}
	return p, nil
}

// Execute runs a prepared statement as Run would. A query or a write of stored tables is planned once for
// as long as the catalog, the settings and the types of the arguments stay the same.
func (s *Session) Execute(ctx context.Context, p *Prepared, args []expr.Argument, output Output) Outcome {
	if p.Statement == nil {
		return Outcome{}
	}
	if len(args) == len(p.Params) {
		args = args[:p.Statement.Origin().Params] // more may have been declared than the text uses
	}
	script := Script{Text: p.text, Args: args, Output: output}
	outcome := s.runOne(ctx, script, p.Statement, func(st *statement, node ast.Statement) error {
		st.prepared = p
		return st.execute(node)
	})
	if outcome.Err != nil {
		outcome.Err = s.parserOf(p.text).Locate(outcome.Err)
	}
	return outcome
}

// describePrepared fills in the types of the parameters that have none, and the header.
func (st *statement) describePrepared(p *Prepared) (err error) {
	st.script.Args = make([]expr.Argument, len(p.Params))
	for i := range p.Params {
		st.script.Args[i] = func(wanted types.Type) (*expr.Literal, error) {
			if p.Params[i].Kind == types.KindNull {
				p.Params[i] = wanted
			}
			return specimenOf(p.Params[i]), nil
		}
	}
	if len(p.Params) > 0 {
		// This pass only learns the types. Any fault that it meets, the next meets too.
		binder := st.planner()
		binder.BindOnly = true
		_, _ = st.headerOf(binder, p.Statement)
	}
	p.wanted = slices.Clone(p.Params)
	for i, t := range p.Params {
		if t.Kind == types.KindNull {
			p.Params[i] = types.String
		}
	}
	generic := st.planner()
	generic.Generic = len(p.Params) > 0
	p.Header, err = st.headerOf(generic, p.Statement)
	if err != nil && generic.Generic {
		// The statement needs the value of an argument, as LIMIT does.
		p.Header, err = st.headerOf(st.planner(), p.Statement)
	}
	if p.Header != nil {
		p.Header.TimeZone = st.settings.TimeZone
	}
	return err
}

// specimenOf returns a value of a type that stands for an argument until there is one.
func specimenOf(t types.Type) *expr.Literal {
	if t.IsInteger() {
		return &expr.Literal{Value: types.Value{Int: 1}, Of: t}
	}
	return expr.Null(t)
}

// headerOf plans a statement without running it, and describes its result if it has one.
func (st *statement) headerOf(p *planner.Planner, node ast.Statement) (*Header, error) {
	switch node := node.(type) {
	case *ast.QueryStatement:
		planned, err := p.Query(st.ctx, node)
		if err != nil {
			return nil, err
		}
		return &Header{
			Fields: planned.Columns, Changelog: planned.Streaming && !planned.Redraw,
			Endless: planned.Root.Props().Endless, Origins: st.names.origins(planned),
		}, nil
	case *ast.Subscribe:
		planned, err := p.Continuous(st.ctx, node.Query)
		if err != nil {
			return nil, err
		}
		return &Header{Fields: changelog.LabelledFields(planned.Columns), Endless: true}, nil
	case *ast.Declare:
		_, err := p.Continuous(st.ctx, node.Query)
		return nil, err
	case *ast.Fetch:
		c, err := st.session.findCursor(node.Name)
		if err != nil {
			return nil, err
		}
		return new(headerOfCursor(c)), nil
	case *ast.Insert, *ast.Update, *ast.Delete:
		_, err := st.planWith(p, node)
		return nil, err
	case *ast.ExplainWhy:
		return st.headerOfWhy(p, node)
	case *ast.Explain:
		_, err := st.headerOf(p, node.Statement)
		return &Header{Fields: textFields("plan"), Text: true}, err
	case *ast.Set:
		if node.Option != nil {
			return nil, nil
		}
		return st.headerOfListing(node)
	case *ast.Show, *ast.ShowCreate, *ast.Describe:
		return st.headerOfListing(node)
	default:
		return nil, nil
	}
}

// headerOfListing runs a statement that only lists things, and drops its rows.
func (st *statement) headerOfListing(node ast.Statement) (*Header, error) {
	var output headerOutput
	listing := *st
	listing.script.Output, listing.release = &output, func() {}
	err := listing.execute(node)
	return &output.header, err
}

type headerOutput struct {
	noOutput
	header Header
}

func (o *headerOutput) Begin(header Header) error {
	o.header = header
	return nil
}
