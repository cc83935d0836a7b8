//go:build linux && amd64

package supervise

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/offheap/offheap/internal/native/procmem"
)

const (
	preloadVariable   = "LD_PRELOAD"
	preloadSeparators = " :"
)

// A program is what a process has executed.
type program struct {
	executable
	path                string
	registrationPending bool         // the shim is expected to register, and has not
	instanceAddress     procmem.Addr // from the tables of this process or an ancestor
}

// newProgram describes the program named path, whose file is at executablePath.
func (s *supervisor) newProgram(path, executablePath string, environment []string) program {
	p := program{executable: s.inspectExecutable(executablePath), path: path}
	p.registrationPending = !p.isPureGo
	if !p.isStatic && sanitizerLibrary.MatchString(getVariable(environment, preloadVariable)) {
		p.isIncompatible, p.untrackableReason = true, sanitizerReason
	}
	return p
}

// inspectProgram describes the program that p has just executed.
func (s *supervisor) inspectProgram(p *process) program {
	path, err := os.Readlink(p.getProcPath("exe"))
	if err != nil {
		path = "A program that cannot be inspected"
	}
	block, err := os.ReadFile(p.getProcPath("environ"))
	environment := strings.Split(string(block), "\x00")
	program := s.newProgram(path, p.getProcPath("exe"), environment)
	isPreloaded := strings.Contains(getVariable(environment, preloadVariable), s.Shim) && getVariable(environment, socketVariable) == s.socket.name
	if err == nil && !isPreloaded {
		program.untrackableReason = cmp.Or(program.untrackableReason, "it was started without LD_PRELOAD or "+socketVariable+" in its environment")
	}
	return program
}

// getVariable returns the last definition of name, which is the one that the loader uses.
func getVariable(environment []string, name string) string {
	for _, definition := range slices.Backward(environment) {
		if value, ok := strings.CutPrefix(definition, name+"="); ok {
			return value
		}
	}
	return ""
}

// removeFromPreload removes library from LD_PRELOAD in the memory of p, which is stopped
// between its exec and its first instruction. The definition is padded with zeros, so the
// other variables keep their addresses.
func (p *process) removeFromPreload(library string) error {
	start, err := p.readEnvironmentAddress()
	if err != nil {
		return err
	}
	block, err := os.ReadFile(p.getProcPath("environ"))
	if err != nil {
		return err
	}
	for definition := range bytes.SplitSeq(block, []byte{0}) {
		value, ok := strings.CutPrefix(string(definition), preloadVariable+"=")
		if !ok {
			continue
		}
		libraries := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(preloadSeparators, r) })
		libraries = slices.DeleteFunc(libraries, func(path string) bool { return path == library })
		clear(definition)
		copy(definition, preloadVariable+"="+strings.Join(libraries, ":"))
	}
	memory, err := os.OpenFile(p.getProcPath("mem"), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer memory.Close()
	_, err = memory.WriteAt(block, start)
	return err
}

// readEnvironmentAddress returns the field env_start of /proc/PID/stat.
func (p *process) readEnvironmentAddress() (int64, error) {
	const envStartField, firstFieldAfterName = 50, 3 // as numbered in proc_pid_stat(5)
	stat, err := os.ReadFile(p.getProcPath("stat"))
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= envStartField-firstFieldAfterName {
		return 0, fmt.Errorf("%s has no field env_start", p.getProcPath("stat"))
	}
	return strconv.ParseInt(fields[envStartField-firstFieldAfterName], 10, 64)
}

// readInstanceID returns the id that the shim wrote in p's memory when it started, or 0.
func (p *process) readInstanceID() procmem.Addr {
	if p.program.instanceAddress == 0 {
		return 0
	}
	memory, err := procmem.Open(p.pid)
	if err != nil {
		return 0
	}
	defer memory.Close()
	return memory.ReadWord(p.program.instanceAddress)
}

// reportIfUnregistered is called when p's program has ended. A program that was killed may
// not have had time to register, so it is reported only if it is known to be untrackable.
func (s *supervisor) reportIfUnregistered(p *process, wasKilled bool) {
	if !p.program.registrationPending {
		return
	}
	p.program.registrationPending = false
	reason := p.program.untrackableReason
	if reason == "" && wasKilled && p != s.command {
		return
	}
	s.addUncheckedNote("%s was not tracked: %s.", p.program.path,
		cmp.Or(reason, "the shim never started in it; it may have failed to load, be sandboxed, or be out of address space or descriptors"))
}
