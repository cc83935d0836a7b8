package main

import (
	"sync"
	"testing"
)

var getSingleton = sync.OnceValue(func() *connection { return openConnection(1000) })

func TestCorrect(t *testing.T) {
	conn := openConnection(100 << 20)
	defer conn.close()
	t.Log(conn.name, getSingleton().name)
}

func TestOmitsClose(t *testing.T) {
	conn := openConnection(100 << 20)
	t.Log(conn, getSingleton().name)
}
