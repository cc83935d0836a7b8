// A cgo program that makes the invalid access that its argument describes, in C or in Go.
package main

// #include "../guard_faults.h"
import "C"

import "os"

func main() {
	if os.Args[1] != "in_go" {
		C.run_access(C.CString(os.Args[1])) // @guard.go
		return
	}
	defer func() { _ = recover() }()
	p := C.allocate_bytes(32)
	C.free_bytes(p)
	os.Exit(int(*p)) // @guard.in_go
}
