//go:build linux && amd64

// This file decodes the arguments of the blocking system calls that restart.go restarts.

package supervise

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/internal/native/procmem"
)

const noTimeout = time.Duration(math.MaxInt64)

// These calls fail with EINTR after any stop, even in a program that handles no signal; see
// signal(7). The socket calls do so only if the socket has a timeout.
var (
	waitCalls = []uint64{
		unix.SYS_EPOLL_WAIT, unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2, unix.SYS_RT_SIGTIMEDWAIT,
		unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_IO_GETEVENTS, unix.SYS_IO_URING_ENTER,
	}
	receiveCalls = []uint64{unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_READ, unix.SYS_READV, unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_RECVMMSG}
	sendCalls    = []uint64{unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG, unix.SYS_SENDFILE, unix.SYS_CONNECT}
)

func failsAfterStop(number uint64) bool {
	return slices.Contains(waitCalls, number) || slices.Contains(receiveCalls, number) || slices.Contains(sendCalls, number)
}

// peekWord returns word number index at address in the stopped thread tid, or 0 if it is unreadable.
func peekWord(tid int, address, index uint64) uint64 {
	var word [procmem.WordSize]byte
	_, _ = unix.PtracePeekData(tid, uintptr(address+index*procmem.WordSize), word[:])
	return binary.NativeEndian.Uint64(word[:])
}

// duplicateDescriptor returns a copy of p's descriptor fd, or -1, on which every call fails.
func (p *process) duplicateDescriptor(fd uint64) int {
	pidfd, err := unix.PidfdOpen(p.pid, 0)
	if err != nil {
		return -1
	}
	defer unix.Close(pidfd)
	duplicate, err := unix.PidfdGetfd(pidfd, int(int32(fd)), 0)
	if err != nil {
		return -1
	}
	return duplicate
}

// readTimeout returns the timeout of the call in r, and the call's result when that expires.
func (p *process) readTimeout(tid int, r *unix.PtraceRegs) (timeout time.Duration, result uint64) {
	switch r.Orig_rax {
	case unix.SYS_EPOLL_WAIT, unix.SYS_EPOLL_PWAIT:
		if milliseconds := int32(r.R10); milliseconds >= 0 {
			return time.Duration(milliseconds) * time.Millisecond, 0
		}
	case unix.SYS_EPOLL_PWAIT2:
		return readTimespec(tid, r.R10), 0
	case unix.SYS_IO_GETEVENTS:
		return readTimespec(tid, r.R8), 0
	case unix.SYS_RT_SIGTIMEDWAIT:
		return readTimespec(tid, r.Rdx), encodeErrno(unix.EAGAIN)
	case unix.SYS_SEMTIMEDOP:
		return readTimespec(tid, r.R10), encodeErrno(unix.EAGAIN)
	case unix.SYS_IO_URING_ENTER:
		const extendedArgument, absoluteTimer, registeredArgument, timespecIndex = 1 << 3, 1 << 5, 1 << 6, 2
		if r.R10&(extendedArgument|absoluteTimer|registeredArgument) == extendedArgument {
			return readTimespec(tid, peekWord(tid, r.R8, timespecIndex)), encodeErrno(unix.ETIME)
		}
	case unix.SYS_SEMOP:
	case unix.SYS_CONNECT:
		return p.readSocketTimeout(r), encodeErrno(unix.EINPROGRESS)
	default:
		return p.readSocketTimeout(r), encodeErrno(unix.EAGAIN)
	}
	return noTimeout, 0
}

func readTimespec(tid int, address uint64) time.Duration {
	if address == 0 {
		return noTimeout
	}
	return convertTimeout(int64(peekWord(tid, address, 0)), int64(peekWord(tid, address, 1)))
}

// convertTimeout saturates at noTimeout.
func convertTimeout(seconds, nanoseconds int64) time.Duration {
	if seconds >= int64(noTimeout/time.Second) {
		return noTimeout
	}
	return time.Duration(seconds)*time.Second + time.Duration(nanoseconds)
}

func (p *process) readSocketTimeout(r *unix.PtraceRegs) time.Duration {
	option := unix.SO_RCVTIMEO
	if slices.Contains(sendCalls, r.Orig_rax) {
		option = unix.SO_SNDTIMEO
	}
	fd := p.duplicateDescriptor(r.Rdi)
	defer unix.Close(fd)
	timeout, err := unix.GetsockoptTimeval(fd, unix.SOL_SOCKET, option)
	if err != nil || *timeout == (unix.Timeval{}) {
		return noTimeout
	}
	return convertTimeout(timeout.Unix())
}

// describeRemainder returns a call that continues the transfer in r, which has returned a
// count in Rax. isShort is true only if the transfer would have blocked until it was complete.
func (p *process) describeRemainder(tid int, r unix.PtraceRegs) (next unix.PtraceRegs, isShort bool) {
	const vectorsIndex, vectorCountIndex, controlIndex = 2, 3, 4 // of the words of struct msghdr
	next = r
	var flags uint64
	switch r.Orig_rax {
	case unix.SYS_WRITE:
		next.Rsi, next.Rdx = r.Rsi+r.Rax, r.Rdx-min(r.Rax, r.Rdx)
	case unix.SYS_SENDTO, unix.SYS_RECVFROM:
		next.Rsi, next.Rdx, flags = r.Rsi+r.Rax, r.Rdx-min(r.Rax, r.Rdx), r.R10
	case unix.SYS_WRITEV:
		next.Orig_rax = unix.SYS_WRITE
		next.Rsi, next.Rdx = findRemainingBuffer(tid, r.Rsi, r.Rdx, r.Rax)
	case unix.SYS_SENDMSG, unix.SYS_RECVMSG:
		next.Orig_rax, flags = unix.SYS_SENDTO, r.Rdx // any control data was sent with the first byte
		if r.Orig_rax == unix.SYS_RECVMSG {
			if peekWord(tid, r.Rsi, controlIndex) != 0 { // recvfrom would discard the control data
				return next, false
			}
			next.Orig_rax = unix.SYS_RECVFROM
		}
		next.Rsi, next.Rdx = findRemainingBuffer(tid, peekWord(tid, r.Rsi, vectorsIndex), peekWord(tid, r.Rsi, vectorCountIndex), r.Rax)
	default:
		return next, false
	}
	next.R10, next.R8, next.R9 = flags&^unix.MSG_FASTOPEN, 0, 0
	isBlocking := flags&(unix.MSG_DONTWAIT|unix.MSG_PEEK|unix.MSG_OOB|unix.MSG_ERRQUEUE|unix.MSG_ZEROCOPY) == 0 &&
		(next.Orig_rax != unix.SYS_RECVFROM || flags&unix.MSG_WAITALL != 0)
	if next.Rdx == 0 || !isBlocking {
		return next, false
	}
	isStream, isSocket := p.isBlockingStream(r.Rdi)
	if hasOwnSeccompFilter(tid) {
		return next, isStream && next.Orig_rax == r.Orig_rax
	}
	if isSocket && next.Orig_rax != unix.SYS_RECVFROM { // a send that has transferred bytes raises no SIGPIPE
		next.Orig_rax, next.R10 = unix.SYS_SENDTO, next.R10|unix.MSG_NOSIGNAL
	}
	return next, isStream
}

// findRemainingBuffer returns the rest of the iovec that contains byte number offset, or a size of 0.
func findRemainingBuffer(tid int, vectors, vectorCount, offset uint64) (address, size uint64) {
	const maxVectorCount = 1024 // IOV_MAX
	for i := range min(vectorCount, maxVectorCount) {
		length := peekWord(tid, vectors, 2*i+1)
		if offset < length {
			return peekWord(tid, vectors, 2*i) + offset, length - offset
		}
		offset -= length
	}
	return 0, 0
}

// isBlockingStream reports whether p's descriptor fd is a pipe, a stream socket or a terminal, without O_NONBLOCK.
func (p *process) isBlockingStream(fd uint64) (isStream, isSocket bool) {
	duplicate := p.duplicateDescriptor(fd)
	defer unix.Close(duplicate)
	var stat unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(duplicate), unix.F_GETFL, 0)
	if err != nil || flags&unix.O_NONBLOCK != 0 || unix.Fstat(duplicate, &stat) != nil {
		return false, false
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFSOCK:
		socketType, _ := unix.GetsockoptInt(duplicate, unix.SOL_SOCKET, unix.SO_TYPE)
		return socketType == unix.SOCK_STREAM, true
	case unix.S_IFCHR:
		_, err = unix.IoctlGetTermios(duplicate, unix.TCGETS)
		return err == nil, false
	}
	return stat.Mode&unix.S_IFMT == unix.S_IFIFO, false
}
