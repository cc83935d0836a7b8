package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/offheap/offheap/memhttp"
)

// A livePage shows this process's heaps in a browser.
type livePage struct{ serveErr chan error }

// serveLivePage starts the page on loopback. It serves snapshots, which show the words
// of the files, so it rejects any other address.
func serveLivePage(address string) (*livePage, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	host = cmp.Or(host, "localhost")
	if host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("%s is not a loopback address; try localhost:%s", host, port)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(os.Stderr, "The live page is at http://%v/. Press Ctrl-C to stop.\n", listener.Addr())

	page := &livePage{make(chan error, 1)}
	server := &http.Server{Handler: memhttp.Handler(memhttp.Options{Snapshots: true}), ReadHeaderTimeout: time.Minute}
	go func() { page.serveErr <- server.Serve(listener) }()
	return page, nil
}

// waitForInterrupt returns when the user interrupts the program or the server fails.
func (p *livePage) waitForInterrupt() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	select {
	case <-ctx.Done():
		return nil
	case err := <-p.serveErr:
		return err
	}
}
