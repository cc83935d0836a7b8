// Package plain does not import gc.
package plain

import "testing"

type Counter struct{ N int }

func (c *Counter) Inc()      { c.add(1) }
func (c *Counter) add(n int) { c.N += n }
func (c *Counter) Get() int  { return c.N }

func ToUpper(b []byte) []byte {
	b = append([]byte(nil), b...)
	b[0] -= 'a' - 'A'
	return b
}

func Fail(tb testing.TB, err error) {
	tb.Helper()
	tb.Fatal(err)
}
