//go:build linux && amd64

package supervise

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// socketVariable is the environment variable that passes the socket's name to the shim.
const socketVariable = "OFFHEAP_SUPERVISOR"

// A socket receives the shim's requests. Its name is in the abstract namespace, so a process
// can still connect after it has changed its user id or its root directory.
type socket struct {
	*net.UnixListener
	name string
}

// A request is one connection from the shim, which waits for the reply.
type request struct {
	pid, uid int
	tables   *os.File // nil unless this is a registration; the handler closes it
}

func openSocket() (*socket, error) {
	name := "offheap-" + rand.Text()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: "@" + name, Net: "unix"})
	if err != nil {
		return nil, fmt.Errorf("cannot open a socket for the malloc shim: %w", err)
	}
	return &socket{listener, name}, nil
}

// serveRequests replies to each request that handle accepts, until the socket is closed.
func (s *socket) serveRequests(handle func(request) (accepted bool)) {
	for {
		conn, err := s.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(pollInterval) // out of descriptors, until some process ends
			continue
		}
		go func() {
			defer conn.Close()
			if r, err := readRequest(conn); err == nil && handle(r) {
				_, _ = conn.Write([]byte{0}) // fails only if the process has been killed
			}
		}()
	}
}

func readRequest(conn *net.UnixConn) (r request, err error) {
	rawConn, err := conn.SyscallConn()
	if err != nil {
		return r, err
	}
	var peer *unix.Ucred
	_ = rawConn.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err != nil {
		return r, err
	}
	r.pid, r.uid = int(peer.Pid), int(peer.Uid)

	const descriptorSize = 4
	control := make([]byte, unix.CmsgLen(descriptorSize))
	_, controlSize, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil || controlSize == 0 {
		return r, err
	}
	header, data, _, err := unix.ParseOneSocketControlMessage(control[:controlSize])
	if err != nil {
		return r, err
	}
	fds, err := unix.ParseUnixRights(&unix.SocketControlMessage{Header: header, Data: data})
	if len(fds) > 0 {
		r.tables = os.NewFile(uintptr(fds[0]), "the shim's tables")
	}
	return r, err
}

// handleRequest reports whether the shim may continue tracking.
func (s *supervisor) handleRequest(r request) (accepted bool) {
	p := s.processes[r.pid]
	switch {
	case r.tables == nil:
		if p != nil {
			s.handleEvents(p)
		}
		return p != nil
	case p == nil && r.uid != os.Getuid(): // any user on the machine can connect
		_ = r.tables.Close()
		return false
	}
	return s.registerImage(s.getOrAddProcess(r.pid), r.tables)
}
