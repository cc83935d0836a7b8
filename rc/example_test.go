package rc_test

import (
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/offheap/offheap"
	"github.com/offheap/offheap/rc"
)

func Example() {
	table := rc.New("table 7", func(name string) { fmt.Println("closing", name) })
	cached := table.Weak()

	reader := table.Retain()
	table.Release()
	fmt.Println("reading", reader.Get())
	reader.Release()

	_, ok := cached.Upgrade()
	fmt.Println("still cached:", ok)
	// Output:
	// reading table 7
	// closing table 7
	// still cached: false
}

func ExampleBuffer() {
	var s rc.Scope
	defer s.Release()

	packet, err := rc.NewBuffer(offheap.Default(), 11)
	if err != nil {
		log.Fatal(err)
	}
	copy(packet.Bytes(), "HEADpayload")
	body := rc.Hold(&s, packet.Slice(4, packet.Len()))
	packet.Release() // body keeps the block

	fmt.Printf("%s\n", body.Bytes())
	// Output: payload
}

func ExampleFactory() {
	var f rc.Factory
	err := rc.Register(&f, "greeting", func() (*strings.Reader, error) { return strings.NewReader("hello\n"), nil }, nil)
	if err != nil {
		log.Fatal(err)
	}

	r, err := rc.Create[io.Reader](&f, "greeting")
	if err != nil {
		log.Fatal(err)
	}
	defer r.Release()
	if _, err := io.Copy(os.Stdout, r.Get()); err != nil {
		log.Fatal(err)
	}

	_, err = rc.Create[io.Writer](&f, "greeting")
	fmt.Println(err)
	// Output:
	// hello
	// rc: cannot create "greeting": wrong interface: *strings.Reader is not usable as io.Writer: it has no method Write
}

func ExampleStartTrace() {
	tracer := rc.StartTrace() // in a test: rc.Trace(t)
	p := rc.New(42, nil)
	p.Retain() // never released
	p.Release()

	summary, _, _ := strings.Cut(tracer.Stop().Error(), ";")
	fmt.Println(summary)
	// Output: rc: 1 value never destroyed
}
