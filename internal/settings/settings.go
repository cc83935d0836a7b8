// Package settings parses options in the syntax of GODEBUG, and parses and formats
// byte sizes.
package settings

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Key is one setting.
type Key struct {
	Name     string
	Implicit string // the value if the name is given without one; "" if a value is required
	Set      func(value string) error
}

// Parse applies a list such as "trace=1,limit=64MiB" from left to right. Its
// errors start with source, which names the origin of text.
func Parse(source, text string, keys ...Key) error {
	for field := range strings.SplitSeq(text, ",") {
		name, value, hasValue := strings.Cut(field, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if name == "" && !hasValue {
			continue
		}
		i := slices.IndexFunc(keys, func(k Key) bool { return strings.EqualFold(k.Name, name) })
		if i < 0 {
			return fmt.Errorf("%s: unknown key %q; the keys are %s", source, name, joinNames(keys))
		}
		key := keys[i]
		if !hasValue {
			value = key.Implicit
		}
		if value == "" {
			return fmt.Errorf("%s: %s needs a value, as in %[2]s=VALUE", source, key.Name)
		}
		if err := key.Set(value); err != nil {
			return fmt.Errorf("%s: %s: %w", source, key.Name, err)
		}
	}
	return nil
}

func joinNames(keys []Key) string {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.Name
	}
	return strings.Join(names, ", ")
}

// Value returns a Key that stores in p the result of calling parse on its value.
func Value[T any](name string, p *T, parse func(string) (T, error)) Key {
	return Key{Name: name, Set: func(text string) error {
		v, err := parse(text)
		if err == nil {
			*p = v
		}
		return err
	}}
}

// WithImplicit returns k with Implicit set to value.
func (k Key) WithImplicit(value string) Key {
	k.Implicit = value
	return k
}

// Bool returns a Key for a boolean. Its name alone means true.
func Bool(name string, p *bool) Key { return Value(name, p, ParseBool).WithImplicit("1") }

// Size returns a Key for a number of bytes.
func Size(name string, p *int64) Key { return Value(name, p, ParseSize) }

// String returns a Key for any text without a comma.
func String(name string, p *string) Key {
	return Value(name, p, func(text string) (string, error) { return text, nil })
}

// Int returns a Key for an integer from 0 to maximum.
func Int[T ~int | ~int64 | ~uint64](name string, p *T, maximum T) Key {
	return Value(name, p, func(text string) (T, error) {
		n, err := strconv.ParseUint(text, 10, 64)
		if err != nil || n > uint64(maximum) {
			return 0, fmt.Errorf("%q is not a whole number from 0 to %d", text, maximum)
		}
		return T(n), nil
	})
}

// ParseBool parses the value of a boolean setting.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "1", "on", "true", "yes":
		return true, nil
	case "0", "off", "false", "no":
		return false, nil
	}
	return false, fmt.Errorf("%q is not one of 1, on, true, yes, 0, off, false, no", text)
}
