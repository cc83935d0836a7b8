package cache_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/offheap/offheap/cache"
)

func Example() {
	c, err := cache.New(cache.Options{Limit: 1 << 30, TTL: time.Hour}) // at most 1 GiB of RSS
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	err = c.Set("user:1", []byte("Ada"))
	value, ok := c.Get(nil, "user:1")
	fmt.Println(string(value), ok, err) // Ada true <nil>
	// Output: Ada true <nil>
}

func newExampleCache() *cache.Cache {
	c, err := cache.New(cache.Options{Limit: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	return c
}

func ExampleCache_GetOrLoad() {
	c, ctx := newExampleCache(), context.Background()
	defer c.Close()
	renderPage := func(_ context.Context, path string) ([]byte, error) { return []byte("page " + path), nil }

	page, err := c.GetOrLoad(ctx, nil, "/home", func(ctx context.Context) ([]byte, error) {
		return renderPage(ctx, "/home")
	})
	fmt.Println(string(page), err)
	// Output: page /home <nil>
}

func ExampleTyped() {
	c := newExampleCache()
	defer c.Close()

	type position struct{ Latitude, Longitude float64 }
	positions, err := cache.NewTyped(c, cache.Codecs[uint64, position]{})
	if err != nil {
		log.Fatal(err)
	}
	if err := positions.Set(7, position{48.86, 2.35}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(positions.Get(7)) // {48.86 2.35} true <nil>
	// Output: {48.86 2.35} true <nil>
}

func ExampleJSON() {
	c := newExampleCache()
	defer c.Close()

	type user struct{ Name string }
	users, err := cache.NewTyped(c, cache.Codecs[string, user]{Value: cache.JSON[user]()})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(users.Set("ada", user{"Ada"}))
	fmt.Println(users.Get("ada"))
	// Output:
	// <nil>
	// {Ada} true <nil>
}

func ExampleLoad() {
	directory, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(directory)
	path, options := filepath.Join(directory, "sessions.cache"), cache.Options{Limit: 64 << 20}

	for range 2 { // two runs of a program
		c, err := cache.Load(path, options)
		if errors.Is(err, fs.ErrNotExist) {
			c, err = cache.New(options)
		}
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(c.Len())
		if err := errors.Join(c.Set("key", nil), c.Save(path), c.Close()); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// 0
	// 1
}
