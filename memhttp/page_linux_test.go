package memhttp_test

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/offheap/offheap/internal/testenv"
	"github.com/offheap/offheap/memhttp"
)

// heapsVariable makes the test binary a server. It lists the names of its heaps, largest first.
const heapsVariable = "MEMHTTP_TEST_HEAPS"

// A serverProcess serves the page from a child process, on a socket that outlives it.
type serverProcess struct {
	t        *testing.T
	listener *net.TCPListener
	cmd      *exec.Cmd
}

// newServerProcess starts a child that runs t. In that child, it serves and never returns.
func newServerProcess(t *testing.T, heapNames string) *serverProcess {
	if names := os.Getenv(heapsVariable); names != "" {
		for i, name := range strings.Fields(names) {
			newAllocator(name, int64(100-i)<<20).register(t)
		}
		listener, err := net.FileListener(os.NewFile(3, "listener"))
		requireNoError(t, err)
		t.Fatal(http.Serve(listener, memhttp.Handler(memhttp.Options{})))
	}
	testenv.SkipUnderQEMU(t)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	requireNoError(t, err)
	s := &serverProcess{t: t, listener: listener}
	s.start(heapNames)
	t.Cleanup(func() {
		s.kill()
		requireNoError(t, listener.Close())
	})
	return s
}

func (s *serverProcess) start(heapNames string) {
	file, err := s.listener.File()
	requireNoError(s.t, err)
	defer file.Close()
	s.cmd = exec.Command(os.Args[0], "-test.run=^"+s.t.Name()+"$")
	s.cmd.Env, s.cmd.ExtraFiles = append(os.Environ(), heapsVariable+"="+heapNames), []*os.File{file}
	requireNoError(s.t, s.cmd.Start())
}

func (s *serverProcess) kill() {
	requireNoError(s.t, s.cmd.Process.Kill())
	_ = s.cmd.Wait() // it reports the signal
}

func (s *serverProcess) getURL() string { return "http://" + s.listener.Addr().String() + "/" }

func TestPageDetectsRestart(t *testing.T) {
	server := newServerProcess(t, "rules blocks")
	b := openTab(t, server.getURL())
	b.WaitForText(selectedRow, "rules")
	b.WaitUntil(`/measured [1-9]\d* s ago/.test(resident.innerText)`)
	b.exposeLivePlot()

	server.kill()
	server.start("blocks rules") // the IDs and sizes are swapped
	b.WaitForText("#restart", "restarted")
	b.WaitForText(selectedRow, "99 MiB")
	b.WaitForText("#name", "rules")
	b.WaitUntil(`livePlot.data[1].length > 0 && livePlot.data[1].every((bytes) => bytes === 99 << 20)`)

	server.kill()
	server.start("blocks other")
	b.WaitForText("#heap-note", "no open heap with this name")
	b.WaitForText("#heaps", "other")
	b.WaitUntil(`!document.querySelector('` + selectedRow + `') && detail.hidden && livePlot.data[1].length === 0`)
	b.saveScreenshot("restarted", "light")
}

func TestPageReportsUnresponsiveServer(t *testing.T) {
	server := newServerProcess(t, "rules")
	b := openTab(t, server.getURL())
	b.WaitForText("#classes", "700")
	requireNoError(t, server.cmd.Process.Signal(syscall.SIGSTOP))
	b.WaitForText("#status", "not responding")
	b.saveScreenshot("stopped", "light")
	requireNoError(t, server.cmd.Process.Signal(syscall.SIGCONT))
	b.WaitUntil(`document.getElementById('status').innerText === '' && document.body.className === ''`)
}
