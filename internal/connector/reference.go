package connector

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
)

// secretVariable and a secret's name make the name of the environment variable that holds it.
const secretVariable = "STREAMSQL_SECRET_"

// reference matches what stands for a secret in an option's value.
var reference = regexp.MustCompile(`\$\{secret:(\w+)\}`)

// ExpandSecrets returns options in which each ${secret:NAME} has been replaced by its value.
func ExpandSecrets(options []Option) ([]Option, error) {
	expanded := slices.Clone(options)
	var fault error
	for i, option := range options {
		if strings.Count(option.Value, "${secret:") != len(reference.FindAllString(option.Value, -1)) {
			return nil, diag.Errorf(option.Pos, "option '%s' has a malformed secret", option.Key).
				WithHint("write ${secret:NAME}, with letters, digits and _ in the name")
		}
		expanded[i].Value = reference.ReplaceAllStringFunc(option.Value, func(written string) string {
			variable := secretVariable + reference.FindStringSubmatch(written)[1]
			value, isSet := os.LookupEnv(variable)
			if !isSet && fault == nil {
				fault = diag.UndefinedObject.Errorf(option.Pos,
					"option '%s' needs the environment variable %s, which is not set", option.Key, variable)
			}
			return value
		})
	}
	return expanded, fault
}

// HideSecretValues puts ${secret:NAME} back in a message that quotes the value of a secret.
func HideSecretValues(message string) string { return SecretHider().Replace(message) }

// SecretHider does what HideSecretValues does, for many messages.
func SecretHider() *strings.Replacer {
	const shortest = 4 // anything shorter is more likely a part of some other word
	var pairs [][2]string
	for _, variable := range os.Environ() {
		rest, isSecret := strings.CutPrefix(variable, secretVariable)
		if name, value, _ := strings.Cut(rest, "="); isSecret && len(value) >= shortest {
			pairs = append(pairs, [2]string{value, "${secret:" + name + "}"})
		}
	}
	// One secret may hold another, so the longer goes first.
	slices.SortFunc(pairs, func(a, b [2]string) int { return len(b[0]) - len(a[0]) })
	var replacements []string
	for _, pair := range pairs {
		replacements = append(replacements, pair[:]...)
	}
	return strings.NewReplacer(replacements...)
}

var (
	// onlyReference matches a reference by itself, or after a user's name.
	onlyReference = regexp.MustCompile(`^((` + reference.String() + `|[^:\s]*):)?` + reference.String() + `$`)
	// assignment matches a setting within a value, as in a JAAS configuration.
	assignment = regexp.MustCompile(`([\w.-]+)\s*=\s*("[^"]*"|[^\s;]*)`)
)

// OnlyRefersToSecrets reports whether the value of an option that IsSecret leaves all that is secret in it
// to references, so that it may be stored and shown.
func OnlyRefersToSecrets(value string) bool {
	if onlyReference.MatchString(value) {
		return true
	}
	refers := false
	for _, match := range assignment.FindAllStringSubmatch(value, -1) {
		if !IsSecret(match[1]) {
			continue
		}
		if !isReference(strings.Trim(match[2], `"'`)) {
			return false
		}
		refers = true
	}
	return refers
}

func isReference(text string) bool { return text != "" && reference.FindString(text) == text }

// maskReferences blots out the references in a text, whose colons could be taken for those of a URL.
func maskReferences(text string) string {
	return reference.ReplaceAllStringFunc(text, func(found string) string { return strings.Repeat("_", len(found)) })
}
