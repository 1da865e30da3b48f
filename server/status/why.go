package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/sql"
)

const (
	longestQuestion = 8 << 10
	mostVerdicts    = 200
	whyTimeout      = 30 * time.Second
)

// question asks why the rows that a condition picks did or did not reach the result of a job or a view.
type question struct{ Kind, Name, Condition string }

// verdicts is the answer to a question. It is an engine.Output.
type verdicts struct {
	Statement string
	Columns   []string
	Rows      [][]string
	// More says that there were more than mostVerdicts.
	More  bool
	Error string

	header engine.Header
}

func (p *page) serveWhy(w http.ResponseWriter, request *http.Request) {
	var asked question
	if err := json.NewDecoder(http.MaxBytesReader(w, request.Body, longestQuestion)).Decode(&asked); err != nil {
		http.Error(w, "The question is unreadable or too long.", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(request.Context(), whyTimeout)
	defer cancel()
	answer := &verdicts{}
	if err := p.ask(ctx, asked, answer); err != nil && !errors.Is(err, errEnough) {
		answer.Error = err.Error()
	}
	reply(w, answer)
}

func (p *page) ask(ctx context.Context, asked question, answer *verdicts) (err error) {
	answer.Statement = fmt.Sprintf("EXPLAIN WHY (%s) FOR %s %s",
		asked.Condition, strings.ToUpper(asked.Kind), types.QuoteName(asked.Name))
	script := sql.NewScript(answer.Statement)
	statement, err := script.Next()
	if err != nil {
		return err
	}
	// A condition that closes the bracket itself could make any other statement of this one.
	if why, ok := statement.(*ast.ExplainWhy); !ok || why.Query != nil || script.More() {
		return errors.New("give one condition, such as o.id = 42")
	}
	session := p.db.NewSessionWith(engine.SessionOptions{
		ReadOnly: true, Confined: true, Notify: func(engine.Message) {},
	})
	for outcome := range session.Run(ctx, engine.Script{Text: answer.Statement, Output: answer}) {
		err = outcome.Err
	}
	return errors.Join(err, session.Close())
}

var errEnough = errors.New("the page shows no more rows")

func (v *verdicts) Begin(header engine.Header) error {
	v.header = header
	for _, field := range header.Fields {
		v.Columns = append(v.Columns, field.Name)
	}
	return nil
}

func (v *verdicts) Write(batch *vector.Batch) error {
	for row := range batch.Len {
		if len(v.Rows) == mostVerdicts {
			v.More = true
			return errEnough
		}
		cells := make([]string, len(v.header.Fields))
		for i, field := range v.header.Fields {
			if value := batch.Columns[i].Value(row); !value.Null {
				cells[i] = text.Format(field.Type, value, v.header.TimeZone)
			}
		}
		v.Rows = append(v.Rows, cells)
	}
	return nil
}

func (*verdicts) Flush() error { return nil }
func (*verdicts) End() error   { return nil }
