// Package confluent speaks to a schema registry with Confluent's interface, and reads and writes the header by
// which a message names its schema there.
package confluent

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/internal/backoff"
	"github.com/streamsql/streamsql/connector/internal/pemtls"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/text"
)

// Registry is a registry as a table's options name it. It is safe for concurrent use.
type Registry struct {
	prefix  string
	subject string
	// urls have no credentials, so that messages may show them.
	urls        []string
	credentials []sr.ClientOpt
	stores      pemtls.Stores
	// registers is false if a writer may only use a schema that is there already.
	registers bool
	// patience is how long a registry that has never answered is tried. One that has is waited for.
	patience time.Duration
	answered atomic.Bool
	client   func() (*sr.Client, error)
}

// Read returns the registry of the options that start with prefix, or nil if they have no URL.
func Read(options *connector.Options, prefix string) *Registry {
	// Flink takes most options under an older name too, and passes those under "properties." to its client.
	option := func(keys ...string) (value string) {
		for _, key := range keys {
			value = cmp.Or(value, options.String(prefix+key, ""))
		}
		return value
	}
	r := &Registry{
		prefix: prefix, subject: option("subject", "schema-registry.subject"),
		registers: options.Bool(prefix+"properties.auto.register.schemas", true),
		patience:  options.Duration(prefix+"connect-timeout", 30*time.Second),
		stores: pemtls.ReadStores(func(key string) string {
			return option(key, "properties.schema.registry."+key)
		}),
	}
	r.client = sync.OnceValues(r.connect)
	for _, key := range []string{"basic-auth.credentials-source", "bearer-auth.credentials-source"} {
		option(key)
	}
	option("ssl.keystore.password", "ssl.truststore.password")
	userInfo := option("basic-auth.user-info", "properties.basic.auth.user.info")
	token := option("bearer-auth.token", "properties.bearer.auth.token")
	options.WithPrefix(prefix + "properties.")
	list := option("url", "schema-registry.url")
	if list == "" {
		return nil
	}
	for entry := range strings.SplitSeq(list, ",") {
		address, err := url.Parse(strings.TrimSpace(entry))
		if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" ||
			strings.Contains(address.Path+address.RawQuery+address.Fragment, "@") {
			options.Fail(prefix+"url", "'%surl' must be like 'https://host:8081'", prefix).
				WithHint("a user and a password go in '%sbasic-auth.user-info'", prefix)
			return r
		}
		if password, ok := address.User.Password(); ok {
			userInfo = cmp.Or(userInfo, address.User.Username()+":"+password)
		}
		address.User, address.RawQuery = nil, ""
		r.urls = append(r.urls, address.String())
	}
	if userInfo != "" {
		user, password, _ := strings.Cut(userInfo, ":")
		r.credentials = append(r.credentials, sr.BasicAuth(user, password))
	}
	if token != "" {
		r.credentials = append(r.credentials, sr.BearerToken(token))
	}
	return r
}

func (r *Registry) String() string { return "the schema registry at " + strings.Join(r.urls, ",") }

func (r *Registry) connect() (*sr.Client, error) {
	const requestLimit = 10 * time.Second
	config, err := r.stores.Config()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r, err)
	}
	// Requests are rare, and a connector holds nothing open.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, DisableKeepAlives: true}
	return sr.NewClient(append([]sr.ClientOpt{
		sr.URLs(r.urls...), sr.UserAgent("streamsql"),
		sr.HTTPClient(&http.Client{Transport: transport, Timeout: requestLimit}),
	}, r.credentials...)...)
}

// ErrNotFound is in the error for an id, a subject or a schema that the registry says it does not have.
var ErrNotFound = errors.New("it is not there")

// ask repeats a request, which is for doing something, until it succeeds or fails for good.
func (r *Registry) ask(ctx context.Context, in format.Topic, doing string, request func(*sr.Client) error) error {
	client, err := r.client()
	if err != nil {
		return err
	}
	began := time.Now()
	for failures := 1; ; failures++ {
		err := request(client)
		if err == nil {
			r.answered.Store(true)
			return nil
		}
		passing, cause := r.explain(err)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !passing:
			return fmt.Errorf("%s in %s: %w", doing, r, cause)
		case !r.answered.Load() && time.Since(began) >= r.patience:
			return fmt.Errorf("%s did not answer within %s; check '%surl': %w", r, r.patience, r.prefix, cause)
		case in.Warn != nil:
			in.Warn(r.String(), fmt.Sprintf("%s does not answer now, and will be tried again: %v", r, cause))
		}
		if err := backoff.Wait(ctx, failures); err != nil {
			return err
		}
	}
}

// explain says whether a fault may pass, and what it is. A refusal of credentials is not quoted, as it may quote them.
func (r *Registry) explain(err error) (passing bool, cause error) {
	const firstNotFoundCode, longestMessage = 40400, 1000
	refusal, refused := errors.AsType[*sr.ResponseError](err)
	if !refused {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		_, notJSON := errors.AsType[*json.SyntaxError](err)
		alert, _ := errors.AsType[*net.OpError](err)
		rejected := alert != nil && alert.Op == "remote error"
		return !untrusted && !notJSON && !rejected && !errors.Is(err, http.ErrSchemeMismatch), err
	}
	switch status := refusal.StatusCode; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return false, fmt.Errorf("access is refused (%d); check '%sbasic-auth.user-info' or '%[2]sbearer-auth.token'",
			status, r.prefix)
	case status == http.StatusNotFound && refusal.ErrorCode >= firstNotFoundCode:
		return false, ErrNotFound
	case refusal.Message == "":
		cause = fmt.Errorf("status %d, %s", status, text.Excerpt(refusal.Raw))
	default:
		cause = fmt.Errorf("status %d, %.*q", status, longestMessage, refusal.Message)
	}
	return refusal.StatusCode >= http.StatusInternalServerError || refusal.StatusCode == http.StatusTooManyRequests ||
		refusal.StatusCode == http.StatusRequestTimeout, cause
}
