package connector

import (
	"regexp"
	"slices"
	"strings"
)

var secretWords = []string{"password", "passwd", "secret", "token", "jaas", "credential", "apikey",
	"api-key", "api.key", "access-key", "private", "keystore.key", "user-info", "user.info"}

// IsSecret reports whether an option's value must never be shown.
func IsSecret(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(key, word) })
}

var (
	// People paste passwords into URLs without escaping them, so one runs to the last @ and may hold slashes.
	urlPassword  = regexp.MustCompile(`://[^/:@\s]*:(\S+)@`)
	urlParameter = regexp.MustCompile(`[?&;]([\w.-]+)=([^&;\s'"]+)`)
	portAndPath  = regexp.MustCompile(`^\d+/`)
)

// URLPasswords returns the start and end of each password that follows a user's name in a URL.
func URLPasswords(text string) (spans [][2]int) {
	if !strings.Contains(text, "://") {
		return nil
	}
	for _, match := range urlPassword.FindAllStringSubmatchIndex(maskReferences(text), -1) {
		if password := text[match[2]:match[3]]; !portAndPath.MatchString(password) && !isReference(password) {
			spans = append(spans, [2]int{match[2], match[3]})
		}
	}
	return spans
}

// URLSecrets is URLPasswords for an option's value, in which parameters such as `password` and `token`
// are secrets too. The spans may overlap.
func URLSecrets(value string) [][2]int {
	if !strings.Contains(value, "://") {
		return nil
	}
	spans := URLPasswords(value)
	for _, match := range urlParameter.FindAllStringSubmatchIndex(value, -1) {
		if IsSecret(value[match[2]:match[3]]) && !isReference(value[match[4]:match[5]]) {
			spans = append(spans, [2]int{match[4], match[5]})
		}
	}
	return spans
}

// HideURLSecrets replaces each of URLSecrets by three asterisks, whatever its length.
func HideURLSecrets(text string) string {
	spans := URLSecrets(text)
	slices.SortFunc(spans, func(a, b [2]int) int { return a[0] - b[0] })
	var hidden strings.Builder
	copied := 0
	for _, span := range spans {
		if span[0] >= copied {
			hidden.WriteString(text[copied:span[0]] + "***")
		}
		copied = max(copied, span[1])
	}
	return hidden.String() + text[copied:]
}
