// Package gateway is a client of the REST API of Flink's SQL Gateway.
package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// patience is how long the gateway may take over one request. It answers each at once, ready or not.
	patience = time.Minute
	// openingPatience is the same for the first request, which shows whether a gateway is there.
	openingPatience = 15 * time.Second
	// OutagePatience is how long polls may go on failing before the gateway is given up.
	OutagePatience = time.Minute
	longestReply   = 256 << 20
)

// Gateway is the address of a gateway. Requests go nowhere else, whatever a reply says.
type Gateway struct {
	base   *url.URL
	client *http.Client
}

// New checks an address such as http://localhost:8083. It may hold a user and a password.
func New(address string) (*Gateway, error) {
	base, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" ||
		base.Hostname() == "" || base.RawQuery != "" || base.Fragment != "" {
		return nil, errors.New("the gateway's address must be a URL such as http://localhost:8083")
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Gateway{base: base, client: &http.Client{CheckRedirect: stay, Timeout: patience}}, nil
}

// String is the address without its password.
func (g *Gateway) String() string { return g.base.Redacted() }

// call sends request, unless it is nil, and decodes the answer into reply, unless that is.
func (g *Gateway) call(ctx context.Context, method, path string, request, reply any) error {
	var body io.Reader
	if request != nil {
		encoded, err := json.Marshal(request)
		if err != nil {
			return err
		}
		body = bytes.NewReader(encoded)
	}
	sent, err := http.NewRequestWithContext(ctx, method, g.base.String()+path, body)
	if err != nil {
		return g.unreachable(ctx, err)
	}
	sent.Header.Set("Content-Type", "application/json")
	response, err := g.client.Do(sent)
	if err != nil {
		return g.unreachable(ctx, err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, longestReply))
	if err != nil {
		return g.unreachable(ctx, err)
	}
	var failure struct{ Errors []string }
	switch {
	case response.StatusCode/100 == 2:
		if reply != nil && json.Unmarshal(content, reply) != nil {
			return g.strange("its reply is not the JSON that was expected")
		}
		return nil
	case response.StatusCode > http.StatusNotImplemented: // a proxy in front of the gateway says that it is away
		return g.unreachable(ctx, errors.New("it answered "+response.Status))
	case response.StatusCode != http.StatusNotFound:
		if json.Unmarshal(content, &failure) == nil && len(failure.Errors) > 0 {
			return &Failure{Cause: rootCause(failure.Errors)}
		}
	}
	return g.strange("it answered " + response.Status)
}

// errUnreachable marks a request that got no answer from the gateway.
var errUnreachable = errors.New("cannot reach the Flink SQL Gateway")

func (g *Gateway) unreachable(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // the rest repeats the address
		if failed.Timeout() {
			err = errors.New("it did not answer in time")
		}
	}
	return fmt.Errorf("%w at %s: %w", errUnreachable, g, err)
}

func (g *Gateway) strange(how string) error {
	return fmt.Errorf("%s does not answer as a Flink SQL Gateway: %s", g, how)
}

// Session has its own settings and tables. Its statements run one at a time.
type Session struct {
	gateway *Gateway
	path    string
}

// Open starts a session.
func (g *Gateway) Open(ctx context.Context) (*Session, error) {
	ctx, cancel := context.WithTimeout(ctx, openingPatience)
	defer cancel()
	var reply struct{ SessionHandle string }
	request := map[string]string{"sessionName": "streamsql"}
	if err := g.call(ctx, http.MethodPost, "/v1/sessions", request, &reply); err != nil {
		return nil, err
	}
	if reply.SessionHandle == "" {
		return nil, g.strange("it opened no session")
	}
	return &Session{gateway: g, path: "/v1/sessions/" + url.PathEscape(reply.SessionHandle)}, nil
}

// Close ends the session. Its jobs go on.
func (s *Session) Close(ctx context.Context) error {
	return s.gateway.call(ctx, http.MethodDelete, s.path, nil, nil)
}

// Operation is a statement that has been submitted.
type Operation struct {
	gateway *Gateway
	path    string
	// next is the path of the page to fetch, or empty after the last.
	next string
	// pause is how long to wait before asking for it.
	pause time.Duration
}

// Submit starts a statement. What is wrong with it shows only when its result is fetched.
func (s *Session) Submit(ctx context.Context, sql string) (*Operation, error) {
	var reply struct{ OperationHandle string }
	request := map[string]string{"statement": sql}
	if err := s.gateway.call(ctx, http.MethodPost, s.path+"/statements", request, &reply); err != nil {
		return nil, err
	}
	if reply.OperationHandle == "" {
		return nil, s.gateway.strange("it started no operation")
	}
	path := s.path + "/operations/" + url.PathEscape(reply.OperationHandle)
	return &Operation{gateway: s.gateway, path: path, next: path + "/result/0"}, nil
}

// Next returns the next page of the result, which may have no rows, or io.EOF after the last.
func (o *Operation) Next(ctx context.Context) (*Page, error) {
	const shortestPause, longestPause = 2 * time.Millisecond, 200 * time.Millisecond
	for o.next != "" {
		reply, err := o.fetch(ctx)
		if err != nil {
			return nil, err
		}
		o.pause = min(max(2*o.pause, shortestPause), longestPause)
		if len(reply.Results.Data) > 0 {
			o.pause = 0
		}
		switch {
		case reply.ResultType == "NOT_READY" && reply.NextResultURI == "":
			continue
		case reply.ResultType == "EOS":
			reply.NextResultURI = ""
		case reply.ResultType != "NOT_READY" && reply.ResultType != "PAYLOAD":
			return nil, o.gateway.strange("its result is of no known type")
		case reply.NextResultURI != "" && !strings.HasPrefix(reply.NextResultURI, "/"):
			return nil, o.gateway.strange("its next page is not a path")
		}
		o.next = reply.NextResultURI
		if reply.ResultType != "NOT_READY" {
			return reply.page()
		}
	}
	return nil, io.EOF
}

// fetch asks for the next page, and again if no answer comes. The gateway gives the same page to the
// same path, so nothing is skipped or repeated.
func (o *Operation) fetch(ctx context.Context) (*resultReply, error) {
	const retryPause = 500 * time.Millisecond
	for pause, began := o.pause, time.Now(); ; pause = retryPause {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
		var reply resultReply
		err := o.gateway.call(ctx, http.MethodGet, o.next, nil, &reply)
		if !errors.Is(err, errUnreachable) || time.Since(began) > OutagePatience {
			return &reply, err
		}
	}
}

// Cancel gives up the statement. A job that it has started goes on.
func (o *Operation) Cancel(ctx context.Context) error {
	// This is refused once the job is under way. Closing then drops the result.
	_ = o.gateway.call(ctx, http.MethodPost, o.path+"/cancel", struct{}{}, nil)
	return o.Close(ctx)
}

// Close frees the statement's result, which the gateway would otherwise keep as long as the session.
func (o *Operation) Close(ctx context.Context) error {
	return o.gateway.call(ctx, http.MethodDelete, o.path+"/close", nil, nil)
}
