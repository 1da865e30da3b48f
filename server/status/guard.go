package status

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
)

// Access says who may see the page from another machine. On loopback anyone may.
type Access struct {
	// Passwords are all accepted, under any user's name. An empty one never is.
	Passwords []string
	// Certificate, unless nil, has the page served over TLS.
	Certificate *tls.Certificate
}

// guard refuses requests under a strange name, without a password where one is needed, or from another site.
func (s *Server) guard(access Access, next http.Handler) http.Handler {
	machine, _ := os.Hostname() // without one there is a name less
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		name := (&url.URL{Host: request.Host}).Hostname()
		_, password, _ := request.BasicAuth()
		switch {
		case !isOwnName(name, "localhost", s.host, machine) && !access.certifies(name):
			http.Error(w, "This server does not answer to that name. Use its address, or the name given to --http.",
				http.StatusForbidden)
		case !s.OnLoopback && !access.accepts(password):
			header.Set("WWW-Authenticate", `Basic realm="streamsql", charset="UTF-8"`)
			http.Error(w, "The server's password is needed.", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, request)
		}
	})
}

// isOwnName keeps out a site that has pointed its own name at this server, so as to read it from a user's browser.
// No site can do that with an address.
func isOwnName(name string, own ...string) bool {
	_, err := netip.ParseAddr(name)
	isName := func(candidate string) bool { return name != "" && strings.EqualFold(candidate, name) }
	return err == nil || slices.ContainsFunc(own, isName)
}

func (a Access) certifies(name string) bool {
	return a.Certificate != nil && a.Certificate.Leaf != nil && a.Certificate.Leaf.VerifyHostname(name) == nil
}

// accepts compares digests, so that the time it takes tells nothing of a password or of its length.
func (a Access) accepts(given string) bool {
	digest := sha256.Sum256([]byte(given))
	return given != "" && slices.ContainsFunc(a.Passwords, func(password string) bool {
		wanted := sha256.Sum256([]byte(password))
		return subtle.ConstantTimeCompare(digest[:], wanted[:]) == 1
	})
}
