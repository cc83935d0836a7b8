package good

import (
	"os"
	"testing"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/analyzer/testdata/plain"
	"github.com/offheap/offheap/gc"
)

var exit = os.Exit

type fixture struct{ testing.TB }

func (f fixture) abort(skip bool) {
	if skip {
		f.Skip()
	} else {
		f.FailNow()
	}
}

func freesBeforeExiting(tb testing.TB, logger interface{ Fatalf(string, ...any) }, a offheap.Allocator, b []byte, n int) {
	fatal, fail := tb.Fatal, func() { tb.Fatal("failed") }
	switch n {
	case 0:
		a.Free(b)
		tb.Fatal("failed")
	case 1:
		a.Free(b)
		tb.Skipf("skipped")
	case 2:
		a.Free(b)
		logger.Fatalf("failed")
	case 3:
		a.Free(b)
		plain.Fail(tb, nil)
	case 4:
		a.Free(b)
		fixture{tb}.abort(true)
	case 5:
		a.Free(b)
		fatal()
	case 6:
		a.Free(b)
		fail()
	case 7:
		a.Free(b)
		exit(1)
	}
	b[0] = 1
}

func collectsBeforeExiting[T testing.TB](tb T, s *gc.Scope, r ref, failed bool) {
	if failed {
		s.Safepoint()
		tb.Fatal("failed")
	}
	r.Load(s)
}
