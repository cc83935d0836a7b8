package rc_test

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/offheap/offheap/rc"
)

var errConstructor = errors.New("constructor failed")

func newBuffer() (*bytes.Buffer, error) { return new(bytes.Buffer), nil }

func newFactory(t *testing.T, destroyCount *atomic.Int32) *rc.Factory {
	f := new(rc.Factory)
	if err := errors.Join(
		rc.Register(f, "buffer", newBuffer, func(*bytes.Buffer) { destroyCount.Add(1) }),
		rc.Register(f, "reader", func() (io.Reader, error) { return strings.NewReader(""), nil }, func(io.Reader) { destroyCount.Add(1) }),
		rc.Register(f, "fails", func() (io.Reader, error) { return nil, errConstructor }, nil),
		rc.Register(f, "nil", func() (io.Reader, error) { return nil, nil }, nil),
		rc.Register(f, "panics", func() (io.Reader, error) { panic(errConstructor) }, nil),
	); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestFactoryErrorsLeaveNothingAlive(t *testing.T) {
	var destroyCount atomic.Int32
	f := newFactory(t, &destroyCount)
	for _, c := range []struct {
		id       rc.ClassID
		expected error
		text     string
	}{
		{"bufer", rc.ErrUnknownClass, `"buffer"`},
		{"buffer", rc.ErrWrongInterface, "no method Close"},
		{"reader", rc.ErrWrongInterface, "*strings.Reader is not"},
		{"nil", rc.ErrWrongInterface, "<nil> is not"},
		{"fails", errConstructor, `"fails"`},
	} {
		if _, err := rc.Create[io.Closer](f, c.id); !errors.Is(err, c.expected) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("Create(%q) = %v, expected %v and %s", c.id, err, c.expected, c.text)
		}
	}
	if capturePanic(func() { _, _ = rc.Create[io.Reader](f, "panics") }) == nil {
		t.Error("the constructor's panic did not propagate")
	}
	if err := rc.Register(f, "buffer", newBuffer, nil); !errors.Is(err, rc.ErrDuplicateClass) {
		t.Errorf("registering twice: %v", err)
	}
	if err := f.Close(); err != nil || destroyCount.Load() != 1 {
		t.Errorf("Close = %v, with %d destroyed; expected only the reader", err, destroyCount.Load())
	}
}

func TestFactoryCloseReportsLiveComponents(t *testing.T) {
	var destroyCount atomic.Int32
	f := newFactory(t, &destroyCount)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if p, err := rc.Create[io.Seeker](f, "reader"); err == nil {
				p.Release()
			}
		})
	}
	wg.Wait()
	live, err := rc.Create[io.Writer](f, "buffer")
	if err != nil {
		t.Fatal(err)
	}
	expected := []rc.Class{{ID: "buffer", Type: reflect.TypeFor[*bytes.Buffer](), Live: 1}, {ID: "fails", Type: reflect.TypeFor[io.Reader]()}}
	if got := f.Classes(); !slices.Equal(got[:2], expected) || destroyCount.Load() != 8 {
		t.Errorf("classes = %v, with %d destroyed", got, destroyCount.Load())
	}

	requireInOrder(t, requireLeakError(t, f.Close(), 1), `1 of class "buffer"`, t.Name())
	if _, err := rc.Create[io.Writer](f, "buffer"); !errors.Is(err, rc.ErrFactoryClosed) {
		t.Errorf("Create after Close: %v", err)
	}
	live.Release()
	if f.Live() != 0 || destroyCount.Load() != 9 {
		t.Errorf("%d live and %d destroyed after the last release", f.Live(), destroyCount.Load())
	}
}
