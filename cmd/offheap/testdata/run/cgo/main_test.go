package main

import "testing"

func TestLeaks(t *testing.T) {
	runFault("leak") // @go.test
}
