package expr

import (
	"net/url"
	"strings"

	"github.com/streamsql/streamsql/internal/types"
)

func init() {
	define(map[string]function{
		"URL_ENCODE": plain(types.String, "text", func(r *row) error {
			return r.putText(asFormField.Replace(url.QueryEscape(r.text(0))))
		}),
		"URL_DECODE": plain(types.String, "text", func(r *row) error {
			decoded, err := url.QueryUnescape(r.text(0))
			return r.putFound(decoded, err == nil)
		}),
		"PARSE_URL": plain(types.String, "text, text, text?", func(r *row) error {
			part := strings.ToUpper(r.text(1))
			value, found := urlPart(r.text(0), part)
			if len(r.args) == 3 {
				value, found = queryParameter(value, r.text(2))
				found = found && part == "QUERY"
			}
			return r.putFound(value, found)
		}),
	})
}

// asFormField covers the two characters that HTML forms, and so Flink, treat otherwise than Go does.
var asFormField = strings.NewReplacer("%2A", "*", "~", "%7E")

// urlPart cuts an address where java.net.URL does. Unlike net/url, that neither checks nor changes escapes, so a
// part comes out as it was written.
func urlPart(address, part string) (string, bool) {
	address = strings.TrimFunc(address, func(c rune) bool { return c <= ' ' })
	scheme, rest, hasScheme := strings.Cut(address, ":")
	file, ref, hasRef := strings.Cut(rest, "#")
	authority, hasAuthority := "", strings.HasPrefix(file, "//")
	if hasAuthority {
		authority, file = cutBefore(file[len("//"):], "/?")
	}
	user, host, hasUser := splitAuthority(authority)
	host, hasValidPort := cutPort(host)
	if !hasScheme || !isScheme(scheme) || !hasValidPort {
		return "", false
	}
	switch path, query, hasQuery := strings.Cut(file, "?"); part {
	case "PROTOCOL":
		return strings.ToLower(scheme), true
	case "AUTHORITY":
		return authority, hasAuthority
	case "USERINFO":
		return user, hasUser
	case "HOST":
		return host, true
	case "FILE":
		return file, true
	case "PATH":
		return path, true
	case "QUERY":
		return query, hasQuery
	case "REF":
		return ref, hasRef
	default:
		return "", false
	}
}

// cutBefore splits s before the first of some characters, or at its end.
func cutBefore(s, characters string) (before, rest string) {
	if at := strings.IndexAny(s, characters); at >= 0 {
		return s[:at], s[at:]
	}
	return s, ""
}

func isScheme(s string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return strings.IndexAny(s, letters) == 0 && strings.TrimLeft(s, letters+digitCharacters+"+-.") == ""
}

// splitAuthority finds neither a user nor a host if there are several @ signs.
func splitAuthority(authority string) (user, host string, hasUser bool) {
	switch strings.Count(authority, "@") {
	case 0:
		return "", authority, false
	case 1:
		return strings.Cut(authority, "@")
	default:
		return "", "", false
	}
}

// cutPort returns the host before an optional port. An IPv6 address keeps its brackets.
func cutPort(address string) (host string, isValid bool) {
	host, port := cutBefore(address, ":")
	if strings.HasPrefix(address, "[") {
		end := strings.Index(address, "]") + 1
		host, port = address[:end], address[end:]
	}
	return host, port == "" || strings.TrimRight(port, digitCharacters) == ":"
}

func queryParameter(query, key string) (string, bool) {
	for parameter := range strings.SplitSeq(query, "&") {
		if rest, ok := strings.CutPrefix(parameter, key); ok && strings.HasPrefix(rest, "=") {
			return rest[1:], true
		}
	}
	return "", false
}
