package procmem

import (
	"os"
	"regexp"
	"strconv"
)

// The formats of the user data in /proc/PID/fdinfo/FD of an epoll instance, and in /proc/PID/timers.
var (
	epollDataPattern  = regexp.MustCompile(`data: +([0-9a-f]+)`)
	timerValuePattern = regexp.MustCompile(`signal: \d+/([0-9a-f]+)`)
)

// ReadKernelPointers returns the values that the kernel stores for p and returns to it later:
// the data of each epoll registration, and the value of each POSIX timer. A server may have no
// other pointer to the state of a connection.
func (p *Process) ReadKernelPointers() (pointers []Addr) {
	addMatches := func(fileName string, pattern *regexp.Regexp) {
		text, _ := os.ReadFile(p.procDirectory + fileName) // a descriptor may have been closed
		for _, match := range pattern.FindAllSubmatch(text, -1) {
			value, _ := strconv.ParseUint(string(match[1]), 16, 64)
			pointers = append(pointers, Addr(value))
		}
	}
	addMatches("timers", timerValuePattern)
	descriptors, _ := os.ReadDir(p.procDirectory + "fd")
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(p.procDirectory + "fd/" + descriptor.Name()); target == "anon_inode:[eventpoll]" {
			addMatches("fdinfo/"+descriptor.Name(), epollDataPattern)
		}
	}
	return pointers
}
