//go:build race && unix

package vmem

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// The race detector checks only Go's heap and global variables, and checkptr
// rejects C-style pointer arithmetic in Go's heap. Race-checked mappings are
// therefore allocated from a global array, which uses no memory until touched.
const (
	racePoolSize = 1 << 30
	racePoolUnit = HugePageSize
)

var racePoolMemory [racePoolSize + racePoolUnit]byte

var racePool struct {
	sync.Mutex
	inUse [racePoolSize / racePoolUnit]bool
}

func getRacePoolBase() Addr { return AlignUp(AddrOf(racePoolMemory[:]), racePoolUnit) }

func isInRacePool(a Addr) bool { return a-getRacePoolBase() < racePoolSize }

// getRacePoolUnits returns the part of racePool.inUse that covers size bytes at a.
func getRacePoolUnits(a Addr, size int) []bool {
	return racePool.inUse[(a-getRacePoolBase())/racePoolUnit:][:AlignUp(size, racePoolUnit)/racePoolUnit]
}

func reserveFromRacePool(size, align int) (Mapping, bool) {
	if size > racePoolSize {
		return Mapping{}, false
	}
	racePool.Lock()
	defer racePool.Unlock()
	align = max(align, racePoolUnit)
	for a := AlignUp(getRacePoolBase(), align); isInRacePool(a) && isInRacePool(a.Add(size-1)); a = a.Add(align) {
		if units := getRacePoolUnits(a, size); !slices.Contains(units, true) {
			for i := range units {
				units[i] = true
			}
			return Mapping{Base: a, Size: size}, true
		}
	}
	return Mapping{}, false
}

func returnToRacePool(m Mapping) error {
	racePool.Lock()
	defer racePool.Unlock()
	err := replacePages(m.Base, m.Size, unix.PROT_NONE)
	if err == nil {
		clear(getRacePoolUnits(m.Base, m.Size))
	}
	return err
}
