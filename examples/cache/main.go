// Cache is an HTTP service on package cache that keeps its entries across restarts.
//
//	go run ./examples/cache [-address HOST:PORT] [-limit SIZE] [-file PATH]
//
//	curl -X PUT --data-binary hello 'localhost:8080/keys/greeting?ttl=10m'
//	curl localhost:8080/keys/greeting
//	curl -X DELETE localhost:8080/keys/greeting
//	curl localhost:8080/stats
//
// It loads the file at startup, and saves it after an interrupt or SIGTERM.
package main

import (
	"context"
	"errors"
	"flag"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/offheap/offheap/cache"
)

const requestTimeout = 30 * time.Second

func main() {
	address := flag.String("address", "localhost:8080", "listen on this `HOST:PORT`")
	path := flag.String("file", "example.cache", "keep the entries in the file at this `PATH`")
	limit := uint64(256 << 20)
	flag.Func("limit", "the cache's memory limit, as a `SIZE` (default 256MiB)", func(text string) (err error) {
		limit, err = humanize.ParseBytes(text)
		return err
	})
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", *address)
	if err == nil {
		err = runService(ctx, listener, *path, cache.Options{Name: "example", Limit: int64(limit)})
	}
	if err != nil {
		log.Fatal(err)
	}
}

// runService serves the cache saved at path until ctx is done, and saves it again.
func runService(ctx context.Context, listener net.Listener, path string, options cache.Options) error {
	// Any other error stops the service, so that Save cannot replace a foreign file.
	c, err := cache.Load(path, options)
	if errors.Is(err, fs.ErrNotExist) {
		c, err = cache.New(options)
	}
	if err != nil {
		return err
	}
	defer c.Close()
	log.Printf("serving %d entries on http://%s", c.Len(), listener.Addr())

	server := &http.Server{Handler: newHandler(c, options.Limit/4), ReadTimeout: requestTimeout, WriteTimeout: requestTimeout}
	serveError := make(chan error, 1)
	go func() { serveError <- server.Serve(listener) }()
	select {
	case err = <-serveError:
	case <-ctx.Done():
		err = server.Shutdown(context.WithoutCancel(ctx)) // requestTimeout bounds the wait
	}
	return errors.Join(err, c.Save(path))
}
