package profile_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/offheap/offheap/profile"
)

// A custom allocator can add its own samples to a profile.
func ExampleWrite() {
	samples := append(profile.Collect(), profile.Sample{
		Heap:       "textures",
		Stack:      []profile.Frame{{Function: "render.LoadTexture", File: "render/texture.go", Line: 41}},
		LiveBlocks: 12, LiveBytes: 48 << 20,
	})

	var out bytes.Buffer
	if err := profile.Write(&out, samples); err != nil {
		log.Fatal(err)
	}
	fmt.Println(out.Len() > 0)
	// Output: true
}
