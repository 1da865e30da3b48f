package connector

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
)

// Options reads a WITH clause. Each getter marks its key as known and keeps the first fault, so
// that a connector reads all its options in a row and the registry then asks Err once.
type Options struct {
	// FilesIn, unless empty, is the folder outside which the connector must open no file.
	FilesIn string

	given []Option
	known []string
	// choices has what Choice has allowed for each key.
	choices map[string][]string
	err     *diag.Error
}

// NewOptions returns a reader of the given options. Keys ignore letter case.
func NewOptions(given []Option) *Options {
	o := &Options{given: given, choices: map[string][]string{}}
	seen := make(map[string]bool, len(given))
	for _, option := range given {
		key := strings.ToLower(option.Key)
		if seen[key] && o.err == nil {
			o.err = diag.Errorf(option.Pos, "option '%s' is given twice", option.Key)
		}
		seen[key] = true
	}
	return o
}

func (o *Options) find(key string) (Option, bool) {
	for _, option := range o.given {
		if strings.EqualFold(option.Key, key) {
			return option, true
		}
	}
	return Option{}, false
}

// Lookup returns an option's value, if it is given.
func (o *Options) Lookup(key string) (string, bool) {
	o.Accept(key)
	option, ok := o.find(key)
	return option.Value, ok
}

// Accept marks keys as known, for options that have no effect here.
func (o *Options) Accept(keys ...string) { o.known = append(o.known, keys...) }

// WithPrefix returns the options whose keys start with prefix, and marks them as known.
func (o *Options) WithPrefix(prefix string) []Option {
	var found []Option
	for _, option := range o.given {
		if strings.HasPrefix(strings.ToLower(option.Key), prefix) {
			o.Accept(option.Key)
			found = append(found, option)
		}
	}
	return found
}

// String returns an option's value, or fallback.
func (o *Options) String(key, fallback string) string {
	if value, ok := o.Lookup(key); ok {
		return value
	}
	return fallback
}

// Required returns the value of an option that must be given, and not empty.
func (o *Options) Required(key string) string {
	value := o.String(key, "")
	if value == "" {
		o.Fail(key, "option '%s' is required", key)
	}
	return value
}

// Choice returns the choice that an option names, ignoring case, or fallback.
func (o *Options) Choice(key, fallback string, choices ...string) string {
	o.choices[strings.ToLower(key)] = choices
	value, ok := o.Lookup(key)
	if !ok {
		return fallback
	}
	for _, choice := range choices {
		if strings.EqualFold(choice, value) {
			return choice
		}
	}
	o.Fail(key, "option '%s' must be one of '%s', not '%s'", key, strings.Join(choices, "', '"), value).
		Suggest(value, choices)
	return fallback
}

// Bool returns an option that is 'true' or 'false', or fallback.
func (o *Options) Bool(key string, fallback bool) bool {
	return o.Choice(key, strconv.FormatBool(fallback), "true", "false") == "true"
}

// Int returns an option that is a whole number of at least least, or fallback.
func (o *Options) Int(key string, fallback, least int64) int64 {
	value, ok := o.Lookup(key)
	if !ok {
		return fallback
	}
	n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
	if err != nil || n < least {
		o.Fail(key, "option '%s' must be a whole number of at least %d, not '%s'", key, least, value)
		return fallback
	}
	return n
}

// Duration returns an option such as '10 s', or fallback.
func (o *Options) Duration(key string, fallback time.Duration) time.Duration {
	value, ok := o.Lookup(key)
	if !ok {
		return fallback
	}
	duration, err := settings.ParseDuration(value)
	if err != nil {
		o.Fail(key, "option '%s' must be a length of time such as '500 ms' or '10 s', not '%s'", key, value)
		return fallback
	}
	return duration
}

// Size returns an option such as '128MB', or fallback. As in Flink, each unit is 1,024 of the one before.
func (o *Options) Size(key string, fallback int64) int64 {
	value, ok := o.Lookup(key)
	if !ok {
		return fallback
	}
	size, err := humanize.ParseBytes(binaryUnits.Replace(strings.ToLower(value)))
	if err != nil || size == 0 || size > math.MaxInt64 {
		o.Fail(key, "option '%s' must be a size such as '64 KB' or '128MB', not '%s'", key, value)
		return fallback
	}
	return int64(size)
}

var binaryUnits = strings.NewReplacer("bytes", "b", "ki", "ki", "mi", "mi", "gi", "gi", "ti", "ti",
	"k", "ki", "m", "mi", "g", "gi", "t", "ti")

// Fail records a fault at an option, or at the clause if the option is not given, unless there is
// an earlier one. It returns the fault, for adding a hint.
func (o *Options) Fail(key, format string, args ...any) *diag.Error {
	option, ok := o.find(key)
	if !ok && len(o.given) > 0 {
		option = o.given[0]
	}
	err := diag.Errorf(option.Pos, format, args...)
	if o.err == nil {
		o.err = err
	}
	return err
}

// Unused returns the keys that are known and not given.
func (o *Options) Unused() []string {
	return slices.DeleteFunc(slices.Clone(o.known), func(key string) bool {
		_, given := o.find(key)
		return given
	})
}

// Choices returns the values that a key may have, if it has been read with Choice or Bool.
func (o *Options) Choices(key string) []string { return o.choices[strings.ToLower(key)] }

// Err returns the first fault. A misspelt key comes before the others, being their likely cause.
func (o *Options) Err() error {
	unused := o.Unused()
	for _, option := range o.given {
		if slices.ContainsFunc(o.known, func(key string) bool { return strings.EqualFold(key, option.Key) }) {
			continue
		}
		err := diag.Errorf(option.Pos, "unknown option '%s'", option.Key)
		if nearest, ok := nearestKey(option.Key, unused); ok {
			return err.WithHint("did you mean '%s'?", nearest)
		}
		if o.err == nil {
			slices.Sort(unused)
			return err.WithHint("the other options of this table are '%s'",
				strings.Join(slices.Compact(unused), "', '"))
		}
	}
	return o.Fault()
}

// Fault is Err without the check for unknown keys, for when not all keys could be read.
func (o *Options) Fault() error {
	if o.err != nil {
		return o.err
	}
	return nil
}

// nearestKey also finds a key that was cut short: 'delimiter' for 'csv.field-delimiter'.
func nearestKey(key string, candidates []string) (string, bool) {
	if nearest, ok := diag.Nearest(key, candidates); ok {
		return nearest, true
	}
	last := strings.ToLower(key[strings.LastIndexByte(key, '.')+1:])
	for _, candidate := range candidates {
		if strings.HasSuffix(candidate, "."+last) || strings.HasSuffix(candidate, "-"+last) {
			return candidate, true
		}
	}
	return "", false
}
