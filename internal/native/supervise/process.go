//go:build linux && amd64

package supervise

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/offheap/offheap/internal/native"
	"github.com/offheap/offheap/internal/native/procmem"
	"github.com/offheap/offheap/internal/native/profiler"
	"github.com/offheap/offheap/internal/native/reach"
	"github.com/offheap/offheap/internal/native/tables"
)

// A process executes one program after another. It has an image for each that registers.
type process struct {
	pid       int
	parentPID int // 0 unless the parent is traced
	program   program
	image     *image
	profile   profiler.Process

	attachError    error          // why it is not traced
	runningThreads map[int]bool   // traced, and not yet exiting
	exitingThreads stoppedThreads // kept stopped at their exit
	killedThreads  []reach.Thread // ended by another thread, and resumed at their exit
	lastExitTime   time.Time      // when a thread was last added to exitingThreads
	lastStopTime   time.Time      // when runWhileStopped last interrupted the threads

	restartedCalls map[int]*restartedCall // by thread id

	lastCrashSignal  *crashSignal
	hasCrashed       bool
	hasInvalidAccess bool // a guard page caused a reported fault, which normally ends the process
}

func (s *supervisor) getOrAddProcess(pid int) *process {
	if s.processes[pid] == nil {
		s.processes[pid] = &process{pid: pid, runningThreads: map[int]bool{}, exitingThreads: stoppedThreads{}, restartedCalls: map[int]*restartedCall{}}
	}
	return s.processes[pid]
}

func (p *process) String() string {
	return fmt.Sprintf("%s (pid %d)", filepath.Base(p.program.path), p.pid)
}

func (p *process) getProcPath(name string) string { return fmt.Sprintf("/proc/%d/%s", p.pid, name) }

// An image is the tables of one program in one process.
type image struct {
	file   *os.File
	memory []byte

	eventsRead    uint64
	moduleChanges uint64 // the value in the tables when the modules were last opened
	faults        map[faultKey]*fault
	faultedBlocks map[blockKey]bool     // these are not also reported as leaks
	callerLines   map[tables.Ref]string // for the trace

	// reportedBlocks are those that the last live search listed. supervisor.liveSearchMu guards it.
	reportedBlocks map[tables.Entry]reach.Class
}

// mapTables maps the used part of the tables, with a margin for growth. The whole file is
// so large that a few hundred of them would exhaust the address space.
func (im *image) mapTables() (tables.Tables, error) {
	const margin = 1 << 30
	var usedBytes uint64
	if im.memory != nil {
		usedBytes = im.getMappedTables().UsedBytes
		if usedBytes+margin/2 <= uint64(len(im.memory)) {
			return im.getMappedTables(), nil
		}
	}
	info, err := im.file.Stat()
	if err != nil {
		return tables.Tables{}, err
	}
	if size := int(min(usedBytes+margin, uint64(info.Size()))); size > len(im.memory) || im.memory == nil {
		memory, err := unix.Mmap(int(im.file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		if err != nil {
			return tables.Tables{}, os.NewSyscallError("mmap", err)
		}
		im.unmap()
		im.memory = memory
	}
	return im.getMappedTables(), nil
}

func (im *image) getMappedTables() tables.Tables {
	return tables.FromMemory(unsafe.Pointer(unsafe.SliceData(im.memory)), uint64(len(im.memory)))
}

// measureOverhead returns the bytes of memory that the tables use.
func (im *image) measureOverhead() int64 {
	const statBlockSize = 512
	var stat unix.Stat_t
	_ = unix.Fstat(int(im.file.Fd()), &stat) // cannot fail on an open memfd
	return stat.Blocks * statBlockSize
}

func (im *image) unmap() {
	if im.memory != nil {
		_ = unix.Munmap(im.memory) // cannot fail on a whole mapping
	}
}

func (im *image) close() {
	im.unmap()
	_ = im.file.Close() // a memfd has nothing to flush
}

// readView returns nil if p has no tables.
func (s *supervisor) readView(p *process) *native.View {
	if p.image == nil {
		return nil
	}
	t, err := p.image.mapTables()
	if err != nil {
		s.addUncheckedNote("The records of %v could not be read: %v.", p, err)
		return nil
	}
	return native.NewView(t, &s.symbols)
}

// registerImage takes ownership of p's new tables, and reports whether the shim is to use them.
func (s *supervisor) registerImage(p *process, file *os.File) bool {
	s.finishImage(p, nil) // it has one after an exec that was not traced
	p.program.registrationPending = false
	if path, err := os.Readlink(p.getProcPath("exe")); err == nil {
		p.program.path = path
	}

	im := &image{file: file, faults: map[faultKey]*fault{}, faultedBlocks: map[blockKey]bool{}, callerLines: map[tables.Ref]string{}}
	t, err := im.mapTables()
	switch {
	case err != nil:
	case t.Version != tables.Version:
		err = errors.New("the shim is from another version of offheap")
	case t.ForeignMalloc:
		err = errors.New("it uses another malloc than glibc's; build or run it without that, or link jemalloc, tcmalloc or mimalloc dynamically")
	}
	if err != nil {
		s.addUncheckedNote("%s was not tracked: %v.", p.program.path, err)
		im.close()
		return false
	}
	t.Options = s.newShimOptions(s.inspectExecutable(p.getProcPath("exe")))
	s.registeredInstances[t.InstanceID] = true
	// The child of a vfork starts the shim in its parent's memory.
	if parent := s.processes[p.parentPID]; t.Forked && parent != nil && parent.image == nil && parent.readInstanceID() == t.InstanceID {
		p = parent
	}
	p.image, p.program.instanceAddress = im, t.InstanceAddress
	s.openChangedModules(p, t)
	s.attachProcess(p)
	s.setGuardOptions(p, &t.Options)
	return true
}

// openChangedModules opens the files of p's modules, if the shim has changed their list.
func (s *supervisor) openChangedModules(p *process, t tables.Tables) {
	if changes := t.ModuleChanges; changes != p.image.moduleChanges {
		p.image.moduleChanges = changes
		view := native.NewView(t, &s.symbols)
		view.OpenModules(p.pid)
		view.CopyUnloadedModules()
	}
}

func (o *Options) newShimOptions(e executable) tables.Options {
	return tables.Options{
		SampleRate: uint64(o.SampleRate), Depth: uint32(o.Depth), QuarantineBytes: uint64(o.QuarantineBytes),
		Fences: o.Fences, Junk: o.Junk, Poison: o.Poison, Trace: o.Trace != nil,
		BreakFault: o.BreakOnFault, BreakID: o.BreakID, BreakAddr: procmem.Addr(o.BreakAddr), BreakSite: o.BreakSite != "",
		SuppressionsHook: e.suppressionsHook, TurnedOffHook: e.turnedOffHook,
	}
}
